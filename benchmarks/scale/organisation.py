"""The people, machines, agents and rooms of the benchmarks' organisation. No size changes them."""

import random
from dataclasses import dataclass

from django.contrib.auth.models import Permission

from agents.models import EDIT, SEE, USE, Agent, AgentGroupGrant, AgentUserGrant, Machine
from benchmarks.scale.wording import ADMIN, NEWCOMER
from core.ids import new_key
from orgs import groups, members
from orgs.models import Member, Organisation
from sessions import places
from sessions.models import ROOMS, Membership, Place, Seat

PEOPLE, MACHINES, AGENTS, ROOM_COUNT = 200, 30, 100, 150


@dataclass
class Cast:
    org: Organisation
    people: list[Member]  # The admin first. The newcomer, who is in no private room, last.
    agents: list[Agent]
    rooms: list[Place]
    direct: list[Place]  # Each person's.


def make(dice: random.Random, people: int = PEOPLE, rooms: int = ROOM_COUNT) -> Cast:
    org = members.ensure_org(members.DEFAULT_ORG)
    roles = {ADMIN: "admin"} | {f"person-{n}@example.com": "member" for n in range(people - 2)}
    roles[NEWCOMER] = "member"
    everyone = [members.enrol(org, email, role, by="benchmark") for email, role in roles.items()]
    agents = add_agents(dice, org, everyone[:-1])
    shared = [add_room(dice, number, everyone[:-1], agents) for number in range(rooms)]
    return Cast(org, everyone, agents, shared, [places.direct_place(one) for one in everyone])


def add_agents(dice: random.Random, org: Organisation, staff: list[Member]) -> list[Agent]:
    """Each has two editors, and the admin edits every fifth. One in four is open to everyone."""
    machines = Machine.objects.bulk_create(
        Machine(org=org, name=f"machine-{n}", token_digest=new_key()) for n in range(MACHINES)
    )
    agents = Agent.objects.bulk_create(
        Agent(org=org, name=f"agent-{n}", machine=machines[n % MACHINES], runtime="fake")
        for n in range(AGENTS)
    )
    see, edit, use = (Permission.objects.get(codename=name) for name in (SEE, EDIT, USE))
    AgentUserGrant.objects.bulk_create(
        AgentUserGrant(content_object=agent, user_id=editor.user_id, permission=permission)
        for number, agent in enumerate(agents)
        for editor in dice.sample(staff[1:], 2) + staff[:1] * (number % 5 == 0)
        for permission in (edit, use)
    )
    everyone = groups.everyone(org).holder_id
    AgentGroupGrant.objects.bulk_create(
        AgentGroupGrant(content_object=agent, group_id=everyone, permission=permission)
        for agent in agents[::4]
        for permission in (see, use)
    )
    return agents


def add_room(dice: random.Random, number: int, staff: list[Member], agents: list[Agent]) -> Place:
    """Most are private, and the admin is in every third. Only the quietest tenth are public."""
    kind = Place.Kind.PUBLIC if number >= 0.9 * ROOM_COUNT else Place.Kind.PRIVATE
    kind = Place.Kind.EXTERNAL if number % 20 == 7 else kind
    room = Place.objects.create(
        org=staff[0].org, platform=ROOMS, kind=kind, key=new_key(), name=f"room-{number}"
    )
    inside = dice.sample(staff[1:], min(8, len(staff) - 1)) + staff[:1] * (number % 3 == 0)
    Membership.objects.bulk_create(Membership(place=room, member=member) for member in inside)
    Seat.objects.bulk_create(Seat(place=room, agent=agent) for agent in dice.sample(agents, 3))
    return room
