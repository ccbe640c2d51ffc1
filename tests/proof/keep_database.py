"""Writes a kept database. The suite does not collect this file; docs/proof.md has the command."""

import io
import json
import os
import socket
import tarfile
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from agents import agents
from orgs import accounts
from platforms.models import Connection
from sessions import conversations, files, tasks
from sessions.models import Session
from tests import database
from tests.agentconsole.scene import set_scene
from tests.agentconsole.test_access import CAST, table

KEPT = Path(__file__).with_name("kept")
SECRET = {"DEPLOY_KEY": "a dummy that must still be readable"}
CONTENT = "Größe, 大きさ, size\n"


def test_keep_a_database(team, connect, tmp_path):
    assert connection.vendor == "sqlite", "A kept database is of the default size."
    values = set_scene(team, connect)
    agent = team.add_agent("keeper")
    agents.update_agent(team.owner, agent, {"secrets": SECRET})
    [file] = files.upload(team.member, [SimpleUploadedFile("size.txt", CONTENT.encode())])
    session = Session.objects.get(
        pk=conversations.start_session(team.member, agent, "Hi", [file.pk])
    )
    team.answer(session, "The zeppelin has landed.")
    tasks.index()
    Connection.objects.update(paused=True)  # Its stand-in ends with this process.
    api, member = team.api(team.member), CAST.index("member")
    pages = [row for row in table(values) if row.method == "GET" and row.expected[member] == "+"]
    facts = {
        "token": accounts.create_token(team.member, "kept")[1],
        "session": session.pk,
        "word": "zeppelin",
        "secrets": SECRET,
        "file": {"id": file.pk, "content": CONTENT},
        "pages": [row.path for row in pages if row.path.startswith("/o/default/")],
        "transcripts": {
            found["id"]: api.ok("GET", f"sessions/{found['id']}/events")["items"]
            for found in api.ok("GET", "sessions")["items"]
        },
        "rows": {m._meta.db_table: m._base_manager.count() for m in apps.get_models(True)},
    }
    database.copy_to(copy := tmp_path / "data")
    (copy / "facts.json").write_text(json.dumps(facts, indent=1))
    stored = (path for path in sorted(copy.rglob("*")) if path.is_file())
    members = {str(path.relative_to(copy)): path.read_bytes() for path in stored}
    for own in (
        settings.DATA_FOLDER,
        tmp_path.parent,
        Path.cwd(),
        f"{Path.home()}/",
        f'"{socket.gethostname()}"',
    ):
        assert not [name for name, data in members.items() if str(own).encode() in data], own

    KEPT.mkdir(exist_ok=True)
    target = KEPT / f"{os.environ['AGENTCONSOLE_TEST_KEEP_AS']}.tar.xz"
    with tarfile.open(target, "w:xz") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)  # With no owner and no time.
            entry.size, entry.mode = len(data), 0o600
            archive.addfile(entry, io.BytesIO(data))
    filled = sum(map(bool, facts["rows"].values()))
    print(
        f"{target.name}: {target.stat().st_size:,} bytes, {filled} of {len(facts['rows'])} tables"
    )
