"""MCP's streamable HTTP transport. The `mcp` package would not keep to our rule for addresses."""

import http.client
import io
import itertools
import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from agents.mcp import credentials, shared_sessions, tokens
from agents.mcp.credentials import Mask
from agents.mcp.models import OFFERS_OAUTH, McpServer
from core import outbound
from core.errors import Conflict, Refusal, TooLarge
from daemon.wire import mcp
from orgs import secrets

IDLE_SECONDS = 30 * 60
MAX_ERROR_BYTES = 64_000
MAX_RESUMPTIONS = 1000
ACCEPTED = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
NOT_STREAMABLE = "Check the address. It must be streamable HTTP, not the older SSE transport."

# Processes that share a session must not use the same numbers in it.
_numbers = itertools.count(random.randrange(1, 2**30))


class Rejected(Conflict):
    """By an HTTP status."""

    def __init__(self, response: http.client.HTTPResponse) -> None:
        self.code = response.status
        self.challenge = response.getheader("WWW-Authenticate", "")
        body = response.read(MAX_ERROR_BYTES)
        # Not a web page, nor a text that was cut: half a secret would not be masked.
        is_quotable = len(body) < MAX_ERROR_BYTES and not body.lstrip().startswith(b"<")
        said = body.decode(errors="replace").strip() if is_quotable else ""
        super().__init__(f"It answered {self.code}{f' ({said})' if said else ''}.")


@dataclass
class Stream:
    """Where an event stream has got to, for taking it up again."""

    last_id: str = ""
    pause: float = 1

    def messages(self, response: http.client.HTTPResponse) -> Iterator[dict[str, Any]]:
        text = io.TextIOWrapper(response, "utf-8-sig", "replace")
        data, size = [], 0
        while line := text.readline(mcp.MAX_ANSWER_BYTES + 1):
            if (size := size + len(line)) > mcp.MAX_ANSWER_BYTES:
                raise TooLarge(f"It answered with more than {mcp.MAX_ANSWER_BYTES:,} bytes.")
            name, _, value = line.rstrip("\n").partition(":")
            value = value.removeprefix(" ")
            if name == "data":
                data.append(value)
            elif name == "id":
                self.last_id = value
            elif name == "retry" and value.isdecimal():
                self.pause = int(value[:7]) / 1000
            elif line == "\n":
                if message := parse("\n".join(data)):
                    yield message
                data, size = [], 0


def parse(text: str | bytes) -> dict[str, Any] | None:
    try:
        message = json.loads(text)
    except ValueError:
        return None
    return message if isinstance(message, dict) else None


@dataclass
class Session:
    """What a server knows one agent's session by. No other is ever given its id."""

    url: str
    headers: dict[str, str] = field(repr=False)
    token: str = field(default="", repr=False)
    id: str = ""
    version: str = ""
    used: float = field(default_factory=time.monotonic)
    greeting: threading.Lock = field(default_factory=threading.Lock)

    def all_headers(self) -> dict[str, str]:
        ours = {"Mcp-Session-Id": self.id, "MCP-Protocol-Version": self.version}
        ours["Authorization"] = self.token and f"Bearer {self.token}"
        ours = {name: value for name, value in ours.items() if value}
        theirs = {k: v for k, v in self.headers.items() if k.title() not in ours}
        return {"User-Agent": "agentconsole"} | theirs | ACCEPTED | ours

    def notify(self, message: dict[str, Any]) -> None:
        body = json.dumps(message).encode()
        with outbound.following("POST", self.url, self.all_headers(), body) as response:
            if response.status >= 300:
                raise Rejected(response)

    def exchange(self, method: str, params: dict[str, Any], seconds: float) -> dict[str, Any]:
        number, stream, end = next(_numbers), Stream(), time.monotonic() + seconds
        body = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        headers = self.all_headers()
        with outbound.following("POST", self.url, headers, body.encode(), seconds) as response:
            if response.status != 200:
                raise Rejected(response)
            if method == "initialize":
                self.id = response.getheader("Mcp-Session-Id", "")
            answer = self.read(response, number, stream)
        return answer or self.resume(number, stream, end)

    def read(
        self, response: http.client.HTTPResponse, number: int, stream: Stream
    ) -> dict[str, Any] | None:
        if response.headers.get_content_type() != "text/event-stream":
            message = parse(outbound.read(response, "It", mcp.MAX_ANSWER_BYTES))
            if message is None or not message.keys() & {"result", "error"}:
                raise outbound.Unanswered(f"Its answer is not MCP. {NOT_STREAMABLE}")
            return message
        for message in stream.messages(response):
            if "method" not in message and message.get("id") == number:
                return message
            if message.keys() >= {"method", "id"}:
                with suppress(Refusal):
                    self.notify(mcp.response_to(message))
        return None

    def resume(self, number: int, stream: Stream, end: float) -> dict[str, Any]:
        """A server may close a stream early, and go on with it when asked. Nothing is resent."""
        for _ in range(MAX_RESUMPTIONS):
            if not stream.last_id or (left := end - time.monotonic() - stream.pause) <= 0:
                break
            time.sleep(stream.pause)
            headers = self.all_headers() | {"Last-Event-ID": stream.last_id}
            try:
                with outbound.following("GET", self.url, headers, None, left) as response:
                    if response.status != 200:
                        break
                    if answer := self.read(response, number, stream):
                        return answer
            except Refusal:
                break
        raise outbound.Unanswered("Its stream ended without an answer.")

    def begin(self) -> None:
        with self.greeting:
            if self.version:
                return
            self.id = ""
            response = self.exchange("initialize", mcp.GREETING, outbound.TIMEOUT_SECONDS)
            if problem := mcp.greeting_problem(response):
                raise Conflict(problem)
            self.version = response["result"]["protocolVersion"]
            try:
                self.notify(mcp.GREETED)
            except Refusal:
                self.version = ""
                raise

    def expire(self, old_id: str) -> None:
        with self.greeting:
            if self.id == old_id:  # Else a call beside this one has begun a new session.
                self.version = ""

    def end(self) -> None:
        with suppress(Refusal), outbound.following("DELETE", self.url, self.all_headers(), None):
            pass


