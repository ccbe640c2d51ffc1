"""Writing a WebSocket frame straight to its connection.

Daphne frames a message anew for each socket, and Twisted then registers the socket with the event
loop, waits a turn, writes and unregisters it. That costs several times as much as the write.
"""

from functools import lru_cache
from typing import Any

from websockets.frames import Frame, Opcode

MAX_CHARS = 16_000  # Longer ones are rare, and are not kept in memory.


@lru_cache(maxsize=1)  # A push goes to all its viewers in a row.
def framed(text: str) -> bytes:
    return Frame(Opcode.TEXT, text.encode()).serialize(mask=False)


class Line:
    def __init__(self, protocol: Any) -> None:
        self.protocol = protocol

    @classmethod
    def behind(cls, send: Any) -> "Line | None":
        """None unless this is daphne's `send`, with plain TCP and the buffers that we know."""
        protocol = next(iter(getattr(send, "args", ())), None)
        transport = getattr(protocol, "transport", None)
        is_known = all(hasattr(transport, name) for name in ("dataBuffer", "_tempDataLen", "TLS"))
        return cls(protocol) if is_known and not transport.TLS else None  # type: ignore[union-attr]

    def write(self, text: str) -> bool:
        """False if it must go the usual way, as when it would overtake something."""
        protocol, transport = self.protocol, self.protocol.transport
        if protocol.state != protocol.STATE_OPEN or not transport.connected:
            return False
        is_waiting = protocol.send_queue or transport.dataBuffer or transport._tempDataLen
        if is_waiting or len(text) > MAX_CHARS:
            return False
        frame = framed(text)
        written = transport.writeSomeData(frame)
        if not isinstance(written, int):  # An error, which Twisted must meet for itself.
            return False
        if written < len(frame):
            transport.write(frame[written:])
        return True
