"""`slice`, and what becomes of a plan's progress when it is sliced again."""

import json
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from plans.engine.briefs import slice_data, slice_files
from plans.engine.folder import HARNESS, Folder, read_groups, read_harness, write_slice
from plans.engine.graph import Graph
from plans.engine.groups import Group
from plans.engine.references import Names, mentions
from plans.engine.slicer import slice_plan
from plans.engine.state import State, write_state
from plans.terminal import git
from plans.terminal.output import note, show
from plans.terminal.progress import alone_in, read_progress, write_progress
from plans.terminal.reading import graph_of, open_folder, state_of


def command(path: Path, budget: str | None, *, dry_run: bool, as_json: bool) -> None:
    folder = open_folder(path)
    graph = graph_of(path, folder)
    budget = budget or state_of(folder).budget_profile
    groups = slice_plan(graph, budget, folder.size_of)
    if not dry_run:
        with alone_in(folder.path):
            store(path, folder, graph, groups, budget)
            _mark_beginning(folder)
    if as_json:
        show(json.dumps(slice_data(groups, budget), indent=2))
        return
    for group in groups:
        after = f", after {', '.join(map(str, group.depends_on))}" * bool(group.depends_on)
        show(f"Group {group.number}: {group.title} ({', '.join(group.features)})")
        show(f"  {group.phase_title}, about {group.tokens:,} tokens{after}: {group.file}")
    outcome = "Nothing was written." if dry_run else f"They are in {path / HARNESS / 'groups'}."
    show(f"\n{len(groups)} group{'s' * (len(groups) != 1)} for the {budget} budget. {outcome}")


def current(
    path: Path, folder: Folder, graph: Graph, budget: str | None
) -> tuple[list[Group], State]:
    """The groups stay as they were cut, until the plan or its budget changes."""
    state, sliced = state_of(folder), read_groups(folder.path)
    budget = budget or state.budget_profile
    if sliced and (sliced.digest, sliced.budget) == (graph.plan.digest, budget):
        return sliced.groups, state
    groups = slice_plan(graph, budget, folder.size_of)
    note(
        f"{'The plan or its budget has changed. ' * bool(sliced)}Sliced into {len(groups)} groups."
    )
    return groups, store(path, folder, graph, groups, budget)


def store(path: Path, folder: Folder, graph: Graph, groups: list[Group], budget: str) -> State:
    state = replace(state_of(folder), budget_profile=budget)
    if before := read_groups(folder.path):
        state = _carried_over(state, before.groups, groups)
    elif state.last_completed_group:
        state = _taken_over(state, folder, graph, groups)
    write_state(folder.path, state)
    write_slice(folder.path, slice_files(graph.plan, groups, budget, str(path)))
    return state


def _carried_over(state: State, before: list[Group], groups: list[Group]) -> State:
    """A new group is complete only if its stories were, and it has no command that is new."""
    finished = before[: state.last_completed_group]
    stories = {story for group in finished for story in group.stories}
    checked = {command.text for group in finished for command in group.tests + group.gate}

    def is_done(group: Group) -> bool:
        commands = (command.text for command in group.tests + group.gate)
        return stories.issuperset(group.stories) and checked.issuperset(commands)

    done = list(takewhile(is_done, groups))
    if [group.stories for group in done] == [group.stories for group in finished]:
        return state
    return _with_only(done, state, groups)


def _taken_over(state: State, folder: Folder, graph: Graph, groups: list[Group]) -> State:
    """Another tool's count is of its own groups, and only their pages say what those held."""
    pages = {
        f"groups/{page.name}": int(number) <= state.last_completed_group
        for page in (folder.path / HARNESS / "groups").glob("*.md")
        if (number := page.name.partition("-")[0]).isdecimal()
    }
    if not pages or set(pages) == {group.file for group in groups}:
        return state
    names = Names(graph.plan.features)
    finished: set[str] = set()
    waiting: set[str] = set()
    for page, is_complete in pages.items():
        text = (read_harness(folder.path, page) or b"").decode(errors="replace")
        named = (name for found in mentions(text, page, "", names) for name in found.ids)
        (finished if is_complete else waiting).update(name.partition(".")[0] for name in named)
    finished -= waiting
    done = list(takewhile(lambda group: finished.issuperset(group.features), groups))
    return _with_only(done, state, groups)


def _with_only(done: list[Group], state: State, groups: list[Group]) -> State:
    note(f"The groups have changed, and {len(done)} of the new ones count as complete.")
    open_phases = {group.phase for group in groups[len(done) :]}
    gates = {name: gate for name, gate in state.phase_gates.items() if name not in open_phases}
    return replace(
        state, current_group=len(done) + 1, last_completed_group=len(done), phase_gates=gates
    )


def _mark_beginning(folder: Folder) -> None:
    progress = read_progress(folder.path)
    if progress.began is None and git.is_repository(folder):
        progress.began = git.Moment(git.commit_of(folder.root, "HEAD"))
        write_progress(folder.path, progress)
