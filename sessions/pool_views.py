"""The pages of pools that show or change sessions."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents import pool_load, pools
from agents.machine_views import with_turns, with_work
from agents.models import Pool
from agents.pool_views import tab
from core.pages import stay
from orgs.access import member_view
from orgs.models import Member
from sessions import failover, placing, pool_queue

LISTED = 20


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    pool = pools.access_pool(member, name)
    load, queue = pool_load.of_pool(pool), pool_queue.listed(member, pool, LISTED)
    return tab(
        request,
        member,
        pool,
        "overview",
        load=load,
        queue=queue,
        unlisted=max(0, load.queued - len(queue)),
        patience=pool.failover_seconds and placing.span(pool.failover_seconds),
        machines=with_turns(pool.machines.filter(removed_at=None).defer("status", "hello")),
        agents=with_work(pool.agents.visible_to(member)),
        may_use=Pool.objects.usable_by(member).filter(pk=pool.pk).exists(),
    )


@member_view
@require_POST
def move(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    failover.move(member, id)
    return stay("It goes on as soon as another machine has room.")
