"""The real daemon replaces itself, or does not, with this test in the server's place."""

import hashlib
import io
import os
import re
import subprocess
import sys
import zipfile
from importlib import metadata

import psutil
import pytest

from daemon import wire
from daemon.sandbox.policy import Policy
from daemon.sandbox.settings import Settings
from daemon.upgrades import consent, preparing, record, supervising, versions
from daemon.wire import packages
from daemon.wire.upgrades import PACKAGES, SIGHTINGS, Order, Sighting
from tests.daemon.harness import script, spec
from tests.fakes.server import PATIENCE, TOKEN
from tests.programs import ROOT

MANIFEST = packages.Manifest(version="9.0", python=">=3.11", requirements=["pydantic>=2"])
RUIN_THE_SPOOL = """
import sqlite3, sys
with sqlite3.connect(sys.argv[-1] + "/spool.sqlite3") as db:
    db.executescript("DROP TABLE reports; CREATE TABLE reports (in_another_format)")
print("Its token is", open(sys.argv[-1] + "/enrolment.json").read(), file=sys.stderr)
import a_module_that_is_not_there
"""
CRASH = """
async def _compare(machine, trial):
    import os
    await machine.link.up.wait()
    os._exit(7)
"""
HANG = """
async def _check(machine, trial, progress):
    import time
    await machine.link.up.wait()
    await asyncio.sleep(0.5)
    time.sleep(1000)
"""


def version_with(**added):
    """Our own daemon with lines at the end of some modules, named with _ for /."""
    files = packages.sources()
    for module, lines in added.items():
        files[f"daemon/{module.replace('_', '/')}.py"] += lines.encode()
    return files


def offer(files, manifest=MANIFEST, id="order", **fields):
    package = packages.pack(files, manifest)
    sha256 = hashlib.sha256(package).hexdigest()
    return package, Order(id=id, build=packages.build_of(files), sha256=sha256, **fields)


class Console(dict):
    """Stands in for the fake server's files, to answer the supervisor from its frames."""

    def __init__(self, server):
        self.server, self.order, self.orders = server, None, 0
        self.is_away = lambda: False
        server.files = self

    def get(self, name, default):
        if not name.startswith(SIGHTINGS):
            return super().get(name, default)
        if self.is_away():
            return 503
        seen, progress = Sighting(is_wanted=self.order is not None), self.progress()
        if progress and progress.state in ("checking", "healthy", "unhealthy"):
            seen.connection = str(len(self.server.of_type(wire.Hello)))
            seen.heard_at = len(self.server.of_type(wire.Status))  # A second for each heartbeat.
            seen.is_healthy, seen.problem = progress.state == "healthy", progress.detail
        return seen.model_dump_json().encode()

    def progress(self):
        progress = self.server.of_type(wire.Status)[-1].code.progress
        return progress if progress and progress.order == f"order-{self.orders}" else None

    def reaches(self, *states):
        return self.server.until(lambda: (p := self.progress()) and p.state in states and p)

    def upgrade(self, files, **fields):
        self.orders += 1
        fields = {"switch": True, "watch_seconds": 1} | fields
        package, order = offer(files, id=f"order-{self.orders}", **fields)
        self[PACKAGES + order.sha256] = package
        self.configure(order)
        return order

    def configure(self, order):
        self.order, self.server.configure = order, wire.Configure(upgrade=order)
        self.server.send(self.server.configure)

    def failure(self):
        progress = self.reaches("rolled_back", "upgraded", "refused")
        assert progress.state == "rolled_back", progress
        return progress.detail


@pytest.fixture
def console(server, unstarted):
    (unstarted.data / "runtimes.toml").unlink()
    unstarted.start("--server", server.url, "--token", TOKEN, "--upgrades")
    yield Console(server)
    if unstarted.process.poll() is None:
        assert unstarted.stop() == 0
    unstarted.log.write_text("")  # Broken versions print tracebacks.


