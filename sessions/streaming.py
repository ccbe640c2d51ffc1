"""The short way for what most reports are: more text of turns that are running.

It takes one query to read and two to write, however many sessions and machines there are.
"""

from collections import deque
from collections.abc import Collection, Iterable
from itertools import groupby
from typing import Any

from django.db import connection, transaction
from pydantic import ValidationError

from core import live, rows
from daemon import wire
from sessions.blocks import STREAMED
from sessions.models import Session, Turn
from sessions.transcript import Transcript

Source = tuple[str, str]  # The ids of a machine and a session.

AT_ONCE = 500  # Reports in a transaction, and sessions in a query.
MAX_GATHERED_CHARS = 1_000_000
READ = ["id", "org_id", "last_seq", "open_block", "open_text"]
RUNNING = f"""
    SELECT turn.machine_id, turn.id, turn.attempt, turn.number,
        {", ".join(f"session.{name}" for name in READ)}
    FROM {Turn._meta.db_table} turn
    JOIN {Session._meta.db_table} session ON session.id = turn.session_id
    WHERE turn.id IN ({{}}) AND turn.state || '' = %s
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


def store(reports: Iterable[tuple[str, wire.Report]]) -> dict[Source, list[wire.Report]]:
    """In a transaction, for reports with their machines' ids. Returns what must go the long way."""
    by_source: dict[Source, list[wire.Report]] = {}
    for machine_id, report in reports:
        by_source.setdefault((machine_id, report.session), []).append(report)
    runs = {source: run for source, own in by_source.items() if (run := only_streamed(own))}
    transcripts = []
    for machine_id, session, number in running(runs):
        transcripts.append(transcript := Transcript(session))
        bodies = [report.body for report in by_source.pop((machine_id, session.pk))]
        # Pieces that came together are one event, as if the daemon had gathered them.
        for kind, pieces in groupby(bodies, lambda body: body.kind):
            transcript.stream(number, kind, "".join(piece.text for piece in pieces))  # type: ignore[union-attr]
    save([transcript for transcript in transcripts if transcript.events])
    return by_source


def is_streamed(report: wire.Report) -> bool:
    return report.body.kind in STREAMED


def only_streamed(reports: list[wire.Report]) -> str | None:
    """The id of the run that all of these are text or thought of."""
    run_id = reports[0].turn
    return run_id if all(r.turn == run_id and is_streamed(r) for r in reports) else None


def running(runs: dict[Source, str]) -> list[tuple[str, Session, int]]:
    """The runs that are under way on their machines: its id, the session and the turn's number."""
    found, ids = [], list({Turn.id_in(run_id) for run_id in runs.values()})
    for start in range(0, len(ids), AT_ONCE):
        some = ids[start : start + AT_ONCE]
        some += [""] * (-len(some) % 25)  # Each length is a statement to compile and to keep.
        with connection.cursor() as cursor:
            sql = RUNNING.format(", ".join(["%s"] * len(some)))
            cursor.execute(sql, [*some, Turn.State.RUNNING.value])
            for machine_id, turn_id, attempt, number, *values in cursor.fetchall():
                run_id = f"{turn_id}-{attempt}" if attempt else turn_id
                if runs.get((machine_id, values[0])) == run_id:
                    session = rows.partly_read(Session, zip(READ, values, strict=True))
                    found.append((machine_id, session, number))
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
