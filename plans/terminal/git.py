"""What has changed in the person's repository. Nothing here writes to it."""

import hashlib
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from plans.engine.errors import PlanError
from plans.engine.folder import HARNESS, Folder


@dataclass
class Moment:
    commit: str = ""  # Empty before the first.
    uncommitted: dict[str, str] = field(default_factory=dict)  # A digest of each such file.


def is_repository(folder: Folder) -> bool:
    return (folder.root / ".git").exists()


def ask(root: Path, *arguments: str, may_fail: bool = False) -> str:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise PlanError(f"git cannot be run: {error.strerror}.") from None
    if done.returncode and not may_fail:
        raise PlanError(
            f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}"
        )
    return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


def commit_of(root: Path, name: str) -> str:
    return ask(root, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", may_fail=True)


def is_known(root: Path, commit: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40,64}", commit) and commit_of(root, commit))


def is_shared(root: Path, branch: str) -> bool:
    """Whether HEAD is on that branch, or on any. With no remote, an agent clones this folder."""
    kind = "refs/remotes" if ask(root, "remote") else "refs/heads"
    refs = ask(root, "for-each-ref", "--format=%(refname)", "--contains", "HEAD", kind).split()
    return any(ref.endswith(branch) for ref in refs)


def arrival(folder: Folder) -> Moment:
    """The commit that brought the plan, for work that was begun before it was sliced."""
    inside = folder.path.relative_to(folder.root).as_posix()
    found = ask(folder.root, "rev-list", "HEAD", "--", f"{inside}/features", may_fail=True).split()
    return Moment(found[-1] if found else commit_of(folder.root, "HEAD"))


def now(root: Path) -> Moment:
    commit = commit_of(root, "HEAD")
    return Moment(commit, {path: _digest(root / path) for path in _differing(root, commit)})


def changed_since(root: Path, moment: Moment) -> set[str]:
    """Committed or not. What was uncommitted then counts only if it has changed again."""
    before = moment.uncommitted
    paths = _differing(root, moment.commit) | before.keys()
    return {path for path in paths if path not in before or before[path] != _digest(root / path)}


def _differing(root: Path, commit: str) -> set[str]:
    listed = ask(root, "ls-files", "-z", "--others", "--exclude-standard")
    if commit:
        listed += ask(root, "diff", "-z", "--name-only", "--no-renames", commit, "--")
    else:
        listed += ask(root, "ls-files", "-z")
    return {path for path in listed.split("\0") if path and HARNESS not in path.split("/")}


def _digest(path: Path) -> str:
    try:
        if path.is_symlink() or not path.is_file():
            return str(path.readlink())
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # It was deleted, or is a submodule.
        return ""
