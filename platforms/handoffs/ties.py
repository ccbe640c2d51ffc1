"""What ties a hand-off's two conversations together, and what is said when one end gives way."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils.text import Truncator

from agents.models import Agent
from core.markdown import quoted
from orgs import audit, hints
from platforms.models import Handoff, HeldReply
from sessions import calls, posts, prompts, threads, waking
from sessions.arrival import Incoming
from sessions.models import Conversation, Message, Outgoing, Place, Seat, Session
from sessions.transcript import Transcript, writing
from sessions.waking import Author

State = Handoff.State
OPENER = "handoff"


def open_thread(row: Outgoing, place: Place, incoming: Incoming) -> Message | None:
    """The question has been posted. The tie comes first, since the receiver's briefing names it."""
    handoff = Handoff.objects.filter(pk=row.content["handoff"], state=State.POSTING).first()
    if handoff is None:
        return None
    thread, receiver = Conversation(place=place, **place.readers_now()), handoff.receiver
    seat = None if receiver.removed_at else waking.seat_of(receiver, thread)
    if why := waking.refusal(incoming.author, receiver, thread, seat):
        fail(handoff, f"{receiver.name} cannot be asked there: {why}")
        return None
    thread.title = Truncator(" ".join(incoming.text[:1000].split())).chars(80)
    thread.save()
    Handoff.objects.filter(pk=handoff.pk).update(thread=thread, state=State.OPEN)
    incoming.to, incoming.hops = receiver, handoff.hops
    message = threads.receive(place.org, thread, incoming)
    # The asker may sit there too, but follow-ups are not for it.
    Conversation.objects.filter(pk=thread.pk).update(joined=[receiver.pk])
    if receiver.name not in message.woke:
        fail(Handoff.objects.get(pk=handoff.pk), "the loop breaker stopped it")
    return message


def awaited_from(session: Session) -> QuerySet[Handoff]:
    own = Handoff.objects.filter(receiver=session.agent_id, state__in=Handoff.AWAITED)
    return own.filter(thread__in=session.conversation.with_earlier())


def briefing(session: Session) -> str:
    handoff = awaited_from(session).select_related("asker").first()
    if handoff is None:
        return ""
    return (
        f"{handoff.asker.name} handed this thread's question to you from another place, where "
        "nothing that is said here is seen. Work on it with the people here for as long as it "
        "takes. Once it is settled, call resolve_hand_off with what may be told to whoever asked."
    )


def why_unreachable(handoff: Handoff) -> str:
    """Why the asker can no longer answer where the question began, or ""."""
    origin, asker = handoff.origin, handoff.asker
    if origin is None:
        return "the conversation in which it began has been deleted"
    seat = waking.seat_of(asker, origin)
    is_off = seat is None or not seat.is_allowed or seat.answers == Seat.Answers.NOTHING
    if asker.removed_at or (origin.is_thread and is_off):
        return f"{asker.name} no longer works where it began"
    return ""


def tell_asker(handoff: Handoff, news: str, hops: int) -> None:
    """In whichever session it has by now. No pause or halt there keeps it back."""
    if handoff.origin is None or why_unreachable(handoff):
        return
    conversation, parts = threads.successor(handoff.origin), [news]
    session = present_session(conversation, handoff.asker)
    if not session.turn_count and conversation == handoff.origin:
        parts.append(f"An earlier session of yours had asked:\n{quoted(handoff.question)}")
    more: dict[str, Any] = {"why": "news of its hand-off", "hops": hops, "signed": True}
    with writing(session.pk) as transcript:
        if conversation.is_thread:
            unheard = waking.unheard_by(transcript.session, conversation)
            more["earlier"], told = prompts.retell(unheard.iterator(), conversation.place)
            transcript.change(heard_until=told[-1].pk if told else transcript.session.heard_until)
        calls.wake(transcript, "\n\n".join(parts), **more)


def present_session(conversation: Conversation, agent: Agent) -> Session:
    last = conversation.sessions.filter(agent=agent).order_by("-retired", "created_at").last()
    if last and not (last.retired and conversation.is_thread):
        return last
    author = Author.agent(last) if last else Author(Message.Kind.NOTICE, "")
    return waking.new_session(conversation, agent, author)


def end(handoff: Handoff, state: str, actor: str) -> bool:
    """Whoever changes the row wins."""
    unfinished = Handoff.objects.filter(pk=handoff.pk, state__in=Handoff.UNFINISHED)
    if not unfinished.update(state=state, question=""):
        return False
    asker = handoff.asker
    audit.record_as(actor, asker.org, f"handoff.{state}", asker.name, id=handoff.pk)
    hints.changed(asker.org_id, "session")
    return True


@transaction.atomic(savepoint=False)
def fail(handoff: Handoff, why: str) -> None:
    if end(handoff, State.FAILED, "system"):
        news = f"Your hand-off to {handoff.receiver.name} has failed: {why.rstrip('.')}."
        tell_asker(handoff, f"{news} No resolution will come.", handoff.hops)
        if handoff.thread:
            posts.notify(handoff.thread, f"This hand-off has ended: {why}.", "warning")


def not_posted(content: dict[str, Any], why: str) -> None:
    for handoff in Handoff.objects.filter(pk=content.get("handoff"), state=State.POSTING):
        fail(handoff, f"its thread could not be posted: {why}")


def undelivered(row: Outgoing, reason: str) -> None:
    not_posted(row.content, reason)


def stopped(transcript: Transcript, by: str) -> None:
    """People may only have cut one turn short, so a resolution can still follow."""
    session = transcript.session
    if not session.conversation.is_thread:
        return
    for handoff in awaited_from(session).filter(state=State.OPEN):
        if Handoff.objects.filter(pk=handoff.pk, state=State.OPEN).update(state=State.STOPPED):
            news = (
                f"{handoff.receiver.name} was stopped before it resolved your hand-off. A "
                "resolution comes only if the people there take it up again."
            )
            tell_asker(handoff, news, handoff.hops)


def sweep() -> None:
    """Much can delete a session, a thread or a seat, and none of it need know of hand-offs."""
    unfinished = Handoff.objects.filter(state__in=Handoff.UNFINISHED)
    related = unfinished.select_related("asker", "receiver", "origin__place", "thread__place")
    for suspect in related:
        if why_broken(suspect):
            with transaction.atomic():  # Again, now that no row is between two tables.
                for handoff in related.filter(pk=suspect.pk):
                    if why := why_broken(handoff):
                        fail(handoff, why)


def why_broken(handoff: Handoff) -> str:
    if why := why_unreachable(handoff):
        return why
    thread, receiver = handoff.thread, handoff.receiver
    if handoff.state == State.POSTING:
        held = HeldReply.objects.filter(state__in=HeldReply.UNSENT, content__handoff=handoff.pk)
        due = Outgoing.objects.filter(state=Outgoing.State.PENDING, content__handoff=handoff.pk)
        return "" if held.exists() or due.exists() else "its thread could not be posted"
    if thread is None or not thread.sessions.filter(agent=receiver).exists():
        return f"the session of {receiver.name} has been deleted"
    if receiver.removed_at or not waking.seat_of(receiver, thread):
        return f"{receiver.name} no longer works in that place"
    return ""
