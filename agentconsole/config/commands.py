"""`agentconsole apply` and `export`, on a data folder or against a server."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from agentconsole import database_url
from agentconsole.ask import CONTROL_CHARACTERS, Console
from agentconsole.config import reading
from agentconsole.config.outcome import Outcome
from agentconsole.data import StartError
from core.errors import Refusal

DEFAULT_ORG = "default"
TIMEOUT_SECONDS = 30 * 60


def server(org: str | None) -> Console | None:
    """The one that the environment names, if any."""
    url, token = (os.environ.get(f"AGENTCONSOLE_{name}", "") for name in ("URL", "TOKEN"))
    if not (url or token):
        return None
    console = Console(url or "http://127.0.0.1:8000", token)
    if org and org != console.org:
        raise StartError(f"AGENTCONSOLE_TOKEN is for the organisation {console.org}, not {org}.")
    console.patience = 0  # A second try could lose the secrets that the first one made.
    console.timeout = TIMEOUT_SECONDS  # So would giving up on a large file, which goes on.
    return console


@contextmanager
def opened(folder: Path) -> Iterator[None]:
    from agentconsole import database

    os.environ["AGENTCONSOLE_DATA"] = str(folder)
    database.open_migrated(folder)
    from django.db import OperationalError

    import agentconsole.celery  # noqa: F401 (else tasks would go to a default broker)

    try:
        yield
    except Refusal as refusal:
        cause = f"--org: {refusal}" if refusal.field == "slug" else str(refusal)
        raise StartError(CONTROL_CHARACTERS.sub("", cause)) from None
    except OperationalError as error:
        raise StartError(f"Cannot use {database_url.label(folder)}: {error}.") from None


def export(folder: Path, slug: str) -> str:
    if database_url.is_unused(folder):
        raise StartError(f"There is no database in {folder}. Name the data folder with --data.")
    with opened(folder):
        from agentconsole.config import exporting, operator
        from orgs.models import Organisation

        org = Organisation.objects.filter(slug=slug).first()
        if org is None:
            known = ", ".join(Organisation.objects.order_by("slug").values_list("slug", flat=True))
            raise StartError(f"There is no organisation {slug}. There are: {known or 'none'}.")
        return exporting.export(operator.onlooker(org))


def write(text: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(text.encode())
        return
    try:
        output.write_bytes(text.encode())
    except OSError as error:
        raise StartError(f"Cannot write {output}: {error.strerror}.") from None


def read(file: str) -> dict[str, Any]:
    """Its name and text, and of the environment only the variables that it names."""
    name = "standard input" if file == "-" else file
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            text = reading.decode(stream.read(reading.MAX_BYTES + 1), name)
        variables = reading.variables_in(reading.parse(text).plain()) & os.environ.keys()
    except OSError as error:
        raise StartError(f"Cannot read {name}: {error.strerror}.") from None
    except Refusal as refusal:
        raise StartError(str(refusal)) from None
    except reading.Unreadable as problem:
        raise StartError(f"{name}, line {problem.line}: {problem}") from None
    environment = {variable: os.environ[variable] for variable in variables}
    return {"name": name[-200:], "text": text, "environment": environment}


def apply(folder: Path, slug: str, options: dict[str, Any]) -> Outcome:
    with tempfile.TemporaryDirectory() as spare:
        if database_url.is_unused(folder):
            print(f"No server has run on {folder} yet, so it starts out empty.", file=sys.stderr)
            folder = Path(spare) if options["dry_run"] else folder
        with opened(folder):
            from agentconsole.config import applying, operator
            from orgs.models import Organisation

            is_new = not Organisation.objects.filter(slug=slug).exists()
            if is_new and slug != DEFAULT_ORG:
                print(
                    f"There is no organisation {slug} yet, so it starts out empty.", file=sys.stderr
                )
            return applying.apply_as(partial(operator.acting, slug), **options)


def report(outcome: Outcome) -> None:
    lines = []
    for change in outcome.changes:
        is_told = outcome.dry_run or change.verb == "change"
        lines += [str(change), *(f"    {line}" for line in change.diff if is_told)]
    count = f"{len(outcome.changes)} change{'s' * (len(outcome.changes) != 1)}"
    done = f"Dry run: {count} would be made." if outcome.dry_run else f"{count} made."
    lines += [done if outcome.changes else "No changes.", *outcome.notes]
    for secret in outcome.secrets:
        where = f" at {secret.url}" if secret.url else ""
        lines += [f"{secret.what}{where} (shown only this once):", f"    {secret.value}"]
    write(CONTROL_CHARACTERS.sub("", "\n".join(lines)) + "\n", None)
