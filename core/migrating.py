"""For migrations whose SQL differs between the databases."""

from typing import Any

from django.db.migrations import RunSQL


class RunSQLOn(RunSQL):
    def __init__(self, vendor: str, sql: Any, **options: Any) -> None:
        """`vendor` is `sqlite` or `postgresql`. On the other, this does nothing."""
        super().__init__(sql, **options)
        self.vendor = vendor

    def database_forwards(self, app_label: str, schema_editor: Any, *states: Any) -> None:
        if schema_editor.connection.vendor == self.vendor:
            super().database_forwards(app_label, schema_editor, *states)

    def database_backwards(self, app_label: str, schema_editor: Any, *states: Any) -> None:
        if schema_editor.connection.vendor == self.vendor:
            super().database_backwards(app_label, schema_editor, *states)
