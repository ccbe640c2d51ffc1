"""The first-run guide and search."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST

from agents import starter
from agents.models import SCRIPT_RUNTIME, Agent, Machine
from core.pages import page
from orgs.access import member_view
from orgs.models import Member
from sessions import conversations, listing, search


@member_view
@require_GET
def home(request: HttpRequest, member: Member) -> HttpResponse:
    has_begun = listing.sessions_of(member).exists()
    return redirect(member.org.url("overview" if has_begun else "guide"))


@member_view
@require_GET
def guide(request: HttpRequest, member: Member) -> HttpResponse:
    finished = listing.sessions_of(member).filter(turns__outcome="done")
    coding_agents = Agent.objects.usable_by(member).exclude(runtime=SCRIPT_RUNTIME)
    machine = Machine.objects.usable_by(member).order_by("-is_local", "created_at").first()
    runtimes = machine.runtimes() if machine else []
    coding_runtimes = [info for info in runtimes if info.name != SCRIPT_RUNTIME]
    return page(
        request,
        "guide.html",
        machine=machine,
        runtimes=coding_runtimes,
        can_try=member.may_act
        and (machine or Agent.objects.usable_by(member).filter(name=starter.NAME).exists()),
        has_result=finished.exists(),
        has_runtime=any(i.state == "ready" and i.login != "signed_out" for i in coding_runtimes),
        agent=coding_agents.order_by("created_at").first(),
        has_coded=finished.filter(agent__in=coding_agents).exists(),
        has_team=member.org.members.count() > 1,
    )


@member_view
@require_POST
def try_starter(request: HttpRequest, member: Member) -> HttpResponse:
    session_id = conversations.start_session(member, starter.ensure_starter(member), starter.TASK)
    return redirect(member.org.url("session", session_id))


@member_view
@require_GET
def search_page(request: HttpRequest, member: Member) -> HttpResponse:
    sessions, threads = search.find(member, request.GET.get("q", ""))
    return page(request, "search.html", sessions=sessions, threads=threads, most=search.MAX_RESULTS)
