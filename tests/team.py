"""An organisation with one of each role, an outsider, a machine and an agent."""

import json
import pickle
import time

from django.test import Client

import agentconsole.celery  # noqa: F401 (else tasks would go to a default broker)
from agents import agents, machines, permissions, placement
from agents.models import Machine
from daemon import wire
from orgs import accounts, members
from platforms.rooms import rooms, talk
from sessions import conversations, link, outbox, prompts, reports
from sessions.models import Place, Session
from tests import database, size

# No test may mind a pause this long between its fixtures and its first line.
COPIED_FOR_SECONDS = 5
originals = {}


def new_team(module):
    """Making one takes longer than most tests, so the next few of the module get a copy."""
    if size.SCALED:
        return Team()
    made, rows, team = originals.get(module, (None, None, None))
    if made and time.monotonic() - made < COPIED_FOR_SECONDS:
        database.put_back(rows)
        return pickle.loads(team)
    made, team = time.monotonic(), Team()
    originals[module] = made, database.rows(), pickle.dumps(team)
    return team


class Team:
    def __init__(self):
        self.org = members.ensure_org("default")
        self.owner = self.enrol("owner", "owner")
        self.admin = self.enrol("admin", "admin")
        self.editor = self.enrol("editor", "member")
        self.member = self.enrol("member", "member")
        self.viewer = self.enrol("viewer", "viewer")
        self.outsider = self.enrol("outsider", "owner", members.ensure_org("other"))
        self.daemon = self.add_machine("build")
        self.machine = self.daemon.machine
        self.agent = self.add_agent("helper")

    def enrol(self, name, role, org=None):
        return members.enrol(org or self.org, f"{name}@example.com", role, by="test")

    def add_machine(self, name, **values):
        machine, token = machines.create_machine(self.owner, {"name": name} | values)
        placement.give_to_organisation(self.owner, machine)
        return Reporter(machine, token).connect()

    def add_agent(self, name, **values):
        defaults = {"name": name, "runtime": "fake"}
        defaults |= {} if "pool" in values else {"machine": self.machine}
        agent = agents.create_agent(self.owner, defaults | values)
        return agents.update_agent(self.owner, agent, {"editors": [self.editor.user.email]})

    def start(self, text="Hello", agent=None, member=None):
        member = member or self.member
        agent = agents.access_agent(member, (agent or self.agent).name)
        return Session.objects.get(pk=conversations.start_session(member, agent, text))

    def grant(self, agent, **parts):
        permissions.change(self.owner, agent, permissions.Access(**parts))
        agent.refresh_from_db()

    def let_call(self, caller, callee):
        self.grant(caller, callees={"agents": [callee.name]})
        self.grant(callee, callers={"agents": [caller.name]})

    def add_room(self, name, kind, *members, agents=("helper",)):
        """Made by the first of its members."""
        values = {"name": name, "kind": kind, "members": [m.user.email for m in members]}
        return rooms.create_room(members[0], values | {"agents": agents})

    def say(self, member, where, text):
        """In a thread, or in a new one of a room."""
        room, thread = (where, None) if isinstance(where, Place) else (where.place, where.pk)
        message = talk.say(member, room.name, thread, text)
        outbox.deliver_due()
        return message

    def answer(self, session, text="Done.", outcome="done"):
        self.daemon.owed(wire.RunTurn)  # As a heartbeat would, this starts what is queued.
        self.daemon.finish(session.turns.exclude(state="ended").earliest("number"), text, outcome)
        outbox.deliver_due()

    def gateway(self, session):
        machine = Session.objects.get(pk=session.pk).next_machine
        return GatewayClient(prompts.gateway_token(session.pk, machine.token_digest))

    def api(self, member):
        return ApiClient(accounts.create_token(member, "test")[1])

    def browser(self, member):
        client = Client(headers={"Host": "localhost"})
        client.force_login(member.user, "django.contrib.auth.backends.ModelBackend")
        return client


