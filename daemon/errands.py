"""Work that a gateway tool needs from this machine, while its agent waits for the call."""

from daemon import checking, shell, trials, wire
from daemon.bench import Bench
from daemon.errors import Failed, as_failure
from daemon.git import clones, commits
from daemon.log import log
from daemon.masking import clip
from daemon.session import Session
from daemon.transfers import Download
from daemon.workspace import Workspace, branch_name, worktree_name


async def run(session: Session, errand: wire.Errand, limits: wire.Limits) -> wire.ErrandEnded:
    """Masked. It never waits for the session's turn, which may be waiting for it."""
    workspace, sandbox = session.workspace.on(errand.session.repository), session.sandbox
    ended = wire.ErrandEnded(errand=errand.id)
    try:
        # Once clean-up that has begun is over, none begins while the errand is open.
        async with session.folders:
            pass
        async with session.clone_locks[errand.repository.id]:
            match errand.task:
                case wire.CheckOut(name=name):
                    ended.text = await _check_out(session, workspace, errand, name, limits)
                case wire.Commit(message=message):
                    ended = await commits.make(workspace, sandbox, errand, message, session.masker)
                case wire.CommitFile(path=path, text=text, message=message):
                    await _make_worktree(session, workspace, errand.session)
                    commits.add_file(workspace, path, text)
                    ended = await commits.make(workspace, sandbox, errand, message, session.masker)
                case wire.PushCommit():
                    ended.text = await commits.push(workspace, sandbox, errand, errand.task)
    except Exception as error:
        ended.ok, ended.text = False, _explain(error, errand.task.type)
    ended.text = clip(session.masker.text(ended.text), wire.MAX_INLINE_CHARS)
    return ended


async def examine(
    session: Session, order: wire.Examination, download: Download
) -> wire.ErrandEnded:
    spec, workspace = order.session, session.workspace.on(order.session.repository)
    bench = Bench(
        workspace.data, session.sandbox, session.masker, download, spec, order.task.standard
    )
    try:
        verdict = await checking.examine(bench, workspace, order.task)
    except Exception as error:
        text = clip(session.masker.text(_explain(error, order.type)), wire.MAX_INLINE_CHARS)
        return wire.ErrandEnded(errand=order.id, ok=False, text=text)
    return wire.ErrandEnded(errand=order.id, verdict=verdict)


async def try_group(session: Session, errand: wire.Errand, task: wire.TryGroup) -> wire.ErrandEnded:
    try:
        return await trials.run(session, errand, task)
    except Exception as error:
        text = clip(session.masker.text(_explain(error, task.type)), wire.MAX_INLINE_CHARS)
        return wire.ErrandEnded(errand=errand.id, ok=False, text=text)


def _explain(error: Exception, kind: str) -> str:
    if not isinstance(error, Failed | OSError):
        log.error("Could not run the errand %s.", kind, exc_info=error)
    return str(as_failure(error))


async def _make_worktree(session: Session, workspace: Workspace, spec: wire.SessionSpec) -> None:
    # A new clone would replace the folder that a running sandbox has mounted.
    if not (workspace.worktree.is_dir() and (session.process or session.lock.locked())):
        await session.prepare(workspace, spec)


async def _check_out(
    session: Session, workspace: Workspace, errand: wire.Errand, title: str, limits: wire.Limits
) -> str:
    spec, repository = errand.session, errand.repository
    await _make_worktree(session, workspace, spec)
    if worktree_name(repository) == workspace.worktree.name:
        return f"{title} is this session's own repository. Its worktree is {workspace.worktree}."
    name = workspace.clone_of(repository)
    known = name is not None and clones.has_files(workspace.root, name)
    if name is None or not known:
        name = await clones.add(workspace, spec, repository, title)
    where = (
        f"{title} is already checked out in {workspace.root / name}."
        if known
        else f"Checked out {title} in {workspace.root / name}, on the branch {branch_name(spec)}."
    )
    try:
        await shell.set_up_added(workspace, session.sandbox, errand, name, session.masker, limits)
    except Failed as failure:
        raise Failed(failure.layer, f"{where} {failure.message}\n", failure.advice) from None
    return where
