"""Setting up a project."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from agents import agents, named
from agents.models import Agent, Repository
from core.errors import Conflict, Invalid
from orgs.access import check_may_act
from orgs.models import Member
from sessions import reach
from triggers import triggers
from triggers.meetings.models import KIND, Project
from triggers.schedules import times
from triggers.triggers import fresh_secret as fresh_secret
from triggers.triggers import renew_secret as renew_secret


def access(member: Member, name: str) -> Project:
    return triggers.access(member, Project, name)


def listed(member: Member) -> QuerySet[Project]:
    return Project.objects.visible_to(member).select_related("agent", "place", "repository", "org")


def writable(agent: Agent) -> list[Repository]:
    return [repository for repository, may_push in reach.of_agent(agent).items() if may_push]


def repository_of(agent: Agent, name: str) -> Repository:
    """With no name, its own."""
    for repository in writable(agent):
        if repository.name == name or (not name and repository == agent.repository):
            return repository
    what = f"may not push to {name[:64]}" if name else "has no repository of its own"
    raise Invalid(f"{agent.name} {what}. Its Access tab can grant one.", "repository")


def create(member: Member, values: dict[str, Any]) -> Project:
    check_may_act(member, "add a project")
    project = Project(org=member.org, kind=KIND, sealed_secrets=fresh_secret())
    return change(member, project, {"repository": ""} | values)


def change(member: Member, project: Project, values: dict[str, Any]) -> Project:
    values = dict(values)
    agent = agents.access_agent(member, values["agent"]) if "agent" in values else project.agent
    named.check_manages(member, agent)
    if "repository" in values:
        values["repository"] = repository_of(agent, values["repository"])
    elif "agent" in values:
        repository_of(agent, project.repository.name)
    if "timezone" in values:
        values["timezone"] = times.checked_zone(values["timezone"])
    if "folder" in values:
        values["folder"] = values["folder"].strip("/ ")
    return triggers.save(member, project, values)


@transaction.atomic
def remove(member: Member, project: Project) -> None:
    """Its meetings stay."""
    triggers.remove(member, project)
    if project.meetings.filter(is_live=True).exists():
        raise Conflict(f"A meeting of {project.name} is live. End it first.")
