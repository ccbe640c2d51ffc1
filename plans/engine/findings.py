"""What a plan says about the shape of its data, and about states and the moves between them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from plans.engine.fit import quoted
from plans.engine.models import Document, Feature, SizeOf, Task, Where
from plans.engine.targets import leaves_repository

SCHEMA_FILE = re.compile(
    r"schema|migrat|openapi|swagger|(?:^|/)(?:models?|entities)[./]|"
    r"\.(?:sql|proto|graphql|gql|prisma|avsc|xsd)$"
)
SCHEMA_HINTS = ("schema", "migration", "column", "table", "field", "index", "enum", "key", "model")
SCHEMA_WORDS = re.compile(
    r"\b(?:schemas?|migrations?|(?<!\d )columns?|foreign keys?|primary keys?|data model|"
    r"(?:create|alter|drop) (?:table|index))\b|"
    r"` (?:table|field|index|enum|model)s?\b|\b(?:table|field|index|enum|model)s? `|"
    r"\b(?:add|adds|new|remove|removes|rename|renames) (?:\S+ ){0,3}(?:table|field|enum)s?\b"
)
VERBS = {
    "remove": re.compile(r"\b(?:drops?|removes?|deletes?)\b"),
    "change": re.compile(r"\b(?:renames?|changes?|widens?|extends?|alter column|modif\w+)\b"),
    "add": re.compile(r"\b(?:adds?|new|creates?|introduces?|declares?|defines?)\b"),
}
STATE = r"[`\"'*]*+(?:\[\*\]|[^\W\d]\w*+(?>(?:-\w++)*))[`\"'*]*+"
ARROW = r" *+(?:→|⟶|-{1,2}>) *+"
CHAIN = re.compile(rf"(?<![\w./-]){STATE}(?>(?:{ARROW}{STATE}(?![(/]|\.\w))+)")
MOVE = re.compile(
    r"\b(?:moves?|goes|transitions?|changes?|switch(?:es)?|status|state)\b[^.]{0,40}? from "
    r"`([\w -]++)` to `([\w -]++)`"
)
PLAN_ID = re.compile(r"[FST]\d+$|feature$|story$|phase$", re.I)
DIAGRAMS = (None, "", "text", "txt", "mermaid", "dot")


class Delta(NamedTuple):
    owner: str
    change: str  # "add", "change", "remove" or "mention"; for a file, "new file" or "changed file".
    text: str
    where: Where


class Transition(NamedTuple):
    owner: str
    source: str
    target: str
    where: Where


def schema_deltas(feature: Feature, size_of: SizeOf) -> Iterator[Delta]:
    for document in feature.documents():
        for path, where in document.targets if isinstance(document, Task) else ():
            if SCHEMA_FILE.search(path.lower()) and not leaves_repository(path):
                change = "new file" if size_of(path) is None else "changed file"
                yield Delta(document.id, change, path, where)
        lowered = document.text.lower()
        for line in document.lines if any(hint in lowered for hint in SCHEMA_HINTS) else ():
            text = line.text.lower()
            listed = line.section in ("targets", "stories", "tasks", "dependencies", "")
            if not listed and SCHEMA_WORDS.search(text):
                change = next((name for name in VERBS if VERBS[name].search(text)), "mention")
                where, words = quoted(document, line)
                yield Delta(document.id, change, words, where)


def transitions(document: Document) -> Iterator[Transition]:
    if not any(hint in document.text for hint in ("->", "→", "⟶", " from `")):
        return
    for line in document.lines:
        if line.fence in DIAGRAMS and line.section not in ("order", "dependencies", "targets"):
            chains = [re.split(ARROW, chain[0]) for chain in CHAIN.finditer(line.text)]
            for chain in (*chains, *MOVE.findall(line.text)):
                states = [state.strip("`\"'*") for state in chain]
                if not any(map(PLAN_ID.match, states)):
                    where = Where(document.file, line.number)
                    yield from (Transition(document.id, *pair, where) for pair in pairwise(states))
