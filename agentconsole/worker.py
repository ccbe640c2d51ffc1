"""`agentconsole worker`: Celery alone, beside servers that share its database and Redis."""

import gc
import os
import signal
import threading
from pathlib import Path

from agentconsole import data, database, redis_url
from agentconsole.server import STOP_SIGNALS


def run(folder: Path, threads: int) -> None:
    if not redis_url.given():
        raise data.StartError(
            "A worker needs REDIS_URL, through which it gets its jobs. "
            "Without Redis, `agentconsole serve` runs them itself."
        )
    database.open_migrated(folder)
    from django.urls import get_resolver

    from agentconsole import celery, joining
    from core import live
    from core.processes import register
    from platforms import runner

    get_resolver().reverse_dict  # noqa: B018 (threads must not race to import the views)
    stopping = threading.Event()
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, lambda *_: stopping.set())
    live.current()
    joining.join(joining.Role.WORKER, runs_jobs=True)
    celery.start_threads(threads=threads)
    runner.start()
    gc.freeze()
    print("An agentconsole worker is running.", flush=True)
    stopping.wait()
    register.leave()
    live.drain()
    print("Stopped.", flush=True)
    os._exit(0)
