"""Trying a group of a plan: its work is committed and merged, and then its commands run.

They run in a fresh clone of that commit, so nothing counts that a push would leave behind.
"""

import asyncio
import functools
import time
from pathlib import Path

from daemon import files, processes, shell, wire
from daemon.bench import SIGN_OF_LIFE
from daemon.errors import Failed
from daemon.git import changes, clones, commits, merges, remotes
from daemon.git.commands import GitFailed, git, scratch_folder
from daemon.session import Session
from daemon.wire import plans
from daemon.workspace import Workspace, branch_name

FAILED_CHARS, PASSED_CHARS = 6000, 600
MAX_FAILURES = 10  # More would tell the agent nothing new.


class Unfit(Exception):
    """The work is not ready for the commands."""

    def __init__(self, trial: plans.Trial) -> None:
        self.trial = trial


async def run(session: Session, errand: wire.Errand, task: plans.TryGroup) -> wire.ErrandEnded:
    workspace = session.workspace.on(errand.repository)
    try:
        # A turn takes these two in the same order.
        async with session.lock, session.clone_locks[errand.repository.id]:
            commit, changed = await _prepare(session, workspace, errand, task)
    except Unfit as unfit:
        return wire.ErrandEnded(errand=errand.id, trial=unfit.trial)
    trial = plans.Trial(files=_labels(session, changed))
    trial.omitted = len(changed) - len(trial.files)
    async with scratch_folder(workspace.data) as folder:
        bench = Workspace(workspace.data, folder)
        await _check_out(workspace.kept_commits(workspace.worktree.name), commit, bench, task)
        trial.ran = await _run_all(session, bench, errand, task)
    return wire.ErrandEnded(errand=errand.id, commit=commit, trial=trial)


def _labels(session: Session, paths: list[str]) -> list[str]:
    return [session.masker.label(path) for path in paths[: plans.MAX_FILES]]


async def _prepare(
    session: Session, workspace: Workspace, errand: wire.Errand, task: plans.TryGroup
) -> tuple[str, list[str]]:
    """The merged commit, out of the agent's reach, and the files that it would change."""
    name = workspace.worktree.name
    if name not in workspace.record.checkouts:
        message = "The group's worktree is no longer on this machine."
        raise Failed("machine", message, "Try the group again in a fresh session.")
    await session.prepare(
        workspace, errand.session
    )  # One that had all been pushed may have expired.
    checkout, own_branch = workspace.record.checkouts[name], branch_name(errand.session)
    async with clones.fetched(workspace.data, errand.repository, None) as (cache, listing, _):
        # A person may have pushed a resolution to either.
        wanted = (own_branch, remotes.check_branch(task.branch))
        tips = {branch: listing.branches[branch] for branch in wanted if branch in listing.branches}
    if tips.get(own_branch) == checkout.pushed:
        del tips[own_branch]
    own = await _merge(session, workspace, errand, task, cache, tips)
    merged = await _commit(session, workspace, errand, task.message) if tips else own
    tip, in_store = tips.get(task.branch, ""), functools.partial(git, workspace.kept_commits(name))
    if tip and await in_store("rev-list", "-1", tip, "--not", merged):
        raise Unfit(plans.Trial(problem=f"The worktree's history lacks origin/{task.branch}."))
    if task.landed and not tip and task.landed not in await in_store("rev-list", merged):
        message = f"{plans.BRANCH_GONE}, and this worktree lacks work that had landed there."
        advice = "Restore it and try again. Or, if it was merged, start the group afresh."
        raise Failed("machine", message, advice)
    before, after = (checkout.base, own) if tip in ("", merged) else (tip, merged)
    trees = (before or await in_store("mktree"), after)
    listed = await in_store("diff-tree", "-r", "--no-renames", "--name-only", "-z", *trees)
    return merged, listed.split("\0")[:-1]


