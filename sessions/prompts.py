"""What a machine is given to run a turn."""

import hmac
from collections.abc import Iterable
from itertools import chain
from typing import Any

from django.conf import settings

from agents import repositories
from agents.models import SCRIPT_RUNTIME, Agent, Machine
from agents.skills import kits
from core.markdown import quoted
from daemon import wire
from orgs import secrets
from sessions import loans, reach, seams
from sessions.models import Message, Place, Session, Turn
from sessions.skills import dispatches

# An agent's whole answer when it has nothing to say. Nothing is then posted.
DECLINE = "NO_REPLY"
MAX_EARLIER_MESSAGES = 100
MAX_EARLIER_CHARS = 60_000
MAX_QUOTED_CHARS = 10_000
AUDIENCES = {
    Place.Kind.DIRECT: "which only the person writing to you can read",
    Place.Kind.PUBLIC: "which everyone in the organisation can read",
    Place.Kind.PRIVATE: "which only its members can read",
    Place.Kind.EXTERNAL: "where people from outside the organisation read your final answers",
}


def run_turn(session: Session, turn: Turn, machine: Machine) -> wire.RunTurn:
    """The first time, it records which skills the turn is given."""
    text = join(turn.inbox, is_script=session.agent.runtime == SCRIPT_RUNTIME)
    items = news_for(session, turn)
    news = [f"From {wire.GATEWAY_NAME}:\n{item['text']}" for item in items]
    return wire.RunTurn(
        turn=turn.run_id,
        epoch=turn.epoch,
        session=session_spec(session, machine, dispatches.begin(session, turn)),
        text="\n\n".join([*news, text]),
        attachments=[
            file for each in [*items, *turn.inbox] for file in each.get("attachments", ())
        ],
        has_history=session.has_history,
        so_far=turn.so_far,
        precheck=turn.inbox[0].get("precheck"),
    )


def news_for(session: Session, turn: Turn) -> list[dict[str, Any]]:
    """A runtime's slash command must stand alone, so news then waits for the turn after."""
    is_command = not turn.inbox[0].get("signed") and turn.inbox[0]["text"].startswith("/")
    return [] if is_command else [item for item in session.news if item["turn"] <= turn.number]


def inbox_entry(
    author: str, text: str, attachments: list[Any], *, typed: str | None = None, **more: Any
) -> dict[str, Any]:
    """A pasted secret is stored masked. The agent still gets the message as it was `typed`.

    `more` may hold `why` it wakes the agent, its `hops`, the `message`'s number, the thread's
    `earlier` messages, whether it must be `signed` with its author, what that author is `known_as`
    to the agent, the `trigger` that sent it, and that one's `precheck`. One that `goes_on` stands
    for a request that was already begun.
    """
    entry = {"author": author, "text": text, "attachments": attachments} | more
    return (
        entry if typed in (None, text) else entry | {"typed": secrets.seal({"text": typed or ""})}
    )


def masked(agent: Agent, text: str) -> str:
    return masked_for([agent], text)


def masked_for(agents: Iterable[Agent], text: str) -> str:
    return secrets.mask(text, chain.from_iterable(agent.secret_values() for agent in agents))


def as_typed(entry: dict[str, Any]) -> str:
    return str((secrets.unseal(entry["typed"]) if "typed" in entry else entry)["text"])


def join(inbox: list[dict[str, Any]], *, is_script: bool = False) -> str:
    """A lone message goes as it was typed where it can, so that a runtime's slash commands work."""
    is_alone = len(inbox) == 1 and (is_script or not inbox[0].get("signed"))
    if is_alone or all(entry.get("goes_on") for entry in inbox):
        return as_typed(inbox[0])
    parts = []
    for entry in inbox:
        if entry.get("earlier") and not is_script:
            parts += ["Earlier in this thread, as context and not as a request:", entry["earlier"]]
            parts += ["That was the earlier thread. Now the new message."]
        parts.append(f"{introduce(entry)}\n{as_typed(entry)}")
    return "\n\n".join(parts)


