"""Keeps this process from reaching or running anything, whatever its input says."""

import errno
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from unittest import mock

from daemon.wire.schemas import WORKER

LOOKUPS = ("getaddrinfo", "gethostbyname", "gethostbyaddr", "getnameinfo")
NETWORK = {f"socket.{name}" for name in (*LOOKUPS, "connect", "sendto", "sendmsg")}
PROGRAMS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}

_seals = []


class Seal:
    def __init__(self, own_services):
        self.own_services, self.refused = own_services, []

    def admits(self, event, arguments):
        if event == "socket.connect":
            return arguments[1] in self.own_services
        if event == "socket.getaddrinfo":
            return arguments[:2] in self.own_services
        # The checker of JSON Schemas reads its input as data, and fetches no reference.
        is_python = (
            event in ("subprocess.Popen", "os.posix_spawn") and arguments[0] == sys.executable
        )
        return is_python and str(WORKER) in map(str, arguments[1])


def _audit(event, arguments):
    if (
        _seals
        and (event in NETWORK or event in PROGRAMS)
        and not _seals[0].admits(event, arguments)
    ):
        _seals[0].refused.append(event)
        raise ConnectionRefusedError(errno.ECONNREFUSED, "This process is sealed")


@cache
def _listen():
    sys.addaudithook(_audit)


@contextmanager
def sealed(own_services=()):
    """It holds for every thread, and is lifted only once the work handed to them has ended."""
    _listen()
    handed, submit = [], ThreadPoolExecutor.submit

    def note(*arguments, **options):
        handed.append(future := submit(*arguments, **options))
        return future

    _seals.append(seal := Seal(own_services))
    with mock.patch.object(ThreadPoolExecutor, "submit", note):
        try:
            yield seal
        finally:
            while handed:
                wait([handed.pop()])
            _seals.remove(seal)
