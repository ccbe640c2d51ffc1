"""Work on a session's repositories and results, which belongs to no turn."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from daemon.wire.checks import Examine
from daemon.wire.plans import TryGroup
from daemon.wire.specs import RepositorySpec, SessionSpec
from daemon.wire.values import Id, Inline, Label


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
