"""Django's SQLite backend, with a queue for this process's writers.

SQLite has a waiting writer sleep and try again, up to 100 ms at a time, so beside a busy thread it
can miss its turn for most of a second. Behind a lock it goes on the moment that the other is done.
"""

from collections.abc import Callable
from typing import Any

from django.db.backends.sqlite3 import base

from core.writers import Turn
from core.writers import urgently as urgently

WRITES = ("INSERT", "UPDATE", "DELETE")


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.turn = Turn()
        self.execute_wrappers.append(self.in_turn)

    def in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self.turn.held or not sql.startswith(("BEGIN", *WRITES)):
            return execute(sql, *rest)
        self.turn.take(self.settings_dict["OPTIONS"]["timeout"])
        try:
            return execute(sql, *rest)
        finally:
            self.give_way()

    def give_way(self) -> None:
        if not (self.connection and self.connection.in_transaction):
            self.turn.end()

    def commit(self) -> None:
        super().commit()  # If it fails, Django rolls back.
        self.give_way()

    def rollback(self) -> None:
        super().rollback()  # If it fails, Django closes.
        self.give_way()

    def close(self) -> None:
        super().close()
        if not self.is_in_memory_db():
            self.turn.end()
