"""Checks of the database, Redis and the file storage."""

import os
from pathlib import Path

import django
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from agentconsole import data, database_url
from agentconsole.database import MOVED_FILE, unapplied
from agentconsole.operations.doctor.findings import Findings, error, ok, warning

RESTORE = "Stop the server, and run `agentconsole restore FILE --replace` with your last backup."
SAMPLED_FILES = 50
SECONDS = 5


def set_up(folder: Path) -> Findings:
    """The settings would make a key if there were none, so they are lent one that opens nothing."""
    try:
        data.keys(folder)
    except data.StartError:
        os.environ[data.KEY_VARIABLE] = data.new_key()
        os.environ.pop(data.OTHER_KEYS_VARIABLE, None)
    django.setup()
    options = connection.settings_dict["OPTIONS"]
    if connection.vendor == "sqlite":
        file = folder / data.DATABASE_FILE
        # Read-only mode would leave a log behind, and the other would fold a present one in.
        mode = "ro" if Path(f"{file}-wal").exists() else "rw"
        connection.settings_dict["NAME"] = f"{file.as_uri()}?mode={mode}"
        options["init_command"] = "PRAGMA query_only = ON"
    yield ok("The variables are valid.")


def database() -> Findings:
    if connection.vendor == "sqlite":
        name = str(settings.DATA_FOLDER / data.DATABASE_FILE)
        if not Path(name).exists():
            yield error(f"{name} is missing.", f"Is {database_url.VARIABLE} unset? Or: {RESTORE}")
            return
        if (mark := settings.DATA_FOLDER / MOVED_FILE).exists():
            advice = f"Set {database_url.VARIABLE}, or delete {mark} if you have gone back."
            yield warning(f"This is the copy from before the move to {mark.read_text()}.", advice)
    else:
        name = database_url.describe(database_url.given())
    if "django_migrations" in connection.introspection.table_names():
        yield ok(f"It is {name}.")
    else:
        yield error(f"There are no tables in {name}.", "Start the server, or restore a backup.")


def integrity() -> Findings:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA integrity_check(5)")
            faults = [line for (line,) in cursor.fetchall() if line != "ok"]
            cursor.execute('SELECT DISTINCT "table", parent FROM pragma_foreign_key_check')
            faults += [f"{table} names a row that {other} lacks" for table, other in cursor]
            sound, advice = "Its pages, indexes and references are sound.", RESTORE
        else:
            cursor.execute(
                "SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid UNION ALL "
                "SELECT 'the data checksums' FROM pg_stat_database "
                "WHERE datname = current_database() AND checksum_failures > 0"
            )
            faults = [f"PostgreSQL finds fault with {name}" for (name,) in cursor.fetchall()]
            sound = "PostgreSQL reports no invalid index and no failed checksum."
            advice = "Run REINDEX for an index. For checksums, check the disk and restore."
    yield error(f"It is damaged: {'; '.join(faults[:5])}.", advice) if faults else ok(sound)


def migrations() -> Findings:
    from agentconsole.operations import starting

    executor = MigrationExecutor(connection)
    starting.check_not_newer(executor.loader)
    if not unapplied(executor):
        yield ok("The database is up to date.")
    else:
        advice = "Start the server, which backs it up and migrates it. Then more can be checked."
        yield warning("The database is from an older version.", advice)


def key() -> Findings:
    from agentconsole.operations import keys

    keys.check()
    yield ok(f"The key in {keys.source()} fits. It is {keys.fingerprint(settings.SECRET_KEY)}.")


def redis() -> Findings:
    if url := settings.REDIS_URL:
        from redis import Redis

        with Redis.from_url(url, socket_timeout=SECONDS, socket_connect_timeout=SECONDS) as client:
            client.ping()
        yield ok("Redis answers.")


def storage() -> Findings:
    from sessions.models import File

    names = list(
        File.objects.order_by("-created_at").values_list("content", flat=True)[:SAMPLED_FILES]
    )
    default_storage.exists("doctor")  # Even with no file yet, it must answer.
    root = Path(settings.MEDIA_ROOT)
    if root.exists() and not os.access(root, os.R_OK | os.W_OK | os.X_OK):
        yield error(f"This user cannot use {root}.", "Give it to the server's user with chown.")
    # One that has just been deleted is not lost.
    absent = [name for name in names if not default_storage.exists(name)]
    if lost := File.objects.filter(content__in=absent).count():
        advice = "Check AGENTCONSOLE_FILES_URL, or copy files/ back from a backup."
        yield error(f"{lost} of the {len(names)} newest files are not in the storage.", advice)
    else:
        yield ok(f"It answers, and has the newest files ({len(names)} looked for).")