class ApiClient:
    def __init__(self, token):
        self.client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})

    def __call__(self, method, route, body=None, **headers):
        text = (
            body if isinstance(body, str | bytes) else json.dumps(body) if body is not None else ""
        )
        path = f"/api/v1/orgs/default/{route}"
        return self.client.generic(method, path, text, "application/json", headers=headers)

    def ok(self, method, route, body=None, **headers):
        response = self(method, route, body, **headers)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None


class GatewayClient:
    """Django's test client does not wait, so a call that is open answers "pending" at once."""

    def __init__(self, token):
        self.client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})

    def rpc(self, method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.client.post(wire.GATEWAY_PATH, body, "application/json")

    def call(self, tool, **arguments):
        """Whether it was refused, and the text."""
        result = self.rpc("tools/call", name=tool, arguments=arguments).json()["result"]
        outbox.deliver_due()
        return result["isError"], result["content"][0]["text"]

    def ok(self, tool, **arguments):
        refused, text = self.call(tool, **arguments)
        assert not refused, text
        return text

    def refusal(self, tool, **arguments):
        refused, text = self.call(tool, **arguments)
        assert refused, text
        return text


class Reporter:
    """Does what a machine's socket does, so that a test can choose each report and its moment."""

    isolation = wire.Isolation()
    abilities = (wire.REVISIONS, wire.COMMIT_FILE, wire.READ_ONLY, wire.POOLS)

    def __init__(self, machine, token):
        self.machine, self.token, self.number, self.connections = machine, token, 0, 0

    def connect(self, held=()):
        self.connections += 1
        self.connection = f"socket-{self.connections}"
        turns = {turn.pk: turn.epoch for turn in held}
        hello = wire.Hello(version="1", host="host", platform="Linux", spool="spool", turns=turns)
        hello.abilities = list(self.abilities)
        link.admit(self.machine, self.connection, hello)
        self.beat(held)
        self.machine = Machine.objects.get(pk=self.machine.pk)
        return self

    def beat(self, held=()):
        listed = [
            wire.RuntimeInfo(name=n, title=n.title(), state="ready") for n in ("fake", "script")
        ]
        status = wire.Status(runtimes=listed, turns={turn.pk: turn.epoch for turn in held})
        status.isolation = self.isolation
        link.note_status(self.machine, self.connection, status)

    def disconnect(self):
        link.mark_gone(self.machine, self.connection)

    def owed(self, kind):
        frames = link.owed_frames(link.current(self.machine.pk)).values()
        return [m for m in map(wire.TO_DAEMON.validate_json, frames) if isinstance(m, kind)]

    def report(self, turn, *bodies):
        items = [
            wire.Report(number=number, session=turn.session_id, turn=turn.pk, body=body)
            for number, body in enumerate(bodies, self.number + 1)
        ]
        self.number += len(items)
        reports.store(self.machine.pk, self.connection, items, self.number)

    def finish(self, turn, text="Done.", outcome="done"):
        self.report(turn, wire.Text(text=text), wire.TurnEnded(outcome=outcome))

    def end_errand(self, **outcome):
        [errand] = self.owed(wire.Errand)
        self.number += 1
        body = wire.ErrandEnded(errand=errand.id, **outcome)
        report = wire.Report(number=self.number, session=errand.session.id, body=body)
        reports.store(self.machine.pk, self.connection, [report], self.number)
        return errand

    def prompt(self, session):
        [order] = [run for run in self.owed(wire.RunTurn) if run.session.id == session.pk]
        return order.text

    def ask(self, turn, command="rm -r build", **fields):
        operation = {"title": command, "tool_kind": "execute", "command": command} | fields
        request = f"request-{self.number}"
        self.report(turn, wire.PermissionAsked(request=request, operation=operation))
        return turn.approvals.get(request=request)


def last_turn(session):
    return session.turns.latest("number")


def woken(message):
    """The one session that a message woke."""
    [session_id] = [decision["session"] for decision in message.routing if decision["woken"]]
    return Session.objects.get(pk=session_id)


def posted(thread):
    return [(m.author_name or m.kind, m.text) for m in thread.messages.order_by("pk")]


def state(row):
    row.refresh_from_db()
    return row.state


def events(session, kind):
    return [event.data for event in session.events.filter(kind=kind).order_by("seq")]
