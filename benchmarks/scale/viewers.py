"""A viewer that costs little: it reads frames off a bare socket, and checks every piece."""

import asyncio
import json
import os
import re
import time
from array import array
from base64 import b64encode
from collections.abc import Callable

from websockets.frames import Frame, Opcode

PIECE = re.compile(rb"Piece (\d+) ")
CONFIRM_CHARS = 200_000  # As in static/js/socket.js.


class Viewer(asyncio.Protocol):
    def __init__(self, session: str, birth: Callable[[int], float]) -> None:
        self.session, self.birth = session, birth
        self.delays = array("f")  # Seconds from each piece's birth to its first sight.
        self.faults: list[str] = []
        self.frames = self.received = self.confirmed = 0
        self.buffer, self.is_open = b"", False
        self.watching = asyncio.Event()

    async def open(self, port: int, cookie: str) -> None:
        loop, host = asyncio.get_running_loop(), f"127.0.0.1:{port}"
        self.transport, _ = await loop.create_connection(lambda: self, "127.0.0.1", port)
        self.transport.write(
            f"GET /o/default/socket HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n"
            f"Cookie: {cookie}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            f"Sec-WebSocket-Key: {b64encode(os.urandom(16)).decode()}\r\n"
            "Sec-WebSocket-Version: 13\r\n\r\n".encode()
        )
        await self.watching.wait()

    def send(self, **message: object) -> None:
        self.transport.write(Frame(Opcode.TEXT, json.dumps(message).encode()).serialize(mask=True))

    def data_received(self, data: bytes) -> None:
        data, now = self.buffer + data, time.monotonic()
        if not self.is_open and b"\r\n\r\n" in data:
            self.is_open, data = True, data.partition(b"\r\n\r\n")[2]
        while self.is_open and len(data) >= 2:
            start = {126: 4, 127: 10}.get(data[1], 2)
            end = start + (int.from_bytes(data[2:start]) if start > 2 else data[1])
            if len(data) < end:
                break
            self.take(data[0] & 15, data[start:end], now)
            data = data[end:]
        self.buffer = data

    def take(self, opcode: int, payload: bytes, now: float) -> None:
        if opcode == Opcode.PING:
            self.transport.write(Frame(Opcode.PONG, payload).serialize(mask=True))
            return
        self.received += len(payload)
        if numbers := PIECE.findall(payload):
            self.frames += 1
            self.see([*map(int, numbers)], now)
        elif payload.startswith(b'{"ready"'):
            self.send(watch=self.session, after=0)
        elif b'"seq"' in payload:
            self.watching.set()
        elif b'"reload"' in payload or b'"gone"' in payload:
            self.faults.append(f"its watch was ended with {payload.decode()}")
        if self.received - self.confirmed > CONFIRM_CHARS:
            self.confirmed = self.received
            self.send(received=self.received)

    def see(self, numbers: list[int], now: float) -> None:
        """A paragraph is drawn again as it grows, so a frame may begin with pieces seen before."""
        seen, first, last = len(self.delays), numbers[0], numbers[-1]
        if first > seen or numbers != list(range(first, last + 1)):
            self.faults.append(f"pieces {numbers} came when {seen} was next")
        self.delays.extend(now - self.birth(number) for number in range(seen, last + 1))

    def connection_lost(self, exc: Exception | None) -> None:
        self.faults.append("its socket closed")
