"""What a process holds: a duty that only one may have, or a piece of work that it has in hand.

A process that is alone keeps these in memory, and writes nothing. A name is a kind, a space and
a key, or a kind alone.
"""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.db import Error, transaction

from core.errors import Unavailable
from core.processes.models import Lease

POLL_SECONDS = 0.05


@dataclass
class Holder:
    id: str = ""  # Empty while this process is alone.
    # Until then, by the monotonic clock, no other process can have taken this one for dead.
    sure_until: float = 0
    is_stopping: bool = False


me = Holder()
duties: set[str] = set()
in_hand: set[str] = set()
# By kind: called with the key of each lease that a dead process leaves.
heirs: dict[str, Callable[[str], None]] = {}
_asking: set[str] = set()
_lock = threading.Lock()


def take(name: str) -> bool:
    """Takes a duty that nobody has, not even another thread. Never call it in a transaction."""
    with _lock:
        if name in duties or name in _asking:
            return False
        _asking.add(name)
    try:
        others = Lease.objects.filter(name=name).exclude(process=me.id)
        if not me.id:
            duties.add(name)
        elif not others.exists():  # Asking is frequent, and a reader delays nobody.
            with transaction.atomic():
                if others.exists():
                    return False
                store(name)
            duties.add(name)
        return name in duties
    finally:
        _asking.discard(name)


def holds(name: str) -> bool:
    return name in duties and (not me.id or time.monotonic() < me.sure_until)


def give_up(name: str) -> None:
    """At once. If the database is away, the next heartbeat does it."""
    in_hand.discard(name)
    if me.id:
        with suppress(Error):
            Lease.objects.filter(name=name, process=me.id).delete()
    duties.discard(name)


@contextmanager
def exclusively(name: str, seconds: float = 60) -> Iterator[None]:
    """For a short step that no two processes may take at once."""
    deadline = time.monotonic() + seconds
    while not take(name):
        if time.monotonic() > deadline:
            raise Unavailable("Another server is still busy with this. Try again in a moment.")
        time.sleep(POLL_SECONDS)
    try:
        yield
    finally:
        give_up(name)


def begin(name: str) -> None:
    """Notes work as in hand. Call it in the transaction that claims that work."""
    in_hand.add(name)
    if me.id:
        store(name)


def end(name: str) -> None:
    """The others learn of it with the next heartbeat, which saves a write."""
    in_hand.discard(name)


def keys(kind: str) -> set[str]:
    """Of all the work of this kind that any process has in hand."""
    names = in_hand.copy()
    if me.id:
        others = Lease.objects.filter(name__startswith=f"{kind} ").exclude(process=me.id)
        names.update(others.values_list("name", flat=True))
    return {name.removeprefix(f"{kind} ") for name in names if name.startswith(f"{kind} ")}


def store(name: str) -> None:
    Lease.objects.bulk_create(
        [Lease(name=name, process_id=me.id)],
        update_conflicts=True,
        unique_fields=["name"],
        update_fields=["process"],
    )


def reconcile() -> None:
    """In the heartbeat's transaction: drops the rows of what has ended, and the duties lost."""
    own = Lease.objects.filter(process=me.id)
    with _lock:
        asking, held = _asking.copy(), duties.copy()
    stored = set(own.values_list("name", flat=True))
    duties.difference_update(held - stored)
    own.filter(name__in=stored - asking - held - in_hand.copy()).delete()


def free(process_ids: Collection[str]) -> None:
    left = Lease.objects.filter(process__in=process_ids)
    for name in left.values_list("name", flat=True):
        kind, _, key = name.partition(" ")
        if kind in heirs:
            heirs[kind](key)
    left.delete()
