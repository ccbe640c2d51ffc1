"""`agentconsole memory`: a person's local memory, in Git and in their personal layer."""

import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlencode

import typer

from agentconsole.cli_options import Data, Token, Url
from agentconsole.data import StartError, default_folder
from knowledge.local import Problem, files, hook_settings, hooks, layout, ledger, repository, setup
from knowledge.local import sync as syncing

app = typer.Typer(
    help="Keep your Claude Code and Codex memory in Git, or copy it to and from an agent.",
    no_args_is_help=True,
)

ENTRIES_PER_REQUEST = 100


class Runtime(StrEnum):
    claude = "claude"
    codex = "codex"


Only = Annotated[Runtime | None, typer.Option("--runtime", help="Leave the other one alone.")]
Agent = Annotated[
    str, typer.Option(metavar="NAME", help="The agent that keeps your personal layer.")
]


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise StartError(printable(str(problem))) from None
    except OSError as error:
        raise StartError(f"{error.filename}: {error.strerror}.") from None


def printable(text: str) -> str:
    """A remote's messages and file names must not be able to drive the terminal."""
    return "".join(each if each.isprintable() else "?" for each in text)


def data_folder(data: Path | None) -> Path:
    return (data or default_folder()).expanduser().resolve()


def chosen_roots(only: Runtime | None) -> layout.Roots:
    return {name: root for name, root in layout.default_roots().items() if only in (None, name)}


def count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


@app.command()
@explained()
def init(
    remote: Annotated[str, typer.Argument(help="A private Git repository, which may be empty.")],
    only: Only = None,
    data: Data = None,
) -> None:
    """Join this computer's memory with the repository's, and install the hooks."""
    if not remote.strip():
        raise Problem("Give the address or the path of a Git repository.")
    if not re.match("[^/]+:", remote):
        remote = str(Path(remote).expanduser().resolve())
    chosen = setup.Setup(data_folder(data), remote, chosen_roots(only))
    for runtime, root in chosen.roots.items():
        hook_settings.read(runtime, root)  # Settings that are broken stop it before any change.
    with setup.locked(chosen, syncing.SECONDS) as copy:
        repository.fetch(copy)
        with suppress(Problem):
            for runtime, root in setup.load(chosen.data).roots.items() - chosen.roots.items():
                hook_settings.uninstall(runtime, root)
        setup.save(chosen)
    for runtime, root in chosen.roots.items():
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        hook_settings.install(runtime, root, chosen.data)
        print(f"Hooks are in {root / hook_settings.FILES[runtime]}.")
    if "codex" in chosen.roots:
        print("Codex runs them only once you trust them: start it and enter /hooks.")
    exchange(chosen, push=True)


@app.command()
@explained()
def pull(data: Data = None) -> None:
    """Take in what your other computers have pushed."""
    exchange(setup.load(data_folder(data)), push=False)


@app.command()
@explained()
def push(data: Data = None) -> None:
    """Pull, then send what has changed here."""
    exchange(setup.load(data_folder(data)), push=True)


def exchange(chosen: setup.Setup, *, push: bool) -> None:
    state = syncing.run(chosen, push=push)
    sent = f", sent {len(state.sent)}" if push else ""
    print(f"Received {count(len(state.received), 'change', 'changes')}{sent}.")
    for line in attention(chosen, state):
        print(printable(line), file=sys.stderr)


def attention(chosen: setup.Setup, state: syncing.State) -> Iterator[str]:
    for name in state.conflicts:
        path = layout.path_of(chosen.roots, name)
        yield f"Conflict: {path} is another version of {path.stem}. Merge it in, then delete it."
    for reason in sorted(set(state.left_out.values())):
        yield f"Left out: {reason}"


@app.command()
@explained()
def status(data: Data = None) -> None:
    """Show conflicts, what is not pushed yet, and why. It does not contact the remote."""
    chosen = setup.load(data_folder(data))
    with setup.locked(chosen, syncing.SECONDS) as copy:
        state = syncing.look(chosen.roots, copy)
    lines = [f"Remote: {repository.without_password(chosen.remote)}"]
    for runtime, root in chosen.roots.items():
        held = sum(name.startswith(runtime) for name in state.here)
        hooked = "installed" if hook_settings.is_installed(runtime, root) else "missing: run init"
        lines.append(f"{root}: {count(held, 'file', 'files')}, hooks {hooked}")
    lines += [f"Not pushed: {layout.path_of(chosen.roots, name)}" for name in state.unsent]
    if chosen.failure.exists():
        lines.append(f"The last attempt failed: {chosen.failure.read_text()}")
    print(*map(printable, [*lines, *attention(chosen, state)]), sep="\n")


