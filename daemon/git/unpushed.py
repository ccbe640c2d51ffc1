"""The work that a session would lose with this machine."""

from daemon import wire
from daemon.errors import Failed
from daemon.git import snapshot
from daemon.git.clones import has_files
from daemon.sandbox.guard import Sandbox
from daemon.wire import pools
from daemon.workspace import Checkout, Workspace

MAX_NAMED_FILES = 8
DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv")


async def describe(workspace: Workspace, sandbox: Sandbox) -> str:
    """A line for each clone that holds any, or ""."""
    own, lines = workspace.worktree.name, []
    for name, checkout in list(workspace.record.checkouts.items()):
        if name.partition("/")[0] != own or not has_files(workspace.root, name):
            continue
        try:
            async with snapshot.take(workspace, sandbox, name) as taken:
                line = await _summary(taken, checkout)
        except Failed:
            line = "a worktree that Git cannot read"
        if line and name != own:
            line = f"{pools.ADDED_CLONE}{name.rpartition('/')[2]}, {line}"
        lines.append(line)
    return "\n".join(filter(None, lines))


async def _summary(taken: snapshot.Snapshot, checkout: Checkout) -> str:
    on_host = (checkout.base, checkout.pushed, *checkout.pushed_elsewhere.values())
    known = [f"^{commit}" for commit in on_host if commit]
    commits = int(await taken.git("rev-list", "--count", taken.head, *known)) if taken.head else 0
    trees = (await taken.tree_of(taken.head), taken.tree, "--", snapshot.NOT_OURS)
    listed = await taken.git(*DIFF, "--name-only", "-z", *trees, limit=wire.MAX_FILE_BYTES)
    paths = [" ".join(path.split())[-100:] for path in listed.split("\0")[:-1]]
    parts = [f"{commits} commit{'s' * (commits != 1)}"] if commits else []
    if paths:
        more = f" and {len(paths) - MAX_NAMED_FILES} more" * (len(paths) > MAX_NAMED_FILES)
        parts.append(f"uncommitted changes to {', '.join(paths[:MAX_NAMED_FILES])}{more}")
    return " and ".join(parts)


async def as_patch(workspace: Workspace, sandbox: Sandbox, name: str) -> str:
    """From what the host has to the worktree as it is. It may be cut off past the limit."""
    checkout = workspace.record.checkouts[name]
    async with snapshot.take(workspace, sandbox, name) as taken:
        start = await taken.tree_of(checkout.pushed or checkout.base)
        trees = (start, taken.tree, "--", snapshot.NOT_OURS)
        patch = await taken.git(*DIFF, "--binary", *trees, limit=pools.MAX_PATCH_BYTES + 1)
    return patch and f"{patch}\n"
