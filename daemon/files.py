"""File access that follows no link below a trusted root, since agents can plant links."""

import contextlib
import errno
import fcntl
import os
import secrets
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

_FOLDER = os.O_RDONLY | os.O_DIRECTORY


@contextlib.contextmanager
def open_folder(root: Path, relative: str, *, create: bool = False) -> Iterator[int]:
    """With `create`, missing folders are made, also in the place of a link."""
    descriptor = os.open(root, _FOLDER)
    try:
        for name in PurePosixPath(relative).parts:
            if name in ("..", "/"):
                raise PermissionError(f"{relative} leaves {root}")
            if create:
                _make_folder(descriptor, name)
            parent = descriptor
            descriptor = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=parent)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def _make_folder(parent: int, name: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISLNK(os.lstat(name, dir_fd=parent).st_mode):
            return
        os.unlink(name, dir_fd=parent)
    os.mkdir(name, dir_fd=parent)


def make_folder(root: Path, relative: str) -> Path:
    with open_folder(root, relative, create=True):
        return root / relative


def read_file(root: Path, relative: str, limit: int) -> bytes | None:
    """None unless it is a regular file of at most `limit` bytes."""
    parent, name = os.path.split(relative)
    try:
        with open_folder(root, parent) as folder:
            # Opening a named pipe would otherwise block.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError:
        return None
    found = os.fstat(descriptor)
    if not stat.S_ISREG(found.st_mode) or found.st_size > limit:
        os.close(descriptor)
        return None
    with os.fdopen(descriptor, "rb") as file:
        return file.read(found.st_size)


def write_file(
    root: Path, relative: str, data: bytes | str, mode: int = 0o600, *, durably: bool = False
) -> None:
    """Replaces the file in one step. Only its owner can read it. `durably` waits for the disk."""
    parent, name = os.path.split(relative)
    draft = f".draft-{secrets.token_hex(6)}"
    with open_folder(root, parent, create=True) as folder:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data.encode() if isinstance(data, str) else data)
                if durably:
                    file.flush()
                    os.fsync(descriptor)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.unlink(draft, dir_fd=folder)
            raise
        if durably:
            os.fsync(folder)


def remove(root: Path, relative: str) -> None:
    """Removes a file, a link or a whole folder, if it is there."""
    parent, name = os.path.split(relative)
    absent = contextlib.suppress(FileNotFoundError, NotADirectoryError)
    with absent, open_folder(root, parent) as folder:
        if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            os.unlink(name, dir_fd=folder)
            return
        # Some tools, such as Go, leave read-only folders.
        for _, _, _, inner in os.fwalk(name, dir_fd=folder):
            os.fchmod(inner, 0o700)
        shutil.rmtree(name, dir_fd=folder)


def names(root: Path, relative: str) -> list[str]:
    """What is in a folder. Empty if it is missing, or is no folder."""
    try:
        with open_folder(root, relative) as folder:
            return os.listdir(folder)  # noqa: PTH208
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return []
        raise


def remove_except(root: Path, relative: str, kept: Collection[str]) -> None:
    """Leaves the paths in `kept`, and the folders that lead to them."""
    if not any(PurePosixPath(path).is_relative_to(relative) for path in kept):
        remove(root, relative)
    elif relative not in kept:
        for name in names(root, relative):
            remove_except(root, f"{relative}/{name}", kept)


def regular_files(root: Path, relative: str) -> Iterator[tuple[str, os.stat_result]]:
    """Every regular file below a folder, by its path within that folder."""
    with contextlib.ExitStack() as stack:
        try:
            top = stack.enter_context(open_folder(root, relative))
        except OSError:
            return
        for parent, folders, names, folder in os.fwalk(dir_fd=top):
            folders.sort()
            for name in sorted(names):
                with contextlib.suppress(FileNotFoundError):
                    found = os.lstat(name, dir_fd=folder)
                    if stat.S_ISREG(found.st_mode):
                        yield f"{parent}/{name}".removeprefix("./"), found


def take_lock(path: Path, patience: float = 0) -> int | None:
    """The descriptor that holds the lock, or None if another process keeps it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(0.02)
        else:
            return descriptor
