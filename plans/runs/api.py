from datetime import datetime
from typing import Any, Literal

from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from approvals.api import ApprovalOut, show_approval
from core.api import Body, Page, Paging, paged
from core.errors import get_or_refuse
from core.http import LongPoll, answer_again_later
from daemon.wire.plans import Command, Ran
from orgs.access import ApiRequest
from plans import plans
from plans.runs import progress, records, runs, script
from plans.runs.models import PlanRun, RunGroup
from sessions.api import MAX_WAIT_SECONDS

router = Router(tags=["Plans"])
Verdict = Literal["pass", "fail", "not run", "none"]


class RunChange(Body):
    hitl: PlanRun.Hitl = PlanRun.Hitl.HARD
    max_tokens: int | None = Field(None, description="At this many it pauses. Null for no cap.")
    parallel: int = Field(1, description="How many groups may be under way at once.")
    max_tries: int = Field(3, description="How many turns an agent gets to make a group pass.")


class NewRun(RunChange):
    agent: str
    budget: PlanRun.Budget = PlanRun.Budget.CONSERVATIVE
    testing: PlanRun.Testing = PlanRun.Testing.TESTS_AND_GATE
    first_group: int = Field(1, description="After 1, it goes on from the last run's branch.")
    new_branch: bool = Field(False, description="From the base branch, whatever the first group.")


class GoOn(Body):
    agent_resolves: bool = Field(False, description="Else a conflict is taken to be resolved.")


class TryAgain(Body):
    afresh: bool = Field(False, description="In a new session and worktree.")


class PlanRunSummary(BaseModel):
    id: str
    plan: str
    agent: str
    repository: str
    branch: str
    commit: str = Field(description="The last that it pushed.")
    budget: PlanRun.Budget
    hitl: PlanRun.Hitl
    testing: PlanRun.Testing
    first_group: int
    parallel: int
    max_tries: int
    max_tokens: int | None
    state: PlanRun.State
    cause: PlanRun.Cause | Literal[""] = Field(description="Why it is paused, or has failed.")
    detail: str
    halted_at: int | None = Field(description="The group that `cause` is about.")
    version: int = Field(description="Pass as `after` to wait for the next change.")
    url: str
    started_by: str | None
    created_at: datetime
    updated_at: datetime


class RunGroupOut(BaseModel):
    number: int
    title: str
    needs: list[int]
    phase: str
    state: RunGroup.State
    session: str | None
    tries: int
    estimated_tokens: int
    tokens: int
    commands: list[Command]
    results: list[Ran] = Field(description="Of the last time that they ran.")
    tests: Verdict
    acceptance: Verdict
    commit: str
    files: list[str] = Field(description="What it changed on the run's branch.")
    conflicts: list[str]
    handoff: str
    handoff_data: dict[str, Any] | None = Field(description="The same, in parts.")


class PlanRunOut(PlanRunSummary):
    waiting: str = Field(description="Why it gets no further just now, although it is running.")
    tokens: int
    card: ApprovalOut | None = Field(description="The approval that it is paused for.")
    sessions: list[str] = Field(description="Those of the groups that are under way.")
    state_file: dict[str, Any] = Field(description="What `.ai-harness/state.json` would hold.")
    groups: list[RunGroupOut]


class RunFilters(Paging):
    state: PlanRun.State | None = None


class RunPoll(Schema):
    after: int = Field(0, ge=0, le=2**31 - 1)
    wait: float = Field(0, ge=0, allow_inf_nan=False)


def summary(run: PlanRun) -> PlanRunSummary:
    named = {name: getattr(run, name).name for name in ("plan", "agent", "repository")}
    named |= {"url": run.org.public_url("plan-run", run.pk)}
    named |= {"started_by": run.started_by.email if run.started_by else None}
    plain = {name: getattr(run, name) for name in PlanRunSummary.model_fields.keys() - named}
    return PlanRunSummary(**plain, **named)


