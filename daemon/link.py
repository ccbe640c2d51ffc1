"""The socket to the server: dialling, the handshake, heartbeats and sending the spool."""

import asyncio
import contextlib
import platform
import random
import time
from collections import deque
from typing import Protocol

from pydantic import BaseModel, ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from daemon import wire
from daemon.enrolment import HOW_TO_ENROL, Enrolments, is_loopback
from daemon.errors import Fatal, Unwelcome
from daemon.log import log
from daemon.spool import Spool
from daemon.upgrades import versions
from daemon.upgrades.versions import version as version

WINDOW_BYTES = 4 * 1024 * 1024
WELCOME_SECONDS = 20

FATAL_CLOSES = {
    wire.CLOSE_BAD_TOKEN: ("The server refused this machine's token.", HOW_TO_ENROL),
    wire.CLOSE_DUPLICATE: (
        "Another daemon has connected with this machine's token.",
        "Give each daemon a machine of its own.",
    ),
    wire.CLOSE_BAD_PROTOCOL: (
        "The server speaks another version of the protocol.",
        "Install the same version of agentconsole on both.",
    ),
}


class Listener(Protocol):
    def receive(self, message: wire.ToDaemon) -> None: ...
    def turns(self) -> dict[str, int]: ...
    def status(self) -> wire.Status: ...


def dial(enrolment: wire.Enrolment, path: str) -> connect:
    return connect(
        "ws" + enrolment.server.removeprefix("http") + path,
        additional_headers={"Authorization": f"Bearer {enrolment.token}"},
        proxy=None if is_loopback(enrolment.server) else True,
        max_size=wire.MAX_FRAME_BYTES,
        compression=None,
        close_timeout=0.5,
    )


