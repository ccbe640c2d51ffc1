"""Numbered reports, kept on disk until the server has them, and a journal of what has run."""

import asyncio
import json
import secrets
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path

from daemon import wire
from daemon.log import log

SPOOL_FILE = "spool.sqlite3"
COALESCE_SECONDS = 0.025
FRAME_BYTES = 1024 * 1024
FRAME_REPORTS = 500
JOURNAL_SECONDS = 90 * 24 * 3600

# A commit survives the daemon's death without waiting for the disk.
SCHEMA = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 8388608;
CREATE TABLE IF NOT EXISTS spool (id TEXT NOT NULL, stored INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS reports (
    number INTEGER PRIMARY KEY, session TEXT NOT NULL, turn TEXT, epoch INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS turns (
    id TEXT PRIMARY KEY, session TEXT, epoch INTEGER, ending TEXT, seen REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS errands (id TEXT PRIMARY KEY, seen REAL NOT NULL) WITHOUT ROWID;
"""


@dataclass
class Source:
    """Whose reports these are."""

    session: str
    turn: str | None = None
    epoch: int = 0


class Spool:
    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self._db = sqlite3.connect(path)
        self._db.executescript(SCHEMA)
        with self._db:
            if not self._db.execute("SELECT 1 FROM spool").fetchone():
                self._db.execute("INSERT INTO spool VALUES (?, 0)", [secrets.token_hex(12)])
        self.id: str = self._value("SELECT id FROM spool")
        self.stored = int(self._value("SELECT stored FROM spool"))
        self.last = max(self.stored, int(self._value("SELECT max(number) FROM reports") or 0))
        self._maybe_sent = self.last
        self._waiting: list[tuple[Source, wire.ReportBody]] = []
        self._timer: asyncio.TimerHandle | None = None
        self.changed = asyncio.Event()

    def _value(self, query: str) -> str:
        value: str = self._db.execute(query).fetchone()[0]
        return value

    def add(self, source: Source, body: wire.ReportBody, *, now: bool = False) -> None:
        if not self._merge(source, body):
            self._waiting.append((source, body))
        if now:
            self.flush()
        else:
            self._flush_in(COALESCE_SECONDS)

    def _merge(self, source: Source, body: wire.ReportBody) -> bool:
        last = next((waiting for by, waiting in reversed(self._waiting) if by is source), None)
        if (
            isinstance(body, wire.Text | wire.Thought)
            and isinstance(last, wire.Text | wire.Thought)
            and last.kind == body.kind
            and len(last.text) + len(body.text) <= wire.MAX_INLINE_CHARS
        ):
            last.text += body.text
            return True
        return False

    def _flush_in(self, seconds: float) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(seconds, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        try:
            with self._db:
                for number, (source, body) in enumerate(self._waiting, self.last + 1):
                    self._insert(number, source, body)
        except sqlite3.OperationalError as error:
            log.error("Cannot write the spool, so reports wait in memory: %s", error)
            self._flush_in(2)
            return
        self.last += len(self._waiting)
        self._waiting.clear()
        self.changed.set()

    def _insert(self, number: int, source: Source, body: wire.ReportBody) -> None:
        text = body.model_dump_json()
        row = (number, source.session, source.turn, source.epoch, text.encode())
        self._db.execute("INSERT INTO reports VALUES (?, ?, ?, ?, ?)", row)
        if isinstance(body, wire.TurnEnded):
            self._db.execute("UPDATE turns SET ending = ? WHERE id = ?", (text, source.turn))
        elif isinstance(body, wire.ErrandEnded):
            query = "INSERT OR REPLACE INTO errands VALUES (?, ?)"
            self._db.execute(query, (body.errand, time.time()))

    def frame_after(self, number: int) -> tuple[bytes, int] | None:
        """A `reports` frame and the last number in it."""
        items: list[bytes] = []
        size = 0
        rows = self._db.execute(
            "SELECT * FROM reports WHERE number > ? ORDER BY number LIMIT ?",
            (number, FRAME_REPORTS),
        )
        for row_number, session, turn, epoch, body in rows:
            head = {"number": row_number, "session": session, "turn": turn, "epoch": epoch}
            item = b'%s,"body":%s}' % (json.dumps(head)[:-1].encode(), body)
            size += len(item) + 1
            if items and size > FRAME_BYTES:
                break
            items.append(item)
            number = row_number
        rows.close()
        if not items:
            return None
        self._maybe_sent = max(self._maybe_sent, number)
        return b'{"type":"reports","items":[%s]}' % b",".join(items), number

    def acknowledge(self, number: int) -> None:
        with self._db:
            if (lost := number - self._maybe_sent) > 0:
                # A power cut or a restored backup set the spool back, so its numbers are taken.
                # Going by way of negative numbers keeps them unique throughout.
                shift = "UPDATE reports SET number = -number - ? WHERE number > ?"
                self._db.execute(shift, (lost, self._maybe_sent))
                self._db.execute("UPDATE reports SET number = -number WHERE number < 0")
                self.last += lost
                self._maybe_sent = number
            self.stored = max(self.stored, number)
            self._db.execute("DELETE FROM reports WHERE number <= ?", [number])
            self._db.execute("UPDATE spool SET stored = ?", [self.stored])
        self.changed.set()

    def unacknowledged_turns(self) -> dict[str, int]:
        query = "SELECT turn, max(epoch) FROM reports WHERE turn IS NOT NULL GROUP BY turn"
        waiting = {source.turn: source.epoch for source, _ in self._waiting if source.turn}
        return dict(self._db.execute(query)) | waiting

    def begin_turn(self, source: Source) -> bool:
        """Whether the turn is to run. A known one is answered for again under a newer epoch."""
        query = "SELECT epoch, ending FROM turns WHERE id = ?"
        known = self._db.execute(query, [source.turn]).fetchone()
        epoch, ending = known or (None, None)
        if epoch is not None and epoch >= source.epoch:
            return False
        with self._db:
            row = (source.turn, source.session, source.epoch, ending, time.time())
            self._db.execute("INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?)", row)
        self.add(source, wire.Accepted())
        if ending:
            self.add(source, wire.TurnEnded.model_validate_json(ending), now=True)
        return known is None

    def forbid_turn(self, turn: str) -> None:
        """Ends a turn as cancelled before it arrives. A known turn is left as it is."""
        ending = wire.TurnEnded(outcome="cancelled").model_dump_json()
        with self._db:
            query = "INSERT OR IGNORE INTO turns VALUES (?, NULL, NULL, ?, ?)"
            self._db.execute(query, (turn, ending, time.time()))

    def has_ended(self, errand: str) -> bool:
        """Then its report is here, or with the server."""
        waiting = (body.errand for _, body in self._waiting if isinstance(body, wire.ErrandEnded))
        known = self._db.execute("SELECT 1 FROM errands WHERE id = ?", [errand]).fetchone()
        return bool(known) or errand in waiting

    def open_turns(self) -> list[Source]:
        rows = self._db.execute("SELECT session, id, epoch FROM turns WHERE ending IS NULL")
        return [Source(*row) for row in rows]

    def tidy(self) -> None:
        with self._db:
            query = "DELETE FROM turns WHERE ending IS NOT NULL AND seen < ?"
            self._db.execute(query, [time.time() - JOURNAL_SECONDS])
            self._db.execute("DELETE FROM errands WHERE seen < ?", [time.time() - JOURNAL_SECONDS])
        self._db.executescript("PRAGMA incremental_vacuum")

    def close(self) -> None:
        self.flush()
        self._db.close()
