"""DATABASE_URL. Nothing here imports Django, so that settings and commands can both use it."""

import os
import re
from pathlib import Path
from typing import Any

from agentconsole import data

VARIABLE = "DATABASE_URL"
# How long a writer waits for its turn.
WAIT_SECONDS = 20
# Whatever the URL does not say. A server that vanishes without a word is given up in 30 seconds.
DEFAULTS = {
    "application_name": "agentconsole",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}


def given() -> str:
    return os.environ.get(VARIABLE, "").strip()


def is_unused(folder: Path) -> bool:
    """Whether opening this folder would start a new SQLite database."""
    return not given() and not (folder / data.DATABASE_FILE).exists()


def label(folder: Path) -> str:
    return describe(given()) if given() else str(folder / data.DATABASE_FILE)


def settings(folder: Path) -> dict[str, Any]:
    """Django's `DATABASES["default"]`: PostgreSQL if the variable is set, or else SQLite."""
    return postgres(given()) if given() else sqlite(folder)


def sqlite(folder: Path) -> dict[str, Any]:
    return {
        "ENGINE": "core.sqlite",
        "NAME": folder / data.DATABASE_FILE,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": WAIT_SECONDS,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def postgres(url: str) -> dict[str, Any]:
    options = DEFAULTS | parse(url)
    return {
        "ENGINE": "core.postgres",
        "NAME": options.pop("dbname"),
        **{name.upper(): options.pop(name, "") for name in ("user", "password", "host", "port")},
        "CONN_MAX_AGE": None,
        "DISABLE_SERVER_SIDE_CURSORS": True,
        "OPTIONS": {**options, "timeout": WAIT_SECONDS},
    }


def parse(url: str) -> dict[str, str]:
    """libpq's parameters. No error quotes the URL: a misplaced password may be any part of it."""
    if not url.startswith(("postgres://", "postgresql://")):
        raise malformed("must start with postgres:// or postgresql://")
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (ProgrammingError, UnicodeError):
        raise malformed("has a bad %-escape, or a parameter that libpq does not know") from None
    if any("@" in parts.get(name, "") for name in ("host", "port", "dbname")):
        raise malformed("has an @ or a / in its user or password: write %40 and %2F")
    ports = filter(None, parts.get("port", "").split(","))
    if not all(re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16 for port in ports):
        raise malformed("has a port that is not a number from 1 to 65535")
    if not 0 < len(parts.get("dbname", "").encode()) < 64:
        raise malformed("must name a database, in at most 63 bytes")
    return parts


def malformed(fault: str) -> data.StartError:
    return data.StartError(
        f"{VARIABLE} {fault}. It should be like postgres://user:password@host:5432/agentconsole. "
        "Unset it to use SQLite."
    )


def describe(url: str) -> str:
    """Which database it is, for messages."""
    parts = parse(url)
    place = ":".join(parts[name] for name in ("host", "port") if name in parts)
    return f"the PostgreSQL database “{parts['dbname']}” at {place or 'the local socket'}"
