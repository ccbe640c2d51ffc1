"""A parsed plan. Paths of the plan's own files are relative to its folder."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Files = Mapping[str, bytes | str]
# The bytes in a target file, by its path in the repository; None if there is no such file yet.
SizeOf = Callable[[str], int | None]


class Where(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Problem(NamedTuple):
    """Something wrong that does not stop the plan from being read."""

    where: Where
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"


class Command(NamedTuple):
    """For `sh -c`, in the repository's root. It passes if it exits 0."""

    text: str
    where: Where
    owner: str  # The id of the task, story or feature that gives it, or "plan".


class Check(NamedTuple):
    """One acceptance criterion, or one item of a task's Verification."""

    text: str
    where: Where
    ticked: bool
    commands: tuple[Command, ...]
    not_commands: tuple[str, ...]  # What else it has in backticks.


class Target(NamedTuple):
    path: str
    where: Where


class Reference(NamedTuple):
    """A dependency as it is written."""

    id: str  # Of a story or a feature, which may not exist; "" if the text names neither.
    text: str
    where: Where
    kind: str  # "declared" under Dependencies, or said in the "context".


class Line(NamedTuple):
    number: int
    text: str
    section: str  # One of `markdown.SECTIONS`' values, or "".
    fence: str | None  # The language of the code block that it is in; "" if that names none.
    heading: int = 0  # The level, if it is a heading. Its text is then the title alone.


@dataclass(kw_only=True)
class Document:
    id: str
    title: str
    file: str
    text: str = field(repr=False)
    lines: list[Line] = field(repr=False)  # Without comments, fence marks and blank prose.
    sections: dict[str, int]  # The line of each known section's heading.
    checks: list[Check] = field(default_factory=list)
    slug: str = ""

    @property
    def where(self) -> Where:
        return Where(self.file, 1)

    @property
    def commands(self) -> list[Command]:
        return [command for check in self.checks for command in check.commands]

    def section(self, name: str) -> list[Line]:
        return [line for line in self.lines if line.section == name]

    def prose(self, name: str) -> str:
        return "\n".join(line.text for line in self.section(name))


@dataclass(kw_only=True)
class Task(Document):
    """`F01.S02.T03`. Its checks are its Verification."""

    targets: list[Target] = field(default_factory=list)


@dataclass(kw_only=True)
class Story(Document):
    """`F01.S02`. Its checks are its Acceptance Criteria."""

    feature: str
    tasks: list[Task] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)

    @property
    def targets(self) -> list[Target]:
        return [target for task in self.tasks for target in task.targets]


@dataclass(kw_only=True)
class Feature(Document):
    """`F01`. Its checks are its Acceptance Criteria."""

    stories: list[Story] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)  # They hold for all its stories.

    def documents(self) -> Iterator[Document]:
        yield self
        for story in self.stories:
            yield story
            yield from story.tasks


class Phase(NamedTuple):
    name: str
    features: tuple[str, ...]
    where: Where
    gate: tuple[Command, ...]


@dataclass(kw_only=True)
class Plan:
    readme: Document  # Its checks are the gate of the whole plan.
    features: dict[str, Feature]  # By id, in order of number. So are the stories.
    stories: dict[str, Story]
    phases: list[Phase]  # At least one. Each feature is in exactly one, in its order of execution.
    problems: list[Problem]
    digest: str  # Of what the plan says. Line ends, encodings and ticks in boxes do not change it.

    @property
    def title(self) -> str:
        return self.readme.title

    @property
    def goal(self) -> str:
        return self.readme.prose("goal")

    @property
    def tasks(self) -> list[Task]:
        return [task for story in self.stories.values() for task in story.tasks]

    @property
    def target_paths(self) -> list[str]:
        """All that a `SizeOf` will be asked about."""
        return sorted({target.path for task in self.tasks for target in task.targets})

    def documents(self) -> Iterator[Document]:
        yield self.readme
        for feature in self.features.values():
            yield from feature.documents()
