"""Starting Django on a data folder whose database is up to date."""

import fcntl
import gc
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


class Migrate(migrate.Command):
    def migration_progress_callback(self, action: str, *args: Any, **kwargs: Any) -> None:
        # Each migration builds the models anew, and the collector is off while the server starts.
        if action == "apply_success":
            gc.collect(0)


def open_migrated(folder: Path) -> None:
    data.prepare(folder)
    django.setup()
    if connection.vendor == "postgresql":
        from agentconsole import postgres

        with postgres.alone(database_url.given()):
            return bring_up_to_date()
    # `serve` and `add-user` may well be started together on a new folder.
    with (folder / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            (folder / data.DATABASE_FILE).touch(0o600)
            bring_up_to_date()
        except (DatabaseError, OSError) as error:
            raise data.StartError(f"Cannot open {folder / data.DATABASE_FILE}: {error}.") from None


def bring_up_to_date() -> None:
    """`migrate` builds the models anew for each table, which costs seconds and lasting memory."""
    executor = MigrationExecutor(connection)
    plan = [step for step, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]
    if executor.recorder.Migration._meta.db_table not in connection.introspection.table_names():
        create_from_models(executor, plan)
    elif plan:
        call_command(Migrate(), verbosity=0, skip_checks=True)
    emit_post_migrate_signal(0, False, connection.alias)  # This stores the permissions.


def create_from_models(executor: MigrationExecutor, plan: list[Migration]) -> None:
    """An empty database has no data to move. A test holds the result to that of `migrate`."""
    models: list[Any] = [*apps.get_models(), executor.recorder.Migration]
    with connection.schema_editor() as editor:
        for model in models:
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        for migration in plan:
            for operation in migration.operations:
                if isinstance(operation, RunSQL):
                    operation.database_forwards(migration.app_label, editor, None, None)  # type: ignore[arg-type]
            executor.record_migration(migration)  # type: ignore[call-arg,arg-type]
        executor.check_replacements()


def checkpoint() -> None:
    """Folds the write-ahead log in, so that a stopped server's database is one file."""
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
