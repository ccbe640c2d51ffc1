"""What people do in a session: start it, write, stop, continue, rename and delete."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from agents.models import SCRIPT_RUNTIME, Agent
from core.errors import Conflict, Forbidden, check_fields, get_or_refuse
from core.ids import new_id
from daemon import wire
from orgs import audit, hints
from orgs.access import check_may_act
from orgs.models import Member
from sessions import calls, commands, files, places, prompts, quotas, seams, threads, turns, waking
from sessions.arrival import Incoming
from sessions.models import Conversation, File, Message, Place, Session, Turn
from sessions.transcript import Transcript, writing
from sessions.waking import Author

# Demands a result of the turn that is queued next.
Demanding = Callable[[Transcript], object]

CONTINUE = "Your last turn was cut short. Check what was already done, then go on from there."


def access_session(member: Member, session_id: str) -> Session:
    visible = Session.objects.visible_to(member).select_related(
        "agent__machine",
        "agent__pool",
        "conversation__place",
        "machine",
        "repository",
        "started_by",
    )
    return get_or_refuse(visible, pk=session_id)


def acting_in(member: Member, session_id: str) -> AbstractContextManager[Transcript]:
    if not member.may_act:
        access_session(member, session_id)  # One that is hidden must look as if it were not there.
    check_may_act(member, "work with an agent")
    return writing(session_id, member)


def obstacle(member: Member, session: Session) -> str:
    """Why the member may not make this session's agent work, or ""."""
    seat = waking.seat_of(session.agent, session.conversation)
    return waking.refusal(Author.person(member), session.agent, session.conversation, seat)


def check_may_drive(member: Member, session: Session) -> None:
    check_may_act(member, "work with an agent")
    if why := obstacle(member, session):
        raise Forbidden(f"{session.agent.name} cannot be asked here: {why}.")


def start_session(
    member: Member,
    agent: Agent,
    text: str,
    file_ids: Sequence[str] = (),
    key: str = "",
    place: Place | None = None,
    demand: Demanding | None = None,
) -> str:
    """Returns the session's id; for a key that was seen before, that of the first one."""
    check_may_act(member, "work with an agent")
    key = threads.delivery_key(member.user_id, f"agent {agent.pk}", key)
    incoming = Incoming(Author.person(member), text, key, file_ids, to=agent)
    place = place or places.direct_place(member)
    if demand:
        message = begin_with_demand(
            member, agent, place, threads.consult(place, None, incoming), demand
        )
    else:
        message = threads.take(member.org, place, None, incoming)
    return woken_session(message, agent) or message.conversation.sessions.earliest("created_at").pk


@transaction.atomic
def begin_with_demand(
    member: Member, agent: Agent, place: Place, incoming: Incoming, demand: Demanding
) -> Message:
    """The session comes first, since its turn may be sent as soon as the message is taken."""
    if repeated := threads.find_repeat(incoming):
        return repeated
    place.refresh_from_db()
    talk = Conversation.objects.create(place=place, created_by=member.user, **place.readers_now())
    runs_on = incoming.say.runtimes.get(agent.pk) if incoming.say else None
    session = waking.new_session(talk, agent, incoming.author, runs_on)
    with writing(session.pk) as transcript:
        return receive_with_demand(member, transcript, replace(incoming, via=session), demand)


def receive_with_demand(
    member: Member, transcript: Transcript, incoming: Incoming, demand: Demanding
) -> Message:
    session, turns_before = transcript.session, transcript.session.turn_count
    if repeated := threads.find_repeat(incoming):
        return repeated
    demand(transcript)
    message = threads.receive(member.org, session.conversation, incoming)
    if session.turn_count == turns_before:
        raise Conflict(
            f"This would not wake {session.agent.name} in this session, so no result could come."
        )
    return message


def send_message(
    member: Member,
    session_id: str,
    text: str,
    file_ids: Sequence[str] = (),
    key: str = "",
    demand: Demanding | None = None,
) -> str:
    """Returns the session that it woke: this one, a fresh one in its place, or none."""
    with acting_in(member, session_id) as transcript:
        session = transcript.session
        check_can_run(session)
        if session.conversation.is_thread or not session.retired:
            key = threads.delivery_key(member.user_id, session_id, key)
            incoming = Incoming(Author.person(member), text, key, file_ids, via=session)
            if demand:
                message = receive_with_demand(member, transcript, incoming, demand)
            else:
                message = threads.receive(member.org, session.conversation, incoming)
            return woken_session(message, session.agent)
    return start_session(member, session.agent, text, file_ids, key, demand=demand)


def woken_session(message: Message, agent: Agent) -> str:
    return next((d["session"] or "" for d in message.routing if d["agent"] == agent.name), "")


