"""What a webhook means. A poll writes what it finds in the same form, so this reads both."""

from contextlib import suppress
from hashlib import sha256
from typing import Any

from platforms.contract import ChatChanged, Event, Gone, Moved, Reshuffled, Said
from platforms.github import happenings, messages, shapes
from platforms.github.calls import Refused
from platforms.github.client import Client
from platforms.github.shapes import Json

PULL_ACTIONS = {
    "opened": "opened",
    "synchronize": "updated",
    "reopened": "reopened",
    "ready_for_review": "ready",
    "closed": "closed",
}
# The events that concern us, with their actions. None stands for all.
WANTED: dict[str, tuple[str, ...] | None] = {
    "issues": ("opened", "labeled"),
    "issue_comment": ("created",),
    "pull_request": (*PULL_ACTIONS, "labeled"),
    "pull_request_review": ("submitted",),
    "pull_request_review_comment": ("created",),
    "release": ("published",),
    "push": None,
    "check_run": ("completed", "rerequested"),
    "check_suite": ("rerequested",),  # It comes unasked to an app that may write checks.
    "status": None,
    "member": None,
    "membership": None,
    "organization": ("member_added", "member_removed"),
    "team": None,
    "repository": None,
    "installation": None,
    "installation_repositories": None,
}
FAILURES = ("failure", "error", "timed_out", "startup_failure")
VERDICTS = ("approved", "changes_requested", "commented")
MAX_SUMMARY_CHARS = 4000


def is_wanted(name: str, action: object) -> bool:
    return name in WANTED and action in (WANTED[name] or (action,))


def read(client: Client, payload: Json) -> list[Event]:
    name, body = payload["event"], payload["body"]
    if not is_wanted(name, body.get("action")):
        return []
    found: list[Event] = getattr(Reader(client, body), name)()
    return found


