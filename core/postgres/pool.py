"""A process's few connections, which its many threads borrow for a statement or a transaction."""

import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

# With the writer's, a process has at most 9 connections.
READERS = 8
# A process that freezes while it writes is cut off after this long, and the others go on.
FROZEN_SECONDS = 30

Connection = psycopg.Connection[Any]


def connect(parameters: dict[str, Any], timeout: float) -> Connection:
    connection = psycopg.connect(**parameters, autocommit=True)
    settings = {
        "TimeZone": "UTC",
        "default_transaction_isolation": "read committed",  # So that a writer sees the last one's.
        "lock_timeout": max(1, int(timeout * 1000)),
        "idle_in_transaction_session_timeout": FROZEN_SECONDS * 1000,
        "tcp_user_timeout": FROZEN_SECONDS * 1000,
        "tcp_keepalives_idle": FROZEN_SECONDS,
        "jit": "off",  # Compiling takes longer than any of our queries.
    }
    connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in settings.items()))
    return connection


def is_sound(connection: Connection) -> bool:
    """A server says nothing to an idle connection but goodbye, so this needs no round trip."""
    if connection.pgconn.transaction_status != TransactionStatus.IDLE:
        return False
    incoming = select.poll()
    incoming.register(connection.pgconn.socket, select.POLLIN)
    return not incoming.poll(0)


class Pool:
    def __init__(self, parameters: dict[str, Any], timeout: float) -> None:
        self.parameters, self.timeout = parameters, timeout
        self.idle: list[Connection] = []
        self.readers = threading.Semaphore(READERS)

    def take(self) -> Connection:
        """For the one thread whose turn it is to write. Others go through `reading`."""
        while True:
            try:
                connection = self.idle.pop()
            except IndexError:
                return connect(self.parameters, self.timeout)
            if is_sound(connection):
                return connection
            connection.close()

    def give_back(self, connection: Connection) -> None:
        if connection.pgconn.transaction_status == TransactionStatus.IDLE:
            self.idle.append(connection)
        else:
            connection.close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if not self.readers.acquire(timeout=self.timeout):
            raise psycopg.OperationalError("database is locked: every connection is in use")
        try:
            connection = self.take()
            try:
                yield connection
            finally:
                self.give_back(connection)
        finally:
            self.readers.release()

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()
