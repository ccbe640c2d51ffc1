"""Finding results, and saying how each stands."""

from typing import Any

from django.db.models import Q, QuerySet

from core.errors import get_or_refuse
from orgs.models import Member
from sessions.models import File
from triggers.checks.models import Result
from triggers.results.models import Review

STATES = {Result.State.AWAITED.value: "Being worked out", Result.State.FAILED.value: "Failed"}
STATES |= dict(Review.State.choices)


def listed(
    member: Member, state: str = "", agent: str = "", check: str = "", session: str = ""
) -> QuerySet[Result]:
    """A second agent's answer is no result of its own."""
    rows = Result.objects.visible_to(member).filter(second_to=None)
    rows = rows.filter(Q(state=state) | Q(review__state=state)) if state else rows
    wanted = {"session__agent__name": agent, "result_check__name": check, "session": session}
    return rows.filter(**{name: value for name, value in wanted.items() if value}).select_related(
        "session__agent", "session__conversation", "result_check", "review__sending"
    )


def in_brief(rows: QuerySet[Result]) -> QuerySet[Result]:
    large = ("review__correction", "review__differences", "review__edits", "result_check__schema")
    return rows.defer("value", "schema", "task", "script", *large)


def access(member: Member, result_id: str) -> Result:
    return get_or_refuse(listed(member), pk=result_id)


def review_of(result: Result) -> Review | None:
    return getattr(result, "review", None)


def state_of(result: Result) -> str:
    return (review_of(result) or result).state


def value_of(result: Result) -> Any:
    return (review_of(result) or result).value


def input_files(result: Result) -> list[File]:
    ids = [file["id"] for file in result.inputs]
    found = File.objects.in_bulk(ids)
    return [found[file_id] for file_id in ids if file_id in found]
