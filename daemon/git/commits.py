"""Commits that an agent asks to push, kept where it cannot change them.

A person approves a push by its diff, perhaps days later. Git believes an object file's name, so in
the agent's own clone one commit could show one thing and send another. A fetch names objects anew.
"""

import contextlib
import functools
import os
from pathlib import Path

from daemon import files, wire
from daemon.errors import Failed
from daemon.git import changes, remotes, snapshot
from daemon.git.clones import has_files
from daemon.git.commands import GitFailed, git, init_bare
from daemon.masking import Masker
from daemon.sandbox.guard import Sandbox
from daemon.workspace import Checkout, Workspace, branch_name


def _locate(workspace: Workspace, repository: wire.RepositorySpec) -> tuple[str, Checkout]:
    name = workspace.clone_of(repository)
    if name is None:
        raise _not_checked_out()
    return name, workspace.record.checkouts[name]


def _not_checked_out() -> Failed:
    message = "This repository is not checked out in this session."
    return Failed("tool", message, "Check it out, make your changes there, and try again.")


async def _keep(taken: snapshot.Snapshot, commit: str, store: Path, checkout: Checkout) -> None:
    alternate = os.fsencode(Path(checkout.cache, "objects"))
    files.write_file(
        taken.root, f"{store.relative_to(taken.root)}/objects/info/alternates", alternate
    )
    await init_bare(store, commit)
    files.write_file(taken.folder, "refs/heads/kept", commit + "\n")
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")
    await git(store, "fetch", *options, "--", str(taken.folder), f"kept:refs/kept/{commit}")


def add_file(workspace: Workspace, path: str, text: str) -> None:
    relative, data = f"{workspace.worktree.name}/{path}", text.encode()
    folder, name = os.path.split(relative)
    is_there = name in files.names(workspace.root, folder)
    if is_there and files.read_file(workspace.root, relative, len(data)) != data:
        raise Failed("tool", f"The repository has another {path} already.", "Use another name.")
    files.write_file(workspace.root, relative, data, 0o644)


async def make(
    workspace: Workspace, sandbox: Sandbox, errand: wire.Errand, message: str, masker: Masker
) -> wire.ErrandEnded:
    name, checkout = _locate(workspace, errand.repository)
    if not has_files(workspace.root, name):
        raise _not_checked_out()
    store = workspace.kept_commits(name)
    in_store = functools.partial(git, store)
    async with snapshot.take(workspace, sandbox, name) as taken:
        await changes.commit_all(taken, errand.repository, message)
        head, base = taken.head, filter(None, [checkout.base])
        if not head or not await taken.git("rev-list", "-1", head, "--not", *base):
            message = "There is nothing to push: the clone has no commit beyond its base."
            raise Failed("tool", message, f"Make your changes in {taken.worktree} first.")
        await _keep(taken, head, store, checkout)
    await changes.refuse_own_folder(in_store, head, checkout)
    diffs, omitted = await changes.compare(in_store, checkout.base, head, masker)
    text = f"The work is committed as {head[:10]}.{changes.left_out(taken)}"
    return wire.ErrandEnded(errand=errand.id, text=text, commit=head, diffs=diffs, omitted=omitted)


async def keep_all(
    workspace: Workspace, sandbox: Sandbox, repository: wire.RepositorySpec, message: str
) -> str:
    """The head commit once all is committed, even if that is only the one it started from."""
    name, checkout = _locate(workspace, repository)
    store = workspace.kept_commits(name)
    async with snapshot.take(workspace, sandbox, name) as taken:
        await changes.commit_all(taken, repository, message)
        if not taken.head:
            raise Failed("tool", "The repository is still empty.", "Nothing was written to it.")
        await _keep(taken, taken.head, store, checkout)
    await changes.refuse_own_folder(functools.partial(git, store), taken.head, checkout)
    return taken.head


async def push(
    workspace: Workspace, sandbox: Sandbox, errand: wire.Errand, task: wire.PushCommit
) -> str:
    commit, branch = task.commit, remotes.check_branch(task.branch, "Choose another.")
    name, checkout = _locate(workspace, errand.repository)
    store = workspace.kept_commits(name)
    if not (store / "refs/kept" / commit).exists():
        try:
            async with snapshot.take(workspace, sandbox, name) as taken:
                await _keep(taken, commit, store, checkout)
        except (GitFailed, OSError):
            message = f"This session's clone does not have the commit {commit[:10]}."
            raise Failed("tool", message, "Ask for the push again.") from None
    await changes.refuse_own_folder(functools.partial(git, store), commit, checkout)
    async with remotes.connect(workspace.data, errand.repository) as remote:
        await remote.push(store, commit, branch)
    if branch == branch_name(errand.session):
        checkout.pushed = commit
    else:
        checkout.pushed_elsewhere[branch] = commit
    workspace.save()
    if has_files(workspace.root, name):
        # The push has happened, whatever has become of the clone.
        with contextlib.suppress(OSError):
            changes.track(workspace, name, branch, commit)
    return f"Pushed {commit[:10]} to {branch}."
