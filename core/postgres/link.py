"""What Django takes for a thread's connection. It holds a real one only while it needs one.

Every transaction, and every write outside one, first takes one advisory lock. So what a transaction
has read stays true until it ends, and ids become visible in their order, as on SQLite.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import DataError
from psycopg.pq import TransactionStatus

from core.errors import Invalid
from core.postgres.pool import Connection, Pool
from core.writers import Turn

# Advisory locks are of one database, so installations that share a server do not meet.
WRITER_LOCK = 0x6167_656E_7401
LOCK = f"SELECT pg_advisory_xact_lock({WRITER_LOCK})"
WRITE = re.compile(r"\s*(INSERT|UPDATE|DELETE|TRUNCATE)\b", re.IGNORECASE)
# We were cut off for being frozen, or the server is a standby while it fails over.
PASSING = (psycopg.errors.IdleInTransactionSessionTimeout, psycopg.errors.ReadOnlySqlTransaction)


class TooLong(Invalid, DataError):
    pass


class Link:
    def __init__(self, pool: Pool, options: dict[str, Any]) -> None:
        self.pool, self.options = pool, options
        self.turn = Turn()
        self.held: Connection | None = None
        self.autocommit = True

    def hold(self) -> Connection:
        self.turn.take(self.options["timeout"])
        try:
            self.held = self.pool.take()
        except BaseException:
            self.turn.end()
            raise
        return self.held

    def begin(self) -> Connection:
        connection = self.hold()
        try:
            with sorting_errors():
                connection.execute(f"BEGIN; {LOCK}")
        except BaseException:
            self.close()
            raise
        return connection

    def commit(self) -> None:
        if self.held:
            # PostgreSQL would answer COMMIT by rolling back, and report no error.
            if self.held.pgconn.transaction_status == TransactionStatus.INERROR:
                raise psycopg.InternalError("A statement failed, so nothing was committed.")
            with sorting_errors():
                self.held.commit()  # If it fails, Django rolls back.
            self.close()

    def rollback(self) -> None:
        try:
            if self.held and not self.held.closed:
                self.held.rollback()
        finally:
            self.close()

    def close(self) -> None:
        connection, self.held = self.held, None
        if connection:
            self.pool.give_back(connection)
        self.turn.end()

    @contextmanager
    def borrowed(self) -> Iterator[Connection]:
        if self.held or not self.autocommit:
            yield self.held or self.begin()
        else:
            with self.pool.reading() as connection:
                yield connection

    def execute(self, sql: str, values: Any) -> psycopg.Cursor[Any]:
        if self.held or not self.autocommit or not WRITE.match(sql):
            with self.borrowed() as connection:
                return connection.execute(sql, values)
        try:
            # Statements that are sent together are one transaction.
            results = self.hold().execute(f"{LOCK}; {sql}", values)
            results.nextset()
            return results
        finally:
            self.close()

    def executemany(self, sql: str, rows: Iterable[Any]) -> psycopg.Cursor[Any]:
        stands_alone = self.autocommit and not self.held
        results = (self.held or self.begin()).cursor()
        try:
            results.executemany(sql, rows)
            if stands_alone:
                self.commit()
            return results
        finally:
            if stands_alone:
                self.close()


@contextmanager
def sorting_errors() -> Iterator[None]:
    """Callers try again after an OperationalError, and give up after any other."""
    try:
        yield
    except psycopg.errors.ProgramLimitExceeded as error:
        raise TooLong("A name or key here is too long for the database to index.") from error
    except psycopg.errors.LockNotAvailable as error:
        raise psycopg.OperationalError("database is locked") from error
    except PASSING as error:
        raise psycopg.OperationalError(str(error)) from error


class Cursor:
    """A statement's rows all arrive at once, so they can be read after its connection has gone."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.results: Any = None

    def execute(self, sql: str, values: Any = None) -> "Cursor":
        self.results = None
        with sorting_errors():
            self.results = self.link.execute(sql, values)
        return self

    def executemany(self, sql: str, rows: Iterable[Any]) -> "Cursor":
        with sorting_errors():
            self.results = self.link.executemany(sql, rows)
        return self

    def close(self) -> None:
        self.results = None

    def __iter__(self) -> Iterator[Any]:
        yield from self.results

    def __getattr__(self, name: str) -> Any:
        return getattr(self.results, name)
