"""What an owner does alike on the Access tab of a machine and of a pool."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from agents import machines, placement, pools
from agents.models import Machine, Pool
from core.pages import done, stay
from orgs.access import member_view
from orgs.models import Member


def access_host(member: Member, kind: str, name: str) -> Machine | Pool:
    if kind == "pool":
        return pools.access_pool(member, name)
    return machines.access_machine(member, name)


@member_view
@require_POST
def evict(request: HttpRequest, member: Member, kind: str, name: str) -> HttpResponse:
    host, evicted = access_host(member, kind, name), "evict" in request.POST
    agent = request.POST.get("evict" if evicted else "allow", "")
    placement.set_evicted(member, host, agent, evicted=evicted)
    return stay(f"{agent} {'no longer runs' if evicted else 'may run'} on {host.name}.")


@member_view
@require_POST
def hand_over(request: HttpRequest, member: Member, kind: str, name: str) -> HttpResponse:
    placement.give_to_organisation(member, access_host(member, kind, name))
    return done(request, "It is the organisation's now.", member.org.url(f"{kind}-access", name))
