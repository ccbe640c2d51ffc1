"""The command line. Each command imports what it needs, so that the light ones start at once."""

import os
import sys
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from agentconsole import judge_cli, memory_cli, operations_cli, service_cli, skills_cli
from agentconsole.cli_options import Data, Token, Url
from agentconsole.data import DATABASE_FILE, StartError, default_folder
from agentconsole.moving import cli as moving_cli
from core.terminal import ClientError
from plans.terminal import cli as plan_cli

app = typer.Typer(
    help="A console for your team's coding agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(skills_cli.app, name="skills")
app.add_typer(memory_cli.app, name="memory")
app.add_typer(plan_cli.app, name="plan")
app.add_typer(service_cli.app, name="service")
app.command()(judge_cli.judge)
app.command()(moving_cli.move_to_postgres)
app.add_typer(operations_cli.app)


class Role(StrEnum):
    owner = "owner"
    admin = "admin"
    member = "member"
    viewer = "viewer"


def show_version(wanted: bool) -> None:
    if wanted:
        print(version("agentconsole"))
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def use_folder(data: Path | None) -> Path:
    folder = (data or default_folder()).expanduser().resolve()
    os.environ["AGENTCONSOLE_DATA"] = str(folder)
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentconsole.settings"
    return folder


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    data: Data = None,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave background jobs to `agentconsole worker`.")
    ] = False,
    no_daemon: Annotated[
        bool, typer.Option("--no-daemon", help="Do not run the machine `local`.")
    ] = False,
) -> None:
    """Run the console, its background jobs and the machine `local`."""
    from agentconsole import server

    server.run(use_folder(data), host, port, with_worker=not no_worker, with_daemon=not no_daemon)


@app.command()
def worker(
    threads: Annotated[int, typer.Option(min=1, max=200, help="Jobs run at once.")] = 12,
    data: Data = None,
    probe_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For /livez, /readyz and /metrics.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address of that port.")] = "127.0.0.1",
) -> None:
    """Run only background jobs, beside servers with the same DATABASE_URL and REDIS_URL."""
    from agentconsole.worker import run

    run(use_folder(data), threads, host, probe_port)


@app.command()
def add_user(
    email: str,
    org: Annotated[str, typer.Option(help="Made if it is new.")] = "default",
    role: Annotated[
        Role | None, typer.Option(help="A new member's is `member`; a present one keeps theirs.")
    ] = None,
    token: Annotated[bool, typer.Option("--token", help="Print an API token instead.")] = False,
    reclaim: Annotated[
        bool,
        typer.Option(
            "--reclaim", help="First end the account's password, sign-ins, tokens and identities."
        ),
    ] = False,
    data: Data = None,
) -> None:
    """Add a member, or find one, and print a one-time sign-in link."""
    from agentconsole import database, database_url

    folder = use_folder(data)
    if not (database_url.given() or (folder / DATABASE_FILE).exists()):
        print(f"No server has run on {folder} yet, so this starts a new database.", file=sys.stderr)
    database.open_migrated(folder)
    from core.errors import Refusal
    from orgs import accounts

    try:
        member, way_in = accounts.admit(
            org, email, role.value if role else None, as_token=token, reclaiming=reclaim
        )
    except Refusal as refusal:
        raise StartError(f"{refusal.field}: {refusal}" if refusal.field else str(refusal)) from None
    if not member.user.email_verified:
        print(
            "Nobody has proved that this address is theirs. If someone else may have used the "
            "account, run this again with --reclaim.",
            file=sys.stderr,
        )
    what = "API token" if token else "Sign-in link (works once)"
    print(f"{member.user.email} is {member.role} of {org}. {what}:\n{way_in}")


@app.command()
def daemon(
    server: Annotated[
        str | None, typer.Option(envvar="AGENTCONSOLE_DAEMON_SERVER", help="The console's URL.")
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(envvar="AGENTCONSOLE_DAEMON_TOKEN", help="From “Add machine”, or a pool's."),
    ] = None,
    data: Data = None,
    token_file: Annotated[
        typer.FileText | None,
        typer.Option(
            envvar="AGENTCONSOLE_DAEMON_TOKEN_FILE",
            errors="replace",
            help="Holds the token, and goes before --token.",
        ),
    ] = None,
    upgrades: service_cli.Upgrades = None,
) -> None:
    """Run this machine's agents. Later starts need neither --server nor --token."""
    from daemon.main import run

    os.environ.pop("AGENTCONSOLE_DAEMON_TOKEN", None)  # Git and npm get our environment.
    if token_file and not (token := token_file.read(4096).strip()):
        raise StartError(f"{token_file.name} holds no token.")
    run((data or default_folder()).expanduser().resolve(), server, token, upgrades)


@app.command()
def ask(
    agent: str,
    text: Annotated[str, typer.Argument(help="The task, or - to read it from standard input.")],
    session: Annotated[str | None, typer.Option(help="Follow up in this session.")] = None,
    url: Url = "http://127.0.0.1:8000",
    token: Token = "",
) -> None:
    """Give an agent a task and stream its answer. Ctrl-C stops the agent."""
    from agentconsole.ask import run

    run(url, token, agent, sys.stdin.read() if text == "-" else text, session)


Folder = Annotated[
    Path | None,
    typer.Option(
        "--data",
        help="Without it: the server of AGENTCONSOLE_URL and AGENTCONSOLE_TOKEN if those are set, "
        "or else AGENTCONSOLE_DATA, or else your user data folder.",
    ),
]
Org = Annotated[str | None, typer.Option(help="By default `default`, or the token's.")]


@app.command()
def apply(
    file: Annotated[str, typer.Argument(help="YAML, or - to read it from standard input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="Reset what the file leaves out of an entry it names.")
    ] = False,
    org: Org = None,
    data: Folder = None,
) -> None:
    """Set an organisation up as a file says: all of it, or nothing."""
    from agentconsole.config import commands
    from agentconsole.config.outcome import Outcome

    options = commands.read(file) | {"dry_run": dry_run, "exact": exact}
    if console := None if data else commands.server(org):
        commands.report(Outcome.model_validate(console.call("configuration", options)))
    else:
        commands.report(commands.apply(use_folder(data), org or commands.DEFAULT_ORG, options))


@app.command()
def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, standard output.")
    ] = None,
    org: Org = None,
    data: Folder = None,
) -> None:
    """Write an organisation's configuration as YAML, with no secret's value."""
    from agentconsole.config import commands

    if console := None if data else commands.server(org):
        commands.write(console.call("configuration")["text"], output)
    else:
        commands.write(commands.export(use_folder(data), org or commands.DEFAULT_ORG), output)


def main() -> None:
    try:
        app(prog_name="agentconsole")
    except (StartError, ClientError) as error:
        sys.exit(f"agentconsole: {error}")
    finally:
        # `atexit` is too late to look up Redis's host name, which takes a new thread.
        if live := sys.modules.get("core.live"):
            live.drain()
