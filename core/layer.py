"""The channel layer of a single process.

Channels' own InMemoryChannelLayer drops messages past 100 and scans every channel on each send.
"""

import asyncio
from collections import defaultdict
from typing import Any

from channels.layers import BaseChannelLayer

from core.ids import new_id


class InProcessLayer(BaseChannelLayer):  # type: ignore[misc]
    """Used only from the server's event loop; `core.live` carries other threads' messages there."""

    extensions = ["groups"]

    def __init__(self) -> None:
        super().__init__()
        self.queues: dict[str, asyncio.Queue[dict[str, Any]]] = defaultdict(asyncio.Queue)
        self.groups: dict[str, set[str]] = defaultdict(set)

    async def new_channel(self) -> str:
        return f"process.{new_id()}"

    async def send(self, channel: str, message: dict[str, Any]) -> None:
        self.queues[channel].put_nowait(message)

    async def receive(self, channel: str) -> dict[str, Any]:
        return await self.queues[channel].get()

    async def group_add(self, group: str, channel: str) -> None:
        self.groups[group].add(channel)

    async def group_discard(self, group: str, channel: str) -> None:
        self.groups[group].discard(channel)
        if not self.groups[group]:
            del self.groups[group]

    async def group_send(self, group: str, message: dict[str, Any]) -> None:
        for channel in self.groups.get(group, ()):
            await self.send(channel, message)
