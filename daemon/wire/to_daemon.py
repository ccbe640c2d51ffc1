"""The frames that the server sends."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from daemon.wire import desktops, mcp, upgrades
from daemon.wire.checks import KeptScript
from daemon.wire.desktops import DesktopSpec
from daemon.wire.errands import Errand, Examination
from daemon.wire.questions import (
    Request,
)
from daemon.wire.specs import Limits, SessionSpec
from daemon.wire.values import Attachment, Id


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
