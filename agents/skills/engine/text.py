"""A library's bytes as text, and its text as lines that are safe to store and show."""

import re
import unicodedata

from core.decoding import is_utf16, with_lf
from core.words import fold, tokens

# Control characters, lone surrogates, and those that hide text or turn it round.
UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff"
    "\U000e0000-\U000e007f]"
)


def decode(data: bytes) -> str:
    """With LF line ends. Bytes that are not valid become U+FFFD."""
    text = data.decode("utf-16" if is_utf16(data) else "utf-8-sig", errors="replace")
    return with_lf(text)


def one_line(text: str, limit: int) -> str:
    line = " ".join(UNPRINTABLE.sub(" ", text[: 8 * limit + 1000]).split())
    line = unicodedata.normalize("NFC", line)
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def plain(text: str) -> str:
    """Alike for two spellings that differ only in case, accents and punctuation."""
    return " ".join(tokens(text))


def slug(name: str) -> str:
    """A name that every runtime accepts, or "" if it has no Latin letter or digit."""
    return re.sub(r"[^a-z0-9_]+", "-", fold(name[:200])).strip("-_")[:64].rstrip("-_")
