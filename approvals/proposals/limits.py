"""How many proposals an agent may make in a day, and how long each waits."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agents import named
from agents.models import Agent
from approvals.models import Proposal, ProposalLimits
from core.errors import Conflict, check_fields
from orgs import audit, hints
from orgs.models import Member


def of(agent: Agent) -> ProposalLimits:
    return ProposalLimits.objects.filter(agent=agent).first() or ProposalLimits(agent=agent)


def access_limits(member: Member, agent: Agent) -> ProposalLimits:
    named.check_manages(member, agent)
    return of(agent)


@transaction.atomic
def change(member: Member, agent: Agent, values: dict[str, int]) -> ProposalLimits:
    named.lock(agent)
    limits = access_limits(member, agent)
    changes = {
        name: {"from": getattr(limits, name), "to": value}
        for name, value in values.items()
        if getattr(limits, name) != value
    }
    if changes:
        vars(limits).update(values)
        check_fields(limits)
        limits.save()
        audit.record(member, "agent.proposal_limits_changed", agent.name, **changes)
        hints.changed(agent.org_id, "agent")
    return limits


def check_room(limits: ProposalLimits) -> None:
    """The cap is against noise, so what the editors approved does not count."""
    since = timezone.now() - timedelta(days=1)
    recent = Proposal.objects.filter(agent=limits.agent_id, created_at__gt=since)
    if not limits.per_day:
        raise Conflict("Your editors have switched proposals off.")
    if recent.exclude(state=Proposal.State.ALLOWED).count() >= limits.per_day:
        raise Conflict(
            f"You have reached your limit of {limits.per_day} proposals a day, so this one was "
            "not made. Say in your answer what you would have proposed."
        )
