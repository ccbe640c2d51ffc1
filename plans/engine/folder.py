"""A plan on disk. No path or link is followed out of the repository."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from plans.engine.briefs import GROUPS_FILE
from plans.engine.errors import NoSuchPlan, ParseError, PlanError
from plans.engine.groups import Group, group_from
from plans.engine.models import Where
from plans.engine.parser import LAYOUT, MAX_FILE_BYTES, is_plan_file
from plans.engine.settings import SETTINGS_FOLDERS, is_settings_file
from plans.engine.targets import leaves_repository, sizes_from

HARNESS = ".ai-harness"
NOT_SOURCE = (".git", ".venv", "node_modules", "__pycache__", HARNESS)


@dataclass
class Folder:
    path: Path
    root: Path  # The Git repository round it; else the working directory if it is in that; else it.
    files: dict[str, bytes]  # The plan's, and the settings of the plan or else of the root.

    def size_of(self, target: str) -> int | None:
        if leaves_repository(target):
            return None
        for base in self._bases:
            try:
                if "*" in target:
                    start = base / target.partition("*")[0].rpartition("/")[0]
                    listing = {
                        path.relative_to(base).as_posix(): path.stat().st_size
                        for path in _walk(start, base)
                        if _inside(path, base) and path.is_file()
                    }
                    if (size := sizes_from(listing)(target)) is not None:
                        return size
                elif (base / target).is_file() and _inside(base / target, base):
                    return (base / target).stat().st_size
            except OSError:  # A name that is too long, or a folder that may not be read.
                continue
        return None

    @cached_property
    def _bases(self) -> list[Path]:
        if (self.root / ".git").exists():
            return [self.root]
        return list(dict.fromkeys([self.path, self.root, Path.cwd()]))


class Sliced(NamedTuple):
    groups: list[Group]
    budget: str
    digest: str  # The plan's, when it was sliced.


def load_folder(path: Path | str) -> Folder:
    folder = Path(os.path.realpath(path))
    if not os.path.isdir(folder):  # noqa: PTH112 (It does not raise for a name that is too long.)
        raise NoSuchPlan(f"There is no plan at {path}: it is not a folder.")
    working = Path.cwd() if folder.is_relative_to(Path.cwd()) else folder
    root = next((p for p in (folder, *folder.parents) if (p / ".git").exists()), working)
    found: dict[str, Path] = {}
    try:
        for base in (root, folder):
            for name in SETTINGS_FOLDERS:
                for file in _walk(base / name, root):
                    if is_settings_file(relative := file.relative_to(base).as_posix()):
                        found[relative] = file
        skip = len(folder.parts)
        for entry in folder.iterdir():
            if entry.name.lower() in LAYOUT and not _inside(entry, root):
                raise ParseError(Where(entry.name, 1), "This links out of the repository.")
            for file in _walk(entry, root) if entry.name.lower() in LAYOUT else [entry]:
                if is_plan_file(name := "/".join(file.parts[skip:])):
                    found[name] = file
    except OSError as error:
        raise PlanError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return Folder(folder, root, {name: _read(name, found[name], root) for name in sorted(found)})


def read_harness(folder: Path, name: str) -> bytes | None:
    try:
        return _harness_path(folder, name).read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise PlanError(f"{HARNESS}/{name} cannot be read: {error.strerror}.") from None


def write_harness(folder: Path, files: Mapping[str, str]) -> None:
    """Under `.ai-harness/`. A crash leaves each file as it was or as it should be."""
    for name, text in files.items():
        path = _harness_path(folder, name)
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("xb") as file:
                    file.write(text.encode(errors="replace"))
                    # The groups' pages can be made again, and there may be hundreds.
                    if not name.startswith("groups/"):
                        file.flush()
                        os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise PlanError(f"{path} cannot be written: {error.strerror}.") from None


def write_slice(folder: Path, files: Mapping[str, str]) -> None:
    """Writes `briefs.slice_files`, and removes the groups of an earlier slicing."""
    write_harness(folder, files)
    for path in _harness_path(folder, "groups").glob("[0-9]*-*.md"):
        if f"groups/{path.name}" not in files:
            path.unlink()


def read_groups(folder: Path) -> Sliced | None:
    """As `write_slice` left them."""
    content = read_harness(folder, GROUPS_FILE)
    if content is None:
        return None
    try:
        data = json.loads(content)
        return Sliced(
            [group_from(group) for group in data["groups"]], data["budget"], data["digest"]
        )
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        where = Where(f"{HARNESS}/{GROUPS_FILE}", getattr(error, "lineno", 1))
        raise ParseError(where, "This file is damaged. Delete it and slice again.") from None


def _harness_path(folder: Path, name: str) -> Path:
    path = folder / HARNESS / name
    if not _inside(path, Path(os.path.realpath(folder))):
        raise PlanError(f"{path} leads out of the plan's folder.")
    return path


def _inside(path: Path, root: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(root)


def _walk(start: Path, root: Path) -> Iterator[Path]:
    if _inside(start, root):
        for parent, folders, names in os.walk(start, onerror=_raise_if_forbidden):
            folders[:] = [name for name in folders if name not in NOT_SOURCE]
            base = Path(parent)
            yield from (base / name for name in names)


def _raise_if_forbidden(error: OSError) -> None:
    if isinstance(error, PermissionError):
        raise error


def _read(name: str, path: Path, root: Path) -> bytes:
    if path.is_symlink() and not _inside(path, root):
        raise ParseError(Where(name, 1), "This links out of the repository.")
    if not path.is_file():
        raise ParseError(Where(name, 1), "This is not a file that can be read.")
    try:
        with path.open("rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise ParseError(Where(name, 1), f"This cannot be read: {error.strerror}.") from None