_sessions: dict[tuple[str, str], Session] = {}
_keeping = threading.Lock()


def new_session(server: McpServer) -> Session:
    values, in_url = (
        secrets.unseal(server.sealed_secrets),
        credentials.PLACEHOLDER.findall(server.url),
    )
    headers = {name: value for name, value in values.items() if name not in in_url}
    return Session(credentials.fill(server.url, values), headers)


def session_for(server: McpServer, session_id: str) -> Session:
    new = new_session(server)
    with _keeping:
        known = _sessions.setdefault((server.pk, session_id), new)
        if (known.url, known.headers) != (new.url, new.headers):
            known = _sessions[server.pk, session_id] = new
        known.used = time.monotonic() + server.timeout_seconds
        return known


def take(server_id: str, session_id: str | None) -> list[Session]:
    shared_sessions.forget(server_id, session_id)
    with _keeping:
        keys = [key for key in _sessions if key[0] == server_id and session_id in (None, key[1])]
        return [_sessions.pop(key) for key in keys]


def take_idle() -> list[Session]:
    with _keeping:
        keys = [key for key, s in _sessions.items() if time.monotonic() - s.used > IDLE_SECONDS]
        idle = {key: _sessions.pop(key) for key in keys}
    return [session for key, session in idle.items() if shared_sessions.may_end(*key, IDLE_SECONDS)]


def request(
    server: McpServer, session_id: str, mask: Mask, method: str, params: Any, seconds: float
) -> dict[str, Any]:
    """Sends it again only after a refusal that says it was not taken: for its token or session."""
    session, stale, may_begin_again = session_for(server, session_id), "", True
    while True:
        token = session.token = tokens.access_token(server, mask, stale) if server.oauth else ""
        is_sent, known_as = False, ""
        try:
            shared_sessions.begin(server.pk, session_id, session, seconds)
            is_sent, known_as = True, session.id
            return session.exchange(method, params, seconds)
        except Rejected as rejection:
            # The specification says 404, but many servers say it with a 400.
            is_forgotten = rejection.code == 404 or (
                rejection.code == 400 and "session" in str(rejection).lower()
            )
            if rejection.code == 401 and token and not stale:
                stale = token
            elif is_forgotten and known_as and may_begin_again:
                may_begin_again = False
                session.expire(known_as)
                shared_sessions.forget(server.pk, session_id, known_as)
            else:
                advice = advice_for(server, rejection, is_sent and method == "tools/call")
                raise Conflict(f"{rejection} {advice}".strip()) from None
        except outbound.Unanswered as silence:
            advice = mcp.UNKNOWN_OUTCOME if is_sent and method == "tools/call" else ""
            raise Conflict(f"{str(silence).rstrip('.')}. {advice}".strip()) from None
        finally:
            mask.learn([session.token])  # A call beside this one may have renewed it.


def advice_for(server: McpServer, rejection: Rejected, is_call: bool) -> str:
    if rejection.code in (401, 403):
        if server.oauth:
            return "A manager can connect it again on its page."
        if "resource_metadata" in rejection.challenge:
            return f"{OFFERS_OAUTH}: connect it on its page, or check its headers."
        return "Check its headers."
    if not 400 <= rejection.code < 500 and is_call:
        return mcp.UNKNOWN_OUTCOME
    return NOT_STREAMABLE if rejection.code in (404, 405) else ""
