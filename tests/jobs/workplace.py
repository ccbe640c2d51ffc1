"""The real server and daemon with fake platforms, for running a template end to end.

with open_workplace(folder, "slack", "github") as work:
    chat, channel = work.add_place("slack", "dev", "private")
    work.apply("generalist", channel=channel, repository=work.add_repository("shop")[1])
    turn = work.script("generalist", "!run git status", tool("push"), "!say Done.")
    work.fakes["slack"].say(chat, work.me["slack"], "@app generalist, do it")
    status, pushed, _ = turn.results()  # Fails if a card appears.
"""

import itertools
import json
import sys
from contextlib import ExitStack, contextmanager

import httpx

from tests.fakes.chat import start_fake
from tests.fakes.mcp_server import McpServer
from tests.fakes.mcp_server import tool as mcp_tool
from tests.product import FAKE_AGENT, PATIENCE, Server, until

RUNTIME = "scripted"
CLAUDES_COMMIT = "git add -A && git commit -m \"$(cat <<'EOF'\nRound once\n\nIt's a cent.\nEOF\n)\""


def tool(name, /, **arguments):
    return f"!tool {name} {json.dumps(arguments)}"


@contextmanager
def open_workplace(folder, *platforms, runtimes=(RUNTIME,)):
    """Each of the `runtimes` is the scripted agent under another name."""
    server = Server(folder, AGENTCONSOLE_ALLOWED_NETWORKS="127.0.0.1")
    command = json.dumps([sys.executable, "-S", str(FAKE_AGENT.with_name("scripted.py"))])
    with (server.data / "daemon" / "runtimes.toml").open("a") as file:
        for name in runtimes:
            file.write(f'[{name}]\ncommand = {command}\nreadable = ["{FAKE_AGENT.parent}"]\n')
            file.write(f'env = {{ SCRIPTS = "{folder}/scripts", RUNTIME = "{name}" }}\n')
            file.write('asking_mode = "ask"\n')
    with ExitStack() as stack:
        fakes = {platform: start_fake(platform) for platform in platforms}
        for closing in (*fakes.values(), server):
            stack.callback(closing.close)
        work = Workplace(server.start(), fakes, stack)
        until(lambda: set(runtimes) <= set(work.owner.get("machines/local")["runtimes"]))
        yield work
    assert [fake.violations for fake in fakes.values() if fake.violations] == []
    assert "Traceback" not in server.log.read_text(), server.log.read_text()


class Workplace:
    """Each connection is named after its platform. `me` is the owner's linked account on each."""

    def __init__(self, server, fakes, stack):
        self.server, self.fakes, self.stack = server, fakes, stack
        self.owner, self.numbers = server.client(), itertools.count(1000)
        self.me = {platform: fake.add_person("owner") for platform, fake in fakes.items()}
        for platform in fakes:
            self.connect(platform)
            self.link(platform, self.me[platform], self.owner, "owner@example.com")

    def connect(self, platform):
        fake, route = self.fakes[platform], f"connections/{platform}"
        given = {"platform": platform, "name": platform, "base_url": fake.url}
        if platform == "github":
            fake.take_requests()
            given["events"] = "webhook"
        self.owner.post("connections", **given, credentials=fake.credentials)
        fake.send_webhooks_to(self.owner.get(route)["webhook_url"])
        until(lambda: self.owner.get(route)["health"] == "connected", "the connection")

    def link(self, platform, person, api, email):
        fake = self.fakes[platform]
        if platform not in ("github", "linear"):
            fake.say(fake.dm(person), person, api.post("link-codes")["code"])
            self.wait_for(platform, fake.dm(person), "now linked")
            return
        with httpx.Client(base_url=self.server.url, timeout=PATIENCE, trust_env=False) as browser:
            browser.cookies.update(dict([self.server.sign_in(email).split("=")]))
            browser.get("/o/default/profile", follow_redirects=True)
            form = {"csrfmiddlewaretoken": browser.cookies["agentconsole_csrf"]}
            leaving = browser.post(f"/o/default/connections/{platform}/link", data=form)
            browser.get(fake.authorize(leaving.headers["Refresh"].partition("url=")[2], person))

    def add_member(self, name, platform):
        """Returns their linked account there."""
        email, person = f"{name}@example.com", self.fakes[platform].add_person(name)
        self.link(platform, person, self.server.client(email, "member"), email)
        return person

    def add_place(self, platform, name, kind, *people):
        """With the owner in it. Returns the fake's id for it, and its name in the console."""
        chat = self.fakes[platform].add_chat(name, kind, self.me[platform], *people)
        self.owner.post(f"connections/{platform}/test")

        def find():
            return [p for p in self.owner.get("places")["items"] if p["remote_id"] == chat]

        return chat, until(find, "the place")[0]["name"]

    def add_repository(self, name, files=None, kind="private"):
        """On GitHub, and registered. Returns the fake's id for it, and its name in the console."""
        fake, (chat, _) = self.fakes["github"], self.add_place("github", name, kind)
        fake.push(chat, self.me["github"], files or {"README.md": f"# {name}\n"})
        given = {"url": fake.clone_url(chat), "credential_kind": "github_app"}
        return chat, self.owner.post("repositories", **given)["name"]

    def add_mcp_server(self, name, reading, writing):
        fake = McpServer()
        self.stack.callback(fake.close)
        fake.tools = [mcp_tool(one, read_only=one in reading) for one in (*reading, *writing)]
        self.owner.post("mcp-servers", name=name, url=fake.url)
        self.owner.post(f"mcp-servers/{name}/test")
        return fake

    def apply(self, template, **inputs):
        return self.owner.post(f"templates/{template}/apply", inputs={"runtime": RUNTIME} | inputs)

    def script(self, agent, *commands):
        """What that agent does in its next turn that has no script yet."""
        path = self.server.folder / "scripts" / agent / f"{next(self.numbers)}.todo"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(commands))
        return Scripted(self, path.with_suffix(".done"))

    def cards(self):
        return self.owner.get("approvals?state=pending")["items"]

    def deny_card(self):
        """Waits for one, and returns its title."""
        [card] = until(self.cards, "a card")
        self.owner.post(f"approvals/{card['id']}/decision", decision="deny")
        return card["title"]

    def wait_for(self, platform, chat, words):
        """The last of the bot's messages with those words."""
        fake = self.fakes[platform]
        return until(lambda: [m for m in fake.messages(chat) if words in m.text], f"“{words}”")[-1]


class Scripted:
    def __init__(self, work, path):
        self.work, self.path = work, path

    def record(self):
        """A card holds the turn until someone decides, so none can come and go unseen."""

        def has_ended():
            assert self.work.cards() == []
            return self.path.exists()

        until(has_ended, "the end of the script")
        return json.loads(self.path.read_text())

    def results(self):
        """What each command gave, as `acp_agent` would say it."""
        return self.record()["results"]

    @property
    def prompt(self):
        return self.record()["prompt"]
