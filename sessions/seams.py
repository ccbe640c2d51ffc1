"""Where upper layers plug in. Each seam maps a name to functions, filled when an app loads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agents.models import Agent, Machine, Repository
    from core.api import Body
    from daemon import wire
    from orgs.models import Member, Organisation
    from sessions.arrival import Incoming
    from sessions.models import Call, Conversation, Message, Outgoing, Place, Session, Turn
    from sessions.routing import Steer
    from sessions.transcript import Transcript


def by_address(row: "Outgoing") -> str:
    return f"The {row.platform} to {row.address}"


@dataclass(frozen=True)
class Remark:
    thread: str
    author: str
    text: str
    at: datetime


@dataclass(frozen=True)
class Platform:
    # Posts one outbox row, or raises `lanes.Setback`.
    post: Callable[["Outgoing"], object]
    # Where people read a thread. None for a platform that has no places.
    link: Callable[["Organisation", "Conversation"], str] | None = None
    # Names a row that was given up, for transcripts. Empty if its loss is not worth a notice.
    describe: Callable[["Outgoing"], str] = by_address
    # Asks it what people have said in a place, since then, that we have not stored. It may refuse.
    unheard: Callable[["Place", datetime], list[Remark]] | None = None


@dataclass(frozen=True)
class Tool:
    description: str
    arguments: type["Body"]
    # Answers with text, or with a call whose outcome is to be awaited. A `Refusal` is an error.
    # Slow work that only reads is returned as a function, to run once the database is unlocked.
    run: Callable[["Transcript", "Turn", Any], "str | Call | Callable[[], str]"]
    # Carries a call on: after a person has allowed it, or with what its errand brought.
    allowed: Callable[["Transcript", "Call"], None] | None = None
    errand_ended: Callable[["Transcript", "Call", "wire.ErrandEnded"], None] | None = None
    read_only: bool = False
    # For one that is listed only to some sessions. It must still refuse the others itself.
    is_offered: Callable[["Session"], bool] | None = None
    works_backstage: bool = False  # Upkeep runs unasked, and gets no other tool.
    # On an outsider's code. Only for one that reaches nothing beyond its own conversation.
    works_untrusted: bool = False
    works_read_only: bool = False  # In a session that only looks, although it is not `read_only`.


@dataclass(frozen=True)
class Relay:
    """Carries on the calls to tools that the gateway only passes on."""

    allowed: Callable[["Transcript", "Call"], None]
    closed: Callable[["Transcript", "Call"], None]  # Without an answer from the far side.


@dataclass(frozen=True)
class Approver:
    # Whoever answers, and however soon, the outcome goes to `calls.decided`.
    ask: Callable[["Transcript", "Call", "wire.Operation"], None]
    withdraw: Callable[["Transcript", "Call"], None]


@dataclass(frozen=True)
class Say:
    """A gate's, in who answers one message and on which runtime."""

    steer: "Steer"
    # With the model, by agent id, for a new session.
    runtimes: dict[str, tuple[str, str]] = field(default_factory=dict)
    # Called in the transaction that stores the message.
    stored: Callable[["Message"], None] = lambda message: None


@dataclass(frozen=True)
class Correction:
    by: "Member"
    session: "Session"
    conversation: "Conversation"  # Stands for those who get the text. It need not be stored.
    text: str


@dataclass(frozen=True)
class Demander:
    """Has turns hand in a result. But for `asked_for`, it is asked only if `has_demands`."""

    # By a check's name or by a schema. It may refuse; what it returns makes the demand.
    asked_for: Callable[["Agent", str | None, Any], Callable[["Transcript"], object]]
    # Gives a new turn the demand that was just made, if there is one.
    bind: Callable[["Transcript", "Turn"], bool]
    amend: Callable[["Session", "Turn", "wire.RunTurn"], None]
    # Whether a turn that is done is to run once more instead of ending.
    reminds: Callable[["Transcript", "Turn"], bool]
    # Called as a turn ends. One that was done fails with what this answers.
    conclude: Callable[
        ["Transcript", "Turn", "wire.Outcome", "wire.Failure | None"], "wire.Failure | None"
    ]
    # Whether a turn has ended only to wait, with its result still to come.
    is_half_way: Callable[["Session", "Turn"], bool]
    value_of: Callable[["Session"], Any]


