"""Cutting text into what search looks for, alike for what is stored and what is asked."""

import re
import unicodedata
from functools import cache

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, and
# Hangul, whose particles join their word. Each character is a token, and a word is a phrase.
UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u31f0-\u31ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
ACCENTS = re.compile("[\u0300-\u036f]")
ASCII_TOKENS = "".join(c.lower() if c.isalnum() else " " for c in map(chr, range(128)))
MAX_WORDS = 10
SNIPPET_CHARS = 200


@cache
def token_pattern() -> re.Pattern[str]:
    # To `\w` a vowel sign is no letter, which would cut Hindi or Tamil words apart.
    marks = "".join(c for c in map(chr, range(0x483, 0xE00)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[{marks}])+")


def fold(text: str) -> str:
    """Without case, accents or width."""
    if text.isascii():
        return text.lower()
    plain = ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", plain).casefold()


def tokens(text: str) -> list[str]:
    if text.isascii():
        return text.translate(ASCII_TOKENS).split()  # The same, in a fifth of the time.
    return token_pattern().findall(fold(text))


def phrases(query: str) -> list[list[str]]:
    """The tokens of each word, or of each run of words in double quotes."""
    parts = re.findall(r'["“]([^"“”]+)["”]|(\S+)', query[:500])
    return [found for pair in parts if (found := tokens("".join(pair)))][:MAX_WORDS]


def snippet(text: str, wanted: list[list[str]]) -> list[tuple[str, bool]]:
    """A stretch around the first hit, in pieces, each with whether it is a hit."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    # One character for one, so that positions carry over.
    folded = text.lower() if text.isascii() else "".join(fold(c)[:1] or c for c in text)
    hit = re.compile("|".join(r"[\W_]{0,20}".join(map(re.escape, words)) for words in wanted))
    first = hit.search(folded)
    start = max(0, first.start() - SNIPPET_CHARS // 4) if first else 0
    end, at, pieces = start + SNIPPET_CHARS, start, [("…" if start else "", False)]
    for match in hit.finditer(folded, start, end):
        pieces += [(text[at : match.start()], False), (text[match.start() : match.end()], True)]
        at = match.end()
    return [*pieces, (text[at:end] + ("…" if end < len(text) else ""), False)]
