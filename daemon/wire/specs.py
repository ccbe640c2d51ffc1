"""What a turn runs with."""

from typing import Literal

from pydantic import BaseModel, Field

from daemon.wire.skills import Bundle
from daemon.wire.values import Count, Id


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
