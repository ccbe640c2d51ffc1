"""Storing the text that many machines stream, with one commit for all that wait.

Machines that each committed their own would queue for the one writer, and for the disk.
"""

import asyncio

from django.db import OperationalError

from core import live, threads
from sessions import reports, streaming
from sessions.reports import Batch

# After a commit for several machines has reached its viewers, the next waits this long. A thread
# at work would slow each write to a socket, and the machines would not yet be back with more.
PAUSE_SECONDS = 0.01

thread = threads.Threads("intake", 1)  # Always the same, whose connection has the pages cached.
# Each with the future that gets its transaction's error, or None.
_waiting: list[tuple[Batch, asyncio.Future[Exception | None]]] = []
_writer: asyncio.Task[None] | None = None


async def store(batch: Batch) -> None:
    """Anything but text may take long, so it is stored by itself."""
    if all(map(streaming.is_streamed, batch.reports)):
        error = await with_others(batch)
        if error is None:
            return
        if isinstance(error, OperationalError):
            raise error  # It may have been stored even so. The next hello finds out.
        # The fault may be another machine's.
    await threads.sockets.run(reports.store, *batch)


def with_others(batch: Batch) -> asyncio.Future[Exception | None]:
    global _writer
    _waiting.append((batch, outcome := asyncio.get_running_loop().create_future()))
    if _writer is None or _writer.done():
        _writer = asyncio.create_task(write())
    return outcome


async def write() -> None:
    while _waiting:
        taken, error = _waiting.copy(), None
        _waiting.clear()
        try:
            await thread.run(reports.store_batches, [batch for batch, _ in taken])
        except Exception as failure:
            error = failure
        for _, outcome in taken:
            if not outcome.cancelled():
                outcome.set_result(error)
        if len(taken) > 1:
            await live.passed_on()
            await asyncio.sleep(PAUSE_SECONDS)
