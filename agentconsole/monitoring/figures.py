"""The installation's metrics. They come from the database, so every process gives the same.

Each query reads only open or recent rows, by an index, however long the history is.
"""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, get_args

from django.apps import apps
from django.db import Error
from django.db.models import Count, Min, Q, QuerySet
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from agentconsole.monitoring import meters, readiness
from agents.models import PRESENCE, Machine
from approvals.models import Approval
from core import lanes, threads
from core.files.models import Transfer
from core.processes.models import Process
from daemon import wire
from sessions.models import Turn

log = logging.getLogger(__name__)

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
RECENT = timedelta(hours=1)
SECONDS = 5
QUEUE_NAMES = {
    "Outgoing": "outbox",
    "Inbound": "inbox",
    "Delivery": "webhooks",
    "Sending": "results",
}

reader = threads.Threads("metrics", 1)


class Collected:
    def __init__(self, metrics: list[Metric]) -> None:
        self.metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def exposition() -> bytes:
    up = {part: state == "ok" for part, state in (await readiness.states()).items()}
    found: list[Metric] = []
    if up["database"]:
        try:
            found = await asyncio.wait_for(reader.run(installation), SECONDS)
        except (Error, TimeoutError) as error:
            log.warning("The metrics could not be read from the database: %r", error)
            up["database"] = False
    found.append(gauge("up", "Whether this process reaches each part.", "part", up))
    own = meters.ours()
    return generate_latest(Collected([*found, *(own.registry.collect() if own else ())]))


def installation() -> list[Metric]:
    return [*turns(), *machines(), *approvals(), *queues(), *processes()]


def gauge(name: str, about: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"agentconsole_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family


def single(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"agentconsole_{name}", about, value)


def age(since: datetime | None) -> float:
    return max(0, (timezone.now() - since).total_seconds()) if since else 0


def counted(rows: QuerySet[Any], field: str, values: Iterable[str]) -> dict[str, int]:
    counts = {value: Count("pk", filter=Q(**{field: value})) for value in values}
    return rows.aggregate(**{str(value): count for value, count in counts.items()})


def backlog(rows: QuerySet[Any]) -> tuple[int, float]:
    # With the count beside it, no database looks for the minimum by walking the index of times.
    found = rows.aggregate(count=Count("pk"), oldest=Min("created_at"))
    return found["count"], age(found["oldest"])


def turns() -> Iterator[Metric]:
    states = counted(Turn.objects.filter(state__in=Turn.OPEN), "state", Turn.OPEN)
    yield gauge("turns", "Turns that have not ended.", "state", states)
    recent = Turn.objects.filter(created_at__range=(timezone.now() - RECENT, timezone.now()))
    outcomes = counted(recent, "outcome", get_args(wire.Outcome))
    yield gauge("recent_turns", "Ended turns of those asked in the last hour.", "outcome", outcomes)
    _, waited = backlog(Turn.objects.filter(state=Turn.State.QUEUED))
    yield single("queued_turn_oldest_seconds", "The age of the oldest queued turn.", waited)


def machines() -> Iterator[Metric]:
    online = ~Q(connection="") & Q(seen_at__gt=timezone.now() - PRESENCE)
    states = Machine.objects.filter(removed_at=None).aggregate(
        online=Count("pk", filter=online & Q(draining=False)),
        drained=Count("pk", filter=online & Q(draining=True)),
        offline=Count("pk", filter=~online),
    )
    states["draining"] = states.pop("drained")  # An aggregate may not have a field's name.
    yield gauge("machines", "Machines.", "state", states)


def approvals() -> Iterator[Metric]:
    count, waited = backlog(Approval.objects.filter(state=Approval.State.PENDING))
    yield single("approvals_pending", "Approvals that wait for a person.", count)
    yield single("approval_oldest_seconds", "The age of the oldest of them.", waited)


def queues() -> Iterator[Metric]:
    pending, failed = {"files": backlog(Transfer.objects.all())}, {}
    for model in apps.get_models():
        if issubclass(model, lanes.Queued):
            name, rows = QUEUE_NAMES.get(model.__name__, model.__name__), model._default_manager
            pending[name] = backlog(rows.filter(state=lanes.Queued.State.PENDING))
            failed[name] = rows.filter(state=lanes.Queued.State.FAILED).count()
    counts = {name: count for name, (count, _) in pending.items()}
    ages = {name: oldest for name, (_, oldest) in pending.items()}
    yield gauge("queue_pending", "Rows that wait in each queue.", "queue", counts)
    yield gauge("queue_oldest_seconds", "The age of the oldest of them.", "queue", ages)
    yield gauge("queue_failed", "Rows that were given up and are still kept.", "queue", failed)


def processes() -> Iterator[Metric]:
    roles = counted(Process.objects.alive(), "role", Process.Role.values)
    yield gauge("processes", "Processes whose heartbeat gets through.", "role", roles)
