"""`agentconsole worker`: Celery alone, beside servers that share its database and Redis."""

import gc
import os
import signal
import threading
from pathlib import Path

from agentconsole import data, database, redis_url
from agentconsole.monitoring import banner
from agentconsole.server import STOP_SIGNALS


def run(folder: Path, threads: int, host: str = "127.0.0.1", probe_port: int | None = None) -> None:
    if not redis_url.given():
        raise data.StartError(
            "A worker needs REDIS_URL, through which it gets its jobs. "
            "Without Redis, `agentconsole serve` runs them itself."
        )
    database.open_migrated(folder)
    from django.urls import get_resolver

    from agentconsole import celery, health, joining
    from agentconsole.monitoring.worker import serve_probes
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
    lines = ["An agentconsole worker is running."]
    if probe_port is not None:
        lines.append(f"Its probes are on port {serve_probes(host, probe_port)}.")
    banner.say(*lines)
    stopping.wait()
    health.stopping = True
    register.leave()
    live.drain()
    banner.say("Stopped.")
    os._exit(0)
