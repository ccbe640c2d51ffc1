import pytest
from django.conf import settings as configured
from django.contrib.sessions.models import Session as SignIn

from agentconsole import data
from agentconsole.data import StartError
from agentconsole.operations import keys, presence, rotation
from orgs import secrets
from orgs.models import KeyInUse
from sessions import prompts
from tests.team import last_turn

OLD, NEW, VALUE = "o" * 40, "n" * 40, "hunter2-hunter2"


@pytest.fixture
def sealed(team, settings, tmp_path):
    """A secret in a column, and one inside a turn's JSON."""
    settings.SECRET_KEY, settings.DATA_FOLDER = OLD, tmp_path
    data.write_keys(tmp_path, [OLD])
    KeyInUse.objects.all().delete()
    team.api(team.owner).ok("PATCH", "agents/helper", {"secrets": {"KEY": VALUE}})
    turn = last_turn(team.start(f"Use {VALUE}"))

    def read():
        for row in (team.agent, turn):
            row.refresh_from_db()
        return secrets.unseal(team.agent.sealed_secrets), prompts.as_typed(turn.inbox[0])

    return lambda: read() == ({"KEY": VALUE}, f"Use {VALUE}")


def start_with(*ring):
    configured.SECRET_KEY, *configured.SECRET_KEY_FALLBACKS = ring
    keys.check()


@pytest.fixture(autouse=True)
def no_fallbacks(settings):
    settings.SECRET_KEY_FALLBACKS = []


def test_a_wrong_key_is_refused_also_by_a_database_that_has_no_record_of_its_key(sealed):
    for _ in range(2):
        with pytest.raises(StartError, match="not the one"):
            start_with(NEW)
        start_with(OLD)
        keys.record()


def test_a_rotation_that_crashes_midway_loses_nothing_and_can_be_finished(
    sealed, team, tmp_path, monkeypatch
):
    team.browser(team.member)
    keys.record()
    reseal = rotation.reseal_column
    with monkeypatch.context() as patch:
        patch.setattr(rotation, "reseal_column", lambda *column: reseal(*column) and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            rotation.rotate()
    with pytest.raises(StartError, match="not the one"):
        start_with(OLD)
    start_with(*data.keys(tmp_path))
    assert sealed()

    assert rotation.rotate() == 2
    [key] = data.keys(tmp_path)
    start_with(key)
    assert sealed()
    assert key != OLD
    assert not SignIn.objects.exists()


def test_several_processes_change_their_key_only_once_all_seal_with_the_new_one(
    sealed, team, monkeypatch
):
    keys.record()
    gateway = team.gateway(team.agent.sessions.get())
    monkeypatch.setenv(data.KEY_VARIABLE, OLD)
    with pytest.raises(StartError, match="to a new one"):
        rotation.rotate()
    monkeypatch.setenv(data.KEY_VARIABLE, NEW)
    start_with(NEW, OLD)
    assert gateway.rpc("tools/list").status_code == 200
    monkeypatch.setattr(presence, "others", lambda: [keys.fingerprint(k) for k in (OLD, NEW)])
    with pytest.raises(StartError, match="may still seal with the old key"):
        rotation.rotate()
    monkeypatch.setattr(presence, "others", lambda: [keys.fingerprint(NEW)])
    rotation.rotate()
    start_with(NEW)
    assert sealed()
    assert gateway.rpc("tools/list").status_code == 401


@pytest.mark.parametrize(
    ("key", "others", "cause"),
    [("short", "", "at least 32"), (OLD, "short", "at least 32"), ("", OLD, "no effect")],
)
def test_a_weak_or_misplaced_key_is_refused(tmp_path, monkeypatch, key, others, cause):
    monkeypatch.setenv(data.KEY_VARIABLE, key)
    monkeypatch.setenv(data.OTHER_KEYS_VARIABLE, others)
    with pytest.raises(StartError, match=cause):
        data.prepare(tmp_path)


def test_a_given_key_is_not_written_down(tmp_path, monkeypatch):
    monkeypatch.setenv(data.KEY_VARIABLE, f"{OLD}\n")
    assert (data.prepare(tmp_path), list(tmp_path.iterdir())) == (OLD, [])
