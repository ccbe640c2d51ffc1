"""Finds the server's run of a plan, or sends the plan and starts one where DIR has come to."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from core.client import Console
from plans.engine.errors import Misuse, PlanError
from plans.engine.folder import Folder
from plans.engine.graph import Graph
from plans.engine.markdown import decode
from plans.engine.parser import slugify
from plans.engine.slicer import slice_plan
from plans.engine.state import State
from plans.terminal import git, slicing
from plans.terminal.options import Options
from plans.terminal.output import note
from plans.terminal.progress import Progress

Json = dict[str, Any]
UNDER_WAY = ("running", "paused")


@dataclass
class Errand:
    path: Path
    folder: Folder
    graph: Graph
    progress: Progress
    options: Options
    console: Console
    agent: str
    plan_name: str | None  # On the server, if the person has said which.

    @property
    def inside(self) -> str:
        """The plan's folder within the repository."""
        return "/".join(self.folder.path.relative_to(self.folder.root).parts)

    @property
    def upload_name(self) -> str:
        """The same each time, so that a command which was killed finds what it had sent."""
        whose = f"{self.console.email} {self.folder.path}".encode(errors="replace")
        name = slugify(f"{self.folder.root.name} {self.inside}")[:50] or "plan"
        return f"{name}-{hashlib.sha256(whose).hexdigest()[:6]}"


def find(errand: Errand) -> Json | None:
    """The agent's latest run of this plan, wherever it was begun."""
    plans = {plan["name"]: plan for plan in _every(errand.console, "plans")}
    runs = [run for run in _every(errand.console, "plan-runs") if run["agent"] == errand.agent]
    ours = [run for run in runs if run["plan"] in plans and _fits(errand, run, plans[run["plan"]])]
    last = max(ours, key=lambda run: (run["state"] in UNDER_WAY, run["created_at"]), default=None)
    return last and dict(errand.console.call(f"plan-runs/{last['id']}"))


def _fits(errand: Errand, run: Json, plan: Json) -> bool:
    if errand.plan_name:
        return bool(plan["name"] == errand.plan_name)
    if plan["name"] == errand.upload_name or run["id"] == errand.progress.run:
        return True
    own = errand.graph.plan
    size = (len(own.features), len(own.stories), len(own.tasks))
    is_alike = plan["title"] == own.title and plan["folder"] in (errand.inside, "")
    return is_alike and (plan["features"], plan["stories"], plan["tasks"]) == size


def _every(console: Console, route: str) -> Iterator[Json]:
    page = console.call(route)
    yield from page["items"]
    while page["next"]:
        page = console.call(f"{route}?cursor={quote(page['next'], safe='')}")
        yield from page["items"]


def start(errand: Errand, earlier: Json | None) -> Json | None:
    """None if no group is left. It goes on from the branch of `earlier`, which it replaces."""
    console, options, folder = errand.console, errand.options, errand.folder
    groups, state = slicing.current(errand.path, folder, errand.graph, options.budget)
    if earlier is None:
        # Target files may have grown, and the server will cut the groups by their sizes now.
        groups = slice_plan(errand.graph, state.budget_profile, folder.size_of)
        state = slicing.store(errand.path, folder, errand.graph, groups, state.budget_profile)
    first, done = options.group or state.current_group, state.last_completed_group
    if options.group and first > len(groups):
        raise Misuse(f"There is no group {first}: the last is {len(groups)}.")
    if first > done + 1:
        raise Misuse(f"An agent takes the groups in order, and group {done + 1} is not complete.")
    if first > len(groups):
        return None
    if first > 1:
        _check_work_is_there(errand, earlier)
    name = _send(errand, errand.plan_name or (earlier["plan"] if earlier else errand.upload_name))
    if earlier and earlier["state"] in UNDER_WAY:
        console.call(f"plan-runs/{earlier['id']}/stop", {})
    settings = _settings(options.applied_to(state)) | {"agent": errand.agent, "first_group": first}
    kept = {key: earlier[key] for key in ("parallel", "max_tries", "max_tokens")} if earlier else {}
    return dict(console.call(f"plans/{name}/runs", settings | kept))


def _settings(state: State) -> Json:
    return {"budget": state.budget_profile, "hitl": state.hitl_mode, "testing": state.testing_mode}


def _send(errand: Errand, name: str) -> str:
    console, folder, route = errand.console, errand.folder, f"plans/{quote(name, safe='')}"
    if any(plan["name"] == name and plan["kind"] == "git" for plan in _every(console, "plans")):
        note(f"The server reads {name} from its repository, so only what you have pushed counts.")
        console.call(f"{route}/refresh", {})
    else:
        files = {path: decode(path, content) for path, content in folder.files.items()}
        sizes = {path: folder.size_of(path) for path in errand.graph.plan.target_paths}
        console.call(route, {"files": files, "sizes": sizes, "folder": errand.inside}, "PUT")
    return quote(name, safe="")


def _check_work_is_there(errand: Errand, earlier: Json | None) -> None:
    """The agent works in a clone of its own, which has only what was pushed."""
    by_hand = {path for files in errand.progress.landed.values() for path in files}
    if not (by_hand and git.is_repository(errand.folder)):
        return
    branch = earlier["branch"] if earlier and earlier["commit"] else ""
    root, where = errand.folder.root, branch or "the base branch of its repository"
    if by_hand & git.now(root).uncommitted.keys() or not git.is_shared(root, branch):
        raise PlanError(f"{errand.agent} would lack your work. Commit it, and push it to {where}.")
    note(f"{errand.agent} goes on from {where}, which must have the groups that you did.")
