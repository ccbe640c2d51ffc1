"""What a person can say to the agents of a conversation: stop, resume, status and new."""

from collections.abc import Sequence
from dataclasses import replace

from django.db import transaction

from orgs.models import Organisation
from sessions import calls, chains, places, posts, routing, waking
from sessions.arrival import Arrival, Incoming
from sessions.models import Conversation, Place, Session
from sessions.models.talk import without_address
from sessions.transcript import writing
from sessions.waking import Author

Halt = Conversation.Halt
LOOK_BACK = 100


def obey(arrival: Arrival, route: routing.Route) -> None:
    conversation, by = arrival.conversation, arrival.incoming.author.name
    sessions = [arrival.sessions[name] for name in route.commanded if name in arrival.sessions]
    if earlier := conversation.with_earlier()[1:]:
        meant = [arrival.agents[name] for name in route.commanded]
        sessions += Session.objects.filter(conversation__in=earlier, agent__in=meant).at_work()
    names = " and ".join(arrival.agents[name].name for name in route.commanded)
    if conversation.halted == Halt.PAUSED and not arrival.incoming.author.member:
        return
    if arrival.incoming.held_back and not (
        route.command == "stop" and any(s.is_live for s in sessions)
    ):
        return  # Or one sender could have the bot flood a chat with notices.
    if route.command == "status" or not (sessions or route.command == "resume"):
        states = [f"{s.agent.name}: {s.get_state_display().lower()}." for s in sessions]
        halted = ["The chain is stopped."] if conversation.halted == Halt.LOOP else []
        posts.notify(conversation, " ".join(states + halted) or "No agent is at work here.")
    elif route.command == "resume":
        resume(arrival.org, conversation.root, by)
    elif route.command == "stop":
        stop_and_tell(conversation, sessions, by, names)
    else:
        stop(sessions, by)
        posts.notify(conversation, f"The next message to {names} starts a fresh session.")
        for session in sessions:
            with writing(session.pk) as transcript:
                transcript.change(retired=True, heard_until=arrival.message.pk or 0)


def named_in(conversation: Conversation, name: str) -> str:
    is_outside = conversation.place.kind == Place.Kind.EXTERNAL
    return without_address(name, "Someone") if is_outside else name


def stop_and_tell(
    conversation: Conversation, sessions: Sequence[Session], by: str, names: str
) -> None:
    stop(sessions, by)
    if not conversation.halted:
        # An answer that is already on its way must not start the next agent.
        chains.set_halt(conversation, Halt.STOPPED)
    posts.notify(conversation, f"{named_in(conversation, by)} stopped {names}.")


def pause(conversation: Conversation, by: str) -> None:
    """Staff take over. The outsider sees that for themselves, so only transcripts say it."""
    if conversation.halted != Halt.PAUSED:
        chains.set_halt(conversation, Halt.PAUSED)
        stop(list(conversation.sessions.at_work()), by)
        posts.tell_agents(
            conversation, f"{by} has taken over, until staff call an agent or resume."
        )


def with_pause(conversation: Conversation, incoming: Incoming) -> Incoming:
    """While staff have the conversation, what they say wakes an agent only if they call it."""
    if conversation.halted != Halt.PAUSED or incoming.calls_bot or not incoming.is_remote:
        return incoming
    is_call = is_for_agents(conversation.place, incoming.text)
    return incoming if is_call else replace(incoming, held_back=routing.PAUSED)


def is_for_agents(place: Place, text: str) -> bool:
    seated = {seat.agent.name.lower() for seat in places.seats_in(place)}
    return bool(seated & set(routing.mentions(text)) or routing.command(text))


def stop(sessions: Sequence[Session], by: str) -> None:
    for session in sessions:
        with writing(session.pk) as transcript:
            calls.stop_everything(transcript, by)


@transaction.atomic(savepoint=False)
def resume(org: Organisation, conversation: Conversation, by: str) -> None:
    """Lifts the halt. The last answer that it held back now wakes."""
    if not conversation.halted:
        posts.notify(conversation, "Nothing is stopped here.")
        return
    chains.set_halt(conversation, "")
    posts.notify(conversation, f"{named_in(conversation, by)} let the agents go on.")
    recent = waking.spoken(conversation)[:LOOK_BACK] if conversation.is_thread else []
    last = next((m for m in recent if any(d["why"] == routing.HELD for d in m.routing)), None)
    if last and last.session:
        incoming = Incoming(Author.agent(last.session), last.text, hops=1)
        Arrival(org, conversation, incoming).again(last)
