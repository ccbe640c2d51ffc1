"""How busy pools are. The counts cover private sessions too, and show nothing of them."""

from collections import Counter, defaultdict
from collections.abc import Collection

from django.db.models import Count, Q, Sum
from pydantic import BaseModel, Field

from agents.models import Agent, Machine, Pool, is_online


class PoolLoad(BaseModel):
    machines: int = 0
    online: int = 0
    room: int = Field(0, description="Turns that it can run at once just now.")
    running: int = 0
    queued: int = Field(0, description="Sessions that wait.")


def live_sessions(owner: str) -> Counter[tuple[str, str]]:
    """By a lookup from their agent, and "running" or "queued". Sessions are a layer above."""
    # With any other filter, SQLite would start from the agents and pass all their old sessions.
    live = Agent.objects.filter(sessions__state__in=("queued", "running", "waiting"))
    pairs = live.values_list(owner, "sessions__state")
    return Counter((key, "queued" if state == "queued" else "running") for key, state in pairs)


def of_pools(pools: Collection[Pool]) -> dict[str, PoolLoad]:
    loads: dict[str, PoolLoad] = defaultdict(PoolLoad)
    members = Machine.objects.filter(pool__in=pools, removed_at=None).values_list("pool")
    is_open = is_online() & Q(draining=False)
    for key, count, online, room in members.annotate(
        count=Count("pk"),
        connected=Count("pk", filter=is_online()),
        room=Sum("max_turns", filter=is_open, default=0),
    ):
        loads[key] = PoolLoad(machines=count, online=online, room=room)
    live = live_sessions("pool")
    for pool in pools:
        loads[pool.pk].running = live[pool.pk, "running"]
        loads[pool.pk].queued = live[pool.pk, "queued"]
        loads[pool.pk].room = min(loads[pool.pk].room, pool.capacity or loads[pool.pk].room)
    return loads


def of_pool(pool: Pool) -> PoolLoad:
    return of_pools([pool])[pool.pk]
