"""`agentconsole service`: the daemon under systemd or launchd."""

import contextlib
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentconsole.data import StartError

if TYPE_CHECKING:
    from daemon.service.commands import Manager
    from daemon.service.description import Service

app = typer.Typer(help="Run this machine's daemon as a service.", no_args_is_help=True)


class Kind(StrEnum):
    systemd = "systemd"
    launchd = "launchd"


NAME = "agentconsole-daemon"
Name = Annotated[str, typer.Option(help="Another for each further daemon on this machine.")]
Data = Annotated[
    Path | None,
    typer.Option(envvar="AGENTCONSOLE_DATA", help="By default, the user's data folder."),
]
System = Annotated[
    bool, typer.Option("--system", help="Start with the machine, not with your login. Needs root.")
]
User = Annotated[
    str | None, typer.Option(help="With --system: whom it runs as. By default, who ran sudo.")
]
Using = Annotated[
    Kind | None, typer.Option("--manager", help="By default launchd on macOS, and else systemd.")
]
Upgrades = Annotated[
    bool | None,
    typer.Option(help="Whether the console may upgrade this daemon. Later starts remember it."),
]


@contextlib.contextmanager
def chosen(
    kind: Kind | None, name: str, data: Path | None, system: bool, user: str | None = None
) -> Iterator[tuple["Manager", "Service"]]:
    from daemon.errors import Fatal
    from daemon.service import commands

    try:
        yield commands.manager_named(kind), commands.describe(name, data, system, user)
    except (Fatal, OSError) as error:
        raise StartError(str(error)) from None


@app.command()
def install(
    server: Annotated[str | None, typer.Option(help="The console's URL.")] = None,
    token: Annotated[str | None, typer.Option(help="From “Add machine”.")] = None,
    upgrades: Upgrades = None,
    data: Data = None,
    system: System = False,
    user: User = None,
    name: Name = NAME,
    manager: Using = None,
) -> None:
    """Install and start it, or renew it. A machine that has run needs no --server or --token."""
    from daemon.service import commands

    with chosen(manager, name, data, system, user) as found:
        print(*commands.install(*found, server, token, upgrades), sep="\n")


@app.command()
def uninstall(system: System = False, name: Name = NAME, manager: Using = None) -> None:
    """Stop and remove it. Running turns are interrupted; the data folder stays."""
    from daemon.service import commands

    with chosen(manager, name, None, system) as found:
        print(*commands.uninstall(*found), sep="\n")


@app.command()
def status(
    data: Data = None, system: System = False, name: Name = NAME, manager: Using = None
) -> None:
    """Say whether it runs. The exit status is 3 if it does not."""
    from daemon.service import commands

    with chosen(manager, name, data, system) as found:
        is_running, lines = commands.status(*found)
    print(*lines, sep="\n")
    raise typer.Exit(0 if is_running else 3)


@app.command("print")
def show(
    data: Data = None,
    system: System = False,
    user: User = None,
    name: Name = NAME,
    manager: Using = None,
) -> None:
    """Print the unit or property list, and change nothing."""
    with chosen(manager, name, data, system, user) as (using, service):
        print(using.text(service), end="")
