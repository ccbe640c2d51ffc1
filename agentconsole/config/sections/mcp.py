"""MCP servers, and the agents that have them."""

from agentconsole.config.secrets import Secrets
from agentconsole.config.section import (
    AGENTS,
    LAST,
    RESOURCES,
    Applying,
    ListPart,
    Part,
    Section,
    Values,
    fields_of,
    referring,
)
from agentconsole.config.sections.people import Names, holders_of, names_of, whoever_applies
from agents import machines, named
from agents.mcp import enabling, servers
from agents.mcp.api import McpEffects, McpServerFields
from agents.mcp.models import Effect, Enablement, McpServer, effect_of
from agents.models import Agent
from core.api import Body
from orgs.grants import Holders
from orgs.models import Group, Member

CLIENT_SECRET = "client_secret"
FOR_OVERSEERS = ("url", "command", "args", "client_id", "scopes", "secrets")


class ServerEntry(McpServerFields):
    name: str
    secrets: Secrets = {}


class ServerAccess(Body):
    see: Holders = Holders(groups=[Group.EVERYONE])
    enable: Holders = Holders()


class Enabled(McpEffects):
    server: str


def show(member: Member, server: McpServer) -> Values:
    names = server.secret_names + [CLIENT_SECRET] * bool(server.client_secret)
    machine = server.machine and server.machine.name
    values = fields_of(server, ServerEntry, machine=machine, secrets=names)
    hidden = () if server.is_overseen_by(member) else FOR_OVERSEERS
    return {key: value for key, value in values.items() if key not in hidden}


def save(applying: Applying, server: McpServer | None, values: Values) -> McpServer:
    member = applying.member
    if values.get("machine"):
        with referring("machine", values["machine"]):
            values["machine"] = machines.access_machine(member, values["machine"])
    if CLIENT_SECRET in values.get("secrets", ()):
        values[CLIENT_SECRET] = values["secrets"].pop(CLIENT_SECRET)
    values["awaited"] = applying.awaited
    if server is None:
        return servers.create_server(member, values)
    return servers.update_server(member, server, values)


def change_access(applying: Applying, server: McpServer, values: Values) -> None:
    servers.change_access(applying.member, server, servers.Access.model_validate(values))


def effects_of(enablement: Enablement) -> dict[str, str]:
    """Those that somebody has chosen. Any other tool is denied."""
    choices, server = enablement.choices, enablement.server
    if server.listed_at is None:
        return {name: choices[name]["effect"] for name in sorted(choices)}
    tools = {tool.name: tool for tool in server.tools.all()}
    return {name: effect_of(tools[name], choices) for name in sorted(tools.keys() & choices.keys())}


def show_enabled(member: Member, agent: Agent) -> list[Values]:
    named.check_manages(member, agent)
    enablements = sorted(enabling.enablements_of(agent), key=lambda each: each.server.name)
    return [{"server": each.server.name, "tools": effects_of(each)} for each in enablements]


def server_of(member: Member, agent: Agent, item: Values) -> McpServer:
    with referring("server", item["server"]):
        return enabling.access_server_of(member, agent, item["server"])


def enable(applying: Applying, agent: Agent, item: Values) -> None:
    member, wanted = applying.member, item.get("tools", {})
    server = server_of(member, agent, item)
    enablement = Enablement.objects.filter(agent=agent, server=server).first()
    before = effects_of(enablement) if enablement else {}
    if applying.exact:
        known = before if enablement else [tool.name for tool in server.tools.all()]
        wanted = dict.fromkeys(known, Effect.DENY.value) | wanted
    effects = {name: effect for name, effect in wanted.items() if before.get(name) != effect}
    if enablement and not effects:
        return
    if server.listed_at:
        enabling.enable(member, agent, server, effects)
        return
    enabling.enable_ahead(member, agent, server, effects)
    applying.notes.append(
        f"{server.name} has yet to list its tools. {agent.name} will get only those that are named."
    )


SECTIONS = [
    Section(
        key="mcp_servers",
        noun="MCP server",
        order=RESOURCES + 10,
        entry=ServerEntry,
        rows=McpServer.objects.visible_to,
        show=show,
        save=save,
    ),
    ListPart(
        of="agents",
        key="mcp_servers",
        order=AGENTS + 50,
        entry=Enabled,
        identity=("server",),
        show=show_enabled,
        save=enable,
        remove=lambda applying, agent, item: enabling.disable(
            applying.member, agent, server_of(applying.member, agent, item)
        ),
    ),
    Part(
        of="mcp_servers",
        key="access",
        order=RESOURCES + 11,
        shape=ServerAccess,
        show=lambda member, server: servers.access_of(server).model_dump(exclude={"manage"}),
        save=change_access,
    ),
    Part(
        of="mcp_servers",
        key="managers",
        order=LAST + 10,
        shape=Names,
        first=whoever_applies,
        show=lambda member, server: names_of(servers.access_of(server).manage),
        save=lambda applying, server, names: change_access(
            applying, server, {"manage": holders_of(names)}
        ),
    ),
]
