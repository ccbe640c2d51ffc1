from datetime import datetime
from typing import Any, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from agents import agents, machines
from agents.agents import access_managed
from agents.mcp import catalogue, enabling, importing, oauth, servers
from agents.mcp.models import Authorisation, Effect, Enablement, McpServer, McpTool
from agents.mcp.servers import Access, access_server
from core.api import Body, Page, Paging, paged
from core.errors import get_or_refuse
from orgs.access import ApiRequest
from orgs.models import Member

router = Router(tags=["MCP servers"])


class McpServerFields(Body):
    name: str = ""
    description: str = Field("", description="Agents read it.")
    url: str = Field("", description="For streamable HTTP. `${NAME}` stands for a secret.")
    command: str = Field("", description="The program, for stdio.")
    args: list[str] = Field([], description="`${NAME}` stands for a secret.")
    machine: str | None = Field(None, description="Where the command runs.")
    oauth: bool = False
    client_id: str = Field("", description="Empty to register one with the provider.")
    scopes: str = ""
    timeout_seconds: int = 120


class McpServerChange(McpServerFields):
    secrets: dict[str, str | None] = Field(
        {}, description="Headers, or a command's variables. Write-only; null removes one."
    )
    client_secret: str = Field("", max_length=4000, description="Write-only. Empty removes it.")


class NewMcpServer(McpServerChange):
    name: str


class McpServerOut(McpServerFields):
    """Its address, command, client, secrets' names and problem are only for who can remove it."""

    transport: Literal["http", "stdio"]
    secrets: list[str]
    state: Literal["untested", "testing", "ready", "failing"]
    problem: str
    tested_at: datetime | None
    connected: bool = Field(description="Whether it holds OAuth tokens.")
    agents: list[str]


class McpToolOut(BaseModel):
    name: str
    alias: str = Field(description="Its name in the gateway.")
    description: str
    read_only: bool
    input_schema: dict[str, Any]


class McpImport(Body):
    config: str | dict[str, Any] = Field(description="The `mcpServers` JSON, or its text.")
    machine: str | None = Field(None, description="Where its commands run.")
    values: dict[str, str] = Field({}, description="For its `${NAME}` placeholders.")


class McpImported(BaseModel):
    items: list[McpServerOut]
    notes: list[str] = Field(description="What was skipped or left out, and why.")


class McpSignIn(BaseModel):
    url: str = Field(description="Open it in a browser that is signed in to the console as you.")


class McpEffects(Body):
    tools: dict[str, Effect] = Field({}, description="By their own names. Others stay as they are.")


class McpEnabled(BaseModel):
    server: str
    tools: dict[str, Effect]
    new_tools: list[str] = Field(description="Listed since, and denied until an editor chooses.")


def show(member: Member, server: McpServer) -> McpServerOut:
    values = {name: getattr(server, name) for name in McpServerFields.model_fields}
    values |= {
        "machine": server.machine and server.machine.name,
        "transport": "stdio" if server.is_stdio else "http",
        "secrets": server.secret_names,
        "connected": server.oauth and Authorisation.objects.filter(server=server).exists(),
        "agents": [agent.name for agent in enabling.agents_with(member, server)],
    }
    values |= {name: getattr(server, name) for name in ("state", "problem", "tested_at")}
    if not server.is_overseen_by(member):
        values |= dict.fromkeys(("url", "command", "client_id", "scopes", "problem"), "")
        values |= {"args": [], "secrets": []}
    return McpServerOut.model_validate(values)


def show_tool(tool: McpTool) -> McpToolOut:
    return McpToolOut.model_validate(tool, from_attributes=True)


def show_enabled(enablement: Enablement) -> McpEnabled:
    settings = enabling.settings_of(enablement)
    return McpEnabled(
        server=enablement.server.name,
        tools={each.tool.name: Effect(each.effect) for each in settings},
        new_tools=[each.tool.name for each in settings if each.is_new],
    )


def with_machine(member: Member, values: dict[str, Any]) -> dict[str, Any]:
    if values.get("machine") is not None:
        values["machine"] = machines.access_machine(member, values["machine"])
    return values


@router.get("mcp-servers", response=Page[McpServerOut])
def list_mcp_servers(request: ApiRequest, paging: Query[Paging]) -> Page[McpServerOut]:
    rows = McpServer.objects.visible_to(request.auth).select_related("machine")
    return paged(rows, paging, lambda server: show(request.auth, server))


