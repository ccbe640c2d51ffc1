"""AGENTCONSOLE_TEST_SIZE=scaled runs the suite on PostgreSQL and Redis."""

import os
import sqlite3
import zlib
from collections import defaultdict
from contextlib import closing

import pytest

SIZE = os.environ.get("AGENTCONSOLE_TEST_SIZE") or "single"
if SIZE not in ("single", "scaled"):
    raise ValueError(f"AGENTCONSOLE_TEST_SIZE must be single or scaled, not {SIZE}")
SCALED = SIZE == "scaled"
IN_FULL = (
    "tests/agentconsole/test_crashes.py",
    "tests/agentconsole/test_sessions.py",
    "tests/core/test_alike.py",
    "tests/operations/",
    "tests/proof/test_faults.py",
    "tests/proof/test_kept_databases.py",
    "tests/sessions/",
)


def variables():
    """For a new installation of this run's size."""
    if not SCALED:
        return {}
    from tests.services import postgres, redis

    return {"DATABASE_URL": postgres.fresh_database(), "REDIS_URL": redis.shared().url}


def query(server, sql):
    """Behind the back of a `tests.product.Server`, whichever database it has."""
    if url := server.env.get("DATABASE_URL"):
        from tests.services import postgres

        return postgres.query(url, sql)
    with closing(sqlite3.connect(server.data / "db.sqlite3", timeout=20)) as database, database:
        return database.execute(sql).fetchall()


def mark_storage(items):
    """For CI's second run, in which a test costs twice as much.

    Of each test with a database in its own process, it takes one case: say, one of six platforms.
    """
    cases = defaultdict(list)
    for item in items:
        if item.get_closest_marker("size") or item.nodeid.startswith(IN_FULL):
            item.add_marker("storage")
        elif "django_db_setup" in item.fixturenames:
            cases[item.nodeid.partition("[")[0]].append(item)
    for name, each in cases.items():
        each[zlib.crc32(name.encode()) % len(each)].add_marker("storage")


def pytest_configure(config):
    config.addinivalue_line("markers", "storage: what CI runs on both sizes")
    config.addinivalue_line("markers", "size(name): only for the run of this size")


@pytest.hookimpl(tryfirst=True)  # Before `-m` is applied.
def pytest_collection_modifyitems(config, items):
    def fits(item):
        return all(mark.args == (SIZE,) for mark in item.iter_markers("size"))

    config.hook.pytest_deselected(items=[item for item in items if not fits(item)])
    items[:] = filter(fits, items)
    mark_storage(items)
