"""Plans as the engine takes them: a mapping of path to text."""

from plans.engine.graph import build_graph
from plans.engine.parser import parse_plan


def story(needs="- None", context="Some words.", criteria="- [ ] It works."):
    """`needs=None` leaves out the Dependencies section."""
    text = f"# Story: A story\n\n## Context\n\n{context}\n\n## Acceptance Criteria\n\n{criteria}\n"
    return text if needs is None else f"{text}\n## Dependencies\n\n{needs}\n"


def task(targets="- `src/a.py`", verification="- [ ] `make test` passes"):
    return f"# Task: A task\n\n## Target Files\n\n{targets}\n\n## Verification\n\n{verification}\n"


def tree(stories, tasks=None, order="", **more):
    """Stories and their tasks are keyed by (feature, story)."""
    files = {"README.md": f"# Plan: Shop\n\n## Goal\n\nSell.\n\n## Execution Order\n\n{order}\n"}
    for (feature, number), text in stories.items():
        files[f"features/{feature:02}-part-{feature}.md"] = (
            f"# Feature: Part {feature}\n\n## Acceptance Criteria\n\n- [ ] It is whole.\n"
        )
        files[f"stories/{feature:02}/{number:02}-step.md"] = text
    for (feature, number), text in (tasks or {}).items():
        files[f"tasks/{feature:02}/{number:02}/01-work.md"] = text
    return files | more


def graph_of(files):
    return build_graph(parse_plan(files))
