"""How the time to read, order, analyse and slice a plan grows with its size."""

import gc
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from plans.engine.analysis import analyze
from plans.engine.briefs import slice_files
from plans.engine.bundle import bundle_files
from plans.engine.folder import load_folder
from plans.engine.graph import build_graph, graph_data
from plans.engine.parser import parse_plan
from plans.engine.slicer import slice_plan

SIZES = (500, 5000)
PER_FEATURE = 10
ROUNDS = 3
WORDS = "Keep the order of a customer, and show its total with tax on the page of the basket. "


def story_name(index: int) -> str:
    return f"F{index // PER_FEATURE + 1:02}.S{index % PER_FEATURE + 1:02}"


def scattered(index: int) -> list[str]:
    earlier = range(max(index - 100, 0), index)
    return list(map(story_name, random.Random(index).sample(earlier, min(index, 3))))


def chain(index: int) -> list[str]:
    return [story_name(index - 1)] if index else []


def whole_features(index: int) -> list[str]:
    return [f"F{index // PER_FEATURE:02}"] if index >= PER_FEATURE else []


SHAPES = {"scattered": scattered, "one chain": chain, "whole features": whole_features}


def plan_files(stories: int, needs: Callable[[int], list[str]]) -> dict[str, str]:
    files = {"README.md": f"# Plan: Shop\n\n## Goal\n\n{WORDS * 5}\n"}
    for index in range(stories):
        feature, story = index // PER_FEATURE + 1, index % PER_FEATURE + 1
        bullets = "\n".join(f"- {name}" for name in needs(index) or ["None"])
        files[f"features/{feature:02}-area.md"] = (
            f"# Feature: Area {feature}\n\n## Goal\n\n{WORDS * 2}\n\n"
            f"## Acceptance Criteria\n\n- [ ] `pytest tests/area_{feature}` passes.\n"
        )
        files[f"stories/{feature:02}/{story:02}-step.md"] = (
            f"# Story: Step {index}\n\n## Context\n\n{WORDS * 3}\n\n## Acceptance Criteria\n\n"
            "- [ ] An order goes `open → paid`.\n- [ ] The schema has its total.\n\n"
            f"## Dependencies\n\n{bullets}\n\n## Tasks\n\n"
            f"- [Work](../../tasks/{feature:02}/{story:02}/01-work.md)\n"
        )
        files[f"tasks/{feature:02}/{story:02}/01-work.md"] = (
            f"# Task: Work {index}\n\n## Target Files\n\n- `src/area_{feature}.py`\n"
            f"- `tests/test_{index}.py` — new\n\n## Changes\n\n{WORDS * 2}\n\n"
            f"## Verification\n\n- [ ] `pytest tests/test_{index}.py` passes.\n"
        )
    return files


def write_plan(folder: Path, files: dict[str, str]) -> None:
    (folder / ".git").mkdir(parents=True)
    sources = {f"src/area_{n}.py": WORDS * 200 for n in range(1, max(SIZES) // PER_FEATURE + 1)}
    for name, text in (files | sources).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def step_seconds(path: Path) -> dict[str, float]:
    gc.collect()
    marks = {"": time.process_time()}
    folder = load_folder(path)
    plan = parse_plan(folder.files)
    marks["read"] = time.process_time()
    graph = build_graph(plan)
    json.dumps(graph_data(graph))
    marks["dag"] = time.process_time()
    slice_files(plan, slice_plan(graph, "conservative", folder.size_of), "conservative", "plan")
    marks["slice"] = time.process_time()
    bundle_files(analyze(graph, folder.files, folder.size_of))
    marks["analyze"] = time.process_time()
    times = list(marks.values())
    return {step: times[n + 1] - times[n] for n, step in enumerate(list(marks)[1:])}


def command_seconds(path: Path) -> float:
    """Of `agentconsole plan dag`, with Python's own start."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "agentconsole", "plan", "dag", str(path)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure() -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        for shape, needs in SHAPES.items():
            totals = []
            for size in SIZES:
                path = Path(scratch, f"{shape}-{size}")
                write_plan(path, plan_files(size, needs))
                rounds = [step_seconds(path) for _ in range(ROUNDS)]
                steps = {step: statistics.median(r[step] for r in rounds) for step in rounds[0]}
                totals.append(sum(steps.values()))
                each = ", ".join(f"{step} {1000 * seconds:.0f}" for step, seconds in steps.items())
                yield f"Plan of {size:,} stories, {shape}", f"{1000 * totals[-1]:.0f} ms ({each})"
            yield (
                f"Plan ten times as large, {shape} (aim: 10)",
                f"{totals[1] / totals[0]:.1f} times",
            )
        write_plan(small := Path(scratch, "small"), plan_files(20, scattered))
        seconds = statistics.median(command_seconds(small) for _ in range(5))
        yield "The command `plan dag` on 20 stories", f"{1000 * seconds:.0f} ms"


if __name__ == "__main__":
    for what, figure in measure():
        print(f"{what:<52}{figure}", flush=True)
