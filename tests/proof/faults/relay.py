"""A loopback relay in front of the product, whose connections can all be cut."""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Passage)
        self.target, self.open = ("127.0.0.1", port), set()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def cut(self):
        for connection in self.open.copy():
            hang_up(connection)

    def close(self):
        self.shutdown()
        self.server_close()
        self.cut()


class Passage(BaseRequestHandler):
    def handle(self):
        near = self.request
        with suppress(OSError), socket.create_connection(self.server.target) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.server.open.add(near)
            back = threading.Thread(target=carry, args=[far, near], daemon=True)
            back.start()
            carry(near, far)
            back.join()
        self.server.open.discard(near)


def carry(source, sink):
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
    hang_up(source)
    hang_up(sink)


def hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
