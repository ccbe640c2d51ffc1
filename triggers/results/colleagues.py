"""Giving another agent work that follows from a result, in a session with the same audience."""

from collections.abc import Sequence
from typing import Any

from django.utils.text import Truncator

from agents.models import Agent
from core.errors import Conflict
from daemon import wire
from sessions import posts, prompts, turns, waking
from sessions.models import Conversation, Message, Session
from sessions.transcript import Transcript
from triggers.checks.models import Result


def hops_after(result: Result) -> int:
    return (result.turn.hops if result.turn else 0) + 1


def obstacle(result: Result, agent: Agent, conversation: Conversation) -> str:
    session = result.session
    if agent.removed_at or (agent.repository and agent.repository.removed_at):
        return "it, or its repository, has been deleted"
    if hops_after(result) > result.org.max_hops:
        return f"a chain of agents stops at {result.org.max_hops} hops"
    if session.is_read_only:
        return "a read-only session hands no work on"
    author = waking.Author.agent(session)
    return waking.refusal(author, agent, conversation, waking.seat_of(agent, conversation))


def open_session(result: Result, agent: Agent, purpose: str) -> Session:
    """As `call_agent` does: it has the first session's readers, and none of its history."""
    session, own = result.session, result.session.conversation
    conversation = Conversation(
        place=own.place,
        era=own.era,
        open_to_org=own.open_to_org,
        origin=own.origin or session,
        title=Truncator(f"{purpose}: {own.title}").chars(120),
    )
    if why := obstacle(result, agent, conversation):
        raise Conflict(f"{agent.name} could not be asked: {why}.")
    conversation.save()
    posts.close_if_held(conversation)
    return waking.new_session(conversation, agent, waking.Author.agent(session))


def wake(
    transcript: Transcript, result: Result, text: str, attached: Sequence[Any], why: str
) -> None:
    said = Message(kind=Message.Kind.AGENT, author_name=wire.GATEWAY_NAME, attachments=attached)
    said.text = prompts.masked_for([result.session.agent, transcript.session.agent], text)
    more: dict[str, Any] = {"why": why, "signed": True, "hops": hops_after(result)}
    entry = prompts.inbox_entry(said.author_name, said.text, list(attached), **more)
    waking.show(transcript, turns.enqueue(transcript, [entry]).number, said)
