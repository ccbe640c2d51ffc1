"""Picks a plan's text out of a commit, and measures the files that it may mean to change."""

import json
import posixpath

from daemon.errors import Failed
from daemon.git import trees
from daemon.wire import plan_files, skills

ADVICE = "Give the folder that holds the plan's README.md and features/."


def choose(tree: trees.Tree, folder: str, branch: str) -> dict[str, trees.Entry]:
    """The limits are checked here, before any file is read."""
    if tree.resolve(folder) is None:
        raise Failed("machine", f"The branch {branch} has no folder {folder}.", ADVICE)
    chosen = {}
    for top in (folder, *plan_files.SETTINGS):
        real = tree.resolve(top)
        for count, (name, _) in enumerate(tree.files(real) if real is not None else ()):
            if count > 10 * skills.MAX_FILES:
                raise Failed("machine", "The folder has too many files to look through.", ADVICE)
            path = posixpath.join(top, name)
            if plan_files.TEXT.search(name) and (entry := tree.file(path)):
                chosen[path] = entry
    size = sum(entry.size for entry in chosen.values())
    if len(chosen) >= skills.MAX_FILES or size > skills.MAX_EXPANDED_BYTES:
        limits = f"{skills.MAX_FILES:,} files or {skills.MAX_EXPANDED_BYTES >> 20} MiB"
        raise Failed("machine", f"The folder's text exceeds {limits}.", ADVICE)
    return chosen


def sizes(tree: trees.Tree) -> dict[str, bytes]:
    return {plan_files.SIZES: json.dumps(tree.sizes()).encode()}
