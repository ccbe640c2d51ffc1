"""Which processes have the installation open. One that has died is never among them."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import connection

from agentconsole import data, database_url
from agentconsole.operations import keys
from core.ids import new_id

LOCK_FILE = "in-use.lock"
SERVER_LOCK_FILE = "server.lock"  # All that a server of an older version holds.
PROCESS = new_id()[:8]
MARK = " key:"


@cache
def own_lock(folder: Path) -> IO[str]:
    return (folder / LOCK_FILE).open("a")


def announce() -> None:
    """For the rest of this process's life. On PostgreSQL, before its first query."""
    options = connection.settings_dict["OPTIONS"]
    if connection.vendor == "sqlite":
        fcntl.flock(own_lock(settings.DATA_FOLDER), fcntl.LOCK_SH)
    elif MARK not in (name := options.get("application_name", "")):
        key = keys.fingerprint(settings.SECRET_KEY)
        options["application_name"] = f"{name[:30]}{MARK}{key}:{PROCESS}"


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            return not data.took_lock(file)
    except FileNotFoundError:
        return False


def others() -> list[str]:
    """For each other process, the fingerprint of the key that it seals with, if that is known."""
    if connection.vendor == "sqlite":
        locks = (settings.DATA_FOLDER / name for name in (LOCK_FILE, SERVER_LOCK_FILE))
        return [""] if any(map(is_locked, locks)) else []
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT DISTINCT application_name FROM pg_stat_activity "
            "WHERE datname = current_database() AND strpos(application_name, %s) > 0",
            [MARK],
        )
        marks = [name.rpartition(MARK)[2].partition(":") for (name,) in cursor.fetchall()]
    return [key for key, _, process in marks if process != PROCESS]


@contextmanager
def none_starting() -> Iterator[None]:
    """A process that starts meanwhile waits, as it does for a migration."""
    if connection.vendor == "postgresql":
        from agentconsole import postgres

        with postgres.alone(database_url.given()):
            yield
        return
    with (settings.DATA_FOLDER / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        fcntl.flock(own_lock(settings.DATA_FOLDER), fcntl.LOCK_UN)  # Or we would find ourselves.
        yield
