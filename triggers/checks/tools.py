"""`submit`, and `check_draft`, which does the same without spending a try."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import Field, model_validator

from core.api import Body
from core.errors import Conflict, Invalid, Unavailable
from daemon import wire
from daemon.wire import checks, schemas
from sessions import calls
from sessions.models import Call, Turn
from sessions.seams import Tool
from sessions.transcript import Transcript, writing
from triggers.checks import demands, lifecycle, verdicts
from triggers.checks.models import Result
from triggers.checks.verdicts import CHECK_DRAFT, SUBMIT

# Spelt out, since a runtime may take an argument with no type for a string.
ANY_JSON: dict[str, Any] = {
    "anyOf": [
        {"type": "object", "additionalProperties": True},
        {"type": "array", "items": {}},
        *({"type": name} for name in ("string", "number", "boolean", "null")),
    ]
}


class Submission(Body):
    result: Any = Field(
        None,
        description="The JSON value itself, not a string that holds it.",
        json_schema_extra=ANY_JSON,
    )
    path: str = Field(
        "", max_length=1000, description="Instead of `result`: a JSON file in your worktree."
    )
    input_faults: list[checks.Fault] = Field(
        [], max_length=checks.MAX_FAULTS, description="What is wrong in the person's own input."
    )
    script: str = Field(
        "",
        max_length=checks.MAX_SCRIPT_CHARS,
        description="Only if you were asked for one: its path in your worktree, or its text.",
    )

    @model_validator(mode="before")
    @classmethod
    def without_nulls(cls, given: Any) -> Any:
        """Some models fill every argument that they do not need with null."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None or key == "result"}


def awaited(result: Result | None) -> Result:
    if result is None:
        raise Conflict("No result is demanded of this turn. Just answer.")
    if result.state == Result.State.PASSED:
        raise Conflict("A result has been accepted already, and it stands. End your turn.")
    if result.state == Result.State.FAILED:
        raise Conflict(f"No more tries are taken. {result.reason}")
    return result


def as_meant(value: Any, schema: dict[str, Any]) -> Any:
    """Models often put an object into a string. That is no fault in the result."""
    types = schema.get("type", "object" if "properties" in schema else "string")
    if isinstance(value, str) and "string" not in types:
        with suppress(schemas.Unfit):
            if isinstance(inner := schemas.decoded(value), dict | list):
                return inner
    return value


def hand_in(
    tool: str, transcript: Transcript, turn: Turn, given: Submission
) -> Call | Callable[[], str]:
    session = transcript.session
    result = awaited(lifecycle.current(session, turn) or demands.revision(session, turn))
    has_value = "result" in given.model_fields_set and not (given.path and given.result is None)
    if has_value == bool(given.path):
        raise Invalid("Give either the result, or the path of a JSON file that holds it.")
    value, check = as_meant(given.result, result.schema), result.own_check
    try:
        text = schemas.encoded(value) if has_value else ""
    except schemas.Unfit as unfit:
        raise Invalid(f"It {unfit}.", "result") from None
    faults = [fault.model_dump() for fault in given.input_faults]
    if "\0" in verdicts.fault_lines(faults) + given.path + given.script:
        raise Invalid("No argument may hold a NUL character.")
    if result._state.adding and tool == SUBMIT:
        result.save()
    script = given.script if check and check.keeps_script else ""
    if not (given.path or script or (check and check.validator)):
        return partial(examine_here, tool, result, turn, value, faults)
    task = checks.Examine(
        standard=verdicts.standard(result),
        result=text,
        path=given.path,
        script=script,
        needs_input=not result.asker.startswith("the schedule "),
        has_faults=bool(faults or result.input_faults),
    )
    about = {"result": result.pk, "faults": faults} if tool == SUBMIT else {}
    return send(transcript, turn, tool, task, about)


def examine_here(
    tool: str, result: Result, turn: Turn, value: Any, faults: list[dict[str, str]]
) -> str:
    """With only a schema to fit, the machine is not needed."""
    verdict = checks.Verdict(state="passed", result=schemas.encoded(value))
    if problems := schemas.problems(result.schema, value):
        verdict = checks.Verdict(state="rejected", problems="\n".join(problems))
    if tool == CHECK_DRAFT:
        text, failed = verdicts.on_draft(verdict)
    else:
        with writing(result.session_id) as transcript:
            now = awaited(Result.objects.filter(pk=result.pk).first())
            text, failed = verdicts.on_submission(transcript, turn.number, now, verdict, faults)
    if failed:
        raise Invalid(text)
    return text


def send(
    transcript: Transcript, turn: Turn, tool: str, task: checks.Examine, about: dict[str, Any]
) -> Call:
    session = transcript.session
    if why := lifecycle.too_old(session.host):
        raise Unavailable(f"{why} Give the result itself, and no script.")
    if other := session.calls.filter(tool__in=TOOLS, state=Call.State.OPEN).first():
        if (other.tool, other.errand, other.arguments) == (tool, task.model_dump(), about):
            return other
        raise Conflict(f"Another is still being checked. Call wait_for with call={other.pk} first.")
    call = calls.begin(turn, tool, about)
    calls.send_errand(transcript, call, task)
    return call


def examined(transcript: Transcript, call: Call, report: wire.ErrandEnded) -> None:
    if report.verdict is None:
        raise Unavailable("The machine gave no verdict. Try again.")
    Call.objects.filter(pk=call.pk).update(errand=None)  # It holds a copy of the result.
    if call.tool == CHECK_DRAFT:
        text, failed = verdicts.on_draft(report.verdict)
    else:
        result = awaited(Result.objects.filter(pk=call.arguments["result"]).first())
        faults, turn = call.arguments["faults"], call.turn.number
        text, failed = verdicts.on_submission(transcript, turn, result, report.verdict, faults)
    calls.finish(transcript, call, text, failed=failed)


def tool(name: str, description: str) -> Tool:
    return Tool(
        description,
        Submission,
        partial(hand_in, name),
        errand_ended=examined,
        read_only=name == CHECK_DRAFT,
        is_offered=lambda session: session.has_demands,
        works_untrusted=True,
    )


TOOLS = {
    SUBMIT: tool(
        SUBMIT,
        "Hand in the result that is demanded of you. It is held against its JSON Schema and the "
        "team's validator. If it fails, you are told what is wrong and how many tries are left.",
    ),
    CHECK_DRAFT: tool(
        CHECK_DRAFT,
        f"Put a draft of the result through the same checks as {SUBMIT}, without handing it in "
        "or spending a try.",
    ),
}
