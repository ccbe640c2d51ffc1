from datetime import datetime
from typing import Literal

from django.http import HttpResponseBase
from ninja import Query, Router
from pydantic import BaseModel, Field

from agents import agents
from approvals import notifications, requests, rules
from approvals.listing import paged_together
from approvals.models import Approval, Notification, Proposal, Rule
from approvals.proposals import decisions, limits
from approvals.questions import api as questions
from core.api import Body, Page, Paging, paged
from daemon import wire
from orgs.access import ApiRequest
from sessions import files

router = Router(tags=["Approvals"])
router.add_router("", questions.router)


class ProposedWorkOut(BaseModel):
    reason: str
    task: str
    session: str | None = Field(description="The one that proposed it.")
    work_session: str | None = Field(description="The one that its approval started.")


class ApprovalOut(BaseModel):
    id: str
    agent: str
    title: str
    operation: wire.Operation
    suggested_rules: list[dict[str, str]]
    state: Approval.State
    decision: str
    decided_by: str | None
    reason: str
    created_at: datetime
    expires_at: datetime
    proposal: ProposedWorkOut | None = Field(None, description="Set if it is a proposal.")


class DecisionIn(Body):
    decision: Literal["allow_once", "allow_session", "allow_always", "deny"]
    reason: str = Field("", description="With `deny`, the agent is told it.")


def show_proposal(proposal: Proposal) -> ApprovalOut:
    decided = {"allowed": Approval.Decision.ALLOW_ONCE, "denied": Approval.Decision.DENY}
    return ApprovalOut(
        id=proposal.pk,
        agent=proposal.agent.name,
        title=proposal.title,
        operation=wire.Operation(title=proposal.title, tool="propose", input=proposal.task),
        suggested_rules=[],
        state=Approval.State(proposal.state),
        decision=decided.get(proposal.state, ""),
        decided_by=proposal.decided_by.email if proposal.decided_by else None,
        reason=proposal.comment,
        created_at=proposal.created_at,
        expires_at=proposal.expires_at,
        proposal=ProposedWorkOut(
            reason=proposal.reason,
            task=proposal.task,
            session=proposal.session_id,
            work_session=proposal.work_id,
        ),
    )


def show_approval(approval: Approval | Proposal) -> ApprovalOut:
    if isinstance(approval, Proposal):
        return show_proposal(approval)
    return ApprovalOut.model_validate(
        {name: getattr(approval, name) for name in ApprovalOut.model_fields if name != "proposal"}
        | {
            "agent": approval.agent.name,
            "decided_by": approval.decided_by.email if approval.decided_by else None,
        }
    )


@router.get("approvals", response=Page[ApprovalOut])
def list_approvals(
    request: ApiRequest, paging: Query[Paging], state: Approval.State | None = None
) -> Page[ApprovalOut]:
    """The requests and proposals put to people, for agents that the caller edits."""
    asked = Approval.objects.decidable_by(request.auth).filter(automatic=False)
    proposed = Proposal.objects.decidable_by(request.auth)
    wanted = {"state": state} if state else {}
    both = [
        rows.filter(**wanted).select_related("agent", "decided_by") for rows in (asked, proposed)
    ]
    return paged_together(both, paging, show_approval)


@router.get("approvals/{id}", response=ApprovalOut)
def get_approval(request: ApiRequest, id: str) -> ApprovalOut:
    if decisions.is_proposal(id):
        return show_proposal(decisions.access_proposal(request.auth, id))
    return show_approval(requests.access_approval(request.auth, id))


@router.get("approvals/{id}/content")
def get_whole_operation(request: ApiRequest, id: str) -> HttpResponseBase:
    """All of an operation that was too large for its card."""
    return files.respond(requests.access_content(request.auth, id))


@router.post("approvals/{id}/decision", response=ApprovalOut)
def decide(request: ApiRequest, id: str, body: DecisionIn) -> ApprovalOut:
    """409 once decided. `allow_always` also adds the `suggested_rules`.

    For a proposal, `allow_once` and `allow_session` both start its work once, and allow no more.
    """
    if decisions.is_proposal(id):
        return show_proposal(decisions.decide(request.auth, id, body.decision, body.reason))
    return show_approval(requests.decide(request.auth, id, body.decision, body.reason))


class ProposalLimitsIO(Body):
    per_day: int = Field(25, description="Approved ones do not count. 0 switches proposals off.")
    expiry_hours: int = 168


@router.get("agents/{name}/proposal-limits", response=ProposalLimitsIO)
def get_proposal_limits(request: ApiRequest, name: str) -> ProposalLimitsIO:
    found = limits.access_limits(request.auth, agents.access_agent(request.auth, name))
    return ProposalLimitsIO.model_validate(found, from_attributes=True)


@router.patch("agents/{name}/proposal-limits", response=ProposalLimitsIO)
def change_proposal_limits(
    request: ApiRequest, name: str, body: ProposalLimitsIO
) -> ProposalLimitsIO:
    changed = limits.change(request.auth, agents.access_agent(request.auth, name), body.given())
    return ProposalLimitsIO.model_validate(changed, from_attributes=True)


class NotificationOut(BaseModel):
    id: str
    title: str
    text: str
    url: str
    is_read: bool
    created_at: datetime


def show_notification(row: Notification) -> NotificationOut:
    return NotificationOut.model_validate(vars(row) | {"url": notifications.link(row)})


@router.get("notifications", response=Page[NotificationOut])
def list_notifications(request: ApiRequest, paging: Query[Paging]) -> Page[NotificationOut]:
    """What the caller has been told: of failing triggers, held messages and budgets."""
    return paged(Notification.objects.visible_to(request.auth), paging, show_notification)


@router.post("notifications/{id}/read", response={204: None})
def read_notification(request: ApiRequest, id: str) -> None:
    notifications.mark_read(request.auth, id)


class RuleIn(Body):
    effect: Rule.Effect
    subject: Rule.Subject
    pattern: str


class RuleOut(RuleIn):
    id: int


def show_rule(rule: Rule) -> RuleOut:
    return RuleOut.model_validate(rule, from_attributes=True)


@router.get("agents/{name}/rules", response=Page[RuleOut])
def list_rules(request: ApiRequest, name: str, paging: Query[Paging]) -> Page[RuleOut]:
    return paged(
        rules.access_rules(request.auth, agents.access_agent(request.auth, name)), paging, show_rule
    )


@router.post("agents/{name}/rules", response={201: RuleOut})
def set_rule(request: ApiRequest, name: str, body: RuleIn) -> RuleOut:
    """A rule with the same subject and pattern gets the new effect."""
    agent = agents.access_agent(request.auth, name)
    return show_rule(rules.set_rule(request.auth, agent, body.effect, body.subject, body.pattern))


@router.delete("agents/{name}/rules/{int:id}", response={204: None})
def remove_rule(request: ApiRequest, name: str, id: int) -> None:
    rules.remove_rule(request.auth, agents.access_agent(request.auth, name), id)
