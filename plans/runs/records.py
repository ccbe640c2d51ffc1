"""Changing a run: under its lock, and so that whoever follows it hears."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from core import live
from core.errors import get_or_refuse
from orgs import hints
from plans.runs.models import PlanRun, RunGroup

State, Cause = PlanRun.State, PlanRun.Cause
PAUSES = (Cause.COMMANDS, Cause.HANDOFF, Cause.CONFLICT, Cause.INTERRUPTED, Cause.BUDGET)


class Halt(Exception):
    """The run cannot take its next step without a person."""

    def __init__(self, cause: str, detail: str, group: RunGroup | None = None) -> None:
        self.cause, self.detail, self.group = cause, detail, group

    @property
    def state(self) -> str:
        return State.PAUSED if self.cause in PAUSES else State.FAILED


def topic(run_id: str) -> str:
    return f"plan-run.{run_id}"


@contextmanager
def locked(run_id: str) -> Iterator[PlanRun]:
    with transaction.atomic():
        rows = PlanRun.objects.select_related("org", "plan", "repository", "agent__machine")
        yield get_or_refuse(rows.select_for_update(of=["self"]), pk=run_id)


def update(row: PlanRun | RunGroup, **values: Any) -> None:
    """A group must have been fetched through its locked run."""
    changed = {name: value for name, value in values.items() if getattr(row, name) != value}
    if not changed:
        return
    for name, value in changed.items():
        setattr(row, name, value)
    row.save(update_fields=list(changed))
    run = row if isinstance(row, PlanRun) else row.run
    run.version, run.updated_at = run.version + 1, timezone.now()
    run.save(update_fields=["version", "updated_at"])
    live.announce(topic(run.pk), {})
    hints.changed(run.org_id, "plan")


def unfinished(run: PlanRun) -> list[RunGroup]:
    groups = run.groups.exclude(state__in=RunGroup.OVER)
    return list(groups.select_related("session").defer("sliced"))


def tokens(run: PlanRun) -> int:
    return run.groups.aggregate(used=Sum("tokens"))["used"] or 0


def count_tokens(run: PlanRun) -> None:
    used = run.groups.exclude(session=None).annotate(used=Sum("session__turns__tokens"))
    for group in used.only("run", "tokens", "earlier_tokens"):
        update(group, tokens=group.earlier_tokens + (group.used or 0))
