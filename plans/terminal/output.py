"""Results go to standard output, and all else to standard error."""

import re
import sys
from pathlib import Path

from core.terminal import note, plain

__all__ = ["agrees", "has_terminal", "literal", "located", "note", "show", "show_failure"]

FAILURE_LINES = 40
PLACE = re.compile(
    r"^( *)((?:readme\.md|(?:features|stories|tasks|\.ai-harness)/[^:\n]+):\d+:)", re.I | re.M
)


def show(text: str) -> None:
    print(plain(text).rstrip("\n"), flush=True)


def show_failure(output: str) -> None:
    for line in output.splitlines()[-FAILURE_LINES:]:
        note(f"  {line}")


def located(path: Path, message: str) -> str:
    """The engine names files from the plan's folder, and an editor needs them from here."""
    return PLACE.sub(lambda found: f"{found[1]}{path / found[2]}", message)


def literal(command: str, indent: str = "      ") -> str:
    """For approval, nothing may be left out or hidden."""
    shown = (c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in command)
    return "".join(shown).replace("\n", f"\n{indent}")


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def agrees(question: str) -> bool:
    print(f"{plain(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and has_terminal()):
        note("")
    return answer.strip().lower() in ("y", "yes")
