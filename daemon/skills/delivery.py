"""Links a session's skills into its own folder, and into its runtime's folders in HOME."""

import asyncio
import contextlib
import os
from pathlib import Path

from daemon import files, wire
from daemon.runtimes.base import SKILL_FOLDERS, Runtime
from daemon.skills import bundles, command
from daemon.transfers import Download
from daemon.workspace import BUNDLE_CACHE, SKILL_LINKS, Workspace


async def deliver(
    workspace: Workspace, spec: wire.SessionSpec, runtime: Runtime, download: Download
) -> None:
    """While the session's runtime is stopped."""
    if not (spec.skills or workspace.record.bundles):
        return
    wanted = [bundle.id for bundle in spec.skills]
    if wanted:
        # First, so that upkeep spares them from now on.
        _remember(workspace, wanted)
    for bundle in spec.skills:
        await bundles.fetch(workspace.data, spec.id, bundle, download)
    await asyncio.to_thread(_link_all, workspace, spec, runtime)
    _remember(workspace, wanted)


def _remember(workspace: Workspace, wanted: list[str]) -> None:
    if workspace.record.bundles != wanted:
        workspace.record.bundles = wanted
        workspace.save()


def _link_all(workspace: Workspace, spec: wire.SessionSpec, runtime: Runtime) -> None:
    skills = workspace.skill_folders(spec)
    _link(workspace, SKILL_LINKS, skills)
    if command.is_wanted(spec):
        command.install(workspace)
    for folder in SKILL_FOLDERS:
        # A folder that is shared as a login is the owner's own.
        if not any(map(Path(folder).is_relative_to, runtime.login_files)):
            _link(workspace, f"home/{folder}", skills if folder in runtime.skill_folders else {})


def _link(workspace: Workspace, folder: str, skills: dict[str, Path]) -> None:
    """Leaves what the agent has put there under other names."""
    present = files.names(workspace.root, folder)
    if not (present or skills):
        return
    missing, cache = dict(skills), workspace.data / BUNDLE_CACHE
    with files.open_folder(workspace.root, folder, create=True) as descriptor:
        for name in present:
            target = Path()
            with contextlib.suppress(OSError):
                target = Path(os.readlink(name, dir_fd=descriptor))
            if target == skills.get(name):
                del missing[name]
            elif name in skills or target.is_relative_to(cache):
                files.remove(workspace.root, f"{folder}/{name}")
        for name, target in missing.items():
            os.symlink(target, name, dir_fd=descriptor)
