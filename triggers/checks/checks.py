"""Setting up a check."""

import base64
import os
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from agents import agents, named, permissions
from agents.models import Agent
from core import outbound
from core.errors import Conflict, Forbidden, Invalid, get_or_refuse
from orgs import secrets
from orgs.access import check_may_act
from orgs.models import Member
from triggers import triggers
from triggers.checks import demands, seams
from triggers.checks.models import SECRET, Check
from triggers.triggers import check_manages as check_manages

OTHER_AGENTS = ("second_agent", "next_agent")
# The audit log says only that these changed. An address may hold a token.
UNLOGGED = ("schema", "validator", "outbound_url")


def listed(member: Member, agent: str = "") -> QuerySet[Check]:
    rows = Check.objects.visible_to(member).select_related("org", "agent", *OTHER_AGENTS)
    return rows.filter(agent__name=agent) if agent else rows


def access(member: Member, name: str) -> Check:
    return get_or_refuse(listed(member), name=name)


def access_managed(member: Member, name: str) -> Check:
    check_manages(member, check := access(member, name))
    return check


def settings_for(member: Member, check: Check) -> dict[str, Any]:
    """Only its managers get the rest: a command or an address may hold what others must not see."""
    plain = ("name", "schema", "validator_seconds", "tries", "keeps_script", "confirm")
    values = {name: getattr(check, name) for name in plain} | {"agent": check.agent.name}
    if check.is_managed_by(member):
        values |= {"validator": check.validator, "outbound_url": check.outbound_url}
        for field in OTHER_AGENTS:
            other = getattr(check, field)
            values[field] = other.name if other and not other.removed_at else None
    return values


def create(member: Member, values: dict[str, Any]) -> Check:
    """`agent`, `second_agent` and `next_agent` are given by name; the rest are fields."""
    check_may_act(member, "add a check")
    agent = agents.access_agent(member, values["agent"])
    check = Check(org=member.org, created_by=member.user, agent=agent)
    check.sealed_secrets = fresh_secret()
    return change(member, check, {"schema": None} | values)


def change(member: Member, check: Check, values: dict[str, Any]) -> Check:
    check_manages(member, check)
    values = dict(values)
    if values.pop("agent", check.agent.name) != check.agent.name:
        raise Invalid("A check stays with its agent. Add another for that one.", "agent")
    if "schema" in values:
        demands.check_schema(values["schema"])  # It takes time, so not within the transaction.
    if values.get("outbound_url"):
        check_address(values["outbound_url"])
    if "\0" in values.get("validator", ""):
        raise Invalid("A command cannot hold a NUL character.", "validator")
    if "validator" in values:
        values["validator"] = values["validator"].replace("\r\n", "\n").strip()
    return store(member, check, values)


@transaction.atomic
def store(member: Member, check: Check, values: dict[str, Any]) -> Check:
    named.lock(check)
    found = {
        name: other_agent(member, check, name, value) if name in OTHER_AGENTS else value
        for name, value in values.items()
    }
    changes = triggers.assign(check, found, UNLOGGED)
    triggers.free_names(Check, member)
    named.save(member, check, changes)
    if not check.keeps_script:
        check.scripts.all().delete()
    return check


def check_address(url: str) -> None:
    """Where it leads is looked up each time that it is called."""
    try:
        outbound.split(url)
    except Invalid as refusal:
        raise Invalid(str(refusal), "outbound_url") from None


def other_agent(member: Member, check: Check, field: str, name: str | None) -> Agent | None:
    present: Agent | None = getattr(check, field)
    if not name:
        return None
    if present and present.name == name and not present.removed_at:
        return present
    agent: Agent | None = Agent.objects.visible_to(member).filter(name=name).first()
    if agent is None:
        raise Invalid(f"There is no agent named {name[:64]}.", field)
    if agent == check.agent:
        raise Invalid(f"Choose another agent than {agent.name}, whose check this is.", field)
    if why := permissions.call_refusal(check.agent, agent):
        raise Forbidden(f"{why}. Allow that on the Access tabs of both.", field)
    return agent


def fresh_secret() -> str:
    """In the form that Standard Webhooks' libraries take."""
    return secrets.seal({SECRET: f"whsec_{base64.b64encode(os.urandom(32)).decode()}"})


def renew_secret(member: Member, check: Check) -> None:
    triggers.renew_secret(member, check, fresh_secret)


def users_of(check: Check) -> list[str]:
    return [user for find in seams.users.values() for user in find(check)]


@transaction.atomic
def remove(member: Member, check: Check) -> None:
    """Its results stay. Whatever demands it would go unchecked, and so must let go of it first."""
    check_manages(member, check)
    if users := users_of(check):
        raise Conflict(f"{check.name} is still used by {', '.join(users)}. Change that first.")
    check.scripts.all().delete()
    named.remove(member, check)
