"""A turn of which a result is demanded: what it is told, and how it may end."""

import json

from django.db.models import QuerySet

from agents.models import SCRIPT_RUNTIME, Machine, Pool
from core.markdown import fenced, quoted
from daemon import wire
from sessions.models import Call, Session, Turn
from sessions.transcript import Transcript
from triggers.checks import demands, scripts, verdicts
from triggers.checks.models import Result
from triggers.checks.verdicts import tries

State = Result.State
TERMS = """From agentconsole:
This task is done only once you have handed in its result with the tool `submit`. Your answer \
does not count as one. The result must fit this JSON Schema{validator}:

{schema}

You have {tries}; `check_draft` tests a draft without spending one. If the result is long, write \
it to a JSON file in your worktree and give its `path`.

The person's own input may have faults: values that are missing, impossible, ambiguous or at odds \
with each other. Never mend, guess or drop one silently, not even to pass the checks. List each in \
`input_faults`, with where it is and what you did about it."""
SCRIPT = """

This job recurs. If a program can do it, also give `script`: one file that begins with a #! line, \
takes the input files as its arguments and the message on standard input, and prints the result \
as JSON. It appends each fault in the input to the file $AGENTCONSOLE_INPUT_FAULTS, as a line \
`where: problem`, and exits with an error at input that it does not understand. It runs without \
your worktree, secrets and tools, and is kept only if it reproduces your result. The agent's \
editors can read it, so put no data from this input into it."""
REMINDER = """From agentconsole:
You ended your turn without a result that was accepted. Hand it in now with the tool `submit`; \
{left} left. This is the only reminder: if you end again without one, the task fails."""
REVISION = """From agentconsole:
The result that was demanded earlier failed, or a person rejected it. If this message lets you do \
better, hand in a new one with `submit`; you have {tries}. Otherwise just answer."""
NO_RESULT = "The agent ended its turn without handing in a result that passed."
ADVICE = "Choose Continue to let it try afresh, or make the task or the schema clearer."
BROKEN_ADVICE = "An editor must mend the check's validator. Then choose Continue."


def unconcluded(session: Session, turn: Turn) -> QuerySet[Result]:
    """A result outlives its turn while the agent waits for a call, whose outcome wakes it."""
    rows = session.results.filter(concluded_by=None, turn__number__lte=turn.number)
    return rows.select_related("result_check").order_by("created_at")


def current(session: Session, turn: Turn) -> Result | None:
    # A new turn is sent before it is stored, so nothing can be joined to it yet.
    own = session.results.filter(turn=turn.pk, concluded_by=None).first()
    return own or unconcluded(session, turn).last()


def too_old(machine: Machine | Pool) -> str:
    # A pool gives sessions only to daemons that can.
    if isinstance(machine, Pool) or wire.CHECKS in machine.hello.get("abilities", []):
        return ""
    return f"The daemon on {machine.name} is too old to run a validator or a script."


def objection(session: Session, turn: Turn) -> wire.Failure | None:
    result = current(session, turn) if session.has_demands else None
    check = result.own_check if result else None
    why = too_old(session.host) if check and (check.validator or check.keeps_script) else ""
    return wire.Failure(layer="machine", message=why, advice="Upgrade it.") if why else None


def terms(result: Result) -> str:
    check = result.own_check
    text = TERMS.format(
        validator=", and pass the team's validator" if check and check.validator else "",
        schema=fenced(json.dumps(result.schema, ensure_ascii=False), "json"),
        tries=tries(result.max_tries - result.tries),
    )
    return text + SCRIPT if check and check.keeps_script else text


