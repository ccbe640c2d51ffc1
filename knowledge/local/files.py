"""Reads and writes memory files, and never through a link."""

import os
import re
import stat
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from core.decoding import is_utf16, with_lf
from knowledge.local import Problem, layout
from knowledge.local.layout import Roots

MAX_BYTES = 2**20
MAX_FILES = 10_000
CREDENTIAL = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY|\b(?:sk-(?:ant|proj)-[\w-]{30}|sk-[A-Za-z0-9]{40}"
    r"|gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40}|glpat-[\w-]{20}|xox[abpr]-\d[\w-]{20}"
    r"|AKIA[A-Z0-9]{16}\b|AIza[\w-]{35})"
)


@dataclass
class Memory:
    files: dict[str, bytes] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # With the reason for each.


def scan(roots: Roots) -> Memory:
    memory = Memory()
    names = layout.candidates(roots)
    if len(names) > MAX_FILES:
        raise Problem(f"The memory folders hold more than the limit of {MAX_FILES:,} files.")
    for name in names:
        try:
            if layout.area_of(name):
                if (data := read(roots, name)) is not None:
                    refuse_credentials(roots, name, data)
                    memory.files[name] = data
            elif layout.area_of(f"{name}/MEMORY.md"):
                unlinked_path(roots, name)
        except Problem as problem:
            memory.left_out[name] = str(problem)
    return memory


def refuse_credentials(roots: Roots, name: str, data: bytes) -> None:
    text = decode(data)
    if found := CREDENTIAL.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise Problem(f"{layout.path_of(roots, name)}: line {line} seems to hold a key or token.")


def unlinked_path(roots: Roots, name: str) -> Path:
    """The runtime's own folder may be a link, and nothing below it."""
    path = layout.path_of(roots, name)
    for step in [path, *path.parents][: name.count("/")]:
        if os.path.islink(step):  # noqa: PTH114 - Path.is_symlink raises in a closed folder.
            raise Problem(f"{step}: it is a link, and links are not followed.")
    return path


def read(roots: Roots, name: str) -> bytes | None:
    """None only if the file is surely not there, since that can mean it was deleted."""
    path = unlinked_path(roots, name)
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            raise Problem(f"{path}: it is not a plain file.")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Problem(f"{path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise Problem(f"{path}: it is larger than the limit of {MAX_BYTES >> 20} MiB.")
    return data


def replace(roots: Roots, name: str, old: bytes | None, new: bytes | None) -> None:
    """Writes or deletes the file, unless a running session has changed it from `old`."""
    path = layout.path_of(roots, name)
    if read(roots, name) != old:
        raise Problem(f"{path}: it changed just now, so it waits for the next time.")
    try:
        if new is None:
            path.unlink(missing_ok=True)
        else:
            write_whole(path, new)
    except OSError as error:
        raise Problem(f"{path}: {error.strerror}.") from None


def write_whole(path: Path, data: bytes) -> None:
    """Never seen half-written. A new file is private, and an old one keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            if path.exists():
                os.fchmod(handle, stat.S_IMODE(path.stat().st_mode))
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def decode(data: bytes) -> str:
    """With LF line ends, however an editor saved it."""
    try:
        text = data.decode("utf-16" if is_utf16(data) else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return with_lf(text)
