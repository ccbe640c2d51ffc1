"""The tabs that show what a plan says: its graph, scoreboard, punch list, groups and documents."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET

from core.errors import Conflict
from core.pages import filter_words, number
from orgs.access import member_view
from orgs.models import Member
from plans import plans, standing, subjects
from plans.drawing import picture
from plans.engine.fit import Cell
from plans.engine.groups import PROFILES
from plans.models import Plan
from plans.reading import Reading, read, read_whole
from plans.views import tab_page

T = TypeVar("T")
Context = dict[str, Any]

ROWS = 100
SHOWN_CHARS = 100_000
SHOWN_LINES = 2000
# The documents' marks are emoji, which not every computer can draw.
PLAIN_MARKS = str.maketrans("✅🟡❌", "✓◐✗")


def part_of(request: HttpRequest, rows: Sequence[T], size: int = ROWS) -> Page[T]:
    return Paginator(rows, size).get_page(number(request.GET.get("page")) or 1)


def tab(template: str) -> Callable[[Callable[..., Context]], Callable[..., HttpResponseBase]]:
    """For a function that gives a tab's context. A broken plan shows its faults instead."""

    def decorate(describe: Callable[..., Context]) -> Callable[..., HttpResponseBase]:
        def view(request: HttpRequest, member: Member, /, name: str, **more: str) -> HttpResponse:
            plan = plans.access(member, name)
            reading = read(plan.current)
            if plan.current.state == "broken":
                return tab_page(request, member, plan, "base", faults=reading.faults)
            context = describe(request, member, plan, reading, **more)
            return detail(request, member, plan, template, context)

        return member_view(require_GET(view))

    return decorate


def detail(
    request: HttpRequest, member: Member, plan: Plan, template: str, context: Context
) -> HttpResponse:
    """What has a `heading` opens in the drawer, and is a page too when its address is loaded."""
    if "heading" not in context:
        return tab_page(request, member, plan, template, **context)
    context["inner"] = f"plans/{template}.html"
    if request.headers.get("HX-Target") == "drawer":
        return render(request, "plans/drawer.html", context | {"plan": plan})
    return tab_page(request, member, plan, "detail", **context)


@tab("graph")
def graph(request: HttpRequest, member: Member, plan: Plan, reading: Reading) -> Context:
    run, found = standing.last_run(member, plan), reading.graph
    artist = picture.Artist(reading, standing.progress(run))
    feature = found.plan.features.get(request.GET.get("feature", ""))
    is_small = len(found.plan.stories) <= picture.MAX_BOXES
    view, words = request.GET.get("view"), filter_words(request).lower()
    if view not in ("list", "features"):
        view = "stories" if feature or is_small else "features"
    context: Context = {"graph": found, "run": run, "analysis": reading.analysis}
    if words or view == "list":
        stories = found.plan.stories
        names = [n for n in reading.priorities if words in f"{n} {stories[n].title}".lower()]
        view, part = "list", part_of(request, names)
        context["rows"] = [(artist.story(name), reading.priorities[name]) for name in part]
    elif view == "features":
        needs = picture.feature_needs(found)
        part = part_of(request, picture.ordered(needs), picture.MAX_BOXES)
        context["picture"] = artist.features(list(part), needs)
    else:
        own = feature.id if feature else ""
        part = part_of(request, picture.stories_in_order(found, own), picture.MAX_BOXES)
        context |= {"picture": artist.stories(list(part), own), "feature": feature}
    return context | {"view": view, "part": part, "is_small": is_small}


@tab("scoreboard")
def scoreboard(request: HttpRequest, member: Member, plan: Plan, reading: Reading) -> Context:
    analysis, features = reading.analysis, reading.graph.plan.features
    cells: dict[str, list[Cell]] = {name: [] for name in features}
    for cell in analysis.scoreboard:
        cells[cell.feature].append(cell)
    met = {name: sum(c.status == "met" for c in row) for name, row in analysis.rows.items()}
    part = part_of(request, [(features[name], row) for name, row in cells.items()])
    return {"analysis": analysis, "part": part, "met": met}


@tab("gaps")
def gaps(request: HttpRequest, member: Member, plan: Plan, reading: Reading) -> Context:
    tier, words = request.GET.get("tier", ""), filter_words(request).lower()
    found = [
        gap
        for gap in reading.analysis.punch_list
        if tier in ("", gap.tier) and words in f"{gap.subject} {gap.message} {gap.where}".lower()
    ]
    return {"part": part_of(request, found), "tier": tier, "counts": reading.analysis.counts}


@tab("groups")
def groups(request: HttpRequest, member: Member, plan: Plan, reading: Reading) -> Context:
    profile = PROFILES.get(request.GET.get("budget", "")) or PROFILES[reading.defaults.budget]
    context: Context = {"profile": profile, "profiles": PROFILES.values()}
    try:
        found, run = standing.slices(member, plan, profile.name)
    except Conflict as refusal:
        return context | {"obstacle": str(refusal)}
    estimates = [each.group.tokens for each in found]
    actual = [each.ran.tokens for each in found if each.ran]
    context |= {"estimated": sum(estimates), "actual": sum(actual), "run": run}
    return context | {"part": part_of(request, found), "scale": max(*estimates, *actual, 1)}


@tab("documents")
def documents(request: HttpRequest, member: Member, plan: Plan, reading: Reading) -> Context:
    chosen = request.GET.get("document") or "README.md"
    text = subjects.text_of(reading.bundle, chosen)
    is_cut = len(text) > SHOWN_CHARS
    text = text[:SHOWN_CHARS].rpartition("\n")[0] if is_cut else text
    text = text.translate(PLAIN_MARKS)
    return {"names": list(reading.bundle), "chosen": chosen, "text": text, "is_cut": is_cut}


@tab("story")
def story(request: HttpRequest, member: Member, plan: Plan, reading: Reading, id: str) -> Context:
    found = subjects.subject(reading, id)
    return {
        "heading": f"{id} {found.document.title}",
        "subject": found,
        "has_sizes": plan.current.has_sizes,
        "needs": [(edge, reading.documents[edge.source]) for edge in found.needs[:ROWS]],
        "needed_by": [reading.documents[name] for name in found.needed_by[:ROWS]],
        "mark": standing.progress(standing.last_run(member, plan)).get(id),
    }


@member_view
@require_GET
def file(request: HttpRequest, member: Member, name: str, path: str) -> HttpResponse:
    plan, marked = plans.access(member, name), number(request.GET.get("line"))
    text = subjects.text_of(read(plan.current).files, path)
    lines = list(enumerate(text.removesuffix("\n").split("\n"), 1))
    start = max(min(marked, len(lines)) - SHOWN_LINES // 2, 0)
    context = {"heading": path, "lines": lines[start : start + SHOWN_LINES], "marked": marked}
    return detail(request, member, plan, "file", context | {"count": len(lines)})


@member_view
@require_GET
def download(request: HttpRequest, member: Member, name: str, document: str) -> HttpResponse:
    text = subjects.text_of(read_whole(plans.access(member, name).current).bundle, document)
    headers = {"Content-Disposition": content_disposition_header(True, document)}
    return HttpResponse(text, "text/markdown; charset=utf-8", headers=headers)
