"""A transcript of 50,000 events in Chromium: `python -m benchmarks.scale.transcripts`."""

import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.scale.pages import filled
from benchmarks.scale.wording import ADMIN
from tests.product import Api, Server

SESSIONS, TURNS, OPENINGS = 1000, 5000, 5
PRESSES, PAGE_BLOCKS = 25, 200
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Milliseconds from the start of the navigation to the frame after the one that shows the end live.
WHEN_OPEN = """() => new Promise((resolve) => (function look() {
  const pane = document.querySelector("#transcript-pane");
  const isAtEnd = pane.scrollTop > 0 && pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
  const isLive = document.querySelector("#connection").textContent === "Live";
  requestAnimationFrame(isAtEnd && isLive ? () => resolve(performance.now()) : look);
})())"""
EARLIER = """() => new Promise((resolve) => {
  const [transcript, start] = [document.querySelector("#transcript"), performance.now()];
  const watcher = new MutationObserver(() => {
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  });
  watcher.observe(transcript, { childList: true });
  document.querySelector("[data-older]").click();
})"""
ORDERS = "[...document.querySelector('#transcript').children].map((b) => Number(b.dataset.order))"


def page_back(page: Page) -> list[float]:
    times = [page.evaluate(EARLIER) for _ in range(PRESSES)]
    orders = page.evaluate(ORDERS)
    if len(orders) != (1 + PRESSES) * PAGE_BLOCKS or orders != sorted(set(orders)):
        raise SystemExit(f"The page has {len(orders)} blocks, or has them out of order.")
    return times


def in_browser(server: Server, chromium: str) -> Iterator[tuple[str, str]]:
    api = Api(server.url, server.add_user(ADMIN, "--token"))
    session = api.get("sessions?limit=1")["items"][0]
    name, value = server.sign_in(ADMIN).split("=")
    with sync_playwright() as playwright:
        browser, times = playwright.chromium.launch(executable_path=chromium, args=QUIET), []
        for _ in range(OPENINGS):
            for earlier in browser.contexts:
                earlier.close()
            context = browser.new_context(viewport={"width": 1400, "height": 800})  # No cache.
            context.add_cookies([{"name": name, "value": value, "url": server.url}])
            page = context.new_page()
            page.goto(f"{server.url}/o/default/sessions/{session['id']}")
            times.append(page.evaluate(WHEN_OPEN))
        figure = f"median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms"
        yield f"Opening {session['last_seq']:,} events (aim: 1 s)", figure
        times = page_back(page)
        first, last = statistics.median(times[:5]), statistics.median(times[-5:])
        yield f"  Show earlier, {PRESSES} times", f"{first:.0f} ms at first, {last:.0f} ms at last"


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    names = ("chromium", "chromium-browser", "google-chrome")
    if chromium := next(filter(None, map(shutil.which, names)), None):
        with filled(folder / "transcript", SESSIONS, TURNS) as server:
            yield from list(in_browser(server, chromium))  # The caller must not run in its loop.
    else:
        yield "A long transcript", "not measured: it needs Chromium"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for what, figure in measure(Path(temporary)):
            print(f"{what:<52}{figure}", flush=True)
