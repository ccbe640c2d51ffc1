"""A private Redis on loopback, which keeps nothing on disk. It ends with this process.

Installations on it stay apart by their databases' names, so most tests can use `shared().url`.
"""

import atexit
import socket
import subprocess
from contextlib import suppress
from functools import cache

# Its input ends when this process does, however that happens.
WATCH = '"$@" & echo $!; read _; kill -9 $! 2>/dev/null; wait'


class Redis:
    def __init__(self):
        # Held for good, so that nothing else is given the port while Redis is down.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.watcher = None
        atexit.register(self.close)

    def start(self):
        from tests.product import until
        from tests.programs import program

        flags = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.watcher = subprocess.Popen(
            ["sh", "-c", WATCH, "sh", program("redis-server"), *flags, "--logfile", "/dev/null"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
        self.pid = int(self.watcher.stdout.readline())
        until(self.answers, "Redis")
        return self

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as link:
            link.sendall(b"PING\r\n")
            return link.recv(16) == b"+PONG\r\n"
        return False

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)

    def kill(self):
        """`start` brings it back on the same port, empty."""
        if self.watcher:
            self.watcher.communicate()
            self.watcher = None

    def close(self):
        self.kill()
        self.reservation.close()


@cache
def shared():
    return Redis().start()
