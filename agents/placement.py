"""Whose agents may run on a machine or a pool. Its owner decides, or else the admins do."""

from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from agents import machines
from agents.models import RUN_AGENTS, Agent, Machine, Pool, Repository
from core import rows
from core.errors import Forbidden, get_or_refuse
from orgs import audit, grants, hints
from orgs.models import Member

Host = Machine | Pool


def check_owns(member: Member, host: Host) -> None:
    if not host.is_owned_by(member):
        raise Forbidden(f"Only {host.owner_name} can decide what runs on {host.name}.")


def check_may_use(member: Member, host: Host) -> None:
    if isinstance(host, Machine) and host.enrolled_with_id:
        raise Forbidden(f"{host.name} is short-lived. It runs only what its pool gives it.")
    if not type(host).objects.usable_by(member).filter(pk=host.pk).exists():
        raise Forbidden(
            f"You may not run agents on {host.name}. Ask {host.owner_name} to allow it on "
            "its Access tab, or add a machine of your own."
        )


@rows.prepared
def lent_to(user_id: int, machine_id: str) -> QuerySet[Machine, str]:
    held = grants.held_by(user_id, Machine, RUN_AGENTS) | Q(created_by=user_id)
    return Machine.objects.filter(held, pk=machine_id).values_list("pk", flat=True)


@rows.prepared
def members_with(org_id: int, user_id: int) -> QuerySet[Member]:
    return Member.objects.filter(org=org_id, user=user_id)


def still_holds(machine: Machine, placed_by: int | None) -> bool:
    """Whether whoever put something on the machine may still use it.

    On the organisation's machines, its admins inherit from one who has left.
    """
    is_organisations = machine.created_by_id is None
    for member in members_with(machine.org_id, placed_by or 0):
        if is_organisations and member.is_admin:
            return True
        return member.may_act and bool(lent_to(member.user_id, machine.pk))
    return is_organisations


def check_may_bring(member: Member, repository: Repository, host: Host) -> None:
    """The daemon fetches outside the sandbox, with the repository's credential or its own."""
    if not repository.is_managed_by(member):
        raise Forbidden(
            f"Only an admin, or whoever added {repository.name}, can bring it to a machine."
        )
    if repository.is_path:
        lent = [m for m in host.members if not m.enrolled_with_id] if isinstance(host, Pool) else []
        if other := next((each for each in [host, *lent] if not each.is_owned_by(member)), None):
            raise Forbidden(f"Only {other.owner_name} can hand out a folder of {other.name}.")
    if repository.credential_kind == Repository.Credential.MACHINE:
        check_may_use(member, host)


def place(member: Member, agent: Agent) -> None:
    """For an agent that is new, or has just been given another machine or pool."""
    check_may_use(member, agent.host)
    for checkout in agent.checkouts.filter(repository__removed_at=None):
        check_may_bring(member, checkout.repository, agent.host)
    agent.placed_by, agent.evicted = member.user, False


def allowed(host: Host) -> grants.Holders:
    return grants.listed(type(host), [host.pk])[host.pk, host.USE]


@transaction.atomic
def allow(member: Member, host: Host, wanted: grants.Holders) -> None:
    """Whoever loses the permission here also loses the agents that they put there."""
    check_owns(member, host)
    before = set(grants.holders(host.USE, host, host.org_id))
    if change := grants.assign(member, host.USE, host, wanted, "people"):
        audit.record(member, f"{host.kind}.access_changed", host.name, run_agents=change)
        hints.changed(host.org_id, host.kind)
    lost = before - set(grants.holders(host.USE, host, host.org_id))
    for loser in Member.objects.visible_to(member).filter(user__in=lost):
        if not host.is_owned_by(loser):
            for agent in hosted(host).filter(placed_by=loser.user):
                set_evicted(member, host, agent.name, evicted=True)


def hosted(host: Host) -> Any:
    """Its owner sees the name of every agent on it, hidden ones too."""
    return host.agents.filter(removed_at=None).select_related("placed_by").order_by("name")


@transaction.atomic
def set_evicted(member: Member, host: Host, name: str, *, evicted: bool) -> None:
    """An evicted agent starts no turn, and the sweep stops those that it is running."""
    check_owns(member, host)
    agent = get_or_refuse(hosted(host), name=name)
    if agent.evicted != evicted:
        agent.evicted = evicted
        agent.save(update_fields=["evicted"])
        action = f"{host.kind}.agent_{'evicted' if evicted else 'allowed'}"
        audit.record(member, action, host.name, agent=agent.name)
        hints.changed(host.org_id, "agent")
        machines.stir(host)


@transaction.atomic
def give_to_organisation(member: Member, host: Host) -> None:
    check_owns(member, host)
    if changes := audit.assign(host, {"created_by": None}):
        host.save(update_fields=["created_by"])
        if isinstance(host, Pool):
            host.machines.exclude(enrolled_with=None).update(created_by=None)
        audit.record(member, f"{host.kind}.access_changed", host.name, owner=changes["created_by"])
        hints.changed(host.org_id, host.kind)


def disconnect_machines_of(instance: Member, **signal: Any) -> None:
    """Someone who has left must not go on getting prompts and secrets on their laptop."""
    for machine in Machine.objects.visible_to(instance).filter(created_by=instance.user_id):
        machine.created_by = None
        machines.revoke_token(machine)
        why = f"Its owner {instance.user.email} left."
        audit.record_as("system", instance.org, "machine.token_revoked", machine.name, reason=why)
