"""The command palette: commands, pages, and whatever has a name that the member may see."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from agentconsole import shell
from agents.mcp.models import McpServer
from agents.models import Agent, Machine, Pool, Repository
from agents.skills.models import Library
from computers.models import Computer
from core.pages import filter_words
from knowledge.library.models import Page
from orgs.access import member_view
from orgs.compiled import IsAmong, per_role
from orgs.models import Group, Member
from plans.models import Plan
from platforms.console import arranging
from platforms.models import Connection
from sessions import listing, places, search
from triggers.checks.models import Check
from triggers.judgements.models import Judgement
from triggers.meetings.meetings import may_add_any
from triggers.meetings.models import Meeting, Project
from triggers.responsibilities.models import Responsibility
from triggers.schedules.models import Schedule
from triggers.triggers import may_add
from triggers.webhooks.models import Webhook

OF_EACH = 5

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
    ("Add plan", "new-plan"),
    ("New judgement", "new-judgement"),
)
# For those who may add to a meeting project.
MEETING_COMMANDS = (
    ("Add a meeting's transcript", "new-meeting"),
    ("Start a live meeting", "new-live-meeting"),
)
# For those who manage an agent.
TRIGGER_COMMANDS = (
    ("New schedule", "new-schedule"),
    ("New webhook", "new-webhook"),
    ("New gate", "new-gate"),
    ("New meeting project", "new-project"),
)
ADMIN_COMMANDS = (
    ("Add connection", "new-connection"),
    ("Invite people", "new-member"),
    ("New group", "new-group"),
)
# Those that the navigation has no link to.
PAGES = (
    ("Calls: who may call whom", "agent-calls", "waypoints"),
    ("Budgets", "budgets", "gauge"),
    ("Groups", "groups", "users"),
    ("Upgrades", "upgrades", "circle-arrow-up"),
    ("Meeting projects", "projects", "folder"),
    ("Profile and API tokens", "profile", "user"),
)
ADMIN_PAGES = (
    ("Invitations", "invitations", "user-plus"),
    ("Sign-in settings", "sign-in-settings", "settings"),
    ("Retention", "retention", "settings"),
)
# Each presses a button of the shell.
BUTTONS = (
    ("Switch between light and dark", "#theme", "sun-moon"),
    ("Turn notifications on or off", "#notify", "bell"),
    ("Keyboard shortcuts", "#show-shortcuts", "keyboard"),
)
NAMED: tuple[tuple[Any, str, str, str], ...] = (
    (Agent, "agent", "bot", "Agent"),
    (Machine, "machine", "server", "Machine"),
    (Pool, "pool", "boxes", "Pool"),
    (Computer, "computer", "monitor", "Computer"),
    (McpServer, "mcp-server", "plug-zap", "MCP server"),
    (Library, "library", "book-open", "Skill library"),
    (Schedule, "schedule", "calendar-clock", "Schedule"),
    (Webhook, "webhook", "webhook", "Webhook"),
    (Responsibility, "responsibility", "radar", "Responsibility"),
    (Check, "check", "badge-check", "Check"),
    (Project, "project", "folder", "Meeting project"),
    (Plan, "plan", "workflow", "Plan"),
    (Judgement, "judgement", "scale", "Judgement"),
    (Repository, "repository", "git-branch", "Repository"),
    (Connection, "connection", "plug", "Connection"),
    (Group, "group", "users", "Group"),
)
# It asks at every key, so the rules are compiled once.
VISIBLE = {model: per_role(model.objects.visible_to) for model, _, _, _ in NAMED}
VISIBLE[Meeting] = per_role(Meeting.objects.visible_to)
SEARCHES = (
    ("transcripts", "search", "text-search"),
    ("knowledge", "knowledge", "library"),
    ("memory", "memory", "brain"),
)


class Result(NamedTuple):
    label: str
    url: str
    icon: str
    kind: str = ""


def fixed(member: Member) -> Iterator[Result]:
    url = member.org.url
    commands = COMMANDS * member.may_act + TRIGGER_COMMANDS * may_add(member)
    commands += MEETING_COMMANDS * may_add_any(member)
    for label, route in commands + ADMIN_COMMANDS * member.is_admin:
        yield Result(label, url(route), "plus")
    for link in shell.links_for(member):
        yield Result(link.label, url(link.route), link.icon, "Page")
    for label, route, icon in PAGES + ADMIN_PAGES * member.is_admin:
        yield Result(label, url(route), icon, "Page")
    yield from (Result(*button) for button in BUTTONS)


def skills_named(member: Member, words: str) -> Iterator[Result]:
    libraries = Library.objects.filter(pk__in=VISIBLE[Library](member)).order_by("name")
    likely = libraries.filter(current__catalogue__icontains=words)
    for library, skills in likely.values_list("name", "current__catalogue__skills"):
        for name in (skill["name"] for skill in skills if words.lower() in skill["name"].lower()):
            yield Result(name, member.org.url("skill", library, name), "book-open", "Skill")


def named(member: Member, words: str) -> Iterator[Result]:
    url = member.org.url
    for model, route, icon, kind in NAMED:
        rows = model.objects.filter(pk__in=VISIBLE[model](member), name__icontains=words)
        for name in rows.order_by("name").values_list("name", flat=True)[:OF_EACH]:
            yield Result(name, url(route, name), icon, kind)
    yield from islice(skills_named(member, words), OF_EACH)
    for room in places.rooms_of(member).filter(name__icontains=words.removeprefix("#"))[:OF_EACH]:
        yield Result(room.name, url("room", room.name), "hash", "Room")
    for chat in arranging.visible_chats(member).filter(place__name__icontains=words)[:OF_EACH]:
        yield Result(chat.place.name, url("place", chat.place_id), "message-circle", "Chat")
    is_named = Q(user__email__icontains=words) | Q(user__name__icontains=words)
    for person in Member.objects.visible_to(member).filter(is_named)[:OF_EACH]:
        address = f"{url('members')}?{urlencode({'q': person.user.email})}"
        yield Result(str(person.user), address, "user", "Member")


def written(member: Member, words: str) -> Iterator[Result]:
    url = member.org.url
    for found in Page.objects.visible_to(member).filter(title__icontains=words)[:OF_EACH]:
        yield Result(found.title, url("knowledge-page", found.pk), "file-text", found.path)
    meetings = Meeting.objects.filter(IsAmong(VISIBLE[Meeting](member)), title__icontains=words)
    for pk, title in meetings.order_by("-created_at").values_list("pk", "title")[:OF_EACH]:
        yield Result(title, url("meeting", pk), "captions", "Meeting")
    sessions = search.sessions_matching(listing.sessions_of(member), words)
    for one in listing.latest(sessions, OF_EACH).select_related("conversation", "agent"):
        yield Result(
            one.conversation.title, url("session", one.pk), "messages-square", one.agent.name
        )
    for what, route, icon in SEARCHES:
        yield Result(
            f"Search {what} for “{words}”", f"{url(route)}?{urlencode({'q': words})}", icon
        )


def find(member: Member, words: str) -> list[Result]:
    """Enter takes the first, so a name that was typed in full comes before all others."""
    typed = words.lower()
    found = [one for one in fixed(member) if all(w in one.label.lower() for w in typed.split())]
    if not words:
        return found
    found += named(member, words)
    return [*sorted(found, key=lambda one: one.label.lower() != typed), *written(member, words)]


@member_view
@require_GET
def palette(request: HttpRequest, member: Member) -> HttpResponse:
    words = filter_words(request)
    return render(request, "shell/results.html", {"results": find(member, words)})
