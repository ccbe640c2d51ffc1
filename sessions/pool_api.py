from datetime import datetime

from ninja import Router
from pydantic import BaseModel

from agents import pools
from core.api import Page
from orgs.access import ApiRequest
from sessions import failover, pool_queue

router = Router(tags=["Pools"])
LISTED = 100


class Queued(BaseModel):
    session: str
    agent: str
    since: datetime
    waiting_because: str


@router.get("pools/{name}/queue", response=Page[Queued])
def list_pool_queue(request: ApiRequest, name: str) -> Page[Queued]:
    """The 100 that have waited longest, of the sessions that you may read."""
    queue = pool_queue.listed(request.auth, pools.access_pool(request.auth, name), LISTED)
    items = [
        Queued(session=each.pk, agent=each.agent.name, since=each.updated_at, waiting_because=why)
        for each, why in queue
    ]
    return Page(items=items, next=None)


@router.post("sessions/{id}/move", response={204: None})
def move_session(request: ApiRequest, id: str) -> None:
    """Takes it off its pool's offline or draining machine. Unpushed work stays there."""
    failover.move(request.auth, id)
