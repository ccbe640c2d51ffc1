"""The README's Execution Order: which feature comes first, and where a phase ends."""

import re
from collections.abc import Mapping

from plans.engine.markdown import BULLET, plain
from plans.engine.models import Document, Feature, Phase, Problem, Story, Where
from plans.engine.references import mentions

NAME = re.compile(
    r"[\W_]*+(?:\d+[.)] [\W_]*+)?(phase|wave|stage|milestone)[ -]*+(\d{1,4}|[A-Z]|[IVX]+|one|two|"
    r"three|four|five|six)(?![^\W_])",
    re.I,
)
BEFORE_A_REMARK = re.compile(r"\b(?:after|needs|requires|depends on|once|before|blocks)\b", re.I)
ONLY_PHASE = "Phase 1"


def read_phases(
    readme: Document, features: Mapping[str, Feature], stories: Mapping[str, Story]
) -> tuple[list[Phase], list[Problem]]:
    """With no phase named, the whole plan is one."""
    starts: dict[str, Where] = {}
    placed: dict[str, str] = {}
    problems = []
    phase = ""
    titles = {feature.title.casefold(): feature.id for feature in features.values()}
    for line in readme.section("order"):
        where = Where(readme.file, line.number)
        if named := NAME.match(line.text):
            phase = f"{named[1].capitalize()} {named[2].lstrip('0') or '0'}"
            starts.setdefault(phase, where)
        text = line.text[named.end() :] if named else BULLET.sub("", line.text, 1)
        found = mentions(text, readme.file, "", stories)
        remark = BEFORE_A_REMARK.search(text, found[0].end) if found else None
        ids = [name for m in found if not remark or m.start < remark.start() for name in m.ids]
        if not ids:
            words = (w.strip(" .*`").casefold() for w in re.split(r"[,:;—]| and ", plain(text)))
            ids = [titles[word] for word in words if word in titles]
        for name in ids:
            feature = name.partition(".")[0]
            if feature not in features:
                problems.append(Problem(where, f"The plan has no feature {feature}."))
            elif not placed.get(feature):
                placed[feature] = phase
    first = next(iter(starts), ONLY_PHASE)
    members: dict[str, list[str]] = {name: [] for name in starts or [first]}
    for feature, name in placed.items():
        members[name or first].append(feature)
    phase = first
    for feature in features:  # One that is left out goes with the one numbered before it.
        if feature in placed:
            phase = placed[feature] or first
        else:
            members[phase].append(feature)
    return [
        Phase(name, tuple(ids), starts.get(name, readme.where))
        for name, ids in members.items()
        if ids
    ], problems
