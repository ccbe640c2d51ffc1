"""What a sender sent, as plain data that is safe to store and to show."""

import codecs
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from core.decoding import is_utf16
from daemon.wire import MASK
from daemon.wire.spellings import hidden

MAX_DEPTH = 40
MAX_HEADERS = 20
MAX_HEADER_CHARS = 300
# Indenting can make a text many times longer.
MAX_INDENTED_CHARS = 40_000
FORM = "application/x-www-form-urlencoded"
# Only these are kept, since any other header could hold a credential.
EVENT_HEADER = re.compile(
    r"content-type|user-agent|ce-type|[a-z-]{1,40}-(event(-type|-key|-name)?|topic|hook-resource)"
)
# Python has codecs that are no character sets, and some of those are slow.
CHARSETS = ("utf-16", "iso8859", "cp125", "koi8", "shift_jis", "euc_", "gb", "big5")
# What a database refuses, and what could hide words from a reader or pass for a line's end.
UNSAFE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


@dataclass(frozen=True)
class Payload:
    data: Any  # JSON's values. A body that is neither JSON nor a form is one string.
    headers: dict[str, str]

    def dump(self) -> str:
        return compact([self.data, self.headers])


def read(body: bytes, headers: Mapping[str, str], secrets: Iterable[str]) -> Payload:
    kept = [(name.lower(), value) for name, value in headers.items()]
    kept = [pair for pair in kept if EVENT_HEADER.fullmatch(pair[0])][:MAX_HEADERS]
    content_type = dict(kept).get("content-type", "").lower()
    charset = re.search(r'charset="?([a-z0-9_-]{1,30})', content_type)
    text, clean = decode(body, charset[1] if charset else ""), Cleaner(secrets)
    try:
        data = clean(parse(text, is_form=content_type.startswith(FORM)))
    except (ValueError, RecursionError):
        data = clean(text)
    return Payload(data, {name: clean(value)[:MAX_HEADER_CHARS] for name, value in kept})


def load(dumped: str, secrets: Iterable[str]) -> Payload:
    """Masks again, for secrets that were set since."""
    data, headers = map(Cleaner(secrets), json.loads(dumped))
    return Payload(data, headers)


def decode(body: bytes, charset: str) -> str:
    if is_utf16(body):
        return body.decode("utf-16", "replace")
    with suppress(LookupError, ValueError):
        if codecs.lookup(charset).name.startswith(CHARSETS):
            return body.decode(charset, "replace")
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        lenient = body.decode("utf-8-sig", "replace")
        # UTF-8 with a broken character still has whole ones. Windows-1252 has none.
        is_utf8 = not lenient.replace("\ufffd", "").isascii()
        return lenient if is_utf8 else body.decode("cp1252", "replace")


def parse(text: str, *, is_form: bool) -> Any:
    """JSON comes first whatever the stated type, since `curl -d` calls everything a form."""
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        if not is_form or len(text.split(maxsplit=1)) != 1:
            raise
    fields = parse_qs(text.strip(), keep_blank_values=True, strict_parsing=True, errors="strict")
    form = {name: values[0] if len(values) == 1 else values for name, values in fields.items()}
    if list(form) == ["payload"]:  # As GitHub wraps its JSON in a form.
        with suppress(ValueError, TypeError):
            return json.loads(form["payload"], parse_constant=str)  # type: ignore[arg-type]
    return form


class Cleaner:
    """Works on parsed values, where no escape can hide a secret and no cut has halved one."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets = [secret.strip() for secret in secrets]

    def __call__(self, value: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(value, str):
            return UNSAFE.sub(spell, hidden(self.secrets, value, MASK))
        if isinstance(value, list):
            return [self(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {self(name): self(item, depth + 1) for name, item in value.items()}
        if value in (float("inf"), float("-inf")):
            raise ValueError("JSON could not say this number again.")
        return MASK if type(value) is int and str(value) in self.secrets else value


def spell(character: re.Match[str]) -> str:
    return character[0].encode("unicode_escape").decode()


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


def readable(value: Any) -> str:
    text = as_text(value)
    if isinstance(value, str) or len(text) > MAX_INDENTED_CHARS:
        return text
    indented = json.dumps(value, ensure_ascii=False, indent=2)
    return indented if len(indented) <= MAX_INDENTED_CHARS else text
