"""AGENTCONSOLE_TEST_SIZE=scaled runs the suite on PostgreSQL and Redis."""

import os
import sqlite3
from contextlib import closing

SIZE = os.environ.get("AGENTCONSOLE_TEST_SIZE") or "single"
if SIZE not in ("single", "scaled"):
    raise ValueError(f"AGENTCONSOLE_TEST_SIZE must be single or scaled, not {SIZE}")
SCALED = SIZE == "scaled"
WHOLE_PRODUCT = (
    "tests/agentconsole/test_crashes.py",
    "tests/agentconsole/test_sessions.py",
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


def is_about_storage(item):
    """Whether it uses a database in its own process, or is one of a few with the whole product."""
    return (
        "django_db_setup" in item.fixturenames
        or item.get_closest_marker("size") is not None
        or item.nodeid.startswith(WHOLE_PRODUCT)
    )


def pytest_itemcollected(item):
    if is_about_storage(item):
        item.add_marker("storage")


def pytest_configure(config):
    config.addinivalue_line("markers", "storage: what CI runs on both sizes")
    config.addinivalue_line("markers", "size(name): only for the run of this size")


def pytest_collection_modifyitems(config, items):
    def fits(item):
        return all(mark.args == (SIZE,) for mark in item.iter_markers("size"))

    config.hook.pytest_deselected(items=[item for item in items if not fits(item)])
    items[:] = filter(fits, items)
