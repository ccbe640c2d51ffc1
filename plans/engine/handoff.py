"""What a group came to, for the person who decides and for the session that follows."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from plans.engine.groups import Group, commands_for
from plans.engine.targets import covers

PASS, FAIL, NO_GATE = "PASS", "FAIL", "no gate"
NOT_PASSED = "NOT PASSED: the work has ended, but the group is not done."
FILES_SHOWN = 50


class Result(NamedTuple):
    command: str
    exit_code: int | None  # None if it was not run.

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


class Landed(NamedTuple):
    feature: str  # "" for the files that no feature of the group names.
    title: str
    files: tuple[str, ...]


@dataclass(frozen=True)
class Handoff:
    number: int
    title: str
    landed: tuple[Landed, ...]
    tests: tuple[Result, ...]
    gate: tuple[Result, ...]
    testing: str
    unchecked: int
    next_number: int | None  # None when the plan is finished; this group's own if it failed.
    next_title: str
    plan_path: str

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.tests + self.gate)

    @property
    def acceptance(self) -> str:
        return FAIL if not self.passed else PASS if self.gate else NO_GATE

    @property
    def text(self) -> str:
        following, resume = "nothing. The plan is finished.", "there is nothing left to do."
        if self.next_number is not None:
            following = f"GROUP {self.next_number} — {self.next_title}"
            if not self.passed:
                following += " (again: it has not passed, so the plan does not advance)"
            prompt = resume_prompt(self.next_number, self.plan_path)
            resume = f"start a fresh session with this prompt:\n\n    {prompt}"
        # Other tools know a handoff by this line, whatever its outcome.
        opening = f"GROUP {self.number} COMPLETE — {self.title}"
        parts = [
            opening if self.passed else f"{opening}\n{NOT_PASSED}",
            "\n".join(["Landed:", *(line for item in self.landed for line in _landed(item))]),
            "\n".join([f"Tests: {self.tests_summary}", *self._listed(self.tests)]),
            "\n".join([f"Acceptance: {self.acceptance_summary}", *self._listed(self.gate)]),
            f"Next: {following}",
            f"To resume: {resume}",
        ]
        return "\n\n".join(parts) + "\n"

    @property
    def tests_summary(self) -> str:
        if self.testing == "implement-only":
            return "not run (implement-only)"
        return _score(self.tests) if self.tests else "none run (the tasks give no command)"

    @property
    def acceptance_summary(self) -> str:
        if self.testing == "implement-only":
            return f"{NO_GATE} (implement-only)"
        notes = [f"gate commands: {_score(self.gate)}"] if self.gate else []
        if not all(result.passed for result in self.tests):
            notes.insert(0, "the tests did not pass")
        if self.unchecked:
            notes.append(f"criteria with no command, not checked: {self.unchecked}")
        return f"{self.acceptance} ({'; '.join(notes)})" if notes else self.acceptance

    def _listed(self, results: Sequence[Result]) -> list[str]:
        words = {None: "not run", 0: "ok"}
        return [
            f"- {words.get(code, f'exit {code}')}: " + command.replace("\n", "\n    ")
            for command, code in results
            if code != 0 or self.testing == "granular"
        ]


def make_handoff(
    group: Group,
    following: Group | None,
    *,
    plan_path: str,
    testing: str,
    changed: Iterable[str],
    results: Iterable[Result],
) -> Handoff:
    """`changed` is what Git says. A command of the group that has no result counts as not run."""
    codes = dict(results)
    tests, gate = (
        tuple(Result(command.text, codes.get(command.text)) for command in commands)
        for commands in commands_for(group, testing)
    )
    if not all(result.passed for result in tests + gate):
        following = group
    return Handoff(
        number=group.number,
        title=group.title,
        landed=landed_by_feature(group, changed),
        tests=tests,
        gate=gate,
        testing=testing,
        unchecked=group.unchecked,
        next_number=following.number if following else None,
        next_title=following.title if following else "",
        plan_path=plan_path,
    )


def landed_by_feature(group: Group, changed: Iterable[str]) -> tuple[Landed, ...]:
    files = sorted({path for path in changed if ".ai-harness" not in path.split("/")})
    alone = len(group.parts) == 1
    landed = [
        Landed(
            part.feature,
            part.title if part.whole else f"{part.title} ({', '.join(part.stories)})",
            tuple(f for f in files if alone or any(covers(target, f) for target in part.targets)),
        )
        for part in group.parts
    ]
    others = tuple(sorted(set(files).difference(*(item.files for item in landed))))
    return (*landed, Landed("", "Other files", others)) if others else tuple(landed)


def resume_prompt(number: int, plan_path: str) -> str:
    plan = plan_path.rstrip("/") or plan_path
    return f"implement group {number} of {plan} per {plan}/.ai-harness/session-plan.md"


def handoff_data(handoff: Handoff) -> dict[str, Any]:
    """For JSON. `handoff_from` reads it back."""
    rows = {
        key: [row._asdict() for row in getattr(handoff, key)] for key in ("landed", "tests", "gate")
    }
    return asdict(handoff) | rows | {"acceptance": handoff.acceptance}


def handoff_from(data: dict[str, Any]) -> Handoff:
    fields = {key: value for key, value in data.items() if key != "acceptance"}
    fields["landed"] = tuple(
        Landed(row["feature"], row["title"], tuple(row["files"])) for row in data["landed"]
    )
    for key in ("tests", "gate"):
        fields[key] = tuple(Result(**row) for row in data[key])
    return Handoff(**fields)


def _landed(item: Landed) -> list[str]:
    count = {0: "no files changed", 1: "1 file"}.get(len(item.files), f"{len(item.files)} files")
    name = f"{item.feature}: {item.title}" if item.feature else item.title
    lines = [f"- {name} — {count}", *(f"  • {path}" for path in item.files[:FILES_SHOWN])]
    if len(item.files) > FILES_SHOWN:
        lines.append(f"  • and {len(item.files) - FILES_SHOWN} more")
    return lines


def _score(results: Sequence[Result]) -> str:
    score = f"{sum(result.passed for result in results)}/{len(results)} passed"
    skipped = sum(result.exit_code is None for result in results)
    return f"{score}, {skipped} not run" if skipped else score
