"""`move-to-postgres`, from a copy of this process's SQLite database."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from django.apps import apps
from django.conf import settings
from django.db import connection

from knowledge.models import Passage
from orgs import accounts
from orgs.models import AuditEntry
from sessions import tasks
from tests.agentconsole.scene import set_scene
from tests.product import Api, Server
from tests.services import postgres

pytestmark = pytest.mark.size("single")

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path, DATABASE_URL=postgres.empty_database())
    yield server
    server.close()


def install(server, *changes):
    shutil.copy(settings.DATA_FOLDER / "secret.key", server.data)
    with closing(sqlite3.connect(server.data / "db.sqlite3", isolation_level=None)) as copy:
        connection.connection.backup(copy)
        for sql in ("PRAGMA journal_mode=WAL", *changes):
            copy.execute(sql)
    return server.data / "db.sqlite3"


def refusal(server, *arguments):
    done = server.run(*arguments or ["move-to-postgres"])
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_an_installation_moves_whole_and_goes_on_working(team, connect, server):
    session = team.start()
    team.answer(session, "The zeppelin\0 has landed.")
    set_scene(team, connect)
    tasks.index()
    token = accounts.create_token(team.member, "kept")[1]
    deleted = AuditEntry.objects.create(org=team.org).pk
    AuditEntry.objects.filter(pk=deleted).delete()
    file, url = install(server), server.env["DATABASE_URL"]
    before = file.read_bytes()
    assert "move-to-postgres" in refusal(server, "add-user", "early@example.com")

    done = server.run("move-to-postgres")
    assert done.returncode == 0, done.stderr
    assert file.read_bytes() == before
    counts = {m._meta.db_table: m._base_manager.count() for m in apps.get_models(True)}
    counts["knowledge_words"] = Passage.objects.count()
    each = " UNION ".join(f"SELECT '{table}', count(*) FROM {table}" for table in counts)
    assert dict(postgres.query(url, each)) == counts
    assert postgres.query(url, "SELECT nextval('orgs_auditentry_id_seq')") == [(deleted + 1,)]
    assert "already holds an installation" in refusal(server)

    api = Api(server.start().url, token)
    assert [row["id"] for row in api.get("sessions?q=zeppelin")["items"]] == [session.pk]
    texts = [event.get("text") for event in api.get(f"sessions/{session.pk}/events")["items"]]
    assert "The zeppelin\0 has landed." in texts
    api.post("rooms", name="afterwards", kind="public")
    assert "Stop it first" in refusal(server)
    assert "was moved to" in server.run("add-user", "late@example.com", DATABASE_URL="").stderr


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("UPDATE orgs_member SET user_id = -1 WHERE role = 'viewer'", "foreign key"),
        ("UPDATE agents_agent SET max_turns = 'many'", "In the table agents_agent"),
        ("DELETE FROM django_migrations WHERE name = '0002_words'", "an earlier version"),
        ("CREATE TABLE agentconsole_restored (n)", "just been restored"),
        ("CREATE TABLE notes (n)", "notes is not one of"),
    ],
)
def test_what_cannot_be_moved_whole_is_not_moved_at_all(team, server, change, fault):
    install(server, change)
    assert fault in refusal(server)
    assert postgres.query(server.env["DATABASE_URL"], TABLES) == []
