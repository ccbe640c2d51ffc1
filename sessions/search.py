"""Full-text search over transcripts and threads.

Storing an event indexes nothing, which keeps the hot path short. A periodic task catches up, and
so does each search for the sessions that it may show, so that a result is never out of date.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import F, Max, Model, OuterRef, Q, QuerySet, Subquery

from core import words
from core.planning import ExistsForEach, one_of_few
from core.rows import insert, prepared, update
from orgs.models import Member
from sessions import blocks, listing, word_index
from sessions.models import Conversation, Event, Message, Passage, Session
from sessions.models.work import UNINDEXED

M = TypeVar("M", bound=Model)

INDEX = word_index.TABLE
SESSIONS_AT_ONCE = 5  # In a transaction. A commit costs more than a few seconds of one's text.
EVENTS_AT_ONCE = 500  # Of each.
MAX_RESULTS = 50
FEW = 3000  # Passages or titles. A word that is in more is common.
SAMPLE = 1000  # The latest messages, of which one in a hundred must hold a common word.
SESSIONS, THREADS = ("session", "conversation__"), ("message__conversation", "")
SEARCHED_FIELDS = ("text", "title", "name", "input", "output", "message", "reason")


def store(passage: Passage) -> None:
    passage.text = passage.text.replace("\0", " ")
    passage.save()
    word_index.add([passage])


def index_message(message: Message) -> None:
    names = [file["name"] for file in message.attachments]
    store(Passage(message=message, text="\n".join([message.text, *names])))


def catch_up(sessions: QuerySet[Session]) -> None:
    behind = list(sessions.filter(UNINDEXED).values_list("pk", flat=True))
    for start in range(0, len(behind), SESSIONS_AT_ONCE):
        while index_some(*behind[start : start + SESSIONS_AT_ONCE]):
            pass


def index_some(*session_ids: str) -> bool:
    """A little at a time, and read before it takes the writers' lock. True if much is left."""
    behind = Session.objects.filter(UNINDEXED, pk__in=session_ids)
    portions, is_more = [], False
    for session_id, indexed, last in behind.values_list("pk", "indexed_seq", "last_seq"):
        reached = min(last, indexed + EVENTS_AT_ONCE)
        portions.append((session_id, indexed, reached, block_texts(session_id, indexed, reached)))
        is_more |= reached < last
    passages, outdated = [], []
    with transaction.atomic():
        for session_id, indexed, reached, texts in portions:
            unchanged = {"id": session_id, "indexed_seq": indexed}
            if not update(Session, unchanged, {"indexed_seq": reached}):
                is_more = True  # Another has indexed, emptied or deleted it meanwhile.
                continue
            outdated += passages_of_changed_blocks(session_id, indexed, reached)
            passages += [Passage(session_id=session_id, block=b, text=t) for b, t in texts.items()]
        Passage.objects.filter(pk__in=outdated).delete()
        store_all(passages)
    return is_more


def store_all(passages: list[Passage]) -> None:
    """In a transaction. With `bulk_create`, SQLite would keep a long statement for each number."""
    if not passages:
        return
    insert(passages)
    newest = Passage.objects.order_by("-pk").values_list("pk", flat=True)[: len(passages)]
    for passage, pk in zip(reversed(passages), newest, strict=True):
        passage.pk = pk
    word_index.add(passages)


def changed_blocks(session_id: str, after: int, until: int) -> Any:
    return Event.objects.filter(session=session_id, seq__gt=after, seq__lte=until).values("block")


@prepared
def passages_of_changed_blocks(session_id: str, after: int, until: int) -> QuerySet[Passage, int]:
    changed = changed_blocks(session_id, after, until)
    own = Passage.objects.filter(session=session_id, block__in=changed)
    return own.values_list("pk", flat=True)


@prepared
def events_of_changed_blocks(session_id: str, after: int, until: int) -> QuerySet[Event, Any]:
    changed = changed_blocks(session_id, after, until)
    own = Event.objects.filter(session=session_id, block__in=changed)
    return own.exclude(kind__in=blocks.UNDRAWN).values_list("seq", "block", "kind", "data")


def block_texts(session_id: str, after: int, until: int) -> dict[str, str]:
    """The whole text of each block that has any, and an event in this range."""
    texts: dict[str, str] = {}
    for _, block, kind, data in sorted(events_of_changed_blocks(session_id, after, until)):
        if kind in blocks.STREAMED:
            texts[block] = texts.get(block, data.get("fence", "")) + data["text"]
        else:
            texts[block] = searched_text(data)
    return {block: text.replace("\0", " ") for block, text in texts.items() if text}


def searched_text(data: dict[str, Any]) -> str:
    parts = [data.get(name) for name in SEARCHED_FIELDS]
    parts += [data.get("operation", {}).get(name) for name in ("command", "input")]
    parts += [f"{diff['path']}\n{diff['patch']}" for diff in data.get("diffs", [])]
    parts += [file["name"] for file in data.get("attachments", [])]
    return "\n".join(dict.fromkeys(filter(None, parts)))


