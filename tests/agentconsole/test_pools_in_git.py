"""A pool of real daemons that share a token, with a real repository."""

import signal

import pytest

from tests.cluster import Daemon
from tests.plans.runs import Feature, Followed, Host
from tests.product import PATIENCE, grant, until


class Farm:
    def __init__(self, api, folder, name):
        self.api, self.folder, self.name, self.daemons = api, folder, name, []
        self.host = Host(folder)
        api.post("pools", name=name, machine_max_turns=1)
        self.token = api.post(f"pools/{name}/tokens", name="cluster")["token"]
        self.agent = api.agent(machine=None, pool=name, repository=self.host.url)

    def launch(self):
        daemon = Daemon(self.folder / f"pod-{len(self.daemons)}", self.api.url, self.token)
        grant(daemon.data / "daemon", self.folder)
        daemon.env["AGENTCONSOLE_GRACE_SECONDS"] = str(PATIENCE)
        self.daemons.append(daemon.start())
        return daemon

    def machines(self):
        return {m["name"]: m for m in self.api.get(f"pools/{self.name}/machines")["items"]}

    def where(self, session):
        return self.api.get(session.route)["machine"]


def hear(session, word):
    """It may come in one piece with what was said before it."""
    while word not in session.next("text")["text"]:
        pass


@pytest.fixture
def farm(owner_api, tmp_path, unique):
    farm = Farm(owner_api, tmp_path, unique)
    yield farm
    for daemon in farm.daemons:
        daemon.process.kill()
        daemon.process.wait()
        assert "Traceback" not in daemon.log.read_text()
    owner_api.call("DELETE", f"pools/{unique}/tokens/cluster")


def test_a_session_outlives_a_lost_machine_which_is_fenced_when_it_returns(farm, tmp_path):
    api, gate, first = farm.api, tmp_path / "gate", farm.launch()
    session = api.start(farm.agent, "!sh echo kept > pushed.txt")
    assert session.next("notice")["text"].startswith("Queued: no ")
    session.answer()
    old = farm.where(session)
    api.post(f"{session.route}/push")
    session.send(f"!sh echo lost > draft.txt\n!say begun\n!wait {gate}\n!tool push {{}}")
    hear(session, "begun")

    waiting = api.start(farm.agent, "Hello")
    assert "are full" in waiting.next("notice")["text"]
    second = farm.launch()
    waiting.answer()
    new = farm.where(waiting)
    assert farm.machines().keys() == {old, new}

    first.process.send_signal(signal.SIGSTOP)
    api.post(f"machines/{old}/give-up")
    session.answer("interrupted")
    assert session.send("!sh cat pushed.txt; ls\n!prompt").next("notice", level="warning")
    told = session.answer()
    assert (farm.where(session), told[:4], "draft.txt\n" in told) == (new, "kept", False)
    assert "begun" in told and f"moved from {old} to {new}" in told

    gate.touch()
    first.process.send_signal(signal.SIGCONT)
    session.send("!sh echo newer > pushed.txt").answer()
    api.post(f"{session.route}/push")

    # Back on the first machine, it must not find the worktree and the memory that it left there.
    api.post(f"machines/{old}/resume")
    api.post(f"machines/{new}/drain")
    session.send("!sh cat pushed.txt; ls")
    assert session.next("notice", level="info", turn=5)["text"].endswith("had been pushed.")
    told = session.answer()
    assert (farm.where(session), told[:5], "draft.txt" in told) == (old, "newer", False)
    assert [path.read_text() for path in first.data.glob("daemon/left-behind/*/*/draft.txt")] == [
        "lost\n"
    ]
    late = [event for event in session.events if event["turn"] == 2]
    assert [event["outcome"] for event in late if event["kind"] == "turn_end"] == ["interrupted"]
    assert "approval" not in [event["kind"] for event in late]
    assert second.end(signal.SIGTERM) == 0
    assert farm.machines().keys() == {old}


def test_a_container_that_is_stopped_ends_its_turn_and_hands_its_work_on(farm, tmp_path):
    api, gate, first = farm.api, tmp_path / "gate", farm.launch()
    session = api.start(farm.agent, f"!sh echo draft > a.txt\n!say begun\n!wait {gate}")
    hear(session, "begun")
    old = farm.where(session)
    farm.launch()
    first.process.terminate()
    until(lambda: farm.machines()[old]["draining"])
    gate.touch()
    session.answer()
    assert first.process.wait(PATIENCE) == 0
    assert old not in farm.machines()

    session.send("!sh git apply .agentconsole/attachments/*.patch && cat a.txt")
    moved = session.next("notice", level="warning")["text"]
    assert "Not pushed: uncommitted changes to a.txt. Its worktree's changes are in" in moved
    assert session.answer().strip() == "draft"

    run = Followed(
        api, farm.host, Feature("!sh echo one > b.txt", test="test -f b.txt"), agent=farm.agent
    )
    run.halts("finished")
    assert run.read("b.txt") == "one\n"