@app.command()
@explained()
def uninstall(data: Data = None) -> None:
    """Remove the hooks and the copy of the repository. Your memory and the remote stay."""
    roots, folder = layout.default_roots(), data_folder(data)
    with suppress(Problem):  # Hooks can outlast the data folder.
        roots = setup.load(folder).roots
    with setup.locked(setup.Setup(folder, "", roots), syncing.SECONDS):
        for runtime, root in roots.items():
            hook_settings.uninstall(runtime, root)
        ledger.remove(roots)
        shutil.rmtree(setup.folder_in(folder))
    print("The hooks are removed. Your memory files and the remote are as they were.")


@app.command(hidden=True)
@explained()
def hook(moment: str, runtime: Runtime, data: Data = None) -> None:
    chosen = setup.load(data_folder(data))
    if moment == "start":
        sys.stdout.buffer.write(hooks.start(chosen, runtime.value).encode(errors="replace"))
    else:
        hooks.push_in_background(chosen)


@app.command("import")
@explained()
def import_(
    agent: Agent,
    only: Only = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the entries, and send nothing.")
    ] = False,
    url: Url = "http://127.0.0.1:8000",
    token: Token = "",
) -> None:
    """Copy your local memory into your personal layer. A second import doubles nothing."""
    from agentconsole.ask import Console, plain
    from knowledge.local import importing

    roots = chosen_roots(only)
    entries, problems = importing.read(roots)
    if dry_run:
        for entry in entries:
            print(plain(f"== {entry['origin']} ({entry['kind']})\n{entry['text']}\n"))
    elif entries:
        console, totals = Console(url, token), Counter[str]()
        for start in range(0, len(entries), ENTRIES_PER_REQUEST):
            batch = entries[start : start + ENTRIES_PER_REQUEST]
            body: dict[str, Any] = {"agent": agent, "entries": batch}
            totals.update(console.call("memories/import", body))
        print("{created} created, {updated} updated, {unchanged} unchanged.".format_map(totals))
    elif not problems:
        print(f"There is no memory to import in {' or '.join(map(str, roots.values()))}.")
    end_with(problems)


@app.command()
@explained()
def export(
    agent: Agent, only: Only = None, url: Url = "http://127.0.0.1:8000", token: Token = ""
) -> None:
    """Copy your personal layer to where Claude Code and Codex read it in every session."""
    from knowledge.local import exporting, importing

    if not re.fullmatch(r"\w[\w.-]*", agent):
        raise Problem(f"“{agent}” is not an agent's name.")
    entries, problems, roots = personal_layer(url, token, agent), [], chosen_roots(only)
    for runtime, root in roots.items():
        # The runtime already reads the files that hold these.
        own = {entry["text"] for entry in importing.read({runtime: root})[0]}
        wanted = [entry for entry in entries if entry["text"] not in own]
        items = exporting.fitting(wanted)
        try:
            name = exporting.target(roots, runtime, agent)
            exporting.write(roots, name, agent, items)
        except Problem as problem:
            problems.append(str(problem))
            continue
        print(f"{files.unlinked_path(roots, name)}: {count(len(items), 'entry', 'entries')}.")
        if over := len(wanted) - len(items):
            limit = f"{exporting.MAX_BYTES:,} bytes"
            print(f"{over} more did not fit in {limit}. Pinned ones go first.", file=sys.stderr)
    end_with(problems)


def personal_layer(url: str, token: str, agent: str) -> list[dict[str, Any]]:
    from agentconsole.ask import Console

    console, entries = Console(url, token), []
    console.call(f"agents/{quote(agent)}")  # A mistyped name must not pass for an empty layer.
    query = {"agent": agent, "layer": "personal", "limit": ENTRIES_PER_REQUEST}
    while True:
        page = console.call(f"memories?{urlencode(query)}")
        entries += page["items"]
        if not page["next"]:
            return entries
        query["cursor"] = page["next"]


def end_with(problems: list[str]) -> None:
    for problem in problems:
        print(printable(f"Left out: {problem}"), file=sys.stderr)
    if problems:
        raise typer.Exit(1)
