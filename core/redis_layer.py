"""The channel layer of several processes.

A message reaches its own process directly and the others through Redis. While Redis is away the
former still works, and the latter are dropped at once.
"""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from channels_redis.pubsub import RedisPubSubChannelLayer
from cryptography.fernet import InvalidToken
from redis import RedisError

from core.layer import InProcessLayer

log = logging.getLogger(__name__)

FAULTS = (RedisError, OSError)  # Timeouts too.
ANSWER_SECONDS = 3
RETRY_SECONDS = 0.5
ECHO_SECONDS = 2
MAX_UNSENT = 10_000


class RedisLayer(InProcessLayer):
    def __init__(self, url: str, prefix: str, keys: list[str]) -> None:
        super().__init__()
        self.options = {
            "hosts": [{"address": url, "socket_connect_timeout": ANSWER_SECONDS}],
            "prefix": prefix,
            "serializer_format": "json",
            # Hints hold transcripts and turns' secrets, and machines obey them.
            "symmetric_encryption_keys": [f"hints {key}" for key in keys],
        }
        self.redis: RedisPubSubChannelLayer | None = None
        self.channel = ""
        self.unsent: asyncio.Queue[tuple[str, dict[str, Any]]] = asyncio.Queue(MAX_UNSENT)
        self.connected = asyncio.Event()
        self.settled = asyncio.Event()  # The first attempt to connect has ended, either way.
        self.keeper = asyncio.get_running_loop().create_task(self.keep_connected())

    @property
    def is_cut_off(self) -> bool:
        return self.settled.is_set() and not self.connected.is_set()

    async def group_add(self, group: str, channel: str) -> None:
        await super().group_add(group, channel)
        if self.redis:
            await self.attempt(self.redis.group_add(group, self.channel))

    async def group_discard(self, group: str, channel: str) -> None:
        await super().group_discard(group, channel)
        if self.redis and group not in self.groups:
            await self.attempt(self.redis.group_discard(group, self.channel))

    async def group_send(self, group: str, message: dict[str, Any]) -> None:
        await super().group_send(group, message)
        if not self.is_cut_off and not self.unsent.full():
            self.unsent.put_nowait((group, message))

    async def drain(self) -> None:
        await self.unsent.join()

    async def attempt(self, change: Awaitable[None]) -> None:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await change
        except (*FAULTS, RuntimeError, AttributeError):  # The last two: it was being closed.
            self.broken.set()

    async def keep_connected(self) -> None:
        while True:
            redis = RedisPubSubChannelLayer(**self.options)
            try:
                await self.relay(redis)
            except Exception as error:
                if not self.is_cut_off:
                    cause = str(error) or "It gave no answer."
                    log.warning("Redis is away, so other processes hear of changes late: %s", cause)
            finally:
                self.redis = None
                self.connected.clear()
                self.settled.set()
                while not self.unsent.empty():
                    self.unsent.get_nowait()
                    self.unsent.task_done()
                with suppress(*FAULTS):
                    await asyncio.wait_for(redis.flush(), ANSWER_SECONDS)
            await asyncio.sleep(RETRY_SECONDS)

    async def relay(self, redis: RedisPubSubChannelLayer) -> None:
        """Subscribes anew, and passes messages both ways until anything fails."""
        self.broken = asyncio.Event()
        self.channel = await asyncio.wait_for(redis.new_channel(), ANSWER_SECONDS)
        self.redis = redis
        for group in list(self.groups):
            if group in self.groups:
                await asyncio.wait_for(redis.group_add(group, self.channel), ANSWER_SECONDS)
        echoed = asyncio.Event()
        parts = (self.hear(redis, echoed), self.tell(redis), self.check(redis, echoed))
        tasks = [asyncio.ensure_future(part) for part in (*parts, self.broken.wait())]
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        raise next((e for task in ended if (e := task.exception())), ConnectionError())

    async def hear(self, redis: RedisPubSubChannelLayer, echoed: asyncio.Event) -> None:
        while True:
            try:
                packet = await redis.receive(self.channel)
            except InvalidToken:
                continue  # From a process with another key.
            echoed.set()
            if packet["from"] != self.channel:
                await super().group_send(packet["group"], packet["message"])

    async def tell(self, redis: RedisPubSubChannelLayer) -> None:
        while True:
            group, message = await self.unsent.get()
            packet = {"from": self.channel, "group": group, "message": message}
            try:
                await redis.group_send(group, packet)
            finally:
                self.unsent.task_done()

    async def check(self, redis: RedisPubSubChannelLayer, echoed: asyncio.Event) -> None:
        """A subscription can die in silence, so we keep sending to ourselves."""
        while True:
            echoed.clear()
            async with asyncio.timeout(ANSWER_SECONDS):
                while not echoed.is_set():  # The first may overtake the subscription.
                    await redis.send(self.channel, {"from": self.channel})
                    with suppress(TimeoutError):
                        await asyncio.wait_for(echoed.wait(), RETRY_SECONDS)
            if self.is_cut_off:
                log.warning("Redis is back.")
            self.connected.set()
            self.settled.set()
            await asyncio.sleep(ECHO_SECONDS)
