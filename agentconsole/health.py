"""The first thing a request meets: the health check, and the check of its Host header."""

from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse

starting = False
stopping = False

View = Callable[[HttpRequest], HttpResponse]


def middleware(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        # Before the host check, since a probe may come by any address.
        if request.path == "/healthz":
            try:
                ask_database()
            except Error:
                return plain("the database is failing", 503)
            return plain("starting", 503) if starting else plain("ok", 200)
        try:
            request.get_host()
        except DisallowedHost:
            advice = "To use this address instead, set AGENTCONSOLE_PUBLIC_URL to it and restart."
            return plain(f"This console is at {settings.PUBLIC_URL}. {advice}", 400)
        return get_response(request)

    return respond


def ask_database() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


def plain(text: str, status: int) -> HttpResponse:
    response = HttpResponse(f"{text}\n", status=status, content_type="text/plain")
    vars(response)["_has_been_logged"] = True  # Django would log each probe of a start as an error.
    return response
