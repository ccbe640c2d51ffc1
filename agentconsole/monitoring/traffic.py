"""Requests and sockets as operators see them: each request has an id, a log entry and a count."""

import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from django.http import HttpRequest, HttpResponseBase

from agentconsole.monitoring import meters, probes
from core import http, proxies
from daemon import wire
from daemon.wire import desktops, logs

log = logging.getLogger("agentconsole.requests")

Application = Callable[[Any, Any, Any], Awaitable[None]]

AREAS = {"api": "api", "daemon": "daemon", "mcp": "gateway", "hooks": "hook", "static": "static"}


class Handler(http.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.meters = meters.ours()

    async def answer(self, request: HttpRequest, receive: Any) -> HttpResponseBase:
        method = request.method or ""
        if request.path in probes.PATHS:
            authorization = request.META.get("HTTP_AUTHORIZATION", "")
            return await probes.answer(method, request.path, authorization)
        request.META["request_id"] = proxies.request_id(request)
        began = time.monotonic()
        response = await super().answer(request, receive)
        response["X-Request-ID"] = request.META["request_id"]
        if request.path != "/healthz":
            self.note(request, response.status_code, time.monotonic() - began)
        return response

    def respond(self, request: HttpRequest) -> HttpResponseBase:
        token = logs.context.set({"request_id": request.META["request_id"]})
        try:
            return super().respond(request)
        finally:
            logs.context.reset(token)

    def note(self, request: HttpRequest, status: int, seconds: float) -> None:
        area = AREAS.get(request.path[1:].partition("/")[0], "page")
        if self.meters:
            self.meters.requests.labels(area, status).inc()
            if "long_poll" not in request.META:
                self.meters.request_seconds.labels(area).observe(seconds)
        level = logging.DEBUG if area == "static" else logging.INFO
        if log.isEnabledFor(level):
            # The pattern, since a path can hold a token or a private name.
            match = request.resolver_match
            fields = {
                "request_id": request.META["request_id"],
                "method": (request.method or "")[:10],
                "route": f"/{match.route}" if match else area if area == "static" else "unknown",
                "status": status,
                "ms": round(seconds * 1000, 1),
                "client": str(proxies.client(request)),
            }
            log.log(level, "request", extra={"fields": fields})


def socket_kind(path: str) -> str:
    if path == wire.SOCKET_PATH:
        return "daemon"
    is_screen = path.startswith(desktops.SCREENS_PATH) or path.split("/")[3:4] == ["computers"]
    return "screen" if is_screen else "console"


def counting_sockets(inner: Application) -> Application:
    own = meters.ours()
    if own is None:
        return inner

    async def application(scope: Any, receive: Any, send: Any) -> None:
        kind = socket_kind(scope["path"])
        own.sockets_opened.labels(kind).inc()
        with own.sockets.labels(kind).track_inprogress():
            await inner(scope, receive, send)

    return application
