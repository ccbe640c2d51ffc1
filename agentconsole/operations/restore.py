"""Putting a backup in place. It migrates nothing, so an older version can start on the result."""

import filecmp
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from django.core.files import File
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from agentconsole import data, database_url
from agentconsole.data import StartError
from agentconsole.operations import archive, keys, presence, starting
from agentconsole.operations.archive import Contents
from core.files import storage

ENGINES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
BESIDE_DATABASE = (f"{data.DATABASE_FILE}-wal", f"{data.DATABASE_FILE}-shm")


@dataclass
class Restoring:
    folder: Path
    file: IO[bytes]
    stage: Path  # All of the backup but its files, unpacked and verified.
    replace: bool
    resume: bool
    notes: list[str] = field(default_factory=list)

    def run(self, contents: Contents, ring: list[str]) -> None:
        check_fits(contents, ring)
        with presence.none_starting():
            if presence.others():
                raise StartError("A server or a worker is running on this data. Stop them all.")
            if (has_data := self.has_data()) and not self.replace:
                raise StartError(
                    "There is an installation here already. Restore into an empty one, or add "
                    "--replace: its database is then kept aside."
                )
            self.put_files(contents)
            self.keep_aside(ring, has_data=has_data)
            with self.changing_keys(ring):
                self.put_database(contents)
        for name in archive.DAEMON_FILES:
            self.put_daemon_file(name)

    def has_data(self) -> bool:
        if connection.vendor == "postgresql":
            return "django_migrations" in connection.introspection.table_names()
        present = self.folder / data.DATABASE_FILE
        return present.exists() and present.stat().st_size > 0

    def put_files(self, contents: Contents) -> None:
        """Each name holds an id, so they disturb none of the present data's."""
        deleted = set(contents.deleted_files)
        for entry, content in archive.entries(self.file) if contents.file_count else ():
            name = entry.name.removeprefix(archive.FILES)
            if name != entry.name and name not in deleted:
                with tempfile.TemporaryFile(dir=self.stage) as copy:
                    shutil.copyfileobj(content, copy)
                    put_file(name, copy)

    def stored_keys(self) -> list[str]:
        return data.read_keys(self.folder / data.KEY_FILE)

    def keep_aside(self, ring: list[str], *, has_data: bool) -> None:
        names = [] if set(self.stored_keys()) <= set(ring) else [data.KEY_FILE]
        if has_data and connection.vendor == "postgresql":
            path = starting.back_up_database("before-restore", "database", self.stored_keys())
            self.notes.append(f"The database that was here is kept in {path}.")
        elif has_data:
            # It may be damaged, which may be why it is being replaced.
            with suppress(sqlite3.Error), closing(self.open_sqlite(self.folder)) as present:
                present.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            names = [data.KEY_FILE, data.DATABASE_FILE, *BESIDE_DATABASE]
        if found := [self.folder / name for name in names if (self.folder / name).exists()]:
            prefix = f"replaced-{timezone.now():%Y%m%d-%H%M%S}-"
            aside = Path(tempfile.mkdtemp(prefix=prefix, dir=self.folder))
            for path in found:
                shutil.copy2(path, aside)
                data.flush(aside / path.name)
            data.flush(aside)
            self.notes.append(f"What was here is kept in {aside}. Delete it when all is well.")

    @contextmanager
    def changing_keys(self, ring: list[str]) -> Iterator[None]:
        """Whichever database a crash leaves, its key is there."""
        if data.given_keys():
            yield
            return
        data.write_keys(self.folder, list(dict.fromkeys([*self.stored_keys(), *ring])))
        yield
        data.write_keys(self.folder, ring)

    def open_sqlite(self, folder: Path) -> sqlite3.Connection:
        return sqlite3.connect(folder / data.DATABASE_FILE, isolation_level=None)

    def put_database(self, contents: Contents) -> None:
        if contents.engine == "postgresql":
            from agentconsole.operations import loading

            with loading.replaced(contents, self.stage, self.notes) as loaded:
                leave_mark(loaded, contents, resume=self.resume)
            return
        if not (self.stage / data.DATABASE_FILE).exists():
            raise archive.damaged("it holds no database")
        with closing(self.open_sqlite(self.stage)) as staged:
            staged.execute("SELECT 1 FROM django_migrations")
            leave_mark(staged, contents, resume=self.resume)
        data.flush(self.stage / data.DATABASE_FILE)
        for name in BESIDE_DATABASE:
            (self.folder / name).unlink(missing_ok=True)
        (self.stage / data.DATABASE_FILE).replace(self.folder / data.DATABASE_FILE)
        data.flush(self.folder)

    def put_daemon_file(self, name: str) -> None:
        """This machine's own is likelier to be right for it."""
        staged, place = self.stage / name, self.folder / name
        if not staged.exists() or (place.exists() and filecmp.cmp(staged, place, shallow=False)):
            return
        if place.exists():
            place = place.with_name(f"{place.name}.from-backup")
            self.notes.append(f"{name} was left as it is. The backup's is in {place}.")
        place.parent.mkdir(mode=0o700, exist_ok=True)
        shutil.move(staged, place)


def leave_mark(database: Any, contents: Contents, *, resume: bool) -> None:
    """For the first start, and in the same step as the data."""
    table, times = starting.RESTORED, (contents.taken_at, timezone.now())
    taken_at, restored_at = (moment.isoformat() for moment in times)
    database.execute(
        f"CREATE TABLE IF NOT EXISTS {table} (taken_at text, restored_at text, resumes int)"
    )
    database.execute(f"INSERT INTO {table} VALUES ('{taken_at}', '{restored_at}', {int(resume)})")


def put_file(name: str, content: IO[bytes]) -> None:
    place = storage.direct()
    if place.exists(name):
        content.seek(0)
        with place.open(name) as present:
            if archive.Hashing(present).line(name) == archive.Hashing(content).line(name):
                return
        place.delete(name)
    content.seek(0)
    place.save(name, File(content, name))
    with suppress(NotImplementedError):  # A bucket has no paths, and needs no flush.
        data.flush(Path(place.path(name)))


def check_fits(contents: Contents, ring: list[str]) -> None:
    if newer := starting.unknown(MigrationLoader(None), contents.migrations):
        raise StartError(
            f"A newer version of agentconsole made this backup (it has {newer[-1][:100]!r}). "
            "Restore it with that version or a later one."
        )
    if contents.engine != connection.vendor:
        advice = {
            "sqlite": f"Restore it without {database_url.VARIABLE}, start it once, and then "
            "run `agentconsole move-to-postgres`.",
            "postgresql": f"Set {database_url.VARIABLE} to the database that is to hold it.",
        }
        raise StartError(
            f"This is a backup of {ENGINES[contents.engine]}. {advice[contents.engine]}"
        )
    if missing := keys.lacking(contents.key_fingerprints, ring):
        raise StartError(
            f"This backup's secrets need the key {missing[0][:12]}, which is not the one given. "
            f"Set {data.KEY_VARIABLE} to it. If the backup holds its key, "
            f"`tar -xOf FILE {data.KEY_FILE}` prints it."
        )
