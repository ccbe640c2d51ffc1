"""An agent's Tools tab."""

from collections import Counter
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents.agents import access_managed
from agents.mcp import enabling
from agents.mcp.enabling import enablements_of, settings_of
from agents.mcp.models import Effect, Enablement, McpServer
from core.errors import get_or_refuse
from core.pages import Form, done, form_view, page
from orgs.access import member_view
from orgs.models import Member


def summary(enablement: Enablement) -> dict[str, Any]:
    kinds = ("new" if each.is_new else str(each.effect) for each in settings_of(enablement))
    return {"server": enablement.server, "counts": dict(Counter(kinds))}


@member_view
@require_GET
def tools(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    agent = access_managed(member, name)
    others = McpServer.objects.visible_to(member).exclude(enablements__agent=agent)
    context = {
        "enabled": [summary(enablement) for enablement in enablements_of(agent)],
        "others": others.order_by("name"),
        "enablable": set(McpServer.objects.enablable_by(member).values_list("pk", flat=True)),
    }
    return page(request, "mcp/agent_tools.html", agent=agent, manages=True, **context)


@member_view
@require_POST
def switch(request: HttpRequest, member: Member, name: str, server: str) -> HttpResponse:
    agent = access_managed(member, name)
    found = enabling.access_server_of(member, agent, server)
    if request.POST.get("enabled") == "true":
        enabling.enable(member, agent, found, {})
        toast = f"Enabled {server}, from the next turn."
        return done(request, toast, member.org.url("agent-tools-server", name, server))
    enabling.disable(member, agent, found)
    return done(request, f"Disabled {server}.", member.org.url("agent-tools", name))


@member_view
@form_view
def choose(request: HttpRequest, member: Member, name: str, server: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        chosen = {key.removeprefix("tool-"): effect for key, effect in values.items() if effect}
        enabling.enable(member, agent, enablement.server, chosen)
        return done(request, "Saved.", member.org.url("agent-tools", name))

    agent = access_managed(member, name)
    enablement = get_or_refuse(enablements_of(agent), server__name=server)
    settings = {f"tool-{each.tool.name}": each for each in settings_of(enablement)}
    # One that was listed since the page was drawn is not in the form, and stays as it is.
    fields = {key: forms.ChoiceField(choices=Effect.choices, required=False) for key in settings}
    form = Form(request, editing={key: str(s.effect) for key, s in settings.items()}, fields=fields)
    rows = sorted(
        ((s, form[key]) for key, s in settings.items()), key=lambda row: not row[0].is_new
    )
    groups = [
        ("Tools that may change things", [row for row in rows if not row[0].tool.read_only]),
        ("Read-only tools", [row for row in rows if row[0].tool.read_only]),
    ]
    context = {"server": enablement.server, "groups": groups, "effects": Effect.choices}
    return form.submit(save) or page(
        request, "mcp/agent_server.html", agent=agent, manages=True, form=form, **context
    )
