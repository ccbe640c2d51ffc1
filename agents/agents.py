"""Creating, changing and removing agents."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import transaction

from agents import machines, named, permissions, placement
from agents.models import EDIT, SCRIPT_RUNTIME, Agent
from core.errors import Invalid, get_or_refuse
from orgs import audit, grants
from orgs.access import check_may_act
from orgs.models import Member

# For upper layers. Called once a change to what an agent runs on has been committed.
runtime_hooks: dict[str, Callable[[Agent], None]] = {}


def access_agent(member: Member, name: str) -> Agent:
    rows = Agent.objects.visible_to(member).select_related("machine", "pool", "repository")
    agent: Agent = get_or_refuse(rows, name=name)
    return agent


def access_managed(member: Member, name: str) -> Agent:
    agent = access_agent(member, name)
    named.check_manages(member, agent)
    return agent


@transaction.atomic
def create_agent(member: Member, values: dict[str, Any]) -> Agent:
    check_may_act(member, "create an agent")
    values["editors"] = [member.user.email, *values.get("editors", [])]
    agent = store(member, Agent(org=member.org, created_by=member.user), values)
    permissions.open_to_everyone(member, agent)
    return agent


@transaction.atomic
def update_agent(member: Member, agent: Agent, values: dict[str, Any]) -> Agent:
    named.check_manages(member, agent)
    named.lock(agent)
    return store(member, agent, values)


def store(member: Member, agent: Agent, values: dict[str, Any]) -> Agent:
    editors = values.pop("editors", None)
    if values.get("fallback_runtime", agent.fallback_runtime) != agent.fallback_runtime:
        values.setdefault("fallback_model", "")  # It belonged to the runtime chosen before.
    choose_host(agent, values)
    secret_changes = named.assign_secrets(agent, values.pop("secrets", {}))
    changes = audit.assign(agent, values) | {"secrets": secret_changes}
    named.check_variables(agent.variables, "variables")
    has_moved = bool(changes.keys() & {"machine", "pool"})
    if has_moved:
        placement.place(member, agent)
    if agent.repository and (has_moved or "repository" in changes):
        placement.check_may_bring(member, agent.repository, agent.host)
    if has_moved or changes.keys() & {"runtime", "command"}:
        check_runtime(agent)
    if has_moved or changes.keys() & {"fallback_runtime", "fallback_model"}:
        check_fallback(agent)
    named.save(member, agent, changes)
    if editors is not None:
        set_editors(member, agent, editors)
    if changes.keys() & {"runtime", "model", "fallback_runtime", "fallback_model"}:
        for hook in runtime_hooks.values():
            transaction.on_commit(partial(hook, agent))
    machines.stir(agent.host)  # Queued turns may now be free to start.
    return agent


def choose_host(agent: Agent, values: dict[str, Any]) -> None:
    """Giving a machine takes it off its pool, and the other way round."""
    if values.get("machine") and values.get("pool"):
        raise Invalid("Give a machine or a pool, not both.", "pool")
    if values.get("machine"):
        values["pool"] = None
        values.setdefault("labels", [])
    elif values.get("pool"):
        values["machine"] = None
    if not values.get("pool", agent.pool_id):
        if not values.get("machine", agent.machine_id):
            raise Invalid("Give the machine or the pool that it is to run on.", "machine")
        if values.get("labels"):
            raise Invalid("Labels choose among a pool's machines. Put it on a pool.", "labels")


def set_editors(member: Member, agent: Agent, emails: list[str]) -> None:
    """Those who are named in person. Groups that edit it stay."""
    wanted = grants.listed(Agent, [agent.pk])[agent.pk, EDIT]
    wanted.people = emails
    if change := permissions.assign(member, agent, EDIT, wanted, "editors"):
        audit.record(member, "agent.access_changed", agent.name, edit=change)


def check_runtime(agent: Agent) -> None:
    if agent.runtime == SCRIPT_RUNTIME and not agent.command.strip():
        raise Invalid("The script runtime needs a command to run.", "command")
    check_offered(agent, "runtime")


def check_fallback(agent: Agent) -> None:
    if not agent.fallback_runtime:
        if agent.fallback_model:
            raise Invalid("Choose the runtime that this model belongs to.", "fallback_runtime")
    elif agent.fallback_runtime == SCRIPT_RUNTIME:
        raise Invalid("A script cannot go on with a conversation.", "fallback_runtime")
    elif (agent.fallback_runtime, agent.fallback_model) == (agent.runtime, agent.model):
        raise Invalid("Choose another runtime, or another model of this one.", "fallback_runtime")
    else:
        check_offered(agent, "fallback_runtime")


def check_offered(agent: Agent, field: str) -> None:
    # An offline machine may have gained the runtime since it last reported, and a pool may be
    # about to get a machine that has it.
    machine = agent.machine
    offered = [info.name for info in machine.report.runtimes] if machine else []
    if machine and machine.online and offered and getattr(agent, field) not in offered:
        raise Invalid(
            f"{machine.name} has no runtime of that name. It has: {', '.join(offered)}.", field
        )


@transaction.atomic
def remove_agent(member: Member, agent: Agent) -> None:
    """Its transcripts stay readable. The sweep ends its open turns."""
    named.check_manages(member, agent)
    named.remove(member, agent)
    machines.stir(agent.host)
