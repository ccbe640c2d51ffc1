"""The queue of this process's writers. Both databases have one writer at a time."""

import threading
from _thread import LockType
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import OperationalError

# Writers wait at the gate, one at a time, for the pen. An urgent one goes round the gate.
gate, pen = threading.Lock(), threading.Lock()
_locks: ContextVar[tuple[LockType, ...]] = ContextVar("locks", default=(gate, pen))


@contextmanager
def urgently() -> Iterator[None]:
    """For a short write that someone outside is timing. It waits only for the one under way."""
    token = _locks.set((pen,))
    try:
        yield
    finally:
        _locks.reset(token)


class Turn:
    """One thread's place in the queue."""

    def __init__(self) -> None:
        self.held: list[LockType] = []

    def take(self, timeout: float) -> None:
        try:
            for lock in _locks.get():
                if not lock.acquire(timeout=timeout):
                    raise OperationalError("database is locked")
                self.held.append(lock)
        except BaseException:
            self.end()
            raise

    def end(self) -> None:
        while self.held:
            self.held.pop().release()
