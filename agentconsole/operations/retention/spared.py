"""What is still in use, however old it is."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.models import Approval
from core.lanes import Queued
from plans.runs.models import PlanRun, RunGroup
from platforms.models import HeldReply
from sessions.models import Call, Outgoing, Session
from triggers.meetings.models import Meeting
from triggers.results.models import Review, Sending

PENDING = Queued.State.PENDING


def is_in_use() -> Q:
    """Of a session: it is at work, or somebody has yet to get or decide something of it."""
    own, held, reviewed = OuterRef("pk"), HeldReply.State, Review.State
    over = (PlanRun.State.FINISHED, PlanRun.State.STOPPED)
    undecided = (reviewed.COMPARING, reviewed.WAITING, reviewed.CHECKING)
    reasons: list[QuerySet[Any]] = [
        Call.objects.filter(session=own).exclude(state=Call.State.TOLD),
        Call.objects.filter(child=own, state=Call.State.OPEN),
        Approval.objects.pending().filter(session=own),
        HeldReply.objects.filter(session=own, state__in=(held.PENDING, held.CONFIRMED)),
        Review.objects.filter(result__session=own, state__in=undecided),
        Sending.objects.filter(review__result__session=own, state=PENDING),
        Outgoing.objects.filter(conversation=OuterRef("conversation"), state=PENDING),
        RunGroup.objects.filter(session=own).exclude(run__state__in=over),
        Meeting.objects.filter(listener=own, is_live=True),
    ]
    busy = Q(state__in=(*Session.LIVE, Session.State.TERMINAL))
    return Q(busy, *map(Exists, reasons), _connector=Q.OR)


def threads_in_use(conversation: str) -> Q:
    """`conversation` is the field that names it."""
    sessions = Session.objects.filter(is_in_use(), conversation=OuterRef(conversation))
    unsent = Outgoing.objects.filter(conversation=OuterRef(conversation), state=PENDING)
    return Q(Exists(sessions)) | Q(Exists(unsent))
