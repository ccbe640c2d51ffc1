"""One writer at a time, on a few shared connections that outlive the server's restarts."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from django.db import DataError, InternalError, OperationalError, connection, transaction

from agentconsole import database_url
from core import writers
from core.postgres import base, link, pool
from orgs.models import Organisation
from tests.product import until
from tests.services import postgres

pytestmark = pytest.mark.size("scaled")

WRITE = "INSERT INTO notes VALUES (1)"
COUNT = "SELECT count(*) FROM notes"


@pytest.fixture
def connect(django_db_blocker):
    """Our backend's connections to a URL. By default they give up at once where they would wait."""
    made = []

    def connect(url, timeout=0):
        settings = connection.settings_dict | database_url.postgres(url)
        settings["OPTIONS"]["timeout"] = timeout
        made.append(base.DatabaseWrapper(settings))
        made[-1].inc_thread_sharing()
        return made[-1]

    with django_db_blocker.unblock():
        yield connect
        for each in made:
            each.close()
            each.close_pool()


def with_notes(url):
    postgres.query(url, "CREATE TABLE notes (n integer)")
    return url


@contextmanager
def another_process_writing(url):
    with psycopg.connect(url) as other:
        other.execute(link.LOCK)
        yield


def can_write(url):
    return postgres.query(url, "SELECT pg_try_advisory_xact_lock(%s)", [link.WRITER_LOCK])[0][0]


def test_writers_wait_for_another_process_and_readers_do_not(connect):
    url = with_notes(postgres.empty_database())
    ours = connect(url)
    cursor = ours.cursor()
    with another_process_writing(url):
        for write in (
            lambda: cursor.execute(WRITE),
            lambda: cursor.executemany("INSERT INTO notes VALUES (%s)", [[1], [2]]),
            lambda: ours.set_autocommit(False),
        ):
            with pytest.raises(OperationalError, match="locked"):
                write()
        assert cursor.execute(COUNT).fetchone() == (0,)
    assert cursor.execute(WRITE).rowcount == 1
    for end in (ours.rollback, ours.commit, ours.close):
        ours.set_autocommit(False)
        assert not can_write(url)
        end()
        assert not writers.pen.locked()
        until(lambda: can_write(url))


def test_a_write_that_waited_sees_what_the_writer_before_it_did(connect):
    url = with_notes(postgres.empty_database())
    cursor = connect(url, timeout=60).cursor()
    with ThreadPoolExecutor(1) as thread:
        with psycopg.connect(url) as other:
            other.execute(f"{link.LOCK}; {WRITE}")
            deletion = thread.submit(cursor.execute, "DELETE FROM notes")
            until(lambda: postgres.query(url, "SELECT pid FROM pg_locks WHERE NOT granted"))
        assert deletion.result().rowcount == 1


def test_a_frozen_writer_is_cut_off_and_commits_nothing(connect):
    url = with_notes(postgres.empty_database())
    frozen = connect(url)
    frozen.set_autocommit(False)
    cursor = frozen.cursor()
    assert cursor.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("30s",)
    cursor.execute(f"{WRITE}; SET idle_in_transaction_session_timeout = 1")
    until(lambda: can_write(url))
    with pytest.raises(OperationalError):  # Which tells callers to try again.
        frozen.commit()
    frozen.rollback()
    frozen.set_autocommit(True)
    assert cursor.execute(COUNT).fetchone() == (0,)


def test_many_threads_share_few_connections(connect):
    url = with_notes(postgres.empty_database())

    def work(cursor):
        cursor.execute(WRITE)
        return cursor.execute("SELECT pg_backend_pid(), pg_sleep(0.05)").fetchone()[0]

    cursors = [connect(url, timeout=60).cursor() for _ in range(40)]
    with ThreadPoolExecutor(40) as threads:
        assert len(set(threads.map(work, cursors))) <= pool.READERS + 1
    assert postgres.query(url, COUNT) == [(40,)]


def test_a_thread_goes_on_after_the_server_has_crashed(connect):
    cluster = postgres.Cluster()
    ours = connect(with_notes(cluster.empty_database()))
    cursor = ours.cursor()
    cursor.execute(WRITE)
    cluster.stop("immediate")
    cluster.start()
    assert cursor.execute(COUNT).fetchone() == (1,)
    cluster.stop()
    for attempt in (lambda: cursor.execute(WRITE), lambda: ours.set_autocommit(False)):
        with pytest.raises(OperationalError):
            attempt()
    cluster.start()
    assert cursor.execute(WRITE).rowcount == 1
    cluster.close()
    assert not cluster.folder.exists()


def test_a_block_that_loses_its_connection_is_undone_and_the_next_one_works(team):
    with pytest.raises(OperationalError), transaction.atomic():
        Organisation.objects.create(slug="lost")
        with transaction.atomic():
            connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")
    with transaction.atomic():
        assert not Organisation.objects.filter(slug="lost").exists()


def test_a_swallowed_error_cannot_pass_for_a_commit(team):
    with pytest.raises(InternalError, match="nothing was committed"), transaction.atomic():
        Organisation.objects.create(slug="lost")
        with pytest.raises(DataError):
            connection.cursor().execute("SELECT 1 / 0")
    assert not Organisation.objects.filter(slug="lost").exists()


def test_a_key_too_long_to_index_is_refused_for_good(team):
    with pytest.raises(link.TooLong) as raised:
        Organisation.objects.create(slug=secrets.token_hex(4000))
    assert raised.value.status == 422 and not isinstance(raised.value, OperationalError)


def test_a_request_is_told_to_try_again_while_the_server_is_away(team, monkeypatch):
    api = team.api(team.owner)
    with monkeypatch.context() as away:
        away.setitem(connection.connection.pool.parameters, "port", "1")  # No such socket file.
        connection.close_pool()
        answer = api("GET", "machines")
    assert answer.status_code == 503 and "Try again" in answer.json()["detail"]
    assert api("GET", "machines").status_code == 200
