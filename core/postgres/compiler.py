"""Queries that give what they give on SQLite: in its order, and from JSON that is kept as text."""

from typing import Any

from django.db.models import JSONField, OrderBy
from django.db.models.expressions import Col, CombinedExpression, Ref, Value
from django.db.models.fields.json import HasKeyLookup, KeyTransform
from django.db.models.query import MAX_GET_RESULTS
from django.db.models.sql import compiler
from django.db.models.sql.constants import LOUTER

from core.postgres import rowid

# What JSON may hold and jsonb may not: NUL, and half of a surrogate pair.
UNFIT = r"\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f].."


def as_number(term: Any) -> Any:
    return (
        Value(int(term.value)) if isinstance(term, Value) and isinstance(term.value, bool) else term
    )


class Lenient(compiler.SQLCompiler):
    """Parses JSON where a query looks inside it, and counts a truth value as 1 or 0."""

    looks_inside = False

    def compile(self, node: Any) -> Any:
        if isinstance(node, KeyTransform | HasKeyLookup):
            before, self.looks_inside = self.looks_inside, True
            try:
                return super().compile(node)
            finally:
                self.looks_inside = before
        if isinstance(node, CombinedExpression):
            node = node.copy()
            node.lhs, node.rhs = as_number(node.lhs), as_number(node.rhs)
        sql, values = super().compile(node)
        if self.looks_inside and isinstance(node, Col) and isinstance(node.target, JSONField):
            sql = rf"regexp_replace({sql}, '{UNFIT}', '\\ufffd', 'g')::jsonb"
        return sql, values


class SQLCompiler(Lenient):
    def _order_by_pairs(self) -> Any:
        """NULL is the least value, and rows that nothing else sets apart go by age."""
        terms: list[Any] = list(super()._order_by_pairs())  # type: ignore[call-overload]
        for term, is_reference in terms:
            if not (term.nulls_first or term.nulls_last) and self.may_be_null(term.expression):
                term = term.copy()
                term.nulls_first, term.nulls_last = (
                    (None, True) if term.descending else (True, None)
                )
            yield term, is_reference
        if self.is_a_list_of_rows():
            model, table = self.query.model, self.query.get_initial_alias()
            key = self.query.get_meta().pk.get_col(table)
            if not any(term.expression == key for term, _ in terms):
                descending = bool(terms) and terms[-1][0].descending
                yield OrderBy(rowid.column(model, table), descending=descending), False

    def may_be_null(self, expression: Any) -> bool:
        """No index gives NULLS FIRST, so it is asked for only where it can matter."""
        while isinstance(expression, Ref):
            expression = expression.get_source_expressions()[0]
        if not isinstance(expression, Col):
            return True
        table = self.query.alias_map.get(expression.alias)
        return expression.target.null or table is None or table.join_type == LOUTER

    def is_a_list_of_rows(self) -> bool:
        query = self.query
        if query.subquery and not query.is_sliced:
            return False
        # `exists`, `get` and aggregates clear the ordering, or have no use for one.
        if not (query.default_ordering or query.order_by) or query.high_mark == MAX_GET_RESULTS:
            return False
        if query.combinator or query.distinct or query.group_by is not None or not query.model:
            return False
        return not any(each.contains_aggregate for each in query.annotation_select.values())


# Not those of Django's backend for PostgreSQL, whose bulk inserts cannot name a type's collation.
SQLInsertCompiler = compiler.SQLInsertCompiler


class SQLDeleteCompiler(Lenient, compiler.SQLDeleteCompiler):
    pass


class SQLUpdateCompiler(Lenient, compiler.SQLUpdateCompiler):
    pass


class SQLAggregateCompiler(Lenient, compiler.SQLAggregateCompiler):
    pass
