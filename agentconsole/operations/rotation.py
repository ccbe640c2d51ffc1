"""Sealing everything anew with the present key, after which no earlier key is needed.

Sealed values are found by what they look like, in every text and JSON column of every model. So
one in a new field, or deep in a turn's messages, needs no entry in any list.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session as SignIn
from django.db import models, transaction
from django.db.models.functions import Cast

from agentconsole import data
from agentconsole.data import StartError
from agentconsole.operations import journal, keys, presence
from orgs import secrets
from orgs.models import KeyInUse

# How each Fernet token begins, until its timestamp outgrows 36 bits.
START = "gAAAAA"
SEALED = re.compile(rf"{START}[A-Za-z0-9_-]{{92,}}={{0,2}}")
BATCH = 100


def columns() -> Iterator[tuple[type[models.Model], str]]:
    kinds = (models.CharField, models.TextField, models.JSONField)
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, kinds) and (field.max_length or 1000) >= 100:
                yield model, field.name


def resealed(found: re.Match[str]) -> str:
    """One that is sealed with the present key, or with none of ours, stays as it is."""
    try:
        plain = secrets.cipher_of(*settings.SECRET_KEY_FALLBACKS).decrypt(found[0])
    except InvalidToken:
        return found[0]
    return secrets.cipher().encrypt(plain).decode()


def with_new_seals(value: Any) -> Any:
    return json.loads(SEALED.sub(resealed, json.dumps(value)))


def reseal_column(model: type[models.Model], name: str) -> int:
    rows, changed = model._base_manager.all(), 0
    holding = rows.alias(raw=Cast(name, models.TextField())).filter(raw__contains=START)
    ids = holding.order_by("pk").values_list("pk", flat=True)
    batch = list(ids[:BATCH])
    while batch:
        with transaction.atomic():
            for key, value in rows.filter(pk__in=batch).values_list("pk", name):
                if (new := with_new_seals(value)) != value:
                    changed += rows.filter(pk=key).update(**{name: new})
        batch = list(ids.filter(pk__gt=batch[-1])[:BATCH])
    return changed


def reseal_all() -> int:
    """Until a pass finds none: a running server may save a row as it had read it before."""
    total = 0
    while changed := sum(reseal_column(*column) for column in columns()):
        total += changed
    return total


def rotate() -> int:
    """Returns how many values were sealed anew. After a crash, running it again finishes."""
    with presence.none_starting():
        if data.given_keys():
            check_given_keys()
        else:
            begin_in_file()
        keys.record()
        count = reseal_all()
        with transaction.atomic():
            # They are signed with an old key, and whoever has an old backup has them too.
            SignIn.objects.all().delete()
            present = keys.fingerprint(settings.SECRET_KEY)
            KeyInUse.objects.exclude(fingerprint=present).delete()
            journal.record("key.rotated", key=present)
        if not data.given_keys():
            data.write_keys(settings.DATA_FOLDER, [settings.SECRET_KEY])
    return count


def check_given_keys() -> None:
    if not settings.SECRET_KEY_FALLBACKS:
        raise StartError(
            f"The key comes from {data.KEY_VARIABLE}. Set that to a new one (`agentconsole "
            f"new-key`) and {data.OTHER_KEYS_VARIABLE} to the old one, then run this again."
        )
    if set(presence.others()) - {keys.fingerprint(settings.SECRET_KEY)}:
        raise StartError(
            "A running process may still seal with the old key. Stop it, or on PostgreSQL "
            "restart it with the same two variables, then run this again."
        )


def begin_in_file() -> None:
    if presence.others():
        raise StartError(
            "A server or a worker is running, and would go on with the old key. Stop them all "
            "first. docs/operations.md says how several processes change keys with no stop."
        )
    ring = [data.new_key(), *data.keys(settings.DATA_FOLDER)]
    data.write_keys(settings.DATA_FOLDER, ring)
    settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS = ring
