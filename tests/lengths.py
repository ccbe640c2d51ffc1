"""Marks as `long` the tests that `make test` leaves to `make test-long`. CI runs both.

They are a fifth of the tests and most of the time: those that start programs of their own,
and those that sweep the whole product. Tests on the one shared server and daemon are not long.
"""

import zlib

import pytest

FIXTURES = {"chromium", "own_server", "unstarted"}
WITH_PROGRAMS = """
    agentconsole/test_chats.py agentconsole/test_config_commands.py agentconsole/test_database.py
    agentconsole/test_meetings.py agentconsole/test_moving.py agentconsole/test_order_sheets.py
    agentconsole/test_packaging.py agentconsole/test_pools_in_git.py agentconsole/test_proactive.py
    agentconsole/test_pull_requests.py agentconsole/test_scaling.py agentconsole/test_upgrades.py
    browser/ computers/test_desktops.py deploy/test_installation.py jobs/test_everyday_jobs.py
    jobs/test_fork_keeper.py jobs/test_real_ jobs/test_repository_jobs.py jobs/test_support.py
    knowledge/test_local_git.py knowledge/test_local_runtimes.py mcp_servers/test_stdio.py
    operations/test_commands.py plans/terminal/test_by_agent.py plans/test_runs_in_git.py
    platforms/test_loading.py proof/test_faults.py proof/test_kept_databases.py
    triggers/test_webhook_alerts.py::test_an_alert_wakes_the_on_call_agent
"""
SWEEPS = """
    agentconsole/test_access.py::test_everyone_gets agentconsole/test_pages.py::test_every_link
    knowledge/test_leaks.py proof/test_api.py
"""
PATHS = tuple(f"tests/{path}" for path in (WITH_PROGRAMS + SWEEPS).split())


def pytest_configure(config):
    config.addinivalue_line("markers", "long: left to `make test-long`")


def platform_of(item):
    return item.callspec.params.get("chats") if hasattr(item, "callspec") else None


@pytest.hookimpl(tryfirst=True)  # Before `-m` is applied.
def pytest_collection_modifyitems(items):
    """A test that platforms share is short for one of them, and the tests take turns at which."""
    platforms = {}
    for item in items:
        platforms.setdefault(item.function, set()).add(platform_of(item))
    for item in items:
        each = sorted(platforms[item.function])
        chosen = each[zlib.crc32(item.originalname.encode()) % len(each)]
        is_elsewhere = platform_of(item) != chosen
        if is_elsewhere or item.nodeid.startswith(PATHS) or FIXTURES & {*item.fixturenames}:
            item.add_marker("long")
