"""The product at either size, with two more daemons, and every way in which the run harms it."""

import json
import re
import sqlite3
import sys
import threading
import time
from pathlib import Path

from tests.cluster import Cluster, Daemon
from tests.product import FAKE_AGENT, PATIENCE, Server, grant, until
from tests.proof.faults.plan import AGENTS
from tests.services.balancer import Balancer

AGENT = Path(__file__).with_name("agent.py")
VARIABLES = {"AGENTCONSOLE_ALLOWED_NETWORKS": "127.0.0.1"}


def declare_runtime(daemon_folder, journal):
    daemon_folder.mkdir(parents=True, exist_ok=True)
    # The sandbox shows the paths that a command names.
    command = json.dumps([sys.executable, "-S", str(AGENT), str(FAKE_AGENT), str(journal)])
    (daemon_folder / "runtimes.toml").write_text(f"[fake]\ncommand = {command}\n")
    grant(daemon_folder, journal.parent)


class Installation:
    """Each size has a `start`, which adds to `faults`: functions by name, given a choice."""

    def __init__(self, folder, slack, exits):
        self.folder, self.slack, self.exits = folder, slack, exits
        self.journal = folder / "agent" / "journal"
        self.journal.parent.mkdir(parents=True)
        self.journal.touch()
        self.faults = {
            "kill a daemon": self.kill_daemon,
            "cut the sockets": lambda _: self.balancer.cut(),
            "cut Slack's socket": lambda _: slack.cut(),
        }
        self.start()
        self.api = self.server.client()
        self.url, self.reading = self.balancer.url, threading.Lock()
        exits.callback(self.database.close)
        self.daemons = {name: self.add_daemon(name) for name in ("one", "two")}
        self.cut_off = set()  # The turns that a daemon held when it was killed.

    def add_daemon(self, name):
        token = self.api.post("machines", name=name, pool="both", max_turns=8)["token"]
        daemon = Daemon(self.folder / name, self.url, token)
        declare_runtime(daemon.data / "daemon", self.journal)
        self.exits.callback(daemon.close)
        return daemon.start()

    def query(self, sql):
        with self.reading:
            return self.database.execute(sql).fetchall()

    def add_agents(self, far):
        api = self.api
        ready = "SELECT 1 FROM agents_machine WHERE CAST(status AS TEXT) LIKE '%\"fake\"%'"
        until(lambda: len(self.query(ready)) == len({*self.daemons, self.own_machine}), "daemons")
        places = [{"machine": self.own_machine}, {"pool": "both"}]
        api.post("mcp-servers", name="far", url=far.url)
        api.post("mcp-servers/far/test")
        for name, place in zip(AGENTS, places, strict=True):
            api.post("agents", name=name, runtime="fake", max_turns=8, **place)
            api.call("PUT", f"agents/{name}/mcp-servers/far", tools={"change": "ask"})

    def kill_daemon(self, choice):
        name = self.busiest(sorted(self.daemons), choice)
        self.kill_machine(name, lambda: crash(self.daemons[name]))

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
            for found in re.findall(r"Traceback .*(?:\n .*)*", text)
            # On a starved machine a writer gives up waiting for its turn, and is tried again.
            if "database is locked" not in found
        ]


class Single(Installation):
    """One process is the server and the worker, so to kill one is to kill both."""

    def start(self):
        self.server = Server(self.folder, DATABASE_URL="", **VARIABLES)
        declare_runtime(self.server.data / "daemon", self.journal)
        self.exits.callback(self.server.close)
        self.balancer, self.own_machine = Balancer([self.server.start().port]), "local"
        self.exits.callback(self.balancer.close)
        address = f"file:{self.server.data / 'db.sqlite3'}?mode=ro"
        self.database = sqlite3.connect(address, PATIENCE, uri=True, check_same_thread=False)
        self.faults["kill the server and its worker"] = lambda _: crash(self.server)
        self.faults["kill the local daemon"] = self.kill_local_daemon

    def kill_local_daemon(self, choice):
        daemon = until(lambda: self.server.daemon, "the local daemon")
        self.kill_machine(self.busiest(["local"], choice), daemon.kill)


class Scaled(Installation):
    def start(self):
        import psycopg

        cluster = Cluster(self.folder, servers=2, workers=2, **VARIABLES)
        self.exits.callback(cluster.close)
        self.server, self.balancer = cluster.start().servers[0], cluster.balancer
        self.own_machine = "one"
        self.database = psycopg.connect(cluster.database_url, autocommit=True)
        self.faults["kill a server"] = lambda choice: crash(cluster.servers[choice % 2])
        self.faults["kill a worker"] = lambda choice: crash(cluster.workers[choice % 2])
        self.faults["kill Redis"] = lambda choice: crash(cluster.redis, seconds=choice % 4)


def crash(process, seconds=0):
    process.kill()
    time.sleep(seconds)
    process.start()


SIZES = {"single": Single, "scaled": Scaled}
