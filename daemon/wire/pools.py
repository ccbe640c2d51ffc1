"""What only a pool's machines say: enrolling with a pool token, unpushed work, and leaving."""

from typing import Literal

from pydantic import BaseModel, Field

from daemon.wire.values import Inline, Label

TOKEN_PREFIX = "acp"

# Each is a POST. The first carries the pool's token, the others the machine's own.
ENROL_PATH = "/daemon/pool/enrol"
LEAVING_PATH = "/daemon/pool/leaving"
PATCH_PATH = "/daemon/pool/patch/"  # Followed by a session's id.
LEFT_PATH = "/daemon/pool/left"
MAX_PATCH_BYTES = 5 * 1024 * 1024
# Begins a line of `Unpushed.text` that is about a clone beside the session's own worktree.
ADDED_CLONE = "in the clone "


class Enrol(BaseModel):
    """The daemon chooses its own token, so that asking twice makes one machine."""

    token: str = Field(pattern=r"^acm_[0-9a-f]{64}$", repr=False)
    host: Label
    # It has just been refused. It may come back if it expired, but not if a person removed it.
    is_return: bool = False


class Enrolled(BaseModel):
    problem: str = ""
    is_changed: bool = False  # Whether a machine was added, or brought back.


class Unpushed(BaseModel):
    """Precedes the end of each turn that has a `stay`. A line for each clone that holds any."""

    kind: Literal["unpushed"] = "unpushed"
    text: Inline
