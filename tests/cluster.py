"""The product scaled out: servers and workers on one PostgreSQL and Redis, behind one address.

Each of `servers`, `workers`, `redis` and the daemons has `kill()` and `start()`.
"""

import re
import secrets
import signal
import subprocess

from tests.product import COMMAND, Api, Server, until
from tests.services import postgres
from tests.services.balancer import Balancer
from tests.services.redis import Redis


class Node(Server):
    """One process, with a data folder and a log of its own."""

    def __init__(self, folder, *arguments, **variables):
        super().__init__(folder, **variables)
        self.arguments = arguments

    def launch(self):
        port = ["--port", str(self.port)] if self.arguments[0] == "serve" else []
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*COMMAND, *self.arguments, "--data", self.data, *port],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        return self

    def ready(self):
        self.banner = self.process.stdout.read1().decode()
        assert "is running" in self.banner, self.log.read_text()
        if self.arguments[0] == "serve":
            self.url = re.findall(r"(?:running at|Listening on) (\S+)", self.banner)[-1]
            self.port = int(self.url.rpartition(":")[2])
        return self

    def start(self):
        return self.launch().ready()


class Daemon(Server):
    """A machine's daemon, with the fake runtime."""

    def __init__(self, folder, url, token):
        super().__init__(folder)
        self.env = {name: self.env[name] for name in ("PATH", "HOME", "LANG")}
        self.flags = ["--data", self.data / "daemon", "--server", url, "--token", token]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "daemon", *self.flags],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def end(self, how):
        self.process.send_signal(how)
        return self.process.wait()


class Cluster:
    def __init__(self, folder, servers=2, workers=1, flags=("--no-worker", "--no-daemon"), **more):
        self.folder, self.daemons = folder, []
        self.database_url = more.pop("DATABASE_URL", None) or postgres.fresh_database()
        self.redis, self.balancer = Redis(), Balancer()
        self.url = self.balancer.url
        self.variables = {
            "DATABASE_URL": self.database_url,
            "REDIS_URL": self.redis.url,
            "AGENTCONSOLE_SECRET_KEY": secrets.token_urlsafe(48),
            "AGENTCONSOLE_PUBLIC_URL": self.url,
        } | more
        (folder / "files").mkdir(parents=True, exist_ok=True)
        self.servers = [self.node(f"server-{n}", "serve", *flags) for n in range(servers)]
        self.workers = [self.node(f"worker-{n}", "worker") for n in range(workers)]

    def node(self, name, *arguments):
        node = Node(self.folder / name, *arguments, **self.variables)
        (node.data / "files").symlink_to(self.folder / "files")
        return node

    @property
    def nodes(self):
        return [*self.servers, *self.workers]

    def start(self):
        self.redis.start()
        for node in [node.launch() for node in self.nodes]:
            node.ready()
        self.balancer.ports = [server.port for server in self.servers]
        return self

    def client(self, email="owner@example.com", role="owner"):
        return Api(self.url, self.servers[0].add_user(email, "--role", role, "--token"))

    def add_machine(self, api, name, url=None):
        """Returns its daemon once it is online. That dials the balancer, unless given a `url`."""
        token = api.post("machines", name=name, max_turns=100)["token"]
        self.daemons.append(daemon := Daemon(self.folder / name, url or self.url, token))
        daemon.start()
        until(lambda: api.get(f"machines/{name}")["runtimes"], f"the machine {name}")
        return daemon

    def query(self, sql, values=None):
        return postgres.query(self.database_url, sql, values)

    def logs(self):
        return "".join(node.log.read_text() for node in self.nodes if node.log.exists())

    def close(self):
        for daemon in self.daemons:
            daemon.close()
        for node in self.nodes:
            if node.process and node.process.poll() is None:
                node.end(signal.SIGKILL)
            node.close()
        self.balancer.close()
        self.redis.close()
