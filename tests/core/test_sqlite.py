import pytest
from django.db import IntegrityError, OperationalError, connection, transaction

from core import writers
from core.sqlite import base
from orgs.models import Member, Organisation

pytestmark = pytest.mark.size("single")

WRITE = "INSERT INTO notes VALUES (1)"


@pytest.fixture
def connect(tmp_path, django_db_blocker):
    """Connections to one file, which give up at once where they would wait."""
    settings = connection.settings_dict | {"NAME": tmp_path / "db", "OPTIONS": {"timeout": 0}}
    made = []

    def connect():
        made.append(base.DatabaseWrapper(settings))
        return made[-1]

    with django_db_blocker.unblock():
        connect().cursor().execute("CREATE TABLE notes (n)")
        yield connect
        for each in made:
            each.close()


def test_the_writers_turn_lasts_as_long_as_its_transaction_however_that_ends(transactional_db):
    with transaction.atomic():
        Organisation.objects.create(slug="a")
        assert writers.pen.locked()
    assert not writers.pen.locked()
    with pytest.raises(IntegrityError):
        Organisation.objects.create(slug="a")
    assert not writers.pen.locked()
    with pytest.raises(IntegrityError), transaction.atomic():
        Member.objects.create(org_id=999, user_id=999)  # Refused only at the commit.
    assert not writers.pen.locked()


@pytest.mark.parametrize("ending", ["commit", "rollback", "close"])
def test_other_writers_wait_for_that_turn_to_end(connect, ending):
    first, second = connect(), connect()
    first.cursor().execute("BEGIN")  # SQLite itself holds no lock yet.
    with pytest.raises(OperationalError, match="locked"):
        second.cursor().execute(WRITE)
    with base.urgently(), pytest.raises(OperationalError, match="locked"):
        second.cursor().execute(WRITE)
    getattr(first, ending)()
    assert second.cursor().execute(WRITE).rowcount == 1


def test_an_urgent_writer_does_not_join_the_queue(connect):
    with writers.gate:
        with pytest.raises(OperationalError, match="locked"):
            connect().cursor().execute(WRITE)
        with base.urgently():
            assert connect().cursor().execute(WRITE).rowcount == 1


def test_a_request_that_waits_in_vain_is_told_to_try_again(team, monkeypatch):
    api = team.api(team.owner)
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0)
    with writers.gate:
        answer = api("POST", "machines", {"name": "late"})
    assert answer.status_code == 503 and "Try again" in answer.json()["detail"]
