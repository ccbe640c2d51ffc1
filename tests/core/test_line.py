import socket
from functools import partial
from types import SimpleNamespace

from twisted.internet import tcp
from twisted.internet.testing import MemoryReactor
from websockets.frames import Frame, Opcode

from core.line import Line


def test_frames_keep_their_order_when_the_reader_stalls():
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    protocol = SimpleNamespace(state=3, STATE_OPEN=3, send_queue=[])
    protocol.transport = transport = tcp.Connection(ours, protocol, MemoryReactor())
    transport.connected = True
    line = Line.behind(partial(print, protocol))
    with ours, theirs:
        wanted, got, direct = b"", b"", []
        for number in range(40):
            text = f"{number} é " * 1500
            wanted += (frame := Frame(Opcode.TEXT, text.encode()).serialize(mask=False))
            direct.append(line.write(text))
            if not direct[-1]:
                transport.write(frame)  # As daphne then does.
            if number % 3 == 2:
                transport.doWrite()
                got += theirs.recv(2**20)
        while len(got) < len(wanted):
            transport.doWrite()
            got += theirs.recv(2**20)
        assert got == wanted
        assert direct[0]
        assert not all(direct)
        protocol.state = 2
        assert not line.write("After the close has begun")


def test_another_server_is_left_to_send_for_itself():
    assert Line.behind(print) is None
