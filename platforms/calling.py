"""Reaching a platform through the outbound guard, with the contract's errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from websockets.sync.client import ClientConnection, connect

from core import outbound
from core.errors import Refusal, Unavailable
from platforms.contract import PlatformError, Unreachable

MAX_FRAME_BYTES = 2**22
# The library would log the address and the frames, and either may hold a credential.
SILENT = logging.Logger("socket", logging.CRITICAL)


@contextmanager
def guarded() -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        raise Unreachable(str(error)) from None
    except Refusal as error:
        raise PlatformError(str(error)) from None


def dial(url: str, *, max_size: int = MAX_FRAME_BYTES, **options: Any) -> ClientConnection:
    """A WebSocket that sends no pings of its own. `options` go to the library's `connect`."""
    as_http = "http" + url.removeprefix("ws")
    with guarded():
        parts, _, port = outbound.split(as_http)
        addresses = outbound.check(as_http)
    plain = outbound.connect(addresses, port)
    plain.settimeout(None)
    return connect(
        url,
        sock=plain,
        ssl=outbound.tls() if parts.scheme == "https" else None,
        proxy=None,
        ping_interval=None,
        close_timeout=0.2,
        max_size=max_size,
        logger=SILENT,
        **options,
    )
