"""Schemathesis over every route of the API, in an organisation that has one of everything.

Nothing that it generates is ever contacted or run. Each request is rolled back, so no worker or
daemon can hear of it, and the process is sealed against connections, look-ups and programs.
"""

import json
import os
import random
import socket
import subprocess
import sys
import traceback
from collections import Counter
from urllib.parse import quote, urlsplit

import pytest
import requests
import schemathesis
from django.conf import settings
from django.db import connection, transaction
from django.test import Client
from django.urls import resolve
from hypothesis import HealthCheck, Phase, given, seed
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from agentconsole.api import api
from agents.models import Machine
from orgs import accounts
from tests.agentconsole.scene import set_scene
from tests.agentconsole.test_access import CAST, Row, table
from tests.proof.seal import sealed

EXAMPLES = int(os.environ.get("AGENTCONSOLE_TEST_API_EXAMPLES", 2))
IS_LONG = "AGENTCONSOLE_TEST_API_EXAMPLES" in os.environ
SEED = int(os.environ.get("AGENTCONSOLE_TEST_SEED", 1))
# Too rare among generated values to be left to chance.
AWKWARD = ["a\0b", "", " ", "x" * 5000, "\u202e😀", "0001-01-01T00:00:00+14:00", 2**63, -1, None]


class Route:
    """An operation, with the real objects and bodies that the access table has for it."""

    def __init__(self, operation, rows, tokens):
        self.operation, self.method, self.tokens = operation, operation.method.upper(), tokens
        known = rows.get((self.method, shape(operation.path)), [])
        # The test of the table itself complains of a route that has no row.
        unknown = {parameter.name: "default" for parameter in operation.path_parameters}
        served = [(row, names) for row, names in known if set(row.expected) & set("+!")]
        self.rows = served or known or [(Row(self.method, "", "?" * len(CAST)), unknown)]

    def cases(self):
        found = []
        modes = [self.operation.as_strategy(generation_mode=mode) for mode in GenerationMode]

        @seed(f"{SEED} {self.operation.label}")
        @hypothesis_settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(st.one_of(modes))
        def collect(case):
            found.append(case)

        collect()
        return found

    def requests(self):
        chance = random.Random(f"{SEED} {self.operation.label}")
        for case in self.cases():
            row, names = chance.choice(self.rows)
            able = [who for who, sign in zip(CAST, row.expected, strict=True) if sign in "+!"]
            real = json.loads(row.body) if row.body.startswith("{") else {}
            base = {"path_parameters": quoted(names), "query": {}, "body": case.body}
            base |= {"body": real} if real and case.media_type == "application/json" else {}
            changes = list(self.changes(case, names, real, chance))
            for change in changes if IS_LONG else chance.sample(changes, min(2, len(changes))):
                for part, value in (base | change).items():
                    setattr(case, part, value)
                yield self.tokens[able[-1] if able else "owner"], prepared(case)

    def changes(self, case, names, real, chance):
        """A wholly generated request seldom gets past a 404, so most differ from a real one in
        just one value.
        """
        org = {"org": "default"} if "org" in names else {}
        made = {"query": case.query, "body": case.body}
        yield made
        yield made | {"path_parameters": (case.path_parameters or {}) | org}
        for name in sorted(names.keys() - org.keys()):
            yield {"path_parameters": quoted(names | {name: chance.choice(AWKWARD)})}
        for name in sorted(parameter.name for parameter in self.operation.query):
            yield {"query": {name: chance.choice(AWKWARD)}}
        if case.media_type == "application/json" and isinstance(case.body, dict):
            for name in sorted(case.body.keys() | real.keys()):
                for value in (case.body.get(name), chance.choice(AWKWARD)):
                    yield {"body": real | {name: value}}


def shape(route):
    parts = route.strip("/").split("/")
    return tuple("*" if part.startswith(("<", "{")) else part for part in parts)


def by_route(rows):
    found = {}
    for row in rows:
        if row.path.startswith("/api/"):
            match = resolve(row.path.partition("?")[0])
            found.setdefault((row.method, shape(match.route)), []).append((row, match.kwargs))
    return found


