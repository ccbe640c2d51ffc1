"""The example plan through a real server, daemon and Git repository, with a scripted agent."""

import itertools
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.plans import tally
from tests.product import COMMAND, FAKE_AGENT, PATIENCE, Server, until

FEATURES = {1: ["F01"], 2: ["F02", "F03", "F04"], 3: ["F05"], 4: ["F06"]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(folder := tmp_path_factory.mktemp("plans"))
    (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
    command = json.dumps([sys.executable, "-S", str(FAKE_AGENT.with_name("scripted.py"))])
    (server.data / "daemon/runtimes.toml").write_text(
        f'[fake]\ncommand = {command}\nenv = {{ SCRIPTS = "{folder}/scripts" }}\n'
        f'readable = ["{FAKE_AGENT.parent}", "{tally.WORK}"]\n'
    )
    try:
        server.api = server.start().client()
        yield server
    finally:
        server.close()
    assert "Traceback" not in server.log.read_text()


class Project:
    """A person's clone of the example, and an agent on the same repository."""

    def __init__(self, server, folder):
        self.server, self.api, self.folder = server, server.api, folder
        self.origin, self.clone = folder / "tally.git", tally.repository(folder / "tally")
        tally.git(folder, "clone", "-q", "--bare", "tally", "tally.git")
        tally.git(self.clone, "remote", "add", "origin", str(self.origin))
        self.agent = self.api.agent(repository=str(self.origin))
        self.scripts = server.folder / "scripts" / self.agent
        self.scripts.mkdir(parents=True)
        self.turns = itertools.count(10)

    def turn(self, *commands, says="Done."):
        commands = [*commands, f"!say {says}"]
        (self.scripts / f"{next(self.turns)}.todo").write_text(json.dumps(commands))

    def will_do(self, *groups):
        for group in groups:
            self.turn(*writing(*FEATURES[group]), says=f"I have done group {group}.")

    def begin(self, verb, *flags, stdin=subprocess.PIPE):
        env = self.server.env | {"AGENTCONSOLE_URL": self.api.url}
        return subprocess.Popen(
            [*COMMAND, "plan", verb, "plan", *flags],
            cwd=self.clone,
            env=env | {"AGENTCONSOLE_TOKEN": self.api.token},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def end(self, process, code, typed=None):
        try:
            self.out, self.err = process.communicate(typed, timeout=PATIENCE)
        finally:
            process.kill()
        assert process.returncode == code, self.out + self.err
        return [int(line.split()[1]) for line in self.out.splitlines() if line.startswith("GROUP")]

    def plan(self, verb, *flags, code=0, typed=None):
        """The numbers of the groups that it handed off."""
        return self.end(self.begin(verb, *flags), code, typed)

    def run(self, *flags, **expected):
        return self.plan("run", "--agent", self.agent, *flags, **expected)

    @property
    def state(self):
        return json.loads((self.clone / "plan/.ai-harness/state.json").read_text())

    @property
    def runs(self):
        return [run for run in self.api.get("plan-runs")["items"] if run["agent"] == self.agent]

    def pushed(self, path):
        return tally.git(self.origin, "show", f"{self.runs[0]['branch']}:{path}")


def writing(*features):
    files = [file for feature in features for file in (tally.WORK / feature).glob("tally/*.py")]
    return [f"!sh cat {file} > tally/{file.name}" for file in files]


@pytest.fixture
def project(server, tmp_path):
    return Project(server, tmp_path)


@pytest.mark.parametrize(
    ("mode", "sittings"),
    [
        ("hard", [("", [1]), ("", [2]), ("", [3]), ("", [4])]),
        ("soft", [("y\nn\n", [1, 2]), ("y\n", [3, 4])]),
        ("phase-only", [("", [1]), ("", [2, 3]), ("", [4])]),
    ],
)
def test_the_example_goes_from_analyze_to_finished(project, mode, sittings):
    project.plan("analyze")
    assert "0 P0" in project.out
    project.plan("slice")
    project.will_do(1, 2, 3, 4)
    flags = ["--hitl", mode, "--yes"]
    for typed, groups in sittings:
        code = 0 if 4 in groups and mode != "hard" else 7
        assert project.run(*flags, typed=typed, code=code) == groups
        assert f"I have done group {groups[0]}." in project.err
        assert project.state["lastCompletedGroup"] == groups[-1]
        flags = []  # The mode and the approval are remembered.

    assert project.state["hitlMode"] == mode
    assert [gate["status"] for gate in project.state["phaseAcceptanceGates"].values()] == [
        "PASS"
    ] * 3
    second = (project.clone / "plan/.ai-harness/handoffs/2.md").read_text()
    assert "F03: Categories — 1 file\n  • tally/categories.py" in second
    assert "Tests: 3/3 passed" in second and "Acceptance: PASS" in second
    [run] = project.runs
    assert (
        len({group["session"] for group in project.api.get(f"plan-runs/{run['id']}")["groups"]})
        == 4
    )
    assert "argparse" in project.pushed("tally/__main__.py")
    assert project.run() == [] and "is finished" in project.out


def test_a_failing_gate_exits_8_and_does_not_advance(project):
    assert project.run(code=1) == []
    assert "$ python3 -m doctest checks/amounts.txt" in project.err and "--yes" in project.err
    project.api.call("PATCH", f"plan-runs/{project.runs[0]['id']}", max_tries=2)

    # It passes the tests, but not the gate, which has a negative amount.
    project.turn(
        *writing("F01"),
        "!sh sed -i 's/return int(/return abs(int(/; s/100)$/100))/' tally/money.py",
    )
    project.turn(says="It looks right to me.")
    assert project.run("--yes", code=8) == [1]
    assert "Tests: 2/2 passed" in project.out and "Acceptance: FAIL" in project.out
    assert "-4.50" in json.loads((project.scripts / "11.done").read_text())["prompt"]
    assert (project.state["currentGroup"], project.state["lastCompletedGroup"]) == (1, 0)
    assert project.state["phaseAcceptanceGates"]["phase-1"]["status"] == "FAIL"
    assert project.runs[0]["branch"] not in tally.git(project.origin, "branch")

    project.will_do(1)
    assert project.run(code=7) == [1]
    assert project.state["phaseAcceptanceGates"]["phase-1"]["status"] == "PASS"


def test_killing_the_command_the_server_or_the_daemon_in_mid_group_loses_nothing(project):
    server, run = project.server, ["run", "--agent", project.agent, "--yes"]

    def half_done(group, first, rest):
        """Returns the command, and the file that lets the agent do the other half."""
        began, go = project.scripts / f"began-{group}", project.scripts / f"go-{group}"
        project.turn(*first, f"!sh touch {began}", f"!wait {go}", *rest, says="The other half.")
        process = project.begin(*run)
        until(lambda: began.exists() or process.poll() is not None, "the agent to begin")
        return process, go

    process, go = half_done(1, writing("F01")[:1], writing("F01")[1:])
    project.plan(*run, code=1)
    assert "Another command is running" in project.err
    process.kill()
    project.end(process, -signal.SIGKILL)
    go.touch()
    until(lambda: project.runs[0]["cause"] == "handoff", "the group to land")
    assert project.run(code=7) == [1]  # Its pause is not skipped.

    process, go = half_done(2, writing("F02"), writing("F03", "F04"))
    server.kill()
    go.touch()
    server.start()
    assert project.end(process, 7) == [2]
    assert project.err.count("The other half.") == 1 and "Tests: 3/3 passed" in project.out

    process, _ = half_done(3, writing("F05")[:1], [])
    server.daemon.kill()
    assert project.end(process, 7) == []
    assert "cut off" in project.err and project.state["currentGroup"] == 3
    project.turn(*writing("F05")[1:])
    assert project.run(code=7) == [3]
    assert "F05: Reports — 2 files" in project.out

    process, _ = half_done(4, writing("F06"), [])
    assert any(line.startswith("Group 4, ") for line in process.stderr)
    process.send_signal(signal.SIGINT)
    project.end(process, 130)
    assert project.runs[0]["state"] == "stopped"
    project.turn(says="Nothing was left to do.")
    assert project.run(code=7) == [4]
    assert (
        len(tally.git(project.origin, "log", "--oneline", project.runs[0]["branch"]).split("\n"))
        == 5
    )
    assert len(project.runs) == 1


def test_a_run_passes_between_the_console_and_the_terminal(project):
    api = project.api
    project.will_do(1, 2, 3)
    api.post("plans", name=project.agent, repository=str(project.origin))
    route = f"plan-runs/{api.post(f'plans/{project.agent}/runs', agent=project.agent)['id']}"

    def allow_card():
        api.post(f"approvals/{api.get(route)['card']['id']}/decision", decision="allow_once")

    def paused_after(number):
        until(lambda: (run := api.get(route))["cause"] == "handoff" and run["halted_at"] == number)

    allow_card()
    paused_after(1)
    assert project.run(code=7) == [1, 2]
    allow_card()
    paused_after(3)
    shutil.rmtree(project.clone / "plan/.ai-harness")  # As in a colleague's clone.
    project.will_do(4)
    assert project.run(code=7) == [3, 4]
    assert len(list((project.clone / "plan/.ai-harness/handoffs").iterdir())) == 4
    assert len(project.runs) == 1


def test_work_by_hand_carries_over_and_the_agents_requests_are_decided_here(project):
    tally.implement(project.clone, "F01")
    assert project.plan("run", "--yes", code=7) == [1]
    project.run("--yes", code=1)
    assert "would lack your work" in project.err
    tally.commit(project.clone)
    tally.git(project.clone, "push", "-q", "origin", "main")

    project.turn(*writing(*FEATURES[2]), "!run touch allowed.txt")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\ny\n")  # The plan's commands, and then the agent's.
    try:
        assert project.end(project.begin("run", "--agent", project.agent, stdin=terminal), 7) == [2]
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert "Other files — 1 file\n  • allowed.txt" in project.out
    assert project.state["phaseAcceptanceGates"]["phase-1"]["status"] == "PASS"

    # An edited plan gets a new run, on the same branch.
    with (project.clone / "plan/features/05-reports.md").open("a") as file:
        file.write("\nKeep the table narrow.\n")
    project.will_do(3)
    assert project.run(code=7) == [3]
    assert "Keep the table narrow." in (project.scripts / "11.done").read_text()
    assert [run["state"] for run in project.runs] == ["paused", "stopped"]
    assert "def drop" in project.pushed("tally/duplicates.py")

    tally.git(project.clone, "pull", "-q", "--ff-only", "origin", project.runs[0]["branch"])
    tally.implement(project.clone, "F06")
    assert project.plan("run", "--yes", code=7) == [4]
    assert "tally/__main__.py" in project.out and "tally/totals.py" not in project.out
