"""`backup`, `restore` and `rotate-key`. Django is set up only once a command knows its key."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import django
from django.db import DatabaseError, connection

from agentconsole import data, database, database_url
from agentconsole.data import StartError
from agentconsole.operations import archive
from agentconsole.operations.archive import Contents
from agentconsole.operations.failures import explained

SINCE = """\
What has happened since is gone, and what was ended since is back: check members and tokens.
The first start interrupts the turns that were under way, and holds back unsent messages."""


def check_exists(folder: Path) -> None:
    """Before the settings are read, which would make a folder and a key."""
    if not (database_url.given() or (folder / data.DATABASE_FILE).is_file()):
        raise StartError(f"There is no installation in {folder}. Name its folder with --data.")
    data.keys(folder)


def check_not_moved(folder: Path) -> None:
    if not database_url.given() and (mark := folder / database.MOVED_FILE).exists():
        raise StartError(
            f"This data was moved to {mark.read_text()}. Set {database_url.VARIABLE}, or delete "
            f"{mark} if you have gone back to SQLite."
        )


def summary(contents: Contents) -> str:
    files = f"{contents.file_count:,} {'file' if contents.file_count == 1 else 'files'}"
    what = f"the database and {files}" if contents.has_files else "the database alone"
    return f"{what}, as of {contents.taken_at:%Y-%m-%d %H:%M:%S} UTC"


def back_up(folder: Path, path: Path, *, with_key: bool, with_files: bool) -> None:
    check_exists(folder)
    check_not_moved(folder)  # A nightly job would save the same old copy for ever.
    django.setup()
    from agentconsole.operations import backup, journal, keys, presence

    with explained(f"Cannot back up to {path}", "No backup was written."):
        backup.check_destination(path)
        with presence.none_starting():
            presence.announce()
            if "django_migrations" not in connection.introspection.table_names():
                raise StartError("The database is empty: no server has run on it.")
            keys.check()
        contents = backup.write(path, data.keys(folder) if with_key else [], with_files=with_files)
    with suppress(DatabaseError):  # A full disk is a good reason for a backup.
        journal.record(journal.BACKED_UP, files=contents.file_count)
    print(f"Backed up {summary(contents)}, to {path}")
    print("It holds the key to every secret, so keep it safe." if with_key else "It holds no key.")
    warn_of_lost_files(contents)


def warn_of_lost_files(contents: Contents) -> None:
    if contents.lost_files:
        warning = f"{contents.lost_files:,} of the files that the database names were not in the"
        print(f"Warning: {warning} storage, so the backup lacks them.", file=sys.stderr)


def check(path: Path) -> None:
    with explained(f"Cannot read {path}"), path.open("rb") as file:
        contents = archive.verify(file, lambda name, content: None)
    print(f"The backup is whole. It holds {summary(contents)}.")
    warn_of_lost_files(contents)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Beside the database, so that one rename puts it in place."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    stage = folder / "restoring"
    with (folder / "restore.lock").open("w") as lock:
        if not data.took_lock(lock):
            raise StartError(f"Another restore into {folder} is under way.")
        shutil.rmtree(stage, ignore_errors=True)  # A killed restore's.
        stage.mkdir(mode=0o700)
        try:
            yield stage
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def unpack(stage: Path, name: str, content: archive.Hashing) -> None:
    if not name.startswith(archive.FILES):
        (stage / name).parent.mkdir(exist_ok=True)
        (stage / name).touch(0o600)
        with (stage / name).open("wb") as file:
            shutil.copyfileobj(content, file)


def restore(folder: Path, path: Path, *, replace: bool, resume: bool) -> None:
    failure = explained(f"Cannot restore {path}", "No data that was here is lost.")
    with failure, path.open("rb") as file, staging(folder) as stage:
        contents = archive.verify(file, partial(unpack, stage))
        given = data.given_keys()
        stored = data.read_keys(stage / data.KEY_FILE) or data.read_keys(folder / data.KEY_FILE)
        # The settings insist on a key, and the folder's may be the very thing that was lost.
        os.environ[data.KEY_VARIABLE] = given[0] if given else data.new_key()
        django.setup()
        if not given:
            del os.environ[data.KEY_VARIABLE]
        from agentconsole.operations.restore import Restoring

        restoring = Restoring(folder, file, stage, replace=replace, resume=resume)
        restoring.run(contents, given or stored)
    print(f"Restored {summary(contents)}.", *restoring.notes, sep="\n")
    print("Work that was under way goes on at the first start." if resume else SINCE)
    warn_of_lost_files(contents)


def rotate_key(folder: Path) -> None:
    check_exists(folder)
    check_not_moved(folder)  # It would drop the key that PostgreSQL's secrets need.
    database.open_migrated(folder)
    from agentconsole.operations import rotation

    with explained("The key's change was cut off", "Nothing is lost. Run this again."):
        count = rotation.rotate()
    print(f"The key is changed. Values sealed anew: {count:,}. Everyone must sign in again.")
    if data.given_keys():
        print(f"Now remove {data.OTHER_KEYS_VARIABLE} from every process.")
    print("Make a new backup: earlier ones hold the old key and the secrets that it sealed.")
