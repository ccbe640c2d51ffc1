"""Stand-ins for daemons. They speak the wire protocol, and make up their agents' pieces."""

import asyncio
import json
import time
from typing import Any

from websockets.asyncio.client import connect

from daemon import wire
from daemon.spool import COALESCE_SECONDS

RATE = 20  # Pieces a second in each session.
PIECE_CHARS = 100


def piece(session: str, number: int) -> str:
    """Five to a paragraph, and one in four has code and bold words. No two sessions' are alike."""
    markup = f"with `code_{number}` and **bold words** " if number % 4 == 1 else ""
    ending = ".\n\n" if number % 5 == 4 else ", "
    prose = f"Piece {number} of {session} {markup}" + "of plain prose, " * 7
    return prose[: PIECE_CHARS - len(ending)] + ending


class StandIn:
    def __init__(self) -> None:
        self.turns: dict[str, wire.RunTurn] = {}  # By session.
        self.number = 0
        self.tasks: list[asyncio.Task[None]] = []

    async def connect(self, port: int, token: str) -> None:
        self.socket = await connect(
            f"ws://127.0.0.1:{port}{wire.SOCKET_PATH}",
            additional_headers={"Authorization": f"Bearer {token}"},
            proxy=None,
            compression=None,
            ping_interval=None,
        )
        hello = wire.Hello(version="stand-in", host="bench", platform="Linux", spool="spool")
        await self.socket.send(hello.model_dump_json())
        await self.socket.recv()
        self.tasks = [asyncio.create_task(work) for work in (self.beat(), self.listen())]

    async def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        await self.socket.close()

    async def beat(self) -> None:
        runtimes = [wire.RuntimeInfo(name="fake", title="Fake", state="ready")]
        while True:
            held = {run.turn: run.epoch for run in self.turns.values()}
            await self.socket.send(wire.Status(runtimes=runtimes, turns=held).model_dump_json())
            await asyncio.sleep(wire.HEARTBEAT_SECONDS)

    async def listen(self) -> None:
        async for frame in self.socket:
            if isinstance(run := wire.TO_DAEMON.validate_json(frame), wire.RunTurn):
                self.turns[run.session.id] = run
                await self.report([(run.session.id, {"kind": "accepted"})])

    async def report(self, bodies: list[tuple[str, dict[str, Any]]]) -> None:
        items = []
        for session, body in bodies:
            self.number += 1
            run = self.turns[session]
            head = {"number": self.number, "session": session, "turn": run.turn}
            items.append(head | {"epoch": run.epoch, "body": body})
        frame = {"type": "reports", "items": items}
        await self.socket.send(json.dumps(frame, separators=(",", ":")))

    async def stream(self, starts: dict[str, float], count: int) -> None:
        """Like a daemon, it sends what has been born once in 25 ms, and waits for no answer."""
        sent = dict.fromkeys(self.turns, 0)
        while min(sent.values()) < count:
            await asyncio.sleep(COALESCE_SECONDS)
            now, bodies = time.monotonic(), []
            for session, before in sent.items():
                born = min(count, int((now - starts[session]) * RATE + 1))
                if born > before:
                    text = "".join(piece(session, number) for number in range(before, born))
                    bodies.append((session, {"kind": "text", "text": text}))
                    sent[session] = born
            if bodies:
                await self.report(bodies)

    async def end_turns(self) -> None:
        await self.report([(one, {"kind": "turn_ended", "outcome": "done"}) for one in self.turns])
