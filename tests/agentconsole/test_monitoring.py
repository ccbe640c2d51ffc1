"""What tests/deploy cannot bring about in running processes: hangs, stops and hostile text."""

import asyncio
import json
import logging
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agentconsole import health
from agentconsole.data import StartError
from agentconsole.monitoring import configuration, figures, probes, readiness
from daemon.wire import MASK, logs
from orgs import secrets
from sessions import prompts
from sessions.models import Outgoing
from tests.product import PATIENCE

HIDDEN = "Zq7hiddenZq7hiddenZq7hiddenZq7hidden"


def written(form, message, *arguments, error=None):
    about = {"name": "x", "levelname": "ERROR", "msg": message, "args": arguments}
    about["exc_info"] = error and (type(error), error, None)
    return logs.Formatter(form).format(logging.makeLogRecord(about))


def ask(path, method="GET"):
    return asyncio.run(probes.answer(method, path, ""))


@pytest.mark.parametrize(
    "shape",
    [
        "postgresql://me:{}@db/name",
        "redis://:with/and@in-{}@cache:6379/0",
        "https://{}@git.example.com/a.git",
        "https://api.telegram.org/bot123456789:{}/getMe",
        "https://api.telegram.org/file/bot123456789%3A{}/a.png",
        "https://discord.com/api/v10/interactions/1234/{}/callback",
        "https://hooks.slack.com/services/T1/B1/{}",
        "wss://wss.slack.com/link/?ticket={}&app_id=1",
        "Internal Server Error: /reset/{}",
        "/sign-in/github/callback?code={}",
        "?X-Amz-Signature={}&next=1",
        "headers={{'Authorization': 'token {}'}}",
        "[(b'cookie', b'agentconsole_session={}')]",
        "Illegal header value b'Bearer {}'",
        '{{"refresh_token": "{}"}}',
        "host=db password={} port=1",
        "xoxb-1-{}",
        "ghs_{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_is_masked_by_its_shape_in_messages_and_tracebacks(shape):
    text = shape.format(HIDDEN)
    for form in logs.FORMATS:
        line = written(form, "Failed: %s", text, error=ValueError(text))
        assert ("hidden" in line, "Failed: " in line, "ValueError" in line) == (False, True, True)


def test_a_known_secret_does_not_hide_the_shape_of_an_unknown_one():
    head = "-----BEGIN EC PRIVATE KEY-----"
    logs.remember([head])
    assert "hidden" not in logs.masked(f"{head}\n{HIDDEN}")


def test_our_own_tokens_and_any_secret_that_was_unsealed_are_masked():
    stored = "no shape gives this/away"
    secrets.unseal(secrets.seal({"KEY": stored}))
    tokens = [secrets.new_token("act"), prompts.gateway_token("bae61a98a26e59", "digest")]
    line = written("json", "%s %s %s no%%20shape%%20gives%%20this%%2Faway", *tokens, stored)
    assert json.loads(line)["message"] == f"act_{MASK} acs_{MASK} {MASK} {MASK}"
    assert "hidden" not in written("text", "too few %s %s", HIDDEN)
    ordinary = "The connection support failed at https://example.com:8443/o/default/sessions/1"
    assert written("text", ordinary).endswith(ordinary)


def test_no_text_can_pass_for_an_entry_or_drive_a_terminal():
    forged = 'a\n2026-01-01 CRITICAL x: b\r{"level": "c"}\x1b[2J\u2028\x85\ud800' + "x" * 50_000
    first, *rest = written("text", forged, error=ValueError(forged)).splitlines()
    assert (first[-4:], {line[:4] for line in rest}) == ("x: a", {"  | "})
    assert all(line.isprintable() for line in rest)
    [line] = written("json", forged).splitlines()
    assert len(json.loads(line)["message"]) <= logs.MAX_CHARS + 3


def test_uncaught_errors_and_warnings_of_a_process_are_masked_entries_too():
    program = """
import os, threading, warnings
from daemon.log import log_to_standard_error
log_to_standard_error()
secret = os.environ["SOME_TOKEN"]
warnings.warn(secret)
thread = threading.Thread(target=int, args=[secret])
thread.start(), thread.join()
int(secret)
"""
    env = {"SOME_TOKEN": HIDDEN, logs.FORMAT: "json"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=PATIENCE
    )
    levels = [json.loads(line)["level"] for line in done.stderr.splitlines()]
    assert (levels, "hidden" in done.stderr) == (["warning", "critical", "critical"], False)


@pytest.mark.parametrize(
    ("variable", "value", "read"),
    [
        (logs.FORMAT, "xml", configuration.logging),
        (logs.LEVEL, "loud", configuration.logging),
        ("AGENTCONSOLE_METRICS_TOKEN", "short", configuration.metrics_token),
        ("AGENTCONSOLE_FILES_URL", "ftp://files", configuration.storages),
        ("AGENTCONSOLE_HSTS_SECONDS", "-1", lambda: configuration.hsts_seconds("", is_loopback=0)),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, variable, value, read):
    monkeypatch.setenv(variable, value)
    with pytest.raises(StartError, match=variable):
        read()


def test_the_level_never_makes_libraries_talk(monkeypatch):
    monkeypatch.setenv(logs.LEVEL, "debug")
    chosen = configuration.logging()
    assert (chosen["root"]["level"], chosen["loggers"]["sessions"]["level"]) == ("WARNING", "DEBUG")


def test_hsts_is_only_for_a_public_https_address():
    cases = [("https://a.example", False), ("https://localhost", True), ("http://a.example", False)]
    found = [configuration.hsts_seconds(url, is_loopback=loopback) for url, loopback in cases]
    assert found == [configuration.HSTS_SECONDS, 0, 0]


def test_a_process_that_starts_stops_or_waits_for_its_database_is_alive_but_not_ready(monkeypatch):
    answering = threading.Event()
    parts = [readiness.Part("database", answering.wait)]
    monkeypatch.setattr(readiness, "parts", lambda: parts)
    with monkeypatch.context() as impatient:
        impatient.setattr(readiness, "SECONDS", 0.01)
        hanging = ask("/readyz")
    assert ask("/livez").status_code == 200
    answering.set()
    assert (hanging.status_code, json.loads(hanging.content)["database"]) == (503, "not answering")
    assert ask("/readyz").status_code == 200
    for state in ("starting", "stopping"):
        monkeypatch.setattr(health, state, True)
        answer = ask("/readyz")
        assert (answer.status_code, json.loads(answer.content)["process"]) == (503, state)


def test_without_a_token_there_are_no_metrics():
    assert (ask("/metrics").status_code, ask("/readyz", "POST").status_code) == (404, 405)


def test_the_installations_figures_are_right_and_read_no_history(team):
    team.answer(team.start(), outcome="cancelled")
    hour_ago = timezone.now() - timedelta(hours=1)
    Outgoing.objects.create(content={}, created_at=hour_ago)
    with CaptureQueriesContext(connection) as queries:
        samples = [sample for metric in figures.installation() for sample in metric.samples]
    found = {(s.name.removeprefix("agentconsole_"), *s.labels.values()): s.value for s in samples}
    assert (found["recent_turns", "cancelled"], found["recent_turns", "done"]) == (1, 0)
    assert found["queue_oldest_seconds", "outbox"] >= 3600
    assert (found["queue_pending", "outbox"] >= 1, found["queue_pending", "inbox"]) == (True, 0)
    if connection.vendor == "sqlite":  # PostgreSQL rightly scans a table that is this small.
        with connection.cursor() as cursor:
            plans = [cursor.execute(f"EXPLAIN QUERY PLAN {q['sql']}").fetchall() for q in queries]
        scanned = {step[3].split()[1] for plan in plans for step in plan if "SCAN" in step[3]}
        assert scanned <= {"agents_machine", "processes_process", "shared_files_transfer"}
