"""Gives the sessions that have the bundled skill the `agentconsole` command that it speaks of."""

import importlib.util
import shlex
import sys
from pathlib import Path

from daemon import files, wire
from daemon.wire import packages
from daemon.workspace import SKILLS, Workspace

SKILL = "agentconsole-plan"
FOLDER = f"{SKILLS}/bin"
# All that `agentconsole plan` imports. In a checkout they lie outside Python's own folders.
PACKAGES = ("agentconsole", "core", "daemon", "knowledge", "plans")


def is_wanted(spec: wire.SessionSpec) -> bool:
    return any(SKILL in bundle.skills for bundle in spec.skills)


def install(workspace: Workspace) -> None:
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -I -m agentconsole "$@"\n'
    files.write_file(workspace.root, f"{FOLDER}/agentconsole", script)
    (workspace.root / FOLDER / "agentconsole").chmod(0o755)


def programs() -> list[Path]:
    """The command is the installed one, also where the daemon has been upgraded since."""
    found = importlib.util.find_spec("agentconsole")
    root = Path(found.origin).parents[1] if found and found.origin else packages.ROOT
    return [Path(sys.executable), *(root / name for name in PACKAGES)]
