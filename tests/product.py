"""The real product as separate processes, with a built environment and a HOME of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests import size

FAKE_AGENT = Path(__file__).parent / "fakes" / "acp_agent.py"
COMMAND = [sys.executable, "-P", "-m", "agentconsole"]
PATIENCE = 60


def until(condition, what="the condition"):
    """Polls for what no event announces, such as a process being gone."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.02)
    return result


def environment(folder):
    """Only system programs are on PATH, so the product can find nobody's own coding client."""
    tools = folder / "bin"
    if not tools.exists():
        (folder / "home").mkdir(parents=True, exist_ok=True)
        tools.mkdir()
        names = "sh git cat echo env sleep touch tr ls uname getconf uptime sed df awk wc ssh"
        for name in names.split():
            for place in ("/usr/bin", "/bin", "/usr/local/bin", "/opt/homebrew/bin"):
                if Path(place, name).exists():
                    (tools / name).symlink_to(Path(place, name))
                    break
    return {"PATH": str(tools), "HOME": str(folder / "home"), "LANG": "C.UTF-8"}


def declare_fake_runtime(daemon_folder):
    daemon_folder.mkdir(parents=True, exist_ok=True)
    command = json.dumps([sys.executable, "-S", str(FAKE_AGENT)])
    (daemon_folder / "runtimes.toml").write_text(f"[fake]\ncommand = {command}\n")


def grant(daemon_folder, *writable):
    """The sandbox stays on, and the data folder hidden even where it lies within these."""
    (daemon_folder / "isolation.toml").write_text(f"writable = {json.dumps(writable, default=str)}")


def daemon_process(daemon_folder):
    """The daemon that runs on this folder, if one does."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((daemon_folder / "daemon.lock").read_text()))
        if str(daemon_folder) in process.cmdline():
            return process
    return None


class Server:
    def __init__(self, folder, command=COMMAND, **variables):
        self.folder, self.command = folder, command
        self.data = folder / "data"
        self.env = environment(folder) | {"AGENTCONSOLE_EMBEDDING_MODEL": "none"} | variables
        if "DATABASE_URL" not in variables:  # An empty one asks for SQLite.
            self.env = size.variables() | self.env
        self.log = folder / "server.log"
        self.port = 0
        self.process = None
        declare_fake_runtime(self.data / "daemon")
        # Tests signal to their agents through files.
        grant(self.data / "daemon", folder)

    def start(self):
        """Returns once the server has said that it runs; a restart keeps the port."""
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.command, "serve", "--data", self.data, "--port", str(self.port)],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.banner = self.process.stdout.read1().decode()
        assert "running at" in self.banner, self.log.read_text()
        enrolment = json.loads((self.data / "daemon" / "enrolment.json").read_text())
        self.url = enrolment["server"]
        self.port = int(self.url.rpartition(":")[2])
        return self

    @property
    def owner_link(self):
        return re.search(r"http\S+/link/\S+", self.banner)[0]

    @property
    def pid(self):
        return self.process.pid

    @property
    def daemon(self):
        return daemon_process(self.data / "daemon")

    def kill(self):
        self.end(signal.SIGKILL)

    def end(self, how):
        self.process.send_signal(how)
        self.farewell = self.process.communicate(timeout=PATIENCE)[0].decode()
        return self.process.returncode

    def close(self):
        if self.process and self.process.poll() is None:
            self.end(signal.SIGINT)
        if daemon := self.daemon:
            daemon.terminate()

    def run(self, *arguments, stdin=None, **variables):
        env = self.env | {"AGENTCONSOLE_DATA": str(self.data)} | variables
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            env=env,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def add_user(self, email, *flags):
        done = self.run("add-user", email, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()[-1]

    def sign_in(self, email="owner@example.com"):
        """Follows a sign-in link as a browser would, and returns the Cookie header."""
        path = httpx.URL(self.add_user(email)).path
        with httpx.Client(base_url=self.url, trust_env=False) as browser:
            token = browser.get(path).cookies["agentconsole_csrf"]
            cookies = browser.post(path, data={"csrfmiddlewaretoken": token}).cookies
        return f"agentconsole_session={cookies['agentconsole_session']}"

    def client(self, email="owner@example.com", role="owner"):
        return Api(self.url, self.add_user(email, "--role", role, "--token"))


class Api:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.http = httpx.Client(
            base_url=f"{url}/api/v1/orgs/default/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=PATIENCE,
            trust_env=False,
        )

    def call(self, method, route, **body):
        response = self.http.request(method, route, json=body or None)
        assert response.is_success, f"{method} {route}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def get(self, route):
        return self.call("GET", route)

    def post(self, route, /, **body):
        return self.call("POST", route, **body)

    def agent(self, **fields):
        name = f"agent-{os.urandom(3).hex()}"
        defaults = {"name": name, "runtime": "fake", "machine": "local"}
        return self.post("agents", **defaults | fields)["name"]

    def start(self, agent, text, **more):
        return Watched(self, self.post("sessions", agent=agent, text=text, **more)["id"])


class Watched:
    """A session as a script follows it, by long polling."""

    def __init__(self, api, session_id):
        self.api, self.id, self.route = api, session_id, f"sessions/{session_id}"
        self.events, self.read = [], 0

    def next(self, kind, **fields):
        """The next event of that kind, with those fields."""
        deadline = time.monotonic() + PATIENCE
        while True:
            while self.read < len(self.events):
                event = self.events[self.read]
                self.read += 1
                if event["kind"] == kind and fields.items() <= event.items():
                    return event
                is_surprise = event["kind"] == "turn_end" and event["outcome"] == "failed"
                assert not is_surprise, event
            assert time.monotonic() < deadline, f"No {kind} {fields} in {self.events}"
            self.events += self.api.get(f"{self.route}/events?after={self.read}&wait=5")["items"]

    def answer(self, outcome="done"):
        end = self.next("turn_end")
        assert end["outcome"] == outcome, end
        return self.text(end["turn"])

    def text(self, turn):
        return "".join(e["text"] for e in self.events if (e["kind"], e["turn"]) == ("text", turn))

    def send(self, text, **more):
        self.api.post(f"{self.route}/messages", text=text, **more)
        return self

    def decide(self, decision, **more):
        approval = self.next("approval", state="pending")
        self.api.post(f"approvals/{approval['id']}/decision", decision=decision, **more)
        return approval

    @property
    def state(self):
        return self.api.get(self.route)["state"]
