"""Finding entries in the audit log."""

import json
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from ninja import Schema
from pydantic import Field

from core.errors import Invalid
from core.planning import distinct_values
from orgs import audit
from orgs.models import AuditEntry, Member

MAX_QUERY_CHARS = 200


class Filters(Schema):
    actor: str = Field("", description="An address, or `command line` or `system`.")
    action: str = Field("", description="Such as `agent.changed`, or its family, `agent`.")
    q: str = Field("", description="Words that must all occur, in any column.")
    since: str = Field("", description="An ISO 8601 date or time, included.")
    until: str = Field("", description="An ISO 8601 date or time, included.")
    zone: str = Field("", description="For dates and bare times, as `Europe/Paris`. Else UTC.")

    def given(self) -> dict[str, str]:
        return self.model_dump(exclude_defaults=True)


def search(member: Member, filters: Filters) -> QuerySet[AuditEntry]:
    rows = audit.access_entries(member).order_by("-created_at", "-pk")
    for name, value in filters.given().items():
        if len(value) > (MAX_QUERY_CHARS if name == "q" else 254):
            raise Invalid("This is too long to search for.", name)
    if filters.actor:
        rows = rows.filter(actor__iexact=filters.actor.strip())
    if filters.action:
        rows = rows.filter(Q(action=filters.action) | Q(action__startswith=f"{filters.action}."))
    if filters.since:
        rows = rows.filter(created_at__gte=moment(filters, "since", time.min))
    if filters.until:
        rows = rows.filter(created_at__lte=moment(filters, "until", time.max))
    for word in filters.q.replace(": ", " ").split():  # The page writes "Group: created".
        rows = rows.alias(text=Cast("changes", TextField())).filter(holds(word))
    return rows


def holds(word: str) -> Q:
    # SQLite folds only ASCII, and has the changes as JSON with all other letters escaped.
    found = Q()
    for form in [word] if word.isascii() else {word, word.lower(), word.capitalize(), word.upper()}:
        found |= Q(actor__icontains=form) | Q(action__icontains=form) | Q(target__icontains=form)
        found |= Q(text__icontains=form) | Q(text__icontains=json.dumps(form)[1:-1])
    return found


def moment(filters: Filters, name: str, time_of_day: time) -> datetime:
    try:
        zone = ZoneInfo(filters.zone) if filters.zone else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid("This is not a time zone such as Europe/Paris.", "zone") from None
    text = getattr(filters, name)
    try:
        if len(text) <= len("2030-01-31"):
            found = datetime.combine(date.fromisoformat(text), time_of_day)
        else:
            found = datetime.fromisoformat(text)
        return found.replace(tzinfo=found.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Invalid("Give a date or a time, as 2030-01-31 or 2030-01-31T09:00Z.", name) from None


def actors(member: Member) -> list[str]:
    return distinct_values(audit.access_entries(member), "actor")


def actions_by_family(member: Member) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for action in distinct_values(audit.access_entries(member), "action"):
        families.setdefault(action.partition(".")[0], []).append(action)
    return families
