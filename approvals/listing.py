"""One paged list from several tables, as requests and proposals share theirs."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.core import signing
from django.db.models import Q, QuerySet

from core.api import Page, Paging
from core.errors import Invalid

T = TypeVar("T")


def paged_together(
    tables: Sequence[QuerySet[Any]], paging: Paging, show: Callable[[Any], T]
) -> Page[T]:
    """Like `core.api.paged`, whose cursor for the first table it also takes."""
    salt, is_older = tables[0].model._meta.label, Q()
    if paging.cursor:
        try:
            time, key = signing.loads(paging.cursor, salt=salt)
        except signing.BadSignature:
            raise Invalid("This is not a cursor that this list gave out.", "cursor") from None
        is_older = Q(created_at__lt=time) | Q(created_at=time, pk__lt=key)
    newest = (rows.filter(is_older).order_by("-created_at", "-pk") for rows in tables)
    found = [row for rows in newest for row in rows[: paging.limit + 1]]
    found.sort(key=lambda row: (row.created_at, row.pk), reverse=True)
    shown, cursor = found[: paging.limit], None
    if len(found) > paging.limit:
        cursor = signing.dumps([shown[-1].created_at.isoformat(), shown[-1].pk], salt=salt)
    return Page(items=[show(row) for row in shown], next=cursor)
