"""The index that memory and the library are searched by. All of it can be made again."""

import json
from collections.abc import Iterable

from django.db import connection, models
from django.db.models import Q
from django.db.models.expressions import RawSQL


def one_of(numbers: Iterable[int]) -> RawSQL:
    """For `__in`, which spends milliseconds on preparing a few hundred values one by one."""
    if connection.vendor == "postgresql":
        return RawSQL("SELECT unnest(%s::bigint[])", [list(numbers)])
    return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(list(numbers))])


class Passage(models.Model):
    shelf = models.CharField(max_length=64)  # A search names the shelves that it may read.
    key = models.CharField(max_length=64)  # Of the entry or page that it is a part of.
    text = models.TextField()
    words = models.TextField()  # Their stems, which take longer to make than to read.
    awaits_meaning = models.BooleanField(default=True)

    class Meta:
        indexes = [
            models.Index(fields=["shelf", "key"]),
            models.Index(
                fields=["shelf", "id"], condition=Q(awaits_meaning=True), name="passages_to_embed"
            ),
        ]


class Meaning(models.Model):
    """A row of its own, so that a process finds those that are new to it by their numbers."""

    passage = models.OneToOneField(Passage, models.CASCADE, related_name="meaning")
    shelf = models.CharField(max_length=64)
    model = models.CharField(max_length=16)  # A digest of its name.
    signs = models.BinaryField()  # One bit for each dimension.
    vector = models.BinaryField()  # One signed byte for each.

    class Meta:
        indexes = [models.Index(fields=["shelf", "model", "id"])]
