"""Every message between a daemon and the server; docs/protocol.md gives the rules.

Unknown fields are ignored, so either side may add one that has a default.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from daemon.wire import desktops, mcp, upgrades
from daemon.wire.checks import Examine as Examine
from daemon.wire.checks import KeptScript, Verdict
from daemon.wire.checks import ScriptRan as ScriptRan
from daemon.wire.desktops import DesktopSpec, DesktopStatus
from daemon.wire.plans import Trial
from daemon.wire.plans import TryGroup as TryGroup
from daemon.wire.pools import Unpushed
from daemon.wire.skills import Bundle, SkillOpened
from daemon.wire.values import MAX_INLINE_CHARS as MAX_INLINE_CHARS
from daemon.wire.values import Attachment as Attachment
from daemon.wire.values import Count, Id, Inline, Label

# The newest and the oldest protocol that this code speaks, as a daemon and as a server.
PROTOCOL = 1
OLDEST_PROTOCOL = 1
SOCKET_PATH = "/daemon/socket"
FILES_PATH = "/daemon/files/"
HEARTBEAT_SECONDS = 5
# The server's MCP endpoint, and the name under which every runtime is given it.
GATEWAY_PATH = "/mcp"
GATEWAY_NAME = "agentconsole"

# In a hello's abilities: the daemon honours a session's `revision` and `is_untrusted`.
REVISIONS = "revisions"
# It honours `is_read_only`.
READ_ONLY = "read_only"
# It knows the errand `commit_file`.
COMMIT_FILE = "commit_file"
# It knows `examination`, and runs a turn's `kept_script`.
CHECKS = "checks"
# It knows the errand `try_group`, and `cancel_errand`.
PLANS = "plans"
# It honours a session's `stay`, and reports `unpushed`.
POOLS = "pools"

MAX_FRAME_BYTES = 8 * 1024 * 1024
MAX_FILE_BYTES = 25 * 1024 * 1024

# What either side shows in a secret's place. Masking anything shorter than the minimum would
# shred ordinary text, and give the secret away by doing so.
MASK = "••••••"
MIN_SECRET_CHARS = 4

# Close codes after which dialling again cannot help.
CLOSE_BAD_TOKEN = 4401
CLOSE_DUPLICATE = 4409
CLOSE_BAD_PROTOCOL = 4426

Layer = Literal["platform", "server", "machine", "runtime", "model", "tool"]
Outcome = Literal["done", "cancelled", "failed", "interrupted"]


# The daemon's data folder, as far as a server that starts a local daemon must know it.

ENROLMENT_FILE = "enrolment.json"
# Held with flock for as long as the daemon runs; holds its process id.
LOCK_FILE = "daemon.lock"


class Enrolment(BaseModel):
    """Read again before every dial, so that a server may come back on another port."""

    server: str
    token: str
    # A local daemon leaves once it is idle and its server has been gone for ten minutes.
    local: bool = False


# What a turn runs with.


class Limits(BaseModel):
    silence_seconds: float = 15 * 60
    cancel_seconds: float = 10
    idle_runtime_seconds: float = 10 * 60
    idle_worktree_seconds: float = 7 * 24 * 3600


class RepositorySpec(BaseModel):
    id: Id
    url: str
    base_branch: str = ""  # Empty means the remote's default branch.
    author_name: str = "agentconsole"
    author_email: str = "agentconsole@localhost"
    credential_kind: Literal["machine", "token", "deploy_key"] = "machine"
    credential: str = Field("", repr=False)
    username: str = "x-access-token"  # Sent with a token.
    setup_command: str = ""
    # In the place of a token: one is asked for with this, each time that it is needed.
    ticket: str = Field("", repr=False)


class Revision(BaseModel):
    """What a session works on instead of the base branch, such as a pull request's head."""

    ref: str
    commit: str = ""  # Empty means whichever the ref names when it is first fetched.
    base_branch: str = ""  # What it is to be compared with.


class SessionSpec(BaseModel):
    id: Id
    runtime: str
    model: str = ""
    mode: str = ""  # Empty means the runtime's asking mode.
    briefing: str = ""
    variables: dict[str, str] = {}
    # The machine's secrets, overridden by the agent's. Set as variables, and masked.
    secrets: dict[str, str] = Field({}, repr=False)
    repository: RepositorySpec | None = None
    branch: str = ""
    # Whether allow rules and hooks in the repository and the owner's HOME apply.
    trust_settings: bool = False
    command: str = ""  # For the script runtime.
    ask_first: bool = False  # For the script runtime.
    # The bearer token for GATEWAY_PATH. The same for every turn of a session on one machine.
    gateway_token: str = Field("", repr=False)
    # Goes up when the gateway may list other tools. A runtime reads them once, so it is restarted.
    tools_revision: Count = 0
    skills: list[Bundle] = []  # No name is in two of them.
    revision: Revision | None = None
    # Its code is an outsider's. It needs the sandbox, and shares no folder with other sessions.
    is_untrusted: bool = False
    # It may only look. It needs the sandbox, in which its worktree cannot be written.
    is_read_only: bool = False
    # Where Git and `gh` in its sandbox get tokens to read with, each as scheme and host.
    token_hosts: list[str] = []
    masked: list[str] = Field([], repr=False)  # Such tokens that it has had.
    # On a pool: how many times it has been placed. Folders from an earlier stay are out of date.
    stay: Count = 0


