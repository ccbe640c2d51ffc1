"""The first start after a restore. The world has gone on since the backup, so whatever it shows
as under way may have been done. None of that is done again unless a person asks."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

import agentconsole.celery  # noqa: F401 (else tasks would go to a default broker)
from agentconsole.operations import journal
from agentconsole.operations.starting import RESTORED
from agents.models import Machine
from core.lanes import Queued
from core.processes.models import Lease, Process
from daemon import wire
from orgs.models import PasswordReset, SignInLink
from plans.runs import progress, records
from plans.runs.models import PlanRun
from platforms import inbox
from platforms.github.triggers.models import RepositoryTrigger
from platforms.models import Chat, Connection, LinkCode
from sessions import calls, outbox, seams, turns
from sessions.models import Call, Command, Outgoing, Turn
from sessions.transcript import writing
from triggers import runs
from triggers.models import Run
from triggers.responsibilities.models import Responsibility
from triggers.results import sending
from triggers.results.models import Sending
from triggers.schedules import times
from triggers.schedules.models import Schedule
from triggers.webhooks import handling
from triggers.webhooks.models import Delivery

UNKNOWN = "The server was restored from a backup, and this may have been done since."
ADVICE = "Nothing was run again. Check what was done, then choose Continue or send a message."
GIVE_UP: dict[type[Queued], Callable[[Any, str], None]] = {
    Outgoing: outbox.give_up,
    Delivery: handling.give_up,
    Sending: sending.give_up,
}
# Ending one turn can queue another, such as its caller's.
MAX_ROUNDS = 20


@transaction.atomic
def settle() -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT taken_at, restored_at, resumes FROM {RESTORED} ORDER BY 2")
        marks = cursor.fetchall()
        cursor.execute(f"DROP TABLE {RESTORED}")
    taken_at, restored_at, _ = marks[-1]
    Machine.objects.update(connection="")
    # Those of a fresh backup would pass for living, and keep beat and the machine `local`.
    Lease.objects.all().delete()
    Process.objects.all().delete()
    resumes = all(resumes for _, _, resumes in marks)
    stopped = {} if resumes else stop_all_before(datetime.fromisoformat(restored_at))
    journal.record("backup.restored", taken_at=taken_at, resumed=resumes, **stopped)


def stop_all_before(moment: datetime) -> dict[str, int]:
    """Only what the backup held: an older version may have run on it since the restore."""
    skip_what_was_heard(moment)
    skip_what_was_due(moment)
    for once in (SignInLink, PasswordReset, LinkCode):  # Each may have been used.
        once.objects.all().delete()
    for command in Command.objects.all():
        if isinstance(wire.TO_DAEMON.validate_json(command.frame), wire.Decide):
            command.delete()
    given_up = give_up_queues(moment)
    halt_plans(moment)
    return {"messages_held_back": given_up, "turns_interrupted": interrupt_sessions(moment)}


def skip_what_was_heard(moment: datetime) -> None:
    """Catching up from the backup's time would answer messages for a second time."""
    behind = Connection.objects.filter(heard_at__lt=moment)
    Chat.objects.filter(connection__in=behind).update(behind_since=None)
    # Catching up begins a little before a connection was last heard.
    behind.update(cursor="", behind_since=None, heard_at=moment + inbox.OVERLAP)
    watching = RepositoryTrigger.objects.exclude(upstream="")
    watching.filter(seen_until__lt=moment.timestamp()).update(seen_until=moment.timestamp())


def skip_what_was_due(moment: datetime) -> None:
    for kind in (Schedule, Responsibility):
        for trigger in kind.objects.present().filter(next_at__lte=moment):
            runs.end(Run(trigger=trigger, due_at=trigger.next_at), Run.State.MISSED, UNKNOWN)
            next_at = next(times.after(trigger.cron, trigger.timezone, moment))
            kind.objects.filter(pk=trigger.pk).update(next_at=next_at)


def give_up_queues(moment: datetime) -> int:
    count = 0
    for model in apps.get_models():
        if issubclass(model, Queued):
            pending = model._base_manager.filter(state=Queued.State.PENDING, created_at__lte=moment)
            for row in list(pending):
                count += pending.filter(pk=row.pk).update(state=Queued.State.FAILED, error=UNKNOWN)
                if give_up := GIVE_UP.get(model):
                    give_up(row, UNKNOWN)
    return count


def halt_plans(moment: datetime) -> None:
    running = PlanRun.objects.filter(state=PlanRun.State.RUNNING, updated_at__lte=moment)
    for run_id in list(running.values_list("pk", flat=True)):
        with records.locked(run_id) as run:
            progress.halt(run, records.Halt(PlanRun.Cause.INTERRUPTED, UNKNOWN))


def interrupt_sessions(moment: datetime) -> int:
    ours, count = Q(created_at__lte=moment) | Q(created_at__gte=timezone.now()), 0
    for call in list(Call.objects.filter(ours).exclude(state=Call.State.TOLD)):
        with writing(call.session_id) as transcript:
            if calls.close(transcript, call, calls.TOLD, UNKNOWN, failed=True):
                seams.approvers[seams.EDITORS].withdraw(transcript, call)
                transcript.notice(f"The call to {call.tool} is closed. {UNKNOWN}", "warning")
        Call.objects.filter(pk=call.pk).update(state=Call.State.TOLD, answer=None)
    failure = wire.Failure(layer="machine", message=UNKNOWN, advice=ADVICE)
    unfinished = Turn.objects.filter(ours, state__in=Turn.OPEN).order_by("number")
    for _ in range(MAX_ROUNDS):
        for turn_id, session_id in list(unfinished.values_list("pk", "session")):
            with writing(session_id) as transcript:
                # Its daemon, if it still holds the turn, is told to stop as it connects.
                for turn in unfinished.filter(pk=turn_id):
                    turns.end(transcript, turn, "interrupted", failure)
                    count += 1
    return count