def show_group(group: RunGroup) -> RunGroupOut:
    plain = {name: getattr(group, name) for name in RunGroupOut.model_fields.keys() - {"session"}}
    return RunGroupOut(**plain, session=group.session_id)


def show(run: PlanRun) -> PlanRunOut:
    groups = list(run.groups.defer("sliced"))
    under_way = [group for group in groups if group.state not in RunGroup.OVER]
    return PlanRunOut(
        **dict(summary(run)),
        waiting=progress.why_waiting(run),
        tokens=sum(group.tokens for group in groups),
        card=show_approval(run.card) if run.card and run.card.state == "pending" else None,
        sessions=[group.session_id for group in under_way if group.session_id],
        state_file=script.state_file(run, groups),
        groups=[show_group(group) for group in groups],
    )


@router.get("plan-runs", response=Page[PlanRunSummary])
def list_plan_runs(request: ApiRequest, query: Query[RunFilters]) -> Page[PlanRunSummary]:
    """Those of the agents that the caller edits."""
    wanted = {"state": query.state} if query.state else {}
    return paged(runs.listed(request.auth).filter(**wanted), query, summary)


@router.get("plans/{name}/runs", response=Page[PlanRunSummary])
def list_runs_of_plan(
    request: ApiRequest, name: str, query: Query[RunFilters]
) -> Page[PlanRunSummary]:
    wanted = {"state": query.state} if query.state else {}
    rows = runs.listed(request.auth).filter(plan=plans.access(request.auth, name), **wanted)
    return paged(rows, query, summary)


@router.post("plans/{name}/runs", response={201: PlanRunOut})
def start_plan_run(request: ApiRequest, name: str, body: NewRun) -> PlanRunOut:
    plan = plans.access(request.auth, name)
    return show(runs.start(request.auth, plan, body.model_dump(mode="json")))


@router.get("plan-runs/{id}", response=PlanRunOut)
def get_plan_run(request: ApiRequest, id: str, query: Query[RunPoll]) -> PlanRunOut:
    """Waits while its `version` is no higher than `after`."""
    run = runs.access(request.auth, id)
    if run.version <= query.after and (seconds := min(query.wait, MAX_WAIT_SECONDS)):
        has_changed = PlanRun.objects.filter(pk=id, version__gt=query.after).exists
        answer_again_later(request, LongPoll(records.topic(id), seconds, has_changed))
    return show(run)


@router.get("plan-runs/{id}/groups/{int:number}", response=RunGroupOut)
def get_run_group(request: ApiRequest, id: str, number: int) -> RunGroupOut:
    return show_group(get_or_refuse(runs.access(request.auth, id).groups.all(), number=number))


@router.patch("plan-runs/{id}", response=PlanRunOut)
def change_plan_run(request: ApiRequest, id: str, body: RunChange) -> PlanRunOut:
    values = body.model_dump(mode="json", exclude_unset=True)
    return show(runs.change(request.auth, runs.access(request.auth, id), values))


@router.post("plan-runs/{id}/resume", response=PlanRunOut)
def resume_plan_run(request: ApiRequest, id: str, body: GoOn | None = None) -> PlanRunOut:
    """After a pause or a stop. Commands are approved only on their card."""
    run = runs.access(request.auth, id)
    return show(runs.go_on(request.auth, run, agent_resolves=bool(body and body.agent_resolves)))


@router.post("plan-runs/{id}/retry", response=PlanRunOut)
def retry_plan_run(request: ApiRequest, id: str, body: TryAgain | None = None) -> PlanRunOut:
    run = runs.access(request.auth, id)
    return show(runs.try_again(request.auth, run, afresh=bool(body and body.afresh)))


@router.post("plan-runs/{id}/stop", response=PlanRunOut)
def stop_plan_run(request: ApiRequest, id: str) -> PlanRunOut:
    return show(runs.stop(request.auth, runs.access(request.auth, id)))


@router.delete("plan-runs/{id}", response={204: None})
def delete_plan_run(request: ApiRequest, id: str) -> None:
    runs.delete(request.auth, runs.access(request.auth, id))
