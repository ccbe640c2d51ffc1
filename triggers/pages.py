"""What the pages of every kind of trigger share."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from core.pages import Stretch
from orgs.models import Member
from triggers import runs, triggers
from triggers.models import Run

HISTORY_STEP = 30


def history(request: HttpRequest, member: Member, rows: QuerySet[Run]) -> dict[str, Any]:
    """For triggers/history.html."""
    stretch = Stretch(request, HISTORY_STEP)
    found = list(rows[: stretch.limit + 1])
    return {
        "runs": [(run, runs.why_waiting(run)) for run in found[: stretch.limit]],
        "readable": triggers.readable_sessions(member, found),
        "more": stretch.next_limit(found),
    }


def showing(secret: str, response: HttpResponse, url: str) -> HttpResponse:
    """A secret is shown once, in the answer to a form. That page then takes its own address."""
    if secret:
        response["HX-Push-Url"] = url
    return response
