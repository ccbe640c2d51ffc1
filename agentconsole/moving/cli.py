import os
from pathlib import Path
from typing import Annotated

import typer

from agentconsole.data import default_folder


def move_to_postgres(
    data: Annotated[
        Path | None,
        typer.Option(envvar="AGENTCONSOLE_DATA", help="By default, your user data folder."),
    ] = None,
) -> None:
    """Copy a stopped server's SQLite database into the empty one that DATABASE_URL names."""
    from agentconsole.moving import move

    folder = (data or default_folder()).expanduser().resolve()
    os.environ["AGENTCONSOLE_DATA"] = str(folder)
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentconsole.settings"
    move.run(folder)