def amend(session: Session, turn: Turn, order: wire.RunTurn) -> None:
    # A runtime that was started before the first demand has not heard of `submit`.
    order.session.tools_revision += 1
    result = current(session, turn)
    if session.agent.runtime == SCRIPT_RUNTIME or (result and result.state != State.AWAITED):
        return  # A script would take the terms for input.
    if result is None:
        is_command = order.text.startswith("/")
        if not is_command and (possible := demands.revision(session, turn)):
            order.text += f"\n\n{REVISION.format(tries=tries(possible.max_tries))}"
    elif result.reminded_in == turn.number:
        request = f"{result.task}\n\n{terms(result)}"
        order.text = REMINDER.format(left=tries(result.max_tries - result.tries))
        order.so_far = order.so_far or f"## The last request\n\n{quoted(request)}\n\n"
        order.attachments, order.precheck = [], None
    elif result.turn_id == turn.pk:
        order.text += f"\n\n{terms(result)}"
        order.kept_script = None if turn.attempt else scripts.order_for(session, result)


def will_be_woken(session: Session) -> bool:
    queued = session.turns.filter(state=Turn.State.QUEUED).values_list("inbox", flat=True)
    is_woken = any(entry["author"] == wire.GATEWAY_NAME for inbox in queued for entry in inbox)
    return is_woken or session.calls.exclude(state=Call.State.TOLD).exists()


def reminds(transcript: Transcript, turn: Turn) -> bool:
    session = transcript.session
    result = current(session, turn)
    if result is None or result.state != State.AWAITED or result.reminded_in:
        return False
    if session.agent.runtime == SCRIPT_RUNTIME or will_be_woken(session):
        return False  # A script would only do all that it did once more.
    result.reminded_in = turn.number
    result.save(update_fields=["reminded_in"])
    text = "The agent ended its turn without a result, and is reminded once."
    transcript.add(turn.number, "notice", {"text": text, "level": "warning"})
    return True


def conclude(
    transcript: Transcript, turn: Turn, outcome: wire.Outcome, failure: wire.Failure | None
) -> wire.Failure | None:
    session = transcript.session
    if not (results := list(unconcluded(session, turn))):
        return None
    goes_on = outcome == "done" and will_be_woken(session)
    for result in results:
        if result.state == State.AWAITED:
            if goes_on:
                continue
            why = NO_RESULT if outcome == "done" else "Its turn was stopped."
            verdicts.fail(transcript, turn.number, result, failure.message if failure else why)
        Result.objects.filter(pk=result.pk).update(concluded_by=turn.number)
    last = results[-1]
    if last.state == State.AWAITED:
        return None
    verdicts.drop_calls(transcript)
    if outcome != "done":
        return None
    # A thread gets only the answer or the failure, and the agent may have left them out.
    faults = verdicts.fault_lines(last.input_faults)[: scripts.MAX_SAID_CHARS]
    if last.state == State.FAILED:
        message = f"{last.reason}\n\nFaults in the input:\n{faults}" if faults else last.reason
        return wire.Failure(
            layer="tool" if last.is_broken else "model",
            message=message[: wire.MAX_INLINE_CHARS],
            advice=BROKEN_ADVICE if last.is_broken else ADVICE,
        )
    if faults and (session.conversation.is_thread or last.by_script):
        transcript.stream(turn.number, "text", f"\n\nFaults in the input:\n\n{fenced(faults)}")
    return None


def stopped(transcript: Transcript, by: str) -> None:
    """Between two turns, while it waited for a call."""
    session = transcript.session
    if session.has_demands:
        ended = session.results.filter(concluded_by=None, turn__state=Turn.State.ENDED)
        for result in ended:
            result.concluded_by = session.turn_count
            result.save(update_fields=["concluded_by"])
            if result.state == State.AWAITED:
                verdicts.fail(transcript, session.turn_count, result, "Its session was stopped.")


def is_half_way(session: Session, turn: Turn) -> bool:
    return unconcluded(session, turn).exists()


def script_ran(transcript: Transcript, turn: Turn, report: wire.ScriptRan) -> None:
    result = current(transcript.session, turn)
    if result and result.state == State.AWAITED:
        scripts.ran(transcript, turn, result, report.verdict)