def quoted(names):
    return {name: quote(str(value), safe="") or "-" for name, value in names.items()}


def prepared(case):
    parts = case.as_transport_kwargs(base_url="http://localhost")
    try:
        return requests.Request(**parts).prepare()
    except requests.exceptions.InvalidHeader:
        return None  # No client could send it.


def answers(token, request):
    """With what is read back after a write, since a bad value may break only then."""
    headers = dict(request.headers) | {"Host": "localhost", "Authorization": f"Bearer {token}"}
    kind = headers.pop("Content-Type", "application/json")
    headers.pop("Content-Length", None)
    client = Client(raise_request_exception=False, headers=headers)
    with transaction.atomic():
        found = [client.generic(request.method, request.path_url, request.body or "", kind)]
        if request.method != "GET" and found[0].status_code < 300:
            found.append(client.get(request.path_url))
        transaction.set_rollback(True)
    return found


def fault_in(response):
    """A 503 that names its cause is the documented answer for a machine or host that is away."""
    if response.exc_info:
        frames = traceback.extract_tb(response.exc_info[2])
        own = [f for f in frames if "site-packages" not in f.filename and "/lib/" not in f.filename]
        return (
            f"{response.exc_info[1]!r:.200} at {own[-1].filename}:{own[-1].lineno}"
            if own
            else repr(response.exc_info[1])
        )
    is_away = response.status_code == 503 and "database" not in response.json()["detail"]
    return response.content[:200] if response.status_code >= 500 and not is_away else None


def own_services():
    redis = urlsplit(settings.REDIS_URL)
    return [(redis.hostname, redis.port)] if redis.scheme else []


@pytest.mark.timeout(600 * EXAMPLES)
def test_no_request_causes_a_server_error(team, connect):
    values = set_scene(team, connect)
    rows = by_route(table(values | {"usable": values["build"]}))
    tokens = {who: accounts.create_token(getattr(team, who), "test")[1] for who in CAST[1:]}
    Machine.objects.update(connection="")  # Or a request would wait for an answer from one.
    description = json.loads(json.dumps(api.get_openapi_schema()))
    operations = [
        found.ok() for found in schemathesis.openapi.from_dict(description).get_all_operations()
    ]
    only = os.environ.get("AGENTCONSOLE_TEST_API_ROUTES", "")
    statuses, served, faults = Counter(), set(), {}
    with sealed(own_services()) as seal:
        for operation in [operation for operation in operations if only in operation.label]:
            for token, request in Route(operation, rows, tokens).requests():
                responses = answers(token, request) if request else []
                for fault in filter(None, map(fault_in, responses)):
                    sent = f"{request.method} {request.path_url[:200]} {request.body!r:.300}"
                    if faults.setdefault((operation.label, fault), sent) is sent:
                        print(f"{fault}\n    {sent}", flush=True)
                statuses.update(response.status_code for response in responses[:1])
                if responses and responses[0].status_code < 300:
                    served.add(operation.label)
    print(f"Seed {SEED} on {connection.vendor}: {statuses.total():,} requests, {dict(statuses)}")
    print(f"{len(served)} of {len(operations)} operations succeeded at least once.")
    print(f"Refused by the seal: {dict(Counter(seal.refused))}")
    assert list(faults) == []
    assert only or len(served) > 0.5 * len(operations), "Too few requests reach real objects."


def test_the_seal_refuses_connections_look_ups_and_programs():
    with socket.create_server(("127.0.0.1", 0)) as own, socket.socket() as client:
        attempts = [
            lambda: client.connect(own.getsockname()),
            lambda: socket.getaddrinfo(*own.getsockname()),
            lambda: subprocess.run([sys.executable, "-c", ""]),
        ]
        with sealed() as seal:
            for attempt in attempts:
                with pytest.raises(ConnectionRefusedError, match="sealed"):
                    attempt()
        assert len(seal.refused) == len(attempts)
        client.connect(own.getsockname())
