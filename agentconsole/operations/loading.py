"""Replacing all of a PostgreSQL database with a backup's tables, in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from agentconsole import database, postgres
from agentconsole.operations import archive, starting
from agentconsole.operations.archive import Contents, Table
from agentconsole.operations.snapshots import quoted

# Django's foreign keys are checked at the commit. Those of the search indexes are checked at once.
CHECKED_AT_ONCE = """
    SELECT relname FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
    WHERE contype = 'f' AND NOT condeferrable
"""
MADE_ANEW = ("django_migrations", starting.RESTORED)


@contextmanager
def replaced(contents: Contents, stage: Path, notes: list[str]) -> Iterator[Any]:
    """Gives psycopg's connection, with the transaction still open."""
    with transaction.atomic(), connection.borrowed() as target:  # type: ignore[attr-defined]
        target.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        target.execute("SET LOCAL statement_timeout = 0")
        if present := tables_in(target):
            target.execute(f"DROP TABLE {quoted(*present)} CASCADE")
        make_tables(contents.migrations)
        made = [name for name in tables_in(target) if name not in MADE_ANEW]
        target.execute(f"TRUNCATE {quoted(*made)}")
        last = {name for (name,) in target.execute(CHECKED_AT_ONCE)}
        for name in sorted(made, key=lambda name: name in last):
            if name not in contents.tables or not (stage / "tables" / name).exists():
                raise archive.damaged(f"it lacks the table {name}")
            load(target, name, contents.tables[name], stage / "tables" / name)
        target.execute(f"ANALYZE {quoted(*made)}")
        if left := sorted(contents.tables.keys() - {*made, *MADE_ANEW}):
            notes.append(f"This installation has no use for the tables {', '.join(left)}.")
        yield target


def tables_in(target: Any) -> list[str]:
    return [name for (name,) in target.execute(postgres.TABLES)]


def make_tables(migrations: list[tuple[str, str]]) -> None:
    """As they were when the backup was made."""
    executor = MigrationExecutor(connection)
    every = database.unapplied(executor)
    applied = [step for step in every if (step.app_label, step.name) in migrations]
    if not applied:
        raise archive.damaged("it names no migration")
    if applied == every:
        database.create_from_models(executor, every)
    else:
        executor.migrate([], plan=[(step, False) for step in applied])


def load(target: Any, name: str, table: Table, rows: Path) -> None:
    command = f"COPY {quoted(name)} ({quoted(*table.columns)}) FROM STDIN"
    with rows.open("rb") as file, target.cursor().copy(command) as copy:
        while chunk := file.read(archive.CHUNK):
            copy.write(chunk)
    for column, last in table.counters.items():
        counter = [quoted(name), column, last]
        target.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", counter)
