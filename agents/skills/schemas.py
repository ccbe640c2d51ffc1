"""The bodies and answers of the API for skills."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from agents.skills.engine.catalogue import Problem
from agents.skills.engine.evals import Failure, Score
from agents.skills.models import Library
from core.api import Body
from daemon.wire import FileDiff
from orgs.grants import Holders


class LibraryFields(Body):
    name: str = ""
    description: str = ""
    repository: str = Field("", description="A registered repository's name, or a URL.")
    machine: str = Field("", description="The one that fetches. By default `local`, if you may.")
    branch: str = Field("", description="Empty means the repository's base branch.")
    folder: str = ""
    sync_minutes: int = Field(15, description="0 syncs only by webhook and by hand.")
    hold_worse: bool = Field(False, description="Hold a version that fails a case which passed.")
    see: Holders = Field(Holders(), description="By default everyone. They may enable it.")
    edit: Holders = Holders()


class LibraryChange(LibraryFields):
    token: str = Field("", description="The access token of a private https URL. Write-only.")


class NewLibrary(LibraryChange):
    name: str
    kind: Literal["git", "archive", "console", "bundled"] | None = Field(
        None, description="By default `git` with a repository, and else `console`."
    )


class LibraryOut(LibraryFields):
    kind: Library.Kind
    version: int | None = Field(description="The one that agents get.")
    pinned: bool
    held: int | None = Field(description="The newest version, if it is held.")
    sync_step: str = Field(description="Empty, or queued, fetching, reading or testing.")
    sync_error: str
    synced_at: datetime | None
    commit: str


class Choice(Body):
    version: int | None = Field(None, ge=1, description="Rolls back, or releases a held one.")
    pinned: bool | None = None


class Webhook(BaseModel):
    url: str
    secret: str


class VersionOut(BaseModel):
    number: int
    digest: str
    commit: str
    note: str
    author: str
    skill_count: int
    score: Score | None
    broken_cases: list[Failure] = Field(description="Those that the version then in use passed.")
    held: bool
    created_at: datetime


class Diff(BaseModel):
    skills: dict[str, list[str]] = Field(description="Names that were added, changed and removed.")
    files: list[FileDiff]
    omitted: int


class SkillChange(Body):
    phrases: list[str] = Field([], description="Added to its own triggers.")
    priority: int = Field(0, description="From -2 to 2.")


class SkillOut(SkillChange):
    name: str
    title: str = Field(description="Its name as its author wrote it.")
    path: str
    description: str
    triggers: list[str]
    broken: str = Field(description="Why no agent is given it, or empty.")


class NewSkill(Body):
    name: str
    description: str
    triggers: list[str] = []
    body: str


class FileText(Body):
    text: str


class Task(Body):
    task: str = Field(max_length=2000)


class Found(BaseModel):
    name: str
    section: str | None


class Resolved(BaseModel):
    skills: list[Found]
    confident: bool


class CaseIn(Body):
    intent: str
    expected_skill: str | None


class CaseOut(CaseIn):
    id: int | None = Field(description="Null for one from the library's files.")


class Checked(BaseModel):
    score: Score | None
    problems: list[Problem]
    audited_at: datetime | None


class Enabling(Body):
    every_skill: bool = Field(False, description="Later ones too.")
    skills: list[str] = []


class EnabledOut(Enabling):
    library: str


class AgentSkills(BaseModel):
    items: list[EnabledOut]
    next: None = None
    table: str = Field(description="The routing table that the agent is told.")
    clashes: list[str]
