"""Which keys the database's secrets need, and whether this process has them."""

import hmac
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.conf import settings
from django.db import DatabaseError, connection

from agentconsole import data
from agentconsole.operations.snapshots import Snapshot, quoted
from orgs import secrets
from orgs.models import KeyInUse


def fingerprint(key: str) -> str:
    """Names a key, and tells nothing about it."""
    return hmac.new(key.encode(), b"agentconsole key fingerprint", "sha256").hexdigest()[:12]


def lacking(needed: Iterable[str], keys: Iterable[str]) -> list[str]:
    return sorted(set(needed) - set(map(fingerprint, keys)))


def fingerprints_in(snapshot: Snapshot) -> list[str]:
    table = KeyInUse._meta.db_table
    rows = snapshot.rows(f"SELECT fingerprint FROM {table}") if table in snapshot.tables else []
    return [name for (name,) in rows] or [fingerprint(settings.SECRET_KEY)]


def source() -> str:
    return data.KEY_VARIABLE if data.given_keys() else str(settings.DATA_FOLDER / data.KEY_FILE)


def check() -> None:
    """It reads only, and needs no migration."""
    tables = connection.introspection.table_names()
    has_table = KeyInUse._meta.db_table in tables
    needed = list(KeyInUse.objects.values_list("fingerprint", flat=True)) if has_table else []
    if missing := lacking(needed, secrets.all_keys()):
        raise wrong_key(f" It is {fingerprint(settings.SECRET_KEY)}, and they need {missing[0]}.")
    samples = [] if needed else list(some_sealed_values(tables))
    if samples and not any(map(opens, samples)):
        raise wrong_key()


def wrong_key(detail: str = "") -> data.StartError:
    return data.StartError(
        f"The key in {source()} is not the one that this database's secrets are sealed with."
        f"{detail} Give every process the installation's key, as {data.KEY_VARIABLE} or as "
        f"{data.KEY_FILE} in its data folder; a backup holds it. Processes on one host can "
        f"simply share a --data. While you change the key, put the other one in "
        f"{data.OTHER_KEYS_VARIABLE}."
    )


def some_sealed_values(tables: list[str]) -> Iterator[str]:
    """For a database from before keys were recorded."""
    for model in apps.get_models():
        table = model._meta.db_table
        for field in model._meta.local_fields if table in tables else ():
            if field.name.startswith("sealed"):
                column = quoted(str(field.column))
                query = (
                    f"SELECT {column} FROM {quoted(table)} WHERE {column} LIKE 'gAAAA_%' LIMIT 1"
                )
                # A later migration may be what adds the column.
                with suppress(DatabaseError), connection.cursor() as cursor:
                    cursor.execute(query)
                    yield from (value for (value,) in cursor.fetchall())


def opens(sealed: str) -> bool:
    try:
        secrets.cipher().decrypt(sealed)
    except InvalidToken:
        return False
    return True


def record() -> None:
    """From now on something may be sealed with this process's key, so all need it."""
    KeyInUse.objects.get_or_create(fingerprint=fingerprint(settings.SECRET_KEY))
