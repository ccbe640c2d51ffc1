"""Setting up a repository's triggers."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from agents import agents
from agents.models import SCRIPT_RUNTIME
from core.errors import Conflict, Forbidden, Invalid, NotFound, check_fields, get_or_refuse
from orgs import audit, hints
from orgs.access import check_may_act
from orgs.models import Member
from platforms import adapters
from platforms.console import arranging
from platforms.contract import Gone
from platforms.github import TRAITS, clients, shapes
from platforms.github.triggers import filters, log, subjects
from platforms.github.triggers.models import Entry, Event, RepositoryTrigger
from platforms.models import Chat
from sessions import places
from sessions.models import Place

MAX_TRIGGERS = 50
MAX_LISTED = 30
MAX_PATTERN_CHARS = 200
MAX_PROMPT_CHARS = 20_000
HIDDEN_PLACE = "a place that you are not in"
PATTERNS = ("branches", "paths", "labels", "authors", "tags")
IN_THREAD = ("labels", "authors", "runtime_rules", "with_secrets")
# The settings that each event has, besides these.
COMMON = ("agent", "prompt", "paused")
SETTINGS: dict[str, tuple[str, ...]] = {
    Event.PULL: ("branches", "paths", *IN_THREAD[:2], "drafts", "cross_review", *IN_THREAD[2:]),
    Event.ISSUE: IN_THREAD,
    Event.LABEL: IN_THREAD,
    Event.MENTION: ("labels", "authors"),
    Event.RELEASE: ("tags", "authors", "prereleases", "place"),
    Event.PUSH: ("branches", "paths", "authors", "place"),
    Event.UPSTREAM: ("upstream", "tags", "prereleases", "place"),
}


def access_repository(member: Member, place_id: int) -> Chat:
    chat = arranging.access_chat(member, place_id)
    if chat.connection.platform != TRAITS.name:
        raise NotFound("Only a repository on GitHub has these triggers.")
    return chat


def of(chat: Chat) -> QuerySet[RepositoryTrigger]:
    return RepositoryTrigger.objects.present().filter(chat=chat)


def access(member: Member, place_id: int, trigger_id: str) -> RepositoryTrigger:
    return get_or_refuse(of(access_repository(member, place_id)), pk=trigger_id)


def check_manages(member: Member, trigger: RepositoryTrigger) -> None:
    check_may_act(member, "change a trigger")
    if not trigger.agent.is_managed_by(member):
        name = trigger.agent.name
        raise Forbidden(f"Only the editors of {name}, or an admin, can do this with its triggers.")


def place_name(member: Member, trigger: RepositoryTrigger) -> str:
    """As `save` takes it."""
    if trigger.place is None:
        return ""
    is_known = Place.objects.visible_to(member).filter(pk=trigger.place.pk).exists()
    return trigger.place.name if is_known else HIDDEN_PLACE


def is_public(chat: Chat, name: str) -> bool:
    """The app's token also opens private repositories, which the editor may have no right to."""
    try:
        found = clients.of(chat.connection).public(name, "").json()
    except Gone:
        return False
    return shapes.chat(found).is_world_readable


def past_releases(chat: Chat, name: str) -> dict[str, Any]:
    """What a trigger that begins to watch must remember, so that none of them starts work."""
    with adapters.refusals("upstream"):
        if not is_public(chat, name):
            raise Invalid(f"There is no public repository {name}.", "upstream")
        listed = clients.of(chat.connection).public(name, "/releases").json()
    times = {found["id"]: shapes.seconds(found["published_at"]) for found in listed}
    until = max(times.values(), default=0)
    seen = [key for key, time in times.items() if time and time == until]
    return {"seen_until": until, "seen": seen, "etag": "", "poll_problem": ""}


def save(
    member: Member,
    trigger: RepositoryTrigger,
    values: dict[str, Any],
    find_past: Callable[[Chat, str], dict[str, Any]] = past_releases,
) -> RepositoryTrigger:
    """New or changed. `agent` and `place` are given by name; every other value is a field's."""
    check_may_act(member, "change a trigger")
    values, is_new, past = dict(values), trigger._state.adding, {}
    if is_new:
        trigger.event = values.pop("event")
        trigger.agent = agents.access_agent(member, values["agent"])
    check_manages(member, trigger)
    check_applicable(trigger, values)
    name = values.get("upstream", trigger.upstream)
    is_resumed = trigger.paused and values.get("paused") is False
    if trigger.event == Event.UPSTREAM and (is_new or is_resumed or name != trigger.upstream):
        past = find_past(trigger.chat, name)
    with transaction.atomic():
        if not is_new:
            trigger.refresh_from_db()
        elif of(trigger.chat).count() >= MAX_TRIGGERS:
            raise Conflict(f"A repository has at most {MAX_TRIGGERS} triggers.")
        before = trigger.agent
        changes = assign(member, trigger, values)
        audit.assign(trigger, past)
        check_manages(member, trigger)
        check(trigger)
        trigger.save()
        if is_new or "agent" in changes or is_resumed:
            arranging.set_seat(member, trigger.chat, trigger.agent.name, {})
        if is_new or changes.keys() & {"agent", "paused"}:
            open_seats(member, trigger, {before.name, trigger.agent.name})
        if is_new or changes:
            record(member, trigger, "created" if is_new else "changed", changes)
    return trigger


