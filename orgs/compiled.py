"""Rules of access that are turned into SQL once for each role.

The ORM takes longer to write such a rule than the database takes to follow it, and a page asks for
it many times.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from django.db.models import BooleanField, F, Func, QuerySet
from django.db.models.expressions import RawSQL

from orgs.models import Member

# They stand for the member's id, organisation and user meanwhile. No real value is like them.
MARKS = (6_204_918_337_001, 6_204_918_337_002, 6_204_918_337_003)


def per_role(rule: Callable[[Member], QuerySet[Any]]) -> Callable[[Member], RawSQL]:
    """Gives the ids of the rule's rows. It may use only the member's ids and role, and no clock."""

    @cache
    def compile_once(role: str, *, is_operator: bool) -> tuple[str, Sequence[Any]]:
        member = Member(pk=MARKS[0], org_id=MARKS[1], user_id=MARKS[2], role=role)
        member.is_operator = is_operator
        return rule(member).order_by().values(row_id=F("pk")).query.sql_with_params()

    def ids(member: Member) -> RawSQL:
        sql, values = compile_once(member.role, is_operator=member.is_operator)
        own = dict(zip(MARKS, (member.pk, member.org_id, member.user_id), strict=True))
        return RawSQL(sql, [own.get(value, value) for value in values])

    return ids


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
