"""Checked results: what a machine is asked to examine, and what it finds."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from daemon.wire.values import Attachment, Inline, Label

MAX_RESULT_BYTES = 1024 * 1024
MAX_SCRIPT_CHARS = 100_000
MAX_FAULTS = 200

Json = Annotated[str, Field(max_length=MAX_RESULT_BYTES)]
Source = Annotated[str, Field(max_length=MAX_SCRIPT_CHARS)]


class Fault(BaseModel):
    where: Label = Field("", description="Such as a file, row and column.")
    problem: Label


class Standard(BaseModel):
    """What a result must pass, and what it was made from."""

    result_schema: Json
    validator: str = ""
    seconds: float = 60  # For the validator, and for each run of a script.
    task: str = ""
    inputs: list[Attachment] = []


class Examine(BaseModel):
    """It has the `result`, or else the `path` to it in the session's worktree."""

    type: Literal["examine"] = "examine"
    standard: Standard
    result: Json = ""
    path: Label = ""
    script: Source = ""  # Its text if that begins with #!, or else its path.
    needs_input: bool = False  # A script that gives the result without any has only copied it.
    has_faults: bool = False  # The agent found some in the input, so its script must too.


class KeptScript(BaseModel):
    """Runs before the turn's runtime, which is started only if the script's result fails."""

    standard: Standard
    text: Source


class Verdict(BaseModel):
    # Broken is the validator's fault, or the machine's, and says nothing of the result.
    state: Literal["passed", "rejected", "broken"]
    problems: Inline = ""
    result: Json = ""  # If it passed.
    input_faults: Annotated[list[Fault], Field(max_length=MAX_FAULTS)] = []
    script: Source = ""  # If it has reproduced the result.
    script_problem: Inline = ""  # Or why it has not.


class ScriptRan(BaseModel):
    kind: Literal["script_ran"] = "script_ran"
    verdict: Verdict
