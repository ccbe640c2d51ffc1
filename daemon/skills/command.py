"""Gives the sessions that have the bundled skill the `agentconsole` command that it speaks of."""

import shlex
import sys
from pathlib import Path

from daemon import files, wire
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
    return [Path(sys.executable), *(Path(__file__).parents[2] / name for name in PACKAGES)]
