"""Django's backend for PostgreSQL, on shared connections and with columns as roomy as SQLite's."""

import json
from functools import cached_property
from typing import Any

import psycopg
from django.db.backends.postgresql import base, features, operations, schema

from core.postgres import rowid, text
from core.postgres.link import Cursor, Link
from core.postgres.pool import Pool

# Sorted by code point and folded as ASCII, whatever the server's locale and its C library.
TEXT = 'text COLLATE "C"'
# JSON is text because jsonb sorts keys, rewrites numbers and refuses NUL.
TEXTS = ("CharField", "TextField", "SlugField", "FileField", "FilePathField", "JSONField")
INTEGERS = ("AutoField", "IntegerField", "SmallIntegerField")
COUNTS = ("PositiveIntegerField", "PositiveSmallIntegerField")

_pools: dict[str, Pool] = {}


class DatabaseFeatures(features.DatabaseFeatures):
    # The writer's lock covers every row. PostgreSQL would refuse to lock through an outer join.
    has_select_for_update = False


class DatabaseOperations(operations.DatabaseOperations):
    compiler_module = "core.postgres.compiler"
    cast_data_types = {
        **operations.DatabaseOperations.cast_data_types,
        **dict.fromkeys(TEXTS, "text"),
    }

    def integer_field_range(self, internal_type: str) -> tuple[int, int]:
        return 0 if internal_type.startswith("Positive") else -(2**63), 2**63 - 1

    def adapt_integerfield_value(self, value: Any, internal_type: str) -> Any:
        return value

    def adapt_json_value(self, value: Any, encoder: Any) -> str:
        return json.dumps(value, cls=encoder)

    def lookup_cast(self, lookup_type: str, internal_type: str | None = None) -> str:
        cast = super().lookup_cast(lookup_type, internal_type)
        return 'UPPER(%s::text COLLATE "C")' if cast.startswith("UPPER") else cast

    def sql_flush(self, style: Any, tables: Any, **options: Any) -> list[str]:
        """TRUNCATE would refuse because of the search indexes, which are not models."""
        return [f"DELETE FROM {self.quote_name(table)}" for table in tables]

    def compose_sql(self, sql: str, params: Any) -> str:
        with self.connection.borrowed() as connection:  # type: ignore[attr-defined]
            return psycopg.ClientCursor(connection).mogrify(sql, params)

    def last_executed_query(self, cursor: Any, sql: str, params: Any) -> Any:
        return super().last_executed_query(cursor, sql, params) if cursor.results else sql


class DatabaseSchemaEditor(schema.DatabaseSchemaEditor):
    def quote_value(self, value: Any) -> str:
        if isinstance(value, str):
            value = value.replace("%", "%%")
        return str(self.connection.ops.compose_sql("%s", [value]))

    def table_sql(self, model: Any) -> tuple[str, list[Any]]:
        sql, values = super().table_sql(model)
        return f"{sql[:-1]}, {rowid.DEFINITION})" if rowid.is_needed(model) else sql, values

    def _create_like_index_sql(self, model: Any, field: Any) -> None:
        """In our collation the plain index serves LIKE too."""


class DatabaseWrapper(base.DatabaseWrapper):
    features_class = DatabaseFeatures
    ops_class = DatabaseOperations
    SchemaEditorClass = DatabaseSchemaEditor

    data_types = {
        **base.DatabaseWrapper.data_types,
        **dict.fromkeys(TEXTS, TEXT),
        **dict.fromkeys((*INTEGERS, *COUNTS), "bigint"),
    }
    data_type_check_constraints = {
        **base.DatabaseWrapper.data_type_check_constraints,
        "JSONField": '"%(column)s" IS NULL OR "%(column)s"::json IS NOT NULL',
    }
    operators = {
        name: sql.replace("UPPER(%s)", 'UPPER(%s COLLATE "C")')
        for name, sql in base.DatabaseWrapper.operators.items()
    }

    def get_connection_params(self) -> dict[str, Any]:
        parameters = super().get_connection_params()
        del parameters["timeout"]
        return parameters | {"context": text.allowing_nul(parameters["context"])}

    def get_new_connection(self, conn_params: dict[str, Any]) -> Link:
        options = self.settings_dict["OPTIONS"]
        pool = _pools.setdefault(self.pool_key, Pool(conn_params, options["timeout"]))
        return Link(pool, options)

    @property
    def pool_key(self) -> str:
        return repr([self.settings_dict[name] for name in ("HOST", "PORT", "NAME", "USER")])

    def close_pool(self) -> None:
        for pool in list(_pools.values()):
            pool.close()

    def borrowed(self) -> Any:
        """A context with psycopg's own connection: the transaction's, if there is one."""
        self.ensure_connection()
        return self.connection.borrowed()

    def _configure_connection(self, connection: Link) -> bool:
        return False  # The pool has done it.

    def ensure_timezone(self) -> bool:
        return False

    def create_cursor(self, name: str | None = None) -> Any:
        return Cursor(self.connection)

    def _set_autocommit(self, autocommit: bool) -> None:
        if not autocommit:
            with self.wrap_database_errors:
                self.connection.begin()
        self.connection.autocommit = autocommit

    def is_usable(self) -> bool:
        return self.connection is not None  # The pool replaces connections that have ended.

    @cached_property
    def pg_version(self) -> int:
        with self.wrap_database_errors, self.borrowed() as connection:
            return int(connection.info.server_version)
