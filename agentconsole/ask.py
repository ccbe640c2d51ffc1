"""`agentconsole ask`: the answer goes to standard output, and all else to standard error."""

from typing import Any
from urllib.parse import quote

from agentconsole.data import StartError
from core.client import WAIT_SECONDS, Console
from core.terminal import CONTROL_CHARACTERS, note, plain

__all__ = ["CONTROL_CHARACTERS", "Console", "follow", "plain", "run"]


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
            elif kind == "notice" and event["text"] != queued:
                note(event["text"])
