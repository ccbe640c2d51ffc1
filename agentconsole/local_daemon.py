"""The daemon of the machine `local`. It outlives a crashed server, and the next one adopts it."""

import fcntl
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from agentconsole.data import write_private
from daemon import wire
from daemon.wire import logs

log = logging.getLogger(__name__)

LOG_FILE = "daemon.log"
STOP_SECONDS = 15
MAX_PAUSE_SECONDS = 30
# The server's variables, which no agent may inherit. Those with PG are libpq's.
OURS = ("AGENTCONSOLE_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "PG")


class LocalDaemon:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.child: subprocess.Popen[bytes] | None = None
        self.stopping = threading.Event()
        self.keeper = threading.Thread(target=self.keep_running, name="daemon", daemon=True)

    def stored_token(self) -> str:
        try:
            text = (self.folder / wire.ENROLMENT_FILE).read_bytes()
            return wire.Enrolment.model_validate_json(text).token
        except (OSError, ValidationError):
            return ""

    def start(self, server: str, token: str) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        enrolment = wire.Enrolment(server=server, token=token, local=True)
        write_private(self.folder / wire.ENROLMENT_FILE, enrolment.model_dump_json())
        self.keeper.start()

    def running_pid(self) -> int | None:
        """The lock, unlike a process id alone, cannot belong to some later process."""
        if self.child and self.child.poll() is None:
            return self.child.pid
        with suppress(FileNotFoundError), (self.folder / wire.LOCK_FILE).open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read() or 0) or None
        return None

    def keep_running(self) -> None:
        pause, last_start = 0.25, 0.0
        while True:
            if self.running_pid() is None:
                if self.child:
                    log.warning("The local daemon exited; see %s", self.folder / LOG_FILE)
                keeps_failing = self.child and time.monotonic() - last_start < pause + 1
                pause = min(2 * pause, MAX_PAUSE_SECONDS) if keeps_failing else 0.25
                self.child, last_start = self.spawn(), time.monotonic()
            if self.stopping.wait(pause):
                return

    def spawn(self) -> subprocess.Popen[bytes]:
        env = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
        env |= {name: os.environ[name] for name in (logs.FORMAT, logs.LEVEL) if name in os.environ}
        with (self.folder / LOG_FILE).open("ab") as output:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "daemon", "--data", self.folder],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def stop(self) -> None:
        self.stopping.set()
        if self.keeper.ident is None:
            return
        self.keeper.join()
        for how, seconds in ((signal.SIGTERM, STOP_SECONDS), (signal.SIGKILL, 1)):
            if pid := self.running_pid():
                with suppress(ProcessLookupError):
                    os.kill(pid, how)
            deadline = time.monotonic() + seconds
            while self.running_pid() and time.monotonic() < deadline:
                time.sleep(0.02)
