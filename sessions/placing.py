"""Which of a pool's machines takes a session's turn, or why none does.

A session goes to the least loaded machine that suits it, and stays there.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents import draining, machines
from agents.models import Agent, Machine, Pool, is_online
from core.errors import Unavailable
from daemon import wire
from sessions import moving, reach
from sessions.models import Call, Session, Turn
from sessions.transcript import Transcript

# Machines are read whole this many at a time, the least loaded first.
BATCH = 25

# Called in no transaction when a pool's machine may have room, or has come back.
offer_hooks: dict[str, Callable[[Machine], None]] = {}


def taking_room() -> QuerySet[Turn]:
    # A turn lends its place to the agent that it calls, or each could wait for the other.
    calling = Call.objects.filter(turn=OuterRef("pk"), state=Call.State.OPEN, tool="call_agent")
    return Turn.objects.filter(~Exists(calling), state__in=Turn.ACTIVE)


def why_held(agent: Agent) -> str:
    if agent.paused or agent.removed_at:
        return f"{agent.name} is paused"
    if agent.evicted:
        return f"the owner of {agent.host.name} does not allow {agent.name} to run there"
    return ""


def why_closed(machine: Machine, running: int) -> str:
    if not machine.online:
        return f"the machine {machine.name} is offline"
    if machine.draining:
        return f"the machine {machine.name} is draining"
    if running >= machine.max_turns:
        return f"the machine {machine.name} is at its limit of {machine.max_turns}"
    return ""


def lack(machine: Machine, session: Session) -> str:
    """What the machine would need for the session, apart from labels and room; or ""."""
    runtime = session.runs_on[0]
    info = machine.runtime(runtime)
    if wire.POOLS not in machine.hello.get("abilities", []):
        return "a daemon that is new enough for pools"
    if info is None or info.state != "ready":
        return f"the runtime {runtime}"
    own_keys = [] if session.is_untrusted else session.agent.secret_names
    if info.login == "signed_out" and not set(info.key_variables) & set(own_keys):
        return f"a login or a key for {info.title}"
    if session.is_read_only and reach.why_not_read_only(machine):
        return "a sandbox to keep the session read-only"
    if session.is_untrusted and not machine.report.isolation.sandboxed:
        return "a sandbox for an outsider's code"
    return ""


def is_free_to_leave(session: Session, machine: Machine) -> bool:
    """A person's drain moves a session on only if nothing is lost by that."""
    if draining.BY_HAND not in machine.drained_for:
        return False
    has_nothing = session.unpushed == "" or not (session.repository_id or session.unpushed)
    if session.has_history and not has_nothing:
        return False
    unanswered = session.calls.filter(state=Call.State.OPEN).exclude(errand_key="")
    return not (moving.perhaps_begun().filter(session=session).exists() or unanswered.exists())


@dataclass(frozen=True)
class Slot:
    """What is read of every machine in order to rank them."""

    id: str
    max_turns: int
    labels: list[str]
    placed_at: datetime | None


