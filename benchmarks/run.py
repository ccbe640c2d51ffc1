"""`make bench`: the real server and daemon on loopback, with an echo agent."""

import asyncio
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable
from http.client import HTTPConnection
from itertools import chain
from pathlib import Path

import psutil
from websockets.asyncio.client import ClientConnection, connect
from websockets.asyncio.connection import Connection

from benchmarks import chats, echo_agent, judgements, mcp, memory, plans, screens, skills
from benchmarks.scale import pages, streams, transcripts
from tests.product import Server, Watched

MESSAGES, WARM_UP = 300, 20
VIEWERS = 50
RATES = (50, 200, 1000)  # Pieces a second.
STREAM_SECONDS = 6
STARTS = 5


def new_server(folder: Path) -> Server:
    server = Server(folder)
    command = json.dumps([sys.executable, echo_agent.__file__])
    (server.data / "daemon" / "runtimes.toml").write_text(f"[echo]\ncommand = {command}\n")
    return server


def time_to_ready(server: Server) -> float:
    start = time.perf_counter()
    server.start()
    probe = HTTPConnection("127.0.0.1", server.port)
    probe.request("GET", "/healthz")
    if probe.getresponse().status != 200:
        raise SystemExit("The server said that it was running, but /healthz did not.")
    return time.perf_counter() - start


def idle_megabytes(server: Server) -> str:
    time.sleep(6)  # Past the first heartbeat, sweep and probe.
    ours = [psutil.Process(server.pid), server.daemon]
    sizes = [process.memory_info().rss / 1e6 for process in ours]
    return f"{sum(sizes):.0f} MB (server {sizes[0]:.0f}, daemon {sizes[1]:.0f})"


async def watch(server: Server, cookie: str, session: Watched) -> ClientConnection:
    socket = await connect(
        f"ws://127.0.0.1:{server.port}/o/default/socket",
        additional_headers={"Cookie": cookie, "Origin": server.url},
        proxy=None,
    )
    after = session.api.get(session.route)["last_seq"]
    await socket.send(json.dumps({"watch": session.id, "after": after}))
    await read_until(socket, '"tag"')
    return socket


async def read_until(socket: Connection, *markers: str) -> None:
    """Reads up to the first frame that holds all the markers."""
    frame = ""
    while not all(marker in frame for marker in markers):
        frame = await socket.recv(decode=True)


async def first_piece_milliseconds(server: Server, cookie: str, session: Watched) -> list[float]:
    """From writing the POST to reading the answer's first piece on a viewer's socket."""
    http = HTTPConnection("127.0.0.1", server.port)
    route = f"/api/v1/orgs/default/{session.route}/messages"
    headers = {"Authorization": f"Bearer {session.api.token}", "Content-Type": "application/json"}
    times = []
    async with await watch(server, cookie, session) as socket:
        for number in range(WARM_UP + MESSAGES):
            await asyncio.sleep(0.03)
            start = time.perf_counter()
            http.request("POST", route, json.dumps({"text": f"Hello {number}"}).encode(), headers)
            await read_until(socket, '"id": "text-', f"Hello {number}<")
            times.append(1000 * (time.perf_counter() - start))
            http.getresponse().read()
            await asyncio.to_thread(session.answer)
    return times[WARM_UP:]


async def cpu_per_delivery(pid: int, count: int, work: list[Awaitable[object]]) -> float:
    """Microseconds of that process's CPU for each piece that reached each viewer."""
    process = psutil.Process(pid)
    before = sum(process.cpu_times()[:2])
    await asyncio.wait_for(asyncio.gather(*work), 120)
    return 1e6 * (sum(process.cpu_times()[:2]) - before) / (count * VIEWERS)


async def console_fan_out(server: Server, cookie: str, session: Watched, rate: int) -> float:
    count = rate * STREAM_SECONDS
    sockets = [await watch(server, cookie, session) for _ in range(VIEWERS)]
    work: list[Awaitable[object]] = [read_until(socket, echo_agent.LAST_WORD) for socket in sockets]
    work.append(asyncio.to_thread(session.send, f"stream {count} {rate}"))
    cost = await cpu_per_delivery(server.pid, count, work)
    await asyncio.gather(*(socket.close() for socket in sockets))
    if len(session.answer()) != count * echo_agent.PIECE_CHARS:
        raise SystemExit("The stored answer is not the one that was streamed.")
    return cost


async def relay_fan_out(rate: int) -> float:
    count, loop = rate * STREAM_SECONDS, asyncio.get_running_loop()
    relay = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "benchmarks.relay", stdout=subprocess.PIPE
    )
    try:
        url = f"ws://127.0.0.1:{int(await relay.stdout.readline())}"  # type: ignore[union-attr]
        sockets = [await connect(url, proxy=None) for _ in range(VIEWERS)]
        source = await connect(f"{url}/source", proxy=None)

        def feed() -> None:
            for piece in echo_agent.pieces(count, rate):
                asyncio.run_coroutine_threadsafe(source.send(piece), loop)

        work: list[Awaitable[object]] = [read_until(s, echo_agent.LAST_WORD) for s in sockets]
        return await cpu_per_delivery(relay.pid, count, [*work, asyncio.to_thread(feed)])
    finally:
        relay.terminate()
        await relay.wait()


def report(what: str, figure: str) -> None:
    print(f"{what:<52}{figure}", flush=True)


def measure_starts(folder: Path) -> None:
    first: list[float] = []
    again: list[float] = []
    for number in range(STARTS):
        server = new_server(folder / f"start-{number}")
        for times in (first, again):
            try:
                times.append(time_to_ready(server))
            finally:
                server.close()
    report("Time to ready, new data folder (aim: 3 s)", f"{statistics.median(first):.2f} s")
    report("Time to ready, restart", f"{statistics.median(again):.2f} s")


async def measure_running(server: Server) -> None:
    report("Idle memory after start (aim: 200 MB)", idle_megabytes(server))
    api = server.client()
    session = api.start(api.agent(runtime="echo"), "Hello")
    session.answer()
    cookie = server.sign_in()
    times = await first_piece_milliseconds(server, cookie, session)
    cuts = statistics.quantiles(times, n=100)
    report(
        "Message to first piece (aim: p50 15 ms)", f"p50 {cuts[49]:.1f} ms, p95 {cuts[94]:.1f} ms"
    )
    for rate in RATES:
        ours = await console_fan_out(server, cookie, session, rate)
        plain = await relay_fan_out(rate)
        what = f"CPU per delivery, {VIEWERS} viewers, {rate} pieces/s"
        report(what, f"{ours:.1f} µs (plain relay: {plain:.1f} µs)")
    report("Idle memory after all of this", idle_megabytes(server))


def main() -> None:
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{system}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        measure_starts(Path(folder))
        server = new_server(Path(folder) / "running")
        try:
            asyncio.run(measure_running(server.start()))
        finally:
            server.close()
        for what, figure in chats.measure(Path(folder)):
            report(what, figure)
        for what, figure in chain(
            mcp.measure(Path(folder)),
            memory.measure(Path(folder)),
            skills.measure(),
            judgements.measure(),
            plans.measure(),
            pages.measure(Path(folder)),
            transcripts.measure(Path(folder)),
            streams.measure(Path(folder)),
        ):
            report(what, figure)
        if not all(map(shutil.which, ("Xtigervnc", "openbox", "xterm"))):
            print("Screens were not measured: they need TigerVNC's Xvnc, openbox and xterm.")
            return
        for what, figure in screens.measure(Path(folder)):
            report(what, figure)


if __name__ == "__main__":
    main()
