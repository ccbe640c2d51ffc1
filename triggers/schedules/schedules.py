"""What people do with a schedule."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import named
from core.errors import Conflict, Invalid
from orgs import audit
from orgs.models import Member
from triggers import runs, triggers
from triggers.models import Run, Trigger
from triggers.schedules import firing, times
from triggers.schedules.models import Schedule

# The API has a route of this name where a schedule's own would be.
RESERVED_NAME = "preview"


def access_schedule(member: Member, name: str) -> Schedule:
    return triggers.access(member, Schedule, name)


def listed(member: Member, agent: str = "") -> QuerySet[Schedule]:
    rows: Any = Schedule.objects.visible_to(member).select_related("agent__repository", "place")
    found: QuerySet[Schedule] = rows.filter(agent__name=agent) if agent else rows
    return found


def history(schedule: Trigger) -> QuerySet[Run]:
    rows = Run.objects.filter(trigger=schedule).select_related("turn", "started_by")
    unread = ("turn__inbox", "turn__answer", "turn__briefing", "turn__prompts")
    return rows.defer(*unread).order_by("-created_at", "-pk")


def last_run(schedule: Trigger) -> Run | None:
    """An open one says more than those that were skipped because of it."""
    rows = history(schedule)
    return rows.filter(state=Run.State.OPEN).first() or rows.first()


def create_schedule(member: Member, values: dict[str, Any]) -> Schedule:
    return save(member, Schedule(org=member.org, kind=Schedule.Kind.SCHEDULE), values)


def checked(values: dict[str, Any]) -> dict[str, Any]:
    if values.get("name") == RESERVED_NAME:
        raise Invalid(f"The name {RESERVED_NAME} is reserved.", "name")
    if not values.get("prompt", "unchanged").strip():
        raise Invalid("Say what the agent is to do.", "prompt")
    for field in ("prompt", "precheck"):
        if "\0" in values.get(field, ""):
            raise Invalid("It cannot hold a NUL character.", field)
    tidied = {"cron": times.checked_cron, "timezone": times.checked_zone, "precheck": str.strip}
    return values | {name: tidy(values[name]) for name, tidy in tidied.items() if name in values}


def save(member: Member, schedule: Schedule, values: dict[str, Any]) -> Schedule:
    """Counting starts from now for a new time, and on resuming, so nothing is caught up."""
    values = checked(values)
    with transaction.atomic():
        named.lock(schedule)
        before = schedule.cron, schedule.timezone, schedule.paused
        triggers.save(member, schedule, values, unlogged=["precheck"])
        if before != (schedule.cron, schedule.timezone, schedule.paused):
            coming = times.after(schedule.cron, schedule.timezone, timezone.now())
            schedule.next_at = None if schedule.paused else next(coming)
            schedule.save(update_fields=["next_at"])
    return schedule


@transaction.atomic
def run_now(member: Member, schedule: Schedule) -> Run:
    """Also while it is paused. Its next time stays as it is."""
    named.lock(schedule)
    triggers.check_manages(member, schedule)
    if why := runs.obstacle(schedule):
        raise Conflict(f"{schedule.name} cannot run: {why}.")
    runs.check_none_under_way(schedule)
    audit.record(member, "schedule.run", schedule.name)
    return firing.start(schedule, Run(trigger=schedule, started_by=member.user))