# Server to daemon.


class Welcome(BaseModel):
    type: Literal["welcome"] = "welcome"
    machine: str
    stored: int  # The last report number of this spool that the server has.
    protocol: int = 1  # The newest that both speak.


class Configure(BaseModel):
    """Follows the welcome, and any change."""

    type: Literal["configure"] = "configure"
    limits: Limits = Limits()
    secrets: dict[str, str] = Field({}, repr=False)  # Probing a runtime may need its key.
    desktops: list[DesktopSpec] = []  # The folder of any other is removed.
    upgrade: upgrades.Order | None = None


class Stored(BaseModel):
    type: Literal["stored"] = "stored"
    number: int


class Refused(BaseModel):
    """A frame or one report could not be read. The socket stays open unless it is then closed."""

    type: Literal["refused"] = "refused"
    reason: str


class Precheck(BaseModel):
    """Runs in the session's sandbox before its runtime starts, and may spare the model."""

    command: str
    variables: dict[str, str] = {}


class RunTurn(BaseModel):
    """Resent until `accepted` is reported. A turn id runs once, whatever its epoch."""

    type: Literal["run_turn"] = "run_turn"
    turn: Id
    epoch: int
    session: SessionSpec
    text: str
    attachments: list[Attachment] = []
    # Whether earlier turns reached the agent. If they did and the runtime has lost them,
    # the stored transcript is fetched as Markdown from FILES_PATH + "history/" + session id.
    has_history: bool = False
    # For a turn that goes on after a quota: its request and its steps. It follows that transcript.
    so_far: str = ""
    precheck: Precheck | None = None
    kept_script: KeptScript | None = None


class CancelTurn(BaseModel):
    """Resent until `received`."""

    type: Literal["cancel_turn"] = "cancel_turn"
    id: Id
    turn: Id


class Decide(BaseModel):
    """Resent until `received`. An allow always becomes the runtime's allow-once option."""

    type: Literal["decide"] = "decide"
    id: Id
    turn: Id
    request: Id
    allow: bool
    reason: str = ""  # Told to the agent after a denial.


class ForgetSession(BaseModel):
    """Resent until `received`. Removes a deleted session's folders, but no unpushed work."""

    type: Literal["forget_session"] = "forget_session"
    id: Id
    session: Id


class CancelErrand(BaseModel):
    """Resent until `received`. An errand that it cuts off reports nothing."""

    type: Literal["cancel_errand"] = "cancel_errand"
    id: Id
    session: Id
    errand: Id


class ShowChanges(BaseModel):
    type: Literal["show_changes"] = "show_changes"
    session: SessionSpec


class PushBranch(BaseModel):
    """Commits what is uncommitted, with this message, and pushes the session's branch."""

    type: Literal["push_branch"] = "push_branch"
    session: SessionSpec
    message: str


class CheckRepository(BaseModel):
    type: Literal["check_repository"] = "check_repository"
    repository: RepositorySpec


class FetchLibrary(BaseModel):
    """The reply's text is the head commit of the repository's base branch.

    Unless that is `known`, the folder's files are first posted, as a tar.gz, to LIBRARY_PATH + id.
    """

    type: Literal["fetch_library"] = "fetch_library"
    id: Id
    repository: RepositorySpec
    folder: Label = ""
    known: Label = ""
    # Then only text is sent, by its path from the repository's top. See plan_files.py.
    is_plan: bool = False


class PushFiles(BaseModel):
    """Commits the files over the base branch's, on a new branch. The reply's text is the commit."""

    type: Literal["push_files"] = "push_files"
    repository: RepositorySpec
    branch: Label
    files: dict[str, str]  # By path.
    message: str


class InstallRuntime(BaseModel):
    """Answered at once; progress and the result show in `status`."""

    type: Literal["install_runtime"] = "install_runtime"
    runtime: str


class ProbeRuntimes(BaseModel):
    """Looks again for runtimes, logins, models and modes. Answered at once, as above."""

    type: Literal["probe_runtimes"] = "probe_runtimes"


class OpenTerminal(BaseModel):
    """Stops the session's runtime. The reply's text is the command to paste."""

    type: Literal["open_terminal"] = "open_terminal"
    session: SessionSpec


class CloseTerminal(BaseModel):
    """Withdraws that command. Fails while the harness is still open in a terminal."""

    type: Literal["close_terminal"] = "close_terminal"
    session_id: Id


Question = (
    ShowChanges
    | PushBranch
    | CheckRepository
    | FetchLibrary
    | PushFiles
    | InstallRuntime
    | ProbeRuntimes
    | OpenTerminal
    | CloseTerminal
    | desktops.Question
)


class Request(BaseModel):
    """Sent once, for a person who is waiting; answered by one `reply`."""

    type: Literal["request"] = "request"
    id: Id
    question: Annotated[Question, Field(discriminator="type")]


