"""An analysis as the six documents under `.ai-harness/analysis/ID/`."""

from collections.abc import Iterator

from plans.engine.analysis import Analysis
from plans.engine.findings import Transition
from plans.engine.fit import MET, MISSING, PARTIAL
from plans.engine.markdown import code, plain, table
from plans.engine.models import Document, Story
from plans.engine.priorities import TIERS, Priority

MARKS = {MET: "✅", PARTIAL: "🟡", MISSING: "❌"}
CONTENTS = {
    "fit-matrix.md": "each expectation against each feature, with the evidence",
    "analysis.md": "each feature and story: what it needs, changes and runs",
    "gaps-p0-p1-p2.md": "the punch list, and the stories by priority",
    "schema-deltas.md": "what the plan does to the shape of data",
    "state-flow.md": "the states that it names, and the moves between them",
}


def bundle_files(analysis: Analysis) -> dict[str, str]:
    """By their paths under `.ai-harness/`."""
    documents = {
        "README.md": _readme,
        "fit-matrix.md": _fit_matrix,
        "analysis.md": _walkthrough,
        "gaps-p0-p1-p2.md": _gaps,
        "schema-deltas.md": _schema_deltas,
        "state-flow.md": _state_flow,
    }
    return {
        f"analysis/{analysis.id}/{name}": "\n\n".join(filter(None, blocks(analysis))) + "\n"
        for name, blocks in documents.items()
    }


def _readme(analysis: Analysis) -> Iterator[str]:
    graph, plan = analysis.graph, analysis.graph.plan
    yield f"# Analysis — {plan.title}"
    yield analysis.verdict
    counts = {
        "Features": len(plan.features),
        "Stories": len(plan.stories),
        "Tasks": len(plan.tasks),
        "Target files": len(plan.target_paths),
        "Phases": len(plan.phases),
        "Cycles": len(graph.cycles),
    }
    yield table(counts, [counts.values()])
    yield "## Critical path"
    yield " → ".join(graph.critical_path) or "There is none: a cycle holds up every story."
    if analysis.punch_list:
        yield "## To mend first"
        yield "\n".join(f"- {g.tier}: {g.message} ({g.where})" for g in analysis.punch_list[:5])
    yield "## Documents"
    yield "\n".join(f"- [{name}]({name}): {about}." for name, about in CONTENTS.items())
    yield "Evidence is a file and a line, counted from the plan's folder."


def _fit_matrix(analysis: Analysis) -> Iterator[str]:
    features, rows = analysis.graph.plan.features, analysis.rows
    yield "# Fit matrix"
    yield " · ".join(f"{mark} {status}" for status, mark in MARKS.items())
    yield table(
        ("Expectation", *features),
        ((name, *(MARKS[cell.status] for cell in cells)) for name, cells in rows.items()),
    )
    for name, cells in rows.items():
        yield f"## {name}"
        yield "\n".join(
            f"- {MARKS[cell.status]} {cell.feature} {features[cell.feature].title}: {cell.note}"
            + "".join(f"\n  - {where}: {text}" for where, text in cell.evidence)
            for cell in cells
        )


def _walkthrough(analysis: Analysis) -> Iterator[str]:
    plan = analysis.graph.plan
    priorities = {priority.id: priority for priority in analysis.graph.priorities}
    phases = {name: phase.name for phase in plan.phases for name in phase.features}
    yield f"# {plan.title}, feature by feature"
    yield plain(plan.goal, 600)
    yield "\n".join(_checks(plan.readme, "Gate"))
    for phase in plan.phases:
        yield "\n".join(f"- Gate of {phase.name}: {code(c.text)} ({c.where})" for c in phase.gate)
    for name, feature in plan.features.items():
        yield f"## {name}: {feature.title}"
        yield f"{feature.where} · {phases[name]} · about {analysis.tokens[name]:,} tokens"
        yield plain(feature.prose("goal"), 600)
        yield "\n".join(_checks(feature, "Gate"))
        for story in feature.stories:
            yield f"### {story.id}: {story.title}"
            yield "\n".join(_story(analysis, story, priorities[story.id]))


