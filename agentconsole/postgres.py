"""Making sure that a PostgreSQL database is ours to use, and that one process migrates it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import Error

from agentconsole import database_url
from agentconsole.data import StartError

MIGRATION_LOCK = 0x6167_656E_7402
OLDEST_VERSION = 14
# An extension's own tables, such as PostGIS's, are in many a new database.
TABLES = """
    SELECT relname FROM pg_class
    WHERE relkind IN ('r', 'p') AND relnamespace::regnamespace::name = ANY(current_schemas(false))
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
    ORDER BY relname
"""
OURS = {"django_migrations", "orgs_organisation", "agent_sessions_session"}


@contextmanager
def alone(url: str) -> Iterator[list[str]]:
    """Other processes wait here, however long a migration takes. Gives the tables that exist."""
    parameters: dict[str, Any] = database_url.DEFAULTS | database_url.parse(url)
    parameters["client_encoding"] = "UTF8"
    name = database_url.describe(url)
    try:
        with psycopg.connect(**parameters, autocommit=True) as guard:
            check_server(guard.info, name)
            # The lock ends with the connection, so the server must notice if this machine dies.
            guard.execute(
                "SET lock_timeout = 0; SET statement_timeout = 0; SET idle_session_timeout = 0; "
                "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5"
            )
            guard.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
            tables = [table for (table,) in guard.execute(TABLES)]
            if tables and not OURS.issubset(tables):
                raise StartError(
                    f"DATABASE_URL names {name}, which holds another program's tables "
                    f"({', '.join(tables[:3])}). Name an empty database, or unset it to use SQLite."
                )
            yield tables
    except (psycopg.Error, Error) as error:
        reason = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
        raise StartError(f"Cannot use {name}, which DATABASE_URL names: {reason}.") from None


def check_server(server: psycopg.ConnectionInfo, name: str) -> None:
    if (version := server.server_version // 10_000) < OLDEST_VERSION:
        raise StartError(f"Cannot use {name}: its version is {version}, below {OLDEST_VERSION}.")
    if (encoding := server.parameter_status("server_encoding")) != "UTF8":
        raise StartError(
            f"Cannot use {name}: its encoding is {encoding}. "
            "Make one with `createdb --encoding UTF8 --locale C --template template0`."
        )
