"""Celery, with a real worker and beat as threads, and a broker in memory or on Redis.

The broker carries only hints: every task finds its work in the database.
"""

import logging
import threading
import time
from typing import Any

from celery import Celery
from celery.beat import Scheduler
from django.conf import settings
from django.db import Error

from agentconsole import broker
from agentconsole.monitoring.worker import watch_tasks
from agentconsole.operations.retention import tasks as retention_tasks
from agents.mcp import tasks as mcp_tasks
from agents.skills import tasks as skill_tasks
from agents.upgrades import tasks as upgrade_tasks
from approvals import tasks as approval_tasks
from computers import upkeep
from core.files import tasks as file_tasks
from core.processes import leases, register
from knowledge import tasks as index_tasks
from knowledge.memory import tasks as memory_tasks
from plans.runs import tasks as plan_tasks
from platforms import support
from platforms import tasks as platform_tasks
from platforms.cards import tasks as card_tasks
from platforms.github.reviews import lifecycle as reviews
from platforms.github.triggers import tasks as repository_tasks
from platforms.linear import moves
from sessions import tasks as session_tasks
from sessions.skills import tasks as dispatch_tasks
from triggers import tasks as run_tasks
from triggers.actions import tasks as action_tasks
from triggers.checks import tasks as check_tasks
from triggers.judgements import tasks as judgement_tasks
from triggers.meetings import tasks as meeting_tasks
from triggers.responsibilities import tasks as responsibility_tasks
from triggers.results import tasks as result_tasks
from triggers.schedules import tasks as schedule_tasks
from triggers.usage import tasks as usage_tasks
from triggers.webhooks import tasks as webhook_tasks

log = logging.getLogger(__name__)

BEAT = "beat"
BEAT_ASKS_SECONDS = 0.5
# Between two tasks. Dozens are due together, and at once they would starve pages and streams.
BEAT_GAP_SECONDS = 0.03
# These count how long machines and tabs have been silent, which says nothing while no server is up.
AGEING = {session_tasks.sweep.name, upkeep.sweep.name}

app: Celery
if settings.REDIS_URL:
    app = broker.on_redis(settings.REDIS_URL, settings.REDIS_PREFIX)
else:
    app = Celery("agentconsole", broker="memory://localhost/", fixups=[])
    app.conf.broker_transport_options = {"polling_interval": 0.05}
app.set_default()
watch_tasks()
app.conf.update(
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    task_ignore_result=True,
    beat_schedule={
        task.name: {"task": task.name, "schedule": seconds, "options": {"expires": seconds}}
        for task, seconds in (
            (session_tasks.sweep, session_tasks.SWEEP_SECONDS),
            (session_tasks.deliver, 10),
            (session_tasks.index, 10),
            (session_tasks.call_in_loans, 10),
            (session_tasks.discard_unused_files, 3600),
            (file_tasks.transfer, file_tasks.SWEEP_SECONDS),
            (approval_tasks.expire, 2),
            (approval_tasks.chase, 5),
            (card_tasks.tidy, 3600),
            (platform_tasks.stream, 1),
            (platform_tasks.handle_events, 10),
            (platform_tasks.check_membership, 10),
            (platform_tasks.tidy, 3600),
            (support.sweep, 10),
            (reviews.sweep, 5),
            (moves.find_moves, moves.SWEEP_SECONDS),
            (mcp_tasks.refresh_tools, mcp_tasks.SWEEP_SECONDS),
            (skill_tasks.sync_due, 10),
            (skill_tasks.audit_due, 30),
            (dispatch_tasks.sweep, 5),
            (dispatch_tasks.learn, 600),
            (index_tasks.embed, index_tasks.EMBED_SECONDS),
            (memory_tasks.tidy, memory_tasks.SWEEP_SECONDS),
            (upkeep.sweep, upkeep.SWEEP_SECONDS),
            (upkeep.expire_screenshots, 60),
            (run_tasks.tell_of_delays, 15),
            (run_tasks.tidy, 3600),
            *upgrade_tasks.PERIODIC,
            *schedule_tasks.PERIODIC,
            *webhook_tasks.PERIODIC,
            *judgement_tasks.PERIODIC,
            *usage_tasks.PERIODIC,
            *repository_tasks.PERIODIC,
            *check_tasks.PERIODIC,
            *result_tasks.PERIODIC,
            *action_tasks.PERIODIC,
            *responsibility_tasks.PERIODIC,
            *meeting_tasks.PERIODIC,
            *plan_tasks.PERIODIC,
            *retention_tasks.PERIODIC,
        )
    },
)


class Beat(Scheduler):
    """Celery's default writes a file where we were run, and waits for the broker."""

    producer: Any = None

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        if entry.task not in AGEING or register.sees_a_server():
            app.send_task(entry.task, **entry.options)


def beat() -> None:
    """Every process with a worker stands by, and the one with the lease sends."""
    scheduler = None
    while not leases.me.is_stopping:
        pause = BEAT_ASKS_SECONDS
        try:
            if leases.holds(BEAT):
                scheduler = scheduler or Beat(app)
                pause = min(pause, max(BEAT_GAP_SECONDS, scheduler.tick()))
            elif leases.take(BEAT):
                scheduler, pause = None, 0
        except Error:
            pass  # The heartbeat says that the database is away.
        except Exception:
            log.exception("Beat failed")
        time.sleep(pause)
    leases.give_up(BEAT)


def start_threads(*, with_worker: bool = True, threads: int = broker.THREADS) -> None:
    if isinstance(app, broker.RedisCelery):
        app.stand_in_for_workers()
    if with_worker:
        alone: Any = {"without_heartbeat": True, "without_mingle": True, "without_gossip": True}
        worker = app.WorkController(pool_cls="threads", concurrency=threads, **alone)
        threading.Thread(target=worker.start, name="celery", daemon=True).start()
        threading.Thread(target=beat, name="beat", daemon=True).start()
