"""What a plan says, and what the engine makes of it."""

from typing import Any, Literal

from ninja import Router
from pydantic import BaseModel, Field

from orgs.access import ApiRequest
from plans import plans, standing, subjects
from plans.engine.analysis import analysis_data
from plans.engine.graph import graph_data
from plans.engine.groups import group_data, profile_named
from plans.engine.models import Problem
from plans.reading import Reading, read, read_whole

router = Router(tags=["Plans"])


class PlanProblem(BaseModel):
    file: str
    line: int
    message: str


class PlanFiles(BaseModel):
    files: list[str]
    sizes: dict[str, int] = Field(description="Of the target files that exist.")
    faults: list[PlanProblem] = Field(description="What keeps a broken plan from being read.")


class PlanText(BaseModel):
    path: str
    text: str


class PlanGroups(BaseModel):
    budget: str
    tokens: int = Field(description="What one group may take.")
    run: str | None = Field(description="The one that `state` and `actual_tokens` come from.")
    items: list[dict[str, Any]]


def reading_of(request: ApiRequest, name: str) -> Reading:
    return read_whole(plans.access(request.auth, name).current)


def located(problem: Problem) -> PlanProblem:
    return PlanProblem(**problem.where._asdict(), message=problem.message)


@router.get("plans/{name}/files", response=PlanFiles)
def list_plan_files(request: ApiRequest, name: str) -> PlanFiles:
    edition = plans.access(request.auth, name).current
    faults = read(edition).faults if edition.state == "broken" else []
    return PlanFiles(files=list(edition.files), sizes=edition.sizes, faults=[*map(located, faults)])


@router.get("plans/{name}/files/{path:path}", response=PlanText)
def get_plan_file(request: ApiRequest, name: str, path: str) -> PlanText:
    files = read(plans.access(request.auth, name).current).files
    return PlanText(path=path, text=subjects.text_of(files, path))


@router.get("plans/{name}/graph", response=dict[str, Any])
def get_plan_graph(request: ApiRequest, name: str) -> dict[str, Any]:
    """What `agentconsole plan dag` prints, and `criticalPath`."""
    graph = reading_of(request, name).graph
    return graph_data(graph) | {"criticalPath": graph.critical_path}


@router.get("plans/{name}/analysis", response=dict[str, Any])
def get_plan_analysis(request: ApiRequest, name: str) -> dict[str, Any]:
    """The `scoreboard` and the `punchList`, with file and line, and the names of `documents`."""
    reading = reading_of(request, name)
    return analysis_data(reading.analysis) | {"documents": list(reading.bundle)}


@router.get("plans/{name}/analysis/{document}", response=PlanText)
def get_plan_document(request: ApiRequest, name: str, document: str) -> PlanText:
    text = subjects.text_of(reading_of(request, name).bundle, document)
    return PlanText(path=document, text=text)


@router.get("plans/{name}/stories/{id}", response=dict[str, Any])
def get_plan_story(request: ApiRequest, name: str, id: str) -> dict[str, Any]:
    """A story or a feature."""
    found = subjects.subject(reading_of(request, name), id)
    return {
        **{key: getattr(found.document, key) for key in ("id", "title", "file", "text")},
        "tier": found.priority and found.priority.tier,
        "critical": found.is_critical,
        "tokens": found.tokens,
        "needs": [{"id": e.source, "kind": e.kind, **e.where._asdict()} for e in found.needs],
        "needed_by": found.needed_by,
        "targets": found.targets,
        "gaps": [{"tier": g.tier, "message": g.message, **g.where._asdict()} for g in found.gaps],
    }


@router.get("plans/{name}/groups", response=PlanGroups)
def list_plan_groups(
    request: ApiRequest,
    name: str,
    budget: Literal["conservative", "comfortable", "aggressive"] | None = None,
) -> PlanGroups:
    """409 for a cycle, or for a story that is over the budget."""
    plan = plans.access(request.auth, name)
    profile = profile_named(budget or read_whole(plan.current).defaults.budget)
    found, run = standing.slices(request.auth, plan, profile.name)
    items = [
        {key: value for key, value in group_data(each.group).items() if key != "text"}
        | {"state": each.ran and each.ran.state, "actual_tokens": each.ran and each.ran.tokens}
        for each in found
    ]
    return PlanGroups(budget=profile.name, tokens=profile.tokens, run=run and run.pk, items=items)
