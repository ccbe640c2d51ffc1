"""What is too large for the socket goes by HTTP. Each waits for as long as the server is away."""

import asyncio
import http.client
import io
import urllib.error
import urllib.request
from typing import Protocol

from daemon import wire
from daemon.enrolment import Enrolments, is_loopback
from daemon.errors import Failed
from daemon.wire import tokens

SERVER_AWAY = {408, 429, 502, 503, 504}
# The server may need several calls to the repository's host, and each can take 20.
TOKEN_SECONDS = 110


class Download(Protocol):
    async def __call__(self, name: str, what: str, limit: int = ..., /) -> bytes: ...


async def download(
    enrolments: Enrolments, name: str, what: str, limit: int = wire.MAX_FILE_BYTES
) -> bytes:
    """An attachment, a stored transcript, or a bundle of skills."""
    try:
        data = await _exchange(enrolments, wire.FILES_PATH + name, None, {}, limit)
    except urllib.error.HTTPError as error:
        message = f"The server answered {error.code} when asked for {what}."
        raise Failed("server", message, "Send the message again.") from None
    if len(data) > limit:
        message = f"The limit of {limit >> 20} MiB is exceeded by {what}."
        raise Failed("server", message, "Send something smaller.")
    return data


async def download_once(enrolments: Enrolments, name: str, seconds: float = 5) -> bytes:
    """For one who wants to know whether the server is there."""
    path, limit = wire.FILES_PATH + name, wire.MAX_FILE_BYTES
    return await asyncio.to_thread(_request, enrolments.current, path, None, {}, limit, seconds)


async def post(
    enrolments: Enrolments, path: str, body: bytes, media_type: str = "application/json"
) -> None:
    """It may arrive twice."""
    await _post(enrolments, path, body, media_type)


async def post_for_answer(enrolments: Enrolments, path: str, body: bytes) -> bytes:
    return await _post(enrolments, path, body, "application/json")


async def token(enrolments: Enrolments, wanted: tokens.Wanted) -> tokens.Token:
    body = wanted.model_dump_json().encode()
    answer = await _post(enrolments, tokens.PATH, body, "application/json", TOKEN_SECONDS)
    return tokens.Token.model_validate_json(answer)


async def _post(
    enrolments: Enrolments, path: str, body: bytes, media_type: str, seconds: float = 20
) -> bytes:
    headers = {"Content-Type": media_type, "Content-Length": str(len(body))}
    try:
        return await _exchange(enrolments, path, body, headers, wire.MAX_FILE_BYTES, seconds)
    except urllib.error.HTTPError as error:
        raise Failed("server", f"The server answered {error.code}.", "See its log.") from None


async def _exchange(
    enrolments: Enrolments,
    path: str,
    body: bytes | None,
    headers: dict[str, str],
    limit: int,
    seconds: float = 20,
) -> bytes:
    pause = 0.05
    while True:
        try:
            return await asyncio.to_thread(
                _request, enrolments.current, path, body, headers, limit, seconds
            )
        except urllib.error.HTTPError as error:
            if error.code not in SERVER_AWAY:
                raise
        except (OSError, http.client.HTTPException):
            pass
        await asyncio.sleep(pause)
        pause = min(pause * 2, 2)


def _request(
    enrolment: wire.Enrolment,
    path: str,
    body: bytes | None,
    headers: dict[str, str],
    limit: int,
    seconds: float,
) -> bytes:
    # As a file it is sent in pieces, and the timeout is for each rather than for the whole.
    pieces = None if body is None else io.BytesIO(body)
    request = urllib.request.Request(enrolment.server + path, pieces, headers)
    request.add_unredirected_header("Authorization", f"Bearer {enrolment.token}")
    proxies = urllib.request.ProxyHandler({} if is_loopback(enrolment.server) else None)
    with urllib.request.build_opener(proxies).open(request, timeout=seconds) as response:
        data: bytes = response.read(limit + 1)
        if response.length and len(data) <= limit:
            raise http.client.IncompleteRead(data, response.length)
        return data
