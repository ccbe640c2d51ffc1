"""The scoreboard: how well each feature meets each expectation, and the lines that show it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from plans.engine.graph import Graph
from plans.engine.markdown import BOX, BULLET, plain
from plans.engine.models import Document, Feature, Line, Where
from plans.engine.settings import Expectation

MET, PARTIAL, MISSING = "met", "partial", "missing"
MAX_EVIDENCE = 3
# Where a plan binds itself. Elsewhere it only talks.
BINDING = ("criteria", "targets", "changes", "verification")
FILLER = re.compile(
    r"(?:a|an|the|is|are|be|has|have|of|for|and|with|to|in|on|all|every|each|must|should|present|"
    r"defined|declared|provided|included|covered|exists?)$"
)
SAME_SUBJECT = {
    "testing": "test",
    "verification": "test",
    "acceptance": "gate",
    "acceptance gate": "gate",
    "documentation": "doc",
}
SYNONYMS = {
    "schema": ("schema", "migration", "data model", "openapi", "protobuf", "create table"),
    "example": ("example", "sample", "fixture", "demo"),
    "doc": ("docs", "documentation", "documented", "readme"),
}


class Evidence(NamedTuple):
    where: Where
    text: str


class Cell(NamedTuple):
    expectation: str
    feature: str
    status: str
    note: str
    evidence: tuple[Evidence, ...]  # For what is lacking: where it belongs.


Verdict = tuple[str, str, Sequence[Evidence]]


def scoreboard(graph: Graph, expectations: Sequence[Expectation]) -> list[Cell]:
    """Row by row: an expectation, for each feature."""
    cells = []
    for expectation in expectations:
        judge = _judge_for(expectation, graph)
        for feature in graph.plan.features.values():
            status, note, evidence = judge(feature)
            shown = tuple(evidence[:MAX_EVIDENCE]) or (_place(feature, "criteria"),)
            cells.append(Cell(expectation.name, feature.id, status, note, shown))
    return cells


def subject_of(name: str) -> str:
    """So that `tests-present`, `Testing` and `has_tests` are one."""
    words = re.findall(r"[^\W_]+", name.lower())
    subject = " ".join(_singular(word) for word in words if not FILLER.match(word))
    return SAME_SUBJECT.get(subject, subject)


def quoted(document: Document, line: Line) -> Evidence:
    text = line.text
    if bullet := BULLET.match(text):
        text = text[(BOX.match(text, bullet.end()) or bullet).end() :]
    return Evidence(Where(document.file, line.number), plain(text, 160))


def _judge_for(expectation: Expectation, graph: Graph) -> Callable[[Feature], Verdict]:
    subject = subject_of(expectation.name)
    if expectation.keywords:
        return partial(_mentioned, [_any_of(expectation.keywords)])
    if subject == "test":
        return _tests
    if subject == "gate":
        return _gate
    if subject == "dependency":
        return partial(_dependencies, graph)
    words = subject.split() or [expectation.name]
    return partial(_mentioned, [_any_of(SYNONYMS.get(word, (word,))) for word in words])


def _singular(word: str) -> str:
    return re.sub(r"(?<=\w[^su])s$", "", re.sub(r"(?<=\w\w)ies$", "y", word))


def _any_of(phrases: Sequence[str]) -> re.Pattern[str]:
    """For lower-case text: whole words, singular or plural, whatever joins them."""
    options = []
    for phrase in phrases:
        body = r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", phrase.lower())))
        body = f"{body[:-1]}(?:y|ie)" if body.endswith("y") else body
        # The start of the word is checked last, which lets the search skip ahead by letters.
        options.append(f"{body[0]}(?<![a-z].){body[1:]}" if body[0].isalpha() else body)
    return re.compile(rf"(?:{'|'.join(options)})(?:e?s|ed|ing)?(?![a-z])")


def _mentioned(patterns: list[re.Pattern[str]], feature: Feature) -> Verdict:
    talk: list[Evidence] = []

    def binding() -> Iterator[Evidence]:
        for document in feature.documents():
            if not patterns[0].search(document.text.lower()):
                continue
            for line in document.lines:
                text = line.text.lower().replace("for example", "").replace("example.com", "")
                if all(pattern.search(text) for pattern in patterns):
                    if line.section in BINDING:
                        yield quoted(document, line)
                    elif len(talk) < MAX_EVIDENCE:
                        talk.append(quoted(document, line))

    if evidence := list(islice(binding(), MAX_EVIDENCE)):
        return MET, "A criterion or a task provides for it.", evidence
    if talk:
        return PARTIAL, "It is mentioned, but in no criterion and in no task's work.", talk
    return MISSING, "Nothing in the feature, its stories or its tasks mentions it.", []


def _tests(feature: Feature) -> Verdict:
    untested = [s for s in feature.stories if not any(task.commands for task in s.tasks)]
    tasks = [task for story in feature.stories for task in story.tasks]
    commands = [command for task in tasks for command in task.commands]
    if commands and not untested:
        shown = [Evidence(c.where, plain(c.text, 160)) for c in commands[:MAX_EVIDENCE]]
        return MET, "Every story has a task with a command to verify it.", shown
    places = [
        _place(story.tasks[0], "verification") if story.tasks else _place(story, "tasks")
        for story in untested[:MAX_EVIDENCE]
    ]
    if commands:
        return PARTIAL, f"No command verifies {_some(untested)}.", places
    if any(task.checks for task in tasks):
        return PARTIAL, "Verification is described, but gives no command to run.", places
    return MISSING, "No task has a Verification.", places


def _gate(feature: Feature) -> Verdict:
    documents = [feature, *feature.stories]
    if commands := [command for document in documents for command in document.commands]:
        shown = [Evidence(c.where, plain(c.text, 160)) for c in commands[:MAX_EVIDENCE]]
        return MET, "Its acceptance criteria give a command to run.", shown
    if checks := [check for document in documents for check in document.checks]:
        shown = [Evidence(c.where, plain(c.text, 160)) for c in checks[:MAX_EVIDENCE]]
        return PARTIAL, "It has acceptance criteria, but none gives a command to run.", shown
    return MISSING, "It has no acceptance criteria.", []


def _dependencies(graph: Graph, feature: Feature) -> Verdict:
    broken = [p for d in (feature, *feature.stories) for p in graph.dangling.get(d.id, ())]
    silent = [story for story in feature.stories if "dependencies" not in story.sections]
    if broken:
        return PARTIAL, "A dependency names nothing.", [Evidence(*problem) for problem in broken]
    places = [_place(story, "dependencies") for story in (silent or feature.stories)[:MAX_EVIDENCE]]
    if len(silent) == len(feature.stories):
        return MISSING, "No story has a Dependencies section.", places
    if silent:
        return PARTIAL, f"There is no Dependencies section in {_some(silent)}.", places
    return MET, "Every story declares what it needs.", places


def _place(document: Document, section: str) -> Evidence:
    """A section's first line, or the file's if it has no such section."""
    if lines := document.section(section):
        return quoted(document, lines[0])
    return Evidence(Where(document.file, document.sections.get(section, 1)), document.title)


def _some(documents: Sequence[Document]) -> str:
    names = ", ".join(document.id for document in documents[:5])
    return f"{names} and {len(documents) - 5} more" if len(documents) > 5 else names
