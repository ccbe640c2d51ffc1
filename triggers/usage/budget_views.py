from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from agents import agents, named
from agents.models import Agent
from core.pages import Form, done, form_view, page, picker
from orgs.access import check_admin, member_view
from orgs.models import Member
from triggers.usage import budgets
from triggers.usage.models import Terms

SAVED = "Saved. It holds from the next turn."


def limit_fields() -> dict[str, forms.Field]:
    fields: dict[str, forms.Field] = {}
    for key in budgets.KEYS:
        period, unit = key.split("_")
        label = f"{'Dollars' if unit == 'cost' else unit.title()} a "
        kind = forms.FloatField if unit == "cost" else forms.IntegerField
        fields[key] = kind(
            label=label + ("day" if period == "daily" else "month"),
            required=False,
            widget=forms.NumberInput({"placeholder": "No limit"}),
        )
    return fields


def terms_fields(member: Member) -> dict[str, forms.Field]:
    names = Agent.objects.visible_to(member).as_choices()
    return {
        "timezone": forms.ChoiceField(
            label="Time zone",
            choices=[(zone, zone) for zone in budgets.zones()],
            help_text="Days and months begin at midnight here, for every budget and chart.",
        ),
        "exempt": picker(
            "Exempt from the organisation's stop",
            names,
            "Such as an on-call agent. Its use still counts, and its own budgets still hold.",
        ),
    }


@member_view
@form_view
def organisation(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        budgets.change_for_organisation(member, values)
        return done(request, SAVED, member.org.url("budgets"))

    terms, form = Terms.of(member.org_id), None
    exempt = budgets.exempt_names(member, terms)
    if member.is_admin or request.method == "POST":
        check_admin(member, "change the organisation's budgets")
        stored = budgets.limits(member, None) | {"timezone": terms.timezone, "exempt": exempt}
        form = Form(request, editing=stored, fields=limit_fields() | terms_fields(member))
    found = budgets.standings_for(member, terms)
    return (form and form.submit(save)) or page(
        request,
        "usage/budgets.html",
        form=form,
        terms=terms,
        exempt=exempt,
        shared=[standing for standing in found if not standing.budget.agent],
        own=[standing for standing in found if standing.budget.agent],
    )


@member_view
@form_view
def of_agent(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        budgets.change_for_agent(member, agent, values)
        return done(request, SAVED, member.org.url("agent-budget", agent.name))

    agent, terms, form = agents.access_agent(member, name), Terms.of(member.org_id), None
    manages = agent.is_managed_by(member)
    if manages or request.method == "POST":
        named.check_manages(member, agent)
        form = Form(request, editing=budgets.limits(member, agent), fields=limit_fields())
    found = budgets.standings_for(member, terms, agent)
    return (form and form.submit(save)) or page(
        request,
        "usage/agent.html",
        agent=agent,
        manages=manages,
        form=form,
        terms=terms,
        is_exempt=agent.pk in terms.exempt_ids,
        shared=[standing for standing in found if not standing.budget.agent],
        own=[standing for standing in found if standing.budget.agent],
    )
