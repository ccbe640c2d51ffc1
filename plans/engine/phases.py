"""The README's Execution Order: which feature comes first, and where a phase ends."""

import re
from collections.abc import Iterator, Mapping

from plans.engine.commands import checks_in
from plans.engine.markdown import BOX, BULLET, plain
from plans.engine.models import Command, Document, Feature, Line, Phase, Problem, Where
from plans.engine.references import Names, mentions

KINDS = "phase|wave|stage|milestone"
NAME = re.compile(
    rf"(?<![^\W_])(?<!after )(?<!needs )(?<!before )(?<!on )({KINDS})[ -]++"
    r"(\d{1,4}|(?-i:[A-Z]|[IVX]+)|one|two|three|four|five|six)(?![^\W_])",
    re.I,
)
TABLE_HEAD = re.compile(rf"\|\W*({KINDS})\W*\|", re.I)
GATE = re.compile(r"\b(?:gate|acceptance|done when|exit criteria)\b", re.I)
BEFORE_A_REMARK = re.compile(r"\b(?:after|needs|requires|depends on|once|before|blocks)\b", re.I)
ONLY_PHASE = "Phase 1"


def read_phases(
    readme: Document, features: Mapping[str, Feature], names: Names
) -> tuple[list[Phase], list[Problem]]:
    """With no phase named, the whole plan is one."""
    lines: dict[str, list[Line]] = {}
    for phase, line in _by_phase(readme.section("order")):
        lines.setdefault(phase, []).append(line)
    opening = lines.pop("", [])
    lines = lines or {ONLY_PHASE: []}
    placed: dict[str, str] = {}
    problems = []
    first = next(iter(lines))
    for phase, own in (*lines.items(), (first, opening)):
        for line in own:
            for feature in _features_in(line.text, readme.file, names):
                if feature in features:
                    placed.setdefault(feature, phase)
                else:
                    where = Where(readme.file, line.number)
                    problems.append(Problem(where, f"The plan has no feature {feature}."))
    members: dict[str, list[str]] = {phase: [] for phase in lines}
    runs: dict[str, list[str]] = {}
    run = members[first]
    for feature in features:  # One that is left out comes straight after the one numbered before.
        if feature in placed:
            run = runs[feature] = []
        run.append(feature)
    for feature, phase in placed.items():
        members[phase] += runs[feature]
    phases: list[Phase] = []
    gate: tuple[Command, ...] = ()
    for phase, own in lines.items():
        gate += _gate(readme, own or opening)
        if members[phase]:
            where = Where(readme.file, own[0].number if own else 1)
            phases.append(Phase(phase, tuple(members[phase]), where, gate))
            gate = ()
    # A phase with no features hands its gate on, or back if it is the last.
    return [*phases[:-1], phases[-1]._replace(gate=phases[-1].gate + gate)], problems


def _by_phase(lines: list[Line]) -> Iterator[tuple[str, Line]]:
    """A line that names several phases is cut into one piece for each."""
    phase = column = ""
    for line in lines:
        text = line.text
        if head := TABLE_HEAD.match(text):
            column = head[1]
        elif column and text.startswith("|"):
            text = re.sub(r"^\|\W*(?=\d)", f"| {column} ", text)
        found = list(NAME.finditer(text))
        if not found:
            yield phase, line
        cuts = [0, *(named.start() for named in found[1:]), len(text)]
        for index, named in enumerate(found):
            phase = f"{named[1].capitalize()} {named[2].lstrip('0') or '0'}"
            yield phase, line._replace(text=text[cuts[index] : cuts[index + 1]])


def _features_in(text: str, file: str, names: Names) -> list[str]:
    found = mentions(text, file, "", names)
    remark = BEFORE_A_REMARK.search(text, found[0].end) if found else None
    ids = [name for m in found if not remark or m.start < remark.start() for name in m.ids]
    if not ids:
        bullet = BULLET.match(text)
        cells = re.split(r"[,:;—|]| and ", plain(text[bullet.end() if bullet else 0 :]))
        ids = [names.titles.get(cell.strip(" .*`").casefold(), "") for cell in cells]
    return [name.partition(".")[0] for name in ids if name]


def _gate(readme: Document, lines: list[Line]) -> tuple[Command, ...]:
    """Checkboxes, and all from the word "gate" on. Other backticks only describe the work."""
    start = next((n for n, line in enumerate(lines) if GATE.search(line.text)), len(lines))
    boxes = [line for line in lines[:start] if BOX.search(line.text[:12])]
    return tuple(c for check in checks_in(readme, boxes + lines[start:]) for c in check.commands)
