"""The lists behind the overview. Each holds only what the member may read."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone
from django.utils.text import Truncator

from agentconsole import shell
from approvals.models import Approval, Notification, Proposal, Question
from orgs.models import Member
from sessions.models import Event, Session

MAX_LISTED = 100
FAILED_DAYS = 7
TITLE_CHARS = 120


@dataclass
class Waiting:
    kind: Literal["approval", "question", "proposal", "notification"]
    id: str
    agent: str  # Empty for a notification.
    title: str
    path: str
    created_at: datetime

    @property
    def summary(self) -> str:
        verbs = {"approval": "asks for approval", "question": "asks you", "proposal": "proposes"}
        return f"{self.agent} {verbs[self.kind]}" if self.agent else "Needs a look"


@dataclass
class Failure:
    session: Session
    layer: str
    message: str


def waiting_for(member: Member) -> list[Waiting]:
    """What holds up an agent comes first. Of each kind, the latest."""
    sources: tuple[tuple[Any, str, Any, str], ...] = (
        ("approval", "approval", Approval.objects.decidable_by(member).pending(), "title"),
        ("question", "question", Question.objects.waiting_for(member), "text"),
        ("proposal", "approval", Proposal.objects.decidable_by(member).pending(), "title"),
        ("notification", "notification", Notification.objects.visible_to(member).unread(), "title"),
    )
    found = []
    for kind, route, rows, field in sources:
        has_agent = kind != "notification"
        rows = rows.select_related("agent") if has_agent else rows
        for row in rows.order_by("-created_at")[:MAX_LISTED]:
            agent, path = row.agent.name if has_agent else "", member.org.url(route, row.pk)
            title = Truncator(getattr(row, field)).chars(TITLE_CHARS)
            found.append(Waiting(kind, row.pk, agent, title, path, row.created_at))
    return found


def readable(member: Member, *states: str) -> QuerySet[Session]:
    rows = shell.in_state(member, *states).visible_to(member)
    shown = ["state", "updated_at", "agent__name", "conversation__title", "conversation__origin"]
    shown += ["conversation__place__name", "conversation__place__editors_of"]
    return rows.select_related("agent", "conversation__place").only(*shown).order_by("-updated_at")


def live(member: Member) -> QuerySet[Session]:
    return readable(member, *Session.LIVE)


def failures(member: Member) -> list[Failure]:
    """Sessions whose last turn went wrong lately. One that has gone on since is no longer here."""
    since = timezone.now() - timedelta(days=FAILED_DAYS)
    ends = Event.objects.filter(session=OuterRef("pk"), kind="turn_end").order_by("-seq")
    broken = readable(member, *Session.BROKEN).filter(updated_at__gt=since)
    found = []
    for session in broken.annotate(end=Subquery(ends.values("data")[:1]))[:MAX_LISTED]:
        end = session.end or {}  # Retention may have emptied its transcript.
        found.append(Failure(session, end.get("layer", "unknown"), end.get("message", "")))
    return found
