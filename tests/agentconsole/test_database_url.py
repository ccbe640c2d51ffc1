"""Starting on PostgreSQL."""

import subprocess
import sys

import pytest

from agentconsole import database_url
from agentconsole.data import StartError
from agentconsole.postgres import alone
from tests.agentconsole.test_database import MIGRATE, OPEN, PREPARE
from tests.product import environment
from tests.services import postgres

SHAPE = """
    SELECT concat_ws(' ', table_name, column_name, data_type, collation_name, is_nullable)
    FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL SELECT regexp_replace(indexdef, 'INDEX \\S+', '') FROM pg_indexes
    WHERE schemaname = 'public'
    UNION ALL SELECT conrelid::regclass || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT app || name FROM django_migrations
    UNION ALL SELECT codename FROM auth_permission
"""


def test_a_url_is_read_as_libpq_reads_it():
    read = database_url.postgres("postgresql://me:p%40ss@[::1]:6000/ours?sslmode=verify-full")
    names = ("USER", "PASSWORD", "HOST", "PORT", "NAME")
    assert [read[name] for name in names] == ["me", "p@ss", "::1", "6000", "ours"]
    assert read["OPTIONS"]["sslmode"] == "verify-full"


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("mysql://me:hunter2@host/db", "must start with postgres://"),
        ("postgres://me:hunter2@host", "must name a database"),
        ("postgres://me:hunter2@host:99999/db", "port"),
        ("postgres://me:hunter2/db", "port"),
        ("postgres://me:a@hunter2@host/db", "%40"),
        ("postgres://me:1/hunter2@host/db", "%2F"),
        ("postgres://me:hunter2%zz@host/db", "%-escape"),
        ("postgres://me:hunter2%ff@host/db", "%-escape"),
        ("postgres://me:hunter2@host/db?schema=public", "parameter"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, fault):
    with pytest.raises(StartError, match=fault) as raised:
        database_url.postgres(url)
    assert "hunter2" not in str(raised.value)


@pytest.mark.size("scaled")
def test_a_database_that_cannot_be_ours_is_refused(tmp_path):
    cluster = postgres.shared()
    foreign = cluster.empty_database()
    postgres.query(foreign, "CREATE TABLE django_migrations (); CREATE TABLE shop_order ()")
    for url, fault in (
        (foreign, "another program's tables .*shop_order"),
        (cluster.empty_database("ENCODING LATIN1 TEMPLATE template0"), "encoding is LATIN1"),
        (cluster.url("absent"), "does not exist"),
        (f"postgres://postgres@/ours?host={tmp_path}", "“ours” at .*connection"),
    ):
        with pytest.raises(StartError, match=fault) as raised, alone(url.replace("@", ":hunter2@")):
            pass
        assert "hunter2" not in str(raised.value)


@pytest.mark.size("scaled")
def test_processes_that_start_together_make_what_the_migrations_make(tmp_path):
    new, older = postgres.empty_database(), postgres.empty_database()
    env = environment(tmp_path) | {
        "AGENTCONSOLE_DATA": str(tmp_path / "data"),
        "DJANGO_SETTINGS_MODULE": "agentconsole.settings",
    }
    partly = MIGRATE.format("'agent_sessions', '0001'")
    processes = [
        subprocess.Popen([sys.executable, "-c", PREPARE + script], env=env | {"DATABASE_URL": url})
        for url, script in ((new, OPEN), (new, OPEN), (older, partly + OPEN))
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert not (tmp_path / "data/db.sqlite3").exists()
    assert sorted(postgres.query(older, SHAPE)) == sorted(postgres.query(new, SHAPE))