def check_applicable(trigger: RepositoryTrigger, values: dict[str, Any]) -> None:
    for name in values.keys() - {*COMMON, *SETTINGS[trigger.event]}:
        if (values[name] or None) != (getattr(trigger, name) or None):
            raise Invalid(f"A trigger for the event “{trigger.event}” has no such setting.", name)


def assign(member: Member, trigger: RepositoryTrigger, values: dict[str, Any]) -> dict[str, Any]:
    values = {name: values[name] for name in (*COMMON, *SETTINGS[trigger.event]) if name in values}
    values |= {name: tidy(values[name], name) for name in PATTERNS if name in values}
    if "agent" in values:
        values["agent"] = agents.access_agent(member, values["agent"])
    is_placed, name = "place" in values, values.pop("place", "")
    changes = audit.assign(trigger, values)
    changes |= {"prompt": "changed"} if "prompt" in changes else {}
    if is_placed and name != HIDDEN_PLACE:
        place = places.find_shared(member, name) if name else None
        if audit.assign(trigger, {"place": place, "place_era": place.era if place else None}):
            changes["place"] = "changed"
    if trigger.place and changes.keys() - {"paused"}:
        if not log.is_inside(member, trigger.chat):
            raise Forbidden("Only someone who reads this repository can have it told elsewhere.")
        if changes.keys() & {"agent", "place"}:
            if place_name(member, trigger) == HIDDEN_PLACE:
                raise Invalid(f"You cannot bring another agent into {HIDDEN_PLACE}.", "agent")
            places.seat(member, trigger.place, trigger.agent)
    return changes


def tidy(given: list[str], field: str) -> list[str]:
    patterns = list(dict.fromkeys(filter(None, map(str.strip, given))))
    if len(patterns) > MAX_LISTED:
        raise Invalid(f"A filter has at most {MAX_LISTED} patterns.", field)
    if any(len(pattern) > MAX_PATTERN_CHARS or not pattern.isprintable() for pattern in patterns):
        raise Invalid(f"A pattern is one line of at most {MAX_PATTERN_CHARS} characters.", field)
    return patterns


def check(trigger: RepositoryTrigger) -> None:
    check_fields(trigger)
    if len(trigger.prompt) > MAX_PROMPT_CHARS or "\0" in trigger.prompt:
        raise Invalid(f"Give text of at most {MAX_PROMPT_CHARS:,} characters.", "prompt")
    if trigger.event == Event.LABEL and not filters.wanted(trigger.labels):
        raise Invalid("Name the label that starts the work.", "labels")
    if len(trigger.rules) > MAX_LISTED:
        raise Invalid(f"A trigger has at most {MAX_LISTED} rules.", "runtime_rules")
    for rule in trigger.rules:
        if SCRIPT_RUNTIME in (rule.runtime, trigger.agent.runtime):
            raise Invalid("A script has no runtime or model to choose.", "runtime_rules")
        if not f"{rule.matches}{rule.runtime}{rule.model}".isprintable():
            raise Invalid("Each part of a rule is one line.", "runtime_rules")


def open_seats(member: Member, trigger: RepositoryTrigger, names: set[str]) -> None:
    """A trigger for mentions is what lets a writer with no linked account call its agent."""
    if trigger.event != Event.MENTION:
        return
    active = of(trigger.chat).filter(event=Event.MENTION, paused=False)
    for seat in places.seats_in(trigger.chat.place).filter(agent__name__in=names):
        is_open = active.filter(agent=seat.agent).exists()
        arranging.set_seat(member, trigger.chat, seat.agent.name, {"open_to_all": is_open})


def record(member: Member, trigger: RepositoryTrigger, verb: str, changes: dict[str, Any]) -> None:
    subjects.withdraw_secrets(trigger.chat)
    about = {"event": trigger.event, "agent": trigger.agent.name} | changes
    audit.record(member, f"repository_trigger.{verb}", str(trigger.chat.place), **about)
    hints.changed(member.org_id, log.HINT)


@transaction.atomic
def remove(member: Member, trigger: RepositoryTrigger) -> None:
    """Its sessions stay, and its agent stays enabled in the repository."""
    check_manages(member, trigger)
    for entry in trigger.chat.entries.filter(trigger=trigger, outcome=Entry.Outcome.WAITING):
        log.settle(entry, Entry.Outcome.SKIPPED, "It waited until its trigger was removed.")
    trigger.delete()
    open_seats(member, trigger, {trigger.agent.name})
    record(member, trigger, "removed", {})
