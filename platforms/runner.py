"""Keeps each connection listening, on a thread of its own in the process that has its lease."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import Any

from django.db import Error, transaction
from django.db import connection as database
from django.utils import timezone

from core.processes import leases
from orgs import hints
from platforms import adapters, inbox
from platforms.contract import Delivery, PlatformError, RateLimited
from platforms.models import Connection

log = logging.getLogger(__name__)

Health = Connection.Health
SWEEP_SECONDS = 30
# Beside other processes, which may change a connection or give one up.
SHARED_SWEEP_SECONDS = 1
GUARD_SECONDS = 0.25
HEARD_SECONDS = 30
MAX_BACKOFF_SECONDS = 60
# A connection that held this long was a good one, and is made again at once.
STEADY_SECONDS = 10

_changed = threading.Event()


def poke() -> None:
    _changed.set()


def start() -> None:
    supervisor = Supervisor()
    if leases.me.id:
        threading.Thread(target=supervisor.guard, name="guard", daemon=True).start()
    else:
        Connection.objects.filter(paused=False).update(health=Health.CONNECTING)
    threading.Thread(target=supervisor.run, name="connections", daemon=True).start()


def lease(connection_id: str) -> str:
    return f"connection {connection_id}"


class Supervisor:
    def __init__(self) -> None:
        self.listeners: dict[str, Listener] = {}

    def run(self) -> None:
        while True:
            _changed.clear()
            try:
                self.sweep()
            except Exception as error:
                if not (leases.me.id and isinstance(error, Error)):  # The heartbeat tells of it.
                    log.exception("The connections could not be started")
            _changed.wait(SHARED_SWEEP_SECONDS if leases.me.id else SWEEP_SECONDS)

    def sweep(self) -> None:
        wanted = {} if leases.me.is_stopping else Connection.objects.filter(paused=False).in_bulk()
        for pk, listener in list(self.listeners.items()):
            is_current = pk in wanted and wanted[pk].revision == listener.connection.revision
            if listener.stop.is_set() or not is_current:
                self.listeners.pop(pk).stop.set()
                leases.give_up(lease(pk))
        for pk in wanted.keys() - self.listeners.keys():
            if leases.take(lease(pk)):
                listener = self.listeners[pk] = Listener(wanted[pk])
                listener.start()

    def guard(self) -> None:
        """On a thread of its own, since a lease is lost just when the database does not answer."""
        while True:
            time.sleep(GUARD_SECONDS)
            for pk, listener in self.listeners.copy().items():
                if leases.me.is_stopping or not leases.holds(lease(pk)):
                    listener.stop.set()
                    poke()


class Listener(threading.Thread):
    """Also the adapter's `Sink`."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(name=f"connection-{connection.name}", daemon=True)
        self.connection, self.stop = connection, threading.Event()
        self.same = Connection.objects.filter(pk=connection.pk, revision=connection.revision)
        self.heard = 0.0

    def run(self) -> None:
        failures = 0
        while not self.stop.is_set():
            began, wait = time.monotonic(), 0.0
            try:
                self.listen()
            except Exception as error:
                wait = error.seconds if isinstance(error, RateLimited) else 0
                self.degrade(error)
            failures = 0 if time.monotonic() - began > STEADY_SECONDS else min(failures + 1, 10)
            self.stop.wait(max(wait, min(2**failures / 4, MAX_BACKOFF_SECONDS) if failures else 0))
        database.close()

    def listen(self) -> None:
        adapter = adapters.of(self.connection)
        if self.connection.events == Connection.Events.SOCKET:
            adapter.listen(self, self.cursor(), self.stop)
            return
        adapter.attach()
        self.connected()
        adapter.recover(self, self.cursor())
        while not self.stop.wait(HEARD_SECONDS):
            adapter.recover(self, self.cursor())
            self.alive()

    def cursor(self) -> str:
        return self.same.values_list("cursor", flat=True).first() or ""

    def degrade(self, error: Exception) -> None:
        if not isinstance(error, PlatformError):
            log.error("The connection %s failed", self.connection.name, exc_info=error)
            error = PlatformError("The server failed. Its log has the details.")
        try:
            self.show(health=Health.DEGRADED, problem=str(error))
        except Exception:
            log.exception("Its health could not be stored")

    def show(self, **values: Any) -> None:
        if self.same.update(**values):
            hints.changed(self.connection.org_id, "connection")

    def store(self, deliveries: Sequence[Delivery], cursor: str | None = None) -> None:
        inbox.store(self.connection, deliveries, cursor)

    @transaction.atomic
    def connected(self) -> None:
        for connection in self.same.all():
            inbox.fall_behind(connection)
        self.heard = time.monotonic()
        self.show(health=Health.CONNECTED, problem="", heard_at=timezone.now())

    def alive(self) -> None:
        if time.monotonic() - self.heard >= HEARD_SECONDS:
            self.heard = time.monotonic()
            self.same.update(heard_at=timezone.now())
