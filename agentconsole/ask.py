"""`agentconsole ask`: the answer goes to standard output, and all else to standard error."""

import json
import re
import sys
import time
import uuid
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from agentconsole.data import StartError

WAIT_SECONDS = 25
# How long a server may be away, as for a restart, once the task has been given.
PATIENCE_SECONDS = 120
# An agent's text must not be able to drive the terminal.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Console:
    def __init__(self, url: str, token: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise StartError(f"AGENTCONSOLE_URL must start with http:// or https://, not {url}")
        if not token.strip():
            raise StartError("Set AGENTCONSOLE_TOKEN to an API token from your profile page.")
        self.url, self.token, self.base, self.patience = url.rstrip("/"), token.strip(), "", 0
        self.timeout = WAIT_SECONDS + 15
        self.org = self.call("me")["org"]
        self.base, self.patience = f"orgs/{self.org}/", PATIENCE_SECONDS

    def call(self, route: str, body: dict[str, Any] | None = None) -> Any:
        request = Request(
            f"{self.url}/api/v1/{self.base}{route}",
            None if body is None else json.dumps(body).encode(),
            {
                "Authorization": f"Bearer {self.token}",
                "Content-Type": "application/json",
                "Idempotency-Key": uuid.uuid4().hex,
            },
        )
        deadline = time.monotonic() + self.patience
        while True:
            try:
                with urlopen(request, timeout=self.timeout) as response:
                    return json.load(response)
            except HTTPError as error:
                if error.code not in (502, 503, 504) or time.monotonic() >= deadline:
                    raise StartError(explain(error)) from None
            except (OSError, HTTPException) as error:
                if time.monotonic() >= deadline:
                    cause = getattr(error, "reason", error)
                    raise StartError(f"Cannot reach {self.url}: {cause}") from None
            except ValueError:
                raise StartError(f"{self.url} does not answer like agentconsole.") from None
            time.sleep(0.5)


def explain(error: HTTPError) -> str:
    try:
        return str(json.load(error)["detail"])
    except (ValueError, KeyError, TypeError):
        return f"{error.url} answered {error.code} {error.reason}."


def run(url: str, token: str, agent: str, text: str, session: str | None) -> None:
    console, after = Console(url, token), 0
    if session:
        session = quote(session, safe="")
        found = console.call(f"sessions/{session}")
        if found["agent"] != agent:
            raise StartError(f"That session is with {found['agent']}, not {agent}.")
        sent = console.call(f"sessions/{session}/messages", {"text": text})
        if not sent["woken"]:
            note("Sent. It was a command, or for someone else, so no answer follows here.")
            return
        session, after = sent["id"], found["last_seq"] if sent["id"] == session else 0
    else:
        session = console.call("sessions", {"agent": agent, "text": text})["id"]
    try:
        end = follow(console, session, after)
    except KeyboardInterrupt:
        console.patience = 0
        console.call(f"sessions/{session}/cancel", {})
        raise
    if end["outcome"] != "done":
        cause = (
            f" in the {end['layer']}: {end['message']} {end['advice']}" if "layer" in end else "."
        )
        raise StartError(f"The turn ended as {end['outcome']}{plain(cause)}")


def follow(console: Console, session: str, after: int) -> dict[str, Any]:
    """Prints the turn of the first message after that event, and returns its `turn_end`."""
    page, turn, mid_line = f"{console.url}/o/{console.org}", None, False
    note(f"Session: {page}/sessions/{session}")
    if queued := console.call(f"sessions/{session}")["waiting_because"]:
        note(queued)
    while True:
        for event in console.call(f"sessions/{session}/events?after={after}&wait={WAIT_SECONDS}")[
            "items"
        ]:
            after, kind = event["seq"], event["kind"]
            if turn is None and kind == "message":
                turn = event["turn"]
            if event["turn"] != turn or kind in ("message", "usage", "plan", "thought"):
                continue
            if kind == "text":
                print(plain(event["text"]), end="", flush=True)
                mid_line = not event["text"].endswith("\n")
                continue
            if mid_line:
                print(flush=True)
                mid_line = False
            if kind == "turn_end":
                return dict(event)
            if kind == "approval" and event["state"] == "pending":
                note(f"Waiting for approval of “{event['title']}”: {page}/approvals/{event['id']}")
            elif kind == "file":
                note(f"File {event['name']}: {page}/files/{event['id']}")
            elif kind == "notice":
                note(event["text"])


def plain(text: str) -> str:
    return CONTROL_CHARACTERS.sub("", text)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)
