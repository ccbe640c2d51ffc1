"""What a daemon reports about a session. All of it is masked before it is spooled."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from daemon.wire.basics import (
    Layer,
    Outcome,
)
from daemon.wire.checks import ScriptRan, Verdict
from daemon.wire.plans import Trial
from daemon.wire.pools import Unpushed
from daemon.wire.skills import SkillOpened
from daemon.wire.values import Count, Id, Inline, Label


class Accepted(BaseModel):
    kind: Literal["accepted"] = "accepted"


class Prompted(BaseModel):
    """Exactly what the runtime was told; `text` may repeat within a turn, after a denial."""

    kind: Literal["prompted"] = "prompted"
    briefing: str = ""
    text: str


class Text(BaseModel):
    kind: Literal["text"] = "text"
    text: Inline


class Thought(BaseModel):
    kind: Literal["thought"] = "thought"
    text: Inline


class FileDiff(BaseModel):
    path: Label
    patch: str  # Unified hunks, without the file header.
    added: Count = 0
    removed: Count = 0
    truncated: bool = False


class Tool(BaseModel):
    """A tool call's whole state so far; it replaces the last report with this id in the turn."""

    kind: Literal["tool"] = "tool"
    id: Label
    title: Label
    tool_kind: Label = "other"  # ACP's: read, edit, execute, ...
    status: Literal["pending", "in_progress", "completed", "failed"] = "pending"
    input: Inline = ""
    output: Inline = ""
    diffs: list[FileDiff] = []
    file: Id | None = None  # The whole of it, if anything above was cut.
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)


class PlanEntry(BaseModel):
    text: Label
    status: Literal["pending", "in_progress", "completed"]


class Plan(BaseModel):
    kind: Literal["plan"] = "plan"
    entries: list[PlanEntry]


class Usage(BaseModel):
    """What was used since the last such report, never a running total."""

    kind: Literal["usage"] = "usage"
    input_tokens: Count = 0  # Cached ones included.
    output_tokens: Count = 0
    cost: float = Field(0, ge=0, le=1e9)  # US dollars.


class Notice(BaseModel):
    kind: Literal["notice"] = "notice"
    text: Inline
    level: Literal["info", "warning"] = "info"


class FilePart(BaseModel):
    """Parts come in order, and before any report that names the file."""

    kind: Literal["file_part"] = "file_part"
    file: Id
    name: Label
    # "output" is shown as a file that the agent made; "content" backs a cut tool or operation.
    purpose: Literal["output", "content"]
    data: str  # Base64, of at most 256 KiB.
    last: bool


class Operation(BaseModel):
    """What a runtime asks leave to do."""

    title: Label
    tool: Label = ""  # The tool's own name, where the runtime gives one.
    tool_kind: Label = "other"
    # The exact shell command. Empty if there is none, or if it is too long to show inline.
    command: Inline = ""
    # Every path it touches, links resolved: relative inside the worktree, else absolute.
    paths: list[str] = []
    input: Inline = ""  # The arguments that command and diffs do not show.
    diffs: list[FileDiff] = []
    file: Id | None = None  # The whole of it, if anything above was cut.


class PermissionAsked(BaseModel):
    kind: Literal["permission_asked"] = "permission_asked"
    request: Id
    operation: Operation


class PermissionWithdrawn(BaseModel):
    """The runtime gave up waiting although its turn goes on."""

    kind: Literal["permission_withdrawn"] = "permission_withdrawn"
    request: Id


class NothingToDo(BaseModel):
    """The turn's precheck said so. No runtime is started, and the turn ends as done."""

    kind: Literal["nothing_to_do"] = "nothing_to_do"


class Failure(BaseModel):
    layer: Layer
    message: Inline
    advice: Label


class Quota(BaseModel):
    can_reset: bool = True  # A credit balance does not.
    resets_at: float | None = Field(None, ge=0, le=1e10)  # In seconds since the epoch.


class TurnEnded(BaseModel):
    kind: Literal["turn_ended"] = "turn_ended"
    outcome: Outcome
    failure: Failure | None = None  # Given with failed and interrupted.
    quota: Quota | None = None  # If that is why it failed.


class TerminalClosed(BaseModel):
    """Belongs to no turn."""

    kind: Literal["terminal_closed"] = "terminal_closed"


class ErrandEnded(BaseModel):
    """Belongs to no turn."""

    kind: Literal["errand_ended"] = "errand_ended"
    errand: Id
    ok: bool = True
    text: Inline = ""  # For the agent: the result, or why it failed and what to do.
    commit: Annotated[str, Field(pattern=r"^([0-9a-f]{40,64})?$")] = ""
    diffs: list[FileDiff] = []  # The commit against the one that the clone started from.
    omitted: Count = 0  # Files left out of `diffs`.
    verdict: Verdict | None = None  # Of an examination.
    trial: Trial | None = None  # Of `try_group`.


ReportBody = (
    Accepted
    | Prompted
    | Text
    | Thought
    | Tool
    | Plan
    | Usage
    | Notice
    | FilePart
    | PermissionAsked
    | PermissionWithdrawn
    | SkillOpened
    | NothingToDo
    | ScriptRan
    | Unpushed
    | TurnEnded
    | TerminalClosed
    | ErrandEnded
)


class Report(BaseModel):
    number: Count  # 1, 2, 3, ... within one spool.
    session: Id
    turn: Id | None = None
    epoch: Count = 0
    body: Annotated[ReportBody, Field(discriminator="kind")]
