"""The live feed: hints by topic, from any thread to any listener.

A process subscribes to the channel layer once for each topic and fans out by itself. A hint may
be lost, so every listener must also be able to find what it missed in the database.
"""

import asyncio
import atexit
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent import futures
from contextlib import asynccontextmanager
from typing import Any

from channels.layers import channel_layers
from django.conf import settings
from django.db import transaction

from core.errors import Unavailable

log = logging.getLogger(__name__)

# Turns of the loop from a published hint to bytes on a socket: layer, listener, write.
HOPS = 2
# How long a question waits for Redis to return, and a command for its last hints to leave.
REDIS_SECONDS = 3

Hint = dict[str, Any]
# A listener must not wait for anything slow: every other listener would wait with it.
Listener = Callable[[Hint], Awaitable[None]]


class Feed:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.layer = channel_layers.make_backend("default")  # A layer belongs to one loop.
        self.listeners: dict[str, set[Listener]] = {}
        self.channel = self.loop.create_task(self.layer.new_channel())
        self.pump = self.loop.create_task(self.deliver())

    async def deliver(self) -> None:
        channel = await self.channel
        while True:
            message = await self.layer.receive(channel)
            for listener in tuple(self.listeners.get(message["topic"], ())):
                try:
                    await listener(message["hint"])
                except Exception:
                    log.exception("A listener to %s failed", message["topic"])


_feed: Feed | None = None
# That of a worker or a command, which has no loop but can reach the servers through Redis.
_threaded_feed: Feed | None = None
_starting = threading.Lock()


def start() -> Feed:
    """Binds the feed to the running loop, unless it is bound already."""
    global _feed
    if _threaded_feed and _threaded_feed.loop is asyncio.get_running_loop():
        return _threaded_feed
    if _feed is None or _feed.loop.is_closed():
        _feed = Feed()
    return _feed


def current() -> Feed | None:
    """None where nobody could hear: without Redis, in a process that serves no sockets."""
    global _threaded_feed
    if _feed is not None and not _feed.loop.is_closed():
        return _feed
    with _starting:
        if _threaded_feed is None and settings.REDIS_URL:
            _threaded_feed = start_on_a_thread()
    return _threaded_feed


def start_on_a_thread() -> Feed:
    async def make() -> Feed:
        return Feed()

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="feed", daemon=True).start()
    atexit.register(drain)
    return asyncio.run_coroutine_threadsafe(make(), loop).result()


def hears_redis() -> bool:
    feed = _feed or _threaded_feed
    return bool(settings.REDIS_URL and feed and feed.layer.connected.is_set())


def drain() -> None:
    """Lets the last hints of a process that is ending leave."""
    if (feed := _threaded_feed) and feed.loop.is_running():
        sent = asyncio.run_coroutine_threadsafe(feed.layer.drain(), feed.loop)
        futures.wait([sent], REDIS_SECONDS)


async def listen(topic: str, listener: Listener) -> None:
    feed = start()
    is_new = topic not in feed.listeners
    feed.listeners.setdefault(topic, set()).add(listener)
    if is_new:
        await feed.layer.group_add(topic, await feed.channel)


async def stop_listening(topic: str, listener: Listener) -> None:
    feed = start()
    listeners = feed.listeners.get(topic, set())
    listeners.discard(listener)
    if not listeners and feed.listeners.pop(topic, None) is not None:
        await feed.layer.group_discard(topic, await feed.channel)


@asynccontextmanager
async def inbox(topic: str) -> AsyncIterator[asyncio.Queue[Hint]]:
    hints: asyncio.Queue[Hint] = asyncio.Queue()
    await listen(topic, hints.put)
    try:
        yield hints
    finally:
        await stop_listening(topic, hints.put)


def publish(topic: str, hint: Hint) -> None:
    if feed := current():
        message = {"type": "hint", "topic": topic, "hint": hint}
        asyncio.run_coroutine_threadsafe(feed.layer.group_send(topic, message), feed.loop)


def publish_all(hints: list[tuple[str, Hint]]) -> None:
    """Like `publish` for each topic and hint, in one visit to the event loop."""

    async def send(feed: Feed) -> None:
        for topic, hint in hints:
            await feed.layer.group_send(topic, {"type": "hint", "topic": topic, "hint": hint})

    if feed := current():
        asyncio.run_coroutine_threadsafe(send(feed), feed.loop)


async def passed_on() -> None:
    """Returns once what has been published in this process has reached its listeners."""
    for _ in range(HOPS):
        await asyncio.sleep(0)


def rush(topic: str, hint: Hint) -> None:
    """Like `announce`, but the thread then stands back until the hint has been passed on.

    Otherwise it would keep the interpreter, and the event loop would wait for all its other work.
    """

    def publish_and_wait() -> None:
        publish(topic, hint)
        if _feed is not None and _feed.loop.is_running():
            futures.wait([asyncio.run_coroutine_threadsafe(passed_on(), _feed.loop)], 0.01)

    transaction.on_commit(publish_and_wait)


def announce(topic: str, hint: Hint) -> None:
    """Publishes once the transaction has committed."""
    transaction.on_commit(lambda: publish(topic, hint))


def exchange(topic: str, hint: Hint, reply_topic: str, seconds: float) -> Hint | None:
    """Publishes a hint and blocks this thread for the first reply, or None after `seconds`."""

    async def send_and_wait(feed: Feed) -> Hint:
        if settings.REDIS_URL and topic not in feed.listeners:
            await wait_for_redis(feed)
        async with inbox(reply_topic) as replies:
            publish(topic, hint)
            return await replies.get()

    if (feed := current()) is None:
        return None
    reply = asyncio.run_coroutine_threadsafe(send_and_wait(feed), feed.loop)
    try:
        return reply.result(seconds)
    except TimeoutError:
        reply.cancel()
        return None


async def wait_for_redis(feed: Feed) -> None:
    try:
        await asyncio.wait_for(feed.layer.connected.wait(), REDIS_SECONDS)
    except TimeoutError:
        raise Unavailable(
            "The machine is connected to another server, and Redis, which links the servers, "
            "is away. Nothing was sent. Try again shortly."
        ) from None
