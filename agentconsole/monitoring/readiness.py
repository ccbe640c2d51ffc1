"""Whether this process can do its work, and if not, which part is wrong."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any

from django.conf import settings

from agentconsole import health
from core.files import storage

log = logging.getLogger(__name__)

SECONDS = 2
# Anyone may ask, so one result serves all who ask within this time.
FRESH_SECONDS = 1


class Part:
    """Checked on a thread of its own, so that one which hangs holds up nothing else."""

    def __init__(self, name: str, check: Callable[[], object]) -> None:
        self.name, self.check = name, check
        self.thread = ThreadPoolExecutor(1, f"check-{name}")
        self.last: Future[bool] | None = None
        self.ended = 0.0
        self.worked = True

    def run(self) -> bool:
        try:
            self.check()
        except Exception as error:
            if self.worked:
                log.warning("The check of the %s failed: %s", self.name, error)
            self.worked = False
        else:
            self.worked = True
        self.ended = time.monotonic()
        return self.worked

    async def state(self) -> str:
        if not self.last or (self.last.done() and time.monotonic() - self.ended > FRESH_SECONDS):
            self.last = self.thread.submit(self.run)
        outcome = asyncio.wrap_future(self.last)
        await asyncio.wait([outcome], timeout=SECONDS)
        if not outcome.done():
            return "not answering"
        return "ok" if outcome.result() else "failing"


def check_redis(url: str) -> None:
    import redis

    with redis.Redis.from_url(url, socket_timeout=SECONDS, socket_connect_timeout=SECONDS) as ours:
        ours.ping()


def check_files(shared: storage.SharedStorage) -> None:
    with suppress(FileNotFoundError):
        shared.call(partial(shared.remote.listdir, "checks"), insist=True)


@cache
def parts() -> list[Part]:
    found = [Part("database", health.ask_database)]
    if url := settings.REDIS_URL:
        found.append(Part("redis", partial(check_redis, url)))
    if shared := storage.shared():
        found.append(Part("files", partial(check_files, shared)))
    return found


async def states() -> dict[str, str]:
    found = await asyncio.gather(*(part.state() for part in parts()))
    return {part.name: state for part, state in zip(parts(), found, strict=True)}


async def report() -> dict[str, Any]:
    """Every server would lose Redis or the files together, and each still works without them."""
    found = await states()
    process = "stopping" if health.stopping else "starting" if health.starting else "ok"
    return {"ready": process == found["database"] == "ok", "process": process, **found}
