import re
import sqlite3
import subprocess
import sys

import pytest

from tests.product import environment

PREPARE = "from agentconsole import data, database; folder = data.default_folder(); "
MIGRATE = "data.prepare(folder); database.django.setup(); database.call_command('migrate', {}); "
OPEN = "database.open_migrated(folder)"
# With a provider, so that the library's own tables are compared too.
PROVIDER = {"AGENTCONSOLE_GITHUB_CLIENT_ID": "id", "AGENTCONSOLE_GITHUB_CLIENT_SECRET": "secret"}


def describe(folder, script):
    """Columns and constraints may stand in any order."""
    settings = {
        "AGENTCONSOLE_DATA": str(folder / "data"),
        "DJANGO_SETTINGS_MODULE": "agentconsole.settings",
    }
    env = environment(folder) | PROVIDER | settings
    subprocess.run(
        [sys.executable, "-c", PREPARE + script], env=env, check=True, capture_output=True
    )
    [path] = (folder / "data").glob("*.sqlite3")
    database = sqlite3.connect(path)
    rows = database.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
    schema = {name: sorted(re.findall(r"\w+", sql)) for name, sql in rows}
    applied = set(database.execute("SELECT app, name FROM django_migrations"))
    return schema, applied, set(database.execute("SELECT codename FROM auth_permission"))


@pytest.mark.size("single")
def test_a_new_database_is_the_same_as_an_older_one_that_is_migrated(tmp_path):
    older = describe(tmp_path / "older", MIGRATE.format("'agents'") + OPEN)
    assert "passage_deleted" in older[0]
    assert describe(tmp_path / "new", OPEN) == older
