from typing import Any

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST

from agents.agents import access_managed
from agents.mcp import catalogue, enabling, forms, importing, oauth, servers
from agents.mcp.models import Authorisation, McpServer
from agents.mcp.servers import access_server
from agents.models import Agent
from core.errors import Invalid, Refusal, get_or_refuse
from core.pages import done, form_view, page, stay
from orgs.access import ask_to_sign_in, check_may_act, member_view, reload_at
from orgs.models import Member


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    rows = McpServer.objects.visible_to(member).select_related("machine").order_by("name")
    present = Q(enablements__agent__removed_at=None)
    rows = rows.annotate(
        tool_count=Count("tools", distinct=True),
        agent_count=Count("enablements", filter=present, distinct=True),
    )
    return page(request, "mcp/list.html", servers=rows, **context)


def tab_page(
    request: HttpRequest, member: Member, server: McpServer, tab: str, **context: Any
) -> HttpResponse:
    context |= {"manages": server.is_managed_by(member), "oversees": server.is_overseen_by(member)}
    return page(request, f"mcp/{tab}.html", server=server, **context)


def test_soon(server: McpServer) -> None:
    if server.tested_at is None:
        catalogue.refresh_in_background(server)


@member_view
@require_GET
def server_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(_: dict[str, Any]) -> HttpResponse:
        test_soon(server := servers.create_server(member, form.values()))
        return done(request, f"Added {server.name}.", member.org.url("mcp-server", server.name))

    check_may_act(member, "add an MCP server")
    form = forms.ServerForm(request, member, None)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@form_view
def import_servers(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        found = importing.read(member, values["config"], form.given)
        form.ask_for({name: f"For {', '.join(users)}." for name, users in found.missing.items()})
        created = importing.register(member, found, values["machine"])
        for server in created:
            test_soon(server)
        told = [f"Imported {', '.join(server.name for server in created)}.", *found.notes]
        return done(request, "\n".join(told)[:1500], member.org.url("mcp-servers"))

    check_may_act(member, "add an MCP server")
    form = forms.ImportForm(request, member)
    return form.submit(save) or list_page(request, member, form=form, is_import=True)


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    server = access_server(member, name)
    context = {
        "tools": server.tools.defer("input_schema"),
        "agents": list(enabling.agents_with(member, server)),
        "own_agents": list(Agent.objects.managed_by(member).order_by("name")),
        "may_enable": enabling.may_enable(member, server),
        "authorisation": Authorisation.objects.filter(server=server).defer("sealed").first(),
    }
    return tab_page(request, member, server, "overview", **context)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(_: dict[str, Any]) -> HttpResponse:
        saved = servers.update_server(member, access_server(member, name), form.values())
        lost = sorted(set(server.secret_names) - set(saved.secret_names))
        toast = (
            f"Saved. It has moved, so give these again: {', '.join(lost)}." if lost else "Saved."
        )
        test_soon(saved)
        return done(request, toast, member.org.url("mcp-server", saved.name))

    server = access_server(member, name)
    server.check_manager(member)
    form, callback = forms.ServerForm(request, member, server), oauth.callback_url()
    return form.submit(save) or tab_page(
        request, member, server, "settings", form=form, callback=callback
    )


@member_view
@form_view
def access(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        servers.change_access(member, server, servers.Access(**values))
        return done(request, "Saved.", request.path)

    server = access_server(member, name)
    if request.method == "POST":
        server.check_manager(member)
    form = forms.access_form(request, member, server)
    return form.submit(save) or tab_page(request, member, server, "access", form=form)


@member_view
@require_POST
def act(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    server, given = access_server(member, name), request.POST
    server.check_manager(member)
    here = member.org.url("mcp-server", name)
    match given.get("do"):
        case "test":
            catalogue.test(member, server)
            return done(request, f"It works, and lists {server.tools.count()} tools.", here)
        case "connect":
            if server.offers_oauth:
                servers.update_server(member, server, {"oauth": True})
            return reload_at(request, oauth.begin(member, server))
        case "disconnect":
            oauth.disconnect(member, server)
            return done(request, "Disconnected.", here)
        case "withdraw":
            agent = get_or_refuse(enabling.agents_with(member, server), pk=given.get("agent", ""))
            enabling.disable(member, agent, server)
            return done(request, f"{agent.name} no longer has it.", here)
        case None if secret := given.get("remove-secret"):
            test_soon(servers.update_server(member, server, {"secrets": {secret: None}}))
            return done(request, "Removed.", member.org.url("mcp-server-settings", name))
    raise Invalid("There is no such action.")


@member_view
@require_POST
def enable(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    server = access_server(member, name)
    agent = access_managed(member, request.POST.get("agent", ""))
    if request.POST.get("enabled") == "false":
        enabling.disable(member, agent, server)
        return stay(f"{agent.name} no longer has it.")
    enabling.enable(member, agent, server, {})
    return stay(f"{agent.name} has it from its next turn.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    servers.remove_server(member, access_server(member, name))
    return done(request, f"Removed {name}.", member.org.url("mcp-servers"))


@require_GET
def oauth_callback(request: HttpRequest) -> HttpResponse:
    if request.user.pk is None:
        return ask_to_sign_in(request)
    sign_in = oauth.claim(request.user.pk, request.GET.get("state", ""))
    server, back = sign_in.server, sign_in.member.org.url("mcp-server", sign_in.server.name)
    try:
        oauth.finish(sign_in, {name: request.GET[name] for name in request.GET})
    except Refusal as refusal:
        messages.error(request, str(refusal)[:1000])
        return redirect(back)
    catalogue.refresh_in_background(server)
    return done(request, f"Connected {server.name}.", back)
