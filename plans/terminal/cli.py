"""`agentconsole plan`: its flags. The work is imported late, so that others start at once."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Analyse, slice and run a plan. Exit codes: 0 success, 1 failure, 2 misuse, "
    "3 no such plan, 4 parse error, 5 cycle, 6 over budget, 7 paused for a person, 8 gate failed.",
    no_args_is_help=True,
)


class Budget(StrEnum):
    conservative = "conservative"
    comfortable = "comfortable"
    aggressive = "aggressive"


class Hitl(StrEnum):
    hard = "hard"
    soft = "soft"
    phase_only = "phase-only"


class Testing(StrEnum):
    tests_and_gate = "tests+gate"
    implement_only = "implement-only"
    granular = "granular"


class GraphFormat(StrEnum):
    json = "json"
    dot = "dot"


class SliceFormat(StrEnum):
    text = "text"
    json = "json"


Dir = Annotated[Path, typer.Argument(metavar="DIR", help="The plan's folder.", readable=False)]
BudgetFlag = Annotated[
    Budget | None,
    typer.Option(help="120,000, 180,000 or 250,000 tokens a group. At first, conservative."),
]


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    from plans.engine.errors import PlanError
    from plans.terminal.output import located, note

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        yield
    except PlanError as error:
        note(f"agentconsole: {located(path, str(error))}")
        raise typer.Exit(error.exit_code) from None


@app.command()
def analyze(path: Dir) -> None:
    """Write a scoreboard and a punch list into DIR/.ai-harness/analysis/."""
    from plans.terminal import reading

    with reporting(path):
        reading.analyze(path)


@app.command()
def dag(
    path: Dir, form: Annotated[GraphFormat, typer.Option("--format")] = GraphFormat.json
) -> None:
    """Print the stories' dependencies, their order, cycles and priorities."""
    from plans.terminal import reading

    with reporting(path):
        reading.dag(path, form)


@app.command("slice")
def slice_into_groups(
    path: Dir,
    budget: BudgetFlag = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write nothing.")] = False,
    form: Annotated[SliceFormat, typer.Option("--format")] = SliceFormat.text,
) -> None:
    """Cut the plan into groups that each fit one session, in DIR/.ai-harness/groups/."""
    from plans.terminal import slicing

    with reporting(path):
        slicing.command(path, budget and budget.value, dry_run=dry_run, as_json=form == "json")


@app.command()
def run(
    path: Dir,
    group: Annotated[int | None, typer.Option(min=1, help="By default, the next one.")] = None,
    hitl: Annotated[
        Hitl | None, typer.Option(help="When a person decides. At first, hard: after each group.")
    ] = None,
    testing: Annotated[Testing | None, typer.Option(help="At first, tests+gate.")] = None,
    budget: BudgetFlag = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve the plan's commands.")] = False,
    timeout: Annotated[
        int, typer.Option(min=1, max=86_400, help="Seconds for each command that runs here.")
    ] = 1800,
    agent: Annotated[str | None, typer.Option(help="Have this agent do the work.")] = None,
    plan: Annotated[
        str | None, typer.Option(help="With --agent: its name in the console, if it is not found.")
    ] = None,
    url: Annotated[str, typer.Option(envvar="AGENTCONSOLE_URL")] = "http://127.0.0.1:8000",
    token: Annotated[str, typer.Option(envvar="AGENTCONSOLE_TOKEN", show_default=False)] = "",
    data: Annotated[
        Path | None,
        typer.Option(
            envvar="AGENTCONSOLE_DATA", help="Keeps approvals. By default, your user data folder."
        ),
    ] = None,
) -> None:
    """Test a group and print its handoff. With no --agent, the work is what you have done."""
    from plans.terminal.options import Options

    chosen = [mode and mode.value for mode in (hitl, testing, budget)]
    options = Options(group, chosen[0], chosen[1], chosen[2], yes, timeout, data)
    if plan and agent is None:
        raise typer.BadParameter("It goes with --agent.", param_hint="--plan")
    with reporting(path):
        if agent is None:
            from plans.terminal import by_hand

            raise typer.Exit(by_hand.run(path, options))
        from plans.terminal import by_agent

        raise typer.Exit(by_agent.run(path, options, agent, plan, url, token))


@app.command()
def report(path: Dir) -> None:
    """Print the last handoff."""
    from plans.terminal import reading

    with reporting(path):
        reading.report(path)


@app.command()
def resume(path: Dir) -> None:
    """Print the prompt that starts the next group in a fresh session."""
    from plans.terminal import reading

    with reporting(path):
        reading.resume(path)
