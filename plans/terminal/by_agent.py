"""`run --agent`: the server runs the plan, and this follows it, answers it and mirrors it."""

import json
from dataclasses import replace
from pathlib import Path

from core.client import WAIT_SECONDS, Console
from core.terminal import ClientError
from plans.engine.errors import Exit, Misuse
from plans.engine.folder import read_groups, write_harness
from plans.engine.handoff import handoff_from
from plans.engine.state import parse_state, write_state
from plans.terminal import consent, joining, slicing
from plans.terminal.git import Moment
from plans.terminal.joining import Errand, Json
from plans.terminal.options import Options
from plans.terminal.output import agrees, has_terminal, literal, note, show, show_failure
from plans.terminal.progress import alone_in, handoff_file, read_progress, write_progress
from plans.terminal.reading import graph_of, open_folder, state_of
from plans.terminal.watching import Watcher, post_unless_decided

FAILED_CHECKS = ("gate", "tests")


def run(path: Path, options: Options, agent: str, plan: str | None, url: str, token: str) -> Exit:
    folder = open_folder(path)
    with alone_in(folder.path):
        graph, progress = graph_of(path, folder), read_progress(folder.path)
        graph.check_acyclic()
        errand = Errand(path, folder, graph, progress, options, Console(url, token), agent, plan)
        found = _join(errand)
        if found is None:
            show(f"{path} is finished: there is no group left.")
            return Exit.SUCCESS
        note(f"Run: {found['url']}")
        try:
            return _follow(errand, found)
        except KeyboardInterrupt:
            errand.console.patience = 0
            post_unless_decided(errand.console, f"plan-runs/{found['id']}/stop", {})
            note("\nThe run is stopped, and its work is kept. The same command goes on with it.")
            raise


def _join(errand: Errand) -> Json | None:
    run, progress = joining.find(errand), errand.progress
    if run is None or _is_outdated(errand, run):
        if run := joining.start(errand, run):
            _link(errand, run, shown=run["first_group"] - 1)
        return run
    is_known = progress.run == run["id"]
    if not is_known:
        _link(errand, run, shown=max(_done(run) - 1, 0))
    if run["state"] == "finished" and progress.shown >= _done(run):
        return None
    route, hitl = f"plan-runs/{run['id']}", errand.options.hitl
    if hitl and hitl != run["hitl"]:
        run = errand.console.call(route, {"hitl": hitl}, "PATCH")
    # If this command was killed, what the run has come to since is shown before it goes on.
    is_news = is_known and run["cause"] in ("handoff", *FAILED_CHECKS)
    if run["state"] in ("running", "finished") or (is_news and progress.halt != _halt(run)):
        return run
    _mirror(errand, run, None)
    if run["cause"] == "commands" and run["card"]:
        return run
    return _go_on(errand, run, "retry" if run["state"] == "failed" else "resume")


def _is_outdated(errand: Errand, run: Json) -> bool:
    """Whether DIR or the flags ask for something else than this run would do."""
    path, folder, options, progress = errand.path, errand.folder, errand.options, errand.progress
    sliced, digest = read_groups(folder.path), errand.graph.plan.digest
    began_with = progress.digest if progress.run == run["id"] else digest
    if sliced is None or (sliced.digest, sliced.budget) != (began_with, run["budget"]):
        if began_with == digest:
            slicing.current(path, folder, errand.graph, run["budget"])
    elif state_of(folder).last_completed_group <= _done(run):
        _mirror_state(errand, run)
    reasons = {
        "the plan has changed": began_with != digest,
        "more groups are complete here": state_of(folder).last_completed_group > _done(run),
        f"it is at group {_done(run) + 1}": options.group not in (None, _done(run) + 1),
        f"its budget is {run['budget']}": options.budget not in (None, run["budget"]),
        f"its testing is {run['testing']}": options.testing not in (None, run["testing"]),
    }
    why = next((reason for reason, holds in reasons.items() if holds), "")
    if why and run["state"] in joining.UNDER_WAY and run["cause"] not in ("handoff", "commands"):
        raise Misuse(f"The run is in mid-group, and {why}. Follow or stop it at {run['url']}")
    if why and run["state"] != "finished":
        note(f"The last run cannot go on, since {why}.")
    return bool(why)


def _link(errand: Errand, run: Json, shown: int) -> None:
    progress = errand.progress
    progress.run, progress.digest = run["id"], errand.graph.plan.digest
    progress.shown, progress.halt, progress.landed = shown, "", {}
    earlier = (group for group in run["groups"][:shown] if group["state"] == "done")
    write_harness(
        errand.folder.path, {handoff_file(g["number"]): _text(errand, g) for g in earlier}
    )
    write_progress(errand.folder.path, progress)
    sliced = read_groups(errand.folder.path)
    if sliced and [g.title for g in sliced.groups] != [g["title"] for g in run["groups"]]:
        note("The server cut other groups than those in .ai-harness/groups/. Its numbers hold.")


