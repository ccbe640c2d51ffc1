"""What changed between two versions."""

import difflib

from agents.skills import versions
from agents.skills.engine.tree import File
from agents.skills.models import Version
from core.decoding import is_utf16
from daemon.wire import FileDiff

MAX_FILES = 100
# Comparing lines can take time that grows with the square of their number.
MAX_LINES = 3000
MAX_PATCH_CHARS = 50_000


def between(old: Version | None, new: Version) -> tuple[list[FileDiff], int]:
    """With how many more files have changed."""
    before, after = versions.files_of(old), versions.files_of(new)
    paths = sorted(path for path in before | after if before.get(path) != after.get(path))
    shown = [compare(path, before.get(path), after.get(path)) for path in paths[:MAX_FILES]]
    return shown, len(paths) - len(shown)


def text_of(file: File | None) -> str | None:
    """None for one that is not text."""
    data = file.data if file else b""
    if is_utf16(data):
        return data.decode("utf-16", "replace")
    return None if b"\0" in data else data.decode("utf-8-sig", "replace")


def compare(path: str, old: File | None, new: File | None) -> FileDiff:
    before, after = text_of(old), text_of(new)
    what = "Added" if old is None else "Removed" if new is None else "Changed"
    if before is None or after is None:
        return FileDiff(path=path, patch=f"@ {what}. It is not text.")
    sides = before.splitlines(), after.splitlines()
    if max(map(len, sides)) > MAX_LINES:
        return FileDiff(path=path, patch=f"@ {what}. It is too long to compare.")
    lines = list(difflib.unified_diff(*sides, lineterm=""))[2:]
    patch = "\n".join(lines) or f"@ {what}, with no difference in its lines."
    return FileDiff(
        path=path,
        patch=patch[:MAX_PATCH_CHARS],
        added=sum(line.startswith("+") for line in lines),
        removed=sum(line.startswith("-") for line in lines),
        truncated=len(patch) > MAX_PATCH_CHARS,
    )


def skills_changed(old: Version | None, new: Version) -> dict[str, list[str]]:
    before = {skill.name: skill.digest for skill in old.contents.skills} if old else {}
    after = {skill.name: skill.digest for skill in new.contents.skills}
    return {
        "added": sorted(after.keys() - before.keys()),
        "changed": sorted(name for name in before if after.get(name, before[name]) != before[name]),
        "removed": sorted(before.keys() - after.keys()),
    }


def base_of(version: Version, number: int | None) -> Version | None:
    """The version with this number, or else the one before."""
    if number:
        return versions.access_version(version.library, number)
    return version.library.versions.filter(number=version.number - 1).first()
