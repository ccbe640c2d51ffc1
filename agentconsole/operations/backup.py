"""Writing a backup beside running servers."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from django.conf import settings
from django.core.files.storage import Storage, default_storage
from django.db import connection
from django.utils import timezone

from agentconsole import data
from agentconsole.data import StartError
from agentconsole.operations import archive, keys, snapshots
from agentconsole.operations.archive import Contents, Writer
from agentconsole.operations.snapshots import Snapshot
from core.files import storage
from core.files.models import Transfer

MAX_SNAPSHOTS = 50


class FileCopier:
    """Remembers on disk which files it has dealt with, since there may be millions."""

    def __init__(self, writer: Writer, ledger: sqlite3.Connection) -> None:
        self.writer, self.ledger, self.round = writer, ledger, 0
        ledger.execute("CREATE TABLE files (name TEXT PRIMARY KEY, is_copied INT, round INT)")

    def catch_up(self, snapshot: Snapshot) -> bool:
        """Copies what is new in it. False if one of those has gone since it was taken.

        A file is deleted only after its row. So one that a later snapshot still names was lost
        before the backup began, and no waiting would bring it back.
        """
        self.round += 1
        is_whole = True
        source = default_storage if Transfer._meta.db_table in snapshot.tables else storage.direct()
        for name in snapshot.file_names():
            seen = "UPDATE files SET round = ? WHERE name = ?"
            if not self.ledger.execute(seen, [self.round, name]).rowcount:
                is_copied = self.copy(source, name)
                is_whole &= is_copied
                row = [name, is_copied, self.round]
                self.ledger.execute("INSERT INTO files VALUES (?, ?, ?)", row)
        return is_whole

    def copy(self, source: Storage, name: str) -> bool:
        try:
            file = source.open(name)
        except FileNotFoundError:
            return False
        with file:
            self.writer.add(archive.FILES + name, file)
        return True

    def names(self, *, is_copied: bool, is_named: bool) -> Iterator[str]:
        query = "SELECT name FROM files WHERE is_copied = ? AND (round = ?) = ?"
        return (name for (name,) in self.ledger.execute(query, [is_copied, self.round, is_named]))

    def describe(self, contents: Contents) -> None:
        contents.file_count = sum(1 for _ in self.names(is_copied=True, is_named=True))
        contents.deleted_files = list(self.names(is_copied=True, is_named=False))
        contents.lost_files = sum(1 for _ in self.names(is_copied=False, is_named=True))


def write(path: Path, with_keys: list[str], *, with_files: bool) -> Contents:
    with archive.writing(path, version("agentconsole")) as writer:
        if with_keys:
            writer.add_text(data.KEY_FILE, "\n".join(with_keys))
        for name in archive.DAEMON_FILES:
            if (own := settings.DATA_FOLDER / name).is_file():
                with own.open("rb") as file:
                    writer.add(name, file)
        if with_files:
            contents = write_files_and_database(writer)
        else:
            with snapshots.taken() as snapshot:
                contents = write_database(writer, snapshot)
            contents.has_files = False
        writer.add_text(archive.CONTENTS, contents.model_dump_json())
    return contents


def write_files_and_database(writer: Writer) -> Contents:
    """The database goes in last, as of a moment at which every file that it names is in."""
    with closing(sqlite3.connect(writer.scratch / "ledger")) as ledger:
        copier = FileCopier(writer, ledger)
        for _ in range(MAX_SNAPSHOTS):
            with snapshots.taken() as snapshot:
                if copier.catch_up(snapshot):
                    contents = write_database(writer, snapshot)
                    copier.describe(contents)
                    return contents
    raise StartError("Files were deleted faster than they could be copied. Try again.")


def write_database(writer: Writer, snapshot: Snapshot) -> Contents:
    return Contents(
        taken_at=timezone.now(),
        engine=connection.vendor,
        migrations=snapshot.migrations(),
        key_fingerprints=keys.fingerprints_in(snapshot),
        tables=snapshot.write(writer),
    )


def check_destination(path: Path) -> None:
    if not path.parent.is_dir():
        raise StartError(f"There is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise StartError(f"{path} is not a file. Name one, such as agentconsole.tar.gz.")
    if path.exists() and path.stat().st_size and not archive.is_backup(path):
        raise StartError(f"{path} exists and is not a backup, so it is not replaced.")
