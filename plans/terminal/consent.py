"""A plan's commands run only once the person has seen them. That is kept outside the repository."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from plans.engine.errors import PlanError
from plans.engine.folder import Folder
from plans.engine.models import Command
from plans.terminal import git
from plans.terminal.options import Options
from plans.terminal.output import agrees, has_terminal, literal, note


def obtain(path: Path, folder: Folder, commands: Sequence[Command], options: Options) -> None:
    records = _records(folder, options.data)
    unseen = [command for command in commands if not (records / _digest(command.text)).exists()]
    if not unseen:
        return
    note(f"The plan wants to run these in {folder.root}, as you and with no sandbox:")
    for command in unseen:
        note(f"  {path / command.where.file}:{command.where.line}\n    $ {literal(command.text)}")
    insist(options)
    try:
        for made in (records.parents[1], records):
            made.mkdir(0o700, parents=True, exist_ok=True)
        for command in unseen:
            (records / _digest(command.text)).write_text(f"{folder.path}\n{command.text}\n")
    except (OSError, UnicodeError) as error:
        note(f"The approval holds only this once, since it cannot be kept: {error}")


def insist(options: Options) -> None:
    """What is piped in was written before the commands were shown, and so approves nothing."""
    if options.yes:
        return
    if not has_terminal():
        raise PlanError(
            "Nothing was run. To approve them, repeat this in a terminal or with --yes."
        )
    if not agrees("Run them?"):
        raise PlanError("Nothing was run, since the commands were not approved.")


def _records(folder: Folder, data: Path | None) -> Path:
    data = (data or Path(platformdirs.user_data_dir("agentconsole"))).expanduser().resolve()
    records = data / "approved-commands" / _digest(str(folder.path))
    is_within = git.is_repository(folder) and records.is_relative_to(folder.root)
    if is_within and git.ask(folder.root, "ls-files", "--", str(records)):
        raise PlanError(f"{records} came with the repository, so it approves nothing. Remove it.")
    return records


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()