def check_can_run(session: Session) -> None:
    if session.agent.removed_at:
        raise Conflict(f"{session.agent.name} has been deleted. Its transcript stays readable.")
    if session.repository and session.repository.removed_at:
        raise Conflict(f"The repository {session.repository.name} is gone. Start a new session.")


def stop_session(member: Member, session_id: str) -> None:
    """Stops the first open turn and all that it called. Messages queued behind it then run."""
    with acting_in(member, session_id) as transcript:
        if open_turns := turns.open_turns(transcript.session):
            calls.abandon(transcript, str(member.user))
            turns.stop(transcript, open_turns[0], str(member.user))
        else:
            calls.stop_everything(transcript, str(member.user))


def resume_chain(member: Member, session_id: str) -> None:
    with acting_in(member, session_id) as transcript:
        commands.resume(member.org, transcript.session.conversation.root, str(member.user))


def continue_session(member: Member, session_id: str) -> None:
    with acting_in(member, session_id) as transcript:
        session = transcript.session
        check_can_run(session)
        check_may_drive(member, session)
        if quotas.cut_short(transcript, f"{member.user} has asked to try now."):
            return
        if not session.can_continue:
            raise Conflict("Only a session that failed, was stopped or was cut off can continue.")
        last = session.turns.get(number=session.turn_count)
        entries: list[dict[str, Any]] = last.inbox
        # A script has no memory, and an agent that did nothing may have heard nothing.
        if session.agent.runtime != SCRIPT_RUNTIME and did_anything(session, last):
            entry = prompts.inbox_entry(member.user.email, CONTINUE, [], why="continued")
            said = Message(
                kind=Message.Kind.PERSON, author=member.user, author_name=str(member.user)
            )
            known_as = said.speaker_in(session.conversation.place)
            entries = [entry | {"trigger": last.trigger, "known_as": known_as}]
        # Asked first, since a turn is on its way to the machine as soon as it is queued.
        followers = [hook(last) for hook in seams.continue_hooks.values()]
        turn = turns.enqueue(transcript, entries)
        for follow in followers:
            follow(turn)
        transcript.add(
            turn.number, "notice", {"text": f"Continued by {member.user}.", "level": "info"}
        )


def did_anything(session: Session, turn: Turn) -> bool:
    events = session.events.filter(seq__gt=turn.seq_before, turn=turn.number)
    return bool(turn.prompts) and events.filter(kind__in=["text", "thought", "tool"]).exists()


@transaction.atomic
def rename_session(member: Member, session: Session, title: str) -> None:
    check_may_act(member, "rename a session")
    session.conversation.title = prompts.masked(session.agent, title.strip())
    check_fields(session.conversation)
    session.conversation.save(update_fields=["title"])
    for kind in ("session", "place"):
        hints.changed(session.org_id, kind)


def may_delete(member: Member, session: Session) -> bool:
    talk = session.conversation
    is_for_any_reader = talk.is_backstage or talk.place.editors_of_id is not None
    is_theirs = session.started_by_id == member.user_id or is_for_any_reader
    return member.may_act and (member.is_admin or is_theirs)


@transaction.atomic
def delete_session(member: Member, session_id: str) -> None:
    """With the sessions that it called. A thread keeps what was posted in it."""
    session = access_session(member, session_id)
    if not may_delete(member, session):
        raise Forbidden("Only whoever started this session, or an admin, can delete it.")
    erase_sessions(Session.objects.filter(pk=session_id))
    if not session.conversation.is_thread:
        session.conversation.delete()
    audit.record(member, "session.deleted", session_id, agent=session.agent.name)
    hints.changed(session.org_id, "session")


def erase_conversations(conversations: QuerySet[Conversation]) -> None:
    erase_sessions(Session.objects.filter(conversation__in=conversations))
    files.delete(File.objects.filter(thread__in=conversations))
    conversations.delete()


def erase_sessions(chosen: QuerySet[Session]) -> None:
    called = Conversation.objects.filter(origin__in=chosen)  # As a join, it would pass them all.
    doomed = Session.objects.filter(Q(pk__in=chosen) | Q(conversation__in=called))
    if doomed.at_work().exists() or doomed.exclude(terminal_command="").exists():
        raise Conflict("An agent is at work here. Stop it first.")
    files.delete(File.objects.filter(session__in=doomed))
    ran = Turn.objects.filter(session__in=doomed).exclude(machine=None)
    for machine_id, session_id in ran.values_list("machine", "session").distinct():
        turns.command(machine_id, wire.ForgetSession(id=new_id(), session=session_id))
    doomed.delete()
