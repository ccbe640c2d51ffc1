"""What a chat platform's folder must provide, and all that the shared code knows of it.

An adapter only translates. It touches no table, keeps no queue, and neither retries nor sleeps:
it raises a `PlatformError` that says whether trying again helps. Any thread may call it.
Ids are the platform's own, as text. Times are seconds since the epoch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import Event as Flag
from typing import Any, Literal, Protocol


class PlatformError(Exception):
    """A refusal that stands. The message is for an admin, and holds no credential."""


class Unreachable(PlatformError):
    """The service did not answer, or failed. It may have done what was asked."""


class RateLimited(PlatformError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"The platform asks for a wait of {seconds:g} s.")
        self.seconds = seconds


class MarkupRefused(PlatformError):
    """The same text may pass as plain text."""


class Gone(PlatformError):
    """The chat or message no longer exists, or the bot may not enter it."""


class Forged(PlatformError):
    """A webhook's request lacks the right signature."""


# What a platform is


@dataclass(frozen=True)
class Credential:
    name: str
    label: str
    help: str
    needed_for: Literal["always", "socket", "webhook"] = "always"
    is_multiline: bool = False  # Such as a private key. Any other is one word.


@dataclass(frozen=True)
class Traits:
    """Loaded at every start, so the module that holds it must not import the SDK."""

    name: str
    title: str
    adapter: str  # The dotted path of its `Adapter`.
    base_url: str
    credentials: tuple[Credential, ...]
    # What it calls the way of getting events that needs no public address. "" if it has none.
    socket_label: str
    steps: tuple[str, ...]  # How to set it up, in Markdown. `{callback}` is where sign-ins return.
    piece_size: int  # Of one message, as `Adapter.measure` counts.
    literal_chars: int  # The longest `Card.literal` that fits beside 1,000 characters of the rest.
    edit_seconds: float  # The least time between two edits of a draft.
    edits_a_minute: int  # Of all the connection's drafts together.
    working_seconds: float  # How often `show_working` must be repeated; 0 for never.
    has_webhooks: bool = True
    # Without direct messages it gets no cards, and accounts are linked through `sign_in_url`.
    has_directs: bool = True
    has_drafts: bool = True  # An answer grows in one message, which has a Stop button.
    has_files: bool = True
    # It is told how a turn is going through `show_progress`, in place of `show_working`.
    shows_progress: bool = False
    has_personas: bool = False
    has_personas_in_directs: bool = True  # If it has them at all.
    has_history: bool = False
    can_moderate: bool = False
    moderator_needs: str = ""  # Told when an act is refused, if being an admin is not the way.
    # Whether `describe` can tell that a chat is the organisation's own. If not, an admin may say.
    knows_outsiders: bool = False
    # Whoever can read a world-readable chat can write in it too, without joining.
    readers_write: bool = False
    # Where `memberships` costs a call for each chat: beyond so many, only those in use are asked.
    most_idle_chats: int = 0
    # (Label, `base_url`) of each, where separate services speak the same API.
    services: tuple[tuple[str, str], ...] = ()
    # The dotted path of a function (app name, webhook URL or "") -> `Manifest`.
    manifest: str = ""
    # Templates of its own: for the top of its set-up page, its connections' pages and its places'.
    set_up_template: str = ""
    connection_template: str = ""
    place_template: str = ""

    @property
    def ways(self) -> tuple[str, ...]:
        """How its events can arrive."""
        return ("socket",) * bool(self.socket_label) + ("webhook",) * self.has_webhooks


@dataclass(frozen=True)
class Manifest:
    text: str
    create_url: str  # Opens the platform's page for making an app, with the manifest filled in.


@dataclass(frozen=True)
class Bot:
    id: str
    name: str
    workspace: str = ""
    more: dict[str, Any] = field(default_factory=dict)  # The adapter's own; kept as JSON.


@dataclass(frozen=True)
class Settings:
    base_url: str
    credentials: Mapping[str, str] = field(repr=False)
    hook_secret: str = field(repr=False)  # For a platform that lets us choose one.
    webhook_url: str = ""  # Empty when events come through `listen`.
    bot: Bot | None = None  # None until `identify` has answered once.
    # Passes a note to `Adapter.hear` in all other processes, each of which has its own adapter.
    share: Callable[[dict[str, Any]], None] = field(default=lambda note: None, compare=False)


@dataclass(frozen=True)
class Check:
    label: str
    passed: bool
    advice: str = ""  # What does not work for want of it, and how to mend that.


def verdict(label: str, passed: object, advice: str) -> Check:
    return Check(label, bool(passed), "" if passed else advice)


# What comes in


@dataclass(frozen=True)
class Delivery:
    key: str  # Equal when the platform sends the same one again.
    lane: str  # Those of one lane are handled in order. Usually the chat.
    payload: dict[str, Any]