async def _merge(
    session: Session,
    workspace: Workspace,
    errand: wire.Errand,
    task: plans.TryGroup,
    cache: Path,
    tips: dict[str, str],
) -> str:
    """Commits the work and merges the tips into it. Returns the commit from before the merge."""
    in_worktree = await merges.in_worktree(workspace, session.sandbox, errand.repository, cache)
    if merges.is_under_way(workspace):
        marked = merges.still_marked(workspace, task.conflicts)
        if marked and task.is_resolving:
            raise Unfit(plans.Trial(conflicts=marked))
        await (merges.conclude if task.conflicts and not marked else merges.abort)(in_worktree)
    own = await _commit(session, workspace, errand, task.message)
    conflicts = await merges.merge(in_worktree, cache, tips)
    # Someone may have committed the markers.
    if not (conflicts := conflicts or merges.still_marked(workspace, task.conflicts)):
        return own
    if not task.is_resolving:
        await merges.abort(in_worktree)
        await _offer(session, workspace, errand, task.message)
    raise Unfit(plans.Trial(conflicts=_labels(session, conflicts)))


async def _commit(session: Session, workspace: Workspace, errand: wire.Errand, message: str) -> str:
    try:
        return await commits.keep_all(workspace, session.sandbox, errand.repository, message)
    except GitFailed:
        raise
    except Failed as failure:
        raise Unfit(plans.Trial(problem=session.masker.label(str(failure)))) from None


async def _offer(session: Session, workspace: Workspace, errand: wire.Errand, message: str) -> None:
    """Whoever resolves a conflict needs the group's side of it, so its own branch is pushed."""
    commit = await _commit(session, workspace, errand, message)
    push = wire.PushCommit(commit=commit, branch=branch_name(errand.session))
    try:
        await commits.push(workspace, session.sandbox, errand, push)
    except Failed as failure:
        if plans.OVERTAKEN not in failure.advice:  # Else the conflict is still the news.
            raise


async def _check_out(store: Path, commit: str, bench: Workspace, task: plans.TryGroup) -> None:
    bench.worktree.mkdir()
    run: changes.Git = functools.partial(git, bench.worktree)
    hashes = ["--object-format=sha256"] if len(commit) == 64 else []
    await run("init", "--quiet", "--template=", *hashes)
    await run(*clones.FETCH, "--no-tags", "--", str(store), f"refs/kept/{commit}")
    await run("checkout", "--quiet", "--force", "-B", task.branch, commit)
    bench.create()


async def _run_all(
    session: Session, bench: Workspace, errand: wire.Errand, task: plans.TryGroup
) -> list[plans.Ran]:
    commands, results = list(task.commands), list[plans.Ran]()
    if commands and errand.repository.setup_command.strip():
        commands.insert(0, plans.Command(kind="setup", command=errand.repository.setup_command))
    # Without the repository's caches, which agents write to, and without tokens.
    spec = errand.session.model_copy(update={"repository": None, "token_hosts": [], "skills": []})
    for command in commands:
        failed = [ran.kind for ran in results if ran.status != 0]
        if "setup" in failed or len(failed) == MAX_FAILURES:
            break
        results.append(await _run_one(session, bench, spec, command, task.seconds))
    return results


async def _run_one(
    session: Session,
    bench: Workspace,
    spec: wire.SessionSpec,
    command: plans.Command,
    seconds: float,
) -> plans.Ran:
    output, began = bytearray(), time.monotonic()

    def keep(piece: bytes) -> None:
        output.extend(piece)
        del output[: -processes.TAIL_BYTES]

    files.remove(bench.root, SIGN_OF_LIFE)
    script = f': > "$TMPDIR/{Path(SIGN_OF_LIFE).name}"\n{command.command}'
    folder = bench.worktree.name
    child = await shell.spawn(bench, session.sandbox, spec, script, folder, {}, (keep, keep))
    try:
        status = await asyncio.wait_for(child.finish(), seconds)
    except TimeoutError:
        status = None
    has_begun = files.read_file(bench.root, SIGN_OF_LIFE, 0) is not None
    if status and not has_begun and child.errors.startswith("bwrap:"):
        raise Failed("machine", f"The sandbox did not start: {child.errors}", "")
    text = session.masker.text(output.decode(errors="replace")).strip()
    return plans.Ran(
        kind=command.kind,
        command=session.masker.text(command.command),
        status=status,
        output=text[-(PASSED_CHARS if status == 0 else FAILED_CHARS) :],
        seconds=round(time.monotonic() - began, 2),
    )
