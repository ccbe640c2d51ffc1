"""The audit log as CSV, in which text stays text."""

import json

from django.http import HttpResponse
from django.utils import timezone

from core.downloads import as_text, csv_attachment, csv_text
from core.errors import TooLarge
from orgs import audit, audit_search
from orgs.models import Member

MAX_ROWS = 100_000


def export(member: Member, filters: audit_search.Filters) -> HttpResponse:
    entries = audit_search.search(member, filters)
    if entries[MAX_ROWS : MAX_ROWS + 1].exists():
        raise TooLarge(f"An export holds up to {MAX_ROWS:,} entries. Choose a shorter date range.")
    stored = entries.values_list("created_at", "actor", "action", "target", "changes")
    rows = []
    for when, actor, action, target, changes in stored[:MAX_ROWS].iterator():
        cells = actor, action, target, json.dumps(changes, ensure_ascii=False) if changes else ""
        rows.append([f"{when:%Y-%m-%dT%H:%M:%SZ}", *map(as_text, cells)])
    audit.record(member, "audit.exported", member.org.slug, rows=len(rows), **filters.given())
    text = csv_text(["time", "actor", "action", "target", "changes"], rows)
    name = f"audit-{member.org.slug}-{timezone.now():%Y-%m-%d}.csv"
    return csv_attachment(name, text, errors="backslashreplace")
