"""The operator's commands. Each imports what it needs."""

from pathlib import Path
from typing import Annotated

import typer

from agentconsole.cli_options import Data
from agentconsole.data import new_key as make_key

app = typer.Typer()


def folder_of(data: Path | None) -> Path:
    from agentconsole.cli import use_folder

    return use_folder(data)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The .tar.gz to write. It may replace a backup.")],
    key: Annotated[bool, typer.Option(help="Include the key that opens the secrets.")] = True,
    files: Annotated[bool, typer.Option(help="Include attachments and other files.")] = True,
    data: Data = None,
) -> None:
    """Write the database, the files and the key to one file. The server may be running."""
    from agentconsole.operations import commands

    commands.back_up(folder_of(data), file.expanduser().resolve(), with_key=key, with_files=files)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="What `backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace an installation that is there.")
    ] = False,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="No server has run since the backup: go on with its work."),
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only check that it is whole.")] = False,
    data: Data = None,
) -> None:
    """Put a backup in place. Every server and worker must be stopped."""
    from agentconsole.operations import commands

    if check:
        commands.check(file.expanduser())
    else:
        commands.restore(folder_of(data), file.expanduser(), replace=replace, resume=resume)


@app.command()
def rotate_key(data: Data = None) -> None:
    """Seal every secret with a new key, and end all sign-ins."""
    from agentconsole.operations import commands

    commands.rotate_key(folder_of(data))


@app.command()
def new_key() -> None:
    """Print a random key, for AGENTCONSOLE_SECRET_KEY. It changes nothing."""
    print(make_key())


@app.command()
def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    data: Data = None,
) -> None:
    """Check an installation or a daemon's folder, and say what to mend. Exits 1 on an error."""
    from agentconsole.operations.doctor import report

    raise typer.Exit(report.run(folder_of(data), as_json=as_json))
