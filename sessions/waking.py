"""From a stored message to turns: gathering what routing needs, and doing what it says."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django.utils.text import slugify

from agents import permissions
from agents.models import Agent
from orgs.models import Member
from sessions import files, places, prompts, reach, routing, turns
from sessions.models import ROOMS, Conversation, Message, Place, Revision, Seat, Session, Turn
from sessions.transcript import Transcript


@dataclass(frozen=True)
class Author:
    kind: str  # One of `Message.Kind`.
    name: str
    member: Member | None = None
    session: Session | None = None  # An agent's.

    @classmethod
    def person(cls, member: Member) -> "Author":
        return cls(Message.Kind.PERSON, str(member.user), member=member)

    @classmethod
    def agent(cls, session: Session) -> "Author":
        return cls(Message.Kind.AGENT, session.agent.name, session=session)


def handle(agent: Agent | None) -> str:
    return agent.name.lower() if agent else ""


def refusal(
    author: Author,
    agent: Agent,
    conversation: Conversation,
    seat: Seat | None,
    *,
    is_welcome: bool = False,
) -> str:
    """Why this author may not wake that agent in this conversation, or ""."""
    place = conversation.place
    if conversation.is_thread and seat is None:
        return f"it is not in {place}"
    if not conversation.is_current:
        return f"{place} has been opened to others since this conversation began"
    if author.session and (why := permissions.call_refusal(author.session.agent, agent)):
        return why
    if seat and seat.answers == Seat.Answers.NOTHING:
        return f"it is switched off in {place}"
    is_welcome = is_welcome or bool(seat and seat.open_to_all)
    if author.member:
        if not (is_welcome or permissions.may_use(author.member, agent)):
            return f"{author.name} may not use it"
    elif not author.session:
        # A room's guest needs no grant: allowing the agent in that room is what lets them ask.
        if not (is_welcome or place.platform == ROOMS):
            return "here it answers only people who have linked an account in the console"
        if conversation.halted == Conversation.Halt.PAUSED:
            return routing.PAUSED
    return places.why_not_here(agent, place, seat)


def is_still_allowed(turn: Turn) -> bool:
    """In its place, and for at least one of those whose messages it answers."""
    agent, conversation = turn.session.agent, turn.session.conversation
    seat, authors = seat_of(agent, conversation), {entry["author"] for entry in turn.inbox}
    members = Member.objects.filter(org=agent.org_id, user__email__in=authors)
    barred = [member for member in members if not permissions.may_use(member, agent)]
    is_welcome = len(barred) < len(authors) or bool(seat and seat.open_to_all)
    return is_welcome and not places.why_not_here(agent, conversation.place, seat)


def seat_of(agent: Agent, conversation: Conversation) -> Seat | None:
    place = conversation.place
    return place.seats.filter(agent=agent).first() if place.platform else None


def unseated(author: Author, names: Collection[str], *, is_overheard: bool) -> list[Agent]:
    """Agents that are mentioned in vain. One that the author cannot know of is just a word."""
    known: Iterable[Agent] = []
    if names and author.member and not is_overheard:
        known = Agent.objects.visible_to(author.member)
    elif names and author.session:
        known = permissions.callees(author.session.agent)
    return [agent for agent in known if handle(agent) in names]


def people_among(
    place: Place, conversation: Conversation | None, names: Collection[str]
) -> set[str]:
    """Those of the names that mean a member, or a guest who has written here."""
    if not names:
        return set()
    members = Member.objects.filter(org=place.org_id)
    known = [*chain.from_iterable(members.values_list("user__email", "user__name"))]
    guests = Message.objects.filter(conversation=conversation, kind=Message.Kind.GUEST)
    known += guests.values_list("author_name", flat=True).distinct()
    forms = (form.lower() for name in known for form in (name, re.split("[ @]", name)[0]))
    return set(forms) & set(names)


def new_session(
    conversation: Conversation, agent: Agent, author: Author, runs_on: tuple[str, str] | None = None
) -> Session:
    session = Session(
        org_id=agent.org_id,
        conversation=conversation,
        agent=agent,
        machine=agent.machine,
        repository=agent.repository,
        started_by_id=author.session.started_by_id if author.session else None,
    )
    if author.member:
        session.started_by = author.member.user
    session.runtime, session.model = runs_on or ("", "")
    session.branch = f"{slugify(agent.name)}/{session.pk[:8]}"
    root = conversation.root  # An agent that is called works on its caller's code.
    if root.thread_key:
        known = Revision.objects.filter(place=root.place_id, thread_key=root.thread_key)
        session.revision = known.first()
    if session.revision:
        session.is_untrusted = session.revision.distrusts(agent.pk)
        session.repository = reach.repository_for(session)
    if conversation.is_thread:
        # After `new`, what its earlier session was there for is not carried over.
        before = conversation.sessions.filter(agent=agent, retired=True).order_by("created_at")
        session.heard_until = before.values_list("heard_until", flat=True).last() or 0
    session.save(force_insert=True)
    return session


def spoken(conversation: Conversation) -> Any:
    """Newest first, without notices, commands and spam."""
    messages = conversation.messages.filter(command="", is_screened=False)
    return messages.exclude(kind=Message.Kind.NOTICE).select_related("author").order_by("-pk")


def unheard_by(session: Session, conversation: Conversation) -> Any:
    """What others have said since it was last told."""
    return spoken(conversation).filter(pk__gt=session.heard_until).exclude(session=session)


def wake(transcript: Transcript, message: Message, typed: str, why: str, hops: int) -> None:
    session, conversation = transcript.session, message.conversation
    more: dict[str, Any] = {"why": why, "hops": hops, "message": message.pk}
    attachments = message.attachments if message.kind != Message.Kind.AGENT else []
    if conversation.is_thread:
        unheard = unheard_by(session, conversation).filter(pk__lt=message.pk)
        earlier, told = prompts.retell(unheard.iterator(), conversation.place)
        more["known_as"] = message.speaker_in(conversation.place)
        more["earlier"], attachments = earlier, carried_files([*told, message])
        transcript.change(heard_until=max(message.pk, session.heard_until))
    more |= {"is_screened": True} if message.is_screened else {}
    # Nobody but a member, alone with the agent, can send the runtime a slash command.
    more["signed"] = bool(conversation.place.platform) or message.kind != Message.Kind.PERSON
    inbox = [prompts.inbox_entry(message.speaker, message.text, attachments, typed=typed, **more)]
    if session.state == Session.State.FAILED:
        inbox = turns.with_unheard(session.turns.get(number=session.turn_count), inbox)
    show(transcript, turns.enqueue(transcript, inbox).number, message)


def carried_files(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """An agent's own files belong to its session, which another's machine cannot fetch from."""
    from_people = (m.attachments for m in messages if m.kind != Message.Kind.AGENT)
    return [file for attached in from_people for file in attached][-files.MAX_ATTACHMENTS :]


def show(transcript: Transcript, turn: int, message: Message, not_woken: str = "") -> None:
    is_person = message.kind == Message.Kind.PERSON and message.author
    data = {
        "author": message.speaker if is_person else message.author_name,
        "author_name": message.author_name,
        "text": message.text,
        "attachments": message.attachments,
    }
    data |= {"is_agent": True} if message.kind == Message.Kind.AGENT else {}
    transcript.add(turn, "message", data | ({"not_woken": not_woken} if not_woken else {}))


def why_not(route: routing.Route, agent: Agent) -> str:
    reasons = {decision.agent: decision.why for decision in route.decisions}
    return reasons.get(handle(agent)) or reasons.get("", "")
