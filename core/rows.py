"""Queries for the hot path, where the ORM spends ten times longer on SQL than SQLite does.

Use them only on the way from a message to its viewers, and for the checks that hold up a live
screen; everywhere else the ORM is clearer.
"""

import copy
import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import CharField, IntegerField, Model, QuerySet, TextField
from django.db.models.base import ModelState

P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound=Model)

# Stands in for the first argument while a query is compiled. No real value is ever like it.
MARK = 7_391_846_205_000
# The kinds of field that store a value of this type as it is.
PLAIN = {CharField: str, TextField: str, IntegerField: int}


def prepared(build: Callable[P, QuerySet[Any, T]]) -> Callable[P, list[T]]:
    """Compiles the queryset once. Its arguments must be ids or strings, passed by position."""

    @cache
    def compile_once() -> tuple[QuerySet[Any, T], Any, str, Sequence[Any]]:
        marks = range(MARK, MARK + len(inspect.signature(build).parameters))
        rows = build(*marks)  # type: ignore[call-arg]
        compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        compiler.get_converters = lambda columns: converters
        return rows, compiler, sql, parameters

    def run(*args: P.args, **kwargs: P.kwargs) -> list[T]:
        template, compiled, sql, parameters = compile_once()
        by_mark = {str(MARK + index): value for index, value in enumerate(args)}
        values = [by_mark.get(str(parameter), parameter) for parameter in parameters]
        compiler, rows = copy.copy(compiled), template.all()
        compiler.connection = connections[DEFAULT_DB_ALIAS]  # Each thread has its own.
        compiler.as_sql = lambda: (sql, values)
        rows.query.get_compiler = lambda *args, **kwargs: compiler  # type: ignore[method-assign]
        return list(rows)

    return run


def insert(rows: Sequence[Model]) -> None:
    """Like `bulk_create`, but an automatic primary key is not read back."""
    connection, options = connections[DEFAULT_DB_ALIAS], rows[0]._meta
    fields = [field for field in options.concrete_fields if field is not options.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    sql = f'INSERT INTO "{options.db_table}" ({columns}) VALUES ({", ".join(["%s"] * len(fields))})'
    columns_of_values = [for_database(field, rows, connection) for field in fields]
    with connection.cursor() as cursor:
        cursor.executemany(sql, list(zip(*columns_of_values, strict=True)))
    for row in rows:
        row._state.adding = False


def for_database(field: Any, rows: Sequence[Model], connection: Any) -> list[Any]:
    values = [getattr(row, field.attname) for row in rows]
    plain = PLAIN.get(type(field.target_field if field.is_relation else field))
    return [v if type(v) is plain else field.get_db_prep_save(v, connection) for v in values]


def partly_read(model: type[M], values: Iterable[tuple[str, Any]]) -> M:
    """Like `from_db`, which visits every field to say that it was not read."""
    row = model.__new__(model)
    vars(row).update(values, _state=ModelState())
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def update(model: type[Model], where: dict[str, Any], values: dict[str, Any]) -> int:
    """Like `filter(**where).update(**values)`, for plain fields and values."""
    connection = connections[DEFAULT_DB_ALIAS]
    pairs: list[tuple[Any, Any]] = [
        (model._meta.get_field(name), value) for name, value in [*values.items(), *where.items()]
    ]
    terms = [f'"{field.column}" = %s' for field, _ in pairs]
    changes, conditions = ", ".join(terms[: len(values)]), " AND ".join(terms[len(values) :])
    with connection.cursor() as cursor:
        cursor.execute(
            f'UPDATE "{model._meta.db_table}" SET {changes} WHERE {conditions}',
            [field.get_db_prep_save(value, connection) for field, value in pairs],
        )
        return int(cursor.rowcount)