def test_each_kind_of_broken_version_is_rolled_back_by_the_old_one(server, unstarted, console):
    console.upgrade(version_with(main=RUIN_THE_SPOOL))
    failure = console.failure()
    assert "exited with status 1" in failure
    assert "a_module_that_is_not_there" in failure
    assert "Its token is" in failure
    assert TOKEN not in failure
    assert server.run(script("echo still here")).answer == "still here\n"

    console.upgrade(version_with(upgrades_health=CRASH))
    assert "exited with status 7" in console.failure()

    console.upgrade(version_with(session="\nSession._work = None\n"))
    assert "A test turn failed" in console.failure()

    console.upgrade(version_with(main="\nimport time; time.sleep(1000)\n"), start_seconds=0.1)
    assert "did not connect within 1.1 s" in console.failure()

    # Its time is short, but does not run while the server is away.
    def is_starting():
        has_started = psutil.Process(unstarted.process.pid).children()
        return has_started and getattr(console.progress(), "state", "") != "checking"

    console.is_away = is_starting
    console.upgrade(version_with(upgrades_health=HANG), start_seconds=0.1)
    assert "hung" in console.failure()

    assert server.status().code.build == versions.BUILD
    assert server.run(script("echo still here")).answer == "still here\n"
    assert unstarted.process.poll() is None
    assert not psutil.Process(unstarted.process.pid).children()


def test_a_good_version_waits_for_turns_outlasts_kills_and_stays(server, unstarted, console):
    go = unstarted.home.parent / "go"
    turn = server.begin(script(f"echo a; until [ -e {go} ]; do sleep 0.05; done; echo b"))
    turn.wait_for_text("a")
    files = version_with(link="\n# New.\n")
    first = console.upgrade(files, watch_seconds=1000)
    console.reaches("busy")
    go.touch()
    assert turn.finish().answer == "a\nb\n"

    console.reaches("healthy")
    assert "being upgraded" in server.ask(wire.ProbeRuntimes()).text
    on_trial = psutil.Process(unstarted.process.pid).children(recursive=True)
    unstarted.kill()
    assert not psutil.wait_procs(on_trial, PATIENCE)[1]
    console.order = None  # Cancelled meanwhile.
    server.configure = wire.Configure()
    unstarted.start()
    assert console.failure() == supervising.CANCELLED

    assert console.upgrade(files, watch_seconds=8).build == first.build
    console.reaches("checking", "healthy")
    unstarted.kill()
    unstarted.start()
    console.reaches("upgraded")
    assert str(unstarted.data / "versions" / first.build) in cmdline(unstarted)
    assert not psutil.Process(unstarted.process.pid).children()
    assert not list(unstarted.data.glob("*before-upgrade"))

    unstarted.kill()
    unstarted.declare()
    unstarted.start()
    assert server.status().code.build == first.build
    assert server.of_type(wire.Hello)[-1].version == "9.0"
    assert len({hello.spool for hello in server.of_type(wire.Hello)}) == 1
    assert server.run(spec("s2"), "!say from the new one").answer == "from the new one"
    assert first.build in server.ask(wire.OpenTerminal(session=spec("s2"))).text


def cmdline(daemon):
    return psutil.Process(daemon.process.pid).cmdline()


def test_an_upgrade_gives_way_to_an_installation_and_when_it_is_damaged(tmp_path, monkeypatch):
    files = version_with(link="\n# New.\n")
    package, order = offer(files)
    versions.store(tmp_path, "0" * 64, {"left": b"over"})
    versions.store(tmp_path, order.build, preparing.verified(package, order))
    assert os.listdir(tmp_path / "versions") == [order.build]  # noqa: PTH208
    assert versions.chosen(tmp_path) == ""
    versions.choose(tmp_path, order.build)
    assert versions.chosen(tmp_path) == order.build
    with monkeypatch.context() as patch:
        patch.setattr(versions, "BUILD", "1" * 64)
        assert versions.chosen(tmp_path) == ""
    versions.choose(tmp_path, order.build)
    (tmp_path / "versions" / order.build / "daemon/link.py").write_text("")
    assert versions.chosen(tmp_path) == ""


def test_a_version_that_keeps_taking_the_machine_down_is_given_up(server, unstarted):
    unstarted.enrol(server.url)
    record.write(unstarted.data, record.Trial(order=offer({})[1], starts=supervising.MAX_STARTS))
    unstarted.start()
    assert "stopped 3 times" in server.status().code.progress.detail


