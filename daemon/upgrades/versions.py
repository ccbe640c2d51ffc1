"""The versions in a data folder, and which of them runs.

The installed daemon never changes, and starts whichever `versions/current` names. So that file,
the variables below and `--data` must mean the same to every version.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import NoReturn

from daemon import files
from daemon.log import log
from daemon.wire import packages

FOLDER = "versions"
# Two builds: the one to run, and the one that was installed when it was chosen.
CURRENT = f"{FOLDER}/current"
# For the flags of one version to reach the next without showing in the list of processes.
SERVER_VARIABLE, TOKEN_VARIABLE = "AGENTCONSOLE_PASSED_SERVER", "AGENTCONSOLE_PASSED_TOKEN"

IS_INSTALLED = not (packages.ROOT / packages.ENTRY).exists() or packages.ROOT.parent.name != FOLDER
BUILD = packages.build_of(packages.sources())


@functools.cache
def version() -> str:
    if not IS_INSTALLED:
        manifest = (packages.ROOT / packages.MANIFEST).read_bytes()
        return packages.Manifest.model_validate_json(manifest).version
    try:
        return metadata.version("agentconsole")
    except metadata.PackageNotFoundError:
        return "unknown"


def store(data: Path, build: str, contents: Mapping[str, bytes]) -> None:
    """Beside the running version. Any other, whole or not, is removed."""
    files.remove_except(data, FOLDER, [CURRENT, f"{FOLDER}/{BUILD}"])
    for name, content in contents.items():
        files.write_file(data, f"{FOLDER}/{build}/{name}", content)


def _current(data: Path) -> tuple[str, str]:
    text = (files.read_file(data, CURRENT, 1000) or b"").decode(errors="replace")
    build, _, installed = text.strip().partition(" ")
    return build, installed


def choose(data: Path, build: str) -> None:
    installed = BUILD if IS_INSTALLED else _current(data)[1]
    write_durably(data, CURRENT, f"{build} {installed}\n")


def chosen(data: Path) -> str:
    """The build to run in this one's place, if any. Installing by hand overrules an upgrade."""
    build, installed = _current(data)
    if not IS_INSTALLED or build in ("", BUILD):
        return ""
    folder = data / FOLDER / build
    with contextlib.suppress(OSError, ValueError):
        is_whole = packages.build_of(packages.sources(folder)) == build
        if installed == BUILD and is_whole and (folder / packages.ENTRY).exists():
            return build
    why = "is damaged" if installed == BUILD else "came before this installation"
    log.warning("The upgrade to %s %s, so the installed version runs.", build[:8], why)
    files.remove(data, CURRENT)
    return ""


def command(named: Path, build: str) -> list[str]:
    return [sys.executable, "-P", str(named.resolve() / FOLDER / build), "--data", str(named)]


def passing(server: str | None, token: str | None) -> dict[str, str]:
    return {**os.environ, SERVER_VARIABLE: server or "", TOKEN_VARIABLE: token or ""}


def become(named: Path, build: str, env: Mapping[str, str]) -> NoReturn:
    """The process stays the same, so a terminal or a service manager notices nothing."""
    os.execve(sys.executable, command(named, build), env)


def write_durably(data: Path, name: str, content: bytes | str) -> None:
    """Unlike the spool's entries, these must survive a power cut."""
    files.write_file(data, name, content, durably=True)
