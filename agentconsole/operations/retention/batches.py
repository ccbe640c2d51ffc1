"""Small transactions, since each holds the lock that every writer needs."""

from collections.abc import Callable, Iterator
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

ROWS_AT_ONCE = 200


def ids_of(rows: QuerySet[Any], size: int = ROWS_AT_ONCE) -> Iterator[list[Any]]:
    """Looked for outside any transaction, and each only once."""
    ids = rows.order_by("pk").values_list("pk", flat=True)
    batch = list(ids[:size])
    while batch:
        yield batch
        batch = list(ids.filter(pk__gt=batch[-1])[:size])


def in_batches(rows: QuerySet[Any], change: Callable[[QuerySet[Any]], object]) -> None:
    """`change` gets those that still match once it holds the lock."""
    for batch in ids_of(rows):
        with transaction.atomic():
            change(rows.filter(pk__in=batch))


def delete(rows: QuerySet[Any]) -> None:
    in_batches(rows, lambda some: some.delete())


def update(rows: QuerySet[Any], **values: Any) -> None:
    in_batches(rows, lambda some: some.update(**values))
