"""This process's row in the register: joining, the heartbeat, and burying the silent."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import timedelta
from importlib.metadata import version

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models.functions import Now
from django.utils import timezone

from core import live
from core.ids import new_id
from core.processes import leases, marks
from core.processes.models import Lease, Process
from core.writers import urgently

log = logging.getLogger(__name__)

BEAT_SECONDS, LIFE_SECONDS = 1, 6
# Nothing waits for the end of a server that is alone on SQLite.
LONE_BEAT_SECONDS, LONE_LIFE_SECONDS = 30, 90
# A process is buried once this many heartbeats of another, in a row, have found it expired. After
# the database has been away, that gives the living their turn to say so.
STRIKES = 3
FINISH_SECONDS = 5

# What each process does for itself after every heartbeat. None may take long.
chores: list[Callable[[], None]] = []


class Heartbeat:
    def __init__(self, role: str, *, runs_jobs: bool) -> None:
        self.id = new_id()
        self.facts = {
            "role": role,
            "runs_jobs": runs_jobs,
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "version": version("agentconsole"),
            "redis_prefix": settings.REDIS_PREFIX,
            "started_at": timezone.now(),
        }
        self.is_lone = connection.vendor == "sqlite" and not settings.REDIS_URL
        self.pause = LONE_BEAT_SECONDS if self.is_lone else BEAT_SECONDS
        self.life = LONE_LIFE_SECONDS if self.is_lone else LIFE_SECONDS
        self.strikes: dict[str, int] = {}
        self.sees_a_server = role == Process.Role.SERVER
        self.beating = threading.Lock()

    def beat(self) -> None:
        began = time.monotonic()
        if began > leases.me.sure_until:
            self.strikes.clear()
        with urgently(), transaction.atomic():
            row = Process.objects.filter(pk=self.id)
            fresh = {"seen_at": Now(), "expires_at": Now() + timedelta(seconds=self.life)}
            if not row.update(hears_redis=live.hears_redis(), **fresh):
                Process.objects.create(pk=self.id, **self.facts, **fresh)
            if leases.me.id:
                leases.reconcile()
                self.bury_the_silent()
        leases.me.sure_until = began + self.life

    def bury_the_silent(self) -> None:
        alive = dict(Process.objects.alive().values_list("pk", "role"))
        self.sees_a_server = Process.Role.SERVER in alive.values()
        known = Process.objects.values_list("pk").union(Lease.objects.values_list("process"))
        self.strikes = {pk: self.strikes.get(pk, 0) + 1 for (pk,) in known if pk not in alive}
        if dead := [pk for pk, strikes in self.strikes.items() if strikes >= STRIKES]:
            for process in Process.objects.filter(pk__in=dead):
                log.warning("The %s has fallen silent. Others take over its work.", process)
            bury(dead)

    def run(self) -> None:
        is_failing = False
        while True:
            time.sleep(self.pause)
            try:
                with self.beating:
                    self.beat()
                for chore in chores:
                    chore()
                is_failing = False
            except Exception as error:
                self.strikes.clear()
                if not is_failing:
                    log.warning("No heartbeat: %s", error, exc_info=not isinstance(error, Error))
                is_failing = True
            if self.is_lone or is_failing:
                connection.close()


heartbeat: Heartbeat | None = None


def join(role: str, *, runs_jobs: bool) -> str:
    """Returns this process's id. Call it in the transaction that has looked at the others."""
    global heartbeat
    heartbeat = Heartbeat(role, runs_jobs=runs_jobs)
    leases.me.id = heartbeat.id if settings.REDIS_URL else ""
    heartbeat.beat()
    marks.leave(heartbeat.id)
    if complaint := marks.complaint():
        log.warning("%s %s", complaint, marks.ADVICE)
    transaction.on_commit(threading.Thread(target=heartbeat.run, name="heart", daemon=True).start)
    return heartbeat.id


def sees_a_server() -> bool:
    return heartbeat is None or heartbeat.sees_a_server


def bury(process_ids: Collection[str]) -> None:
    leases.free(process_ids)
    Process.objects.filter(pk__in=process_ids).delete()


def leave() -> None:
    """Hands over at once what is left after a short while to finish. The process must then end."""
    if heartbeat is None:
        return
    leases.me.is_stopping = True
    deadline = time.monotonic() + FINISH_SECONDS
    while leases.me.id and (leases.duties or leases.in_hand) and time.monotonic() < deadline:
        time.sleep(leases.POLL_SECONDS)
    heartbeat.beating.acquire(timeout=FINISH_SECONDS)
    leases.me.sure_until = 0
    with suppress(Error), transaction.atomic():
        bury([heartbeat.id])
