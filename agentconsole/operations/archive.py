"""A backup file: a gzipped tar that begins with its format and ends with its checksums."""

import gzip
import hashlib
import io
import os
import re
import tarfile
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ValidationError

from agentconsole import data
from agentconsole.data import StartError

FORMAT = 1
LABEL, CONTENTS, SUMS = "agentconsole-backup.json", "contents.json", "SHA256SUMS"
FILES = "files/"
DAEMON_FILES = ("daemon/runtimes.toml", "daemon/isolation.toml")
SINGLES = (LABEL, CONTENTS, SUMS, data.KEY_FILE, data.DATABASE_FILE, *DAEMON_FILES)
# No part begins with a dot, so none leads upwards.
PART = r"[\w-][\w.-]{0,199}"
IN_A_FOLDER = re.compile(rf"files(/{PART}){{1,8}}|tables/{PART}", re.ASCII)
MAX_DESCRIPTION_BYTES = 64 * 2**20
CHUNK = 2**20
DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)

Description = TypeVar("Description", bound=BaseModel)


class Label(BaseModel):
    format: int
    version: str = ""  # Of the program that wrote it.


class Table(BaseModel):
    columns: list[str]
    counters: dict[str, int] = {}  # By column, the last id that was given out.


class Contents(BaseModel):
    taken_at: AwareDatetime
    engine: Literal["sqlite", "postgresql"]
    migrations: list[tuple[str, str]]
    key_fingerprints: list[str]
    tables: dict[str, Table] = {}  # PostgreSQL's. SQLite's file describes itself.
    has_files: bool = True
    file_count: int = 0
    deleted_files: list[str] = []  # Copied, and then deleted before the database was.
    lost_files: int = 0  # Named by a row, but not in the storage.


class Hashing(io.RawIOBase):
    def __init__(self, source: IO[bytes]) -> None:
        self.source, self.hash = source, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        chunk = self.source.read(size)
        self.hash.update(chunk)
        return chunk

    def line(self, name: str) -> bytes:
        """As `sha256sum` writes it."""
        while self.read(CHUNK):
            pass
        return f"{self.hash.hexdigest()}  {name}\n".encode()


def is_allowed(name: str) -> bool:
    return name in SINGLES or bool(IN_A_FOLDER.fullmatch(name))


class Writer:
    def __init__(self, tar: tarfile.TarFile, sums: IO[bytes], scratch: Path) -> None:
        self.tar, self.sums, self.scratch = tar, sums, scratch

    def add(self, name: str, content: IO[bytes]) -> None:
        if not is_allowed(name):
            raise StartError(f"A backup cannot hold a file named {name!r}.")
        entry = tarfile.TarInfo(name)
        entry.size, entry.mode, entry.mtime = content.seek(0, os.SEEK_END), 0o600, int(time.time())
        content.seek(0)
        hashing = Hashing(content)
        self.tar.addfile(entry, hashing)
        forget_entries(self.tar)
        self.sums.write(hashing.line(name))

    def add_text(self, name: str, text: str) -> None:
        self.add(name, io.BytesIO(text.encode()))


def forget_entries(tar: tarfile.TarFile) -> None:
    """It would keep each in memory."""
    vars(tar)["members"].clear()


@contextmanager
def writing(path: Path, version: str) -> Iterator[Writer]:
    """The file appears only once it is whole and on disk, and only this user can read it."""
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as folder:
        scratch = Path(folder)
        (draft := scratch / "draft").touch(0o600)
        with draft.open("wb") as file, tempfile.TemporaryFile(dir=scratch) as sums:
            with (
                gzip.GzipFile("", "wb", 1, file) as packed,
                tarfile.open(fileobj=packed, mode="w") as tar,
            ):
                writer = Writer(tar, sums, scratch)
                writer.add_text(LABEL, Label(format=FORMAT, version=version).model_dump_json())
                yield writer
                writer.add(SUMS, sums)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    data.flush(path.parent)


def entries(file: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    file.seek(0)
    with gzip.GzipFile(fileobj=file) as packed, tarfile.open(fileobj=packed, mode="r|") as tar:
        while entry := tar.next():
            forget_entries(tar)
            content = tar.extractfile(entry) if entry.type == tarfile.REGTYPE else None
            yield entry, content or io.BytesIO()
        while packed.read(CHUNK):  # gzip checks its own sum at the very end.
            pass


def is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            return any(entry.name == LABEL for entry, _ in islice(entries(file), 1))
        except DAMAGE:
            return False


def damaged(why: str) -> StartError:
    return StartError(f"The backup is damaged: {why}. Nothing was changed. Use another copy.")


def parse(shape: type[Description], name: str, content: Hashing) -> Description:
    try:
        return shape.model_validate_json(content.read(MAX_DESCRIPTION_BYTES))
    except ValidationError:
        raise damaged(f"its {name} cannot be read") from None


def verify(file: IO[bytes], keep: Callable[[str, Hashing], None]) -> Contents:
    """Reads all of it. What `keep` was handed is sound only once this has returned."""
    label, contents, listed, found = None, None, None, hashlib.sha256()
    try:
        for entry, content in entries(file):
            name, hashing = entry.name, Hashing(content)
            if label is None:
                if name != LABEL:
                    break
                label = check_format(parse(Label, name, hashing))
            elif entry.type != tarfile.REGTYPE or not is_allowed(name) or listed:
                raise damaged(f"it holds {name[:200]!r}, which no backup does")
            elif name == CONTENTS:
                contents = parse(Contents, name, hashing)
            elif name != SUMS:
                keep(name, hashing)
            line = hashing.line(name)
            if name == SUMS:
                listed = hashing.hash.digest()
            else:
                found.update(line)
    except DAMAGE:
        if label:
            raise damaged("it is cut off, or some of it has changed") from None
    if label is None:
        raise StartError("This is not a backup that `agentconsole backup` wrote.")
    if not (listed and contents):
        raise damaged("it is cut off")
    if listed != found.digest():
        raise damaged("its checksums do not match")
    return contents


def check_format(label: Label) -> Label:
    if label.format != FORMAT:
        raise StartError(
            f"This backup has format {label.format}, from agentconsole {label.version[:40]!r}, "
            f"and this version reads format {FORMAT}. Restore it with that version or a newer one."
        )
    return label
