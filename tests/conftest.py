"""A standing cast in the test database, and the real product for tests that need all of it."""

import gc
import os
import secrets
import signal
import sys
from datetime import timedelta

import pytest
from hypothesis import settings

from tests import database, lengths, size
from tests.fakes.chat import start_fake
from tests.product import Server, grant

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would every program that a test sends it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    config.pluginmanager.register(size)
    config.pluginmanager.register(lengths)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """A test with real processes often waits, so one more worker than cores keeps them busy."""
    return (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()) + 1


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker):
    with django_db_blocker.unblock():
        database.create()
    # What is loaded by now lasts, and the collector would walk it again and again.
    gc.freeze()
    gc.set_threshold(20_000)  # As the server does.


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        yield
        database.empty()


@pytest.fixture
def team(transactional_db, monkeypatch, request):
    from tests.team import new_team

    # Its machines beat only when a test says so, and must not go offline because that test is slow.
    for module in ("agents.models", "sessions.tasks"):
        monkeypatch.setattr(f"{module}.PRESENCE", timedelta(seconds=200))
    if size.SCALED:
        # They have no socket either. Over Redis a question to one would wait out its minute.
        monkeypatch.setattr("core.live._threaded_feed", None)
        monkeypatch.setattr("core.live.start_on_a_thread", lambda: None)
    return new_team(request.module)


@pytest.fixture
def own_server(tmp_path):
    """Not yet started; for a test that stops or kills it."""
    server = Server(tmp_path)
    yield server
    server.close()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("shared"))
    grant(server.data / "daemon", tmp_path_factory.getbasetemp())
    try:
        yield server.start()
    finally:
        server.close()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="session")
def owner_api(shared_server):
    api = shared_server.client()
    api.call("PATCH", "machines/local", max_turns=100)
    return api


@pytest.fixture(scope="session")
def owner_cookie(shared_server, owner_api):
    return shared_server.sign_in()


@pytest.fixture
def unique():
    """A name that no other test on the shared server has."""
    return f"name-{secrets.token_hex(4)}"


@pytest.fixture
def connect(team):
    """Connects the team to a fake of the named platform."""
    from tests.chats import Chats

    fakes = []

    def connect(platform):
        fakes.append(start_fake(platform))
        return Chats(team, fakes[-1])

    yield connect
    for fake in fakes:
        fake.close()
    assert [fake.violations for fake in fakes if fake.violations] == []


@pytest.fixture
def chats(request, connect):
    return connect(request.param)
