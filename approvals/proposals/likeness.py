"""Whether two proposals ask for the same thing. It goes by words, so it needs no model."""

import re
from dataclasses import dataclass
from functools import cache

from core.matching import terms
from core.words import tokens

ALIKE_TITLES, ALIKE_TASKS, RELATED_TASKS = 0.6, 0.7, 0.25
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
# A search may pass over these. Here one of them can be the very subject.
FILLER = terms.ENGLISH - {"help", "skill", "us", "user", "users"}
NUMBER = re.compile(r"[a-z]*\d[a-z0-9]*(?:\.\d+)*")
TICKET = re.compile(r"(?:#|/pull/|/issues/)(\d+)")
NEGATION = re.compile(r"\b(?:no|not|never|stop|without)\b|n['\u2019]t\b", re.I)


@cache
def usual_stems() -> dict[str, str]:
    lines = [[terms.stem(word) for word in line.split()] for line in SYNONYMS]
    return {stem: line[0] for line in lines for stem in line}


def words_of(text: str) -> set[str]:
    every = tokens(text)
    telling = {word for word in every if word not in FILLER} or set(every)
    return {usual_stems().get(stem, stem) for stem in map(terms.stem, telling)} or {text}


@dataclass(frozen=True)
class Wording:
    spelling: list[str]  # Of its title.
    title: set[str]
    task: set[str]
    numbers: set[str]  # Those of its title, and the issues and pull requests that its task names.
    is_negative: bool

    @classmethod
    def of(cls, title: str, task: str) -> "Wording":
        numbers = {*NUMBER.findall(title.lower()), *TICKET.findall(task)}
        spelling, is_negative = tokens(title) or [title], bool(NEGATION.search(title))
        return cls(spelling, words_of(title), words_of(task), numbers, is_negative)

    def goes_beyond(self, other: "Wording") -> bool:
        """Its title names something that the other never mentions, and its task says more too."""
        return bool(self.title - other.title - other.task and self.task - other.task)

    def repeats(self, other: "Wording") -> bool:
        """In doubt it does not: a second card costs a click, and a wrong refusal loses the work."""
        if self.numbers - other.numbers and other.numbers - self.numbers:
            return False
        if self.is_negative != other.is_negative and self.task != other.task:
            return False
        if self.goes_beyond(other) and other.goes_beyond(self):
            return False
        is_named_alike = overlap(self.title, other.title) >= ALIKE_TITLES
        enough = RELATED_TASKS if is_named_alike else ALIKE_TASKS
        return self.spelling == other.spelling or overlap(self.task, other.task) >= enough


def overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other)
