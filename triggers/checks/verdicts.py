"""What follows from the verdict on a result: for its row, its transcript and its agent."""

import json
from typing import Any

from django.utils import timezone

from core.markdown import quoted
from daemon.wire import checks as wire
from orgs import hints
from sessions import calls
from sessions.models import Call
from sessions.transcript import Transcript
from triggers.checks import seams
from triggers.checks.models import Result

State = Result.State
SUBMIT, CHECK_DRAFT = "submit", "check_draft"
MAX_SHOWN_CHARS = 20_000
NOT_YOURS = "This is not your fault, and no try is spent."


def standard(result: Result) -> wire.Standard:
    check = result.own_check
    return wire.Standard(
        result_schema=json.dumps(result.schema, ensure_ascii=False),
        validator=check.validator if check else "",
        seconds=check.validator_seconds if check else 60,
        task=result.task,
        inputs=result.inputs,
    )


def tries(count: int) -> str:
    return "1 try" if count == 1 else f"{count} tries"


def pretty(value: Any, limit: int) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return text if len(text) <= limit else f"{text[:limit]}\n… (cut here)"


def fault_lines(faults: list[dict[str, str]]) -> str:
    return "\n".join(": ".join(filter(None, [f["where"], f["problem"]])) for f in faults)


def show(transcript: Transcript, turn: int, result: Result, state: str, **more: Any) -> None:
    data = {"result": result.pk, "state": state, "tries": result.tries}
    data |= {"max_tries": result.max_tries, "by_script": result.by_script}
    transcript.add(turn, "result", data | {"input_faults": result.input_faults} | more)


def settle(transcript: Transcript, result: Result, state: str) -> None:
    result.state, result.ended_at = state, timezone.now()
    result.save()
    hints.changed(result.org_id, "result")
    for hook in seams.settled.values():
        hook(result)


def fail(
    transcript: Transcript, turn: int, result: Result, reason: str, problems: str = ""
) -> None:
    result.reason = f"{reason}\n{problems}".strip()
    show(transcript, turn, result, "failed", text=reason, problems=problems)
    settle(transcript, result, State.FAILED)


def drop_calls(transcript: Transcript) -> None:
    """Their verdicts come too late, and must not wake the agent."""
    own = transcript.session.calls.filter(tool__in=(SUBMIT, CHECK_DRAFT))
    own.filter(state=Call.State.FINISHED).update(state=Call.State.TOLD)
    for call in own.filter(state=Call.State.OPEN):
        calls.close(transcript, call, Call.State.TOLD, "No result is awaited now.", failed=True)


def accept(transcript: Transcript, turn: int, result: Result, verdict: wire.Verdict) -> None:
    result.value, result.script = json.loads(verdict.result), verdict.script
    shown = {"json": pretty(result.value, MAX_SHOWN_CHARS), "has_script": bool(verdict.script)}
    show(transcript, turn, result, "passed", **shown, problems=verdict.script_problem)
    settle(transcript, result, State.PASSED)


def merged(*lists: list[dict[str, str]]) -> list[dict[str, str]]:
    unique = {(fault["where"], fault["problem"]): fault for faults in lists for fault in faults}
    return list(unique.values())[: wire.MAX_FAULTS]


def faults_in(verdict: wire.Verdict) -> list[dict[str, str]]:
    return [fault.model_dump() for fault in verdict.input_faults]


def remarks(verdict: wire.Verdict) -> list[str]:
    parts = []
    if verdict.input_faults:
        lines = quoted(fault_lines(faults_in(verdict)))
        parts.append(
            f"The validator found faults in the input, which the person is shown:\n{lines}"
        )
    if verdict.script_problem:
        parts.append(f"Your script cannot be kept. {verdict.script_problem}")
    return parts


def on_draft(verdict: wire.Verdict) -> tuple[str, bool]:
    """What the agent is told, and whether that is an error."""
    text = {
        "passed": f"The draft passes. It is not handed in until you call {SUBMIT}.",
        "rejected": f"The draft does not pass. No try is spent.\n{verdict.problems}",
        "broken": f"The draft could not be checked. {NOT_YOURS}\n{verdict.problems}",
    }[verdict.state]
    failed = verdict.state != "passed" or bool(verdict.script_problem)
    return "\n\n".join([text, *remarks(verdict)]), failed


def on_submission(
    transcript: Transcript,
    turn: int,
    result: Result,
    verdict: wire.Verdict,
    faults: list[dict[str, str]],
) -> tuple[str, bool]:
    """The same, for a result that is awaited. `faults` are those that the agent reported."""
    # A fault that one try brought up stays, or the next try could make it disappear.
    result.input_faults = merged(result.input_faults, faults, faults_in(verdict))
    result.tries += verdict.state != "broken"
    left, stop = result.max_tries - result.tries, "Submit no more. Say so, and end your turn."
    if verdict.state == "passed":
        accept(transcript, turn, result, verdict)
        text = "The result is accepted. End your turn with a short answer."
    elif verdict.state == "broken":
        result.is_broken = True
        fail(transcript, turn, result, "The result could not be checked.", verdict.problems)
        text = f"The result could not be checked. {NOT_YOURS}\n{verdict.problems}\n\n{stop}"
    elif left > 0:
        result.save()
        show(transcript, turn, result, "rejected", problems=verdict.problems)
        rest = f"{tries(left)} {'is' if left == 1 else 'are'} left"
        text = f"The result does not pass:\n{verdict.problems}\n\n{rest}. Submit it again."
    else:
        reason = f"No result passed in {tries(result.tries)}."
        fail(transcript, turn, result, reason, verdict.problems)
        text = f"The result does not pass:\n{verdict.problems}\n\nNo tries are left. {stop}"
    return "\n\n".join([text, *remarks(verdict)]), verdict.state != "passed"
