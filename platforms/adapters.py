"""From a connection to its adapter, and from an adapter's errors to what a queue does next."""

import hmac
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from core import threads
from core.errors import Invalid, Unavailable
from core.lanes import Setback
from core.processes import leases
from orgs import secrets
from platforms.contract import (
    Adapter,
    Bot,
    PlatformError,
    RateLimited,
    Settings,
    Target,
    Unreachable,
)
from platforms.models import Connection, Note

MAX_WAIT_SECONDS = 3600
LOOK_AGAIN_SECONDS = 300


@dataclass
class Kept:
    """An adapter holds sockets and looked-up names, so each revision of a connection keeps one."""

    revision: int
    adapter: Adapter
    last_note: int = 0
    look_after: float = 0
    hearing: threading.Lock = field(default_factory=threading.Lock)


_kept: dict[str, Kept] = {}


def build(connection: Connection) -> Adapter:
    signed = f"agentconsole hook {connection.pk}".encode()
    given = Settings(
        base_url=connection.base_url,
        credentials=secrets.unseal(connection.sealed_secrets),
        hook_secret=hmac.new(settings.SECRET_KEY.encode(), signed, "sha256").hexdigest(),
        webhook_url=connection.webhook_url,
        bot=Bot(**connection.bot) if connection.bot else None,
        share=partial(share, connection.pk),
    )
    adapter: Adapter = import_string(connection.traits.adapter)(given)
    return adapter


def share(connection_id: str, content: dict[str, Any]) -> None:
    if leases.me.id and Connection.objects.filter(pk=connection_id).exists():
        Note.objects.create(connection_id=connection_id, author=leases.me.id, content=content)


def kept_for(connection: Connection) -> Kept:
    kept = _kept.get(connection.pk)
    if kept is None or kept.revision < connection.revision:
        kept = _kept[connection.pk] = Kept(connection.revision, build(connection))
    return kept


def of(connection: Connection) -> Adapter:
    kept = kept_for(connection)
    if leases.me.id:
        notes = list(Note.objects.filter(connection=connection.pk, pk__gt=kept.last_note))
        with kept.hearing:
            for note in notes:
                if note.pk > kept.last_note and note.author != leases.me.id:
                    kept.adapter.hear(note.content)
                kept.last_note = max(kept.last_note, note.pk)
    return kept.adapter


def link(connection: Connection, target: Target) -> str:
    """A link may need what only a look at the chats tells, which another process may have taken."""
    kept = kept_for(connection)

    def look() -> None:
        with suppress(PlatformError):
            list(kept.adapter.chats())

    found = kept.adapter.link(target)
    if leases.me.id and not (found or connection.paused) and time.monotonic() > kept.look_after:
        kept.look_after = time.monotonic() + LOOK_AGAIN_SECONDS
        threads.waits.submit(look)
    return found


def forget(connection: Connection) -> None:
    _kept.pop(connection.pk, None)


@contextmanager
def refusals(field: str = "") -> Iterator[None]:
    """For a person or an agent who is waiting for the answer."""
    try:
        yield
    except (Unreachable, RateLimited) as error:
        raise Unavailable(str(error), field) from None
    except PlatformError as error:
        raise Invalid(str(error), field) from None


@contextmanager
def setbacks() -> Iterator[None]:
    try:
        yield
    except RateLimited as error:
        wait = min(max(error.seconds, 0.1), MAX_WAIT_SECONDS)
        raise Setback(str(error), retry=True, wait=wait) from None
    except PlatformError as error:
        raise Setback(str(error), retry=isinstance(error, Unreachable)) from None
