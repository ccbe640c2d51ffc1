"""Gives an agent a new version whenever its configuration has changed.

Every change is audited, by whichever route it came, so the audit log is what sets this off.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from django.db import connection, transaction

from agentconsole.config.models import AgentVersion
from agents.models import Agent
from orgs import hints
from orgs.models import AuditEntry, Organisation

log = logging.getLogger(__name__)

SYSTEM = "system"
# How an entry names the agents that it concerns: by its action, or by how that begins.
BY_TARGET = ("agent.", "rule.", "budget.changed", "moderator.changed")
BY_AGENT = (
    "room.agent_",
    "place.agent_",
    "repository_trigger.created",
    "repository_trigger.changed",
)
SEATING = ("schedule", "webhook", "responsibility", "project")  # Each seats its agent in its place.
THROUGH = {
    **{f"{kind}.{verb}": "triggers__name" for kind in SEATING for verb in ("created", "changed")},
    "library.version_added": "enabled_skills__library__name",
    "library.version_used": "enabled_skills__library__name",
    "mcp_server.tools_listed": "enablements__server__name",
    "repository.removed": "checkouts__repository__name",
}
# These take something from any number of agents, and leave no trace of which.
SWEEPING = (
    *("member.removed", "member.left", "group.removed", "agent.removed", "room.removed"),
    *("mcp_server.removed", "library.removed", "connection.removed"),
)
BEREFT = ("pk__in", "")

_note: ContextVar[str] = ContextVar("note", default="")


@contextmanager
def noting(note: str) -> Iterator[None]:
    """For the versions that come of what is done within."""
    token = _note.set(_note.get() or note[:200])
    try:
        yield
    finally:
        _note.reset(token)


@dataclass
class Look:
    """At the agents that one transaction concerns, each once, when the change is whole."""

    org: Organisation
    author: str
    note: str = field(compare=False)
    which: set[tuple[str, str]] = field(default_factory=set, compare=False)

    def __call__(self) -> None:
        try:
            for agent in self.agents():
                record(agent, self.author, self.note)
        except Exception:  # The change is stored, and must not be reported as failed.
            log.exception("No version could be recorded for %s", self.which)

    def agents(self) -> set[Agent]:
        from agentconsole.config import history

        present, found = Agent.objects.present_in(self.org.pk), set[Agent]()
        for lookup, value in self.which:
            chosen = history.bereft(self.org) if (lookup, value) == BEREFT else value
            found.update(present.filter(**{lookup: chosen}))
        return found


def concerned(entry: AuditEntry) -> tuple[str, str] | None:
    """A lookup on agents, and its value."""
    action, changes = entry.action, entry.changes
    if action in SWEEPING:
        return BEREFT
    if action == "room.changed" and "kind" in changes:
        return "seats__place__name", entry.target.removeprefix("#")
    if action.startswith(BY_TARGET):
        return "name", entry.target
    if action.startswith(BY_AGENT):
        name = changes["agent"]
        return "name", name["to"] if isinstance(name, dict) else name
    return (THROUGH[action], entry.target) if action in THROUGH else None


def follow(instance: AuditEntry, **signal: Any) -> None:
    if which := concerned(instance):
        look = Look(instance.org, instance.actor, _note.get(), {which})
        for _, planned, *_ in connection.run_on_commit:
            if planned == look:
                planned.which.add(which)
                return
        transaction.on_commit(look)


def record(agent: Agent, author: str, note: str = "") -> None:
    """Unless it is as its newest version has it."""
    from agentconsole.config import history

    with transaction.atomic():
        content, last = history.content_of(agent), agent.versions.order_by("number").last()
        if last is None or last.content != content:
            number = last.number + 1 if last else 1
            AgentVersion.objects.create(
                agent=agent, number=number, content=content, author=author, note=note
            )
            hints.changed(agent.org_id, "agent")


def give_first_versions(**signal: Any) -> None:
    """At each start, for agents that are older than the history."""
    if AgentVersion._meta.db_table in connection.introspection.table_names():
        for agent in Agent.objects.filter(removed_at=None, versions=None):
            record(agent, SYSTEM, "As it was when the history began")
