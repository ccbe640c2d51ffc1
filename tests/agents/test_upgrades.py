"""The server's side of an upgrade, with this test in the place of the daemons."""

import hashlib
import shutil

import pytest
from django.test import Client

from agents import draining, machines, placement
from agents.models import Machine
from agents.upgrades import protocols, release, steps, tasks
from agents.upgrades.models import Package
from daemon import wire
from daemon.wire import packages
from daemon.wire.upgrades import Code, Progress
from orgs.models import AuditEntry
from sessions import link
from tests.team import Reporter, last_turn, state

OLD = "0" * 64


class Daemon(Reporter):
    order = None

    def beat(self, held=(), state=None, detail="", build=OLD, obstacle=""):
        """A heartbeat, after which it has whichever order the socket would send."""
        progress = Progress(order=self.order.id, state=state, detail=detail) if state else None
        status = wire.Status(code=Code(build=build, obstacle=obstacle, progress=progress))
        status.runtimes = [wire.RuntimeInfo(name="fake", title="Fake", state="ready")]
        link.note_status(self.machine, self.connection, status)
        self.order = wire.Configure.model_validate_json(link.configured(self.machine.pk)[1]).upgrade
        return self.order

    def switch(self):
        assert not self.beat().switch
        assert self.beat(state="ready").switch

    def succeed(self):
        self.switch()
        assert self.beat(state="upgraded", build=release.build()) is None

    def fetch(self, name):
        headers = {"Host": "localhost", "Authorization": f"Bearer {self.token}"}
        return Client(headers=headers).get(wire.FILES_PATH + name)

    @property
    def drained_for(self):
        return Machine.objects.get(pk=self.machine.pk).drained_for


@pytest.fixture(autouse=True)
def same_version(monkeypatch):
    monkeypatch.setattr(release.manifest(), "version", "1")


def add(team, name, owner=None):
    machine, token = machines.create_machine(owner or team.owner, {"name": name})
    if owner is None:
        placement.give_to_organisation(team.owner, machine)
    return Daemon(machine, token).connect()


class Upgrade:
    def __init__(self, team, member=None, **body):
        self.api = team.api(member or team.admin)
        self.route = f"upgrades/{self.api.ok('POST', 'upgrades', body)['id']}"

    def __getitem__(self, field):
        return self.api.ok("GET", self.route)[field]

    @property
    def states(self):
        return " ".join(step["state"] for step in self["machines"])


def test_one_machine_goes_first_after_its_turns_and_then_the_rest(team):
    a, b, c, d = (add(team, name) for name in "abcd")
    agent = team.add_agent("worker", machine=a.machine, max_turns=2)
    running = last_turn(team.start(agent=agent))
    draining.drain(team.admin, b.machine)
    upgrade = Upgrade(team, at_once=2)
    assert upgrade.states == "draining waiting waiting waiting"
    assert b.beat() is None

    package = a.fetch(f"packages/{a.beat().sha256}").content
    assert hashlib.sha256(package).hexdigest() == upgrade["sha256"]
    assert packages.build_of(packages.unpack(package)[0]) == a.order.build
    waiting = last_turn(team.start(agent=agent))
    assert not a.beat(state="ready").switch
    a.finish(running)
    assert a.beat(state="ready").switch
    assert not a.fetch(f"upgrades/{a.order.id}").json()["connection"]
    a.beat(state="healthy", build=release.build())
    assert a.fetch(f"upgrades/{a.order.id}").json()["is_healthy"]
    assert not b.fetch(f"upgrades/{a.order.id}").json()["is_wanted"]
    assert not a.owed(wire.RunTurn)
    a.beat(state="upgraded", build=release.build())
    assert [order.turn for order in a.owed(wire.RunTurn)] == [waiting.pk]

    assert upgrade.states == "upgraded draining draining waiting"
    upgrade.api.ok("PATCH", upgrade.route, {"at_once": 3})
    for daemon in (d, c, b):
        daemon.succeed()
    assert (upgrade["state"], bool(upgrade["ended_at"])) == ("done", True)
    assert (a.drained_for, b.drained_for) == ([], [draining.BY_HAND])
    assert AuditEntry.objects.filter(action="machine.upgraded").count() == 4
    assert not Package.objects.exists()
    assert upgrade.api("POST", "upgrades", {}).status_code == 409
    upgrade.api.ok("DELETE", upgrade.route)
    assert upgrade.api.ok("GET", "upgrades")["items"] == []


def test_a_failure_halts_the_rest_and_says_why(team):
    a, b, c, _ = (add(team, name) for name in "abcd")
    upgrade = Upgrade(team, machines=["b", "a", "c", "d"], at_once=2)
    b.succeed()
    a.switch()
    assert c.beat()
    assert a.beat(state="rolled_back", detail="It exited.\n<b>/home/a</b>") is None
    assert upgrade.states == "upgraded rolled_back skipped skipped"
    assert (upgrade["state"], upgrade["reason"]) == ("halted", "a was rolled back. It exited.")
    assert c.beat(state="ready") is None
    assert a.drained_for == c.drained_for == []
    assert AuditEntry.objects.get(action="machine.upgrade_rolled_back").target == "a"
    for member, sees_output in ((team.admin, True), (team.member, False)):
        page = team.browser(member).get(f"/o/default/{upgrade.route}").text
        assert "It exited." in page
        assert ("&lt;b&gt;/home/a" in page) is sees_output
        assert ("/home/a" in team.api(member)("GET", upgrade.route).text) is sees_output

    again = Upgrade(team)
    a.beat()
    a.beat(state="refused", detail="It needs pydantic>=9.")
    assert again["reason"] == "a failed. Nothing was switched. It needs pydantic>=9."


