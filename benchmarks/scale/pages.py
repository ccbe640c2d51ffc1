"""Pages and search as the history grows: `python -m benchmarks.scale.pages [SESSIONS ...]`."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.scale.wording import ABSENT, ADMIN, COMMON, NEWCOMER, RARE, TECHNICAL
from tests.product import Api, Server

SIZES = (1000, 10_000, 100_000)
REQUESTS = 20  # For each page and person, after one that is not counted.
API = "/api/v1/orgs/default/"
# Each with what its answer must hold. The shell and its badges are part of every page.
PAGES = {
    "Home, a redirect": ("", ""),
    "Overview": ("overview", 'id="needs-you"'),
    "Sessions": ("sessions", 'id="row-'),
    "Live sessions": ("sessions?show=live", "session-list"),
    "Failed sessions": ("sessions?show=failed", "session-list"),
    "Sessions with a word": (f"sessions?q={COMMON}", 'id="row-'),
    "A session": ("sessions/{session}", COMMON),
    "Agents": ("agents", "agent-0"),
    "The busiest agent": ("agents/agent-0", "agent-facts"),
    "Approvals": ("approvals", "Approvals"),
    "Machines": ("machines", "machine-0"),
    "Rooms": ("rooms", "room-149"),
    "A room": ("rooms/{room}", 'id="threads"'),
    "Usage": ("usage", "agent-0"),
    "Audit log": ("audit", "agent.changed"),
    "Palette": (f"palette?q={RARE}", "/sessions/"),
    "API: sessions": (f"{API}sessions", "last_seq"),
    "Search, a rare word": (f"search?q={RARE}", f"<mark>{RARE}"),
    "Search, a common word": (f"search?q={COMMON}", f"<mark>{COMMON}"),
    "Search, common but in no thread": (f"search?q={TECHNICAL}", f"<mark>{TECHNICAL}"),
    "Search, no match": (f"search?q={ABSENT}", 'id="found"'),
}
ROOMS = {ADMIN: "room-0", NEWCOMER: "room-135"}  # The busiest that each can read.


@contextmanager
def filled(folder: Path, *sizes: int) -> Iterator[Server]:
    server = Server(folder)
    fill = [sys.executable, "-m", "benchmarks.scale.fill", str(server.data), *map(str, sizes)]
    subprocess.run(fill, env=server.env, check=True)
    try:
        yield server.start()
    finally:
        server.close()


def milliseconds(server: Server, path: str, headers: dict[str, str], marker: str) -> float:
    """The 95th percentile."""
    http, times = HTTPConnection("127.0.0.1", server.port), []
    for _ in range(1 + REQUESTS):
        start = time.perf_counter()
        http.request("GET", path, headers=headers)
        response = http.getresponse()
        body = response.read()
        times.append(1000 * (time.perf_counter() - start))
        if response.status != (200 if marker else 302) or marker.encode() not in body:
            raise SystemExit(f"{path} answered {response.status}, without “{marker}”.")
    http.close()
    return statistics.quantiles(times[1:], n=20, method="inclusive")[-1]


def as_seen_by(server: Server, email: str) -> dict[str, float]:
    api = Api(server.url, server.add_user(email, "--token"))
    session = api.get(f"sessions?q={RARE}")["items"][0]["id"]
    browser, script = {"Cookie": server.sign_in(email)}, {"Authorization": f"Bearer {api.token}"}
    times = {}
    for name, (path, marker) in PAGES.items():
        if path.startswith(API):
            times[name] = milliseconds(server, path, script, marker)
        elif path != "audit" or email == ADMIN:
            own = path.format(session=session, room=ROOMS[email])
            times[name] = milliseconds(server, f"/o/default/{own}", browser, marker)
    return times


def measure(folder: Path, sizes: tuple[int, ...] = SIZES) -> Iterator[tuple[str, str]]:
    columns = []
    for size in sizes:
        with filled(folder / f"pages-{size}", size) as server:
            columns.append([as_seen_by(server, email) for email in (ADMIN, NEWCOMER)])
    yield "p95 ms, admin / newcomer (aim: 100), by sessions", "".join(f"{n:>14,}" for n in sizes)
    for name in PAGES:
        cells = (" / ".join(f"{one[name]:.0f}" for one in both if name in one) for both in columns)
        yield f"  {name}", "".join(f"{cell:>14}" for cell in cells)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for what, figure in measure(Path(temporary), tuple(map(int, sys.argv[1:])) or SIZES):
            print(f"{what:<52}{figure}", flush=True)
