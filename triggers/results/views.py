import re
from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST
from pydantic import ValidationError

from core.errors import Conflict, Invalid, TooLarge
from core.matching import examples
from core.pages import filtered, is_refresh, number, page, stay
from orgs.access import member_view
from orgs.models import Member
from sessions import files
from sessions.models import File
from triggers import triggers
from triggers.checks import checks
from triggers.checks.models import Result
from triggers.results import (
    comparing,
    decisions,
    downloads,
    onward,
    opinions,
    results,
    reviews,
    sending,
)
from triggers.results.controls import as_json
from triggers.results.models import Review
from triggers.results.sheets import MISFIT, Edits, Sheet

State = Review.State
PAGE_SIZE, MAX_LISTED = 50, 2000
MAX_PREVIEW_BYTES, MAX_PREVIEW_LINES, MAX_LINE_CHARS = 2**21, 2000, 1000
MAX_SHOWN_ATTEMPTS = 20
INDEX = re.compile(r"^(\$[^\s\[]*)\[(\d+)\]", re.MULTILINE)
SUBSETS = {"": "All", State.WAITING: "To be confirmed", Result.State.FAILED: "Failed"}


@member_view
@require_GET
def result_list(request: HttpRequest, member: Member) -> HttpResponse:
    wanted = {name: request.GET.get(name, "") for name in ("state", "agent", "check", "session")}
    rows = results.in_brief(results.listed(member, **wanted)).order_by("-created_at")
    rows = filtered(request, rows, "session__conversation__title")
    limit = min(number(request.GET.get("limit")) or PAGE_SIZE, MAX_LISTED)
    found = list(rows[: limit + 1])
    return page(
        request,
        "results/list.html",
        results=found[:limit],
        more=limit + PAGE_SIZE if limit < len(found) and limit < MAX_LISTED else None,
        subsets=SUBSETS.items(),
        may_add=triggers.may_add(member),
        state=wanted.pop("state"),
        narrowed=" · ".join(f"{name} {value}" for name, value in wanted.items() if value),
    )


@member_view
@require_GET
def detail(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    result = results.access(member, id)
    review, check = results.review_of(result), result.result_check
    context: dict[str, Any] = {"result": result, "review": review, "check": check}
    if not is_refresh(request):  # The input never changes, and the browser keeps it.
        context["inputs"] = [(files.describe(f), preview(f)) for f in results.input_files(result)]
    if review:
        context |= {
            "is_open": member.may_act and review.state in (State.WAITING, State.CHECKING),
            "outcome": decisions.outcome(review),
            "second": opinions.second_of(review),
            "host": sending.host_of(check) if check else "",
        }
        with suppress(TooLarge):
            context["tables"] = downloads.tables_of(Sheet(result.schema, review.value, [])).items()
        if hasattr(review, "sending"):
            context["attempts"] = review.sending.log.order_by("-pk")[:MAX_SHOWN_ATTEMPTS]
    return page(request, "results/result.html", **context)


def preview(file: File) -> dict[str, Any] | None:
    """For a file that is text."""
    if file.size <= MAX_PREVIEW_BYTES:
        with suppress(examples.Unreadable, OSError), file.content.open("rb") as content:
            lines = examples.text_of(content.read(), file.name).splitlines()
            shown = [line[:MAX_LINE_CHARS] for line in lines[:MAX_PREVIEW_LINES]]
            return {"lines": shown, "is_cut": shown != lines}
    return None


def reviewed(member: Member, result_id: str) -> Review:
    if review := results.review_of(results.access(member, result_id)):
        return review
    raise Conflict("No result has been handed in that passed its checks.")


@member_view
@require_GET
@never_cache
def sheet(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    """Apart from the page, which is fetched again at every hint."""
    review = reviewed(member, id)
    result, differences = review.result, review.differences
    drawn = {"first": result.session.agent.name, "second": review.opinion_by, "marks": "in dispute"}
    if review.state == State.CORRECTED:
        differences = comparing.compare(review.correction, result.value)
        drawn = {"first": "Correction", "second": "Original", "marks": "changed"}
    editable = member.may_act and review.state in (State.WAITING, State.CHECKING)
    is_own = editable and review.decided_by_id == member.user_id
    state = {"editable": editable, "edits": review.edits if is_own else {}}
    parts = Sheet(result.schema, review.value, differences).described()
    described = as_json(drawn | state | {"parts": parts})
    return render(request, "results/sheet.html", {"drawn": described})


@member_view
@require_POST
def confirm(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    review, note = reviewed(member, id), request.POST.get("note", "")
    if not request.POST.get("edits"):
        decisions.confirm(member, id, note)
        return stay()
    try:
        edits = Edits.model_validate_json(request.POST["edits"])
    except ValidationError:
        raise Invalid(MISFIT) from None
    value = Sheet(review.result.schema, review.result.value, review.differences).edited(edits)
    try:
        decisions.correct(member, id, value, note, edits.model_dump(mode="json"))
    except Invalid as refusal:  # The form counts rows from 1.
        raise Invalid(INDEX.sub(lambda m: f"{m[1]}[row {int(m[2]) + 1}]", str(refusal))) from None
    return stay()


@member_view
@require_POST
def reject(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    decisions.reject(member, id, request.POST.get("note", ""))
    return stay()


@member_view
@require_POST
def skip_opinion(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    reviews.skip_opinion(member, id)
    return stay()


@member_view
@require_POST
def send_again(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    onward.try_again(member, id)
    return stay("It is on its way again.")


@member_view
@require_GET
def download(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    form, table = request.GET.get("format", ""), request.GET.get("table")
    return downloads.respond(results.access(member, id), form, table)


@member_view
@require_POST
def test_webhook(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return stay(sending.try_out(member, checks.access(member, name)))
