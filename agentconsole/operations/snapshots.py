"""The database as it was at one moment, on a connection of its own, while others go on writing.

Only SQL is used, since the tables may be those of an older or a newer version.
"""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.apps import apps
from django.db import connection
from django.db.models import FileField

from agentconsole import data, database_url
from agentconsole.operations.archive import Table, Writer

COLUMNS = """
    SELECT attname, pg_get_serial_sequence(attrelid::regclass::text, attname) FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    ORDER BY attnum
"""


def quoted(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


class Snapshot:
    tables: list[str]

    def rows(self, query: str) -> Iterator[Any]:
        raise NotImplementedError

    def write(self, writer: Writer) -> dict[str, Table]:
        raise NotImplementedError

    def migrations(self) -> list[tuple[str, str]]:
        return sorted(self.rows("SELECT app, name FROM django_migrations"))

    def file_names(self) -> Iterator[str]:
        for model in apps.get_models():
            table = model._meta.db_table
            for field in model._meta.local_fields:
                if isinstance(field, FileField) and table in self.tables:
                    names = self.rows(f"SELECT {quoted(str(field.column))} FROM {quoted(table)}")
                    yield from (name for (name,) in names if name)


class SQLiteSnapshot(Snapshot):
    def __init__(self, source: sqlite3.Connection) -> None:
        self.source = source
        source.execute("BEGIN")
        self.tables = [name for (name,) in self.rows("SELECT name FROM sqlite_master")]

    def rows(self, query: str) -> Iterator[Any]:
        return self.source.execute(query)

    def write(self, writer: Writer) -> dict[str, Table]:
        path = writer.scratch / data.DATABASE_FILE
        with closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            self.source.backup(copy)  # Within our transaction, so as of its moment.
        self.source.execute("ROLLBACK")
        with path.open("rb") as file:
            writer.add(data.DATABASE_FILE, file)
        return {}


class PostgresSnapshot(Snapshot):
    def __init__(self, source: Any) -> None:
        from agentconsole import postgres

        self.source = source
        source.execute("SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0")
        source.execute("SET DateStyle = ISO; SET extra_float_digits = 3")
        self.tables = [name for (name,) in source.execute(postgres.TABLES)]
        source.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # This keeps only migrations out: one that rewrote a table would leave it empty for us.
        source.execute(f"LOCK TABLE {quoted(*self.tables)} IN ACCESS SHARE MODE")

    def rows(self, query: str) -> Iterator[Any]:
        with self.source.cursor("rows") as cursor:
            cursor.itersize = 5000
            yield from cursor.execute(query)

    def write(self, writer: Writer) -> dict[str, Table]:
        return {name: self.write_table(writer, name) for name in self.tables}

    def write_table(self, writer: Writer, name: str) -> Table:
        columns = dict(self.source.execute(COLUMNS, [quoted(name)]).fetchall())
        command = f"COPY {quoted(name)} ({quoted(*columns)}) TO STDOUT"
        with tempfile.TemporaryFile(dir=writer.scratch) as file:
            with self.source.cursor().copy(command) as copy:
                file.writelines(copy)
            writer.add(f"tables/{name}", file)
        counters = {
            column: self.source.execute(f"SELECT last_value FROM {sequence}").fetchone()[0]
            for column, sequence in columns.items()
            if sequence
        }
        return Table(columns=list(columns), counters=counters)


@contextmanager
def taken() -> Iterator[Snapshot]:
    if connection.vendor == "sqlite":
        name, wait = connection.settings_dict["NAME"], database_url.WAIT_SECONDS
        with closing(sqlite3.connect(name, wait, isolation_level=None)) as source:
            yield SQLiteSnapshot(source)
        return
    import psycopg

    parameters: dict[str, Any] = database_url.DEFAULTS | database_url.parse(database_url.given())
    parameters["client_encoding"] = "UTF8"
    with closing(psycopg.connect(**parameters, autocommit=True)) as remote:
        yield PostgresSnapshot(remote)
