"""200 sessions streaming to 500 viewers: `python -m benchmarks.scale.streams [SECONDS]`."""

import asyncio
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.scale.daemons import RATE, StandIn, piece
from benchmarks.scale.viewers import Viewer
from tests.product import PATIENCE, Api, Server

MACHINES, SESSIONS, VIEWERS = 10, 200, 500
SECONDS = 60


class Load:
    def __init__(self, server: Server) -> None:
        self.server, self.api = server, server.client()
        self.daemons: list[StandIn] = []
        self.viewers: list[Viewer] = []
        self.starts: dict[str, float] = {}  # When each session's first piece is born.

    async def prepare(self, machines: int, sessions: int, viewers: int) -> None:
        cookie = self.server.sign_in()
        for number in range(machines):
            made = self.api.post("machines", name=f"machine-{number}", max_turns=sessions)
            self.daemons.append(daemon := StandIn())
            await daemon.connect(self.server.port, made["token"])
            await asyncio.to_thread(start, self.api, made["name"], sessions // machines)
        await reach(lambda: sum(len(daemon.turns) for daemon in self.daemons) == sessions)
        ids = [session for daemon in self.daemons for session in daemon.turns]
        for number in range(viewers):
            self.viewers.append(viewer := self.viewer_of(ids[number % sessions]))
            await asyncio.wait_for(viewer.open(self.server.port, cookie), PATIENCE)

    def viewer_of(self, session: str) -> Viewer:
        # A birth is fixed by the clock, so a stall anywhere counts against every piece behind it.
        return Viewer(session, lambda number: self.starts[session] + number / RATE)

    async def stream(self, count: int) -> None:
        dice, now = random.Random(0), time.monotonic()
        for daemon in self.daemons:
            self.starts |= {session: now + dice.uniform(0.1, 1.1) for session in daemon.turns}
        await asyncio.gather(*(daemon.stream(self.starts, count) for daemon in self.daemons))
        await reach(lambda: all(len(one.delays) >= count or one.faults for one in self.viewers))

    async def check(self, count: int) -> None:
        for viewer in self.viewers:
            if viewer.faults or len(viewer.delays) != count:
                raise SystemExit(f"A viewer saw {len(viewer.delays)} pieces: {viewer.faults[:3]}")
        await asyncio.gather(*(daemon.end_turns() for daemon in self.daemons))
        for session in self.starts:
            whole = "".join(piece(session, number) for number in range(count))
            route = f"sessions/{session}"
            await reach(lambda route=route: self.api.get(route)["state"] == "idle")  # type: ignore[misc]
            if self.api.get(route)["answer"] != whole:
                raise SystemExit("A stored answer is not the one that was streamed.")

    async def close(self) -> None:
        for viewer in self.viewers:
            viewer.transport.close()
        await asyncio.gather(*(daemon.close() for daemon in self.daemons))


def start(api: Api, machine: str, count: int) -> None:
    agent = api.agent(machine=machine, max_turns=count)
    for _ in range(count):
        api.start(agent, "Write at length.")


async def reach(condition: Callable[[], bool]) -> None:
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def sample_sizes(process: psutil.Process, sizes: list[float]) -> None:
    while True:
        sizes.append(process.memory_info().rss / 1e6)
        await asyncio.sleep(1)


async def run(server: Server, seconds: int) -> list[tuple[str, str]]:
    load, count, sizes = Load(server), RATE * seconds, list[float]()
    processes = psutil.Process(server.pid), psutil.Process()
    await load.prepare(MACHINES, SESSIONS, VIEWERS)
    sampler = asyncio.create_task(sample_sizes(processes[0], sizes))
    before, began = [sum(one.cpu_times()[:2]) for one in processes], time.monotonic()
    await load.stream(count)
    cpu, own = (sum(one.cpu_times()[:2]) - at for one, at in zip(processes, before, strict=True))
    took = time.monotonic() - began
    sampler.cancel()
    await load.check(count)
    await load.close()
    delays = 1000 * np.concatenate([viewer.delays for viewer in load.viewers])
    p50, p99, worst = np.percentile(delays, [50, 99, 100])
    frames = sum(viewer.frames for viewer in load.viewers)
    quarters = ", ".join(f"{sizes[part * (len(sizes) - 1) // 4]:.0f}" for part in range(5))
    return [
        (
            f"{SESSIONS} sessions to {VIEWERS} viewers (aim: p99 250 ms)",
            f"p50 {p50:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms",
        ),
        ("  Delivered, all in order", f"{len(delays):,} pieces in {frames:,} frames"),
        ("  The server's memory, by quarters of the run", f"{quarters} MB"),
        (
            "  The server's CPU for a piece, and a delivery",
            f"{1e6 * cpu / (count * SESSIONS):.0f} µs, {1e6 * cpu / len(delays):.0f} µs",
        ),
        ("  Share of one core: the server, the load", f"{cpu / took:.0%}, {own / took:.0%}"),
    ]


def measure(folder: Path, seconds: int = SECONDS) -> Iterator[tuple[str, str]]:
    server = Server(folder / "streams").start()
    try:
        yield from asyncio.run(run(server, seconds))
    finally:
        server.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for what, figure in measure(Path(temporary), *map(int, sys.argv[1:])):
            print(f"{what:<52}{figure}", flush=True)
