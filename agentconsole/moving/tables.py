"""Copying one table, a row at a time, and reading it back."""

import sqlite3
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from itertools import zip_longest
from typing import Any

from agentconsole.data import StartError


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


# For the types that SQLite does not have.
READERS: dict[str, Callable[[Any], Any]] = {
    "timestamptz": moment,
    "date": date.fromisoformat,
    "bool": bool,
}


def copy(source: sqlite3.Connection, target: Any, model: Any) -> int:
    """Returns the number of rows. `target` is psycopg's connection."""
    import psycopg

    from core.postgres import rowid

    table, key = model._meta.db_table, model._meta.pk.column
    # Qualified, or SQLite would take a column that it lacks for a string.
    names = [f'"{field.column}"' for field in model._meta.local_concrete_fields]
    columns = ", ".join(f'"{table}".{name}' for name in names)
    select = f'SELECT {columns} FROM "{table}" ORDER BY "{rowid.column(model).target.column}"'
    types = [column.type_code for column in target.execute(f"{select} LIMIT 0").description]
    readers = [READERS.get(target.adapters.types[oid].name) for oid in types]

    def originals() -> Iterator[tuple[Any, ...]]:
        for row in source.execute(select):
            yield tuple(
                read(value) if read and value is not None else value
                for read, value in zip(readers, row, strict=True)
            )

    count = 0
    try:
        with target.cursor().copy(f'COPY "{table}" ({", ".join(names)}) FROM STDIN') as incoming:
            for row in originals():
                incoming.write_row(row)
        with target.cursor().copy(f"COPY ({select}) TO STDOUT") as outgoing:
            outgoing.set_types(types)
            for original, copied in zip_longest(originals(), outgoing.rows()):
                count += 1
                if original != copied:
                    raise ValueError(f"row {count} did not arrive as it was")
    except (psycopg.DataError, psycopg.IntegrityError, ValueError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise StartError(f"Nothing was moved. In the table {table}: {reason}.") from None
    continue_ids(source, target, table, key)
    return count


def continue_ids(source: sqlite3.Connection, target: Any, table: str, key: str) -> None:
    """From the highest ever given, which may be a deleted row's."""
    for (last,) in source.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", [table]):
        if last:
            target.execute(
                "SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [f'"{table}"', key, last]
            )
