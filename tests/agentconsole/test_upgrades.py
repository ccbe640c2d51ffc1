"""Upgrades and versions with a real server and real daemons."""

import io
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
import pytest

from tests.product import COMMAND, PATIENCE, Server, declare_fake_runtime, environment, grant, until
from tests.programs import ROOT

RELEASED = "a322540"
DAEMON = (sys.executable, "-P", "-m", "daemon")
BREAK = "raise RuntimeError('Broken on purpose')\n"


@contextmanager
def machine(server, api, folder, name, *flags, command=(*COMMAND, "daemon"), **variables):
    data, log = folder / name, folder / f"{name}.log"
    declare_fake_runtime(data)
    grant(data, folder)
    enrolment = ["--server", server.url, "--token", api.post("machines", name=name)["token"]]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--data", data, *enrolment, *flags],
            env=environment(folder) | variables,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    process.log = log
    try:
        yield process
    finally:
        process.terminate()
        process.wait(PATIENCE)


def installed(api, name):
    return next(m for m in api.get("daemon-versions")["machines"] if m["name"] == name)


def once(api, upgrade, wanted):
    """Its machines are read after it, so they may be a step ahead of its own state."""
    return until(lambda: wanted(found := api.get(f"upgrades/{upgrade['id']}")) and found)


def ended(api, upgrade):
    return once(api, upgrade, lambda found: found["ended_at"])


@pytest.mark.timeout(400)  # Three starts of a server, and five of a daemon.
def test_an_upgrade_to_a_broken_daemon_rolls_back_by_itself_and_loses_no_turn(tmp_path):
    source = tmp_path / "newer" / "daemon"
    shutil.copytree(ROOT / "daemon", source)
    sound = (source / "__main__.py").read_text()
    (source / "__main__.py").write_text(BREAK + sound)
    server = Server(tmp_path, PYTHONPATH=str(source.parent))
    try:
        api = server.start().client()
        with machine(server, api, tmp_path, "build", "--upgrades") as daemon:
            until(lambda: api.get("machines/build")["online"])
            agent, before = api.agent(machine="build"), installed(api, "build")
            assert (before["standing"], before["obstacle"]) == ("behind", "")
            running = api.start(agent, f"!say one,\n!wait {tmp_path}/go\n!say two")
            running.next("text")

            upgrade = api.post("upgrades", watch_seconds=1)
            waiting = api.start(agent, "Sent during the upgrade")
            assert waiting.state == "queued"
            (tmp_path / "go").touch()
            halted = ended(api, upgrade)
            assert halted["reason"].startswith("build was rolled back. The new version exited")
            assert "Broken on purpose" in halted["machines"][0]["output"]
            assert running.answer() == "one,two"
            assert waiting.answer() == "Sent during the upgrade"
            assert installed(api, "build") == before

            # The mended version gets through, although the server dies during its health check.
            server.kill()
            (source / "__main__.py").write_text(sound + "\n# Mended.\n")
            restarted = datetime.now(UTC)
            server.start()
            until(lambda: datetime.fromisoformat(api.get("machines/build")["seen_at"]) > restarted)
            upgrade = api.post("upgrades", watch_seconds=2)
            running.send("!say three")
            once(api, upgrade, lambda found: found["machines"][0]["state"] != "draining")
            server.kill()
            server.start()
            assert ended(api, upgrade)["state"] == "done"
            assert running.answer() == "three"
            assert installed(api, "build")["standing"] == "current"
            assert daemon.poll() is None
    finally:
        server.close()


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The code from before protocols were negotiated."""
    archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This clone lacks the commit {RELEASED}")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def test_the_released_daemon_works_and_is_told_when_it_is_too_old(
    released, shared_server, owner_api, owner_cookie, unique, tmp_path
):
    api, name = owner_api, unique
    options = {"command": DAEMON, "PYTHONPATH": str(released)}
    with machine(shared_server, api, tmp_path, name, **options):
        until(lambda: api.get(f"machines/{name}")["online"])
        assert api.start(api.agent(machine=name), "Still works").answer() == "Still works"
        assert "by hand" in installed(api, name)["obstacle"]

    name += "-older"
    code = "from daemon import wire, __main__; import functools; "
    code += "wire.Hello = functools.partial(wire.Hello, protocol=0); __main__.main()"
    options["command"] = (sys.executable, "-P", "-c", code)
    with machine(shared_server, api, tmp_path, name, **options) as daemon:
        assert daemon.wait(PATIENCE) == 1
    said = "is too old: it speaks protocol 0, and the server protocol 1. Install agentconsole"
    assert said in daemon.log.read_text()
    assert said in installed(api, name)["refusal"]
    url = f"{shared_server.url}/o/default/machines/{name}"
    assert said in httpx.get(url, headers={"Cookie": owner_cookie}, trust_env=False).text


def test_the_released_server_works_with_this_daemon(released, tmp_path):
    server = Server(tmp_path, PYTHONPATH=str(released), DATABASE_URL="")
    try:
        api = server.start().client()
        assert api.http.get("daemon-versions").status_code == 404
        with machine(server, api, tmp_path, "build", command=DAEMON):
            until(lambda: api.get("machines/build")["online"])
            assert api.start(api.agent(machine="build"), "Still works").answer() == "Still works"
    finally:
        server.close()
