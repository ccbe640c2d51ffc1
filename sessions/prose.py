"""Rendering a paragraph that is still growing, without parsing all of it for every piece."""

import re
from functools import lru_cache

from core import markdown

# Nothing in it means anything to Markdown or HTML in the middle of a line, or can close something.
PLAIN = r"[^\W_]|[ ,.'?%/-]"
# Read backwards from the end: plain text, which follows a space.
PLAIN_ENDING = re.compile(rf"(?:{PLAIN})* ")
MAX_KEPT_CHARS = 1500
STAND_IN = "x"


def render(text: str) -> str:
    """The same as `markdown.render`."""
    line = text.rstrip(" \n")
    ending = PLAIN_ENDING.match(line[::-1])
    # Only a single line that begins with a letter is sure to be one paragraph.
    if not ending or not line[0].isalpha() or "\n" in line or "\r" in line:
        return markdown.render(text)
    cut = len(line) - ending.end() + 1
    if cut > MAX_KEPT_CHARS:
        return markdown.render(text)
    return f"{opening(line[:cut])}{line[cut:]}</p>\n"


@lru_cache(maxsize=1024)
def opening(start: str) -> str:
    """The paragraph up to its last markup, which most pieces leave as it was."""
    if start[:-1].isalnum():
        return f"<p>{start}"
    return markdown.render(start + STAND_IN).removesuffix(f"{STAND_IN}</p>\n")
