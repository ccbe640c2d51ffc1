"""What a daemon is asked for a person who is waiting."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from daemon.wire import desktops
from daemon.wire.specs import RepositorySpec, SessionSpec
from daemon.wire.values import Id, Label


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
