"""Queues in the database, whose rows are worked off in order within each lane, with backoff."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from celery import current_app
from django.apps import apps
from django.db import models, transaction
from django.db.models import Min, QuerySet
from django.utils import timezone

from core.processes import leases

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 10
# Longer than any one attempt should take. A row still pending after it is tried once more.
ATTEMPT = timedelta(minutes=2)


class Setback(Exception):
    def __init__(self, reason: str, *, retry: bool, wait: float = 0, pause: float = 0) -> None:
        """A `wait` that the far side asked for is not counted as an attempt.

        A `pause` is counted, and takes the place of the usual backoff.
        """
        super().__init__(reason)
        self.retry, self.wait, self.pause = retry, wait, pause


class Queued(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        DONE = "done"
        FAILED = "failed"

    state = models.CharField(max_length=16, choices=State, default=State.PENDING, db_index=True)
    attempts = models.IntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


Row = TypeVar("Row", bound=Queued)


def hint(task: str, seconds: float = 0) -> None:
    signature = current_app.signature(task)
    transaction.on_commit(lambda: signature.apply_async(countdown=seconds), robust=True)


def work_off(
    rows: QuerySet[Row],
    lane: Sequence[str],
    task: str,
    handle: Callable[[Row], None],
    give_up: Callable[[Row, str], None] | None = None,
) -> None:
    """Only the oldest pending row of a lane is ever tried. `task` is the one that calls this."""
    pending = rows.filter(state=Queued.State.PENDING)
    heads = pending.values(*lane).annotate(first=Min("pk")).values("first")
    while row := pending.filter(pk__in=heads, due_at__lte=timezone.now()).first():
        if leases.me.is_stopping:
            return
        row.attempts += 1
        until = timezone.now() + ATTEMPT  # It also tells this claim from any other.
        lease = f"row {task} {row._meta.label} {row.pk} {until.isoformat()}"
        try:
            if claim(pending, row, until, lease):
                settle(rows.filter(pk=row.pk), row, attempt(row, handle), task, give_up)
        finally:
            leases.end(lease)


@transaction.atomic
def claim(pending: QuerySet[Row], row: Row, until: datetime, lease: str) -> bool:
    unclaimed = pending.filter(pk=row.pk, due_at=row.due_at)
    if is_ours := unclaimed.update(attempts=row.attempts, due_at=until):
        leases.begin(lease)
    return bool(is_ours)


def settle(
    same: QuerySet[Row],
    row: Row,
    setback: Setback | None,
    task: str,
    give_up: Callable[[Row, str], None] | None,
) -> None:
    if setback is None:
        same.update(state=Queued.State.DONE, error="")
    elif setback.wait or (setback.retry and row.attempts < MAX_ATTEMPTS):
        seconds = setback.wait or setback.pause or 2.5 * 2**row.attempts
        due_at = timezone.now() + timedelta(seconds=seconds)
        same.update(error=str(setback), due_at=due_at, attempts=row.attempts - bool(setback.wait))
        hint(task, seconds)
    else:
        with transaction.atomic():
            if same.update(state=Queued.State.FAILED, error=str(setback)) and give_up:
                give_up(row, str(setback))


def free(key: str) -> None:
    """A row that a dead process had in hand need not wait for its claim to run out."""
    task, label, pk, claimed_until = key.split()
    same = apps.get_model(label).objects.filter(pk=pk, due_at=claimed_until)
    if same.filter(state=Queued.State.PENDING).update(due_at=timezone.now()):
        hint(task)


leases.heirs["row"] = free


def attempt(row: Row, handle: Callable[[Row], None]) -> Setback | None:
    try:
        handle(row)
    except Setback as setback:
        return setback
    except Exception:
        log.exception("%s %s failed", type(row).__name__, row.pk)
        # Twice more at most, since the rest of its lane waits behind it.
        return Setback("The server failed. Its log has the details.", retry=row.attempts < 3)
    return None


def try_again(rows: QuerySet[Any], task: str) -> int:
    """For rows that failed, and for those that a server had in hand when it stopped."""
    hint(task)
    return rows.update(state=Queued.State.PENDING, attempts=0, due_at=timezone.now())
