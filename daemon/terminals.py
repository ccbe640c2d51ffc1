"""The daemon's side of "Open in terminal". Its state is on disk, so it survives a restart."""

import asyncio
import json
import os
import shlex
import sys
from pathlib import Path

from daemon import files, logins, wire
from daemon.spool import Source, Spool
from daemon.terminal import LOCK, OFFER, TAKEN
from daemon.turn import Turn
from daemon.upgrades import versions
from daemon.wire import packages
from daemon.workspace import Workspace

POLL_SECONDS = 0.1


class Terminals:
    def __init__(self, data: Path, spool: Spool) -> None:
        self._data = data
        self._spool = spool
        sessions = data / "sessions"
        self.held = {
            path.parent.name for name in (OFFER, TAKEN) for path in sessions.glob(f"*/{name}")
        }

    def _root(self, session: str) -> Path:
        return self._data / "sessions" / session

    def offer(self, session: str, offer: dict[str, object]) -> str:
        """Returns the command to paste."""
        files.write_file(self._root(session), OFFER, json.dumps(offer))
        self.held.add(session)
        module = [sys.executable, "-P", "-m", "daemon.terminal"]
        if not versions.IS_INSTALLED:
            module = ["/usr/bin/env", f"PYTHONPATH={packages.ROOT}", *module]
        return shlex.join([*module, "--data", str(self._data), session])

    def withdraw(self, session: str) -> bool:
        """False while the terminal is open."""
        if session not in self.held:
            return True
        root = self._root(session)
        if root.exists():
            lock = files.take_lock(root / LOCK)
            if lock is None:
                return False
            try:
                files.remove(root, OFFER)
                files.remove(root, TAKEN)
            finally:
                os.close(lock)
            logins.settle(Workspace(self._data, root))
        self.held.remove(session)
        return True

    def _close(self, session: str) -> None:
        if session in self.held and self.withdraw(session):
            self._spool.add(Source(session), wire.TerminalClosed(), now=True)

    def notice_closed(self) -> None:
        for session in list(self.held):
            if not (self._root(session) / OFFER).exists():
                self._close(session)

    async def wait_until_closed(self, turn: Turn) -> None:
        """A command that was never used gives way to the turn."""
        self._close(turn.spec.id)
        if turn.spec.id in self.held:
            turn.report.notice("This session is open in a terminal. The turn starts when it exits.")
            with turn.waiting():
                while turn.spec.id in self.held:
                    await asyncio.sleep(POLL_SECONDS)
                    self._close(turn.spec.id)
