"""All that is known about one story or feature, for its drawer and for the API."""

from dataclasses import dataclass

from core.errors import NotFound
from plans.engine.fit import Cell
from plans.engine.gaps import Gap
from plans.engine.graph import Edge
from plans.engine.models import Feature, Story
from plans.engine.priorities import Priority
from plans.reading import Reading


@dataclass
class Subject:
    document: Story | Feature
    priority: Priority | None
    is_critical: bool
    tokens: int
    needs: list[Edge]
    needed_by: list[str]
    targets: dict[str, int | None]
    gaps: list[Gap]
    cells: list[Cell]


def subject(reading: Reading, name: str) -> Subject:
    graph, analysis, document = reading.graph, reading.analysis, reading.documents.get(name)
    if not isinstance(document, Story | Feature):
        raise NotFound("The plan has no such story or feature.")
    story = document if isinstance(document, Story) else None
    waiting = [*graph.blocks[name], *graph.blocks.get(story.feature, ())] if story else []
    return Subject(
        document=document,
        priority=reading.priorities.get(name),
        is_critical=name in graph.critical_path,
        tokens=analysis.tokens[name],
        needs=graph.edges_into(name) if story else [],
        needed_by=sorted(set(waiting) & graph.plan.stories.keys()),
        targets={path: reading.size_of(path) for path, _ in (story.targets if story else ())},
        gaps=[gap for gap in analysis.punch_list if f"{gap.subject}.".startswith(f"{name}.")],
        cells=[cell for cell in analysis.scoreboard if cell.feature == name],
    )


def text_of(texts: dict[str, str], name: str) -> str:
    if name not in texts:
        raise NotFound("The plan has no such file.")
    return texts[name]
