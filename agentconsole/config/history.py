"""Reading an agent's versions, and rolling back to one. Both are for those who manage it."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery

from agentconsole.config import (
    applying,
    catalogue,
    exporting,
    operator,
    recording,
    references,
    writing,
)
from agentconsole.config.models import AgentVersion
from agentconsole.config.section import Values
from agentconsole.config.steps import diff_of
from agents import named
from agents.models import Agent
from core.errors import Conflict, get_or_refuse
from orgs import audit
from orgs.models import Member, Organisation


@dataclass
class Reading:
    """A version as one member may see it."""

    version: AgentVersion
    entry: Values
    before: Values

    @property
    def changed(self) -> list[str]:
        keys = self.entry | self.before
        return [key for key in keys if self.before.get(key) != self.entry.get(key)]

    @property
    def changed_in_words(self) -> list[str]:
        names = {"mcp_servers": "MCP servers", "seats": "places"}
        return [names.get(key, key.replace("_", " ")) for key in self.changed]

    @property
    def diff(self) -> list[str]:
        return diff_of(self.before, self.entry)

    @property
    def text(self) -> str:
        return writing.dump({"agents": [self.entry]})


def entry_of(member: Member, agent: Agent) -> Values:
    """Whether it is paused is how it stands, not how it is set up."""
    agent = Agent.objects.select_related("machine", "pool", "repository").get(pk=agent.pk)
    entry = exporting.entry(member, catalogue.lists()["agents"], agent)
    entry.pop("paused", None)
    return entry


def content_of(agent: Agent) -> Values:
    onlooker = operator.onlooker(agent.org)
    return references.translated(entry_of(onlooker, agent), references.ids(onlooker))


def bereft(org: Organisation) -> list[str]:
    """The ids of the agents whose newest version names something, or someone, that has gone."""
    tables = references.present_names(operator.onlooker(org))
    same = {kind: {key: key for key in table} for kind, table in tables.items()}
    newest = AgentVersion.objects.filter(agent=OuterRef("pk")).order_by("-number").values("pk")
    chosen = Agent.objects.present_in(org.pk).values(newest=Subquery(newest[:1]))
    contents = AgentVersion.objects.filter(pk__in=chosen).values_list("agent", "content")
    return [key for key, content in contents if references.translated(content, same) != content]


def versions_of(member: Member, agent: Agent) -> QuerySet[AgentVersion]:
    named.check_manages(member, agent)
    catch_up(agent)
    return agent.versions.order_by("-number")


def catch_up(agent: Agent) -> None:
    """For what no person did, such as a chat turning external, or what a crash cut off."""
    recording.record(agent, recording.SYSTEM)


def access_version(member: Member, agent: Agent, number: int) -> AgentVersion:
    return get_or_refuse(versions_of(member, agent), number=min(number, 2**31))


def read(member: Member, versions: list[AgentVersion]) -> list[Reading]:
    """Of one agent, each beside the version before it."""
    if not versions:
        return []
    names = references.names(member)
    numbers = {number for each in versions for number in (each.number, each.number - 1)}
    stored = AgentVersion.objects.filter(agent=versions[0].agent_id, number__in=numbers)
    entries = {each.number: references.translated(each.content, names) for each in stored}
    return [Reading(v, entries[v.number], entries.get(v.number - 1, {})) for v in versions]


def restorable(member: Member, version: AgentVersion) -> Values:
    """Less what has gone since. It keeps its name, and its secrets, whose values no version has."""
    now = entry_of(member, version.agent)
    entry = references.translated(version.content, references.present_names(member))
    entry.pop("secrets", None)
    kept = {"name", "secrets", *([] if entry.get("editors") else ["editors"])}
    if not entry.keys() & {"machine", "pool"}:
        entry.pop("labels", None)
        kept |= {"machine", "pool", "labels"}
    return entry | {key: now[key] for key in now.keys() & kept}


def effect_of_rolling_back(member: Member, version: AgentVersion) -> list[str]:
    return diff_of(entry_of(member, version.agent), restorable(member, version))


def roll_back(member: Member, agent: Agent, number: int) -> AgentVersion:
    """Through the same actions as any change, so nobody gets back what they could not give."""
    entry = restorable(member, access_version(member, agent, number)) | {"paused": agent.paused}
    with recording.noting(f"Rolled back to version {number}"), transaction.atomic():
        outcome = applying.apply(member, writing.dump({"agents": [entry]}), name="", exact=True)
        if not outcome.changes:
            raise Conflict(f"{agent.name} is already as version {number} has it.")
        audit.record(member, "agent.rolled_back", agent.name, version=number)
    return agent.versions.latest("number")
