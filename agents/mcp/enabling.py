"""Giving a server's tools to an agent, each set to allow, ask or deny."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import F

from agents import named
from agents.mcp import upstream
from agents.mcp.models import Effect, Enablement, McpServer, McpTool, effect_of
from agents.models import Agent
from core.errors import Conflict, Forbidden, Invalid, get_or_refuse
from core.ids import new_id
from orgs import audit, hints
from orgs.models import Member


@dataclass
class Setting:
    tool: McpTool
    effect: str
    is_new: bool  # No editor has chosen for it yet.


def settings_of(enablement: Enablement) -> list[Setting]:
    choices, tools = enablement.choices, enablement.server.tools.all()
    return [Setting(tool, effect_of(tool, choices), tool.name not in choices) for tool in tools]


def enablements_of(agent: Agent) -> Any:
    rows = (
        Enablement.objects.filter(agent=agent)
        .select_related("server__machine")
        .prefetch_related("server__tools")
    )
    return rows.order_by("server__name")


def may_enable(member: Member, server: McpServer) -> bool:
    return McpServer.objects.enablable_by(member).filter(pk=server.pk).exists()


def check_may_enable(member: Member, server: McpServer, wish: str) -> None:
    if not may_enable(member, server):
        raise Forbidden(f"You may not {wish}. Its managers allow that on its Access tab.")


def access_server_of(member: Member, agent: Agent, name: str) -> McpServer:
    """An agent's editors see what it has, even where the server is otherwise hidden from them."""
    named.check_manages(member, agent)
    own = McpServer.objects.filter(pk__in=Enablement.objects.filter(agent=agent).values("server"))
    server: McpServer = get_or_refuse(McpServer.objects.visible_to(member) | own, name=name)
    return server


@transaction.atomic
def enable(
    member: Member, agent: Agent, server: McpServer, effects: Mapping[str, str]
) -> Enablement:
    """Enables the server if it is not yet, with the defaults for tools that are left out."""
    named.check_manages(member, agent)
    enablement = Enablement.objects.select_for_update().filter(agent=agent, server=server).first()
    tools = {tool.name: tool for tool in server.tools.all()}
    if is_new := enablement is None:
        check_may_enable(member, server, f"enable {server.name}")
        if server.listed_at is None:
            raise Conflict(f"The tools of {server.name} are not known yet. Test it first.")
        effects = {name: tool.default_effect for name, tool in tools.items()} | dict(effects)
    enablement = enablement or Enablement(agent=agent, server=server, enabled_by=member.user)
    if unknown := sorted(effects.keys() - tools.keys()):
        raise Invalid(f"{server.name} has no tool {unknown[0][:100]}.", "tools")
    before = {name: effect_of(tools[name], enablement.choices) for name in effects}
    changed = {name: effect for name, effect in effects.items() if effect != before[name]}
    # Between ask and allow any editor may choose, since they decide its cards anyway.
    if opened := [name for name in changed if before[name] == Effect.DENY]:
        check_may_enable(member, server, f"give an agent more tools of {server.name}")
    for name, effect in effects.items():
        grant = new_id() if before[name] == Effect.DENY else enablement.choices[name]["grant"]
        choice = {"effect": effect, "read_only": tools[name].read_only, "grant": grant}
        enablement.choices[name] = choice
    enablement.save()
    if is_new or changed:
        action = "agent.mcp_server_enabled" if is_new else "agent.mcp_tools_changed"
        audit.record(member, action, agent.name, server=server.name, tools=changed)
    # Between allow and ask the list stays the same, and the runtime need not start again.
    announce(server, [agent.pk] if opened or Effect.DENY in changed.values() else [])
    return enablement


@transaction.atomic
def enable_ahead(
    member: Member, agent: Agent, server: McpServer, effects: Mapping[str, str]
) -> None:
    """For a server that has yet to list its tools. Those that are not named here will be denied."""
    named.check_manages(member, agent)
    check_may_enable(member, server, f"enable {server.name}")
    where = {"agent": agent, "server": server}
    enablement, is_new = Enablement.objects.get_or_create({"enabled_by": member.user}, **where)
    for name, effect in effects.items():
        enablement.choices[name] = {"effect": effect, "read_only": False, "grant": new_id()}
    enablement.save()
    action = "agent.mcp_server_enabled" if is_new else "agent.mcp_tools_changed"
    audit.record(member, action, agent.name, server=server.name, tools=dict(effects))
    announce(server, [agent.pk])


def allow_tool(member: Member, agent: Agent, server_id: str, tool: str) -> None:
    """For “Always allow” on a card, which must not bring back what was taken away meanwhile."""
    enablement = Enablement.objects.filter(agent=agent, server=server_id).first()
    found = McpTool.objects.filter(server=server_id, name=tool).first()
    if enablement and found and effect_of(found, enablement.choices) == Effect.ASK:
        enable(member, agent, enablement.server, {tool: Effect.ALLOW})


@transaction.atomic
def disable(member: Member, agent: Agent, server: McpServer) -> None:
    """Either side can end it: the agent's editors, or the server's managers."""
    if not server.is_managed_by(member):
        named.check_manages(member, agent)
    for enablement in Enablement.objects.filter(agent=agent, server=server):
        withdraw(member, enablement)


def withdraw(member: Member, enablement: Enablement) -> None:
    server, agent = enablement.server, enablement.agent
    enablement.delete()
    audit.record(member, "agent.mcp_server_disabled", agent.name, server=server.name)
    announce(server, [agent.pk])
    if not server.enablements.exists():
        transaction.on_commit(lambda: upstream.stop(server))


def announce(server: McpServer, agent_ids: Any) -> None:
    """A runtime reads its tools once, so these agents' runtimes start again for their next turn."""
    Agent.objects.filter(pk__in=agent_ids).update(tools_revision=F("tools_revision") + 1)
    hints.changed(server.org_id, "mcp")


def agents_with(member: Member, server: McpServer) -> Any:
    """Its managers see the name of every agent that has it, hidden ones too."""
    present = Agent.objects.present_in(server.org_id).filter(enablements__server=server)
    shown = present if server.is_managed_by(member) else present.visible_to(member)
    return shown.order_by("name")


def offered_to(agent_id: str) -> list[McpTool]:
    given = dict(Enablement.objects.filter(agent=agent_id).values_list("server", "choices"))
    if not given:
        return []
    tools = McpTool.objects.filter(server__in=given).select_related("server").order_by("alias")
    return [tool for tool in tools if effect_of(tool, given[tool.server_id]) != Effect.DENY]
