"""A group is the work of one agent session. It is plain data, so that a run can keep it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from plans.engine.errors import Misuse
from plans.engine.models import Command, Where


class Profile(NamedTuple):
    name: str
    tokens: int
    min_features: int
    max_features: int


PROFILES = {
    "conservative": Profile("conservative", 120_000, 1, 3),
    "comfortable": Profile("comfortable", 180_000, 2, 4),
    "aggressive": Profile("aggressive", 250_000, 3, 5),
}
HITL_MODES = ("hard", "soft", "phase-only")
TESTING_MODES = ("tests+gate", "implement-only", "granular")
TESTING_ADVICE = {
    "tests+gate": "When you finish, the tests and then the gate are run, and failures come back "
    "to you.",
    "implement-only": "Testing is put off: no test or gate is run after this group.",
    "granular": "Run each story's tests as you finish it, before you start the next. When you "
    "finish, the tests and then the gate are run, and failures come back to you.",
}


@dataclass(frozen=True)
class Part:
    """As much of one feature as is in a group."""

    feature: str
    title: str
    stories: tuple[str, ...]
    targets: tuple[str, ...]
    whole: bool


@dataclass(frozen=True)
class Group:
    number: int
    title: str
    slug: str
    parts: tuple[Part, ...]
    stories: tuple[str, ...]  # In an order in which they can be done.
    tokens: int
    depends_on: tuple[int, ...]  # Always lower numbers.
    phase: str  # As in `phaseAcceptanceGates`: "phase-1".
    ends_phase: bool
    tests: tuple[Command, ...]
    gate: tuple[Command, ...]
    earlier_gate: tuple[Command, ...]  # At a phase's end: that of the groups which it builds on.
    unchecked: int  # Acceptance criteria with no command, which only a person can judge.
    text: str  # All that its agent needs of the plan. See `prompt_for`.

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(part.feature for part in self.parts)

    @property
    def phase_title(self) -> str:
        return self.phase.replace("-", " ").title()

    @property
    def file(self) -> str:
        """Under `.ai-harness/`."""
        return f"groups/{self.number:02}-{self.slug}.md"


def profile_named(name: str) -> Profile:
    if name not in PROFILES:
        raise Misuse(f"There is no budget {name!r}. Choose from {', '.join(PROFILES)}.")
    return PROFILES[name]


def commands_for(group: Group, testing: str) -> tuple[tuple[Command, ...], tuple[Command, ...]]:
    """The tests and the gate that this testing mode runs after the group."""
    if testing == "implement-only":
        return (), ()
    return group.tests, group.gate + (group.earlier_gate if testing == "granular" else ())


def prompt_for(group: Group, testing: str) -> str:
    return f"{group.text}\n{TESTING_ADVICE[testing]}\n"


def pauses_after(group: Group, groups: Sequence[Group], hitl: str) -> bool:
    """Whether a person decides before the run goes on. After the last group nothing is left."""
    return group.number < len(groups) and (hitl != "phase-only" or group.ends_phase)


def group_data(group: Group) -> dict[str, Any]:
    """For JSON. `group_from` reads it back."""
    return vars(group) | {"parts": [dict(vars(part)) for part in group.parts]}


def group_from(data: dict[str, Any]) -> Group:
    fields = _with_tuples(data)
    fields["parts"] = tuple(Part(**_with_tuples(part)) for part in data["parts"])
    for key in ("tests", "gate", "earlier_gate"):
        fields[key] = tuple(Command(text, Where(*at), owner) for text, at, owner in data[key])
    return Group(**fields)


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
