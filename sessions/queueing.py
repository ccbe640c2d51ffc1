"""Which turns are queued, and what keeps each from starting. Nothing here writes."""

from collections import Counter
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.models import Agent, Machine
from core import rows
from sessions import placing, seams
from sessions.models import Session, Turn


@rows.prepared
def agents_at_work(machine_id: str) -> QuerySet[Turn, str]:
    return placing.taking_room().filter(machine=machine_id).values_list("session__agent", flat=True)


class Load:
    """The turns that a machine is running, by agent."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.agents = Counter(agents_at_work(machine.pk))

    def obstacle(self, agent: Agent) -> str:
        """Why a turn of this agent cannot start now, or ""."""
        if why := placing.why_held(agent) or placing.why_closed(self.machine, self.agents.total()):
            return why
        if self.agents[agent.pk] >= agent.max_turns:
            return f"{agent.name} is at its limit of {agent.max_turns}"
        return ""

    def admits(self, agent: Agent) -> bool:
        return not self.obstacle(agent)


def obstacle(agent: Agent) -> str:
    """Why the first turn of a new session could not start now, or ""."""
    if agent.machine:
        return Load(agent.machine).obstacle(agent)
    session = Session(agent=agent)
    return placing.Fleet.of(session).obstacle(session)


def delay(session: Session, turn: Turn) -> str:
    return next(filter(None, (why(session, turn) for why in seams.turn_delays.values())), "")


def awaiting_quota() -> QuerySet[Turn]:
    return Turn.objects.filter(state=Turn.State.QUEUED, not_before__gt=timezone.now())


def waiting() -> QuerySet[Turn]:
    """The turns of sessions that are not running, in a terminal or out of quota, oldest first."""
    return (
        Turn.objects.filter(state=Turn.State.QUEUED, session__state=Session.State.QUEUED)
        .exclude(session__in=awaiting_quota().values("session"))
        .order_by("created_at", "number")
    )


def queue_of(machine_id: str) -> QuerySet[Turn]:
    """Of the agents that were put on the machine itself."""
    return waiting().filter(session__agent__machine=machine_id)


def queue_of_pool(pool_id: str) -> QuerySet[Turn]:
    return waiting().filter(session__agent__pool=pool_id)


def clock(moment: datetime) -> str:
    return f"{moment:%H:%M} UTC on {moment.day} {moment:%B}"


def why_queued(session: Session) -> str | None:
    if session.state != Session.State.QUEUED:
        return None
    out_of_quota = awaiting_quota().filter(session=session)
    if until := out_of_quota.values_list("not_before", flat=True).first():
        return f"Queued: the model's quota is used up. It tries again at {clock(until)}."
    agent, machine = session.agent, session.next_machine
    first = session.turns.filter(state=Turn.State.QUEUED).only("epoch").order_by("number").first()
    if agent.machine:
        reason, line = Load(agent.machine).obstacle(agent), queue_of(agent.machine.pk)
    else:
        reason, line = placing.Fleet.of(session).obstacle(session), queue_of_pool(agent.host.pk)
        line = (
            line.filter(Q(session__machine=None) | Q(session__machine=machine)) if machine else line
        )
    reason = reason or (first and delay(session, first)) or "it is about to start"
    queue = list(dict.fromkeys(line.values_list("session", flat=True)))
    ahead = queue.index(session.pk) if session.pk in queue else 0
    holding = Turn.objects.filter(state__in=Turn.ACTIVE, machine=machine, awaits_approval=True)
    held = holding.count() if machine and "limit" in reason else 0
    note = f" Turns that wait for an approval hold {held} of the machine's places." if held else ""
    return f"Queued{f' behind {ahead} more' if ahead else ''}: {reason}.{note}"
