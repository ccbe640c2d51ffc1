from datetime import datetime
from typing import Any, Literal

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, ConfigDict, Field

from core.api import Body, Page, Paging, paged
from core.errors import Invalid
from orgs.access import ApiRequest
from triggers.checks import checks
from triggers.checks.models import Result
from triggers.results import decisions, downloads, onward, opinions, results, reviews, sending
from triggers.results.comparing import pointer
from triggers.results.models import Review, Sending

router = Router(tags=["Results"])
ResultState = Literal[*results.STATES]  # type: ignore[valid-type]


class Out(BaseModel):
    model_config = ConfigDict(defer_build=True)


class ResultOut(Out):
    id: str
    state: ResultState
    session: str
    agent: str
    check: str | None
    by_script: bool
    input_faults: list[dict[str, Any]]
    reason: str = Field(description="Why it failed.")
    created_at: datetime


class SecondOpinion(Out):
    agent: str
    session: str | None
    outcome: Review.Opinion | None = Field(description="Null while it is awaited.")
    note: str
    disagreements: list[dict[str, Any]] = Field(
        description="Each has `where`, a JSON Pointer into `original`, and `first` and `second` "
        "unless that answer has nothing there."
    )


class OutboundAttempt(Out):
    created_at: datetime
    host: str
    status: int | None
    error: str


class OutboundLog(Out):
    state: Sending.State
    next_attempt_at: datetime | None
    attempts: list[OutboundAttempt]


class ResultInFull(ResultOut):
    value: Any = Field(None, description="The correction if one holds, or else the original.")
    original: Any = None
    result_schema: Any
    second_opinion: SecondOpinion | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None
    note: str = ""
    problem: str = Field("", description="Why the validator refused the last correction.")
    webhook: OutboundLog | None = None
    next_session: str | None = None
    next_problem: str = Field("", description="Why the next agent could not be asked.")


class ResultDecision(Body):
    decision: Literal["confirm", "correct", "reject"]
    value: Any = Field(None, description="With `correct`: the whole result, as it should be.")
    note: str = ""


def describe(result: Result) -> dict[str, Any]:
    plain = ("id", "by_script", "input_faults", "reason", "created_at")
    return {name: getattr(result, name) for name in plain} | {
        "state": results.state_of(result),
        "session": result.session_id,
        "agent": result.session.agent.name,
        "check": result.result_check and result.result_check.name,
    }


def describe_opinion(review: Review) -> SecondOpinion:
    second = opinions.second_of(review)
    return SecondOpinion(
        agent=review.opinion_by,
        session=second.session_id if second else None,
        outcome=Review.Opinion(review.opinion) if review.opinion else None,
        note=review.opinion_note,
        disagreements=[{"where": pointer(one.pop("path"))} | one for one in review.differences],
    )


def describe_sending(row: Sending) -> OutboundLog:
    attempts = row.log.order_by("pk").values(*OutboundAttempt.model_fields)
    return OutboundLog(
        state=Sending.State(row.state),
        next_attempt_at=row.due_at if row.state == Sending.State.PENDING else None,
        attempts=[OutboundAttempt.model_validate(attempt) for attempt in attempts],
    )


@router.get("results", response=Page[ResultOut])
def list_results(
    request: ApiRequest,
    paging: Query[Paging],
    state: ResultState | None = None,
    agent: str = "",
    check: str = "",
    session: str = "",
) -> Page[ResultOut]:
    rows = results.in_brief(results.listed(request.auth, state or "", agent, check, session))
    return paged(rows, paging, lambda result: ResultOut(**describe(result)))


@router.get("results/{id}", response=ResultInFull)
def get_result(request: ApiRequest, id: str) -> ResultInFull:
    result = results.access(request.auth, id)
    shown = describe(result) | {"result_schema": result.schema}
    if review := results.review_of(result):
        shown |= {name: getattr(review, name) for name in ("value", "problem", "next_problem")}
        shown |= {"original": result.value, "next_session": review.next_session_id}
        if review.state != Review.State.WAITING:
            shown |= {"decided_at": review.decided_at, "note": review.note}
            shown["decided_by"] = review.decided_by and review.decided_by.email
        if review.opinion_by:
            shown["second_opinion"] = describe_opinion(review)
        if hasattr(review, "sending"):
            shown["webhook"] = describe_sending(review.sending)
    return ResultInFull(**shown)


@router.post("results/{id}/decision", response=ResultInFull)
def decide_result(request: ApiRequest, id: str, body: ResultDecision) -> ResultInFull:
    """409 once decided. A correction is `checking` until the validator has passed or refused it."""
    if (body.decision == "correct") != ("value" in body.model_fields_set):
        raise Invalid("Give a value with the decision `correct`, and with no other.", "value")
    if body.decision == "correct":
        decisions.correct(request.auth, id, body.value, body.note)
    else:
        decide = decisions.confirm if body.decision == "confirm" else decisions.reject
        decide(request.auth, id, body.note)
    return get_result(request, id)


@router.delete("results/{id}/second-opinion", response=ResultInFull)
def skip_second_opinion(request: ApiRequest, id: str) -> ResultInFull:
    """Stops waiting for it."""
    reviews.skip_opinion(request.auth, id)
    return get_result(request, id)


@router.post("results/{id}/send-again", response={202: ResultInFull})
def send_result_again(request: ApiRequest, id: str) -> ResultInFull:
    """To the webhook under the same id, and to a next agent that could not be asked."""
    onward.try_again(request.auth, id)
    return get_result(request, id)


@router.get("results/{id}/download")
def download_result(
    request: ApiRequest, id: str, format: Literal["json", "csv"] = "json", table: str | None = None
) -> HttpResponse:
    """`table` is a JSON Pointer, for CSV of a result that has several lists of objects."""
    return downloads.respond(results.access(request.auth, id), format, table)


@router.post("checks/{name}/test-webhook")
def test_outbound_webhook(request: ApiRequest, name: str) -> dict[str, str]:
    """Sends a signed event of the type `check.tested`."""
    return {"detail": sending.try_out(request.auth, checks.access(request.auth, name))}
