"""A screen's way between two servers, when the browser has reached one and the daemon the other.

It goes over the live feed, which may lose a hint. So frames are numbered, and a gap or a silence
ends the bridge. The browser then connects again.
"""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress

from core import live
from orgs import secrets

PULSE_SECONDS = 3
SILENCE_SECONDS = 12
# The daemon's window and the limit on input keep it far below this.
MAX_UNREAD = 20_000
WATCHER, TUNNEL = "watcher", "tunnel"


def offers(ticket: str) -> str:
    """The topic on which a watcher hears that its tunnel has reached another server."""
    return f"screen.{secrets.digest(ticket)}"


class End:
    """Sends and closes as a socket does."""

    def __init__(self, bridge_id: str, side: str) -> None:
        self.topic = f"bridge.{bridge_id}.{side}"
        self.far_topic = f"bridge.{bridge_id}.{TUNNEL if side == WATCHER else WATCHER}"
        self.unread: asyncio.Queue[live.Hint] = asyncio.Queue(MAX_UNREAD)
        self.sent = self.read = 0
        self.is_closed = False

    async def open(self) -> None:
        await live.listen(self.topic, self.hear)

    async def hear(self, frame: live.Hint) -> None:
        with suppress(asyncio.QueueFull):  # That leaves a gap.
            self.unread.put_nowait(frame)

    async def send(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """With neither, it is a pulse."""
        self.post(text=text_data, data=bytes_data and base64.b64encode(bytes_data).decode())

    def post(self, **frame: object) -> None:
        if not self.is_closed:
            self.sent += 1
            live.publish(self.far_topic, {"number": self.sent, **frame})

    async def next(self, seconds: float) -> live.Hint | None:
        """None once it has ended."""
        try:
            async with asyncio.timeout(seconds):
                frame = await self.unread.get()
        except TimeoutError:
            return None
        self.read += 1
        return frame if frame.get("number") == self.read and "closed" not in frame else None

    async def carry(self, deliver: Callable[[str | None, bytes | None], Awaitable[None]]) -> None:
        """Until either end closes, or a frame is lost."""
        pulse = asyncio.create_task(self.pulse())
        try:
            while frame := await self.next(SILENCE_SECONDS):
                if frame["text"] or frame["data"]:
                    await deliver(frame["text"], frame["data"] and base64.b64decode(frame["data"]))
        finally:
            pulse.cancel()
            await self.close()

    async def pulse(self) -> None:
        while True:
            await self.send()
            await asyncio.sleep(PULSE_SECONDS)

    async def close(self) -> None:
        self.post(closed=True)
        self.is_closed = True
        await self.hear({"closed": True})
        await live.stop_listening(self.topic, self.hear)
