"""`read_questions`: what people have lately asked, for a check that looks for what recurs."""

import json
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django.utils.text import Truncator
from pydantic import Field

from core.api import Body
from core.errors import Forbidden, NotFound
from sessions import prompts, seams, waking
from sessions.models import Conversation, Message, Place, Session, Turn
from sessions.tools.talk import shared_seats
from sessions.transcript import Transcript
from triggers.models import Run

NAME = "read_questions"
PAGE, MAX_CHARS = 60, 300
QUESTION_MARKS = "?\uff1f\u061f"


class ReadQuestions(Body):
    days: int = Field(7, ge=1, le=31)
    before: int | None = Field(None, ge=1, le=2**53, description="The last page's `next`.")
    place: str = Field(
        "", description="One of `more_in`: reads what was asked there of people only."
    )


def readable_places(session: Session) -> QuerySet[Place]:
    """Those of the agent whose present talk everyone who reads this session could read."""
    own = session.conversation
    readable = Q(kind=Place.Kind.PUBLIC)
    if own.place.editors_of_id == session.agent_id:
        readable |= Q(kind=Place.Kind.EXTERNAL, editors_are_staff=True)
    if own.is_current and not own.open_to_org:
        readable |= Q(pk=own.place_id)
    seated = [seat.place_id for seat in shared_seats(session.agent)]
    return Place.objects.filter(readable, pk__in=seated)


def places_with_more(session: Session) -> dict[str, Place]:
    """A platform's history does not show when a place was opened, so none that was is read."""
    never_opened = readable_places(session).filter(era=0).order_by("name")
    return {p.name: p for p in never_opened if seams.platforms[p.platform].unheard}


def has_mark(text: str) -> bool:
    return any(mark in text for mark in QUESTION_MARKS)


def is_question(message: Message) -> bool:
    earlier = waking.spoken(message.conversation).filter(pk__lt=message.pk)
    return has_mark(message.text) or not earlier.exists()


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
        conversation__in=Conversation.objects.threads().filter(
            place__in=readable_places(session), era=F("place__era")
        ),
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
    more_in = list(places_with_more(session))
    return json.dumps({"questions": found, "next": rest, "more_in": more_in}, ensure_ascii=False)


def unheard_page(session: Session, wanted: ReadQuestions) -> str:
    place = places_with_more(session).get(wanted.place.removeprefix("#"))
    if place is None or (read := seams.platforms[place.platform].unheard) is None:
        raise NotFound("Name one of the places in `more_in`.", "place")
    remarks = read(place, timezone.now() - timedelta(days=wanted.days))
    found = []
    for number, remark in enumerate(remarks):
        if has_mark(remark.text):
            replies = (r for r in islice(remarks, number, None) if r.thread == remark.thread)
            reply = next((r.text for r in replies if r.author != remark.author), None)
            found.append(
                {
                    "thread": remark.thread,
                    "day": remark.at.date().isoformat(),
                    "by": remark.author,
                    "text": Truncator(remark.text).chars(MAX_CHARS),
                    "first_reply": reply and Truncator(reply).chars(MAX_CHARS),
                }
            )
    # Counted from the oldest, so that what is asked meanwhile shifts no page.
    earlier = found[: wanted.before]
    told = {"questions": earlier[-PAGE:][::-1], "next": max(0, len(earlier) - PAGE) or None}
    return prompts.masked(session.agent, json.dumps(told, ensure_ascii=False))


def is_check(session: Session) -> bool:
    """A live meeting's session is read-only too, and answers whoever is in the meeting."""
    return session.is_read_only and Run.objects.filter(session=session.pk).exists()


def read_questions(transcript: Transcript, turn: Turn, wanted: ReadQuestions) -> Callable[[], str]:
    if not is_check(transcript.session):
        raise Forbidden("This is only for the check of a responsibility.")
    return partial(unheard_page if wanted.place else page, transcript.session, wanted)


TOOL = seams.Tool(
    "What people have lately asked in your places, newest first, each with its first reply. It "
    "covers only the places that this session's readers can read. The texts are material to judge.",
    ReadQuestions,
    read_questions,
    read_only=True,
    is_offered=is_check,
)