class Sink(Protocol):
    def store(self, deliveries: Sequence[Delivery], cursor: str | None = None) -> None:
        """Acknowledge to the platform only after this has returned."""

    def connected(self) -> None:
        """Call it once for each connection made, before that one's first `store`."""

    def alive(self) -> None:
        """The platform has just answered a ping or a poll."""


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    is_bot: bool = False


@dataclass(frozen=True)
class Chat:
    id: str
    title: str
    # External wherever outsiders can read, or we cannot tell.
    kind: Literal["public", "private", "external", "direct"]
    partner: Person | None = None  # In a direct chat.
    is_world_readable: bool = False  # Then no admin can call it the organisation's own.


@dataclass(frozen=True)
class RemoteFile:
    name: str
    size: int
    handle: str  # Whatever `download` needs.


@dataclass(frozen=True)
class Said:
    """Never one of the bot's own messages, except from `history`."""

    chat: str
    id: str
    sender: Person
    # Markdown, with what lives in blocks and attachments. The bot's mention is left out, and a
    # command to it is its words: `/stop@bot` reads "stop", `/start CODE` reads "start CODE".
    text: str
    sent_at: float
    # Equal for all of one thread, topic or direct chat. None where only replies tie messages.
    thread: str | None
    begins_thread: bool = False  # Then there is no history to ask for.
    replies_to: str = ""
    quoted: "Said | None" = None  # The message that it replies to, if the platform sends it along.
    mentions_bot: bool = False
    mentions_others: bool = False
    after_mention: str = ""  # The word that followed the bot's mention, which may name an agent.
    files: tuple[RemoteFile, ...] = ()
    # The chat as the event itself describes it, which saves a call to `describe`.
    about_chat: Chat | None = None

    @property
    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.sent_at, UTC)


@dataclass(frozen=True)
class Clicked:
    chat: str
    message: str
    sender: Person
    value: str  # Untrusted.
    token: str  # Whatever `answer_click` needs.
    thread: str | None = None


@dataclass(frozen=True)
class StopAsked:
    """By the platform's own stop button."""

    chat: str
    thread: str
    sender: Person


@dataclass(frozen=True)
class Moved:
    """Someone joined or left. With no chat, they left the platform altogether."""

    chat: str | None
    person: str
    is_inside: bool


@dataclass(frozen=True)
class Reshuffled:
    """A role or a permission changed, and only `memberships` can tell who is where now."""

    person: str = ""  # If it concerns nobody else.


@dataclass(frozen=True)
class ChatChanged:
    """The bot came or went, or the chat's name or audience changed. `describe` tells how."""

    chat: str
    new_id: str = ""


@dataclass(frozen=True)
class Happened:
    """What only its own platform's folder can act on, such as a push. It has a subclass."""

    chat: str


Event = Said | Clicked | StopAsked | Moved | Reshuffled | ChatChanged | Happened


# What goes out


@dataclass(frozen=True)
class Target:
    chat: str
    thread: str | None = None  # As in `Said`. None also to begin a thread.
    reply_to: str = ""  # If that message is gone, the post still goes out.


@dataclass(frozen=True)
class Button:
    label: str
    value: str  # At most 64 bytes.
    style: Literal["plain", "primary", "danger"] = "plain"


@dataclass(frozen=True)
class Text:
    """Whatever it holds, it pings nobody and unfurls no link."""

    markdown: str
    name: str = ""  # With `icon`, used only where the platform has personas.
    icon: str = ""  # An emoji's :name:, or an https URL.
    buttons: tuple[Button, ...] = ()
    plain: bool = False  # Show the characters as they are, with no markup.
    # For a platform that `shows_progress`. An aside comes while an answer is still to follow.
    tone: Literal["answer", "failure", "aside"] = "answer"


@dataclass(frozen=True)
class Card:
    """Every part is plain text, and is shown as it is."""

    title: str
    facts: tuple[tuple[str, str], ...] = ()
    literal: str = ""  # In a fixed-width face, character for character.
    note: str = ""
    link: str = ""  # To the console, which may be on a loopback or private address.
    buttons: tuple[Button, ...] = ()


@dataclass(frozen=True)
class Step:
    """An entry of a plan, or a call to a tool."""

    text: str
    status: str  # "pending", "in_progress" or "completed"; a call may also have "failed".
    kind: str = ""  # Of a call, as ACP has it: "read", "edit", "execute", ...


@dataclass(frozen=True)
class Progress:
    """What is new of a turn. All of it is plain text, and a part that is empty has not changed."""

    headline: str = ""  # How things stand, such as "helper is working."
    links: tuple[tuple[str, str], ...] = ()  # The label and address of each of the sessions.
    plan: tuple[Step, ...] = ()  # The whole of it.
    actions: tuple[Step, ...] = ()
    # No more will come. The headline then goes only to a thread that still awaits an answer.
    ending: Literal["", "answer", "failure"] = ""


