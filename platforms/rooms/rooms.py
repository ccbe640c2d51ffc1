"""Making and changing rooms, and who is in them."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import F

from agents.models import Agent
from core.errors import Conflict, Forbidden, Invalid, check_fields, get_or_refuse
from core.ids import new_id
from orgs import audit, hints
from orgs.access import check_may_act
from orgs.models import Member, Organisation
from sessions import conversations, places
from sessions.models import ROOMS, Conversation, Place

MAX_NAME_CHARS = 64


def thread_link(org: Organisation, thread: Conversation) -> str:
    return org.url("thread", thread.place.name, thread.pk)


def is_in(member: Member, room: Place) -> bool:
    return room.memberships.filter(member=member).exists()


def manages(member: Member, room: Place) -> bool:
    """Of a room that they can see. Once its creator has left it, any member manages it."""
    if not member.may_act or member.is_admin:
        return member.is_admin
    acting = room.memberships.exclude(member__role="viewer")
    users = set(acting.values_list("member__user", flat=True))
    return member.user_id in ({room.created_by_id} if room.created_by_id in users else users)


def check_manages(member: Member, room: Place) -> None:
    if not manages(member, room):
        raise Forbidden(f"Only whoever made {room}, or an admin, can do this.")


def may_add(member: Member, room: Place) -> bool:
    """Staff read an external room without being in it, and must not let themselves in."""
    is_open = room.kind == Place.Kind.PUBLIC or member.is_admin
    return member.may_act and (is_open or is_in(member, room))


def check_may_add(member: Member, room: Place) -> None:
    if not may_add(member, room):
        raise Forbidden(f"Only a member of {room} who is not a viewer can change who is in it.")


@transaction.atomic
def create_room(member: Member, values: dict[str, Any]) -> Place:
    check_may_act(member, "make a room")
    emails, agents = values.pop("members", []), values.pop("agents", [])
    room = Place(org=member.org, platform=ROOMS, key=new_id(), created_by=member.user)
    changes = audit.assign(room, values)
    save(room)
    audit.record(member, "room.created", str(room), kind=changes["kind"]["to"])
    places.join(room, member)
    add_people(member, room, emails)
    add_agents(member, room, agents)
    return room


def save(room: Place) -> None:
    room.name = room.name.strip().removeprefix("#")
    if not room.name:
        raise Invalid("A room needs a name.", "name")
    if len(room.name) > MAX_NAME_CHARS:
        raise Invalid(f"A name may have {MAX_NAME_CHARS} characters.", "name")
    check_fields(room)
    twins = Place.objects.filter(org=room.org_id, platform=ROOMS, name__iexact=room.name)
    # A private room whose last member has left the organisation is closed to all, for good.
    twins.filter(kind=Place.Kind.PRIVATE, memberships=None).update(name=F("key"))
    if twins.exclude(pk=room.pk).exists():
        raise Conflict(f"The name {room.name} is taken by another room.", "name")
    room.save()
    hints.changed(room.org_id, "place")


@transaction.atomic
def update_room(member: Member, room: Place, values: dict[str, Any]) -> Place:
    check_manages(member, room)
    room.refresh_from_db()
    kind, staff = values.pop("kind", room.kind), values.pop("staff", None)
    changes = audit.assign(room, values)
    save(room)
    if kind != room.kind:
        changes["kind"] = {"from": room.kind, "to": kind}
        places.change_kind(room, kind)
        changes["guests_removed"] = room.guests.all().delete()[0]
    if staff is not None:
        before = staff_emails(room)
        room.staff.set(find_members(member, staff, "staff"))
        after = staff_emails(room)
        changes["staff"] = {"from": before, "to": after} if before != after else None
    if "topic" in changes:
        changes["topic"] = "changed"  # Admins read the log, and the room may be private.
    if changes := {name: change for name, change in changes.items() if change}:
        audit.record(member, "room.changed", str(room), **changes)
        places.audience_changed(room)
    return room


def staff_emails(room: Place) -> list[str]:
    return sorted(room.staff.values_list("user__email", flat=True))


@transaction.atomic
def remove_room(member: Member, room: Place) -> None:
    check_manages(member, room)
    conversations.erase_conversations(room.conversations.all())
    audit.record(member, "room.removed", str(room))
    places.audience_changed(room)
    room.delete()


def find_members(member: Member, emails: Iterable[str], field: str) -> list[Member]:
    wanted = {email.strip().lower() for email in emails}
    found = list(Member.objects.visible_to(member).filter(user__email__in=wanted))
    if unknown := sorted(wanted - {person.user.email for person in found}):
        raise Invalid(f"{unknown[0][:100]} is not a member of the organisation.", field)
    return found


@transaction.atomic
def add_people(member: Member, room: Place, emails: Iterable[str]) -> None:
    check_may_add(member, room)
    for person in find_members(member, emails, "members"):
        if places.join(room, person):
            audit.record(member, "room.member_added", str(room), member=person.user.email)
    places.audience_changed(room)


@transaction.atomic
def remove_person(member: Member, room: Place, email: str) -> None:
    """Anyone may leave."""
    if email.strip().lower() != member.user.email:
        check_manages(member, room)
    person = get_or_refuse(room.memberships.all(), member__user__email=email.strip().lower()).member
    if room.kind != Place.Kind.PUBLIC and room.memberships.count() == 1:
        raise Conflict(f"Nobody would be left in {room}. Add someone first, or delete it.")
    places.leave(room, person)
    audit.record(member, "room.member_removed", str(room), member=person.user.email)


@transaction.atomic
def add_agents(member: Member, room: Place, names: Iterable[str]) -> None:
    check_may_add(member, room)
    for name in names:
        agent = Agent.objects.visible_to(member).filter(name=name).first()
        if agent is None:
            raise Invalid(f"There is no agent {name[:100]}.", "agents")
        if places.seat(member, room, agent):
            audit.record(member, "room.agent_added", str(room), agent=agent.name)


@transaction.atomic
def remove_agent(member: Member, room: Place, name: str) -> None:
    """Its work there is stopped; its transcripts stay."""
    agent = get_or_refuse(places.seats_in(room), agent__name=name).agent
    if not agent.is_managed_by(member):
        check_manages(member, room)
    places.unseat(member, room, agent)
    audit.record(member, "room.agent_removed", str(room), agent=agent.name)
