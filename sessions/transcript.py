"""Writing a transcript: number the events, store them together, then push them to viewers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from core import live, markdown, rows
from core.errors import NotFound
from orgs import hints
from orgs.models import Member
from sessions import blocks
from sessions.models import Event, Session

# A streamed block ends at the next paragraph, or failing that at this size. Together with
# `blocks.MAX_REDRAWN_CHARS` it keeps the cost of a long answer linear.
MAX_BLOCK_CHARS = 16_000
# These can arrive in the middle of a sentence without breaking it in two.
ASIDES = ("message", "usage", "plan")

_this_thread = threading.local()


def topic(session_id: str) -> str:
    return f"session.{session_id}"


class Transcript:
    """Collects one transaction's events and changes for a session that the caller has locked."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.seq_before = session.last_seq
        self.events: list[Event] = []
        self.changes: dict[str, Any] = {}
        self.drawings: dict[str, blocks.Drawing] = {}

    def change(self, **values: Any) -> None:
        for name, value in values.items():
            if getattr(self.session, name) != value:
                setattr(self.session, name, value)
                self.changes[name] = value

    def add(self, turn: int, kind: str, data: dict[str, Any], block: str = "") -> None:
        """An event with the same `block` as an earlier one is drawn in its place."""
        if kind not in ASIDES:
            self.close_block()
        event = self.append(turn, kind, data, block)
        self.drawings.setdefault(event.block, blocks.Drawing(event)).last = event

    def notice(self, text: str, level: str = "info") -> None:
        self.add(self.session.turn_count, "notice", {"text": text, "level": level})

    def stream(self, turn: int, kind: str, text: str, *, late: bool = False) -> None:
        """Stores a piece of text or thought, cut where one block ends and the next begins."""
        prefix = f"{kind}-{turn}-{'late-' if late else 'at-'}"
        if not self.session.open_block.startswith(prefix):
            self.close_block()
        fence = ""
        while text:
            held = self.session.open_text or fence
            room = block_end(kind, held + text, len(held))
            if piece := text[:room]:
                data = {"text": piece} | ({"late": True} if late else {})
                # A code block that is cut in two has to be opened again.
                data |= {"fence": fence} if fence else {}
                block = self.session.open_block or f"{prefix}{self.session.last_seq + 1}"
                self.extend(self.append(turn, kind, data, block), held)
            if text := text[room:]:
                fence = markdown.open_fence(self.session.open_text)[:200] if kind == "text" else ""
                fence += "\n" if fence else ""
                self.close_block()

    def append(self, turn: int, kind: str, data: dict[str, Any], block: str) -> Event:
        seq = self.session.last_seq + 1
        block = block or f"{kind}-{seq}"
        event = Event(
            session_id=self.session.pk, seq=seq, turn=turn, kind=kind, block=block, data=data
        )
        self.change(last_seq=seq)
        self.events.append(event)
        return event

    def extend(self, event: Event, held: str) -> None:
        drawn = len(self.session.open_text)
        drawing = self.drawings.setdefault(event.block, blocks.Drawing(event, drawn_chars=drawn))
        drawing.text = held + event.data["text"]
        self.change(open_block=event.block, open_text=drawing.text)

    def close_block(self) -> None:
        block, text = self.session.open_block, self.session.open_text
        if len(text) > blocks.MAX_REDRAWN_CHARS:
            # Viewers got its end as plain text; now it can be drawn properly.
            if block not in self.drawings:
                first = self.session.events.filter(block=block).earliest("seq")
                self.drawings[block] = blocks.Drawing(first, text=text)
            self.drawings[block].drawn_chars = 0
        self.change(open_block="", open_text="")

    def save(self) -> None:
        if self.changes.keys() & {"state", "plan", "terminal_command", "turn_count"}:
            self.change(updated_at=timezone.now())
        if self.changes:
            rows.update(Session, {"id": self.session.pk}, self.changes)
        if self.events:
            rows.insert(self.events)
            # A viewer who misses this push notices the gap and reads the database instead.
            transaction.on_commit(self.push, robust=True)
        if "updated_at" in self.changes:
            hints.changed(self.session.org_id, "session")

    def push(self) -> None:
        live.publish(*self.news())

    def news(self) -> tuple[str, live.Hint]:
        session, seq = self.session, self.session.last_seq
        frame = blocks.frame(session, self.drawings.values(), seq)
        return topic(session.pk), {"after": self.seq_before, "seq": seq, "frame": frame}


def block_end(kind: str, text: str, held: int) -> int:
    """How much of `text`, past the `held` characters that it already has, a block takes."""
    end = markdown.next_paragraph(text[:MAX_BLOCK_CHARS]) if kind == "text" else None
    if end is None and len(text) > MAX_BLOCK_CHARS:
        end = text.rfind("\n", held, MAX_BLOCK_CHARS) + 1 or MAX_BLOCK_CHARS
    return max(0, (len(text) if end is None else end) - held)


@rows.prepared
def lock_visible(session_id: str, member_id: int, org_id: int, user_id: int) -> QuerySet[Session]:
    visible = Session.objects.visible_to(Member(pk=member_id, org_id=org_id, user_id=user_id))
    return (
        visible.filter(pk=session_id)
        .select_related("agent__machine", "conversation__place")
        .select_for_update(of=["self"])
    )


@rows.prepared
def lock(session_id: str) -> QuerySet[Session]:
    return Session.objects.select_for_update().filter(pk=session_id)


@contextmanager
def writing(session_id: str, member: Member | None = None) -> Iterator[Transcript]:
    """With a member, who must be no viewer, only a session that they may read."""
    with transaction.atomic():
        if member:
            found = lock_visible(session_id, member.pk, member.org_id, member.user_id)
        else:
            found = lock(session_id)
        if not found:
            raise NotFound("There is no such session.")
        with opened(found[0]) as transcript:
            yield transcript


@contextmanager
def opened(session: Session) -> Iterator[Transcript]:
    """For a locked session. Inside another such block for it, that one's transcript is shared.

    One session's end can finish its caller's call, and a caller's stop can end its callee.
    """
    under_way: dict[str, Transcript] = vars(_this_thread)
    if session.pk in under_way:
        yield under_way[session.pk]
        return
    under_way[session.pk] = transcript = Transcript(session)
    try:
        yield transcript
        transcript.save()
    finally:
        del under_way[session.pk]