def zipped(name, compression=zipfile.ZIP_STORED):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", compression) as archive:
        archive.writestr(name, "x")
    return output.getvalue()


@pytest.mark.parametrize(
    ("package", "cause"),
    [
        (b"", "no readable ZIP"),
        (offer({"daemon/a.py": b"a"})[0][:-30], "no readable ZIP"),
        (zipped("daemon/../../a.py"), "no part of a daemon"),
        (zipped("/daemon/a.py"), "no part of a daemon"),
        (zipped("sitecustomize.py"), "no part of a daemon"),
        (zipped("daemon/a.py", zipfile.ZIP_DEFLATED), "compressed"),
        (zipped("daemon/a.py"), "manifest.json is missing"),
        (offer({"daemon/a.py": b"a"})[0], "another build"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_package_is_named(package, cause):
    order = offer({})[1]
    with pytest.raises(preparing.Unfit, match="has the SHA-256"):
        preparing.verified(package, order)
    order.sha256 = hashlib.sha256(package).hexdigest()
    with pytest.raises(preparing.Unfit, match=cause):
        preparing.verified(package, order)


def test_what_the_machine_lacks_is_said_before_switching(server, unstarted, console):
    needs = ["pydantic>=99", "absent-library", "psutil", "for-others; sys_platform == 'plan9'"]
    console.upgrade({}, manifest=packages.Manifest(version="9", requirements=needs))
    detail = console.reaches("refused").detail
    assert f"pydantic>=99 ({metadata.version('pydantic')} is installed)" in detail
    assert detail.endswith("-m pip install 'pydantic>=99' absent-library")
    console.upgrade({}, manifest=packages.Manifest(version="9", python=">=4"))
    assert "needs Python >=4" in console.reaches("refused").detail
    consent.remember(unstarted.data, False)
    console.upgrade({})
    assert "turned off" in console.reaches("refused").detail
    assert len(server.of_type(wire.Hello)) == 1
    assert not (unstarted.data / "versions").exists()


def test_a_machine_decides_whether_it_takes_upgrades(tmp_path, monkeypatch):
    def obstacle(server="https://console.example.com", **fields):
        return consent.obstacle(tmp_path, wire.Enrolment(server=server, token="t", **fields))

    monkeypatch.setattr(consent, "CONTAINER_FILES", [tmp_path / ".dockerenv"])
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert obstacle() == obstacle("http://127.0.0.1:8000") == ""
    assert "without TLS" in obstacle("http://console.example.com")
    (tmp_path / ".dockerenv").touch()
    assert "container" in obstacle()
    consent.remember(tmp_path, True)
    consent.remember(tmp_path, None)
    assert obstacle() == ""
    assert "with the server" in obstacle(local=True)


def test_no_grant_opens_the_daemons_code_or_its_upgrade_to_agents(tmp_path):
    policy, code = Policy(tmp_path, [], Settings()), tmp_path / "versions/a/daemon/bridge.py"
    assert policy.is_sealed(code)
    assert not policy.is_sealed(code, program=True)
    for name in (record.FILE, consent.FILE, supervising.SPOOL_COPY):
        assert policy.is_sealed(tmp_path / name, program=True)


def test_a_package_has_every_file_and_names_every_library():
    files = packages.sources()
    listing = ["git", "ls-files", "-co", "--exclude-standard", "daemon"]
    assert set(files) == set(subprocess.check_output(listing, cwd=ROOT, text=True).split())
    statement = rb"^\s*(?:import (\w+)[\w.]*$|from (\w+)[\w.]* import )"
    found = re.findall(statement, b"\n".join(files.values()), re.MULTILINE)
    modules = {(a or b).decode() for a, b in found} - {"daemon", *sys.stdlib_module_names}
    owners = metadata.packages_distributions()
    needed = {owners[module][0].lower().replace("_", "-") for module in modules}
    assert needed - {"referencing"} == set(packages.LIBRARIES)  # jsonschema brings that one.
