"""The machine's sandbox: whether there is one, and the command that puts a program into it."""

import asyncio
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from daemon import config_files, wire
from daemon.errors import Failed
from daemon.masking import clip, storable
from daemon.sandbox import account, bubblewrap, settings
from daemon.sandbox.layout import follow, is_reachable
from daemon.sandbox.policy import Needs, Policy

# Either marks a server's folder. One that has its key from a variable lacks the first.
SERVER_FILES = ("secret.key", "server.lock")


class Sandbox:
    def __init__(self, data: Path, named: Path, local: bool, on_change: Callable[[], None]) -> None:
        """`named` is the data folder as it was given, which for `local` is within the server's."""
        self._data = data
        self._file = data / settings.FILE
        self._named = named
        self._local = local
        self._on_change = on_change
        self._stamp: object = ()
        self.settings = settings.Settings()
        self._program = ""
        self._obstacle = ""
        self.reread()
        self.look_again()

    def reread(self) -> None:
        if self._stamp != (stamp := config_files.stamp(self._file)):
            self._stamp, self.settings = stamp, settings.read(self._file)
            self._on_change()

    def look_again(self) -> None:
        """Once bubblewrap has worked, a failure stops the command rather than free it."""
        if self._program:
            return
        before = self._obstacle
        try:
            self._program, self._obstacle = bubblewrap.find(), ""
        except bubblewrap.Unavailable as error:
            self._obstacle = str(error)
        if self._obstacle != before:
            self._on_change()

    def conditions(self) -> object:
        """A runtime that was started under other ones is outdated."""
        self.reread()
        self.look_again()
        return self._program, self.settings

    def _policy(self) -> Policy:
        usual = [os.environ.get("AGENTCONSOLE_DATA"), platformdirs.user_data_dir("agentconsole")]
        near = [self._named.parent, self._data.parent, *(Path(n).absolute() for n in usual if n)]
        servers = [f for f in near if any(map(os.path.exists, (f / n for n in SERVER_FILES)))]
        servers += [self._named.parent] if self._local else []
        return Policy(self._data, [follow(folder)[0] for folder in servers], self.settings)

    async def wrapper(self, needs: Needs) -> list[str]:
        """The program and its options, for `processes.spawn`. Empty if there is no sandbox."""
        self.conditions()
        if self.settings.halts:
            raise Failed("machine", self.settings.problem, "Correct the file on the machine.")
        if not (self._program and self.settings.sandbox):
            if needs.is_confined:
                what = "An outsider's code" if needs.is_untrusted else "A read-only session"
                message = f"{what} runs only in a sandbox, and this machine has none."
                raise Failed("machine", message, "The machine's page says how to turn it on.")
            return []
        policy = self._policy()
        mounts = await asyncio.to_thread(lambda: policy.layout(needs).options())
        mounts += account.with_home(needs.home) if needs.home else []
        return [self._program, *bubblewrap.namespaces(), *mounts]

    def describe(self) -> wire.Isolation:
        reason = self._obstacle
        if not self.settings.sandbox:
            reason = f"The machine's owner has turned it off, with sandbox = false in {self._file}."
        readable, writable = (
            [_label(path) for path in paths if not self._fault(path)]
            for paths in (self.settings.readable, self.settings.writable)
        )
        return wire.Isolation(
            sandboxed=not reason,
            reason=storable(reason),
            file=_label(self._file),
            readable=readable,
            writable=writable,
        )

    def problems(self) -> Iterator[str]:
        if self.settings.problem:
            yield clip(storable(self.settings.problem), 2000)
        for path in (*self.settings.readable, *self.settings.writable):
            if fault := self._fault(path):
                yield f"{_label(self._file)}: {_label(path)} is not granted, because {fault}."

    def _fault(self, granted: Path) -> str:
        real, _ = follow(granted)
        if self._policy().is_sealed(real):
            return "it is always hidden from agents"
        return "" if is_reachable(real) else "it does not exist or cannot be reached"


def _label(path: Path) -> str:
    return clip(storable(str(path)), 1000)
