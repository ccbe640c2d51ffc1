"""Full-text search over transcripts and threads.

Storing an event indexes nothing, which keeps the hot path short. A periodic task catches up, and
so does each search for the sessions that it may show, so that a result is never out of date.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import F, Max, Model, Q, QuerySet

from core import words
from orgs.models import Member
from sessions import blocks, word_index
from sessions.models import Conversation, Message, Passage, Session
from sessions.models.work import UNINDEXED

M = TypeVar("M", bound=Model)

INDEX = word_index.TABLE
EVENTS_AT_ONCE = 500
MAX_RESULTS = 50
SEARCHED_FIELDS = ("text", "title", "name", "input", "output", "message", "reason")


def store(passage: Passage) -> None:
    passage.text = passage.text.replace("\0", " ")
    passage.save()
    word_index.add([passage])


def index_message(message: Message) -> None:
    names = [file["name"] for file in message.attachments]
    store(Passage(message=message, text="\n".join([message.text, *names])))


def catch_up(sessions: QuerySet[Session]) -> None:
    for session_id in list(sessions.filter(UNINDEXED).values_list("pk", flat=True)):
        while index_some(session_id):
            pass


@transaction.atomic
def index_some(session_id: str) -> bool:
    """A little at a time, since it holds the lock that every writer needs. True if more is left."""
    session = Session.objects.filter(pk=session_id).first()
    if session is None:
        return False
    reached = min(session.last_seq, session.indexed_seq + EVENTS_AT_ONCE)
    new = session.events.filter(seq__gt=session.indexed_seq, seq__lte=reached)
    names = set(new.values_list("block", flat=True))
    Passage.objects.filter(session=session, block__in=names).delete()
    for drawing in blocks.load(session, names):
        if text := drawing.text or searched_text((drawing.last or drawing.first).data):
            store(Passage(session=session, block=drawing.first.block, text=text))
    Session.objects.filter(pk=session_id).update(indexed_seq=reached)
    return reached < session.last_seq


def searched_text(data: dict[str, Any]) -> str:
    parts = [data.get(name) for name in SEARCHED_FIELDS]
    parts += [data.get("operation", {}).get(name) for name in ("command", "input")]
    parts += [f"{diff['path']}\n{diff['patch']}" for diff in data.get("diffs", [])]
    parts += [file["name"] for file in data.get("attachments", [])]
    return "\n".join(dict.fromkeys(filter(None, parts)))


def holding(*phrases: list[str]) -> QuerySet[Passage]:
    """Passages with any of these. The last token of each may go on: “deploy” finds “deployed”."""
    return Passage.objects.filter(pk__in=word_index.holding(phrases))


def narrow(rows: QuerySet[M], query: str, owner: str, title: str) -> QuerySet[M]:
    """Those that hold every word somewhere. `owner` leads from a passage to its row."""
    phrases = words.phrases(query)
    for tokens in phrases:
        # A title starts as the first message, but it can be changed.
        joint = "" if any(not token.isascii() for token in tokens) else " "
        in_title = Q(**{f"{title}__icontains": joint.join(tokens)})
        rows = rows.filter(Q(pk__in=holding(tokens).values(owner)) | in_title)
    return rows if phrases or not query.strip() else rows.none()


def sessions_matching(sessions: QuerySet[Session], query: str) -> QuerySet[Session]:
    if query.strip():
        catch_up(sessions)
    return narrow(sessions, query, "session", "conversation__title")


def threads_matching(threads: QuerySet[Conversation], query: str) -> QuerySet[Conversation]:
    return narrow(threads, query, "message__conversation", "title")


@dataclass
class Hit:
    row: Any  # A session or a thread.
    snippet: list[tuple[str, bool]]


def find(member: Member, query: str) -> tuple[list[Hit], list[Hit]]:
    """The latest sessions and the latest threads that match and that the member may read."""
    phrases = words.phrases(query)
    if not phrases:
        return [], []
    sessions = sessions_matching(Session.objects.visible_to(member), query)
    threads = threads_matching(Conversation.objects.visible_to(member), query)
    return (
        with_snippets(sessions.select_related("agent", "conversation__place"), "session", phrases),
        with_snippets(threads.select_related("place"), "message__conversation", phrases),
    )


def with_snippets(rows: QuerySet[Any], owner: str, phrases: list[list[str]]) -> list[Hit]:
    shown = list(rows.order_by("-updated_at")[:MAX_RESULTS])
    theirs = holding(*phrases).filter(**{f"{owner}__in": [row.pk for row in shown]})
    latest = theirs.values(owner).annotate(last=Max("pk")).values("last")
    texts = dict(Passage.objects.filter(pk__in=latest).values_list(F(owner), "text"))
    return [Hit(row, words.snippet(texts.get(row.pk, ""), phrases)) for row in shown]
