"""The commands that leave a plan where it is: `analyze`, `dag`, `report` and `resume`."""

import json
from pathlib import Path

from plans.engine.errors import NoSuchPlan, PlanError
from plans.engine.folder import (
    HARNESS,
    Folder,
    load_folder,
    read_groups,
    read_harness,
    write_harness,
)
from plans.engine.graph import Graph, build_graph, graph_data, graph_dot
from plans.engine.handoff import resume_prompt
from plans.engine.parser import is_plan_file, parse_plan
from plans.engine.settings import read_defaults
from plans.engine.state import State, read_state
from plans.terminal.output import located, note, show
from plans.terminal.progress import handoff_file, read_progress

MAX_WARNINGS = 50


def open_folder(path: Path) -> Folder:
    folder = load_folder(path)
    if not any("/" in name for name in filter(is_plan_file, folder.files)):
        try:
            parse_plan(folder.files)
        except NoSuchPlan as error:
            raise NoSuchPlan(f"{path}: {error}") from None
    return folder


def graph_of(path: Path, folder: Folder) -> Graph:
    graph = build_graph(parse_plan(folder.files))
    problems = graph.problems
    for problem in problems[:MAX_WARNINGS]:
        note(f"warning: {located(path, str(problem))}")
    if len(problems) > MAX_WARNINGS:
        note(f"warning: there are {len(problems) - MAX_WARNINGS} more. `analyze` lists them all.")
    return graph


def state_of(folder: Folder) -> State:
    if state := read_state(folder.path):
        return state
    budget, hitl, testing = read_defaults(folder.files)
    return State(hitl_mode=hitl, budget_profile=budget, testing_mode=testing)


def analyze(path: Path) -> None:
    from plans.engine import analysis, bundle

    folder = open_folder(path)
    found = analysis.analyze(graph_of(path, folder), folder.files, folder.size_of)
    files = bundle.bundle_files(found)
    write_harness(folder.path, files)
    show("\n".join([found.verdict, "", *(str(path / HARNESS / name) for name in files)]))


def dag(path: Path, form: str) -> None:
    graph = graph_of(path, open_folder(path))
    show(graph_dot(graph) if form == "dot" else json.dumps(graph_data(graph), indent=2))
    graph.check_acyclic()


def report(path: Path) -> None:
    folder = open_folder(path)
    names = (file.stem for file in (folder.path / HARNESS / "handoffs").glob("*.md"))
    numbers = {int(name) for name in names if name.isdecimal()}
    last = read_progress(folder.path).last_handoff
    content = read_harness(
        folder.path, handoff_file(last if last in numbers else max(numbers, default=0))
    )
    if content is None:
        raise PlanError(f"{path} has no handoff yet. `agentconsole plan run` makes the first.")
    show(content.decode("utf-8-sig", errors="replace"))


def resume(path: Path) -> None:
    folder = open_folder(path)
    number, sliced = state_of(folder).current_group, read_groups(folder.path)
    if sliced and number > len(sliced.groups):
        show(f"{path} is finished: there is no group left.")
        return
    if not (sliced or read_harness(folder.path, "session-plan.md")):
        note(f"{path} has no groups yet. Make them first, with `agentconsole plan slice`.")
    show(resume_prompt(number, str(path)))
