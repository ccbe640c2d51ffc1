"""Streams a group's session. It goes to standard error, so that no agent can print a handoff."""

import sys
import time
from dataclasses import dataclass, field
from typing import Any

from core.client import Console
from core.terminal import ClientError, plain
from plans.terminal.output import agrees, has_terminal, literal, note

WAIT_SECONDS = 1  # Then the run itself is looked at again.


def post_unless_decided(console: Console, route: str, body: dict[str, Any]) -> None:
    """Someone may have answered in the console while the question stood here."""
    try:
        console.call(route, body)
    except ClientError as error:
        if error.status != 409:
            raise


@dataclass
class Watcher:
    console: Console
    read: dict[str, int] = field(default_factory=dict)  # The last event of each session.
    tools: set[str] = field(default_factory=set)
    mid_line: bool = False

    def follow(self, group: dict[str, Any]) -> None:
        """Until something happens after which the run may have moved."""
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            if self._show_next(group, WAIT_SECONDS) & {"notice", "approval", "turn_end"}:
                return

    def catch_up(self, group: dict[str, Any]) -> None:
        while group["session"] and self._show_next(group, 0):
            pass
        self.end_line()

    def end_line(self) -> None:
        if self.mid_line:
            note("")
        self.mid_line = False

    def say(self, text: str) -> None:
        self.end_line()
        note(text)

    def _show_next(self, group: dict[str, Any], wait: int) -> set[str]:
        session = group["session"]
        if session not in self.read:
            self.read[session] = 0
            page = f"{self.console.url}/o/{self.console.org}/sessions/{session}"
            self.say(f"Group {group['number']}, {group['title']}: {page}")
        route = f"sessions/{session}/events?after={self.read[session]}&wait={wait}"
        try:
            events = self.console.call(route)["items"]
        except ClientError as error:
            if error.status != 404:
                raise
            time.sleep(wait)  # It was deleted, as the run will soon say.
            return set()
        for event in events:
            self.read[session] = event["seq"]
            self._show(event)
        return {event["kind"] for event in events}

    def _show(self, event: dict[str, Any]) -> None:
        kind = event["kind"]
        if kind == "text" and event["text"]:
            print(plain(event["text"]), end="", file=sys.stderr, flush=True)
            self.mid_line = not event["text"].endswith("\n")
        elif kind == "notice":
            self.say(event["text"])
        elif kind == "tool" and event.get("title") and event["id"] not in self.tools:
            self.tools.add(event["id"])
            self.say(f"· {event['title']}")
        elif kind == "approval" and event["state"] == "pending":
            self._decide(self.console.call(f"approvals/{event['id']}"))

    def _decide(self, approval: dict[str, Any]) -> None:
        """What the agent itself asks for is no command of the plan's, so --yes has no say."""
        operation, route = approval["operation"], f"approvals/{approval['id']}"
        if approval["state"] != "pending" or operation["tool_kind"] == "plan":
            return
        page = f"{self.console.url}/o/{self.console.org}/{route}"
        self.say(f"Waiting for approval of “{approval['title']}”: {page}")
        if has_terminal():
            if asked := operation.get("command") or operation.get("input"):
                note(f"    {literal(asked)}")
            decision = "allow_once" if agrees("Allow it?") else "deny"
            post_unless_decided(self.console, f"{route}/decision", {"decision": decision})
