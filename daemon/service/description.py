"""What a service runs, whichever manager runs it."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from daemon import environment
from daemon.errors import Fatal

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
ACCOUNT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._@-]{0,255}")
# Control characters, and bytes that are no UTF-8.
UNWRITABLE = re.compile("[\0-\x1f\x7f\ud800-\udfff]")
# A manager sets these itself, for the account that it runs the service as.
ACCOUNTS_OWN = ("USER", "LOGNAME", "SHELL")
CARRIED = (
    *environment.INHERITED,
    *environment.TOOLCHAINS,
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
)
COMMAND_SECONDS = 90


@dataclass(frozen=True)
class Service:
    name: str
    data: Path
    # Set for one that starts with the machine, rather than for the user who installs it.
    account: str = ""

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.name):
            raise Fatal("A service's name has up to 64 letters, digits, dots, dashes and _.")
        if self.account and not ACCOUNT.fullmatch(self.account):
            raise Fatal(f"{self.account!r} is not the name of an account.")
        for word in self.command:
            if UNWRITABLE.search(word):
                raise Fatal(f"{word!r} holds a character that a service's file cannot.")

    @property
    def command(self) -> list[str]:
        """The token is in the data folder."""
        return [sys.executable, "-P", "-m", "daemon", "--data", str(self.data)]


def _candidates() -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name not in ACCOUNTS_OWN
        and name.isidentifier()
        and any(fnmatchcase(name, pattern) for pattern in CARRIED)
    }


def withheld() -> list[str]:
    """Anyone may read a service's file, and a proxy's address can hold a password."""
    return [
        name
        for name, value in _candidates().items()
        if UNWRITABLE.search(value) or (name.lower().endswith("_proxy") and "@" in value)
    ]


def variables() -> dict[str, str]:
    """Those of this shell that the daemon needs to find the same runtimes, logins and network."""
    left_out = withheld()
    return {name: value for name, value in _candidates().items() if name not in left_out}


def call(*command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=COMMAND_SECONDS
        )
    except FileNotFoundError:
        raise Fatal(
            f"{command[0]} is not on PATH. Without it, have your own supervisor run "
            "`agentconsole daemon`."
        ) from None
    except subprocess.TimeoutExpired:
        raise Fatal(f"`{' '.join(command)}` did not end in {COMMAND_SECONDS} s.") from None
    if check and done.returncode:
        raise Fatal(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return done
