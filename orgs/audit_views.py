"""The audit log's page."""

import json
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from core.errors import Invalid, get_or_refuse
from core.pages import page
from orgs import audit, audit_export, audit_search
from orgs.access import member_view
from orgs.audit_search import Filters
from orgs.models import AuditEntry, Member, describe_action

PAGE_SIZE = 100


def filters_of(request: HttpRequest) -> Filters:
    return Filters(**{name: request.GET.get(name, "") for name in Filters.model_fields})


def in_full(entry: AuditEntry) -> list[dict[str, str]]:
    def text(value: Any) -> str:
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return "\n".join(value)
        if value is None or isinstance(value, str):
            return value or ""
        return json.dumps(value, ensure_ascii=False, indent=2)

    described = []
    for name, change in entry.changes.items():
        is_pair = isinstance(change, dict) and change.keys() == {"from", "to"}
        before, after = (change["from"], change["to"]) if is_pair else (None, change)
        described.append({"name": name, "before": text(before), "after": text(after)})
    return described


@member_view
@require_GET
def audit_log(request: HttpRequest, member: Member, id: int | None = None) -> HttpResponse:
    filters, entries = filters_of(request), audit.access_entries(member)
    opened = None if id is None else get_or_refuse(entries, pk=id)
    try:
        found, problem = audit_search.search(member, filters), ""
    except Invalid as refusal:
        found, problem = entries.order_by("pk").none(), str(refusal)
    return page(
        request,
        "orgs/audit.html",
        entries=Paginator(found, PAGE_SIZE).get_page(request.GET.get("page")),
        filters=filters,
        query=f"?{request.GET.urlencode()}" if request.GET else "",
        problem=problem,
        actors=audit_search.actors(member),
        families=[
            (family, describe_action(family), [(one, describe_action(one)) for one in actions])
            for family, actions in audit_search.actions_by_family(member).items()
        ],
        max_rows=audit_export.MAX_ROWS,
        opened=opened,
        changes=opened and in_full(opened),
    )


@member_view
@require_GET
def export(request: HttpRequest, member: Member) -> HttpResponse:
    return audit_export.export(member, filters_of(request))
