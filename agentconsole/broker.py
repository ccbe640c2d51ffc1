"""Celery on Redis, which may be away at any time.

Whoever sends a task only leaves it for a thread, and so never waits or fails. While Redis is away,
a server or worker runs its own tasks, beat's among them.
"""

import atexit
import logging
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from celery import Celery
from celery.worker.consumer import Consumer

log = logging.getLogger(__name__)

ANSWER_SECONDS = 3
RETRY_SECONDS = 1
MAX_UNSENT = 10_000
THREADS = 12


@dataclass(frozen=True)
class Job:
    name: str
    args: tuple[Any, ...]
    countdown: float | None
    expires: float | None


class Courier:
    def __init__(self, app: Celery) -> None:
        self.app = app
        self.unsent: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        # Jobs that have not yet left or begun. A second of the same would find nothing to do.
        self.waiting: set[Job] = set()
        self.away_until = 0.0
        self.stand_in: ThreadPoolExecutor | None = None
        self.thread = threading.Thread(target=self.run, name="courier", daemon=True)
        self.thread.start()
        atexit.register(self.finish)

    def take(self, job: Job) -> None:
        if job not in self.waiting and len(self.waiting) < MAX_UNSENT:
            self.waiting.add(job)
            self.unsent.put(job)

    def finish(self) -> None:
        self.unsent.put(None)
        self.thread.join(ANSWER_SECONDS)

    def run(self) -> None:
        while job := self.unsent.get():
            self.waiting.discard(job)
            if not self.send(job) and self.stand_in and not job.countdown:
                self.waiting.add(job)
                self.stand_in.submit(self.run_here, job)

    def send(self, job: Job) -> bool:
        if time.monotonic() < self.away_until:
            return False
        began = time.monotonic()
        options = {"countdown": job.countdown, "expires": job.expires, "ignore_result": True}
        try:
            Celery.send_task(self.app, job.name, job.args, retry=False, **options)  # type: ignore[arg-type]
        except Exception as error:
            if not self.away_until:
                log.warning("Redis takes no tasks: %s", error)
            # A Redis that hangs must not have most of this thread's time.
            self.away_until = time.monotonic() + RETRY_SECONDS + 4 * (time.monotonic() - began)
            return False
        self.away_until = 0
        return True

    def run_here(self, job: Job) -> None:
        self.waiting.discard(job)
        self.app.tasks[job.name].apply(job.args)  # It logs a failure itself.


class RedisCelery(Celery):
    @cached_property
    def courier(self) -> Courier:
        return Courier(self)

    def send_task(self, name: str, args: Any = None, kwargs: Any = None, **options: Any) -> None:  # type: ignore[override]
        if kwargs:
            raise TypeError("A task takes only positional arguments.")
        job = Job(name, tuple(args or ()), options.get("countdown"), options.get("expires"))
        self.courier.take(job)

    def stand_in_for_workers(self) -> None:
        self.courier.stand_in = ThreadPoolExecutor(THREADS, "stand-in")


class PromptConsumer(Consumer):
    """Celery's own waits longer after each failure, up to half a minute."""

    def ensure_connected(self, conn: Any) -> Any:
        return conn.ensure_connection(interval_start=RETRY_SECONDS, interval_step=0, timeout=None)


def is_news(record: logging.LogRecord) -> bool:
    """Celery calls it critical when Redis dies before a task is acknowledged. It was a hint."""
    return not str(record.msg).startswith(("Couldn't ack", "Couldn't reject"))


def on_redis(url: str, prefix: str) -> RedisCelery:
    logging.getLogger("celery.worker.request").addFilter(is_news)
    app = RedisCelery("agentconsole", broker=url, fixups=[])
    app.conf.update(
        broker_transport_options={
            "global_keyprefix": prefix,
            "socket_connect_timeout": ANSWER_SECONDS,
            "socket_timeout": ANSWER_SECONDS,
            "socket_keepalive": True,
            "max_retries": 0,
        },
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        worker_consumer=f"{__name__}:PromptConsumer",
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app