def test_a_cancel_keeps_turns_off_a_version_on_trial(team):
    a, _ = add(team, "a"), add(team, "b")
    agent = team.add_agent("worker", machine=a.machine)
    upgrade = Upgrade(team)
    a.switch()
    order, waiting = a.order, last_turn(team.start(agent=agent))
    assert upgrade.api("DELETE", upgrade.route).status_code == 409
    assert upgrade.api.ok("POST", f"{upgrade.route}/cancel")["state"] == "cancelled"
    assert not a.fetch(f"upgrades/{order.id}").json()["is_wanted"]
    for reported in ("ready", "healthy"):
        a.order = order
        assert a.beat(state=reported) is None
        assert not a.owed(wire.RunTurn)
    a.order = order
    a.beat(state="rolled_back")
    assert a.owed(wire.RunTurn)
    assert (upgrade.states, state(waiting)) == ("skipped skipped", "claimed")
    assert upgrade.api("POST", f"{upgrade.route}/cancel").status_code == 409


def test_machines_that_stay_busy_vanish_or_fall_silent_hold_nothing_up(team, monkeypatch):
    busy, offline, removed, handed_over, silent = (add(team, name) for name in "abcde")
    upgrade = Upgrade(team, drain_seconds=200)
    monkeypatch.setattr(tasks, "SWEEP_SECONDS", 150)
    for expected in ("draining waiting", "skipped draining"):
        tasks.give_up_on_late_machines()
        assert upgrade.states.startswith(expected)
    offline.disconnect()
    tasks.give_up_on_late_machines()
    machines.remove_machine(team.admin, removed.machine)
    Machine.objects.filter(pk=handed_over.machine.pk).update(created_by=team.member.user)
    tasks.give_up_on_late_machines()
    silent.switch()
    steps.age(silent.order.id, 690)
    assert upgrade["state"] == "running"
    steps.age(silent.order.id, 1)
    causes = ("still busy", "went offline", "removed", "Only member@", "has not said")
    for step, cause in zip(upgrade["machines"], causes, strict=True):
        assert cause in step["reason"]
    assert upgrade["state"] == "halted"
    assert not Machine.objects.filter(draining=True).exists()
    assert not silent.fetch(f"upgrades/{silent.order.id}").json()["is_wanted"]
    assert busy.beat() is None


def test_only_its_owner_upgrades_a_machine_and_each_obstacle_is_named(team):
    laptop, container = add(team, "laptop", team.member), add(team, "container")
    container.beat(obstacle="It runs in a container.")
    add(team, "asleep").disconnect()
    add(team, "current").beat(build=release.build())
    Machine.objects.filter(pk=add(team, "newer").machine.pk).update(hello={"version": "1.1"})
    machines.create_machine(team.owner, {"name": "unseen"})
    machines.enrol_local(team.org, "")
    admin = team.api(team.admin)
    found = {m["name"]: m for m in admin.ok("GET", "daemon-versions")["machines"]}
    for name, standing, cause in [
        ("build", "behind", "by hand"),
        ("laptop", "behind", "Only member@example.com"),
        ("container", "behind", "container"),
        ("asleep", "behind", "offline"),
        ("current", "current", "up to date"),
        ("unseen", "unknown", "not connected"),
        ("local", "unknown", "with the server"),
    ]:
        assert found[name]["standing"] == standing
        assert cause in found[name]["obstacle"]
        assert admin("POST", "upgrades", {"machines": [name]}).status_code in (403, 409)
    assert (found["newer"]["standing"], found["newer"]["obstacle"]) == ("ahead", "")
    assert admin("POST", "upgrades", {}).status_code == 409
    for body in ({"machines": []}, {"at_once": 0}, {"watch_seconds": 10**20}):
        assert admin("POST", "upgrades", body).status_code == 422

    browser = team.browser(team.member)
    form = {"machine": "laptop", "at_once": 1, "drain_seconds": 60, "watch_seconds": 5}
    assert "Ready to be upgraded" in browser.get("/o/default/upgrades").text
    assert browser.post("/o/default/new-upgrade", form).status_code == 302
    assert laptop.beat().watch_seconds == 5
    assert team.api(team.member)("POST", "upgrades", {"machines": ["laptop"]}).status_code == 409
    stranger = Daemon(*machines.create_machine(team.outsider, {"name": "m"}))
    assert stranger.fetch(f"packages/{laptop.order.sha256}").status_code == 404


def test_the_package_is_the_same_wherever_and_whenever_it_is_made(tmp_path, monkeypatch):
    shutil.copytree(packages.ROOT / "daemon", tmp_path / "daemon", copy_function=shutil.copy)
    (tmp_path / "daemon/.link.py.swp").touch()
    copied = packages.sources(tmp_path)
    assert packages.pack(copied, release.manifest()) == release.package()
    assert "pydantic<3,>=2.14" in release.manifest().requirements
    monkeypatch.setattr(packages, "sources", lambda: copied | {"daemon/link.py": b""})
    with pytest.raises(release.Conflict, match="Restart"):
        release.package()


@pytest.mark.parametrize(
    ("oldest", "newest", "agreed"),
    [(2, None, None), (3, None, 3), (1, 4, 4), (4, 9, 5), (6, 9, None), (1, 2, None), (5, 3, None)],
)
def test_the_newest_protocol_of_both_ranges_is_agreed(monkeypatch, oldest, newest, agreed):
    monkeypatch.setattr(wire, "OLDEST_PROTOCOL", 3)
    monkeypatch.setattr(wire, "PROTOCOL", 5)
    about = {"version": "1", "host": "h", "platform": "p", "spool": "s"}
    assert protocols.agreed(wire.Hello(**about, protocol=oldest, newest_protocol=newest)) == agreed
