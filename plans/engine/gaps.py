"""The punch list: what to mend in a plan before an agent is set to it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from plans.engine.estimate import Load, too_large
from plans.engine.fit import MET, MISSING, Cell, subject_of
from plans.engine.graph import Graph
from plans.engine.groups import PROFILES, Profile
from plans.engine.markdown import CODE, code, plain
from plans.engine.models import Document, Story, Where
from plans.engine.packing import story_phases

UNDECIDED = re.compile(r"\b(?:TBD|TODO|FIXME)\b|\?\?\?")

# The tier of a feature that wholly lacks it, and what to do. Not every feature has data or a use
# to show, but work that nothing checks can go wrong unseen.
ADVICE = {
    "test": ("P1", "Give each story a task with a command under Verification."),
    "gate": ("P1", "Put a command in backticks under Acceptance Criteria."),
    "dependency": ("P2", "List what each story needs under Dependencies, or write None."),
    "schema": ("P2", "If it changes the shape of data, say how in a task."),
    "example": ("P2", "If it has a use to show, ask for an example in a criterion."),
}
OTHER_ADVICE = ("P1", "Ask for it in an acceptance criterion or a task.")


class Gap(NamedTuple):
    tier: str
    subject: str  # The id of a task, a story or a feature, or "plan".
    message: str
    fix: str
    where: Where


def punch_list(
    graph: Graph, cells: Sequence[Cell], loads: dict[str, Load], profile: Profile
) -> list[Gap]:
    """What stops the plan is P0. What a story lacks is as urgent as the story."""
    gaps = [*_blockers(graph, loads, profile), *_unmet(cells), *_disorder(graph)]
    for priority in graph.priorities:
        gaps += _in_story(graph.plan.stories[priority.id], priority.tier)
    for document in graph.plan.documents():
        gaps += _undecided(document)
    return sorted(dict.fromkeys(gaps), key=lambda gap: gap.tier)


def _blockers(graph: Graph, loads: dict[str, Load], profile: Profile) -> Iterator[Gap]:
    for cycle in graph.cycles:
        message = f"These stories wait for each other: {' → '.join(cycle.ids)}."
        places = ", ".join(str(edge.where) for edge in cycle.edges[:10])
        first = cycle.edges[0]
        yield Gap("P0", first.target, message, f"Remove one dependency ({places}).", first.where)
    for owner, problems in graph.dangling.items():
        for where, message in problems:
            yield Gap("P0", owner, message, "Correct the reference, or add the story.", where)
    largest = max(known.tokens for known in PROFILES.values())
    for name, story in graph.plan.stories.items():
        if fault := too_large(story, loads[name], profile):
            hopeless = sum(loads[name].values()) > largest
            fix = "Split the story." if hopeless else "Split the story or choose a larger budget."
            yield Gap("P0", name, fault, fix, story.where)
    owners = {document.file: document.id for document in graph.plan.documents()}
    for where, message in graph.plan.problems:
        yield Gap("P1", owners.get(where.file, "plan"), message, "Correct the plan.", where)


def _unmet(cells: Sequence[Cell]) -> Iterator[Gap]:
    for name, feature, status, note, evidence in cells:
        if status != MET:
            tier, fix = ADVICE.get(subject_of(name), OTHER_ADVICE)
            tier, how = (tier, "does not meet") if status == MISSING else ("P2", "partly meets")
            message = f'{feature} {how} the expectation "{name}". {note}'
            yield Gap(tier, feature, message, fix, evidence[0].where)


def _in_story(story: Story, tier: str) -> Iterator[Gap]:
    def lacks(document: Document, section: str, what: str, fix: str) -> Gap:
        where = Where(document.file, document.sections.get(section, 1))
        return Gap(tier, document.id, f"{document.id} has no {what}.", fix, where)

    if not story.checks:
        yield lacks(story, "criteria", "acceptance criteria", "Say what shows that it is done.")
    if not story.tasks:
        folder = f"tasks/{story.id[1:].replace('.S', '/')}/"
        yield lacks(story, "tasks", "tasks", f"Write them in {folder}.")
    for task in story.tasks:
        if not task.targets:
            fix = "List them, so that the estimate counts them."
            yield lacks(task, "targets", "target files", fix)
        if not task.commands:
            others = [code(plain(text, 60)) for check in task.checks for text in check.not_commands]
            fix = "Put one in backticks under Verification."
            if others:
                fix += f" Not taken as one: {', '.join(others[:3])}. Start a command with `$ `."
            yield lacks(task, "verification", "command to verify it", fix)


def _undecided(document: Document) -> Iterator[Gap]:
    if any(mark in document.text for mark in ("TBD", "TODO", "FIXME", "???")):
        for line in document.lines:
            if line.fence is None and (mark := UNDECIDED.search(CODE.sub("", line.text))):
                message = f"{document.id} leaves something open ({mark[0]})."
                fix = "Decide it, or the agent will."
                yield Gap("P2", document.id, message, fix, Where(document.file, line.number))


def _disorder(graph: Graph) -> Iterator[Gap]:
    plan = graph.plan
    phases = story_phases(graph)
    named = {name: phase for phase in plan.phases for name in phase.features}
    last_writer: dict[str, str] = {}
    for name in graph.order:
        story = plan.stories[name]
        wanted, actual = named[story.feature], plan.phases[phases[name]]
        if actual is not wanted:
            edge = max(graph.needs[name].values(), key=lambda edge: phases[edge.source])
            message = f"{name} is in {wanted.name}, but needs {edge.source} of {actual.name}."
            fix = f"Correct the Execution Order. Until then it is done in {actual.name}."
            yield Gap("P1", name, message, fix, edge.where)
        for path, where in story.targets:
            other = last_writer.get(path, name)
            last_writer[path] = name
            if plan.stories[other].feature != story.feature and not graph.waits_for(name, other):
                message = f"{other} and {name} both change {path}, and neither waits for the other."
                fix = "Add a dependency, or they may conflict when they run at once."
                yield Gap("P2", name, message, fix, where)
