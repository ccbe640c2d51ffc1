"""The short way for what most reports are: more text of turns that are running.

A machine's batch takes one query to read and two to write, however many sessions are in it.
"""

from collections import deque
from collections.abc import Collection
from itertools import groupby
from typing import Any

from django.db import connection, transaction
from pydantic import ValidationError

from core import live, rows
from daemon import wire
from sessions.models import Session, Turn
from sessions.transcript import Transcript

AT_ONCE = 500  # Reports in a transaction, and sessions in a query.
MAX_GATHERED_CHARS = 1_000_000
READ = ["id", "org_id", "last_seq", "open_block", "open_text"]  # In the model's order.
RUNNING = f"""
    SELECT turn.id, turn.attempt, turn.number, {", ".join(f"session.{name}" for name in READ)}
    FROM {Turn._meta.db_table} turn
    JOIN {Session._meta.db_table} session ON session.id = turn.session_id
    WHERE turn.id IN ({{}}) AND turn.state || '' = %s AND turn.machine_id = %s
"""  # Left bare, the state would draw SQLite to its index, and through every machine's turns.
SAVE = (
    f"UPDATE {Session._meta.db_table} SET last_seq = %s, open_block = %s, open_text = %s "
    "WHERE id = %s"
)


def with_waiting(reports: list[wire.Report], unread: deque[dict[str, Any]]) -> list[wire.Report]:
    """Adds the reports that wait next on the socket, so that a busy server does less for each."""
    size = 0
    while unread and len(reports) < AT_ONCE:
        text = unread[0].get("text") or ""
        if (size := size + len(text)) > MAX_GATHERED_CHARS:
            break
        try:
            frame = wire.TO_SERVER.validate_json(text)
        except ValidationError:
            break  # It is refused in its turn.
        if not isinstance(frame, wire.Reports):
            break
        unread.popleft()
        reports += frame.items
    return reports


def store(machine_id: str, reports: list[wire.Report]) -> list[wire.Report]:
    """In a transaction. Returns the reports that must go the long way, with all their sessions'."""
    by_session: dict[str, list[wire.Report]] = {}
    for report in reports:
        by_session.setdefault(report.session, []).append(report)
    runs = {session: run for session, own in by_session.items() if (run := only_streamed(own))}
    transcripts = []
    for session, number in running(machine_id, runs):
        transcripts.append(transcript := Transcript(session))
        bodies = [report.body for report in by_session.pop(session.pk)]
        # Pieces that came together are one event, as if the daemon had gathered them.
        for kind, pieces in groupby(bodies, lambda body: body.kind):
            transcript.stream(number, kind, "".join(piece.text for piece in pieces))  # type: ignore[union-attr]
    save([transcript for transcript in transcripts if transcript.events])
    return [report for own in by_session.values() for report in own]


def only_streamed(reports: list[wire.Report]) -> str | None:
    """The id of the run that all of these are text or thought of."""
    run_id = reports[0].turn
    is_all = all(r.turn == run_id and r.body.kind in ("text", "thought") for r in reports)
    return run_id if is_all else None


def running(machine_id: str, runs: dict[str, str]) -> list[tuple[Session, int]]:
    """Of the sessions, those whose run is under way on the machine, with its turn's number."""
    found, ids = [], list({Turn.id_in(run_id) for run_id in runs.values()})
    for start in range(0, len(ids), AT_ONCE):
        some = ids[start : start + AT_ONCE]
        with connection.cursor() as cursor:
            sql = RUNNING.format(", ".join(["%s"] * len(some)))
            cursor.execute(sql, [*some, Turn.State.RUNNING.value, machine_id])
            for turn_id, attempt, number, *values in cursor.fetchall():
                if runs.get(values[0]) == (f"{turn_id}-{attempt}" if attempt else turn_id):
                    found.append((Session.from_db(connection.alias, READ, values), number))
    return found


def save(transcripts: Collection[Transcript]) -> None:
    if not transcripts:
        return
    sessions = [transcript.session for transcript in transcripts]
    with connection.cursor() as cursor:
        cursor.executemany(SAVE, [(s.last_seq, s.open_block, s.open_text, s.pk) for s in sessions])
    rows.insert([event for transcript in transcripts for event in transcript.events])
    transaction.on_commit(lambda: push(transcripts), robust=True)


def push(transcripts: Collection[Transcript]) -> None:
    live.publish_all([transcript.news() for transcript in transcripts])