@dataclass(frozen=True)
class ErrandSender:
    """For errands that belong to no call."""

    owed: Callable[["Machine"], Sequence["wire.Errand | wire.Examination"]]
    ended: Callable[[str, "wire.ErrandEnded"], None]  # With the machine's id.


@dataclass(frozen=True)
class Merge:
    """A pull request that has been merged."""

    repository: "Repository"
    key: str  # Equal for every copy of the news.
    title: str
    describe: Callable[[], str]  # With its changes, in anyone's words. It asks the host.


# By report kind. Called in the transaction that stores the report, unless the report is late.
wire_handlers: dict[str, Callable[["Transcript", "Turn", Any], None]] = {}

# Called in the transaction that ends a turn: before its `turn_end` event, and after it.
turn_end_hooks: dict[str, Callable[["Transcript", "Turn"], None]] = {}
after_turn_hooks: dict[str, Callable[["Transcript", "Turn", "wire.Failure | None"], None]] = {}
# Called in the transaction that would start a turn, which fails with what one of them answers.
# These are on the hot path, and may be asked twice. A new turn is not stored yet.
before_turn_hooks: dict[str, Callable[["Session", "Turn"], "wire.Failure | None"]] = {}
# Asked after those, and for pages, so they change nothing. Each may say why a turn stays queued.
turn_delays: dict[str, Callable[["Session", "Turn"], str]] = {}
# Called with the turn that a person continues, and may refuse. What it returns gets the new turn.
continue_hooks: dict[str, Callable[["Turn"], Callable[["Turn"], object]]] = {}
# Called when a turn goes back to the queue to wait for a quota. It has not ended.
turn_wait_hooks: dict[str, Callable[["Transcript", "Turn", "wire.Failure | None"], None]] = {}
# Called in the transaction that stores such a report, once for each, even if it is late.
usage_hooks: dict[str, Callable[["Session", "Turn", "wire.Usage | wire.Prompted"], None]] = {}

# Called in the transaction that gives an outbox row up, with the reason.
undelivered_hooks: dict[str, Callable[["Outgoing", str], None]] = {}

# Called in the transaction that stops a session, with who stopped it. It may be called twice.
stop_hooks: dict[str, Callable[["Transcript", str], None]] = {}

# Each sees what an agent is about to post in a place. One that answers True has taken it over.
outbox_filters: dict[str, Callable[["Session", "Place", dict[str, Any]], bool]] = {}

# By a post's `opener`: begins the posted thread in its own way. None leaves it an ordinary one.
openers: dict[str, Callable[["Outgoing", "Place", "Incoming"], "Message | None"]] = {}

# Each may add a paragraph to what an agent in a thread is told.
briefings: dict[str, Callable[["Session"], str]] = {}
# The same for every session, after the agent's instructions. These are on the hot path.
general_briefings: dict[str, Callable[["Session"], str]] = {}

# Called in the transaction in which a person lets out an agent's words after changing them.
correction_hooks: dict[str, Callable[["Correction"], None]] = {}

# Asked before a person's message is stored, in no transaction. A new thread has no conversation.
gates: dict[str, Callable[["Place", "Conversation | None", "Incoming"], Say | None]] = {}

# Called in no transaction, and perhaps more than once for one merge.
merge_hooks: dict[str, Callable[[Merge], None]] = {}

# Each may add to what a machine is told to keep up.
configurers: dict[str, Callable[["Machine", "wire.Configure"], None]] = {}

platforms: dict[str, Platform] = {}
tools: dict[str, Tool] = {}
relays: dict[str, Relay] = {}
errand_senders: dict[str, ErrandSender] = {}

CHECKS = "checks"
demanders: dict[str, Demander] = {}

EDITORS = "editors"
approvers: dict[str, Approver] = {}
