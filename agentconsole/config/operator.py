"""Whoever holds the data folder is no member, but every action takes one."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import OuterRef, Subquery

from agents import machines
from agents.mcp.models import McpServer
from agents.models import Agent, Machine, Pool
from agents.skills.models import Library
from computers.models import Computer
from orgs import members
from orgs.models import Member, Organisation, Role, User


def onlooker(org: Organisation) -> Member:
    """Sees all of the configuration. It is not stored, so it can only read."""
    member = Member(pk=0, org=org, user=User(pk=0, email=members.OPERATOR), role=Role.ADMIN)
    member.is_operator = True
    return member


@contextmanager
def acting(slug: str) -> Iterator[Member]:
    """A member for the length of one transaction, so that nobody else ever sees it."""
    org = members.ensure_org(slug)
    if slug == members.DEFAULT_ORG and not Machine.objects.filter(org=org, is_local=True).exists():
        machines.enrol_local(org, "")  # As the first start would, which then gives it a token.
    user = User.objects.create(email=members.OPERATOR)
    member = Member.objects.create(org=org, user=user, role=Role.ADMIN)
    member.is_operator = True
    yield member
    hand_over(user)
    user.delete()


def hand_over(user: User) -> None:
    """What it made is the organisation's. What it put on someone's machine is theirs to allow."""
    Machine.objects.filter(created_by=user).update(created_by=None)
    owner = Subquery(Machine.objects.filter(pk=OuterRef("machine")).values("created_by"))
    pools_owner = Subquery(Pool.objects.filter(pk=OuterRef("pool")).values("created_by"))
    Agent.objects.filter(placed_by=user, machine=None).update(placed_by=pools_owner)
    for model in (Agent, McpServer, Library):
        model.objects.filter(placed_by=user).update(placed_by=owner)
    Computer.objects.filter(created_by=user).update(created_by=owner)
