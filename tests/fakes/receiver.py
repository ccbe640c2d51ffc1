"""A team's own service, which verifies outbound webhooks with the very code in the docs."""

import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs" / "results.md"


def documented_verifier():
    names = {}
    exec(re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1], names)
    return names["verified_event"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        event = documented_verifier()(server.secret, self.headers, body)
        server.requests.append((self.headers["webhook-id"], event))
        status, headers = server.answers.pop(0) if server.answers else (204, {})
        self.send_response(status if event else 401)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(HTTPServer):
    """`requests` holds each one's id and event. `answers` are the next statuses, with headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.secret, self.requests, self.answers = "", [], []
        self.url = f"http://127.0.0.1:{self.server_port}/hook?token=in-the-address"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
