"""The server's side of a precheck: what it is given, and what follows from its answer."""

from datetime import UTC

from daemon import wire
from sessions import turns
from sessions.models import Turn
from sessions.transcript import Transcript
from triggers import runs
from triggers.checks import demands
from triggers.models import Run
from triggers.schedules.models import Schedule

NOTHING = "Its precheck found nothing to do."


def order_for(schedule: Schedule) -> wire.Precheck | None:
    if not schedule.precheck:
        return None
    worked = schedule.runs.filter(state__in=Run.WORKED).order_by("created_at").last()
    since = f"{worked.created_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if worked else ""
    variables = {
        "AGENTCONSOLE_LAST_RUN": since,
        "AGENTCONSOLE_PRECHECK_SECONDS": str(schedule.precheck_seconds),
    }
    return wire.Precheck(command=schedule.precheck, variables=variables)


def found_nothing(transcript: Transcript, turn: Turn, report: wire.NothingToDo) -> None:
    transcript.add(turn.number, "notice", {"text": NOTHING, "level": "info"})
    demands.withdraw(turn)
    for run in Run.objects.filter(turn=turn, state=Run.State.OPEN):
        runs.end(run, Run.State.SKIPPED, NOTHING)


def after_turn(transcript: Transcript, turn: Turn, failure: wire.Failure | None) -> None:
    if not turn.trigger or turn.prompts or "precheck" not in turn.inbox[0]:
        return
    # People's messages may have joined the turn, and a precheck has no say over those.
    is_lost = runs.is_from_precheck(failure) and not transcript.session.is_live
    if len(turn.inbox) > 1 and (turn.outcome == "done" or is_lost):
        turns.enqueue(transcript, turn.inbox[1:])
