"""The page of charts."""

from datetime import date, timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET
from pydantic import ValidationError

from core.errors import Invalid, NotFound
from core.pages import page
from core.planning import distinct_values
from orgs.access import member_view
from orgs.models import Member
from triggers.usage import budgets, charts, export, figures
from triggers.usage.figures import DIMENSIONS, Figures, Filters, Line, Usage
from triggers.usage.models import Tally, Terms

RANGES = {
    "7": "Last 7 days",
    "30": "Last 30 days",
    "90": "Last 90 days",
    "365": "Last 365 days",
    "month": "This month",
    "last-month": "Last month",
    "custom": "Choose days…",
}


def chosen(request: HttpRequest, name: str, choices: Any, default: str) -> str:
    value = request.GET.get(name, "")
    return value if value in choices else default


def range_of(request: HttpRequest) -> str:
    has_days = request.GET.get("since") or request.GET.get("until")
    return chosen(request, "range", RANGES, "custom" if has_days else "30")


def filters_of(request: HttpRequest, today: date) -> Filters:
    name, first = range_of(request), today.replace(day=1)
    days: tuple[Any, Any] = request.GET.get("since") or None, request.GET.get("until") or None
    if name.isdecimal():
        days = today - timedelta(days=int(name) - 1), today
    elif name == "month":
        days = first, today
    elif name == "last-month":
        days = (last := first - timedelta(days=1)).replace(day=1), last
    others = {name: request.GET.get(name, "") for name in DIMENSIONS}
    try:
        return Filters(since=days[0], until=days[1], **others)
    except ValidationError:
        raise Invalid("Give days as YYYY-MM-DD, and a model from the list.") from None


def cells(sums: Figures) -> list[str]:
    return [measure.show(getattr(sums, name)) for name, measure in charts.MEASURES.items()]


def tiles(total: Figures, days: int) -> list[tuple[str, str, str, str]]:
    mean = total.approval_seconds / (total.approvals or 1)
    notes = [
        f"{charts.MEASURES['cost'].show(total.cost / days)} a day",
        f"{charts.many(total.tokens / (total.turns or 1))} a turn",
        f"{total.refusals:,} refused by a budget",
        "Prechecks and set-up too",  # Those are no turns, so this is no share of them.
        f"{total.approvals:,} asked, {charts.wait(mean)} each",
    ]
    titles = [measure.title for measure in charts.MEASURES.values()]
    return list(zip(charts.MEASURES, titles, cells(total), notes, strict=True))


def table(
    request: HttpRequest, dimension: str, lines: list[Line], measure: str
) -> list[dict[str, Any]]:
    highest, rows = max(getattr(line, measure) for line in lines) or 1, []
    for line in sorted(lines, key=lambda line: -getattr(line, measure)):
        query = request.GET.copy()
        query[dimension] = line.key
        share = charts.percent(getattr(line, measure) / highest)
        rows.append({"line": line, "cells": cells(line), "share": share, "to": query.urlencode()})
    return rows


def drawn(request: HttpRequest, usage: Usage) -> dict[str, Any]:
    days = usage.by_day()
    total = figures.total(days)
    if total == Figures():
        return {"usage": usage}
    # A subscription reports no cost, and a script no tokens.
    first = next((name for name in charts.MEASURES if getattr(total, name)), "turns")
    measure = chosen(request, "show", charts.MEASURES, first)
    by = chosen(request, "by", DIMENSIONS, "agent")
    return {
        "usage": usage,
        "measure": measure,
        "measure_title": charts.MEASURES[measure].title,
        "by": by,
        "tiles": tiles(total, len(days)),
        "chart": charts.draw(usage, measure, by),
        "days": [(day.name, cells(day)) for day in reversed(days)],
        "tables": {name: table(request, name, usage.by(name), measure) for name in DIMENSIONS},
    }


def pickers(member: Member) -> dict[str, list[tuple[str, str]]]:
    labels = figures.labels_for(member)
    models = distinct_values(Tally.objects.visible_to(member), "model")
    found = {name: [(one.key, one.name) for one in labels[name].values()] for name in labels}
    found["model"] = [(model, model.replace("/", " · ", 1)) for model in models]
    return {name: sorted(found[name], key=lambda pair: pair[1].lower()) for name in DIMENSIONS}


@member_view
@require_GET
def overview(request: HttpRequest, member: Member) -> HttpResponse:
    terms = Terms.of(member.org_id)
    try:
        context = drawn(request, Usage(member, terms, filters_of(request, terms.today)))
    except (Invalid, NotFound) as refusal:
        context = {"problem": str(refusal)}
    choices = pickers(member)
    return page(
        request,
        "usage/usage.html",
        **context,
        terms=terms,
        ranges=RANGES,
        range=range_of(request),
        pickers=[(name, choices[name], request.GET.get(name)) for name in DIMENSIONS],
        is_unused=not choices["model"],
        pressing=[one for one in budgets.standings_for(member, terms) if one.state != "ok"],
    )


@member_view
@require_GET
def download(request: HttpRequest, member: Member) -> HttpResponse:
    terms = Terms.of(member.org_id)
    return export.as_csv(Usage(member, terms, filters_of(request, terms.today)))
