"""`agentconsole service`, with a new HOME and stand-ins for systemctl and launchctl."""

import os
import plistlib
import pwd
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from agentconsole import service_cli
from agentconsole.data import StartError
from daemon import files, wire
from daemon.errors import UNWELCOME_VARIABLE
from daemon.service import systemd
from tests.daemon.harness import write
from tests.fakes.server import PATIENCE
from tests.programs import program

TOKEN = "acm_not-for-any-unit"
ENROL = ("--server", "https://console.example.com", "--token", TOKEN)
AWKWARD = 'my data %h $HOME ${PATH} "it\'s" \\n <&> ; é'
STAND_IN = """#!/bin/sh
echo "${0##*/} $*" >> "$HOME/calls"
read -r state < "$HOME/state"
case "$*" in
  *restart* | bootstrap*) [ "$state" = broken ] && { echo "No bus" >&2; exit 1; }
    echo on > "$HOME/state" ;;
  *disable* | bootout*) echo off > "$HOME/state" ;;
  *show*) [ "$state" = on ] && printf 'ActiveState=active\\nSubState=running\\n' \\
    || printf 'ActiveState=inactive\\nSubState=dead\\n' ;;
  print*) [ "$state" = on ] && printf 'job = {\\n\\tstate = running\\n}\\n' || exit 113 ;;
esac
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("systemctl", "launchctl"):
        write(tmp_path / "bin %n $x" / name, STAND_IN, executable=True)
    write(tmp_path / "state", "off\n")
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin %n $x"))
    monkeypatch.setattr(systemd, "SYSTEM_FOLDER", tmp_path / "etc")
    return tmp_path.resolve()


def service(*arguments, status=0):
    result = CliRunner().invoke(service_cli.app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.mark.parametrize(
    ("manager", "file", "started_by"),
    [
        ("systemd", ".config/systemd/user/agentconsole-daemon.service", "systemctl --user enable"),
        ("launchd", "Library/LaunchAgents/agentconsole-daemon.plist", "launchctl bootstrap gui/"),
    ],
)
def test_it_is_installed_renewed_and_removed(home, monkeypatch, manager, file, started_by):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2@proxy.example.com")
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    using, data = ("--manager", manager), home / AWKWARD
    printed = service("print", *using, "--data", data)
    assert "No service" in service("status", *using, status=3)
    assert not data.exists()
    assert not (home / "calls").exists()

    said = service("install", *using, "--data", data, *ENROL, "--no-upgrades")
    assert "HTTPS_PROXY was left out" in said
    assert (home / file).read_text() == printed
    assert not re.search(f"{TOKEN}|hunter2", printed + said + (home / "calls").read_text())
    assert TOKEN in (data / wire.ENROLMENT_FILE).read_text()
    assert (data / "upgrades").read_text() == "off\n"
    assert started_by in (home / "calls").read_text()
    assert "running" in service("status", *using)

    lock = files.take_lock(data / wire.LOCK_FILE)
    service("install", *using, "--data", data, "--token", "acm_newer")
    assert "acm_newer" in (data / wire.ENROLMENT_FILE).read_text()
    service("uninstall", *using)
    assert (home / "state").read_text() == "off\n"
    assert not (home / file).exists()
    with pytest.raises(StartError, match="A daemon is running"):
        service("install", *using, "--data", data)
    os.close(lock)


def test_each_mistake_is_named(home, monkeypatch):
    def refusal(*arguments):
        with pytest.raises(StartError) as error:
            service(*arguments, "--manager", "systemd")
        return str(error.value)

    assert "needs --server and --token" in refusal("install")
    assert "No service is installed" in refusal("uninstall")
    assert "name has up to 64" in refusal("print", "--name", "../other")
    assert "holds a character" in refusal("print", "--data", home / "a\nExecStartPre=/bin/true")
    assert "goes with --system" in refusal("print", "--user", "root")
    assert "no account" in refusal("print", "--system", "--user", "no-such-account")
    assert "with sudo" in refusal("install", "--system", "--data", home / "data", *ENROL)
    write(home / ".config/systemd/user/other.service", "[Service]")
    assert "some other service's" in refusal("uninstall", "--name", "other")
    write(home / "state", "broken\n")
    assert "No bus" in refusal("install", *ENROL)
    monkeypatch.setenv("PATH", str(home / "empty"))
    assert "systemctl is not on PATH" in refusal("install", *ENROL)


def test_a_system_service_runs_as_an_account(home):
    (home / "etc").mkdir()
    account = pwd.getpwuid(os.getuid()).pw_name
    service("install", "--manager", "systemd", "--system", "--data", home / "data", *ENROL)
    unit = (home / "etc/agentconsole-daemon.service").read_text()
    assert f"\nUser={account}\n" in unit
    assert "WantedBy=multi-user.target" in unit
    assert "--user" not in (home / "calls").read_text()


def test_the_property_list_keeps_awkward_paths(home):
    options = ("--manager", "launchd", "--system", "--user", "build", "--data", home / AWKWARD)
    job = plistlib.loads(service("print", *options).encode())
    assert job["ProgramArguments"][-2:] == ["--data", str(home / AWKWARD)]
    assert job["EnvironmentVariables"]["PATH"] == os.environ["PATH"]
    assert (job["UserName"], job["KeepAlive"]) == ("build", {"SuccessfulExit": False})


@pytest.fixture
def analyze():
    """Ask for it before `home`, which empties PATH."""
    return program("systemd-analyze")


@pytest.mark.parametrize("flags", [(), ("--system",)])
def test_systemd_reads_the_unit_as_it_is_meant(analyze, home, monkeypatch, flags):
    monkeypatch.setattr(sys, "executable", str(home / AWKWARD / "python"))
    text = service("print", "--manager", "systemd", "--data", home / AWKWARD, *flags)
    command = [analyze, "verify", "--man=no", write(home / "units/checked.service", text)]
    checked = subprocess.run(command, capture_output=True, text=True, env={})
    assert checked.returncode == 0, checked.stderr
    assert "checked.service" not in checked.stderr
    dump = subprocess.run(
        command, capture_output=True, text=True, env={"SYSTEMD_LOG_LEVEL": "debug"}
    ).stdout
    assert f"Environment: PATH={os.environ['PATH']}\n" in dump
    # Shown with quotes and backslashes of its own. $$ becomes $ only as the command starts.
    shown = re.sub(r"\\(.)", r"\1", re.search("Command Line: (.*)", dump)[1])
    for path in (sys.executable, str(home / AWKWARD)):
        assert f'"{path}"'.replace("$", "$$") in shown


def test_a_service_whose_token_is_refused_is_not_started_again(server, unstarted):
    unstarted.env[UNWELCOME_VARIABLE] = str(systemd.EX_CONFIG)
    daemon = unstarted.launch("--server", server.url, "--token", "revoked")
    assert daemon.wait(PATIENCE) == systemd.EX_CONFIG
    assert "refused this machine's token" in unstarted.log.read_text()
