"""An agent's permissions: who sees, edits and uses it, where, and what it may reach."""

from dataclasses import dataclass
from typing import Any, Literal

from django.db import transaction
from django.db.models import Q
from pydantic import Field

from agents import named, placement
from agents.models import EDIT, SEE, USE, Agent, PlaceKind, Repository
from core import rows
from core.api import Body
from core.errors import Forbidden, Invalid
from orgs import audit, grants, hints
from orgs.grants import Holders
from orgs.models import Group, Member

PERMISSIONS = {"see": SEE, "edit": EDIT, "use": USE}
Level = Literal["read", "write"]


class Agents(Body):
    any: bool = Field(False, description="Every agent of the organisation, later ones too.")
    agents: list[str] = []


class Access(Body):
    """A part that is left out stays as it is."""

    see: Holders = Holders()
    edit: Holders = Field(Holders(), description="They also decide its approvals.")
    use: Holders = Holders()
    places: list[PlaceKind] = Field([], description="The kinds of place that it may work in.")
    repositories: dict[str, Level] = Field({}, description="Those it may check out on demand.")
    callers: Agents = Field(Agents(), description="The agents that may call it.")
    callees: Agents = Field(Agents(), description="The agents that it may call.")


def describe(member: Member, agent: Agent) -> Access:
    """Agents that the member cannot see are left out, here and when they make a change."""
    given, visible = grants.listed(Agent, [agent.pk]), Agent.objects.visible_to(member)
    parts: dict[str, Any] = {part: given[agent.pk, name] for part, name in PERMISSIONS.items()}
    for part in ("callers", "callees"):
        names = getattr(agent, part).filter(pk__in=visible).values_list("name", flat=True)
        parts[part] = Agents(any=getattr(agent, f"any_{part}"), agents=sorted(names))
    return Access(places=agent.places, repositories=repository_levels(agent), **parts)


def repository_levels(agent: Agent) -> dict[str, Level]:
    given = agent.checkouts.filter(repository__removed_at=None).order_by("repository__name")
    pairs = given.values_list("repository__name", "may_push")
    return {name: "write" if may_push else "read" for name, may_push in pairs}


def open_to_everyone(member: Member, agent: Agent) -> None:
    for permission in (SEE, USE):
        grants.assign(member, permission, agent, Holders(groups=[Group.EVERYONE]), "name")


@transaction.atomic
def change(member: Member, agent: Agent, wanted: Access) -> None:
    named.check_manages(member, agent)
    named.lock(agent)
    parts = wanted.model_fields_set
    changes: dict[str, Any] = {}
    if "places" in parts:
        kinds = [kind for kind in PlaceKind.values if kind in wanted.places]
        changes |= audit.assign(agent, {"places": kinds})
    if "repositories" in parts:
        changes["repositories"] = assign_repositories(member, agent, wanted.repositories)
    for part in sorted(parts & {"callers", "callees"}):
        changes |= assign_agents(member, agent, part, getattr(wanted, part))
    for part in sorted(parts & PERMISSIONS.keys()):
        changes[part] = assign(member, agent, PERMISSIONS[part], getattr(wanted, part), part)
    agent.save()
    if changes := {name: change for name, change in changes.items() if change}:
        audit.record(member, "agent.access_changed", agent.name, **changes)
        hints.changed(agent.org_id, "agent")


def assign(member: Member, agent: Agent, permission: str, wanted: Holders, field: str) -> Any:
    change = grants.assign(member, permission, agent, wanted, field)
    if permission == EDIT and change:
        # The editors of an agent in an external place read its sessions.
        hints.changed(agent.org_id, "access")
    if permission == EDIT and not agent.editors().exists():
        raise Invalid(
            "Keep at least one editor who is not a viewer: editors decide the agent's approvals.",
            field,
        )
    return change


def assign_repositories(member: Member, agent: Agent, wanted: dict[str, Level]) -> Any:
    before = repository_levels(agent)
    agent.checkouts.exclude(repository__name__in=wanted).delete()
    for name, level in wanted.items():
        repository = Repository.objects.visible_to(member).filter(name=name).first()
        if repository is None:
            raise Invalid(f"There is no repository {name[:100]}.", "repositories")
        if before.get(name) not in (level, "write"):  # Any editor may narrow.
            placement.check_may_bring(member, repository, agent.host)
        values = {"may_push": level == "write"}
        agent.checkouts.update_or_create(repository=repository, defaults=values)
        agent.may_have_tokens |= bool(repository.connection)
    return {"from": before, "to": wanted} if before != wanted else None


