"""Rendering a paragraph that is still growing, without parsing all of it for every piece."""

import re
from functools import lru_cache

from core import markdown

# Nothing in it but _ means anything to Markdown or HTML in mid-line, or can close something.
PLAIN = re.compile(r"[\w ,.'?%/-]*")
MAX_KEPT_CHARS = 1500
STAND_IN = "x"


def render(text: str) -> str:
    """The same as `markdown.render`."""
    line = text.rstrip(" \n")
    cut = plain_from(line)
    # Only a single line that begins with a letter is sure to be one paragraph.
    if not 0 < cut <= MAX_KEPT_CHARS or not line[0].isalpha() or "\n" in line or "\r" in line:
        return markdown.render(text)
    return f"{opening(line[:cut])}{line[cut:]}</p>\n"


def plain_from(line: str) -> int:
    """Where the plain text begins that follows a space and ends the line, or 0."""
    ending = PLAIN.match(line[::-1])[0].partition("_")[0]  # type: ignore[index]
    return line.find(" ", len(line) - len(ending)) + 1


@lru_cache(maxsize=1024)
def opening(start: str) -> str:
    """The paragraph up to its last markup, which most pieces leave as it was."""
    if start[:-1].isalnum():
        return f"<p>{start}"
    return markdown.render(start + STAND_IN).removesuffix(f"{STAND_IN}</p>\n")
