"""The forms in which either side looks for a secret in text."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import AnyStr
from urllib.parse import quote

from daemon.wire import MIN_SECRET_CHARS

MIN_LINE_CHARS = 12

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

Span = tuple[int, int]


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def spans_of(spellings: Iterable[AnyStr], text: AnyStr, also: Iterable[Span] = ()) -> list[Span]:
    """Where they stand. Those that overlap are one span, or the second would be left half shown."""
    found = list(also)
    for spelling in filter(None, spellings):
        at = -1
        while (at := text.find(spelling, at + 1)) != -1:
            found.append((at, at + len(spelling)))
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def hidden(
    spellings: Iterable[AnyStr], text: AnyStr, mask: AnyStr, also: Iterable[Span] = ()
) -> AnyStr:
    edges = [0, *(edge for span in spans_of(spellings, text, also) for edge in span), len(text)]
    return mask.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def spellings_of(secret: str) -> Iterator[str]:
    secret = storable(secret.strip())
    if len(secret) < MIN_SECRET_CHARS:
        return
    yield secret
    yield json.dumps(secret)[1:-1]
    yield json.dumps(secret, ensure_ascii=False)[1:-1]
    yield quote(secret, safe="")
    # Without the last characters, which depend on what follows the secret.
    encoded = base64.b64encode(secret.encode()).decode()[: len(secret.encode()) * 4 // 3]
    # A diff or a numbered listing breaks up a key of several lines.
    for part in (encoded, *secret.splitlines()):
        if len(part.strip()) >= MIN_LINE_CHARS:
            yield part.strip()
