"""What people do with a responsibility."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import named
from agents.models import Repository
from core.errors import Conflict, Invalid, TooLarge, get_or_refuse
from orgs import audit
from orgs.models import Member
from sessions import reach
from sessions.models import Place
from triggers import runs, triggers
from triggers.models import Run
from triggers.responsibilities import checks, presets
from triggers.responsibilities.models import Responsibility
from triggers.schedules import times

MAX_PROMPT_CHARS = 20_000


def listed(member: Member, agent: str = "") -> QuerySet[Responsibility]:
    rows: Any = Responsibility.objects.visible_to(member)
    found: QuerySet[Responsibility] = rows.filter(agent__name=agent) if agent else rows
    return found.select_related("agent__machine", "place", "repository", "org")


def access_responsibility(member: Member, name: str) -> Responsibility:
    return get_or_refuse(listed(member), name=name)


def create_responsibility(member: Member, values: dict[str, Any]) -> Responsibility:
    """A `preset` fills in the prompt, and when it is checked, unless those are given."""
    values = dict(values)
    filled = {"prompt": ""} | presets.values_of(values.pop("preset", ""))
    new = Responsibility(org=member.org, kind=Responsibility.Kind.RESPONSIBILITY)
    return save(member, new, filled | values)


def checked(member: Member, values: dict[str, Any]) -> dict[str, Any]:
    values, prompt = dict(values), values.get("prompt", "unchanged")
    if not prompt.strip() or "\0" in prompt:
        raise Invalid("Say what the agent is to look for.", "prompt")
    if len(prompt) > MAX_PROMPT_CHARS:
        raise TooLarge(f"It may have {MAX_PROMPT_CHARS:,} characters.", "prompt")
    if values.get("cron"):
        values["cron"] = times.checked_cron(values["cron"])
    if "timezone" in values:
        values["timezone"] = times.checked_zone(values["timezone"])
    if "repository" in values:
        name = values["repository"] or ""
        values["repository"] = Repository.objects.visible_to(member).filter(name=name).first()
        if name and values["repository"] is None:
            raise Invalid(f"There is no repository {name[:100]}.", "repository")
    return values


@transaction.atomic
def save(member: Member, responsibility: Responsibility, values: dict[str, Any]) -> Responsibility:
    """Counting starts from now for a new time, and on resuming, so nothing is caught up."""
    named.lock(responsibility)
    before = responsibility.cron, responsibility.timezone, responsibility.paused
    triggers.save(member, responsibility, checked(member, values))
    agent, place = responsibility.agent, responsibility.place
    if "place" in values and place and place.kind == Place.Kind.EXTERNAL:
        raise Invalid("Outsiders read there. Choose a place inside the organisation.", "place")
    is_aimed = responsibility.event and values.keys() & {"agent", "event", "repository"}
    if is_aimed and responsibility.watched not in reach.of_agent(agent):
        raise Invalid(f"Choose a repository that is granted to {agent.name}.", "repository")
    cron, zone, paused = responsibility.cron, responsibility.timezone, responsibility.paused
    if before != (cron, zone, paused):
        is_timed = cron and not paused
        responsibility.next_at = next(times.after(cron, zone, timezone.now())) if is_timed else None
        responsibility.save(update_fields=["next_at"])
    return responsibility


@transaction.atomic
def check_now(
    member: Member, responsibility: Responsibility, event: str = "", key: str = ""
) -> Run:
    """Also while it is paused. A `key` that was seen before gets the check that it started."""
    named.lock(responsibility)
    triggers.check_manages(member, responsibility)
    if key and (earlier := checks.earlier_check(responsibility, f"asked {key}")):
        return earlier
    if why := checks.obstacle(responsibility):
        raise Conflict(f"{responsibility.name} cannot be checked: {why}.")
    if not event:
        runs.check_none_under_way(responsibility)
    audit.record(member, "responsibility.checked", responsibility.name)
    run = checks.start(responsibility, Run(trigger=responsibility, started_by=member.user), event)
    if key:
        checks.note_occasion(responsibility, f"asked {key}", run)
    return run
