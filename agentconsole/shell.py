"""What the frame around every page shows: the navigation, its badges and the status bar."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db.models import Count, Sum
from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import SimpleLazyObject

from agents.models import Machine, is_online
from approvals.models import Approval, Notification, Proposal, Question
from core.planning import mostly
from knowledge.library.models import Suggestion
from orgs.compiled import count_each, per_role
from orgs.models import Member
from platforms.console.linking import Linking
from platforms.models import HeldReply
from sessions.models import Session
from sessions.models.work import SessionQuerySet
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
    # The route of a link that this one folds under, unless that is open or this has a count.
    under: str = ""


PEOPLE_PATHS = ("new-member", "groups", "new-group", "invitations")
MEMORY_PATHS = ("new-memory", "memory-layers", "memory-tidyings", "memory-offers")
MCP_PATHS = ("new-mcp-server", "import-mcp-servers")
MEETING_PATHS = ("new-meeting", "new-live-meeting", "meeting-projects", "new-meeting-project")
MACHINE_PATHS = ("new-machine", "upgrades", "new-upgrade")
TALK_PATHS = ("conversations",)
LINKS = (
    Link("Overview", "overview", "layout-dashboard", "g"),
    Link("Get started", "guide", "rocket", paths=("start",), under="overview"),
    Link("Approvals", "approvals", "inbox", "p"),
    Link("Held replies", "held-replies", "mail-check", "h", under="approvals"),
    Link("Results", "results", "clipboard-check", "x", under="approvals"),
    Link("Sessions", "sessions", "messages-square", "s", paths=("new-session",)),
    Link("Search transcripts", "search", "text-search", "f", under="sessions"),
    Link("Rooms", "rooms", "hash", "o", paths=("new-room",)),
    Link("Chat places", "places", "message-circle", "e", needs_connection=True, paths=TALK_PATHS),
    Link("Agents", "agents", "bot", "a", paths=("new-agent", "templates", "agent-calls")),
    Link("Schedules", "schedules", "calendar-clock", "c", "Automation", paths=("new-schedule",)),
    Link("Webhooks", "webhooks", "webhook", "3", paths=("new-webhook",)),
    Link("Judgements", "judgements", "scale", "j", paths=("new-judgement",)),
    Link("Gates", "gates", "split", "v", paths=("new-gate",), under="judgements"),
    Link("Plans", "plans", "workflow", "1", paths=("new-plan", "plan-runs")),
    Link("Skills", "skills", "book-open", "k", "Library", paths=("new-library",)),
    Link("MCP servers", "mcp-servers", "plug-zap", "i", paths=MCP_PATHS),
    Link("Knowledge", "knowledge", "library", "b", paths=("new-page",)),
    Link("Meetings", "meetings", "captions", "q", paths=MEETING_PATHS, under="knowledge"),
    Link("Memory", "memory", "brain", "y", paths=MEMORY_PATHS),
    Link("Machines", "machines", "server", "m", "Infrastructure", paths=MACHINE_PATHS),
    Link("Pools", "pools", "boxes", "2", paths=("new-pool",), under="machines"),
    Link("Computers", "computers", "monitor", "d", paths=("new-computer",)),
    Link("Repositories", "repositories", "git-branch", "r", paths=("new-repository",)),
    Link("Connections", "connections", "plug", "n", for_admins=True, paths=("new-connection",)),
    Link("Members", "members", "users", "u", "Organisation", paths=PEOPLE_PATHS),
    Link("Usage", "usage", "chart-column", "z"),
    Link("Settings", "settings", "settings", "t", for_admins=True),
    Link("Audit log", "audit", "history", "l", for_admins=True, under="settings"),
)
SECTIONS = {part: link for link in LINKS for part in (link.route, *link.paths)}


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


def in_state(member: Member, *states: str) -> SessionQuerySet:
    return Session.objects.filter(mostly("org", member.org_id), state__in=states)


COUNTED = {
    "approvals": per_role(lambda member: Approval.objects.decidable_by(member).pending()),
    "proposals": per_role(lambda member: Proposal.objects.decidable_by(member).pending()),
    "questions": per_role(Question.objects.waiting_for),
    "news": per_role(lambda member: Notification.objects.visible_to(member).unread()),
    "held": per_role(lambda member: HeldReply.objects.visible_to(member).pending()),
    "results": per_role(Review.objects.waiting_for),
    "suggestions": per_role(Suggestion.objects.waiting_for),
    "live": per_role(lambda member: in_state(member, *Session.LIVE).visible_to(member)),
    # The status bar counts private sessions too. A number tells nothing of their content.
    "queued": per_role(lambda member: in_state(member, Session.State.QUEUED)),
    "running": per_role(lambda m: in_state(m, Session.State.RUNNING, Session.State.WAITING)),
}


def describe(member: Member, path: str) -> dict[str, Any]:
    current, counts = SECTIONS.get(path.split("/")[3]), count_each(member, COUNTED)
    to_decide = sum(counts[name] for name in ("approvals", "proposals", "questions", "news"))
    badges = {
        "approvals": ("approval-count", to_decide),
        "held-replies": ("held-count", counts["held"]),
        "results": ("result-count", counts["results"]),
        "knowledge": ("suggestion-count", counts["suggestions"]),
    }
    machines = Machine.objects.visible_to(member).aggregate(
        machines=Count("pk"), online=Count("pk", filter=is_online())
    )
    today = Tally.objects.visible_to(member).filter(day=Terms.of(member.org_id).today)
    return counts | {
        "links": [
            (link, address(link.route, member.org.slug), link is current, badges.get(link.route))
            for link in links_for(member)
        ],
        "unfolded": current and (current.under or current.route),
        **machines,
        "to_decide": to_decide,
        "cost": today.aggregate(cost=Sum("cost"))["cost"],
        "public_url": settings.PUBLIC_URL,
        "is_loopback": settings.PUBLIC_URL_IS_LOOPBACK,
    }


@lru_cache(maxsize=1024)
def address(route: str, org: str) -> str:
    return reverse(route, args=[org])
