"""Other people's text in a terminal."""

import re
import sys

# An agent's text must not be able to drive the terminal.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class ClientError(Exception):
    """The server refused a command, or cannot be reached; the message says why."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def plain(text: str) -> str:
    return CONTROL_CHARACTERS.sub("", text)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)
