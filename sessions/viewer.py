"""The one socket of a browser tab: hints for its lists, and the transcript that it watches."""

import asyncio
import json
import random

from django.db import connection
from pydantic import BaseModel, Field, ValidationError

from core import live, threads
from orgs import hints
from orgs.access import note_visit
from orgs.models import Member
from orgs.sockets import CLOSE_SIGNED_OUT, MemberSocket
from sessions import blocks, transcript
from sessions.models import Session
from sessions.models.work import readable_sessions

CLOSE_TOO_SLOW = 4408
CHECK_SECONDS = 15
PUSH_SECONDS = 1  # How long a push may still be on its way once its events are stored.
# Daphne would buffer without end for a reader that has stalled, so the browser counts what it got.
MAX_UNCONFIRMED_CHARS = 8_000_000
HINT_SECONDS = 0.05


class FromBrowser(BaseModel):
    watch: str | None = Field(None, max_length=64)
    after: int = Field(0, ge=0, le=2**31)
    tag: int = 0  # Sent back before the first frame of this watch.
    received: int | None = None  # Characters, since the socket opened.


def last_seq_if_visible(member: Member, session_id: str) -> int | None:
    """Every open tab asks this again and again, and the ORM would be most of the cost."""
    readable = readable_sessions(member)
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT last_seq FROM {Session._meta.db_table} WHERE id = %s "
            f"AND EXISTS (SELECT 1 FROM ({readable.sql}) allowed WHERE row_id = %s)",
            [session_id, *readable.params, session_id],
        )
        return next((seq for (seq,) in cursor.fetchall()), None)


class Viewer(MemberSocket):
    def __init__(self) -> None:
        super().__init__()
        self.watched = ""
        self.seq = 0
        # While a catch-up is being read, pushes wait here.
        self.held: list[live.Hint] | None = None
        self.sent = self.confirmed = 0
        self.kinds: set[str] = set()
        self.wake = asyncio.Event()
        self.checking = asyncio.Lock()
        self.keeper: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        if not self.is_same_origin():
            await self.close()
            return
        member = await threads.sockets.run(self.find_member)
        await self.accept()
        if member is None:
            await self.close(CLOSE_SIGNED_OUT)
            return
        await self.listen(hints.org_topic(member.org_id), self.hear_change)
        await self.listen(hints.user_topic(member.user_id), self.check_soon)
        self.keeper = asyncio.create_task(self.keep_checking())
        await self.write(json.dumps({"ready": True}))

    async def disconnect(self, code: int) -> None:
        if self.keeper:
            self.keeper.cancel()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.keeper is None:
            return
        try:
            frame = FromBrowser.model_validate_json(text_data or "")
        except ValidationError as error:
            await self.write(json.dumps({"error": error.errors()[0]["msg"]}))
            return
        if frame.received is not None:
            self.confirmed = frame.received
        if frame.watch is not None:
            await self.watch(frame.watch, frame.after, frame.tag)

    async def watch(self, session_id: str, after: int, tag: int) -> None:
        async with self.checking:
            await self.unwatch()
            await self.write(json.dumps({"session": session_id, "tag": tag}))
            self.watched, self.seq, self.held = session_id, after, []
            if session_id.isascii() and session_id.isalnum():
                await self.listen(transcript.topic(session_id), self.hear_events)
        await self.check()

    async def unwatch(self) -> None:
        await self.stop_listening(transcript.topic(self.watched))
        self.watched = ""

    async def hear_events(self, hint: live.Hint) -> None:
        if self.held is not None:
            self.held.append(hint)
        elif hint["after"] == self.seq:
            self.seq = hint["seq"]
            await self.write(hint["frame"])
        elif hint["seq"] > self.seq:
            self.wake.set()  # A gap: the database has what is missing.

    async def hear_change(self, hint: live.Hint) -> None:
        if hint["changed"] == "access":
            await self.check_soon(hint)
        if not self.kinds:
            asyncio.get_running_loop().call_later(HINT_SECONDS, self.tell_changes)
        self.kinds.add(hint["changed"])

    def tell_changes(self) -> None:
        frame, self.kinds = json.dumps({"changed": sorted(self.kinds)}), set()
        self.telling = asyncio.create_task(self.write(frame))

    async def check_soon(self, hint: live.Hint) -> None:
        self.held = self.held or []  # Nothing more goes out until we know that it may.
        self.wake.set()

    async def keep_checking(self) -> None:
        # After a restart all tabs connect together, and must not check together ever after.
        pause = random.uniform(0.2, 1) * CHECK_SECONDS
        while True:
            try:
                await asyncio.wait_for(self.wake.wait(), pause)
            except TimeoutError:
                await self.write("{}")  # By this the browser tells a quiet socket from a dead one.
            pause = CHECK_SECONDS
            try:
                if self.wake.is_set() or not await self.is_in_step():
                    self.wake.clear()
                    await self.check()
            except Exception:
                await self.close()
                raise

    async def is_in_step(self) -> bool:
        """Whether the reader may stay and has missed nothing. Pushes go on while this looks."""
        stored = await threads.sockets.run(self.last_stored, watched := self.watched)
        if stored is not None and watched and stored > self.seq:
            await asyncio.sleep(PUSH_SECONDS)
        return stored is not None and stored <= self.seq

    def last_stored(self, watched: str) -> int | None:
        member = self.find_member()
        if member is None or not watched:
            return 0 if member else None
        note_visit(member)
        return last_seq_if_visible(member, watched)

    async def check(self) -> None:
        """Checks that the reader may stay, and sends whatever pushes have not brought."""
        async with self.checking:
            self.held = self.held or []
            found = await threads.sockets.run(self.read_missed)
            if found is None:
                await self.shut(CLOSE_SIGNED_OUT)
                return
            frames, seq = found
            for frame in frames:
                await self.write(frame)
            if seq is None:
                await self.unwatch()
            held, self.held = self.held, None
            if seq is not None:
                self.seq = seq
                for hint in held:
                    await self.hear_events(hint)

    def read_missed(self) -> tuple[list[str], int | None] | None:
        """Frames, and the event that they reach if the watch goes on. None once signed out."""
        member = self.find_member()
        if member is None:
            return None
        if not self.watched:
            return [], None
        note_visit(member)
        session = Session.objects.visible_to(member).filter(pk=self.watched).first()
        if session and session.last_seq == self.seq:
            return [], self.seq
        frames = blocks.catch_up(session, self.seq) if session else None
        if session is None or frames is None:
            return [
                json.dumps({"session": self.watched, "reload" if session else "gone": True})
            ], None
        return frames, session.last_seq

    async def write(self, frame: str) -> None:
        if self.sent - self.confirmed > MAX_UNCONFIRMED_CHARS:
            await self.shut(CLOSE_TOO_SLOW)
            return
        self.sent += len(frame)
        await self.send_now(frame)

    async def shut(self, code: int) -> None:
        if self.topics:
            for topic in list(self.topics):
                await self.stop_listening(topic)
            await self.close(code)
