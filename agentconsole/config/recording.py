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
from orgs.models import AuditEntry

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
THROUGH = {
    "schedule.created": "triggers__name",
    "schedule.changed": "triggers__name",
    "webhook.created": "triggers__name",
    "webhook.changed": "triggers__name",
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
    """At some agents, once the change is whole."""

    org_id: int
    which: dict[str, str]
    author: str
    note: str = field(compare=False)

    def __call__(self) -> None:
        try:
            for agent in Agent.objects.present_in(self.org_id).filter(**self.which):
                record(agent, self.author, self.note)
        except Exception:  # The change is stored, and must not be reported as failed.
            log.exception("No version could be recorded for %s", self.which)


def concerned(entry: AuditEntry) -> dict[str, str] | None:
    action, changes = entry.action, entry.changes
    if action in SWEEPING or (action == "room.changed" and "kind" in changes):
        return {}
    if action.startswith(BY_TARGET):
        return {"name": entry.target}
    if action.startswith(BY_AGENT):
        name = changes["agent"]
        return {"name": name["to"] if isinstance(name, dict) else name}
    return {THROUGH[action]: entry.target} if action in THROUGH else None


def follow(instance: AuditEntry, **signal: Any) -> None:
    if (which := concerned(instance)) is not None:
        look = Look(instance.org_id, which, instance.actor, _note.get())
        if look not in [hook for _, hook, *_ in connection.run_on_commit]:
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
