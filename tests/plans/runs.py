"""Plans in which each feature is a group of its own, and a repository to run them in."""

import subprocess
import time
from dataclasses import dataclass

from tests.product import PATIENCE


@dataclass
class Feature:
    work: str = "Do it."
    test: str = "true"
    gate: str = "test -d ."
    needs: str = "None"
    phase: int = 1


def plan_of(*features):
    """Its files, and sizes of target files that leave no room for two features in a group."""
    files, order = {}, {}
    for n, feature in enumerate(features, 1):
        order.setdefault(feature.phase, []).append(f"- F0{n}\n")
        files[f"features/0{n}-part.md"] = (
            f"# Part {n}\n\n## Goal\n\nPart {n}.\n\n## Acceptance Criteria\n\n"
            f"- [ ] `$ {feature.gate}`\n"
        )
        files[f"stories/0{n}/01-story.md"] = f"# Story\n\n## Dependencies\n\n- {feature.needs}\n"
        files[f"tasks/0{n}/01/01-task.md"] = (
            f"# Task\n\n## Target Files\n\n- `large-{n}.txt`\n\n## Changes\n\n{feature.work}\n\n"
            f"## Verification\n\n- [ ] `$ {feature.test}`\n"
        )
    phases = "\n".join(f"### Phase {n}\n\n{''.join(lines)}" for n, lines in order.items())
    files["README.md"] = f"# Parts\n\n## Goal\n\nAll parts.\n\n## Execution Order\n\n{phases}"
    return files, {f"large-{n}.txt": 300_000 for n in range(1, len(features) + 1)}


class Host:
    """A bare repository, and a person's clone of it."""

    def __init__(self, folder):
        self.url, self.clone = str(folder / "host.git"), folder / "person"
        self.clone.mkdir()
        self.git("init", "--bare", "-b", "main", self.url)
        self.git("clone", self.url, ".")
        self.push("main", {"shared.txt": "start\n", ".gitignore": "ignored\n"})

    def git(self, *arguments, check=True):
        env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.clone.parent)}
        who = ("-c", "user.name=Person", "-c", "user.email=person@example.com")
        command = ["git", *who, *arguments]
        done = subprocess.run(command, cwd=self.clone, env=env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def push(self, branch, files):
        for name, text in files.items():
            (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            (self.clone / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "-m", "By a person")
        self.git("push", "origin", f"HEAD:refs/heads/{branch}")

    def read(self, branch, name):
        return self.git("--git-dir", self.url, "show", f"{branch}:{name}", check=False)


class Followed:
    """A run as a terminal follows it."""

    def __init__(self, api, host, *features, agent="", **settings):
        """With an `agent`, the plan of that name is there already."""
        self.api, self.host = api, host
        self.agent = agent or api.agent(repository=host.url)
        if features:
            files, sizes = plan_of(*features)
            api.post("plans", name=self.agent, files=files, sizes=sizes)
        self.now = api.post(f"plans/{self.agent}/runs", agent=self.agent, **settings)
        self.route, self.branch = f"plan-runs/{self.now['id']}", self.now["branch"]
        self.decide()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        self.now = self.api.get(self.route)
        while not condition(self.now):
            assert time.monotonic() < deadline, self.now
            self.now = self.api.get(f"{self.route}?after={self.now['version']}&wait=5")
        return self.now

    def halts(self, state, cause=""):
        run = self.until(lambda run: run["state"] != "running")
        assert (run["state"], run["cause"]) == (state, cause), (run["detail"], run["groups"])
        return run

    def decide(self, decision="allow_once"):
        self.api.post(f"approvals/{self.now['card']['id']}/decision", decision=decision)

    def do(self, verb, **body):
        self.now = self.api.post(f"{self.route}/{verb}", **body)

    def said(self, number):
        """What the group's agent was told, message by message."""
        session = self.now["groups"][number - 1]["session"]
        events = self.api.get(f"sessions/{session}/events")["items"]
        return [event["text"] for event in events if event["kind"] == "message"]

    def read(self, name):
        return self.host.read(self.branch, name)
