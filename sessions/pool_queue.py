"""Starts the turns that wait in a pool, oldest first, wherever there is room."""

from typing import Any

from django.db import transaction
from django.db.models import Min, Q, QuerySet

from agents.models import Machine, Pool
from orgs.models import Member
from sessions import failover, queueing, turns
from sessions.models import Session, Turn
from sessions.placing import Fleet

# Turns that agree in all of these can start in the same places, so one is asked for them all.
NEEDS = (
    "session__agent",
    "session__machine",
    "session__runtime",
    "session__fell_back_at",
    "session__is_read_only",
    "session__is_untrusted",
)


def start_after_commit(pool_id: str) -> None:
    transaction.on_commit(lambda: start(pool_id), robust=True)


def sweep() -> None:
    """For what no event announces, such as a session whose quota has reset."""
    pooled = queueing.waiting().exclude(session__agent__pool=None).order_by()
    pool_ids = list(pooled.values_list("session__agent__pool", flat=True).distinct())
    if pool_ids:
        failover.free_stranded()
    for pool_id in pool_ids:
        start(pool_id)


def offer(machine: Machine) -> None:
    """At each heartbeat of hundreds of machines, so it first asks only about this one."""
    assert machine.pool
    alone = Fleet(machine.pool, only=machine)
    if alone.is_full:
        return
    could_come = Q(session__machine=machine.pk) | ~Q(session__machine__pool=machine.pool.pk)
    queue = queueing.queue_of_pool(machine.pool.pk).filter(could_come).order_by()
    examples = queue.values(*NEEDS).annotate(one=Min("session")).values("one")
    if any(map(alone.choose, with_agents(Session.objects.filter(pk__in=examples)))):
        start(machine.pool.pk)


def with_agents(sessions: QuerySet[Session]) -> QuerySet[Session]:
    return sessions.select_related("agent__pool", "machine").defer("open_text", "briefed", "plan")


def start(pool_id: str) -> None:
    queue = queueing.queue_of_pool(pool_id)
    if not queue.exists():
        return
    with transaction.atomic():
        pool = Pool.objects.select_for_update().get(pk=pool_id)
        while start_round(Fleet(pool), queue):
            pass


def start_round(fleet: Fleet, queue: QuerySet[Turn]) -> bool:
    """True if a turn was refused instead of started, which can change the queue in any way."""
    stuck: set[Any] = set()
    seen: set[str] = set()
    columns = ("pk", "session", "session__machine__draining", *NEEDS)
    for turn_id, session_id, is_draining, *needs in (
        [] if fleet.is_full else queue.values_list(*columns)
    ):
        if session_id in seen or tuple(needs) in stuck:
            continue
        seen.add(session_id)
        session = with_agents(Session.objects.all()).get(pk=session_id)
        if (machine := fleet.choose(session)) is None:
            # Whether one may leave a draining machine depends on its own work.
            stuck |= set() if is_draining else {tuple(needs)}
            continue
        turn = Turn.objects.only("session", "epoch").get(pk=turn_id)
        if not turns.claim(turn, machine):
            continue
        if not Turn.objects.filter(pk=turn_id, state__in=Turn.ACTIVE).exists():
            return True
        fleet.on_machine[machine.pk] += 1
        fleet.of_agent[session.agent_id] += 1
        if fleet.is_full:
            break
    return False


def listed(member: Member, pool: Pool, most: int) -> list[tuple[Session, str]]:
    """The queued sessions that the member may read, longest waiting first, each with why."""
    queued = Session.objects.visible_to(member).filter(agent__pool=pool, state=Session.State.QUEUED)
    sessions = list(
        with_agents(queued).select_related("conversation").order_by("updated_at")[:most]
    )
    fleet = Fleet(pool)

    def why_queued(session: Session) -> str:
        obstacle = fleet.obstacle(session)
        return f"Queued: {obstacle}." if obstacle else queueing.why_queued(session) or ""

    return [(session, why_queued(session)) for session in sessions]
