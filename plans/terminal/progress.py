"""`.ai-harness/progress.json`: what the terminal must remember beyond the fixed state file."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from plans.engine.errors import ParseError, PlanError
from plans.engine.folder import HARNESS, read_harness, write_harness
from plans.engine.models import Where
from plans.terminal.git import Moment

FILE = "progress.json"


@dataclass
class Progress:
    began: Moment | None = None  # The last handoff, or else the first slicing.
    # The files that have changed for each group, by its stories, which outlast its number.
    landed: dict[str, list[str]] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)  # Changed ahead, for a later group.
    last_handoff: int = 0
    # Of the server's run: its id, the plan's digest then, and what has been printed of it.
    run: str = ""
    digest: str = ""
    shown: int = 0
    halt: str = ""


def read_progress(folder: Path) -> Progress:
    try:
        data = json.loads(read_harness(folder, FILE) or "{}")
        began = data.get("began")
        return Progress(
            Moment(str(began["commit"]), dict(began["uncommitted"])) if began else None,
            {key: list(map(str, files)) for key, files in data.get("landed", {}).items()},
            list(map(str, data.get("waiting", []))),
            last_handoff=int(data.get("last_handoff", 0)),
            run=str(data.get("run", "")),
            digest=str(data.get("digest", "")),
            shown=int(data.get("shown", 0)),
            halt=str(data.get("halt", "")),
        )
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        where = Where(f"{HARNESS}/{FILE}", getattr(error, "lineno", 1))
        raise ParseError(
            where, "This file is damaged. Delete it: no group is lost by that."
        ) from None


def write_progress(folder: Path, progress: Progress) -> None:
    write_harness(folder, {FILE: json.dumps(asdict(progress), indent=2) + "\n"})


def handoff_file(number: int) -> str:
    return f"handoffs/{number}.md"


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so that a killed run leaves nothing to clear away."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PlanError(f"Another command is running {folder}. Wait, or end it.") from None
        except OSError:  # Some network file systems have no such locks.
            pass
        yield
    finally:
        os.close(descriptor)
