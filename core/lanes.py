"""Queues in the database, whose rows are worked off in order within each lane, with backoff."""

import logging
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from celery import current_app
from django.db import models, transaction
from django.db.models import Min, QuerySet
from django.utils import timezone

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
        unclaimed = pending.filter(pk=row.pk, due_at=row.due_at)
        row.attempts += 1
        if not unclaimed.update(attempts=row.attempts, due_at=timezone.now() + ATTEMPT):
            continue
        same = rows.filter(pk=row.pk)
        setback = attempt(row, handle)
        if setback is None:
            same.update(state=Queued.State.DONE, error="")
        elif setback.wait or (setback.retry and row.attempts < MAX_ATTEMPTS):
            seconds = setback.wait or setback.pause or 2.5 * 2**row.attempts
            due_at = timezone.now() + timedelta(seconds=seconds)
            same.update(
                error=str(setback), due_at=due_at, attempts=row.attempts - bool(setback.wait)
            )
            hint(task, seconds)
        else:
            with transaction.atomic():
                if same.update(state=Queued.State.FAILED, error=str(setback)) and give_up:
                    give_up(row, str(setback))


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
