"""Background tasks as operators see them, and the port on which a lone worker is probed."""

import asyncio
import logging
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from celery import signals

from agentconsole.data import StartError
from agentconsole.health import plain
from agentconsole.monitoring import meters, probes
from daemon.wire import logs

log = logging.getLogger(__name__)


def watch_tasks() -> None:
    meters.ours()  # Made here, before several threads could each make their own.
    signals.task_prerun.connect(task_began)
    signals.task_postrun.connect(task_ended)


def task_began(task_id: str, task: Any, **_: Any) -> None:
    logs.context.set({"task": task.name, "task_id": task_id})


def task_ended(task: Any, state: str | None, **_: Any) -> None:
    logs.context.set(None)
    if own := meters.ours():
        own.tasks.labels(task.name, "done" if state == "SUCCESS" else "failed").inc()


class Probe(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path in probes.PATHS:
            answering = probes.answer("GET", path, self.headers.get("Authorization", ""))
            response = asyncio.run(answering)
        else:
            response = plain(f"This is a worker. It answers {', '.join(probes.PATHS)}.", 404)
        self.send_response(response.status_code)
        for name, value in response.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.content)))
        self.end_headers()
        self.wfile.write(response.content)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        log.info("A probe was not answered", exc_info=True)


def serve_probes(host: str, port: int) -> int:
    """Returns the port, which matters if 0 was asked for."""
    Server.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server = Server((host, port), Probe)
    except OSError as error:
        raise StartError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
    return server.server_port
