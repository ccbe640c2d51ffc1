"""Releases of a repository that the app is not installed on, which only asking can find."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from core.errors import Conflict
from orgs import hints
from orgs.models import Member
from platforms import adapters
from platforms.contract import Gone, PlatformError
from platforms.github import clients, shapes
from platforms.github.happenings import Released
from platforms.github.shapes import Json
from platforms.github.triggers import handlers, log, triggers
from platforms.github.triggers.models import Event, RepositoryTrigger

EVERY = timedelta(minutes=5)
LISTED = 30
MAX_AT_ONCE = 5


def poll_due() -> None:
    watching = RepositoryTrigger.objects.present().filter(event=Event.UPSTREAM)
    is_due = Q(polled_at=None) | Q(polled_at__lt=timezone.now() - EVERY)
    due = watching.filter(is_due, paused=False, chat__connection__paused=False, chat__is_gone=False)
    for trigger in due:
        same = RepositoryTrigger.objects.filter(pk=trigger.pk, upstream=trigger.upstream)
        if same.filter(is_due).update(polled_at=timezone.now()):
            try:
                same.update(poll_problem="", **poll(trigger))
            except PlatformError as error:
                same.update(poll_problem=str(error))


def look_now(member: Member, trigger: RepositoryTrigger) -> int:
    """Returns how many releases were new. The log sees to it that none starts work twice."""
    triggers.check_manages(member, trigger)
    if trigger.event != Event.UPSTREAM:
        raise Conflict("Only a trigger for an upstream release has anywhere to look.")
    if trigger.paused or trigger.chat.connection.paused:
        raise Conflict("The trigger or its connection is paused. Resume it first.")
    logged = trigger.chat.entries.filter(trigger=trigger)
    before = logged.count()
    with adapters.refusals():
        found = poll(trigger)
    same = RepositoryTrigger.objects.filter(pk=trigger.pk, upstream=trigger.upstream)
    same.update(polled_at=timezone.now(), poll_problem="", **found)
    hints.changed(member.org_id, log.HINT)
    return logged.count() - before


def poll(trigger: RepositoryTrigger) -> Json:
    """Returns what to remember. Until that is stored, the same releases are found again."""
    client, name = clients.of(trigger.chat.connection), trigger.upstream
    headers = {"If-None-Match": trigger.etag} if trigger.etag else {}
    answer = client.public(name, "/releases", params={"per_page": LISTED}, headers=headers)
    if answer.status_code == 304:
        return {}
    # The list is not in the order of publishing, and a draft has no such time.
    published = sorted((found for found in answer.json() if found["published_at"]), key=moment)
    since = [found for found in published if moment(found) >= trigger.seen_until]
    new = [found for found in since if found["id"] not in trigger.seen]
    if new and not triggers.is_public(trigger.chat, name):
        raise Gone(f"{name} is no longer public.")
    for position, found in enumerate(new):
        is_behind = position < len(new) - MAX_AT_ONCE
        refusal = f"{MAX_AT_ONCE} newer releases were found with it" * is_behind
        occasion = handlers.release_occasion(trigger.chat, as_released(trigger, found), name)
        handlers.consider([trigger], occasion, refusal=refusal)
    until = max([trigger.seen_until, *map(moment, since)])
    seen = [found["id"] for found in since if moment(found) == until]
    return {"etag": answer.headers.get("etag", "")[:200], "seen_until": until, "seen": seen}


def moment(release: Json) -> float:
    return shapes.seconds(release["published_at"])


def as_released(trigger: RepositoryTrigger, found: Json) -> Released:
    return Released(
        chat=trigger.chat.remote_id,
        key=f"upstream {found['id']}",
        actor=shapes.person(found.get("author")),
        at=moment(found),
        **shapes.release(found),
    )
