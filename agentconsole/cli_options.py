"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None,
    typer.Option(envvar="AGENTCONSOLE_DATA", help="By default, your user data folder."),
]
Url = Annotated[str, typer.Option(envvar="AGENTCONSOLE_URL")]
Token = Annotated[str, typer.Option(envvar="AGENTCONSOLE_TOKEN", show_default=False)]
