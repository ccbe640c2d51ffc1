from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST

from agents import agents
from agents.agents import access_managed
from agents.forms import AgentForm, SecretForm
from core.pages import done, form_view, page, stay
from orgs.access import check_may_act, member_view
from orgs.models import Member


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        agent = agents.create_agent(member, values)
        return done(request, f"Created {agent.name}.", member.org.url("agent", agent.name))

    check_may_act(member, "create an agent")
    preset = {name: request.GET[name] for name in ("machine", "runtime") if name in request.GET}
    form = AgentForm(request, member, None, preset)
    return form.submit(save) or page(request, "agents/new.html", form=form)


@member_view
@require_GET
def runtime_fields(request: HttpRequest, member: Member) -> HttpResponse:
    """The part of the form that depends on the machine and runtime just chosen."""
    name = request.GET.get("agent")
    chosen = {"ask_first": False} | request.GET.dict()
    if request.headers.get("HX-Trigger-Name") == "runtime":
        chosen |= {"model": "", "mode": ""}  # They belonged to the runtime chosen before.
    form = AgentForm(request, member, access_managed(member, name) if name else None, chosen)
    return render(request, "agents/runtime_fields.html", {"form": form})


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        saved = agents.update_agent(member, access_managed(member, name), values)
        return done(
            request, "Saved. It holds from the next turn.", member.org.url("agent", saved.name)
        )

    agent = access_managed(member, name)
    form = AgentForm(request, member, agent, {})
    return form.submit(save) or page(
        request, "agents/settings.html", agent=agent, form=form, manages=True
    )


@member_view
@form_view
def secrets(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    agent, form = access_managed(member, name), SecretForm(request)
    return form.store(request, partial(agents.update_agent, member, agent)) or page(
        request, "agents/secrets.html", agent=agent, form=form, manages=True
    )


@member_view
@require_POST
def pause(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    paused = request.POST.get("paused") == "true"
    agents.update_agent(member, agents.access_agent(member, name), {"paused": paused})
    return stay("Paused. New messages wait in its queue." if paused else "Resumed.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    agents.remove_agent(member, agents.access_agent(member, name))
    return done(request, f"Deleted {name}.", member.org.url("agents"))