class Reader:
    """Has a method for each name in `WANTED`."""

    def __init__(self, client: Client, body: Json) -> None:
        self.client, self.body, self.action = client, body, body.get("action", "")
        self.chat = str((body.get("repository") or {}).get("id", ""))

    def act(self, moment: Any, kind: str, *identity: object) -> dict[str, Any]:
        digest = sha256(repr(identity).encode()).hexdigest()[:32]
        return {
            "chat": self.chat,
            "key": f"{self.chat}:{kind}:{digest}",
            "actor": shapes.person(self.body.get("sender")),
            "at": shapes.seconds(moment),
        }

    def heard(self, said: Said, *, always: bool = True) -> list[Event]:
        is_meant = always or said.mentions_bot or said.mentions_others
        return [said] if is_meant and said.sender.name != self.client.login else []

    def opening(self, subject: Json) -> list[Event]:
        return self.heard(messages.opening(self.chat, self.client.slug, subject))

    def labelled(self, found: Json, subject: happenings.Issue) -> list[Event]:
        if not (label := (self.body.get("label") or {}).get("name")):
            return []
        moment = shapes.seconds(found["updated_at"])
        act = self.act(moment, "label", subject.number, label, moment)
        return [happenings.Labelled(**act, subject=subject, label=label)]

    def issues(self) -> list[Event]:
        found = self.body["issue"]
        if self.action == "labeled":
            return self.labelled(found, shapes.issue(found))
        act = self.act(found["created_at"], "issue", found["number"])
        return [happenings.IssueOpened(**act, issue=shapes.issue(found)), *self.opening(found)]

    def pull_request(self) -> list[Event]:
        found = self.body["pull_request"]
        pull = shapes.pull(found)
        if self.action == "labeled":
            return self.labelled(found, pull)
        is_merged = self.action == "closed" and found.get("merged_at")
        action: Any = "merged" if is_merged else PULL_ACTIONS[self.action]
        moment = shapes.seconds(found["created_at" if action == "opened" else "updated_at"])
        which = {"opened": "", "merged": "", "updated": pull.head}.get(action, moment)
        act = self.act(moment, action, pull.number, which)
        change = happenings.PullChanged(**act, action=action, pull=pull)
        return [change, *(self.opening(found) if action == "opened" else [])]

    def issue_comment(self) -> list[Event]:
        written = self.body["comment"]
        # By the id too, since we may not have heard of the app's new name yet.
        app = str((written.get("performed_via_github_app") or {}).get("id"))
        if self.is_own_app(app) and shapes.person(written.get("user")).is_bot:
            return []
        return self.heard(messages.comment(self.chat, self.client.slug, written))

    def pull_request_review_comment(self) -> list[Event]:
        """Or each remark of a review would wake the agent, besides the review itself."""
        said = messages.inline(self.chat, self.client.slug, self.body["comment"])
        return self.heard(said, always=bool(self.body["comment"].get("in_reply_to_id")))

    def pull_request_review(self) -> list[Event]:
        review, pull = self.body["review"], shapes.pull(self.body["pull_request"])
        if (verdict := review["state"].lower()) not in VERDICTS:
            return []
        act, text = self.act(review["submitted_at"], "review", review["id"]), review["body"] or ""
        said = messages.verdict(self.chat, self.client.slug, pull.number, review)
        reviewed = happenings.Reviewed(
            **act, pull=pull, review=review["id"], verdict=verdict, body=text
        )
        return [reviewed, *self.heard(said, always=False)]

    def release(self) -> list[Event]:
        found = self.body["release"]
        released = happenings.Released(
            **self.act(found["published_at"], "release", found["id"]),
            **shapes.release(found),
        )
        return [released]

    def push(self) -> list[Event]:
        ref, before, after = self.body["ref"], self.body["before"], self.body["after"]
        if not ref.startswith("refs/heads/") or not after.strip("0"):
            return []
        act = self.act(self.body["repository"].get("pushed_at"), "push", ref, before, after)
        branch = ref.removeprefix("refs/heads/")
        return [happenings.Pushed(**act, branch=branch, before=before, after=after)]

    def is_own_app(self, app: str) -> bool:
        return bool((bot := self.client.settings.bot) and bot.id == app)

    def check_run(self) -> list[Event]:
        run = self.body["check_run"]
        is_own = self.is_own_app(str((run.get("app") or {}).get("id")))
        if self.action == "rerequested" and is_own:
            # Nothing but the delivery tells one click from the next.
            act = self.act(self.client.now(), "rerun", run["id"], self.body.get("delivery"))
            return [happenings.RerunAsked(**act, check_run=run["id"], head=run["head_sha"])]
        if is_own or self.action != "completed" or run["conclusion"] not in FAILURES:
            return []
        output = run.get("output") or {}
        summary = "\n\n".join(filter(None, (output.get("title"), output.get("summary"))))
        act = self.act(run["completed_at"], "check", run["id"])
        return self.failed(act, run["head_sha"], run["name"], summary, run.get("html_url"))

    def check_suite(self) -> list[Event]:
        suite = self.body["check_suite"]
        act = self.act(self.client.now(), "rerun", suite["id"], self.body.get("delivery"))
        asked = happenings.RerunAsked(**act, check_run=0, head=suite["head_sha"])
        return [asked] if self.is_own_app(str(suite["app"]["id"])) else []

    def status(self) -> list[Event]:
        found = self.body
        if found["state"] not in FAILURES:
            return []
        act, url = self.act(found["created_at"], "status", found["id"]), found.get("target_url")
        return self.failed(act, found["sha"], found["context"], found.get("description") or "", url)

    def failed(self, act: Json, head: str, name: str, summary: str, url: str | None) -> list[Event]:
        """The event's own branch may be a fork's, which an outsider can name like one of ours."""
        branches = []
        with suppress(Gone, Refused):
            branches = self.client.call(self.chat, "GET", f"/commits/{head}/branches-where-head")
        failure = happenings.CheckFailed(
            **act,
            head=head,
            branches=tuple(branch["name"] for branch in branches),
            name=name,
            summary=summary[:MAX_SUMMARY_CHARS],
            url=url or "",
        )
        return [failure]

    def moved(self, user: Json | None) -> list[Event]:
        return [Moved(self.chat or None, shapes.person(user).id, self.action.endswith("added"))]

    def member(self) -> list[Event]:
        return self.membership() if self.action == "edited" else self.moved(self.body.get("member"))

    def membership(self) -> list[Event]:
        """Not as a leaving: who comes back has no right to a public repository's private past."""
        return [Reshuffled(shapes.person(self.body.get("member")).id)]

    def organization(self) -> list[Event]:
        return self.moved(self.body["membership"].get("user"))

    def team(self) -> list[Event]:
        return [Reshuffled()]

    def repository(self) -> list[Event]:
        self.client.forget_names()
        return [ChatChanged(self.chat)]

    def installation(self) -> list[Event]:
        """It need not name every repository that it affects."""
        lists = ("repositories", "repositories_added", "repositories_removed")
        named = {str(found["id"]) for key in lists for found in self.body.get(key) or ()}
        before, installation = set(self.client.homes), self.body["installation"]["id"]
        self.client.tokens.pop(installation, None)
        self.client.repositories()
        if self.action == "unsuspend":  # Another call may have listed them since.
            named |= {chat for chat, home in self.client.homes.items() if home[0] == installation}
        return [ChatChanged(chat) for chat in sorted(named | (before ^ set(self.client.homes)))]

    installation_repositories = installation