def assign_agents(member: Member, agent: Agent, part: str, wanted: Agents) -> dict[str, Any]:
    visible, linked = Agent.objects.visible_to(member), getattr(agent, part)
    chosen = list(visible.filter(name__in=wanted.agents))
    if unknown := sorted(set(wanted.agents) - {other.name for other in chosen}):
        raise Invalid(f"There is no agent {unknown[0][:100]}.", part)
    present = list(linked.filter(pk__in=visible))
    linked.remove(*present)
    linked.add(*chosen)
    before, after = (sorted(other.name for other in some) for some in (present, chosen))
    listed = {part: {"from": before, "to": after}} if before != after else {}
    return listed | audit.assign(agent, {f"any_{part}": wanted.any})


@transaction.atomic
def allow_call(member: Member, caller: Agent, callee: Agent) -> None:
    """Agrees for whichever of the two the member manages."""
    if caller == callee:
        raise Invalid("Choose two different agents.", "callee")
    sides = ((caller, "callees", callee), (callee, "callers", caller))
    managed = [side for side in sides if side[0].is_managed_by(member)]
    if not managed:
        raise Forbidden(f"Only an editor of {caller.name} or {callee.name}, or an admin, can.")
    for agent, part, other in managed:
        named.lock(agent)
        wanted = getattr(describe(member, agent), part)
        if not wanted.any:
            wanted.agents.append(other.name)
            change(member, agent, Access.model_validate({part: wanted}))


@rows.prepared
def usable_among(user_id: int, agent_id: str) -> Any:
    held = grants.held_by(user_id, Agent, USE)
    return Agent.objects.filter(held, pk=agent_id).values_list("pk", flat=True)


def may_use(member: Member, agent: Agent) -> bool:
    return member.may_act and bool(usable_among(member.user_id, agent.pk))


def callees(caller: Agent) -> list[Agent]:
    """Those that its editors have let it call. Any other may be hidden from them."""
    present = Agent.objects.present_in(caller.org_id).order_by("name")
    return list(present if caller.any_callees else present.filter(pk__in=caller.callees.all()))


def call_refusal(caller: Agent, callee: Agent) -> str:
    """Why one agent may not wake another, or "". The editors of both must have agreed."""
    may_call = caller.any_callees or caller.callees.filter(pk=callee.pk).exists()
    takes_calls = callee.any_callers or callee.callers.filter(pk=caller.pk).exists()
    return refusal(caller, callee, may_call, takes_calls)


def refusal(caller: Agent, callee: Agent, may_call: bool, takes_calls: bool) -> str:
    if not may_call:
        return f"{caller.name} may not call {callee.name}"
    return "" if takes_calls else f"{callee.name} takes no calls from {caller.name}"


@dataclass
class Rights:
    """Each says why the member has that right, and is empty if they lack it."""

    member: Member
    see: str
    edit: str
    use: str
    manage: str


def explain(member: Member, access: Access) -> list[Rights]:
    found = []
    for person, groups in grants.members_with_groups(member):
        see, edit, use = (grants.why_held(person, groups, getattr(access, p)) for p in PERMISSIONS)
        as_admin = f"As {person.role}" if person.is_admin else ""
        see = see or (edit and "Named to edit") or (use and "Named to use") or as_admin
        edit, use = (edit, use) if person.may_act else ("", "")
        found.append(Rights(person, see, edit, use, manage=edit or as_admin))
    return found


@dataclass
class Link:
    """Between an agent and another. Each says why that call is refused, and is empty if not."""

    other: Agent
    outgoing: str
    incoming: str


def explain_calls(member: Member, agent: Agent) -> list[Link]:
    """For each agent with which either side has allowed a call."""
    own = Q(from_agent=agent) | Q(to_agent=agent)
    callees, callers = (
        set(field.through.objects.filter(own).values_list("from_agent", "to_agent"))
        for field in (Agent.callees, Agent.callers)
    )

    def halves(caller: Agent, callee: Agent) -> tuple[bool, bool]:
        may_call = caller.any_callees or (caller.pk, callee.pk) in callees
        return may_call, callee.any_callers or (callee.pk, caller.pk) in callers

    links = []
    for other in Agent.objects.visible_to(member).order_by("name"):
        out, back = halves(agent, other), halves(other, agent)
        if any(out + back) and (other != agent or all(out)):
            links.append(Link(other, refusal(agent, other, *out), refusal(other, agent, *back)))
    return links
