"""What every process does around migrating. It holds the lock that lets one migrate at a time."""

import hashlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from agentconsole import data
from agentconsole.data import StartError
from agentconsole.operations import keys
from agentconsole.operations.failures import explained

FOLDER_VARIABLE = "AGENTCONSOLE_BACKUP_FOLDER"
SWITCH_VARIABLE = "AGENTCONSOLE_BACKUP_BEFORE_MIGRATING"
SWITCH = dict.fromkeys(("", "yes", "true", "on", "1"), True)
SWITCH |= dict.fromkeys(("no", "false", "off", "0"), False)
BACKUPS_KEPT = 3
PREFIX = "before-migration"
# A restore leaves this table, since the others may be an older version's. See settling.py.
RESTORED = "agentconsole_restored"
# Installed only while a sign-in provider is set up. It has had all these labels.
OPTIONAL_APPS = ("social_django", "social_auth", "default")


def backup_folder() -> Path:
    given = os.environ.get(FOLDER_VARIABLE)
    return Path(given).expanduser().resolve() if given else settings.DATA_FOLDER / "backups"


def unknown(loader: MigrationLoader, applied: Iterable[tuple[str, str]]) -> list[str]:
    """Migrations that only a newer version has."""
    known = set(loader.disk_migrations)
    known.update(key for each in loader.disk_migrations.values() for key in each.replaces)
    strange = (key for key in applied if key not in known and key[0] not in OPTIONAL_APPS)
    return sorted(".".join(key) for key in strange)


def check_not_newer(loader: MigrationLoader) -> None:
    if names := unknown(loader, loader.applied_migrations):
        raise StartError(
            f"A newer version of agentconsole has migrated this database ({names[-1]}). Install "
            "that version again. Or go back to how it was before, losing what has happened since: "
            f"`agentconsole restore FILE --replace`, with a backup from {backup_folder()}."
        )


def before_migrating(loader: MigrationLoader, *, is_behind: bool) -> None:
    switch = os.environ.get(SWITCH_VARIABLE, "").strip().lower()
    if switch not in SWITCH:
        raise StartError(f"{SWITCH_VARIABLE} must be yes or no.")
    if loader.applied_migrations:
        check_not_newer(loader)
        keys.check()
        if is_behind and SWITCH[switch]:
            back_up_before_migrating(loader)


def back_up_before_migrating(loader: MigrationLoader) -> None:
    state = hashlib.sha256(repr(sorted(loader.applied_migrations)).encode()).hexdigest()[:8]
    advice = (
        f"Nothing was migrated. Make room, name another folder in {FOLDER_VARIABLE}, or set "
        f"{SWITCH_VARIABLE}=no if you have a backup of your own."
    )
    with explained("Cannot back the database up before migrating it", advice):
        path = back_up_database(PREFIX, state, list(data.keys(settings.DATA_FOLDER)))
        earlier = sorted(set(path.parent.glob(f"{PREFIX}-*.tar.gz")) - {path}, reverse=True)
        # One for each state, so a migration that fails at every start pushes no good one out.
        kept = [each for each in earlier if state not in each.name][: BACKUPS_KEPT - 1]
        for each in set(earlier) - set(kept):
            each.unlink()
    print(f"Migrating the database. It was backed up first, to {path}", file=sys.stderr, flush=True)


def back_up_database(prefix: str, suffix: str, with_keys: list[str]) -> Path:
    """Files stay as they are, and a key that the operator keeps off the disk stays off it."""
    from agentconsole.operations import backup

    folder = backup_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{prefix}-{timezone.now():%Y%m%d-%H%M%S}-{suffix}.tar.gz"
    backup.write(path, [] if data.given_keys() else with_keys, with_files=False)
    return path


def after_migrating() -> None:
    keys.record()
    if RESTORED in connection.introspection.table_names():
        from agentconsole.operations import settling

        settling.settle()