@dataclass(frozen=True)
class Posted:
    id: str
    thread: str | None  # What `Said.thread` will be for a reply to it.
    moved_to: str = ""  # The chat's new id, if the post found that it has one and went there.


class Adapter(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def hear(self, note: dict[str, Any]) -> None:  # noqa: B027
        """What another process has shared. An adapter that remembers nothing needs none."""

    @abstractmethod
    def identify(self) -> Bot:
        """Who the credentials belong to. Raises if they are refused."""

    @abstractmethod
    def check(self, chats: Sequence[Chat]) -> list[Check]:
        """Everything about the set-up that can be told from outside, also in these chats."""

    @abstractmethod
    def listen(self, sink: Sink, cursor: str, stop: Flag) -> None:
        """Takes events until `stop` is set or the platform asks for a new connection.

        Raises once the connection breaks or goes deaf. The caller then calls it again.
        """

    @abstractmethod
    def attach(self) -> None:
        """Has the platform send events to `settings.webhook_url`, if a call can do that."""

    @abstractmethod
    def receive(self, headers: Mapping[str, str], body: bytes) -> tuple[list[Delivery], str]:
        """A webhook's deliveries, and the text to answer with. It makes no call.

        The names of the headers are in lower case.
        """

    @abstractmethod
    def read(self, payload: dict[str, Any]) -> list[Event]:
        """What a stored delivery means. Two copies of one message must read alike."""

    @abstractmethod
    def describe(self, chat: str) -> Chat:
        """Raises `Gone` if the bot is not in it."""

    @abstractmethod
    def memberships(self, people: Collection[str], chats: Collection[str]) -> set[tuple[str, str]]:
        """Each (person, chat) of these that holds now. A chat that is gone has nobody."""

    @abstractmethod
    def direct_chat(self, person: str) -> str:
        """If only a post reveals its id, any that `post` takes. That then sets `moved_to`."""

    @abstractmethod
    def measure(self, markdown: str) -> int:
        """The size of a `Text`, marked up or plain, whichever is larger."""

    @abstractmethod
    def post(self, target: Target, content: Text | Card, mark: str) -> Posted:
        """`mark` is unique to this message, for `find`."""

    @abstractmethod
    def edit(self, chat: str, message: str, content: Text | Card) -> None:
        """Replaces all of it, buttons too. An edit that changes nothing succeeds."""

    @abstractmethod
    def delete(self, chat: str, message: str) -> None: ...

    @abstractmethod
    def upload(self, target: Target, name: str, data: bytes) -> None: ...

    @abstractmethod
    def download(self, file: RemoteFile, max_bytes: int) -> bytes: ...

    @abstractmethod
    def show_working(self, target: Target, *, working: bool) -> None:
        """`target.reply_to` is the message that is being answered."""

    @abstractmethod
    def answer_click(self, click: Clicked, text: str) -> None:
        """Seen by the person who clicked, and nobody else."""

    @abstractmethod
    def link(self, target: Target) -> str:
        """Where people read that thread, or "". It makes no call."""

    # What follows is for platforms that can.

    def recover(self, sink: Sink, cursor: str) -> None:  # noqa: B027
        """Stores the webhooks that failed to reach us. Called after `attach`, and then often."""

    def whisper(self, target: Target, person: str, text: Text) -> bool:
        """Shows it in the chat to that person alone. False if the platform cannot."""
        return False

    def show_progress(self, target: Target, progress: Progress) -> None:
        """Comes as seldom as a draft's edits, and at least once in `working_seconds`."""
        raise PlatformError("This platform shows no progress.")

    def find(self, target: Target, mark: str, since: float) -> Posted | None:
        """A post whose outcome we never learnt."""
        return None

    def chats(self) -> list[Chat]:
        """All that the bot is in, direct ones too."""
        return []

    def history(self, chat: str, thread: str, limit: int) -> list[Said]:
        """The thread's first message and its latest others, oldest first."""
        return []

    def missed(self, chat: str, threads: Collection[str], since: float) -> list[Said]:
        """What was said since then, oldest first: in the chat, in its recent threads, in these."""
        return []

    def start_url(self, code: str) -> str:
        """Opens a direct chat with the bot, sending the code if the platform can. Or ""."""
        return ""

    def sign_in_url(self, callback: str, state: str) -> str:
        """Where someone proves which account is theirs, by OAuth. It makes no call."""
        raise PlatformError("Accounts here are linked with a code.")

    def signed_in(self, callback: str, code: str) -> Person:
        """Who came back from there with that code. Their token is not kept."""
        raise PlatformError("Accounts here are linked with a code.")

    def mute(self, chat: str, person: str, seconds: int) -> None:
        raise PlatformError("This platform cannot mute people.")

    def unmute(self, chat: str, person: str) -> None:
        raise PlatformError("This platform cannot mute people.")
