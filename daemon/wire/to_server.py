"""The frames that a daemon sends."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from daemon.wire import upgrades
from daemon.wire.basics import (
    OLDEST_PROTOCOL,
)
from daemon.wire.desktops import DesktopStatus
from daemon.wire.reports import (
    FileDiff,
    Report,
)
from daemon.wire.values import Count, Id, Inline, Label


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
