"""A TCP balancer on loopback. Each connection goes to the next port that accepts it."""

import asyncio
import threading
from contextlib import suppress


class Balancer:
    def __init__(self, ports=()):
        self.ports = list(ports)  # A test may change these at any time.
        self.turn = 0
        self.writers = set()
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        self.server = self.call(asyncio.start_server(self.join, "127.0.0.1", 0))
        self.port = self.server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    async def dial(self):
        ports = list(self.ports)
        self.turn += 1
        for step in range(self.turn, self.turn + len(ports)):
            with suppress(OSError):
                return await asyncio.open_connection("127.0.0.1", ports[step % len(ports)])
        return None

    async def join(self, reader, writer):
        if (far := await self.dial()) is None:
            writer.close()
            return
        self.writers |= {writer, far[1]}
        await asyncio.gather(copy(reader, far[1]), copy(far[0], writer))
        self.writers -= {writer, far[1]}

    def cut(self):
        """Drops every open connection, as a network would."""

        async def abort():
            for writer in self.writers:
                writer.transport.abort()

        self.call(abort())

    def close(self):
        async def finish():
            self.server.close()
            while others := asyncio.all_tasks() - {asyncio.current_task()}:
                for writer in self.writers:
                    writer.transport.abort()
                await asyncio.wait(others, timeout=0.05)

        self.call(finish())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


async def copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()
