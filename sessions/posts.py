"""What goes out to a thread: an agent's final answer, or a notice."""

from itertools import chain
from typing import Any

from django.db.models import Q, QuerySet

from daemon import wire
from orgs import hints
from sessions import outbox, prompts, seams
from sessions.models import ROOMS, Conversation, Event, Message, Outgoing, Place, Session, Turn
from sessions.transcript import Transcript, writing

MAX_MESSAGE_CHARS = 100_000


def enqueue(conversation: Conversation, kind: str, text: str, **more: Any) -> None:
    place, content = conversation.place, {"kind": kind, "text": fit(text)} | more
    outbox.enqueue(conversation.pk, place.platform, place.key, content)


def send_out(session: Session, place: Place, text: str, **more: Any) -> bool:
    """The one way out for what an agent says. False if a filter has kept it back."""
    content = {"kind": Message.Kind.AGENT, "text": fit(text), "session": session.pk} | more
    if any(takes(session, place, content) for takes in seams.outbox_filters.values()):
        return False
    outbox.enqueue(session.conversation_id, place.platform, place.key, content)
    return True


def close_if_held(conversation: Conversation) -> None:
    """Comes before any agent is woken there, so that no other reader sees a word of its turn."""
    place = conversation.place
    if conversation.is_closed or not (place.holds_replies or conversation.origin_id):
        return
    root = conversation.root
    if root.is_closed or (place.holds_replies and root.is_thread):
        close(place, Conversation.objects.filter(pk=root.pk))
        conversation.is_closed = True


def close(place: Place, threads: QuerySet[Conversation]) -> None:
    """With the conversations that their agents have called."""
    theirs = Conversation.objects.filter(Q(pk__in=threads) | Q(origin__conversation__in=threads))
    if theirs.filter(place=place, is_closed=False).update(is_closed=True):
        hints.changed(place.org_id, "access")


def fit(text: str) -> str:
    ending = "\n\n(Cut here: the rest is in the transcript.)"
    is_long = len(text) > MAX_MESSAGE_CHARS
    return (text[: MAX_MESSAGE_CHARS - len(ending)] + ending if is_long else text).replace("\0", "")


def is_unopened(conversation: Conversation) -> bool:
    """Whether its place shows nothing of it, and nothing is on its way there."""
    if not conversation.is_unposted:
        return False
    rows = Outgoing.objects.filter(conversation=conversation, address=conversation.place.key)
    return not rows.exclude(content__has_key="new_thread").exists()


def notify(conversation: Conversation, text: str, level: str = "info") -> None:
    """Says it in the thread, if this is one, and in the transcript of each agent there."""
    if conversation.is_thread:
        enqueue(conversation, Message.Kind.NOTICE, text)
    tell_agents(conversation, text, level)


def tell_agents(conversation: Conversation, text: str, level: str = "info") -> None:
    for session_id in conversation.sessions.filter(retired=False).values_list("pk", flat=True):
        with writing(session_id) as transcript:
            transcript.notice(text, level)


def mirror(message: Message) -> None:
    """What a member writes in the console appears in the chat's thread too, under their name."""
    if message.conversation.place.platform != ROOMS and message.author:
        name = message.author.name or message.author.email.partition("@")[0]
        if message.conversation.place.kind == Place.Kind.EXTERNAL:
            name = message.name_for_outsiders
        about = {"message": message.pk, "author": name, "files": message.attachments}
        enqueue(message.conversation, Message.Kind.PERSON, message.text, **about)


def may_stream(conversation: Conversation) -> bool:
    """Text on its way to being an answer may be working talk, which is not for outsiders."""
    place = conversation.place
    is_held = place.holds_replies or conversation.is_closed
    return conversation.is_current and place.kind != Place.Kind.EXTERNAL and not is_held


def events_of(transcript: Transcript, turn: Turn, *kinds: str) -> chain[Event]:
    """Also those that this transaction has yet to store."""
    stored = transcript.session.events.filter(seq__gt=turn.seq_before, turn=turn.number)
    fresh = [e for e in transcript.events if e.turn == turn.number and e.kind in kinds]
    return chain(stored.filter(kind__in=kinds).order_by("seq").iterator(), fresh)


def final_answer(transcript: Transcript, turn: Turn) -> str:
    """The last stretch of text that no tool call interrupts. What came before is working talk."""
    stretches: list[list[str]] = [[]]
    tools = set()
    for event in events_of(transcript, turn, "text", "tool"):
        if event.kind == "text":
            stretches[-1].append(event.data["text"])
        elif event.block not in tools:
            tools.add(event.block)
            stretches.append([])
    return next((text for pieces in reversed(stretches) if (text := "".join(pieces).strip())), "")


def says_something(answer: str, files: list[Any]) -> bool:
    return answer.strip("`*. ") != prompts.DECLINE and bool(answer or files)


def post_failure(session: Session, failure: wire.Failure | None, asker: str = "") -> None:
    conversation = session.conversation
    failure = None if conversation.is_closed else failure  # It can quote the agent.
    detail = failure and f"In the {failure.layer}: {failure.message}\n{failure.advice}"
    text = f"{session.agent.name} could not finish its answer{asker and f' to {asker}'}."
    enqueue(conversation, Message.Kind.NOTICE, text, session=session.pk, detail=detail or "")


def post_answer(transcript: Transcript, turn: Turn, failure: wire.Failure | None) -> None:
    session: Session = transcript.session
    conversation = session.conversation
    if not conversation.is_thread or turn.outcome == "cancelled":
        return
    if turn.outcome != "done":
        if not is_unopened(conversation):  # Nobody waits there, so its trigger decides.
            post_failure(session, failure)
        return
    if session.has_demands and seams.demanders[seams.CHECKS].is_half_way(session, turn):
        return
    answer = final_answer(transcript, turn)
    made = [event.data for event in events_of(transcript, turn, "file")]
    if says_something(answer, made):
        about: dict[str, Any] = {"turn": turn.pk, "hops": turn.hops + 1, "files": made}
        if all(entry.get("is_screened") for entry in turn.inbox):
            about["is_screened"] = True  # A moderator may well quote the spam.
        send_out(session, conversation.place, answer, **about)
