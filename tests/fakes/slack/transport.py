"""How the fake's events reach the app: by socket, by signed request, or not at all."""

import hashlib
import hmac
import http.client
import json
import queue
import secrets
import threading
import time
from contextlib import closing, suppress
from urllib.parse import urlencode, urlsplit

from tests.fakes.chat import FakeChat
from tests.fakes.slack.server import Server
from tests.fakes.slack.web_api import public


class Transport(FakeChat):
    platform = "slack"
    team = "T0EXAMPLE"

    def __init__(self):
        super().__init__()
        self.credentials = {
            "bot_token": f"xoxb-{secrets.token_hex(8)}",
            "app_token": f"xapp-{secrets.token_hex(8)}",
            "signing_secret": secrets.token_hex(16),
        }
        self.lock = threading.RLock()
        self.webhook_url = ""  # Requests go there in order, from a thread. One that fails waits.
        self.socket_url = ""  # To hand out instead of its own.
        self.links, self.tickets = [], set()
        self.unacknowledged = {}  # Payloads sent down a socket, by envelope.
        self.overdue = set()
        self.waiting, self.outgoing = [], queue.SimpleQueue()

    def start(self):
        self.server = Server(self)
        self.url = f"http://127.0.0.1:{self.server.server_address[1]}"
        for work in (self.server.serve_forever, self.send_requests):
            threading.Thread(target=work, daemon=True).start()
        return self

    def close(self):
        self.outgoing.put(None)
        self.server.close()
        self.cut()

    def emit(self, event):
        payload = {"type": "event_callback", "team_id": self.team, "event": public(event)}
        self.deliver(payload | {"event_id": f"Ev{secrets.token_hex(6)}"})

    def deliver(self, payload):
        payload = payload | {"token": "verification-token", "api_app_id": "A0AGENTS"}
        with self.lock:
            if self.links and not self.links[-1].is_deaf:
                kind = "events_api" if "event" in payload else "interactive"
                self.unacknowledged[id := secrets.token_hex(8)] = payload
                self.links[-1].send({"type": kind, "envelope_id": id, "payload": payload})
            elif self.webhook_url:
                self.outgoing.put(payload)
            else:
                self.waiting.append(payload)

    def retry(self):
        """Events that waited, or are unacknowledged since the last call, go out again.

        Slack retries no click.
        """
        with self.lock:
            if self.is_listening():
                late = [id for id in self.unacknowledged if id in self.overdue]
                owed, self.waiting = [*map(self.unacknowledged.pop, late), *self.waiting], []
                self.overdue = set(self.unacknowledged)
                for payload in owed:
                    if "event" in payload:
                        self.deliver(payload)

    def request(self, payload):
        if payload["type"] == "block_actions":
            form = urlencode({"payload": json.dumps(payload)})
            return self.sign(form.encode(), "application/x-www-form-urlencoded")
        return self.sign(json.dumps(payload).encode())

    def sign(self, body, content_type="application/json", age=0):
        at, secret = int(time.time() - age), self.credentials["signing_secret"].encode()
        digest = hmac.new(secret, b"v0:%d:%b" % (at, body), hashlib.sha256).hexdigest()
        signed = {"x-slack-request-timestamp": str(at), "x-slack-signature": f"v0={digest}"}
        return {"content-type": content_type, **signed}, body

    def send_requests(self):
        while payload := self.outgoing.get():
            url, status = urlsplit(self.webhook_url), 0
            headers, body = self.request(payload)
            connection = http.client.HTTPConnection(url.netloc, timeout=10)
            with suppress(OSError, http.client.HTTPException), closing(connection):
                connection.request("POST", url.path, body, headers)
                status = connection.getresponse().status
            if not 200 <= status < 300:
                with self.lock:
                    self.waiting.append(payload)

    def take_requests(self):
        with self.lock:
            taken, self.waiting = self.waiting, []
        return [self.request(payload) for payload in taken]

    def is_listening(self):
        with self.lock:
            return any(not link.is_deaf for link in self.links)

    def go_deaf(self):
        with self.lock:
            for link in self.links:
                link.is_deaf = True

    def disconnect(self, reason="refresh_requested"):
        with self.lock:
            for link in self.links:
                link.send({"type": "disconnect", "reason": reason})

    def cut(self):
        with self.lock:
            for link in self.links:
                link.cut()
