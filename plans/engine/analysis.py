"""A plan's analysis as data. `bundle` writes it out, and the console draws it."""

import hashlib
from dataclasses import dataclass
from typing import Any

from plans.engine.estimate import merged, story_loads
from plans.engine.findings import Delta, Transition, schema_deltas, transitions
from plans.engine.fit import MET, Cell, scoreboard
from plans.engine.gaps import Gap, punch_list
from plans.engine.graph import Graph
from plans.engine.groups import profile_named
from plans.engine.models import Files, SizeOf, Where
from plans.engine.priorities import TIERS
from plans.engine.settings import read_defaults, read_expectations


@dataclass(frozen=True)
class Analysis:
    id: str  # The same for the same plan and expectations.
    graph: Graph
    expectations: list[str]
    scoreboard: list[Cell]
    punch_list: list[Gap]  # P0 first.
    deltas: list[Delta]
    transitions: list[Transition]
    tokens: dict[str, int]  # Of each story and each feature, in a group of its own.

    @property
    def met(self) -> int:
        return sum(cell.status == MET for cell in self.scoreboard)

    @property
    def counts(self) -> dict[str, int]:
        return {tier: sum(gap.tier == tier for gap in self.punch_list) for tier in TIERS}

    @property
    def rows(self) -> dict[str, list[Cell]]:
        """The scoreboard by expectation, with a cell for each feature."""
        rows: dict[str, list[Cell]] = {name: [] for name in self.expectations}
        for cell in self.scoreboard:
            rows[cell.expectation].append(cell)
        return rows

    @property
    def verdict(self) -> str:
        gaps = ", ".join(f"{count} {tier}" for tier, count in self.counts.items())
        opening = "Mend the P0 gaps first" if self.counts["P0"] else "Ready to slice"
        return f"{opening}: {self.met} of {len(self.scoreboard)} expectations met; gaps: {gaps}."


def analyze(graph: Graph, files: Files, size_of: SizeOf) -> Analysis:
    """A cycle or a story that is too large is a P0 here. Only broken settings raise."""
    plan = graph.plan
    expectations = read_expectations(files)
    cells = scoreboard(graph, expectations)
    loads = story_loads(plan, size_of)
    for name, feature in plan.features.items():
        loads[name] = merged(loads[story.id] for story in feature.stories)
    return Analysis(
        id=hashlib.sha256(f"{plan.digest}{expectations}".encode()).hexdigest()[:12],
        graph=graph,
        expectations=[expectation.name for expectation in expectations],
        scoreboard=cells,
        punch_list=punch_list(graph, cells, loads, profile_named(read_defaults(files).budget)),
        deltas=[d for feature in plan.features.values() for d in schema_deltas(feature, size_of)],
        transitions=[found for document in plan.documents() for found in transitions(document)],
        tokens={name: sum(load.values()) for name, load in loads.items()},
    )


def analysis_data(analysis: Analysis) -> dict[str, Any]:
    """For JSON. Each `where` becomes a `file` and a `line`."""
    return {
        "id": analysis.id,
        "verdict": analysis.verdict,
        "expectations": analysis.expectations,
        "features": list(analysis.graph.plan.features),
        "scoreboard": [
            cell._asdict() | {"evidence": [_row(evidence) for evidence in cell.evidence]}
            for cell in analysis.scoreboard
        ],
        "punchList": [_row(gap) for gap in analysis.punch_list],
        "schemaDeltas": [_row(delta) for delta in analysis.deltas],
        "transitions": [_row(transition) for transition in analysis.transitions],
    }


def _row(record: Any) -> dict[str, Any]:
    fields: dict[str, Any] = record._asdict()
    where: Where = fields.pop("where")
    return fields | where._asdict()
