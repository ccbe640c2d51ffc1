from collections import Counter

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from agentconsole import agent_pages
from agentconsole.overview import costs, work
from agents.models import Agent
from core.pages import page
from orgs.access import member_view
from orgs.models import Member
from triggers.usage import budgets, charts
from triggers.usage.models import Terms

SHOWN = 6


@member_view
@require_GET
def overview(request: HttpRequest, member: Member) -> HttpResponse:
    terms, failed = Terms.of(member.org_id), work.failures(member)
    spent, layer = costs.of(member, terms), request.GET.get("layer", "")
    managed = Agent.objects.managed_by(member) if member.may_act else Agent.objects.none()
    limits = budgets.standings_for(member, terms)
    in_layer = [failure for failure in failed if layer in ("", failure.layer)]
    return page(
        request,
        "overview/overview.html",
        waiting=work.waiting_for(member),
        stuck=[
            one for one in agent_pages.standings(member, managed, terms, limits) if one.obstacle
        ],
        live=work.live(member)[:SHOWN],
        failed=in_layer,
        failed_count=len(failed),
        is_capped=len(failed) == work.MAX_LISTED,
        layers=Counter(failure.layer for failure in failed).most_common(),
        layer=layer,
        costs=spent,
        chart=spent.total.turns and charts.draw(spent.usage, spent.measure, "agent"),
        pressing=[one for one in limits if one.state != "ok"],
        shown=SHOWN,
        failed_days=work.FAILED_DAYS,
        cost_days=costs.DAYS,
    )


@member_view
@require_GET
@never_cache
def waiting(request: HttpRequest, member: Member) -> HttpResponse:
    """For the browser's notifications."""
    items = [vars(one) | {"summary": one.summary} for one in work.waiting_for(member)]
    return JsonResponse({"items": items})
