"""What an apply reports. Nothing here imports Django."""

from typing import Literal

from pydantic import BaseModel, Field


class Change(BaseModel):
    verb: Literal["add", "change"]
    what: str = Field(description="Such as `agent docs`.")
    diff: list[str] = Field([], description="Lines of YAML, each after `+`, `-` or a space.")

    def __str__(self) -> str:
        return f"{self.verb} {self.what}"


class NewSecret(BaseModel):
    """Made by this apply, and shown only once."""

    what: str
    value: str
    url: str = ""


class Outcome(BaseModel):
    changes: list[Change]
    notes: list[str] = Field(description="What is left for a person to do, such as secrets to set.")
    secrets: list[NewSecret] = Field(description="Shown only this once. None in a dry run.")
    dry_run: bool