def holding(*phrases: list[str], owner: str = "") -> QuerySet[Passage]:
    """Passages with any of these. The last token of each may go on: “deploy” finds “deployed”."""
    ids = word_index.holding(phrases, in_threads=owner == THREADS[0])
    return Passage.objects.filter(pk__in=ids)


class Word:
    """A word or phrase that is looked for.

    A rare one leads from the index to its few rows. A common one would lead to most, so instead the
    newest rows are tested for it until the page is full.
    """

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        # A title starts as the first message, but it can be changed.
        joint = "" if any(not token.isascii() for token in tokens) else " "
        self.in_title = joint.join(tokens)

    @cached_property
    def titled(self) -> list[int]:
        found = Conversation.objects.filter(title__icontains=self.in_title)
        return list(found.order_by().values_list("pk", flat=True)[: FEW + 1])

    @cached_property
    def is_common(self) -> bool:
        return word_index.is_in_more_than(self.tokens, FEW) or len(self.titled) > FEW

    @cached_property
    def is_common_in_threads(self) -> bool:
        """Much that fills transcripts, such as code, is seldom said in a thread."""
        if not self.is_common:
            return False
        latest = Passage.objects.filter(message__gt=0).order_by("-message").values("pk")[:SAMPLE]
        said = Passage.objects.filter(word_index.holds(self.tokens), pk__in=latest)
        return said[SAMPLE // 100 :].exists() or len(self.titled) > FEW

    def narrow(self, rows: QuerySet[M], owner: str, conversation: str) -> QuerySet[M]:
        """`owner` leads from a passage to its row, and `conversation` from a row to its own."""
        if self.is_common_in_threads if rows.model is Conversation else self.is_common:
            own = Passage.objects.filter(word_index.holds(self.tokens), **{owner: OuterRef("pk")})
            in_title = Q(**{f"{conversation}title__icontains": self.in_title})
            return rows.filter(in_title | Q(ExistsForEach(own)))
        found = holding(self.tokens, owner=owner).values(owner)
        if self.titled:
            titled = rows.model._default_manager.filter(**{f"{conversation}id__in": self.titled})
            found = found.union(titled.values("pk"), all=True)
        return rows.filter(one_of_few("pk", Subquery(found)))


def words_in(query: str) -> list[Word] | None:
    """None if the query has only signs, which nothing matches."""
    phrases = words.phrases(query)
    return [Word(tokens) for tokens in phrases] if phrases or not query.strip() else None


def narrow(
    rows: QuerySet[M], wanted: list[Word] | None, owner: str, conversation: str
) -> QuerySet[M]:
    """Those that hold every word somewhere."""
    for word in wanted or ():
        rows = word.narrow(rows, owner, conversation)
    return rows.none() if wanted is None else rows


def sessions_matching(sessions: QuerySet[Session], query: str) -> QuerySet[Session]:
    if query.strip():
        catch_up(sessions)
    return narrow(sessions, words_in(query), *SESSIONS)


def threads_matching(threads: QuerySet[Conversation], query: str) -> QuerySet[Conversation]:
    return narrow(threads, words_in(query), *THREADS)


@dataclass
class Hit:
    row: Any  # A session or a thread.
    snippet: list[tuple[str, bool]]


def find(member: Member, query: str) -> tuple[list[Hit], list[Hit]]:
    """The latest sessions and the latest threads that match and that the member may read."""
    if not words.phrases(query):
        return [], []
    catch_up(Session.objects.visible_to(member))
    wanted = words_in(query) or []
    sessions = listing.latest(narrow(listing.sessions_of(member), wanted, *SESSIONS), MAX_RESULTS)
    threads = listing.latest(narrow(listing.threads_of(member), wanted, *THREADS), MAX_RESULTS)
    return (
        with_snippets(sessions.select_related("agent", "conversation__place"), SESSIONS[0], wanted),
        with_snippets(threads.select_related("place"), THREADS[0], wanted),
    )


def with_snippets(rows: QuerySet[Any], owner: str, wanted: list[Word]) -> list[Hit]:
    shown, phrases = list(rows), [word.tokens for word in wanted]
    ids = [row.pk for row in shown]
    if any(word.is_common for word in wanted):
        own = Passage.objects.filter(word_index.holds(*phrases), **{owner: OuterRef("pk")})
        last = Subquery(own.order_by("-pk").values("pk")[:1])
        latest = rows.model._default_manager.filter(pk__in=ids).values(last=last)
    else:
        theirs = holding(*phrases, owner=owner).filter(**{f"{owner}__in": ids})
        latest = theirs.values(owner).annotate(last=Max("pk")).values("last")
    texts = dict(Passage.objects.filter(pk__in=latest).values_list(F(owner), "text"))
    return [Hit(row, words.snippet(texts.get(row.pk, ""), phrases)) for row in shown]
