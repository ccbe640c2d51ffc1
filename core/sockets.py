import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from autobahn.exception import Disconnected
from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncWebsocketConsumer

from core import live
from core.line import Line


class Socket(AsyncWebsocketConsumer):  # type: ignore[misc]
    """A consumer that hears the live feed instead of holding a channel of its own."""

    channel_layer_alias = None

    def __init__(self) -> None:
        super().__init__()
        self.topics: dict[str, live.Listener] = {}
        self.line: Line | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def send_unless_closing(message: dict[str, Any]) -> None:
            # Daphne raises this between the start of a close and its news reaching us.
            with suppress(Disconnected):
                await send(message)

        self.line = Line.behind(send)
        try:
            await super().__call__(scope, receive, send_unless_closing)
        finally:
            for topic in list(self.topics):
                await self.stop_listening(topic)

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would visit its one database thread here, for every frame of every socket.
        await getattr(self, get_handler_name(message))(message)

    async def send_now(self, text: str) -> None:
        """For a frame that goes to many sockets."""
        if not (self.line and self.line.write(text)):
            await self.base_send({"type": "websocket.send", "text": text})

    async def listen(self, topic: str, listener: live.Listener) -> None:
        self.topics[topic] = listener
        await live.listen(topic, listener)

    async def stop_listening(self, topic: str) -> None:
        if listener := self.topics.pop(topic, None):
            await live.stop_listening(topic, listener)

    def header(self, name: str) -> str:
        value: bytes = dict(self.scope["headers"]).get(name.encode(), b"")
        return value.decode("latin-1")


class BusySocket(Socket):
    """One that can see the frames which came while it was at work, and take them together."""

    def __init__(self) -> None:
        super().__init__()
        self.unread: deque[dict[str, Any]] = deque()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        arrived = asyncio.Event()

        async def read_ahead() -> None:
            while True:
                self.unread.append(await receive())
                arrived.set()

        async def next_unread() -> dict[str, Any]:
            while not self.unread:
                arrived.clear()
                await arrived.wait()
            return self.unread.popleft()

        reader = asyncio.create_task(read_ahead())
        try:
            await super().__call__(scope, next_unread, send)
        finally:
            reader.cancel()


class NoSuchSocket(Socket):
    async def connect(self) -> None:
        await self.close()