class Link:
    def __init__(self, enrolments: Enrolments, spool: Spool) -> None:
        self._enrolments = enrolments
        self._spool = spool
        self._direct: asyncio.Queue[BaseModel] | None = None
        self._status_due = asyncio.Event()
        self._refusal = ""
        self.up = asyncio.Event()
        self.down_since: float | None = time.monotonic()

    def send(self, message: wire.Received | wire.Reply) -> None:
        """Dropped while the server is away: it asks again, or has given up waiting."""
        if self._direct:
            self._direct.put_nowait(message)

    def status_changed(self) -> None:
        self._status_due.set()

    async def drain(self, seconds: float) -> None:
        self._spool.flush()
        deadline = time.monotonic() + seconds
        while self._direct and self._spool.stored < self._spool.last:
            if time.monotonic() > deadline:
                return
            await asyncio.sleep(0.01)

    async def run(self, listener: Listener) -> None:
        """Stays connected until it is cancelled, or the server refuses the daemon for good."""
        pause, complaint = 0.05, ""
        while True:
            enrolment = self._enrolments.reread()
            dialled = time.monotonic()
            try:
                await self._converse(enrolment, listener)
            except (OSError, WebSocketException) as error:
                if isinstance(error, ConnectionClosed) and error.rcvd:
                    self._check_close(error.rcvd.code, enrolment)
                if self.down_since is None:
                    self.down_since, complaint = time.monotonic(), ""
                    # A server that drops each socket at once must not be dialled in a tight loop.
                    if self.down_since - dialled > 1:
                        pause = 0.05
                if complaint != (complaint := str(error) or type(error).__name__):
                    log.warning("No connection to %s (%s). Retrying.", enrolment.server, complaint)
            await asyncio.sleep(pause * random.uniform(0.8, 1))
            pause = min(pause * 2, 0.5 if enrolment.local else 10)

    def _check_close(self, code: int, used: wire.Enrolment) -> None:
        if code == wire.CLOSE_BAD_TOKEN and used.local and self._enrolments.reread() != used:
            return
        if code in FATAL_CLOSES:
            cause, advice = FATAL_CLOSES[code]
            said = f' It said: "{self._refusal}"' if self._refusal else ""
            if code == wire.CLOSE_BAD_PROTOCOL and not versions.IS_INSTALLED:
                advice += f" To undo its upgrade, delete {versions.CURRENT} in its data folder."
            # A server may yet be upgraded to a protocol, so a service goes on trying.
            kind = Fatal if code == wire.CLOSE_BAD_PROTOCOL else Unwelcome
            raise kind(f"{cause}{said} {advice}")

    async def _converse(self, enrolment: wire.Enrolment, listener: Listener) -> None:
        self._refusal = ""
        async with dial(enrolment, wire.SOCKET_PATH) as socket:
            welcome = await self._greet(socket, listener)
            self._enrolments.confirm()
            self._spool.acknowledge(welcome.stored)
            log.info("Connected to %s as the machine %s.", enrolment.server, welcome.machine)
            self.down_since, self._direct = None, asyncio.Queue()
            self.up.set()
            tasks = [
                asyncio.create_task(self._send_status(socket, listener)),
                asyncio.create_task(self._send_reports(socket)),
                asyncio.create_task(self._send_direct(socket, self._direct)),
                asyncio.create_task(self._receive(socket, listener)),
            ]
            try:
                await asyncio.gather(*tasks)
            finally:
                self._direct = None
                self.up.clear()
                for task in tasks:
                    task.cancel()

    async def _greet(self, socket: ClientConnection, listener: Listener) -> wire.Welcome:
        hello = wire.Hello(
            newest_protocol=wire.PROTOCOL,
            version=version(),
            host=platform.node(),
            platform=f"{platform.system()} {platform.machine()}",
            spool=self._spool.id,
            turns=listener.turns(),
            abilities=[
                wire.REVISIONS,
                wire.READ_ONLY,
                wire.COMMIT_FILE,
                wire.CHECKS,
                wire.PLANS,
                wire.POOLS,
            ],
        )
        # A server that has closed already may have said why.
        with contextlib.suppress(ConnectionClosed):
            await socket.send(hello.model_dump_json())
        async with asyncio.timeout(WELCOME_SECONDS):
            while not isinstance(message := await self._next(socket), wire.Welcome):
                pass
        if not wire.OLDEST_PROTOCOL <= message.protocol <= wire.PROTOCOL:
            cause, advice = FATAL_CLOSES[wire.CLOSE_BAD_PROTOCOL]
            raise Fatal(f"{cause} It chose {message.protocol}. {advice}")
        return message

    async def _next(self, socket: ClientConnection) -> wire.ToDaemon:
        while True:
            try:
                message = wire.TO_DAEMON.validate_json(await socket.recv())
            except ValidationError as error:
                # Only the place: the frame may hold secrets that are not yet known as such.
                first = error.errors()[0]
                log.warning("Ignored a frame from the server: %s %s", first["type"], first["loc"])
                continue
            if not isinstance(message, wire.Refused):
                return message
            self._refusal = message.reason
            if self.down_since is None:
                log.warning("The server refused a frame: %s", message.reason)

    async def _receive(self, socket: ClientConnection, listener: Listener) -> None:
        while True:
            message = await self._next(socket)
            try:
                if isinstance(message, wire.Stored):
                    self._spool.acknowledge(message.number)
                else:
                    listener.receive(message)
            except Exception:
                log.exception("Could not act on a %s frame.", message.type)

    async def _send_status(self, socket: ClientConnection, listener: Listener) -> None:
        while True:
            self._status_due.clear()
            await socket.send(listener.status().model_dump_json())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wire.HEARTBEAT_SECONDS):
                    await self._status_due.wait()

    async def _send_direct(self, socket: ClientConnection, queue: asyncio.Queue[BaseModel]) -> None:
        while True:
            await socket.send((await queue.get()).model_dump_json())

    async def _send_reports(self, socket: ClientConnection) -> None:
        spool, sent = self._spool, 0
        in_flight: deque[tuple[int, int]] = deque()  # Each frame's last number and size.
        while True:
            spool.changed.clear()
            while in_flight and in_flight[0][0] <= spool.stored:
                in_flight.popleft()
            has_room = sum(size for _, size in in_flight) < WINDOW_BYTES
            if has_room and sent < spool.last and (found := spool.frame_after(sent)):
                frame, sent = found
                in_flight.append((sent, len(frame)))
                await socket.send(frame, text=True)
            else:
                await spool.changed.wait()
