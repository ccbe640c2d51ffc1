"""Which agents may call which, as a drawing and for scripts."""

from dataclasses import dataclass
from itertools import chain, islice, product
from statistics import fmean
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from agents import agents, permissions
from agents.models import Agent
from core.pages import Form, done, form_view, page
from orgs.access import ApiRequest, check_may_act, member_view
from orgs.models import Member

router = Router(tags=["Agents"])
MAX_CALLS = 400


class AgentCall(BaseModel):
    caller: str
    callee: str
    refusal: str = Field(description="Empty if it is allowed. Else only one of the two agrees.")


class AgentCalls(BaseModel):
    items: list[AgentCall]
    is_complete: bool = Field(description=f"False past {MAX_CALLS}. Ask for one `agent` then.")


def calls(member: Member, name: str = "") -> AgentCalls:
    """Among the agents that the member sees. With a name, only those to and from that one."""
    around = agents.access_agent(member, name).pk if name else None
    visible = Agent.objects.visible_to(member)
    seen = {one.pk: one for one in visible.only("name", "any_callees", "any_callers")}
    may_call, takes = (
        set(field.through.objects.filter(from_agent__in=visible).values_list(*order))
        for field, order in (
            (Agent.callees, ("from_agent", "to_agent")),
            (Agent.callers, ("to_agent", "from_agent")),
        )
    )
    named = {pair for pair in may_call | takes if set(pair) <= seen.keys()}
    callers = sorted(pk for pk, one in seen.items() if one.any_callees)
    callees = sorted(pk for pk, one in seen.items() if one.any_callers)
    if around:
        named = {pair for pair in named if around in pair}
        outgoing = product({around} & set(callers), callees)
        unnamed = chain(outgoing, product(callers, {around} & set(callees)))
    else:
        unnamed = chain(product(callers, callees))
    others = (pair for pair in unnamed if pair not in named and pair[0] != pair[1])
    found = []
    for pair in islice(chain(sorted(named), others), MAX_CALLS + 1):
        caller, callee = seen[pair[0]], seen[pair[1]]
        halves = caller.any_callees or pair in may_call, callee.any_callers or pair in takes
        refusal = permissions.refusal(caller, callee, *halves)
        found.append(AgentCall(caller=caller.name, callee=callee.name, refusal=refusal))
    items = sorted(found[:MAX_CALLS], key=lambda call: (call.caller, call.callee))
    return AgentCalls(items=items, is_complete=len(found) <= MAX_CALLS)


@dataclass
class Drawing:
    """Callers on the left and callees on the right, so no circle of calls can tangle it."""

    callers: list[str]
    callees: list[str]
    curves: list[tuple[AgentCall, str]]  # Each with its path, in a box 1 wide and a row high.

    @property
    def rows(self) -> int:
        return max(len(self.callers), len(self.callees))


def draw(items: list[AgentCall]) -> Drawing:
    left = {name: row for row, name in enumerate(dict.fromkeys(call.caller for call in items))}
    sources: dict[str, list[int]] = {}
    for call in items:
        sources.setdefault(call.callee, []).append(left[call.caller])
    # Each stands near its callers, so that few curves cross.
    ordered = sorted(sources, key=lambda name: (fmean(sources[name]), name))
    right = {name: row for row, name in enumerate(ordered)}
    curves = []
    for call in items:
        start, end = left[call.caller] + 0.5, right[call.callee] + 0.5
        curves.append((call, f"M0 {start}C.5 {start} .5 {end} 1 {end}"))
    return Drawing(list(left), ordered, curves)


@member_view
@form_view
def call_graph(request: HttpRequest, member: Member) -> HttpResponse:
    def allow(values: dict[str, Any]) -> HttpResponse:
        check_may_act(member, "allow a call")
        caller, callee = (agents.access_agent(member, values[side]) for side in fields)
        permissions.allow_call(member, caller, callee)
        news = f"{caller.name} may call {callee.name}."
        if refusal := permissions.call_refusal(caller, callee):
            news = f"Your side allows it. Until the other's editors do too, {refusal}."
        return done(request, news, request.get_full_path())

    around = request.GET.get("agent", "")
    found, names = calls(member, around), Agent.objects.visible_to(member).as_choices()
    fields = {
        side: forms.ChoiceField(label=label, choices=[("", "Choose…"), *names])
        for side, label in (("caller", "Let this agent"), ("callee", "Call this one"))
    }
    form = Form(request, fields=fields, initial={"caller": around})
    return form.submit(allow) or page(
        request,
        "agents/calls.html",
        calls=found,
        drawing=draw(found.items),
        around=around,
        form=form,
        has_two=len(names) > 1,
        manages=member.may_act and Agent.objects.managed_by(member).exists(),
    )


@router.get("agent-calls", response=AgentCalls)
def list_calls(request: ApiRequest, agent: str = "") -> AgentCalls:
    """Calls that are allowed, and those that one side has named and the other has not."""
    return calls(request.auth, agent)
