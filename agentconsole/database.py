"""Starting Django on a data folder whose database is up to date."""

import fcntl
import gc
import logging
from pathlib import Path
from typing import Any

import django
from django.apps import apps
from django.core.management import call_command
from django.core.management.commands import migrate
from django.core.management.sql import emit_post_migrate_signal
from django.db import DatabaseError, connection
from django.db.migrations import Migration, RunSQL
from django.db.migrations.executor import MigrationExecutor

from agentconsole import data, database_url

log = logging.getLogger(__name__)

# Left by `move-to-postgres`, and says where to.
MOVED_FILE = "moved-to-postgres"


class Migrate(migrate.Command):
    def migration_progress_callback(self, action: str, *args: Any, **kwargs: Any) -> None:
        # Each migration builds the models anew, and the collector is off while the server starts.
        if action == "apply_success":
            gc.collect(0)


def open_migrated(folder: Path) -> None:
    data.prepare(folder)
    django.setup()
    if connection.vendor == "postgresql":
        return open_postgres(folder)
    if (folder / MOVED_FILE).exists():
        log.warning(
            "This data was moved to %s, but DATABASE_URL is not set, so the old copy is in use. "
            "If that is meant, delete %s.",
            (folder / MOVED_FILE).read_text(),
            folder / MOVED_FILE,
        )
    # `serve` and `add-user` may well be started together on a new folder.
    with (folder / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            (folder / data.DATABASE_FILE).touch(0o600)
            bring_up_to_date()
        except (DatabaseError, OSError) as error:
            raise data.StartError(f"Cannot open {folder / data.DATABASE_FILE}: {error}.") from None


def open_postgres(folder: Path) -> None:
    from agentconsole import postgres

    with postgres.alone(database_url.given()) as tables:
        if not tables and (folder / data.DATABASE_FILE).exists():
            raise data.StartError(
                f"DATABASE_URL names an empty database, but {folder} has one of SQLite. Move that "
                "with `agentconsole move-to-postgres`, unset the variable, or use another --data."
            )
        bring_up_to_date()


def bring_up_to_date() -> None:
    """`migrate` builds the models anew for each table, which costs seconds and lasting memory."""
    from agentconsole.operations import presence, starting

    presence.announce()
    executor = MigrationExecutor(connection)
    plan = unapplied(executor)
    starting.before_migrating(executor.loader, is_behind=bool(plan))
    if executor.recorder.Migration._meta.db_table not in connection.introspection.table_names():
        create_from_models(executor, plan)
    elif plan:
        call_command(Migrate(), verbosity=0, skip_checks=True)
    emit_post_migrate_signal(0, False, connection.alias)  # This stores the permissions.
    starting.after_migrating()


def unapplied(executor: MigrationExecutor) -> list[Migration]:
    return [step for step, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]


def create_from_models(executor: MigrationExecutor, plan: list[Migration]) -> None:
    """An empty database has no data to move. A test holds the result to that of `migrate`."""
    with connection.schema_editor() as editor:
        create_tables(editor, executor)
        for migration in plan:
            executor.record_migration(migration)  # type: ignore[call-arg,arg-type]
        executor.check_replacements()


def create_tables(editor: Any, executor: MigrationExecutor) -> None:
    for model in stored_models(executor):
        editor.create_model(model)
    for migration in unapplied(executor):
        for operation in migration.operations:
            if isinstance(operation, RunSQL):
                operation.database_forwards(migration.app_label, editor, None, None)  # type: ignore[arg-type]


def stored_models(executor: MigrationExecutor, include_auto_created: bool = False) -> list[Any]:
    models: list[Any] = [*apps.get_models(include_auto_created), executor.recorder.Migration]
    return [model for model in models if model._meta.can_migrate(connection)]


def checkpoint() -> None:
    """Folds the write-ahead log in, so that a stopped server's database is one file."""
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
