"""Every write to GitHub: stored, allowed, carried out from the outbox, audited and answered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from core.errors import Conflict, Invalid, Refusal
from daemon import wire
from orgs import audit
from platforms import adapters, chats
from platforms.contract import PlatformError, RateLimited, Unreachable
from platforms.github import clients, wording
from platforms.github.tools import reach
from platforms.models import Chat
from sessions import calls, outbox
from sessions.models import Call, Outgoing, Turn
from sessions.transcript import Transcript, writing

PLATFORM = "github_write"  # Of its outbox rows, which so wait behind no post.
MAX_SEARCHED = 10_000
MARK = "call-"
MAX_ATTEMPTS = 6  # Over two and a half minutes. An agent is waiting to hear.


class Write:
    """One attempt. If `may_be_done`, an earlier one may have got through: look before repeating."""

    def __init__(self, row: Outgoing, call: Call, chat: Chat) -> None:
        self.row, self.call, self.chat, self.session = row, call, chat, call.session
        self.wanted: dict[str, Any] = call.arguments
        self.client = clients.of(chat.connection)
        self.may_be_done = bool(row.progress.get("is_sent"))
        self.mark = f"{MARK}{call.pk}"
        self.noted: dict[str, Any] = {}  # For the audit log.
        self.is_needless = False  # Nothing was written, so there is nothing to audit.

    def get(self, path: str, **params: object) -> Any:
        return self.client.call(self.chat.remote_id, "GET", path, params=params)

    def send(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        was_sent = bool(self.row.progress.get("is_sent"))
        self.note(is_sent=True)
        try:
            return self.client.call(self.chat.remote_id, method, path, json=body)
        except PlatformError as error:
            if not isinstance(error, Unreachable):
                self.note(is_sent=was_sent)
            raise

    def note(self, **values: object) -> None:
        self.row.progress |= values
        Outgoing.objects.filter(pk=self.row.pk).update(progress=self.row.progress)

    def find_marked(self, path: str, **params: Any) -> dict[str, Any] | None:
        if not self.may_be_done:
            return None
        listed = self.client.pages(self.chat.remote_id, path, most=MAX_SEARCHED, **params)
        return next(filter(self.made, listed), None)

    def made(self, item: dict[str, Any]) -> bool:
        return self.client.is_own(item["user"]) and wording.mark_of(item["body"]) == self.mark


@dataclass(frozen=True)
class Kind:
    verb: str  # For an editor's card.
    entry: str  # For the audit log.
    perform: Callable[[Write], str]


kinds: dict[str, Kind] = {}  # By tool.


def begin(turn: Turn, tool: str, chat: Chat, wanted: dict[str, Any]) -> Call:
    """`wanted` has the `number` of the issue or pull request, if it concerns one."""
    reach.check(turn.session, chat, wanted.get("number"), writes=True)
    if "\0" in spelt_out(wanted):
        raise Invalid("A text may not hold a NUL character.")
    wanted = wanted | {"repository": chat.title, "chat": chat.pk}
    if twin := calls.twin(turn, tool, wanted):
        return twin
    call = calls.begin(turn, tool, wanted)
    enqueue(call)
    return call


def allowed(transcript: Transcript, call: Call) -> None:
    asked = Outgoing.objects.filter(platform=PLATFORM, content__call=call.pk).first()
    enqueue(call, allowed_in=asked and asked.progress["era"])


def enqueue(call: Call, **more: object) -> None:
    content = {"call": call.pk} | more
    outbox.enqueue(call.session.conversation_id, PLATFORM, str(call.arguments["chat"]), content)


def deliver(row: Outgoing) -> None:
    call = Call.objects.filter(pk=row.content["call"]).first()
    if call is None or call.state != Call.State.OPEN:
        if row.progress.get("is_sent"):
            give_up(row, "Its session was stopped.")
        return
    with adapters.setbacks():
        try:
            attempt(row, call)
        except RateLimited:
            raise
        except (PlatformError, Refusal) as error:
            if isinstance(error, Unreachable) and row.attempts < MAX_ATTEMPTS:
                raise
            give_up(row, str(error))


def attempt(row: Outgoing, call: Call) -> None:
    """Grants and the repository's audience are looked at afresh each time."""
    known = Chat.objects.filter(pk=call.arguments["chat"]).first()
    chat = known and chats.refresh(known.connection, known.remote_id)
    if chat is None:
        raise Conflict("The app is no longer installed on that repository.")
    reach.check(call.session, chat, call.arguments.get("number"), writes=True)
    if row.content.get("allowed_in") != chat.place.era and reach.needs_editor(
        call.session, chat.place
    ):
        ask(row, call, chat)
        return
    write, kind = Write(row, call, chat), kinds[call.tool]
    result = kind.perform(write)
    conclude(row, call, "" if write.is_needless else kind.entry, result, write.noted)


def spelt_out(value: Any) -> str:
    if isinstance(value, dict):
        shown = {name: item for name, item in value.items() if item not in (None, "", [])}
        return "\n".join(f"{name}: {spelt_out(item)}" for name, item in shown.items())
    if isinstance(value, list):
        return "".join(f"\n- {spelt_out(item)}" for item in value)
    return str(value)


def ask(row: Outgoing, call: Call, chat: Chat) -> None:
    if row.progress.get("is_sent") or "allowed_in" in row.content:
        raise Conflict("The repository has other readers now than when you asked.")
    text, most = spelt_out(call.arguments | {"chat": None}), wire.MAX_INLINE_CHARS
    if len(text) > most:
        raise Conflict(f"An editor must approve this, and a card holds {most:,} characters.")
    place, source = chat.place, call.session.conversation
    route = f"{source.place}{'' if source.is_current else ' (earlier)'} to {place}"
    why = "holds what agents write" if place.holds_replies else "outsiders can read"
    title = f"{kinds[call.tool].verb}, from {route}, which {why}"
    name = f"{route} ({place.kind})"  # As for `post`, so that one route covers both.
    operation = wire.Operation(title=title, tool=name, tool_kind="post", input=text)
    with writing(call.session_id) as transcript:
        same = Outgoing.objects.filter(pk=row.pk)
        same.update(state=Outgoing.State.DONE, progress={"era": place.era})
        if Call.objects.filter(pk=call.pk, state=Call.State.OPEN).exists():
            calls.ask_editors(transcript, call, operation)


def give_up(row: Outgoing, reason: str) -> None:
    if row.platform != PLATFORM:
        return
    row.refresh_from_db(fields=["progress"])
    outcome = "It may or may not have been done" if row.progress.get("is_sent") else "Not done"
    for call in Call.objects.filter(pk=row.content["call"]):
        problem = f"{outcome}. {reason}"
        conclude(row, call, "github.failed", problem, {"tool": call.tool, "problem": problem})


def conclude(row: Outgoing, call: Call, entry: str, result: str, noted: dict[str, Any]) -> None:
    """It is audited even if the session was stopped meanwhile. The log gets none of the text."""
    number = call.arguments.get("number")
    target = call.arguments["repository"] + (f"#{number}" if number else "")
    with writing(call.session_id) as transcript:
        session = transcript.session
        Outgoing.objects.filter(pk=row.pk).update(state=Outgoing.State.DONE)
        if entry:
            by = f"agent {session.agent.name}"
            audit.record_as(by, session.org, entry, target, session=session.pk, **noted)
        calls.finish(transcript, call, result, failed="problem" in noted)
