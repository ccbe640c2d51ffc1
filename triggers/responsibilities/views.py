from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents import agents
from agents.models import Agent
from approvals.proposals import limits
from core.errors import Invalid
from core.pages import done, form_view, page, stay
from orgs.access import member_view
from orgs.models import Member
from triggers import pages, triggers
from triggers.responsibilities import checks, forms, responsibilities
from triggers.responsibilities.models import Responsibility
from triggers.responsibilities.presets import PRESETS
from triggers.responsibilities.responsibilities import access_responsibility
from triggers.schedules import schedules


def tab_page(request: HttpRequest, agent: Agent, name: str, **context: Any) -> HttpResponse:
    context = {"agent": agent, "manages": True} | context
    return page(request, f"responsibilities/{name}.html", **context)


@member_view
@form_view
def of_agent(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        limits.change(member, agent, values)
        return done(request, "Saved.", request.path)

    agent = agents.access_managed(member, name)
    form = forms.LimitsForm(request, editing=vars(limits.of(agent)))
    rows = [
        (row, checks.obstacle(row), schedules.last_run(row))
        for row in responsibilities.listed(member, agent.name).order_by("name")
    ]
    taken = {row.prompt for row, _, _ in rows}
    presets = {key: preset for key, preset in PRESETS.items() if preset.prompt not in taken}
    return form.submit(save) or tab_page(
        request, agent, "list", rows=rows, presets=presets, form=form
    )


@member_view
@form_view
def create(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        values = forms.as_stored(values) | {"agent": agent.name}
        row = responsibilities.create_responsibility(member, values)
        return done(request, f"Added {row.name}.", row.path)

    agent = agents.access_managed(member, name)
    form = forms.ResponsibilityForm(request, member, agent, None)
    return form.submit(save) or tab_page(request, agent, "form", form=form)


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    row = access_responsibility(member, name)
    history = pages.history(request, member, schedules.history(row))
    made = list(checks.proposals_of(member, [run for run, _ in history["runs"]]))
    return tab_page(
        request,
        row.agent,
        "responsibility",
        responsibility=row,
        manages=row.is_managed_by(member),
        obstacle=checks.obstacle(row),
        place=triggers.place_label(member, row),
        proposals=made,
        proposing={one.session_id for one in made},
        **history,
    )


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        fresh = access_responsibility(member, name)
        saved = responsibilities.save(member, fresh, forms.as_stored(values))
        return done(request, "Saved.", saved.path)

    row = triggers.access_managed(member, Responsibility, name)
    form = forms.ResponsibilityForm(request, member, row.agent, row)
    return form.submit(save) or tab_page(request, row.agent, "form", form=form, responsibility=row)


@member_view
@require_POST
def act(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    row = access_responsibility(member, name)
    match request.POST.get("do"):
        case "check":
            responsibilities.check_now(member, row)
            return stay(f"Checking {name}.")
        case "pause" | "resume" as wish:
            responsibilities.save(member, row, {"paused": wish == "pause"})
            return stay()
        case "remove":
            triggers.remove(member, row)
            tab = member.org.url("agent-responsibilities", row.agent.name)
            return done(request, f"Removed {name}.", tab)
    raise Invalid("There is no such action.")
