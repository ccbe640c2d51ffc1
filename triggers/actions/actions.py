"""Defining an agent's quick actions."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils.text import slugify

from agents import agents, named
from agents.models import Agent
from core.errors import Conflict, Invalid, NotFound, get_or_refuse
from orgs import audit
from orgs.models import Member
from triggers import triggers
from triggers.actions import fields, records, wording
from triggers.actions.models import Action
from triggers.checks import demands
from triggers.checks.models import Check

MAX_PER_AGENT = 20

# Told which field names a tool that it may not use, and why.
Objection = Callable[[int, str], None]


def listed(member: Member, agent: str = "") -> QuerySet[Action]:
    rows = Action.objects.visible_to(member).select_related("agent", "result_check")
    return (rows.filter(agent__name=agent) if agent else rows).order_by("agent__name", "label")


def access(member: Member, name: str) -> Action:
    return get_or_refuse(listed(member), name=name)


def access_managed(member: Member, name: str) -> Action:
    named.check_manages(member, (action := access(member, name)).agent)
    return action


def settings_of(action: Action) -> dict[str, Any]:
    """As `create` and `change` take them."""
    plain = {name: getattr(action, name) for name in ("name", "label", "prompt", "fields")}
    check = action.result_check.name if action.result_check else None
    return plain | {"agent": action.agent.name, "check": check}


def record_field(action: Action, name: str) -> fields.Field:
    for field in action.form:
        if (field.name, field.kind) == (name, "record"):
            return field
    raise NotFound(f"“{action.label}” has no such choice from a tool.")


def check_takes_audio(action: Action) -> None:
    if not action.has("audio"):
        raise Conflict(f"“{action.label}” has no audio field.")


def checks_of(agent: Agent) -> QuerySet[Check]:
    return agent.checks.filter(removed_at=None).order_by("name")


def using(check: Check) -> list[str]:
    return [f"the quick action {action.name}" for action in check.actions.filter(removed_at=None)]


def refuse_tool(at: int, problem: str) -> None:
    raise fields.fault(at, "tool", problem)


@transaction.atomic
def create(member: Member, values: dict[str, Any], if_no_tool: Objection = refuse_tool) -> Action:
    agent = agents.access_managed(member, values["agent"])
    if agent.actions.filter(removed_at=None).count() >= MAX_PER_AGENT:
        raise Conflict(f"An agent may have {MAX_PER_AGENT} quick actions.")
    triggers.free_names(Action, member)
    action = Action(org=member.org, agent=agent, created_by=member.user)
    name = values.get("name") or free_name(agent, values["label"])
    return change(member, action, values | {"name": name}, if_no_tool)


def free_name(agent: Agent, label: str) -> str:
    present = Action.objects.filter(org=agent.org_id, removed_at=None)
    name = stem = slugify(label)[:56].strip("-_") or "action"
    number = 1
    while present.filter(name__iexact=name).exists():
        name = f"{stem}-{(number := number + 1)}"
    return name


@transaction.atomic
def change(
    member: Member, action: Action, values: dict[str, Any], if_no_tool: Objection = refuse_tool
) -> Action:
    named.lock(action)
    named.check_manages(member, action.agent)
    if values.get("agent", action.agent.name) != action.agent.name:
        raise Invalid("A quick action stays with its agent. Add one to the other.", "agent")
    new: dict[str, Any] = {k: values[k].strip() for k in ("name", "label", "prompt") if k in values}
    if "check" in values:
        name = values["check"]
        new["result_check"] = demands.check_of(action.agent, name) if name else None
    form = fields.checked(values.get("fields", action.fields))
    for at, field in enumerate(form):
        if field.kind == "record" and field.stored() not in action.fields:
            try:
                records.tool_for(action.agent, field)
            except Conflict as refusal:
                if_no_tool(at, str(refusal))
    changes = audit.assign(action, new | {"fields": [field.stored() for field in form]})
    action.form = form
    wording.check(action.prompt, form)
    named.save(member, action, changes)
    return action


@transaction.atomic
def remove(member: Member, action: Action) -> None:
    named.check_manages(member, action.agent)
    named.remove(member, action)
