"""Databases that earlier commits wrote, opened after every migration since."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests import size
from tests.product import Server
from tests.programs import ROOT
from tests.services import postgres

KEPT = sorted(Path(__file__).with_name("kept").glob("*.tar.xz"))


def test_one_is_kept():
    assert KEPT


@pytest.mark.timeout(600)
@pytest.mark.parametrize("archive", KEPT, ids=lambda path: path.name)
def test_a_kept_database_is_whole_and_takes_a_new_turn(archive, tmp_path):
    server = Server(tmp_path, DATABASE_URL=postgres.empty_database() if size.SCALED else "")
    with tarfile.open(archive) as kept:
        kept.extractall(server.data, filter="data")
    env = server.env | {"AGENTCONSOLE_DATA": str(server.data)}
    env["DJANGO_SETTINGS_MODULE"] = "agentconsole.settings"

    def run(*arguments, **more):
        command = [sys.executable, "-m", *arguments]
        done = subprocess.run(command, env=env | more, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    if size.SCALED:
        # Only a database that this version has opened can be moved.
        run("agentconsole", "add-user", "mover@example.com", DATABASE_URL="")
        run("agentconsole", "move-to-postgres")
    assert "It is whole." in run("tests.proof.examine_kept")
