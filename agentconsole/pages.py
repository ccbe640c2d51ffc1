"""The first-run guide, the command palette and search."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import capfirst
from django.views.decorators.http import require_GET, require_POST

from agentconsole import shell
from agents import starter
from agents.mcp.models import McpServer
from agents.models import SCRIPT_RUNTIME, Agent, Machine, Pool, Repository
from agents.skills.models import Library
from computers.models import Computer
from core.pages import page
from knowledge.library.models import Page
from orgs.access import member_view
from orgs.models import Member
from plans.models import Plan
from platforms.console import arranging
from platforms.models import Connection
from sessions import conversations, listing, places, search
from triggers.judgements.models import Judgement
from triggers.schedules.models import Schedule
from triggers.webhooks.models import Webhook

COMMANDS = (
    ("New session", "new-session"),
    ("New room", "new-room"),
    ("New agent", "new-agent"),
    ("Add machine", "new-machine"),
    ("Add computer", "new-computer"),
    ("Add MCP server", "new-mcp-server"),
    ("Add skill library", "new-library"),
    ("New knowledge page", "knowledge-new-page"),
    ("Add repository", "new-repository"),
    ("Add to memory", "new-memory"),
    ("New pool", "new-pool"),
    ("New schedule", "new-schedule"),
    ("New webhook", "new-webhook"),
    ("Add plan", "new-plan"),
    ("New judgement", "new-judgement"),
    ("Add gate", "new-gate"),
    ("Add a meeting's transcript", "new-meeting"),
    ("Start a live meeting", "new-live-meeting"),
)


@member_view
@require_GET
def home(request: HttpRequest, member: Member) -> HttpResponse:
    has_begun = listing.sessions_of(member).exists()
    return redirect(member.org.url("sessions" if has_begun else "guide"))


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
def palette(request: HttpRequest, member: Member) -> HttpResponse:
    words, url = request.GET.get("q", "").strip()[:200], member.org.url
    fixed = [(label, url(route), "plus", "") for label, route in COMMANDS if member.may_act]
    fixed += [("Add connection", url("new-connection"), "plus", "")] * member.is_admin
    fixed += [(link.label, url(link.route), link.icon, "Page") for link in shell.links_for(member)]
    fixed += [("Budgets", url("budgets"), "gauge", "Page")]
    fixed += [("Profile and API tokens", url("profile"), "user", "Page")]
    results = [result for result in fixed if words.lower() in result[0].lower()]
    if words:
        named: tuple[tuple[Any, str, str], ...] = (
            (Agent, "agent", "bot"),
            (Machine, "machine", "server"),
            (Pool, "pool", "boxes"),
            (Computer, "computer", "monitor"),
            (McpServer, "mcp-server", "plug-zap"),
            (Library, "library", "book-open"),
            (Schedule, "schedule", "calendar-clock"),
            (Webhook, "webhook", "webhook"),
            (Plan, "plan", "workflow"),
            (Judgement, "judgement", "scale"),
            (Repository, "repository", "git-branch"),
        )
        for model, route, icon in named:
            for row in model.objects.visible_to(member).filter(name__icontains=words)[:5]:
                results.append(
                    (row.name, url(route, row.name), icon, capfirst(model._meta.verbose_name))
                )
        for found in Page.objects.visible_to(member).filter(title__icontains=words)[:5]:
            results.append((found.title, url("knowledge-page", found.pk), "file-text", found.path))
        for room in places.rooms_of(member).filter(name__icontains=words.removeprefix("#"))[:5]:
            results.append((room.name, url("room", room.name), "hash", "Room"))
        for chat in arranging.visible_chats(member).filter(place__name__icontains=words)[:5]:
            results.append((chat.place.name, url("place", chat.place_id), "message-circle", "Chat"))
        for connection in Connection.objects.visible_to(member).filter(name__icontains=words)[:5]:
            name = connection.name
            results.append((name, url("connection", name), "plug", "Connection"))
        sessions = search.sessions_matching(listing.sessions_of(member), words)
        for session in listing.latest(sessions, 6).select_related("conversation", "agent"):
            title, link = session.conversation.title, url("session", session.pk)
            results.append((title, link, "messages-square", session.agent.name))
        everywhere = f"{url('search')}?{urlencode({'q': words})}"
        results.append((f"Search transcripts for “{words}”", everywhere, "text-search", ""))
    return render(request, "shell/results.html", {"results": results})


@member_view
@require_GET
def search_page(request: HttpRequest, member: Member) -> HttpResponse:
    sessions, threads = search.find(member, request.GET.get("q", ""))
    return page(request, "search.html", sessions=sessions, threads=threads, most=search.MAX_RESULTS)