class Fleet:
    """A pool's machines and their turns, as they were when it was made. `only` limits it to one."""

    def __init__(self, pool: Pool, only: Machine | None = None) -> None:
        self.pool, self.only = pool, only
        self.read: dict[str, Machine] = {only.pk: only} if only else {}
        self.on_machine: Counter[str] = Counter()
        self.of_agent: Counter[str] = Counter()
        running = taking_room().filter(machine__pool=pool.pk)
        for machine_id, agent_id, pool_id in running.values_list(
            "machine", "session__agent", "session__agent__pool"
        ):
            self.on_machine[machine_id] += 1
            self.of_agent[agent_id] += pool_id == pool.pk

    @classmethod
    def of(cls, session: Session) -> "Fleet":
        assert session.agent.pool
        return cls(session.agent.pool)

    @cached_property
    def slots(self) -> list[Slot]:
        rows = self.pool.machines.filter(is_online(), draining=False)
        rows = rows.filter(pk=self.only.pk) if self.only else rows
        return [Slot(*row) for row in rows.values_list("pk", "max_turns", "labels", "placed_at")]

    @property
    def is_at_capacity(self) -> bool:
        return self.pool.capacity is not None and self.of_agent.total() >= self.pool.capacity

    @property
    def is_full(self) -> bool:
        return self.is_at_capacity or not any(map(self.has_room, self.slots))

    def has_room(self, slot: Slot) -> bool:
        return self.on_machine[slot.id] < slot.max_turns

    def rank(self, slot: Slot) -> tuple[float, float]:
        """Among equals they take turns, so that quiet sessions do not all settle on one."""
        last = slot.placed_at.timestamp() if slot.placed_at else 0
        return self.on_machine[slot.id] / slot.max_turns, last

    def labelled_for(self, agent: Agent) -> list[Slot]:
        wanted = set(agent.labels) - set(self.pool.labels)
        return [slot for slot in self.slots if wanted <= set(slot.labels)]

    def least_loaded_first(self, slots: list[Slot]) -> Iterator[Machine]:
        ids = [slot.id for slot in sorted(slots, key=self.rank)]
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH]
            self.read |= Machine.objects.in_bulk([key for key in batch if key not in self.read])
            yield from (self.read[key] for key in batch)

    def best(self, session: Session, *, needs_room: bool = True) -> Machine | None:
        slots = [s for s in self.labelled_for(session.agent) if self.has_room(s) or not needs_room]
        return next((m for m in self.least_loaded_first(slots) if not lack(m, session)), None)

    def limit_reached(self, agent: Agent) -> str:
        if self.of_agent[agent.pk] >= agent.max_turns:
            return f"{agent.name} is at its limit of {agent.max_turns}"
        if self.is_at_capacity:
            return f"the pool {self.pool.name} is at its capacity of {self.pool.capacity}"
        return ""

    def choose(self, session: Session) -> Machine | None:
        """Where its turn can start now."""
        if why_held(session.agent) or self.limit_reached(session.agent):
            return None
        home = session.next_machine
        if home is None or is_free_to_leave(session, home):
            return self.best(session)
        return None if why_closed(home, self.on_machine[home.pk]) else home

    def obstacle(self, session: Session) -> str:
        """Why `choose` finds nothing, or ""."""
        if why := why_held(session.agent) or self.limit_reached(session.agent):
            return why
        home = session.next_machine
        if home is None or is_free_to_leave(session, home):
            return "" if self.best(session) else self.why_none(session)
        why = why_closed(home, self.on_machine[home.pk])
        if not home.online and (seconds := self.patience_with(home)):
            return f"{why}. The session moves if that lasts for {span(seconds)}"
        if draining.BY_HAND in home.drained_for and home.online:
            return (
                f"{why}, and may hold work of this session that is not pushed. Push it, or move "
                "the session without it"
            )
        return why

    def patience_with(self, machine: Machine) -> int:
        expiry = self.pool.expiry_seconds if machine.enrolled_with_id else None
        return min(filter(None, [self.pool.failover_seconds, expiry]), default=0)

    def why_none(self, session: Session) -> str:
        name, labelled = self.pool.name, self.labelled_for(session.agent)
        if not self.slots:
            is_any_online = self.pool.machines.filter(is_online()).exists()
            if is_any_online:
                return f"every online machine of the pool {name} is draining"
            return f"no machine of the pool {name} is online"
        if not labelled:
            labels = ", ".join(session.agent.labels)
            return f"no available machine of the pool {name} has the labels {labels}"
        if self.best(session, needs_room=False):
            return f"all machines of the pool {name} that can run it are full"
        found, runtime = list(self.least_loaded_first(labelled)), session.runs_on[0]
        none_has = f"no available machine of the pool {name} has"
        # One that has the runtime is nearest to taking the session, so it says what to mend.
        if nearest := next((each for each in found if runtime in ready_on(each)), None):
            return f"{none_has} {lack(nearest, session)}"
        others = ", ".join(sorted({other for each in found for other in ready_on(each)}))
        return f"{none_has} the runtime {runtime}. They have: {others or 'none'}"


def ready_on(machine: Machine) -> set[str]:
    return {info.name for info in machine.report.runtimes if info.state == "ready"}


def span(seconds: int) -> str:
    return f"{seconds} seconds" if seconds < 120 else f"{seconds // 60:,} minutes"


def settle_on(transcript: Transcript, machine: Machine) -> None:
    if transcript.session.machine_id != machine.pk:
        Machine.objects.filter(pk=machine.pk).update(placed_at=timezone.now())
        moving.arrive(transcript, machine)
        machines.nudge(machine.pk)  # For any errand that has waited with it.


def machine_for_errand(transcript: Transcript) -> Machine:
    """An errand takes no turn's place, so a full machine will do."""
    session = transcript.session
    if machine := session.next_machine:
        return machine
    fleet = Fleet.of(session)
    if (machine := fleet.best(session, needs_room=False)) is None:
        raise Unavailable(f"It needs a machine, and {fleet.why_none(session)}.")
    settle_on(transcript, machine)
    return machine
