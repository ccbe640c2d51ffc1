"""Helping the database choose its way through a large table.

SQLite runs without statistics here, so a plan is the same at every size and a test can hold it.
"""

from typing import Any

from django.db import connection
from django.db.models import Exists, F, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.lookups import Exact, In


class Likely(Exact):
    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        sql, values = self.as_sql(compiler, connection)
        return f"likely({sql})", values


def mostly(field: str, value: Any) -> Likely:
    """A filter that most rows pass, where SQLite would take any equality to leave about ten."""
    return Likely(F(field), value)


class OneOfFew(In):
    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        left, left_values = self.process_lhs(compiler, connection)
        few, values = compiler.compile(self.rhs)
        return f"{left} = ANY(ARRAY({few}))", [*left_values, *values]


def one_of_few(field: str, ids: Any) -> OneOfFew:
    """Like `__in`, but PostgreSQL starts from the ids instead of joining them last."""
    return OneOfFew(F(field), ids)


class ExistsForEach(Exists):
    """Asked row by row. PostgreSQL would otherwise work out the answer for the whole table."""

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "EXISTS(%(subquery)s OFFSET 0)"
        return self.as_sql(compiler, connection, template=template, **context)


def has_more_than(rows: RawSQL, count: int) -> bool:
    """Without counting them all."""
    with connection.cursor() as cursor:
        cursor.execute(f"{rows.sql} LIMIT 1 OFFSET {count:d}", rows.params)
        return cursor.fetchone() is not None


def distinct_values(rows: QuerySet[Any], field: str) -> list[Any]:
    """In order. With an index on the field, it visits one row for each value instead of all."""
    sql, values = rows.order_by().values(value=F(field)).query.sql_with_params()
    least = f"SELECT value FROM ({sql}) each_row {{}} ORDER BY value LIMIT 1"
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE found (last) AS (SELECT ({least.format('')}) UNION ALL "
            f"SELECT ({least.format('WHERE value > last')}) FROM found WHERE last IS NOT NULL) "
            "SELECT last FROM found WHERE last IS NOT NULL",
            [*values, *values],
        )
        return [value for (value,) in cursor.fetchall()]