class CheckOut(BaseModel):
    """Clones the repository for the session, on its branch. The text says where it is."""

    type: Literal["check_out"] = "check_out"
    name: Label


class Commit(BaseModel):
    """Commits what is uncommitted. The report has the head commit and its changes."""

    type: Literal["commit"] = "commit"
    message: Inline


class CommitFile(BaseModel):
    """Adds a file to the session's own worktree, then does as `commit`. It replaces no file."""

    type: Literal["commit_file"] = "commit_file"
    path: Label
    text: str
    message: Inline


class PushCommit(BaseModel):
    """Pushes just this commit, whatever the worktree holds by now. Never forced."""

    type: Literal["push_commit"] = "push_commit"
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
    branch: Label


Task = CheckOut | Commit | CommitFile | PushCommit | TryGroup


class Errand(BaseModel):
    """Work for a gateway tool, during a turn or between two. Resent until `errand_ended`.

    It does not run twice at once, and running it again after a restart does no harm.
    """

    type: Literal["errand"] = "errand"
    id: Id
    session: SessionSpec
    repository: RepositorySpec  # The session's own, or one that it checks out.
    task: Annotated[Task, Field(discriminator="type")]


class Examination(BaseModel):
    """An errand that needs no repository. Its `errand_ended` has a verdict."""

    type: Literal["examination"] = "examination"
    id: Id
    session: SessionSpec
    task: Examine


ToDaemon = (
    Welcome
    | Configure
    | Stored
    | Refused
    | RunTurn
    | CancelTurn
    | Decide
    | ForgetSession
    | CancelErrand
    | Request
    | Errand
    | Examination
    | desktops.Act
    | desktops.OpenScreen
    | mcp.Ask
    | mcp.Stop
)
TO_DAEMON: TypeAdapter[ToDaemon] = TypeAdapter(Annotated[ToDaemon, Field(discriminator="type")])


# What a daemon reports about a session. All of it is masked before it is spooled.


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


# Daemon to server.


class Hello(BaseModel):
    """The first frame. Nothing else is sent until the welcome."""

    type: Literal["hello"] = "hello"
    # The oldest that it speaks, which is all that a server from before ranges looks at.
    protocol: int = OLDEST_PROTOCOL
    newest_protocol: int | None = None  # Without it, that is the only one.
    version: Label
    host: Label
    platform: Label
    spool: Id  # Made once for a data folder; report numbers count within it.
    # Turn id to epoch, for each turn that is open or has reports still unacknowledged.
    turns: dict[Id, Count] = {}
    abilities: list[Label] = []  # What it does that an older daemon would silently leave undone.


class Choice(BaseModel):
    id: Label
    name: Label


class RuntimeInfo(BaseModel):
    name: Label
    title: Label
    state: Literal["ready", "missing", "installing", "broken"]
    detail: Inline = ""  # Why it is broken, or how its installation stands.
    version: Label = ""
    installable: bool = False
    probing: bool = False
    login: Literal["signed_in", "key", "signed_out", "not_needed", "unknown"] = "unknown"
    login_command: Label = ""
    key_variables: list[Label] = []  # A secret with one of these names stands in for a login.
    models: list[Choice] = []
    modes: list[Choice] = []


class Isolation(BaseModel):
    sandboxed: bool = False
    # Without a sandbox: why, and what the machine's owner can do about it.
    reason: Inline = "This daemon has not said that it has a sandbox."
    file: Label = ""  # Where the owner grants more paths, and which they have granted.
    readable: list[Label] = []
    writable: list[Label] = []


class Status(BaseModel):
    """Sent after the welcome, on any change, and as a heartbeat that renews the turns' leases."""

    type: Literal["status"] = "status"
    load: float = Field(0, ge=0, allow_inf_nan=False)  # One-minute load average.
    cpus: int = Field(1, ge=1, le=100_000)
    memory_used: float = Field(0, ge=0, le=1)
    runtimes: list[RuntimeInfo] = []
    isolation: Isolation = Isolation()
    problems: list[Inline] = []  # Such as a runtimes.toml that cannot be read.
    turns: dict[Id, Count] = {}  # As in the hello.
    desktops: dict[Id, DesktopStatus] = {}
    steps: list[Id] = []  # The actions on desktops whose outcome is still to come.
    code: upgrades.Code = upgrades.Code()


class Reports(BaseModel):
    type: Literal["reports"] = "reports"
    items: list[Report]


class Received(BaseModel):
    type: Literal["received"] = "received"
    id: Id


class Changes(BaseModel):
    """The worktree against the commit it started from, untracked files included."""

    base: str = ""
    files: list[FileDiff] = []
    omitted: int = 0  # Files left out to keep the frame small.
    unpushed: bool = False  # Whether a push would send anything.


class Reply(BaseModel):
    type: Literal["reply"] = "reply"
    id: Id
    ok: bool = True
    text: str = ""  # For the person: the result, or why it failed and what to do.
    changes: Changes | None = None


ToServer = Hello | Status | Reports | Received | Reply
TO_SERVER: TypeAdapter[ToServer] = TypeAdapter(Annotated[ToServer, Field(discriminator="type")])
