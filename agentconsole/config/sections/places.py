"""Rooms, the agents' seats in rooms and chats, and what a place holds back."""

from typing import Annotated

from django.db.models import QuerySet
from pydantic import AfterValidator

from agentconsole.config.catalogue import defaults_of
from agentconsole.config.checking import suggestion
from agentconsole.config.section import (
    AGENTS,
    LAST,
    PLACES,
    TRIGGERS,
    Applying,
    ListPart,
    Part,
    Section,
    Values,
    fields_of,
)
from agentconsole.config.sections.people import Emails, whoever_applies
from agents.models import Agent
from core.errors import Invalid
from orgs import members
from orgs.models import Member
from platforms.console import arranging
from platforms.console.place_api import SeatChange
from platforms.holds import settings as holds
from platforms.holds.api import Hold
from platforms.moderation import powers
from platforms.moderation.powers import Power
from platforms.rooms import rooms
from platforms.rooms.api import RoomFields
from sessions import places
from sessions.models import ROOMS, Place

PlaceName = Annotated[str, AfterValidator(lambda name: name.strip().removeprefix("#"))]


class Room(RoomFields):
    name: PlaceName
    staff: Emails = []
    editors_are_staff: bool = True


class SeatEntry(SeatChange):
    place: PlaceName
    powers: list[Power] = []


class HoldEntry(Hold):
    place: PlaceName


def save_room(applying: Applying, room: Place | None, values: Values) -> Place:
    if room is None:
        first = {"kind": values.pop("kind", Room(name="").kind), "name": values.pop("name")}
        room = rooms.create_room(applying.member, first)
    return rooms.update_room(applying.member, room, values)


def members_of(member: Member, room: Place) -> list[str]:
    people = room.memberships.exclude(member__user__email=members.OPERATOR)
    return list(people.values_list("member__user__email", flat=True))


def save_members(applying: Applying, room: Place, emails: list[str]) -> None:
    """Nobody is taken out but, from a room that is new, whoever made it only by applying this."""
    member, present = applying.member, members_of(applying.member, room)
    if missing := [email for email in emails if email not in present]:
        rooms.add_people(member, room, missing)
    own = {member.user.email} if applying.is_new else set()
    leaving = (set(present) if applying.exact else own & set(present)) - set(emails)
    for email in sorted(leaving, key=lambda email: email == member.user.email):
        rooms.remove_person(member, room, email)


def known_places(member: Member) -> QuerySet[Place]:
    """Without strangers' direct chats, which a connection's settings govern."""
    return holds.known_places(member).filter(chat__partner=None).exclude(chat__is_gone=True)


def find_place(member: Member, name: str) -> Place:
    place = known_places(member).filter(name=name).first()
    if place is None:
        hint = suggestion(name, known_places(member).values_list("name", flat=True))
        raise Invalid(f"There is no place {name[:100]}, or you are not in it.{hint}", "place")
    return place


def show_seats(member: Member, agent: Agent) -> list[Values]:
    """Not one that a place's change of kind has voided: applying it would allow it anew."""
    seats = agent.seats.filter(place__in=known_places(member)).select_related("place")
    found = [fields_of(s, SeatEntry, place=s.place.name) for s in seats if s.is_allowed]
    return sorted(found, key=lambda seat: seat["place"])


def save_seat(applying: Applying, agent: Agent, values: Values) -> None:
    member = applying.member
    place = find_place(member, values.pop("place"))
    if place.platform == ROOMS:
        usual = defaults_of(SeatEntry)
        if unusual := [key for key in values if values[key] != usual[key]]:
            raise Invalid(f"Only a seat in a chat has this, and {place} is a room.", unusual[0])
        rooms.add_agents(member, place, [agent.name])
        return
    chat, granted = arranging.access_chat(member, place.pk), values.pop("powers", None)
    arranging.set_seat(member, chat, agent.name, values)
    seat = arranging.access_seat(chat, agent.name)
    if granted is not None and set(granted) != set(seat.powers):
        powers.grant(member, seat, granted)


def remove_seat(applying: Applying, agent: Agent, seat: Values) -> None:
    member = applying.member
    place = find_place(member, seat["place"])
    if place.platform == ROOMS:
        rooms.remove_agent(member, place, agent.name)
    else:
        arranging.remove_seat(member, arranging.access_chat(member, place.pk), agent.name)


def save_hold(applying: Applying, place: Place | None, values: Values) -> Place:
    name = values.pop("place", "")
    place = place or find_place(applying.member, name)
    holds.change(applying.member, place, values)
    return place


SECTIONS = [
    Section(
        key="rooms",
        noun="room",
        order=PLACES + 50,
        entry=Room,
        rows=places.rooms_of,
        show=lambda member, room: fields_of(room, Room, staff=rooms.staff_emails(room)),
        save=save_room,
    ),
    Part(
        of="rooms",
        key="members",
        order=LAST + 50,
        shape=Emails,
        first=whoever_applies,
        show=members_of,
        save=save_members,
    ),
    ListPart(
        of="agents",
        key="seats",
        order=AGENTS + 30,
        entry=SeatEntry,
        identity=("place",),
        show=show_seats,
        save=save_seat,
        remove=remove_seat,
    ),
    Section(
        key="holds",
        noun="hold of",
        order=TRIGGERS + 90,
        entry=HoldEntry,
        identity=("place",),
        rows=known_places,
        show=lambda member, place: {"place": place.name} | holds.describe(place),
        save=save_hold,
        is_needed=lambda hold, named: len(hold) > 1,
    ),
]
