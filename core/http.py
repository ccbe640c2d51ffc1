"""Django's ASGI handler, made to run a whole request in one visit to a long-lived thread."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase, JsonResponse, StreamingHttpResponse

from core import live, proxies, threads


@dataclass
class LongPoll:
    topic: str
    seconds: float
    has_news: Callable[[], bool]


def answer_again_later(request: HttpRequest, poll: LongPoll) -> None:
    """Drops this answer and runs the view once more after a hint, holding no thread meanwhile."""
    request.META["long_poll"] = poll


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        with body:
            size = body.seek(0, 2)
            body.seek(0)
            request, response = self.create_request(scope, body)
            if request is not None:
                request.META["CONTENT_LENGTH"] = str(size)  # A chunked request states none.
                if proxies.says_https(request):
                    scope["scheme"] = "https"
                response = await self.answer(request, receive)
            if response is not None:
                await self.send_response(response, send)

    async def answer(self, request: HttpRequest, receive: Any) -> HttpResponseBase:
        if int(request.META["CONTENT_LENGTH"]) > settings.MAX_REQUEST_BYTES:
            detail = f"A request may be at most {settings.MAX_REQUEST_BYTES // 2**20} MB."
            return JsonResponse({"detail": detail}, status=413)
        response = await threads.requests.run(self.respond, request)
        if poll := request.META.get("long_poll"):
            await wait_for_news(poll, receive)
            response = await threads.requests.run(self.respond, request)
        return response

    def respond(self, request: HttpRequest) -> HttpResponseBase:
        signals.request_started.send(sender=type(self))
        response = self.get_response(request)
        if isinstance(response, StreamingHttpResponse):
            # Daphne would buffer it all anyway, and here the reading stays off the event loop.
            response.streaming_content = replay(list(response))
        response.close()
        return response


async def replay(parts: list[bytes]) -> Any:
    for part in parts:
        yield part


async def wait_for_news(poll: LongPoll, receive: Any) -> None:
    async with live.inbox(poll.topic) as hints:
        # News may have come between the view's query and our subscription.
        if await threads.requests.run(poll.has_news):
            return
        # All that a client can still send is that it has gone.
        waits = [asyncio.ensure_future(hints.get()), asyncio.ensure_future(receive())]
        try:
            await asyncio.wait(waits, timeout=poll.seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
