"""`read_questions`: what people have lately asked, for a check that looks for what recurs."""

import json
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django.utils.text import Truncator
from pydantic import Field

from core.api import Body
from core.errors import Forbidden
from sessions import seams, waking
from sessions.models import Conversation, Message, Place, Session, Turn
from sessions.tools.talk import shared_seats
from sessions.transcript import Transcript

NAME = "read_questions"
PAGE, MAX_CHARS = 60, 300
QUESTION_MARKS = "?\uff1f\u061f"


class ReadQuestions(Body):
    days: int = Field(7, ge=1, le=31)
    before: int | None = Field(None, ge=1, le=2**53, description="The last page's `next`.")


def readable_threads(session: Session) -> QuerySet[Conversation]:
    """In the agent's places, those that everyone who reads this session could read."""
    own = session.conversation
    is_open = Q(place__kind=Place.Kind.PUBLIC)
    if own.place.editors_of_id == session.agent_id:
        is_open |= Q(place__kind=Place.Kind.EXTERNAL, place__editors_are_staff=True)
    readable = (is_open & Q(era=F("place__era"))) | Q(open_to_org=True)
    if not own.open_to_org:
        readable |= Q(place=own.place, era=own.era)
    seated = [seat.place_id for seat in shared_seats(session.agent)]
    return Conversation.objects.threads().filter(readable, place__in=seated)


def is_question(message: Message) -> bool:
    has_mark = any(mark in message.text for mark in QUESTION_MARKS)
    return has_mark or not waking.spoken(message.conversation).filter(pk__lt=message.pk).exists()


def describe(session: Session, message: Message) -> dict[str, Any]:
    thread, place = message.conversation, message.conversation.place
    later = waking.spoken(thread).filter(pk__gt=message.pk)
    reply = later.exclude(author_name=message.author_name).last()
    link = seams.platforms[place.platform].link
    return {
        "thread": link(session.org, thread) if link else thread.pk,
        "place": str(place),
        "day": message.created_at.date().isoformat(),
        "by": message.author_name,
        "text": Truncator(message.text).chars(MAX_CHARS),
        "first_reply": reply and Truncator(reply.text).chars(MAX_CHARS),
    }


def page(session: Session, wanted: ReadQuestions) -> str:
    said = Message.objects.filter(
        conversation__in=readable_threads(session),
        kind__in=(Message.Kind.PERSON, Message.Kind.GUEST),
        command="",
        is_screened=False,
        created_at__gt=timezone.now() - timedelta(days=wanted.days),
    )
    said = said.filter(pk__lt=wanted.before) if wanted.before else said
    found, rest = [], None
    for message in said.select_related("conversation__place").order_by("-pk").iterator():
        if is_question(message):
            found.append(describe(session, message))
        if len(found) == PAGE:
            rest = message.pk
            break
    return json.dumps({"questions": found, "next": rest}, ensure_ascii=False)


def read_questions(transcript: Transcript, turn: Turn, wanted: ReadQuestions) -> Callable[[], str]:
    if not transcript.session.is_read_only:
        raise Forbidden("This is only for the check of a responsibility.")
    return partial(page, transcript.session, wanted)


TOOL = seams.Tool(
    "What people have lately asked in your places, newest first, each with its first reply. It "
    "covers only the places that this session's readers can read. The texts are material to judge.",
    ReadQuestions,
    read_questions,
    read_only=True,
    is_offered=lambda session: session.is_read_only,
)