@router.post("mcp-servers", response={201: McpServerOut})
def create_mcp_server(request: ApiRequest, body: NewMcpServer) -> McpServerOut:
    """Give `url`, or `command` and `machine`. Its tools are known once it has been tested."""
    values = with_machine(request.auth, body.given())
    return show(request.auth, servers.create_server(request.auth, values))


@router.post("mcp-imports", response={201: McpImported})
def import_mcp_servers(request: ApiRequest, body: McpImport) -> McpImported:
    machine = with_machine(request.auth, {"machine": body.machine})["machine"]
    found = importing.read(request.auth, body.config, body.values)
    created = importing.register(request.auth, found, machine)
    return McpImported(items=[show(request.auth, server) for server in created], notes=found.notes)


@router.get("mcp-servers/{name}", response=McpServerOut)
def get_mcp_server(request: ApiRequest, name: str) -> McpServerOut:
    return show(request.auth, access_server(request.auth, name))


@router.patch("mcp-servers/{name}", response=McpServerOut)
def change_mcp_server(request: ApiRequest, name: str, body: McpServerChange) -> McpServerOut:
    """Another origin or machine deletes the stored secrets, except those given in this request."""
    server, values = access_server(request.auth, name), with_machine(request.auth, body.given())
    return show(request.auth, servers.update_server(request.auth, server, values))


@router.delete("mcp-servers/{name}", response={204: None})
def remove_mcp_server(request: ApiRequest, name: str) -> None:
    servers.remove_server(request.auth, access_server(request.auth, name))


@router.get("mcp-servers/{name}/tools", response=Page[McpToolOut])
def list_mcp_tools(request: ApiRequest, name: str) -> Page[McpToolOut]:
    """As they were last listed, in one page."""
    tools = access_server(request.auth, name).tools.all()
    return Page(items=[show_tool(tool) for tool in tools], next=None)


@router.post("mcp-servers/{name}/test", response=Page[McpToolOut])
def test_mcp_server(request: ApiRequest, name: str) -> Page[McpToolOut]:
    """Lists its tools afresh. 409 with the reason if that fails."""
    catalogue.test(request.auth, access_server(request.auth, name))
    return list_mcp_tools(request, name)


@router.get("mcp-servers/{name}/access", response=Access)
def get_mcp_access(request: ApiRequest, name: str) -> Access:
    return servers.access_of(access_server(request.auth, name))


@router.patch("mcp-servers/{name}/access", response=Access)
def change_mcp_access(request: ApiRequest, name: str, body: Access) -> Access:
    servers.change_access(request.auth, server := access_server(request.auth, name), body)
    return servers.access_of(server)


@router.post("mcp-servers/{name}/oauth", response=McpSignIn)
def connect_mcp_server(request: ApiRequest, name: str) -> McpSignIn:
    return McpSignIn(url=oauth.begin(request.auth, access_server(request.auth, name)))


@router.delete("mcp-servers/{name}/oauth", response={204: None})
def disconnect_mcp_server(request: ApiRequest, name: str) -> None:
    oauth.disconnect(request.auth, access_server(request.auth, name))


@router.get("agents/{name}/mcp-servers", response=Page[McpEnabled])
def list_enabled_servers(request: ApiRequest, name: str, paging: Query[Paging]) -> Page[McpEnabled]:
    rows = enabling.enablements_of(access_managed(request.auth, name))
    return paged(rows, paging, show_enabled)


@router.put("agents/{name}/mcp-servers/{server}", response=McpEnabled)
def enable_mcp_server(
    request: ApiRequest, name: str, server: str, body: McpEffects | None = None
) -> McpEnabled:
    """At first, tools that are left out get the default: allow if read-only, else ask."""
    agent = agents.access_agent(request.auth, name)
    found = enabling.access_server_of(request.auth, agent, server)
    return show_enabled(enabling.enable(request.auth, agent, found, body.tools if body else {}))


@router.delete("agents/{name}/mcp-servers/{server}", response={204: None})
def disable_mcp_server(request: ApiRequest, name: str, server: str) -> None:
    """For the agent's editors, and for the server's managers."""
    member = request.auth
    if managed := McpServer.objects.managed_by(member).filter(name=server).first():
        agent = get_or_refuse(enabling.agents_with(member, managed), name=name)
    else:
        agent = agents.access_agent(member, name)
    enabling.disable(member, agent, managed or enabling.access_server_of(member, agent, server))
