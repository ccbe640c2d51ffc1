"""What the frame around every page shows: the navigation, its badges and the status bar."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Sum
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from agents.models import Machine
from approvals.models import Approval, Notification, Proposal, Question
from core.planning import mostly
from knowledge.library.models import Suggestion
from orgs.models import Member
from platforms.console.linking import Linking
from platforms.models import HeldReply
from sessions.models import Session
from triggers.results.models import Review
from triggers.usage.models import Tally, Terms


@dataclass
class Link:
    label: str
    route: str
    icon: str
    key: str = ""  # Pressed after `g`.
    heading: str = ""
    for_admins: bool = False
    needs_connection: bool = False
    # The first part of the path of each page that belongs under this link.
    paths: tuple[str, ...] = ()


PEOPLE_PATHS = ("new-member", "groups", "new-group", "invitations")
MEMORY_PATHS = ("new-memory", "memory-layers", "memory-tidyings", "memory-offers")
MCP_PATHS = ("new-mcp-server", "import-mcp-servers")
MEETING_PATHS = ("new-meeting", "new-live-meeting", "meeting-projects", "new-meeting-project")
MACHINE_PATHS = ("new-machine", "upgrades", "new-upgrade")
TALK_PATHS = ("conversations",)
LINKS = (
    Link("Get started", "guide", "rocket", paths=("start",)),
    Link("Approvals", "approvals", "inbox", "p"),
    Link("Held replies", "held-replies", "mail-check", "h"),
    Link("Results", "results", "clipboard-check", "x"),
    Link("Sessions", "sessions", "messages-square", "s", paths=("new-session",)),
    Link("Rooms", "rooms", "hash", "o", paths=("new-room",)),
    Link("Chat places", "places", "message-circle", "e", needs_connection=True, paths=TALK_PATHS),
    Link("Search transcripts", "search", "text-search", "f"),
    Link("Agents", "agents", "bot", "a", paths=("new-agent", "templates")),
    Link("MCP servers", "mcp-servers", "plug-zap", "i", paths=MCP_PATHS),
    Link("Skills", "skills", "book-open", "k", paths=("new-library",)),
    Link("Memory", "memory", "brain", "y", paths=MEMORY_PATHS),
    Link("Knowledge", "knowledge", "library", "b", paths=("new-page",)),
    Link("Meetings", "meetings", "captions", "q", paths=MEETING_PATHS),
    Link("Schedules", "schedules", "calendar-clock", "c", "Automation", paths=("new-schedule",)),
    Link("Webhooks", "webhooks", "webhook", "w", paths=("new-webhook",)),
    Link("Plans", "plans", "workflow", "1", paths=("new-plan", "plan-runs")),
    Link("Judgements", "judgements", "scale", "j", paths=("new-judgement",)),
    Link("Gates", "gates", "split", "v", paths=("new-gate",)),
    Link("Machines", "machines", "server", "m", "Infrastructure", paths=MACHINE_PATHS),
    Link("Pools", "pools", "boxes", "2", paths=("new-pool",)),
    Link("Computers", "computers", "monitor", "d", paths=("new-computer",)),
    Link("Repositories", "repositories", "git-branch", "r", paths=("new-repository",)),
    Link("Connections", "connections", "plug", "n", for_admins=True, paths=("new-connection",)),
    Link("Members", "members", "users", "u", "Organisation", paths=PEOPLE_PATHS),
    Link("Usage", "usage", "chart-column", "z"),
    Link("Audit log", "audit", "history", "l", for_admins=True),
    Link("Settings", "settings", "settings", "t", for_admins=True),
)


def links_for(member: Member) -> list[Link]:
    is_connected = member.org.connections.exists()
    working = [link for link in LINKS if is_connected or not link.needs_connection]
    return [link for link in working if member.is_admin or not link.for_admins]


def context(request: HttpRequest) -> dict[str, Any]:
    member = request.META.get("member")
    if member is None:
        return {}
    return {
        "member": member,
        "org": member.org.slug,
        "shell": SimpleLazyObject(lambda: describe(member, request.path)),
        "linking": Linking(member),
    }


def describe(member: Member, path: str) -> dict[str, Any]:
    section = path.split("/")[3]
    live = Session.objects.filter(mostly("org", member.org_id), state__in=Session.LIVE)
    # The status bar counts private sessions too. A number tells nothing of their content.
    states = Counter(live.values_list("state", flat=True))
    machines = list(Machine.objects.visible_to(member).only("connection", "seen_at"))
    today = Tally.objects.visible_to(member).filter(day=Terms.of(member.org_id).today)
    return {
        "links": [(link, section in (link.route, *link.paths)) for link in links_for(member)],
        "approvals": Approval.objects.decidable_by(member).pending().count()
        + Proposal.objects.decidable_by(member).pending().count()
        + Question.objects.waiting_for(member).count()
        + Notification.objects.visible_to(member).unread().count(),
        "held": HeldReply.objects.visible_to(member).pending().count(),
        "results": Review.objects.waiting_for(member).count(),
        "suggestions": Suggestion.objects.waiting_for(member).count(),
        "live": live.visible_to(member).count(),
        "queued": states[Session.State.QUEUED],
        "running": states.total() - states[Session.State.QUEUED],
        "machines": len(machines),
        "online": sum(machine.online for machine in machines),
        "cost": today.aggregate(cost=Sum("cost"))["cost"],
        "public_url": settings.PUBLIC_URL,
        "is_loopback": settings.PUBLIC_URL_IS_LOOPBACK,
    }
