"""One Gateway connection.

The SDK's own client reconnects by itself, and counts an event as received before we have stored
it. Here the cursor is saved with the events, so a session is resumed from what was really kept,
also by the next process.
"""

import json
import math
import sys
import time
from contextlib import suppress
from threading import Event as Flag
from typing import Any

from discord import Intents, InteractionResponseType
from discord.gateway import DiscordWebSocket as Op
from discord.webhook.async_ import interaction_response_params
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection

from platforms import calling
from platforms.contract import Delivery, PlatformError, RateLimited, Sink, Unreachable
from platforms.discord import checks, events
from platforms.discord.client import Client, Json
from platforms.discord.directory import Directory
from platforms.payloads import parse

INTENTS = Intents(guilds=True, members=True, messages=True, message_content=True)
PATIENCE_SECONDS = 15.0  # For the greeting, and for the answer to a heartbeat.
TICK_SECONDS = 0.2  # How soon `stop` is noticed.
MAX_FRAME_BYTES = 2**24
SPARE_STARTS = 20  # Discord resets the token of a bot that uses up its day's sessions.
KEEP_SESSION = 4000  # Closing with 1000 would end it.
SESSION_OVER = (4003, 4007, 4009)
REFUSALS = {
    4004: "Discord refused the token.",
    4011: "The bot is in more servers than one connection may serve.",
    4014: checks.INTENTS_ADVICE,
}


def listen(directory: Directory, sink: Sink, cursor: str, stop: Flag) -> None:
    session, socket = parse(cursor), None
    if session:
        with suppress(PlatformError):
            socket = dial(directory.client, session["url"])
    if socket is None:
        session, socket = {}, dial(directory.client, new_url(directory.client))
    try:
        Line(directory, socket, sink, session).run(stop)
    except ConnectionClosed as closed:
        code = closed.rcvd.code if closed.rcvd else 0
        if code in (*SESSION_OVER, *REFUSALS):
            sink.store([], "")
        if code in REFUSALS:
            raise PlatformError(REFUSALS[code]) from None
        raise Unreachable(f"The socket to Discord was closed ({code or 'no code'}).") from None
    finally:
        directory.replayed_since = math.inf
        socket.close(KEEP_SESSION)


def new_url(client: Client) -> str:
    """A start that Discord refuses would count against the day's sessions, so we ask first."""
    if checks.lacking_intents(client.api.application_info()):
        raise PlatformError(checks.INTENTS_ADVICE)
    gateway = client.call("GET", "/gateway/bot")
    if (limit := gateway["session_start_limit"])["remaining"] < SPARE_STARTS:
        raise RateLimited(limit["reset_after"] / 1000)
    return str(gateway["url"])


def dial(client: Client, url: str) -> ClientConnection:
    if client.origin.startswith("https:") and not url.startswith("wss:"):
        raise PlatformError("The Gateway's address is not encrypted, so it gets no token.")
    try:
        return calling.dial(
            f"{url.rstrip('/')}/?v=10&encoding=json",
            max_size=MAX_FRAME_BYTES,
            compression=None,
            user_agent_header=client.api.user_agent,
        )
    except (OSError, WebSocketException) as error:
        raise Unreachable(f"Discord's Gateway did not answer ({type(error).__name__}).") from None


class Line:
    def __init__(
        self, directory: Directory, socket: ClientConnection, sink: Sink, session: Json
    ) -> None:
        self.directory, self.socket, self.sink = directory, socket, sink
        self.session = session  # Its id, address and start, and the number of its last event.
        self.saved = json.dumps(session)
        self.is_greeted = False
        self.interval = self.beat_at = float("inf")
        self.waiting_since: float | None = time.monotonic()

    def run(self, stop: Flag) -> None:
        while not stop.is_set():
            try:
                frame = parse(self.socket.recv(min(TICK_SECONDS, self.interval)))
            except TimeoutError:
                frame = {}
            if frame.get("op") == Op.INVALIDATE_SESSION and not frame.get("d"):
                self.sink.store([], "")
            if frame.get("op") in (Op.RECONNECT, Op.INVALIDATE_SESSION):
                return
            if frame:
                self.take(frame)
                # An answer may be waiting behind events that are slow to store.
                self.waiting_since = self.waiting_since and time.monotonic()
            elif self.waiting_since and time.monotonic() - self.waiting_since > PATIENCE_SECONDS:
                raise Unreachable("The socket to Discord stopped answering heartbeats.")
            if time.monotonic() >= self.beat_at:
                self.beat()

    def send(self, op: int, data: Any) -> None:
        self.socket.send(json.dumps({"op": op, "d": data}))

    def beat(self) -> None:
        if self.is_greeted and json.dumps(self.session) != self.saved:
            self.save([])
        self.send(Op.HEARTBEAT, self.session.get("seq"))
        self.beat_at = time.monotonic() + self.interval
        self.waiting_since = self.waiting_since or time.monotonic()

    def save(self, deliveries: list[Delivery]) -> None:
        self.saved = json.dumps(self.session)
        self.sink.store(deliveries, self.saved)

    def take(self, frame: Json) -> None:
        match frame.get("op"):
            case Op.HELLO:
                self.interval = frame["d"]["heartbeat_interval"] / 1000
                self.beat_at = time.monotonic() + self.interval / 2
                self.introduce()
            case Op.HEARTBEAT:
                self.beat()
            case Op.HEARTBEAT_ACK:
                self.waiting_since = None
                if self.is_greeted:
                    self.sink.alive()
            case Op.DISPATCH:
                self.dispatch(frame["t"], frame["d"], frame["s"])

    def introduce(self) -> None:
        token = {"token": self.directory.client.token}
        if session := self.session:
            self.send(Op.RESUME, token | {"session_id": session["id"], "seq": session["seq"]})
        else:
            about = {"os": sys.platform, "browser": "agentconsole", "device": "agentconsole"}
            self.send(Op.IDENTIFY, token | {"intents": INTENTS.value, "properties": about})

    def dispatch(self, name: str, data: Json, number: int) -> None:
        if not self.is_greeted:
            self.is_greeted, self.waiting_since = True, None
            self.sink.connected()
        if name == "READY":
            self.session = {"id": data["session_id"], "url": data["resume_gateway_url"]}
            self.session["since"] = time.time()
        elif name == "RESUMED":  # It follows the last of the replayed events.
            self.directory.replayed_since = self.session.get("since", math.inf)
        self.session["seq"] = number
        if events.is_click(name, data):
            self.defer(data)
        found = events.deliveries(self.directory, name, data, f"{self.session['id']}:{number}")
        if found or name == "READY":
            self.save(found)

    def defer(self, click: Json) -> None:
        """This only ends the button's spinner. It is the cursor that acknowledges the event."""
        later = interaction_response_params(InteractionResponseType.deferred_message_update.value)
        with suppress(PlatformError):  # One that is replayed comes too late, and still counts.
            self.directory.client.clicks.create_interaction_response(
                click["id"], click["token"], session=None, params=later
            )
