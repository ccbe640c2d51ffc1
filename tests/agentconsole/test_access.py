"""Holds every page, API route, socket and tool to its row in access_table.txt or access/."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path
from string import Template

import pytest
from channels.testing import WebsocketCommunicator
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve
from django.utils import timezone

from agentconsole import asgi
from agentconsole.api import api
from agents import agents, machines
from agents.models import Machine
from orgs import accounts
from orgs.models import AuditEntry
from sessions import seams
from sessions.models import Call, Event, Message, Session
from tests.agentconsole.scene import PRIVATE, set_scene
from tests.product import PATIENCE
from tests.skills.samples import skill
from tests.skills.shelf import zipped
from tests.team import GatewayClient, Reporter

CAST = ("anonymous", "outsider", "viewer", "member", "editor", "admin", "owner")
READERS = ("viewer", "member")
SIGNS = {401: "S", 403: "-", 404: "?", 409: "!", 503: "!"}
SHARES = 8  # The whole table would come close to a test's time limit.
API = "/api/v1/orgs/default/"


@dataclass
class Row:
    method: str
    path: str
    expected: str
    body: str = "{}"


def table(values):
    here = Path(__file__).parent
    files = [here / "access_table.txt", *sorted(here.glob("access/*.txt"))]
    for line in "\n".join(file.read_text() for file in files).splitlines():
        if line and not line.startswith("#"):
            row = Row(*Template(line).safe_substitute(values).split(maxsplit=3))
            if row.path.startswith("api:"):
                row.path = API + row.path.removeprefix("api:")
            elif row.method != "TOOL" and not row.path.startswith("/"):
                row.path = f"/o/default/{row.path.removeprefix('.')}"
            yield row


class Person:
    """Has a cookie and a token, and sends both everywhere that either might be tried."""

    def __init__(self, team, name, values):
        self.name, self.token, self.cookie, self.session = name, "", "", None
        self.usable = values["laptop" if name == "member" else "build"]
        if member := getattr(team, name, None):
            member.user.refresh_from_db()
            self.token = accounts.create_token(member, "test")[1]
            self.cookie = team.browser(member).cookies[settings.SESSION_COOKIE_NAME].value
        if name == "outsider":
            machine = Reporter(*machines.create_machine(member, {"name": "m"})).connect().machine
            own = agents.create_agent(member, {"name": "a", "machine": machine, "runtime": "fake"})
            self.session = team.start(agent=own, member=member)
        elif name == "member":
            self.session = Session.objects.get(pk=values["direct"])
        elif member and member.may_act:
            self.session = team.start(member=member)
        self.client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {self.token}"})
        self.gateway = team.gateway(self.session) if self.session else GatewayClient(self.token)

    def body(self, row):
        return json.loads(row.body.replace("$usable", self.usable))

    def request(self, row):
        client = self.client
        client.cookies.clear()
        client.cookies[settings.SESSION_COOKIE_NAME] = self.cookie
        if (row.method, row.path) == ("POST", f"{API}files"):
            return client.post(row.path, {"file": SimpleUploadedFile("a.txt", b"a")})
        if row.method == "POST" and "/uploads/" in row.path:
            return client.post(row.path, {"file": zipped({"a/SKILL.md": skill("a", "New.")})})
        if row.method == "POST" and row.path.endswith("/knowledge/import"):
            return client.post(row.path, {"file": zipped({"a.md": "New."})})
        if row.method == "POST" and row.path.endswith("/new-plan"):
            return client.post(row.path, self.body(row) | {"files": zipped({"features/1.md": ""})})
        if row.method == "POST" and not row.path.startswith("/api/"):
            return client.post(row.path, self.body(row))
        body = "" if row.body == "{}" else row.body
        return client.generic(row.method, row.path, body, "application/json")

    def try_http(self, row):
        response = self.request(row)
        text = response.getvalue().decode(errors="replace")
        if response.get("Location", "").startswith("/sign-in"):
            return "S", text
        if (
            response.status_code == 422
            and response.context
            and response.context["form"].has_error("machine")
        ):
            return "-", text  # A form does not offer what the person may not use.
        return "+" if response.status_code < 400 else SIGNS.get(response.status_code, "x"), text

    def try_tool(self, row):
        response = self.gateway.rpc("tools/call", name=row.path, arguments=self.body(row))
        if response.status_code != 200:
            return SIGNS[response.status_code], response.text
        return "-" if response.json()["result"]["isError"] else "+", response.text

    async def try_socket(self, row):
        headers = {"host": "localhost", "origin": "http://localhost"}
        headers["cookie"] = f"{settings.SESSION_COOKIE_NAME}={self.cookie}"
        headers["authorization"] = f"Bearer {self.token}"
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        socket = WebsocketCommunicator(asgi.application, row.path, encoded)
        try:
            if not (await socket.connect(PATIENCE))[0]:
                return "?", ""
            await socket.send_to(row.body)
            while (message := await socket.receive_output(PATIENCE)).get("code") != 4401:
                if message.get("code") == 4404 or '"control"' in message["text"]:
                    return "?" if "code" in message else "+", ""
                if '"gone"' in message["text"] or '"html"' in message["text"]:
                    return "?" if '"gone"' in message["text"] else "+", message["text"]
            return "S", ""
        finally:
            await socket.disconnect(timeout=PATIENCE)

    def try_row(self, row):
        if row.method == "SOCKET":
            return asyncio.run(self.try_socket(row))
        with transaction.atomic():
            before = traces()
            sign, text = self.try_tool(row) if row.method == "TOOL" else self.try_http(row)
            assert sign in "+!" or traces() == before, f"{row} left a trace for {self.name}"
            transaction.set_rollback(True)
        return sign, text


def traces():
    # Any call of a tool shows that its turn has begun, whatever its answer.
    events = Event.objects.exclude(kind="turn_start")
    return [rows.count() for rows in (AuditEntry.objects, events, Message.objects, Call.objects)]


@pytest.mark.parametrize("share", range(SHARES))
def test_everyone_gets_what_the_table_says(team, connect, share):
    values = set_scene(team, connect)
    people, wrong = [Person(team, name, values) for name in CAST], []
    for row in list(table(values))[share::SHARES]:
        Machine.objects.update(seen_at=timezone.now())  # No answer may depend on how long we take.
        signs, texts = zip(*(person.try_row(row) for person in people), strict=True)
        if "".join(signs) != row.expected:
            wrong.append(f"{row.method} {row.path}: {''.join(signs)}, not {row.expected}")
        shown = {name for name, text in zip(CAST, texts, strict=True) if PRIVATE in text}
        wrong += [f"{row.method} {row.path} shows it to {name}" for name in shown - set(READERS)]
    assert wrong == []


def routes(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def test_nothing_is_missing_from_the_table(team, connect):
    values = set_scene(team, connect)
    rows = list(table(values))
    by_route = {}
    for row in rows:
        if row.method not in ("SOCKET", "TOOL"):
            by_route.setdefault(resolve(row.path.partition("?")[0]).route, []).append(row)
    assert set(routes(get_resolver().url_patterns)) == by_route.keys()

    # A method that has no row must be one that its route does not take.
    owner = Person(team, "owner", values)
    for listed in by_route.values():
        is_api = listed[0].path.startswith(API)
        methods = {"GET", "POST", "PUT", "PATCH", "DELETE"} if is_api else {"GET", "POST"}
        for method in methods - {row.method for row in listed}:
            if resolve(listed[0].path.partition("?")[0]).namespace != api.urls_namespace or is_api:
                assert owner.request(Row(method, listed[0].path, "")).status_code == 405, listed[0]

    assert {row.path for row in rows if row.method == "TOOL"} == seams.tools.keys()
    paths = [row.path.lstrip("/") for row in rows if row.method == "SOCKET"]
    reached = {next(s for s in asgi.sockets if s.pattern.match(path)) for path in paths}
    assert reached == set(asgi.sockets)
