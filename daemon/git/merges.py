"""Brings other branches into a session's worktree, for a group of a plan.

As in heads.py, git runs in the session's own `.git` only in the sandbox, and with no credential.
"""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from daemon import environment, files, wire
from daemon.git.changes import Git
from daemon.git.commands import GitFailed, git, isolated
from daemon.sandbox.guard import Sandbox
from daemon.sandbox.layout import Access
from daemon.sandbox.policy import Needs
from daemon.workspace import Workspace

# It tells a merge of ours from one that the agent began.
SUBJECT = "Merge the plan's branch"
MAX_READ_BYTES = 32 * 1024 * 1024
_MARKER = re.compile(rb"^(<{7} HEAD|>{7} [0-9a-f]{40})", re.M)


async def in_worktree(
    workspace: Workspace, sandbox: Sandbox, repository: wire.RepositorySpec, cache: Path
) -> Git:
    """For while no turn runs, so that any lock is left from a git that was killed."""
    tree = workspace.worktree
    files.remove(workspace.root, f"{tree.name}/.git/index.lock")
    wrapper = await sandbox.wrapper(Needs({tree: Access.WRITE, cache: Access.READ}))
    env = isolated() | environment.identity(repository)
    return functools.partial(git, tree, env=env, wrapper=wrapper)


def _read(workspace: Workspace, path: str) -> bytes:
    inside = f"{workspace.worktree.name}/{path}"
    return files.read_file(workspace.root, inside, MAX_READ_BYTES) or b""


def is_under_way(workspace: Workspace) -> bool:
    is_ours = _read(workspace, ".git/MERGE_MSG").startswith(SUBJECT.encode())
    return is_ours and bool(_read(workspace, ".git/MERGE_HEAD"))


def still_marked(workspace: Workspace, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if _MARKER.search(_read(workspace, path))]


async def conclude(run: Git) -> None:
    await run("add", "--all")
    await run("commit", "--quiet", "--no-edit", "--no-gpg-sign", "--cleanup=strip")


async def abort(run: Git) -> None:
    """All work was committed before the merge began."""
    await run("reset", "--quiet", "--hard")


async def merge(run: Git, cache: Path, tips: dict[str, str]) -> list[str]:
    """`tips` has commits by branch. It stops at the first that conflicts, and returns the files."""
    if tips:
        options = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules")
        await run("fetch", *options, "--", str(cache), "+refs/heads/*:refs/remotes/origin/*")
    for branch, commit in tips.items():
        options = ("--ff", "--no-gpg-sign", "--allow-unrelated-histories")
        try:
            await run("merge", "--quiet", *options, "-m", f"{SUBJECT} {branch}", commit)
        except GitFailed:
            unmerged = await run("diff", "--name-only", "--diff-filter=U", "-z")
            if not unmerged:
                raise
            return unmerged.split("\0")[:-1]
    return []
