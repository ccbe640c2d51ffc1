"""Whether two proposals ask for the same thing. It goes by words, so it needs no model."""

import re
from dataclasses import dataclass
from functools import cache

from core.matching import terms
from core.words import tokens

ALIKE_TITLES, ALIKE_TASKS = 0.6, 0.7
# Words that agents swap when they say the same again. Each line counts as its first.
SYNONYMS = (
    "update refresh revise amend adjust sync align edit modify change rewrite correct fix repair",
    "add write create include introduce draft put",
    "remove delete drop",
    "upgrade bump",
    "doc docs document documentation",
    "repository repo",
    "configuration config",
    "stale outdated obsolete",
)
FILLER = frozenset({"please", "again", "kindly", "really", "now", "just", "still"})


@cache
def usual_stems() -> dict[str, str]:
    lines = [[terms.stem(word) for word in line.split()] for line in SYNONYMS]
    return {stem: line[0] for line in lines for stem in line}


def words_of(text: str) -> set[str]:
    every = tokens(text)
    telling = [word for word in every if word not in terms.ENGLISH and word not in FILLER]
    return {usual_stems().get(stem, stem) for stem in map(terms.stem, telling or every)}


@dataclass(frozen=True)
class Wording:
    title: set[str]
    task: set[str]
    numbers: set[str]  # Those of its title, and the issues and pull requests that its task names.

    @classmethod
    def of(cls, title: str, task: str) -> "Wording":
        numbers = re.findall(r"\d+(?:\.\d+)*", title) + re.findall(r"#(\d+)", task)
        return cls(words_of(title) or {title}, words_of(task) or {task}, set(numbers))

    def has_subject_beyond(self, other: "Wording") -> bool:
        """A word that matters enough to be in both title and task, and that the other lacks."""
        return bool((self.title & self.task) - other.title - other.task)

    def repeats(self, other: "Wording") -> bool:
        if self.numbers - other.numbers and other.numbers - self.numbers:
            return False
        if self.has_subject_beyond(other) and other.has_subject_beyond(self):
            return False
        return (
            overlap(self.title, other.title) >= ALIKE_TITLES
            or overlap(self.task, other.task) >= ALIKE_TASKS
        )


def overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other)
