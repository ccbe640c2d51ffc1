"""The addresses that a supervisor and Prometheus ask. None needs a request's thread or a Host."""

import hmac
from collections.abc import Awaitable, Callable

from django.conf import settings
from django.http import HttpResponse, JsonResponse

from agentconsole.health import plain
from agentconsole.monitoring import readiness


async def live(authorization: str) -> HttpResponse:
    return plain("ok", 200)


async def ready(authorization: str) -> HttpResponse:
    report = await readiness.report()
    return JsonResponse(report, status=200 if report["ready"] else 503)


async def metrics(authorization: str) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return plain("There are no metrics until AGENTCONSOLE_METRICS_TOKEN is set.", 404)
    if not hmac.compare_digest(authorization.encode(), f"Bearer {settings.METRICS_TOKEN}".encode()):
        refusal = plain("Send AGENTCONSOLE_METRICS_TOKEN as a bearer token.", 401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    from agentconsole.monitoring import figures

    return HttpResponse(await figures.exposition(), content_type=figures.MEDIA_TYPE)


PATHS: dict[str, Callable[[str], Awaitable[HttpResponse]]] = {
    "/livez": live,
    "/readyz": ready,
    "/metrics": metrics,
}


async def answer(method: str, path: str, authorization: str) -> HttpResponse:
    if method in ("GET", "HEAD"):
        response = await PATHS[path](authorization)
    else:
        response = plain("This takes only GET.", 405)
        response["Allow"] = "GET, HEAD"
    response["Cache-Control"] = "no-store"
    return response
