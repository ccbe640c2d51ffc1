"""A group of a plan: what its machine is asked to try, and what it finds."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from daemon.wire.values import Count, Inline, Label

# In the advice after a push that another has overtaken.
OVERTAKEN = "pushes are never forced"
# In the failure of a trial that would lack the work of earlier groups.
BRANCH_GONE = "The run's branch is gone"
MAX_FILES = 2000
Paths = Annotated[list[Label], Field(max_length=MAX_FILES)]


class Command(BaseModel):
    kind: Literal["setup", "test", "gate"]
    command: str


class TryGroup(BaseModel):
    """Commits the worktree, merges the run's branch into it, and runs the commands on that."""

    type: Literal["try_group"] = "try_group"
    message: Inline
    branch: Label
    landed: Label = ""  # The last commit that the run pushed there.
    commands: list[Command] = []
    seconds: float = 1800  # For each.
    # The agent is to resolve conflicts, so they are left in its worktree.
    is_resolving: bool = False
    conflicts: Paths = []  # Those of the last trial, in which no marker may be left.


class Ran(Command):
    status: int | None  # None if its time ran out.
    output: Inline = ""  # Its end.
    seconds: float = Field(0, ge=0, allow_inf_nan=False)


class Trial(BaseModel):
    """With a `problem` or `conflicts`, no command was run."""

    problem: Inline = ""  # Why the agent's work cannot be committed.
    conflicts: Paths = []
    files: Paths = []  # What it would change on the run's branch.
    omitted: Count = 0
    ran: list[Ran] = []