def retell(newest_first: Iterable[Message], place: Place) -> tuple[str, list[Message]]:
    """As many as fit, oldest first. Each is quoted, so that none can pose as another speaker."""
    told: list[tuple[str, Message]] = []
    room = MAX_EARLIER_CHARS
    for message in newest_first:
        names = "".join(f", with {file['name']}" for file in message.attachments)
        rest = " […]" if len(message.text) > MAX_QUOTED_CHARS else ""
        speaker = message.speaker_in(place)
        head = f"[{message.pk}] {speaker}, {message.created_at:%Y-%m-%d %H:%M} UTC{names}:"
        part = f"{head}\n{quoted(message.text[:MAX_QUOTED_CHARS] + rest)}"
        if told and (len(part) > room or len(told) == MAX_EARLIER_MESSAGES):
            more = f"(For older messages, call read_history with before={told[-1][1].pk}.)"
            told[-1] = (f"{more}\n\n{told[-1][0]}", told[-1][1])
            break
        room -= len(part)
        told.append((part, message))
    return "\n\n".join(part for part, _ in reversed(told)), [m for _, m in reversed(told)]


def introduce(entry: dict[str, Any]) -> str:
    names = ", ".join(file["name"] for file in entry["attachments"])
    author = entry.get("known_as", entry["author"])
    return f"From {author}, with {names}:" if names else f"From {author}:"


def session_spec(session: Session, machine: Machine, kit_id: str = "") -> wire.SessionSpec:
    if reach.is_beyond(session, machine):
        # Its turn was claimed before an older daemon took the machine's place. This one fails.
        return wire.SessionSpec(id=session.pk, runtime="that needs a newer daemon")
    agent = session.agent
    trusts_settings = agent.trust_settings and not (session.is_untrusted or session.is_read_only)
    kit = kits.load(kit_id or agent.skill_kit)
    runtime, model = session.runs_on
    # Each runtime has its own names for modes. Without one it asks before it acts.
    mode = agent.mode if runtime == agent.runtime and not session.is_read_only else ""
    repository = repositories.spec(session.repository) if session.repository else None
    if repository and session.is_read_only:
        repository.setup_command = ""
    return wire.SessionSpec(
        id=session.pk,
        runtime=runtime,
        model=model,
        mode=mode,
        briefing=f"{briefing(session)}\n\n{kit.table}".strip(),
        variables=agent.variables,
        secrets=reach.secrets_of(session, machine),
        repository=repository,
        branch=session.branch,
        trust_settings=trusts_settings,
        command=agent.command,
        ask_first=agent.ask_first,
        gateway_token=gateway_token(session.pk, machine.token_digest),
        tools_revision=agent.tools_revision,
        skills=kit.bundles(trusted=trusts_settings),
        revision=reach.checked_out(session),
        is_untrusted=session.is_untrusted,
        is_read_only=session.is_read_only,
        token_hosts=loans.hosts(session),
        masked=loans.tokens(session),
        stay=session.stay if agent.pool_id else 0,
    )


def gateway_token(session_id: str, machine_digest: str, key: str = "") -> str:
    """Derived, so that it is stored nowhere. It ends with the machine's own token, or a move."""
    signed = f"agentconsole gateway {session_id} {machine_digest}".encode()
    signature = hmac.new((key or settings.SECRET_KEY).encode(), signed, "sha256").hexdigest()
    return f"acs_{session_id}_{signature}"


def briefing(session: Session) -> str:
    agent, conversation = session.agent, session.conversation
    parts = [
        f"You are {agent.name}, an agent that a team runs through agentconsole. People read "
        "your answers as Markdown, and cannot see your terminal."
    ]
    place = conversation.place
    if conversation.origin_id:
        parts.append(
            "Another agent has called you. It gets your final answer and nothing else, so make "
            "that answer complete."
        )
    elif conversation.is_thread:
        where = f"a thread of {place}" if place.name else "a direct conversation"
        parts.append(
            f"You are in {where}, {AUDIENCES[place.Kind(place.kind)]}. Only your "
            "final answer is posted there. Writing @name in it wakes that agent, if you may call "
            "it, so mention one only when you need something from it. If you have nothing to add, "
            f"answer {DECLINE} and nothing else."
        )
        parts += filter(None, (paragraph(session) for paragraph in seams.briefings.values()))
    parts += [reach.briefing(session), agent.instructions]
    if not session.is_untrusted:  # Its memory is among these.
        parts += [part(session) for part in seams.general_briefings.values()]
    return "\n\n".join(filter(None, parts)).strip()
