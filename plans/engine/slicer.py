"""Cutting a plan into groups, each of which one agent session can hold."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from plans.engine.briefs import group_text
from plans.engine.errors import OverBudget
from plans.engine.estimate import story_loads, too_large
from plans.engine.graph import Graph
from plans.engine.groups import Group, Part, Profile, profile_named
from plans.engine.models import Command, Document, Phase, Plan, SizeOf, Story
from plans.engine.packing import pack


def slice_plan(graph: Graph, budget: str | Profile, size_of: SizeOf) -> list[Group]:
    """In dependency order. Raises `Misuse`, `CycleError` or `OverBudget`.

    Target files grow as the work lands, so a run keeps its groups and does not slice again.
    """
    profile = profile_named(budget) if isinstance(budget, str) else budget
    graph.check_acyclic()
    plan = graph.plan
    loads = story_loads(plan, size_of)
    faults = [
        f"{story.where}: {fault} Split the story or choose a larger budget."
        for story in plan.stories.values()
        if (fault := too_large(story, loads[story.id], profile))
    ]
    if faults:
        raise OverBudget("\n".join(faults))
    bins = list(pack(graph, loads, profile))
    homes: dict[str, list[int]] = {}  # The groups that hold each story and each feature.
    for number, (_, full) in enumerate(bins, 1):
        for name in (*full.stories, *full.features):
            homes.setdefault(name, []).append(number)
    phases_ending: dict[int, list[Phase]] = {}
    for named in plan.phases:
        last = max(homes.get(name, [1])[-1] for name in named.features)
        phases_ending.setdefault(last, []).append(named)
    groups: list[Group] = []
    parts_so_far: Counter[str] = Counter()
    for number, (phase, full) in enumerate(bins, 1):
        stories = [plan.stories[name] for name in full.stories]
        parts = _parts(plan, stories)
        parts_so_far.update(full.features)
        finished = [plan.features[p.feature] for p in parts if homes[p.feature][-1] == number]
        judged: list[Document] = [*stories, *finished]
        needed = {name for story in stories for name in graph.needs[story.id]}
        gated = [named for named in phases_ending.get(number, ()) if named.gate]
        # A gate judges all the parts of its feature or its phase, and the plan's all the groups.
        needed.update(name for named in gated for name in named.features if name in homes)
        needed.update(feature.id for feature in finished if feature.commands)
        depends_on = {other for name in needed for other in homes[name]} - {number}
        if number == len(bins):
            judged.append(plan.readme)
            depends_on.update(range(1, number) if plan.readme.commands else ())
        titles = [
            part.title if part.whole else f"{part.title} (part {parts_so_far[part.feature]})"
            for part in parts
        ]
        first = parts[0]
        slug = plan.features[first.feature].slug or first.feature.lower()
        group = Group(
            number=number,
            title=" + ".join(titles),
            slug=slug if first.whole else f"{slug}-part-{parts_so_far[first.feature]}",
            parts=parts,
            stories=tuple(full.stories),
            tokens=full.tokens,
            depends_on=tuple(sorted(depends_on)),
            phase=phase.lower().replace(" ", "-"),
            ends_phase=number == len(bins) or bins[number][0] != phase,
            tests=_distinct(c for s in stories for task in s.tasks for c in task.commands),
            gate=_distinct(chain(*(d.commands for d in judged), *(p.gate for p in gated))),
            earlier_gate=(),
            unchecked=sum(not check.commands for document in judged for check in document.checks),
            text="",
        )
        groups.append(replace(group, text=group_text(plan, group)))
    return _in_phases(groups)


def _parts(plan: Plan, stories: list[Story]) -> tuple[Part, ...]:
    by_feature: dict[str, list[Story]] = {}
    for story in stories:
        by_feature.setdefault(story.feature, []).append(story)
    return tuple(
        Part(
            feature=name,
            title=plan.features[name].title,
            stories=tuple(story.id for story in own),
            targets=tuple(dict.fromkeys(path for story in own for path, _ in story.targets)),
            whole=len(own) == len(plan.features[name].stories),
        )
        for name, own in by_feature.items()
    )


def _distinct(commands: Iterable[Command]) -> tuple[Command, ...]:
    found: dict[str, Command] = {}
    for command in commands:
        found.setdefault(command.text, command)
    return tuple(found.values())


def _in_phases(groups: list[Group]) -> list[Group]:
    """A phase waits for the one before it, and its last group knows the gates that it builds on."""
    result: list[Group] = []
    start, before = 0, set[int]()
    for group in groups:
        inside = {number for number in group.depends_on if number > start}
        group = replace(group, depends_on=tuple(sorted({*group.depends_on, *before})))
        if group.ends_phase:
            phase = result[start:]
            for other in reversed(phase):
                if other.number in inside:
                    inside.update(other.depends_on)
            earlier = (c for other in phase if other.number in inside for c in other.gate)
            again = _distinct((*group.gate, *earlier))[len(group.gate) :]
            group = replace(group, earlier_gate=again)
            awaited = {number for other in (*phase, group) for number in other.depends_on}
            start, before = group.number, set(range(start + 1, group.number + 1)) - awaited
        result.append(group)
    return result
