"""The product at either size, with two more daemons, and every way in which the run harms it."""

import json
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.product import FAKE_AGENT, PATIENCE, Server, environment, grant, until
from tests.proof.faults.plan import AGENTS
from tests.proof.faults.relay import Relay

AGENT = Path(__file__).with_name("agent.py")
VARIABLES = {"AGENTCONSOLE_ALLOWED_NETWORKS": "127.0.0.1"}


def declare_runtime(daemon_folder, journal):
    daemon_folder.mkdir(parents=True, exist_ok=True)
    # The sandbox shows the paths that a command names.
    command = json.dumps([sys.executable, "-S", str(AGENT), str(FAKE_AGENT), str(journal)])
    (daemon_folder / "runtimes.toml").write_text(f"[fake]\ncommand = {command}\n")
    grant(daemon_folder, journal.parent)


class Daemon:
    def __init__(self, folder, journal, url, token):
        self.folder, self.log = folder, folder / "daemon.log"
        self.flags = ["--data", folder / "data", "--server", url, "--token", token]
        declare_runtime(folder / "data", journal)
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "daemon", *self.flags],
                env=environment(self.folder),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def crash(self):
        self.process.kill()
        self.process.wait()
        self.start()

    def close(self):
        self.process.terminate()
        self.process.wait(PATIENCE)


class Installation:
    """Each size has `start`, `query`, and `faults`: functions by name, which take a choice."""

    def __init__(self, folder, slack, exits):
        self.folder, self.slack, self.exits = folder, slack, exits
        self.journal = folder / "agent" / "journal"
        self.journal.parent.mkdir(parents=True)
        self.journal.touch()
        self.faults = {
            "kill a daemon": self.kill_daemon,
            "cut the sockets": lambda _: self.relay.cut(),
            "cut Slack's socket": lambda _: slack.cut(),
        }
        self.start()
        self.api = self.server.client()
        self.relay = Relay(self.server.port)
        exits.callback(self.relay.close)
        self.daemons = {name: self.add_daemon(name) for name in ("one", "two")}
        self.cut_off = set()  # The turns that a daemon held when it was killed.

    def add_daemon(self, name):
        token = self.api.post("machines", name=name, max_turns=8)["token"]
        daemon = Daemon(self.folder / name, self.journal, self.relay.url, token)
        self.exits.callback(daemon.close)
        return daemon

    def add_agents(self, far):
        api = self.api
        until(lambda: all("fake" in m["runtimes"] for m in api.get("machines")["items"]), "daemons")
        api.post("mcp-servers", name="far", url=far.url)
        api.post("mcp-servers/far/test")
        for name, place in zip(AGENTS, self.places(), strict=True):
            api.post("agents", name=name, runtime="fake", max_turns=8, **place)
            api.call("PUT", f"agents/{name}/mcp-servers/far", tools={"change": "ask"})

    def kill_daemon(self, choice):
        name = self.busiest(sorted(self.daemons), choice)
        self.kill_machine(name, self.daemons[name].crash)

    def busiest(self, names, choice):
        """To kill an idle daemon proves little, so this waits a moment for one at work."""
        deadline = time.monotonic() + 3
        while True:
            busy = [name for name in names if self.turns_on(name, "t.state = 'running'")]
            if busy or time.monotonic() > deadline:
                return (busy or names)[choice % len(busy or names)]
            time.sleep(0.05)

    def kill_machine(self, name, kill):
        earlier = self.turns_on(name, "outcome = 'interrupted'")
        kill()
        now = self.turns_on(name, "(outcome = 'interrupted' OR t.state != 'ended')")
        self.cut_off |= now - earlier

    def turns_on(self, name, condition):
        joined = "agent_sessions_turn t JOIN agents_machine m ON m.id = t.machine_id"
        sql = f"SELECT session_id, number FROM {joined} WHERE m.name = '{name}' AND {condition}"
        return set(self.query(sql))

    def tracebacks(self):
        logs = {p.relative_to(self.folder): p.read_text() for p in self.folder.rglob("*.log")}
        return [
            f"({name}) {found}"
            for name, text in logs.items()
            for found in re.findall(r"Traceback .*\n(?: .*\n)*.*", text)
        ]


class Default(Installation):
    """One process is the server and the worker, so to kill one is to kill both."""

    def start(self):
        self.server = Server(self.folder, **VARIABLES)
        declare_runtime(self.server.data / "daemon", self.journal)
        self.exits.callback(self.server.close)
        self.server.start()
        self.faults["kill the server and its worker"] = self.kill_server
        self.faults["kill the local daemon"] = self.kill_local_daemon

    def places(self):
        return [{"machine": "local"}, {"machine": "one"}]

    def kill_server(self, _):
        self.server.kill()
        self.server.start()

    def kill_local_daemon(self, choice):
        daemon = until(lambda: self.server.daemon, "the local daemon")
        self.kill_machine(self.busiest(["local"], choice), daemon.kill)

    def query(self, sql):
        address = f"file:{self.server.data / 'db.sqlite3'}?mode=ro"
        with closing(sqlite3.connect(address, uri=True, timeout=PATIENCE)) as database:
            return database.execute(sql).fetchall()


SIZES = {"default": Default}
