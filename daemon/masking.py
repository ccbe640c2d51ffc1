"""Hides secrets in text, and makes any text fit for JSON and a database."""

from collections.abc import Iterable

from daemon.wire import MASK, MIN_SECRET_CHARS
from daemon.wire.spellings import hidden, spans_of, spellings_of
from daemon.wire.spellings import storable as storable


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


class Masker:
    """Only ever learns: a replaced secret may still be in an agent's files and history."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self.spellings: list[str] = []

    def learn(self, secrets: Iterable[str]) -> None:
        if new := set(secrets) - self._secrets:
            self._secrets |= new
            self.spellings = list({*self.spellings, *(s for n in new for s in spellings_of(n))})

    def text(self, text: str) -> str:
        return hidden(self.spellings, storable(text), MASK)

    def label(self, text: str) -> str:
        return clip(self.text(text), 1000)

    def data(self, data: bytes) -> bytes:
        return hidden((spelling.encode() for spelling in self.spellings), data, MASK.encode())

    def unfinished(self, text: str) -> str:
        """Masks text that may go on, leaving out an ending that could start a secret."""
        return MaskedStream(self).feed(text)

    def doubtful_from(self, text: str, start: int) -> int:
        """Where the longest ending begins that more text could turn into a secret."""
        earliest = len(text)
        for spelling in self.spellings:
            at = text.find(spelling[0], max(start, len(text) - len(spelling) + 1), earliest)
            while at != -1 and not spelling.startswith(text[at:]):
                at = text.find(spelling[0], at + 1, earliest)
            if at != -1:
                earliest = at
        return earliest


class MaskedStream:
    """Masks text that arrives in pieces, holding back what could be the start of a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._held = ""
        self._released = 0  # How much of the held text has been given out already.
        self._masked = 0  # How much of that went out as a mask.

    def feed(self, piece: str) -> str:
        text = self._held + storable(piece)
        return self._advance(text, self._masker.doubtful_from(text, 0))

    def pause(self) -> str:
        """Gives out a held letter or two, so that a word is not left unfinished for long."""
        if len(self._held) >= MIN_SECRET_CHARS:
            return ""
        rest, self._released = self._held[self._released :], len(self._held)
        return rest

    def close(self) -> str:
        return self._advance(self._held, len(self._held))

    def _advance(self, text: str, safe: int) -> str:
        parts, done, masked = [], self._released, self._masked
        for start, end in spans_of(self._masker.spellings, text):
            if start >= safe and start >= masked:
                break
            if start >= masked:  # Otherwise it goes on under a mask that has been given out.
                parts += [text[done:start], MASK]
            done, masked = max(done, end), max(masked, end)
        parts.append(text[done:safe])
        self._held = text[safe:]
        self._released, self._masked = max(0, done - safe), max(0, masked - safe)
        return "".join(parts)
