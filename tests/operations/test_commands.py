"""The operator's commands on the real product, on the database of the size under test."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from agentconsole.data import StartError
from agentconsole.database import MOVED_FILE
from agentconsole.operations import commands
from tests.product import Server
from tests.services import postgres

# Each starts several processes, which is slow on a busy machine.
pytestmark = pytest.mark.timeout(600)

SECRET = "hunter2-hunter2"
# A backup during which a file is deleted before it is reached, and another after it was copied.
CHURN = """
import sys, django
django.setup()
from pathlib import Path
from django.core.files.base import ContentFile
from agentconsole.operations import backup, commands
from orgs.models import Organisation
from sessions import files
from sessions.models import File

def add(name):
    file = File(org=Organisation.objects.get(), purpose="output")
    return files.store(file, name, ContentFile(name.encode()))

doomed, copy = [add("first"), add("second")], backup.FileCopier.copy

def churning(self, source, name):
    is_copied = copy(self, source, name)
    if name in [file.content.name for file in doomed]:
        files.delete(File.objects.filter(pk__in=[file.pk for file in doomed]))
        doomed.clear()
        add("newest")
    return is_copied

backup.FileCopier.copy = churning
commands.back_up(Path(sys.argv[1]), Path(sys.argv[2]), with_key=True, with_files=True)
"""


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fails(done, cause):
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stdout + done.stderr
    assert cause in done.stderr


def script(server, code, *arguments):
    env = server.env | {"AGENTCONSOLE_DATA": str(server.data)}
    env["DJANGO_SETTINGS_MODULE"] = "agentconsole.settings"
    command = [sys.executable, "-P", "-c", code, *arguments]
    return succeeds(subprocess.run(command, env=env, capture_output=True, text=True))


def query(server, sql):
    if url := server.env.get("DATABASE_URL"):
        return postgres.query(url, sql)
    with closing(sqlite3.connect(server.data / "db.sqlite3", isolation_level=None)) as database:
        return database.execute(sql).fetchall()


def doctor(server, *flags, **variables):
    done = server.run("doctor", "--json", *flags, **variables)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    assert all(each["advice"] for each in report["findings"] if each["level"] != "ok")
    errors = {each["check"] for each in report["findings"] if each["level"] == "error"}
    return errors, done.stdout


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_backup_of_a_running_server_brings_it_back_after_its_key_has_changed(own_server):
    server, file = own_server.start(), own_server.folder / "backup.tar.gz"
    api = server.client()
    agent = api.agent(secrets={"KEY": SECRET})
    done = api.start(agent, "!output notes.txt stripes\n!say zebrafish")
    output = done.next("file")["id"]
    done.answer()
    running = api.start(agent, f"!say begun\n!wait {server.folder}/never")
    running.next("text")
    script(server, CHURN, server.data, file)
    later = api.agent()
    fails(server.run("restore", file, "--replace"), "is running")
    fails(server.run("rotate-key"), "is running")
    errors, report = doctor(server)
    key = (server.data / "secret.key").read_text()
    assert errors == set()
    assert f"{server.url} answers" in report
    assert not any(secret in report for secret in (key, SECRET, api.token))

    server.kill()  # Its daemon goes on, with the turn and a spool that is ahead of the backup.
    succeeds(server.run("rotate-key"))
    assert (server.data / "secret.key").read_text() != key
    fails(server.run("add-user", "a@example.com", AGENTCONSOLE_SECRET_KEY=key), "not the one")
    fails(server.run("restore", file), "--replace")
    (server.data / "files").rename(server.folder / "lost")
    assert "kept in" in succeeds(server.run("restore", file, "--replace"))
    assert (server.data / "secret.key").read_text() == key
    stored = [path for path in (server.data / "files").rglob("*") if path.is_file()]
    assert sorted(path.read_text() for path in stored) == ["newest", "stripes"]
    assert len(query(server, "SELECT id FROM agent_sessions_file")) == 2

    server.start()
    assert api.http.get(f"agents/{later}").status_code == 404
    assert api.http.get(f"files/{output}").text == "stripes"
    assert [found["id"] for found in api.get("sessions?q=zebrafish")["items"]] == [done.id]
    assert "restored from a backup" in running.next("turn_end", outcome="interrupted")["message"]
    assert api.start(agent, '!sh echo "${#KEY}"').answer().strip() == str(len(SECRET))
    assert "Traceback" not in server.log.read_text()


def test_an_older_database_is_backed_up_first_and_a_newer_one_is_refused(own_server):
    server, add = own_server, ("add-user", "a@example.com")
    server.add_user("a@example.com")
    for statement in (
        "DROP TABLE django_session",
        "DELETE FROM django_migrations WHERE app = 'sessions'",
    ):
        query(server, statement)
    backups = server.data / "backups"
    backups.touch()
    fails(server.run(*add), "Nothing was migrated")
    backups.unlink()
    backups.mkdir()
    for year in range(2001, 2005):
        (backups / f"before-migration-{year}0101-000000-{year}.tar.gz").touch()
    done = server.run(*add)
    *earlier, newest = sorted(backups.iterdir())
    assert [path.name[17:21] for path in earlier] == ["2003", "2004"]
    assert (done.returncode, str(newest) in done.stderr) == (0, True)

    query(server, "INSERT INTO django_migrations VALUES (9999, 'orgs', '9999_new', '2999-01-01')")
    fails(server.run(*add), "A newer version")
    succeeds(server.run("backup", newer := server.folder / "newer.tar.gz"))
    fails(server.run("restore", newer, "--replace"), "A newer version")
    # With no time limit: on PostgreSQL it takes every migration to make the older tables.
    script(server, "from agentconsole.cli import main; main()", "restore", newest, "--replace")
    assert query(server, "SELECT name FROM django_migrations WHERE app = 'sessions'") == []
    assert query(server, "SELECT email FROM orgs_user") == [("a@example.com",)]
    succeeds(server.run(*add, AGENTCONSOLE_BACKUP_BEFORE_MIGRATING="no"))
    assert sorted(backups.glob("before-migration-*")) == [*earlier, newest]


@pytest.fixture
def on_sqlite(tmp_path):
    return Server(tmp_path, DATABASE_URL="")


def test_a_wrecked_folder_is_examined_unchanged_and_then_restored(on_sqlite):
    server, file = on_sqlite, on_sqlite.folder / "backup.tar.gz"
    server.add_user("a@example.com")
    fails(server.run("backup", server.data / "db.sqlite3"), "is not a backup")
    succeeds(server.run("backup", file))
    runtimes = (server.data / "daemon/runtimes.toml").read_text()
    (server.data / "secret.key").unlink()
    (server.data / "daemon/runtimes.toml").write_text("[gone]\ncommand = ['/no/such/program']")
    with (server.data / "db.sqlite3").open("r+b") as database:
        database.seek(-40_000, 2)
        database.write(b"\xff" * 20_000)
    before = everything_in(server.data)
    errors, _ = doctor(server)
    assert {"key", "runtimes"} < errors
    assert errors & {"database", "integrity"}
    assert everything_in(server.data) == before

    (cut := server.folder / "cut.tar.gz").write_bytes(file.read_bytes()[:-100])
    fails(server.run("restore", cut, "--replace"), "damaged")
    assert everything_in(server.data).items() >= before.items()
    succeeds(server.run("restore", file, "--replace"))
    assert query(server, "SELECT email FROM orgs_user") == [("a@example.com",)]
    assert (server.data / "daemon/runtimes.toml.from-backup").read_text() == runtimes
    [kept] = server.data.glob("replaced-*/db.sqlite3")
    assert kept.read_bytes() == before[server.data / "db.sqlite3"]


def test_the_doctor_knows_a_daemons_folder_and_makes_none(on_sqlite):
    missing, folder = on_sqlite.folder / "missing", on_sqlite.data / "daemon"
    assert doctor(on_sqlite, "--data", missing)[0] == {"folder"}
    fails(on_sqlite.run("backup", "file", "--data", missing), "no installation")
    assert not missing.exists()
    (folder / "enrolment.json").write_text("{")
    (folder / "spool.sqlite3").write_text("Not a database, though it is long enough for one." * 9)
    (folder / "isolation.toml").write_text("sandbox = 'no'")
    errors, report = doctor(on_sqlite, "--data", folder)
    assert errors == {"daemon", "spool", "sandbox"}
    assert "Installed here: fake" in report


def test_the_doctor_names_services_that_are_away_but_not_their_passwords(on_sqlite):
    nowhere = f"{on_sqlite.folder}/nothing"
    database = f"postgres://user:{SECRET}@/agents?host={nowhere}"
    with socket.socket() as deaf:  # Ours, and not listening.
        deaf.bind(("127.0.0.1", 0))
        redis = f"redis://:{SECRET}@127.0.0.1:{deaf.getsockname()[1]}"
        errors, report = doctor(on_sqlite, DATABASE_URL=database, REDIS_URL=redis)
    assert errors == {"key", "database", "redis"}
    assert SECRET not in report


def test_the_copy_that_a_move_left_is_neither_backed_up_nor_given_a_new_key(tmp_path, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    for name in ("db.sqlite3", "secret.key", MOVED_FILE):
        (tmp_path / name).write_text("elsewhere")
    with pytest.raises(StartError, match="moved to elsewhere"):
        commands.back_up(tmp_path, tmp_path / "backup", with_key=True, with_files=True)
    with pytest.raises(StartError, match="moved to elsewhere"):
        commands.rotate_key(tmp_path)
