"""Storing what a daemon reports: each report once, in the transaction that counts it."""

import hashlib
import logging
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from django.db import OperationalError, transaction
from django.db.models import QuerySet

from agents.models import Machine
from core import rows
from daemon import wire
from orgs import hints
from sessions import calls, files, quotas, seams, streaming, turns, worktrees
from sessions.models import File, Session, Turn
from sessions.transcript import Transcript, opened, writing

log = logging.getLogger(__name__)


class Superseded(Exception):
    """Another socket speaks for this machine now, or none may."""


class Batch(NamedTuple):
    """Reports from a machine's socket. With them, all up to number `last` are dealt with."""

    machine_id: str
    connection: str
    reports: list[wire.Report]
    last: int


def store(machine_id: str, connection: str, reports: list[wire.Report], last: int) -> None:
    """Stores a batch, but for any report that cannot be stored."""
    try:
        store_together(machine_id, connection, reports, last)
    except (Superseded, OperationalError):
        raise  # Nothing was stored, and the daemon will send them again.
    except Exception:
        if len(reports) == 1:
            # Sent again it would fail again, and hold up every report behind it.
            log.exception("Report %s of machine %s could not be stored", last, machine_id)
            store_together(machine_id, connection, [], last)
            return
        for report in reports:
            store(machine_id, connection, [report], report.number)
        store_together(machine_id, connection, [], last)


def store_together(machine_id: str, connection: str, reports: list[wire.Report], last: int) -> None:
    store_batches([Batch(machine_id, connection, reports, last)])


@transaction.atomic
def store_batches(batches: Sequence[Batch]) -> None:
    for batch in batches:
        socket = {"id": batch.machine_id, "connection": batch.connection}
        if not rows.update(Machine, socket, {"stored": batch.last}):
            raise Superseded
    rest = streaming.store((b.machine_id, report) for b in batches for report in b.reports)
    for (machine_id, session_id), reports in sorted(rest.items()):
        for run_id, group in groupby(reports, lambda report: report.turn):
            bodies = [report.body for report in group]
            if run_id is None:
                store_outside_turn(machine_id, session_id, bodies)
                continue
            for turn in lock_turn(machine_id, session_id, Turn.id_in(run_id)):
                with opened(turn.session) as transcript:
                    for body in bodies:
                        apply(transcript, turn, body, run_id)


@rows.prepared
def lock_turn(machine_id: str, session_id: str, turn_id: str) -> QuerySet[Turn]:
    """A machine is heard only about turns that were given to it."""
    own = Turn.objects.filter(pk=turn_id, session=session_id, machine=machine_id)
    unread = ("inbox", "answer", "briefing", "so_far", "session__agent__instructions")
    return own.select_related("session__agent").defer(*unread).select_for_update(of=["session"])


def store_outside_turn(machine_id: str, session_id: str, bodies: list[wire.ReportBody]) -> None:
    for body in bodies:
        if isinstance(body, wire.ErrandEnded):
            calls.errand_ended(machine_id, body)
    is_own = Session.objects.filter(pk=session_id, machine=machine_id).exists()
    if is_own and wire.TerminalClosed() in bodies:
        with writing(session_id) as transcript:
            worktrees.release(transcript)


def apply(transcript: Transcript, turn: Turn, body: wire.ReportBody, run_id: str) -> None:
    # An attempt runs once on its machine, so a later epoch there is still the same run.
    late = turn.state not in Turn.ACTIVE or run_id != turn.run_id
    if turn.state == Turn.State.CLAIMED and not late:
        turns.start(transcript, turn)
    is_recorded = record(transcript, turn, body, late=late)
    if isinstance(body, wire.Usage | wire.Prompted):
        for hook in seams.usage_hooks.values():
            hook(transcript.session, turn, body)
    if is_recorded or late:
        return
    if isinstance(body, wire.TurnEnded) and body.quota and body.failure and not turn.stopped_by:
        quotas.used_up(transcript, turn, body.quota, body.failure)
    elif isinstance(body, wire.TurnEnded):
        turns.end(transcript, turn, body.outcome, body.failure)
    elif handler := seams.wire_handlers.get(body.kind):
        handler(transcript, turn, body)


def record(transcript: Transcript, turn: Turn, body: wire.ReportBody, *, late: bool) -> bool:
    """Keeps what happened, even from a fenced machine. False for a report that would decide."""
    session, mark = transcript.session, {"late": True} if late else {}
    match body:
        case wire.Text() | wire.Thought():
            transcript.stream(turn.number, body.kind, body.text, late=late)
        case wire.Tool():
            data = body.model_dump(exclude={"kind"}) | mark
            data["file"] = files.find_content(session, body.file)
            block = f"tool-{turn.number}-{hashlib.sha256(body.id.encode()).hexdigest()[:16]}"
            transcript.add(turn.number, "tool", data, block)
        case wire.Plan():
            transcript.change(plan=[entry.model_dump() for entry in body.entries])
            transcript.add(turn.number, "plan", {"entries": session.plan} | mark)
        case wire.Notice():
            transcript.add(turn.number, "notice", body.model_dump(exclude={"kind"}) | mark)
        case wire.Usage():
            tokens = turn.tokens + body.input_tokens + body.output_tokens
            turns.update(turn, tokens=tokens, cost=turn.cost + body.cost)
            transcript.add(turn.number, "usage", body.model_dump(exclude={"kind"}) | mark)
            hints.changed(session.org_id, "session")
        case wire.Prompted():
            briefing = {"briefing": body.briefing} if body.briefing else {}
            turns.update(turn, prompts=[*turn.prompts, body.text], **briefing)
            transcript.change(has_history=True)
        case wire.FilePart():
            file = files.receive_part(session, body)
            if file and file.purpose == File.Purpose.OUTPUT:
                transcript.add(turn.number, "file", files.describe(file) | mark)
        case _:
            return False
    return True