def _follow(errand: Errand, run: Json) -> Exit:
    watcher, waiting, mirrored = Watcher(errand.console), "", 0
    while True:
        if run["version"] != mirrored:
            _mirror(errand, run, watcher)
            mirrored = run["version"]
        if run["state"] != "running":
            outcome = _halted(errand, run, watcher)
            if isinstance(outcome, Exit):
                return outcome
            run = outcome
            continue
        if waiting != (waiting := run["waiting"]) and waiting:
            watcher.say(waiting)
        group = next((g for g in run["groups"] if g["session"] in run["sessions"]), None)
        if group:
            watcher.follow(group)
        query = f"after={run['version']}&wait={0 if group else WAIT_SECONDS}"
        run = errand.console.call(f"plan-runs/{run['id']}?{query}")


def _mirror(errand: Errand, run: Json, watcher: Watcher | None) -> None:
    for group in run["groups"][errand.progress.shown :]:
        if group["state"] == "done":
            _hand_off(errand, group, watcher)
            errand.progress.shown = group["number"]
            # Whatever a person does next by hand begins where the agent has left off.
            errand.progress.began, errand.progress.waiting = Moment(group["commit"]), []
            write_progress(errand.folder.path, errand.progress)
    _mirror_state(errand, run)


def _mirror_state(errand: Errand, run: Json) -> None:
    """The server knows nothing of phases that were finished by hand."""
    ours, theirs = state_of(errand.folder), parse_state(json.dumps(run["state_file"]))
    skipped = {group["phase"] for group in run["groups"] if group["state"] == "skipped"}
    gates = {phase: gate for phase, gate in ours.phase_gates.items() if phase in skipped}
    state = replace(theirs, phase_gates=gates | theirs.phase_gates, extra=ours.extra)
    write_state(errand.folder.path, state)


def _text(errand: Errand, group: Json) -> str:
    return replace(handoff_from(group["handoff_data"]), plan_path=str(errand.path)).text


def _hand_off(errand: Errand, group: Json, watcher: Watcher | None) -> None:
    if watcher:
        watcher.catch_up(group)
    for ran in group["results"]:
        if ran["status"] != 0:
            note(f"$ {literal(ran['command'])}")
            show_failure(ran["output"])
    text = _text(errand, group)
    write_harness(errand.folder.path, {handoff_file(group["number"]): text})
    errand.progress.last_handoff = group["number"]
    show(text)


def _halted(errand: Errand, run: Json, watcher: Watcher) -> Exit | Json:
    """The exit code, or else the run once it has been told to go on."""
    cause, console = run["cause"], errand.console
    watcher.end_line()
    if run["state"] == "finished":
        note(f"The work is on the branch {run['branch']} of {run['repository']}.")
        return Exit.PAUSED if run["hitl"] == "hard" else Exit.SUCCESS
    if cause == "commands" and (card := run["card"]):
        note(f"{card['title']}. {literal(card['operation']['input'], indent='')}")
        consent.insist(errand.options)
        post_unless_decided(console, f"approvals/{card['id']}/decision", {"decision": "allow_once"})
        return dict(
            console.call(f"plan-runs/{run['id']}?after={run['version']}&wait={WAIT_SECONDS}")
        )
    if cause in FAILED_CHECKS and (group := run["groups"][run["halted_at"] - 1])["handoff_data"]:
        _hand_off(errand, group, watcher)
    errand.progress.halt = _halt(run)
    write_progress(errand.folder.path, errand.progress)
    note(run["detail"])
    if run["state"] == "failed":
        return Exit.GATE_FAILED if cause in FAILED_CHECKS else Exit.FAILURE
    if cause == "handoff" and run["hitl"] == "soft" and agrees("Go on with the next group?"):
        return _answer(errand, run, {})
    if cause == "conflict" and has_terminal() and agrees("Let the agent resolve it?"):
        return _answer(errand, run, {"agent_resolves": True})
    note(f"The same command goes on. What has landed is on the branch {run['branch']}.")
    return Exit.PAUSED


def _answer(errand: Errand, run: Json, body: Json) -> Json:
    """While the question stood, the run may have gone on to a pause that nobody has seen."""
    now: Json = errand.console.call(f"plan-runs/{run['id']}")
    return _go_on(errand, now, "resume", body) if _halt(now) == _halt(run) else now


def _go_on(errand: Errand, run: Json, verb: str, body: Json | None = None) -> Json:
    route = f"plan-runs/{run['id']}"
    errand.progress.halt = ""
    write_progress(errand.folder.path, errand.progress)
    try:
        return dict(errand.console.call(f"{route}/{verb}", body or {}))
    except ClientError as error:
        now: Json = errand.console.call(route)
        if error.status == 409 and _halt(now) != _halt(run):  # Someone else was quicker.
            return now
        raise


def _done(run: Json) -> int:
    return int(run["state_file"]["lastCompletedGroup"])


def _halt(run: Json) -> str:
    return f"{run['state']} {run['cause']} {run['halted_at']}"
