"""An agent's settings and permissions. Other modules add its seats, skills and tools."""

from typing import Annotated

from pydantic import StringConstraints

from agentconsole.config.secrets import Secrets
from agentconsole.config.section import (
    AGENTS,
    LAST,
    Applying,
    ListPart,
    Part,
    Section,
    Values,
    fields_of,
    referring,
    without,
)
from agentconsole.config.sections.people import Names, holders_of, names_of, whoever_applies
from agents import agents, machines, permissions, pools, repositories
from agents.api import NewAgent
from agents.models import EDIT, Agent, PlaceKind, Repository, inside_the_organisation
from agents.permissions import Agents, Level
from approvals import rules
from approvals.api import RuleIn
from approvals.questions import contacts
from core.api import Body
from orgs import grants
from orgs.grants import Holders
from orgs.models import Group, Member

EVERYONE = Holders(groups=[Group.EVERYONE])
AgentEntry = without(NewAgent, "editors", secrets=(Secrets, {}))


class Access(Body):
    see: Holders = EVERYONE
    use: Holders = EVERYONE
    places: list[PlaceKind] = [PlaceKind(kind) for kind in inside_the_organisation()]
    repositories: dict[str, Level] = {}
    callers: Agents = Agents()
    callees: Agents = Agents()


class Rule(RuleIn):
    pattern: Annotated[str, StringConstraints(strip_whitespace=True)]


def show(member: Member, agent: Agent) -> Values:
    return fields_of(
        agent,
        AgentEntry,
        machine=agent.machine and agent.machine.name,
        pool=agent.pool and agent.pool.name,
        repository=agent.repository and agent.repository.name,
        variables=dict(sorted(agent.variables.items())),
        secrets=agent.secret_names,
    )


def save(applying: Applying, agent: Agent | None, values: Values) -> Agent:
    member = applying.member
    for key, access in (("machine", machines.access_machine), ("pool", pools.access_pool)):
        if values.get(key):
            with referring(key, values[key]):
                values[key] = access(member, values[key])
        elif key in values:
            values[key] = None
    if "repository" in values:
        values["repository"] = find_repository(member, values["repository"])
    if "fallback_runtime" in values and "fallback_model" in applying.given:
        values["fallback_model"] = applying.given["fallback_model"]
    if agent is None:
        return agents.create_agent(member, values)
    return agents.update_agent(member, agent, values)


def find_repository(member: Member, given: str | None) -> Repository | None:
    """A URL is registered if it is new. Anything else is a name, and may be a misspelt one."""
    if not given:
        return None
    if {":", "/"} & set(given):
        return repositories.find_or_add(member, given)
    with referring("repository", given):
        return repositories.access_repository(member, given)


def show_rules(member: Member, agent: Agent) -> list[Values]:
    found = [fields_of(rule, Rule) for rule in rules.access_rules(member, agent)]
    return sorted(found, key=lambda rule: (rule["subject"], rule["pattern"]))


def remove_rule(applying: Applying, agent: Agent, item: Values) -> None:
    rule = agent.rules.get(subject=item["subject"], pattern=item["pattern"])
    rules.remove_rule(applying.member, agent, rule.pk)


def save_contacts(applying: Applying, agent: Agent, values: Values) -> None:
    wanted = contacts.describe(contacts.of(agent)).model_copy(update=values)
    contacts.change(applying.member, agent, wanted)


def save_editors(applying: Applying, agent: Agent, names: list[str]) -> None:
    member, wanted = applying.member, holders_of(names)
    if member.is_operator and not names:  # Once it has left, the agent is the admins'.
        wanted.people = [member.user.email]
    permissions.change(member, agent, permissions.Access(edit=wanted))


SECTIONS = [
    Section(
        key="agents",
        noun="agent",
        order=AGENTS,
        entry=AgentEntry,
        rows=Agent.objects.visible_to,
        show=show,
        save=save,
        kept=("machine", "pool"),  # It must run somewhere, and giving either clears the other.
    ),
    Part(
        of="agents",
        key="access",
        order=AGENTS + 10,
        shape=Access,
        show=lambda member, agent: permissions.describe(member, agent).model_dump(exclude={"edit"}),
        save=lambda applying, agent, values: permissions.change(
            applying.member, agent, permissions.Access.model_validate(values)
        ),
    ),
    ListPart(
        of="agents",
        key="rules",
        order=AGENTS + 20,
        entry=Rule,
        identity=("subject", "pattern"),
        show=show_rules,
        save=lambda applying, agent, rule: rules.set_rule(applying.member, agent, **rule),
        remove=remove_rule,
    ),
    Part(
        of="agents",
        key="contacts",
        order=AGENTS + 40,
        shape=Holders,
        show=lambda member, agent: dict(contacts.describe(contacts.access_contacts(member, agent))),
        save=save_contacts,
    ),
    # Last, since whoever applies the file may not be among them.
    Part(
        of="agents",
        key="editors",
        order=LAST,
        shape=Names,
        first=whoever_applies,
        show=lambda member, agent: names_of(grants.listed(Agent, [agent.pk])[agent.pk, EDIT]),
        save=save_editors,
    ),
]