def _story(analysis: Analysis, story: Story, priority: Priority) -> Iterator[str]:
    tokens = analysis.tokens[story.id]
    yield f"{story.where} · {priority.tier} · blocks {priority.blocks} · about {tokens:,} tokens\n"
    for source, _, where, kind in analysis.graph.needs[story.id].values():
        yield f"- Needs {source} ({kind}, {where})"
    yield from _checks(story, "Gate")
    for task in story.tasks:
        yield f"- Task {task.id}: {task.title} ({task.where})"
        yield from (f"  - Changes {code(path)} ({where})" for path, where in task.targets)
        yield from (f"  {line}" for line in _checks(task, "Test"))


def _checks(document: Document, kind: str) -> Iterator[str]:
    for check in document.checks:
        others = ", ".join(map(code, check.not_commands))
        remark = f" Not taken as a command: {others}." if others else ""
        if check.commands:
            commands = ", ".join(code(command.text) for command in check.commands)
            yield f"- {kind}: {commands} ({check.where}).{remark}"
        else:
            yield f"- For a person to judge: {plain(check.text)} ({check.where}).{remark}"


def _gaps(analysis: Analysis) -> Iterator[str]:
    stories = analysis.graph.plan.stories
    yield "# Punch list"
    yield analysis.verdict
    for tier in TIERS:
        yield f"## {tier}"
        gaps = (gap for gap in analysis.punch_list if gap.tier == tier)
        yield "\n".join(f"- [ ] {g.message} {g.fix} ({g.where})" for g in gaps) or "No gaps."
        rows = [
            (name, stories[name].title, blocks, ", ".join(risk), stories[name].where)
            for name, own_tier, blocks, risk in analysis.graph.priorities
            if own_tier == tier
        ]
        if rows:
            yield table((f"{tier} story", "Title", "Blocks", "Risk", "Evidence"), rows)


def _schema_deltas(analysis: Analysis) -> Iterator[str]:
    yield "# Schema deltas"
    if analysis.deltas:
        yield "Target files that hold a schema, and lines that speak of one, in the plan's order."
        yield table(("In", "Change", "What", "Evidence"), analysis.deltas)
    else:
        yield "No target file holds a schema, and no line speaks of one."
    touched = {delta.owner.partition(".")[0] for delta in analysis.deltas}
    features = analysis.graph.plan.features.values()
    if others := [f"- {f.id} {f.title} ({f.where})" for f in features if f.id not in touched]:
        yield "## Features with no change to a schema"
        yield "\n".join(others)


def _state_flow(analysis: Analysis) -> Iterator[str]:
    graph = analysis.graph
    by_feature: dict[str, list[Transition]] = {}
    for transition in analysis.transitions:
        by_feature.setdefault(transition.owner.partition(".")[0], []).append(transition)
    sources = {transition.source for transition in analysis.transitions}
    targets = {transition.target for transition in analysis.transitions}
    yield "# State flow"
    if not by_feature:
        yield "The plan names no move from one state to another, such as `draft → sent`."
    for name, found in by_feature.items():
        yield f"## {name}: {graph.plan.features.get(name, graph.plan.readme).title}"
        yield table(("In", "From", "To", "Evidence"), found)
        for label, states in (
            ("Nothing in the plan leads to", {t.source for t in found} - targets),
            ("Nothing in the plan leads out of", {t.target for t in found} - sources),
        ):
            if states := states - {"[*]"}:
                yield f"{label}: {', '.join(map(code, sorted(states)))}."
    yield "## The flow of the work"
    yield "The stories of one step need only those of earlier steps."
    stories = graph.plan.stories
    steps = ((graph.depths[name], name, stories[name].where) for name in graph.order)
    yield table(("Step", "Story", "Evidence"), sorted(steps, key=lambda step: step[0]))
