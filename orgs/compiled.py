"""Rules of access that are turned into SQL once for each role.

The ORM takes longer to write such a rule than the database takes to follow it, and a page asks for
it many times.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import BooleanField, F, Func, QuerySet
from django.db.models.expressions import RawSQL

from orgs.models import Member

# They stand for the member's id, organisation and user meanwhile. No real value is like them.
MEMBER, ORG, USER = 6_204_918_337_001, 6_204_918_337_002, 6_204_918_337_003

Compiled = Callable[[Mapping[int, int]], RawSQL]  # It takes the real value of each mark.
Rule = Callable[[Member], RawSQL]


def compiled(rows: QuerySet[Any, Any]) -> Compiled:
    try:
        sql, values = rows.query.sql_with_params()
    except EmptyResultSet:
        table = rows.model._meta
        sql, values = f'SELECT "{table.pk.column}" AS row_id FROM "{table.db_table}" LIMIT 0', ()
    return lambda real: RawSQL(sql, [real.get(value, value) for value in values])


def per_role(rule: Callable[[Member], QuerySet[Any]]) -> Rule:
    """Gives the ids of the rule's rows. It may use only the member's ids and role, and no clock."""

    @cache
    def compile_once(role: str, *, is_operator: bool) -> Compiled:
        member = Member(pk=MEMBER, org_id=ORG, user_id=USER, role=role)
        member.is_operator = is_operator
        return compiled(rule(member).order_by().values(row_id=F("pk")))

    def ids(member: Member) -> RawSQL:
        real = {MEMBER: member.pk, ORG: member.org_id, USER: member.user_id}
        return compile_once(member.role, is_operator=member.is_operator)(real)

    return ids


def count_each(member: Member, rules: Mapping[str, Rule]) -> dict[str, int]:
    """In one query."""
    each = [rule(member) for rule in rules.values()]
    counts = ", ".join(f"(SELECT COUNT(*) FROM ({ids.sql}) counted)" for ids in each)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {counts}", [value for ids in each for value in ids.params])
        return dict(zip(rules, cursor.fetchone(), strict=True))


class IsAmong(Func):
    """Tests each row by itself, where `pk__in` would first list all that the rule allows."""

    template = "EXISTS (SELECT 1 FROM %(expressions)s)"
    arg_joiner = " allowed WHERE allowed.row_id = "
    output_field = BooleanField()

    def __init__(self, ids: RawSQL, field: str = "pk") -> None:
        super().__init__(ids, F(field))

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        # The offset keeps PostgreSQL from making a join of it, and judging every row there is.
        template = "EXISTS (SELECT 1 FROM %(expressions)s OFFSET 0)"
        return self.as_sql(compiler, connection, template=template, **context)
