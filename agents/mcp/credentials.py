"""A server's secrets: taking them out of its settings, putting them back, and masking them."""

import base64
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from daemon.wire import MASK
from daemon.wire.spellings import hidden, spellings_of, storable

PLACEHOLDER = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
SUSPECT = (
    r"(?:key|token|secret|pass(?:word|wd|phrase)?|pwd?|auth(?:orization)?|credentials?|cookie"
    r"|bearer|(?<![a-z])pat)"
)
SUSPECT_NAME = rf"(?P<name>[\w-]{{0,100}}{SUSPECT})"
# `true`, `production`, a port or a bare origin. Masking these would shred every result.
PLAIN_SETTING = re.compile(
    r"[A-Za-z]{1,7}|production|development|\d{1,5}|https?://[\w.-]+(:\d+)?/?"
)
SETTING_NAME = re.compile(
    r"(?:url|uri|host|endpoint|region|zone|namespace|context|cluster|toolsets?|tools|level|mode"
    r"|env(?:ironment)?|user(?:name)?|email|org(?:anization)?|project|database|path|dir)s?$",
    re.I,
)
CREDENTIAL_LIKE = re.compile(r"[A-Za-z0-9]{20}|[0-9a-f-]{32}|://[^/]*@")
# In a list of tools, a shorter one is more likely a word that it has for its own reasons.
MIN_LISTED_SECRET = 12
URL_PASSWORD = r"://[^/:@\s]*:(?P<value>[^/\s]+)@"
IN_URL = re.compile(rf"[?&]{SUSPECT_NAME}=(?P<value>[^&#]+)", re.I)
# Some hosted servers are known to nobody but by a long random part of their path.
IN_PATH = re.compile(r"(?<![:/])/(?P<value>(?=[\w=-]*\d)[\w=-]{24,})(?=[/?]|\Z)")
IN_ARGUMENT = (
    re.compile(rf"^-?-?{SUSPECT_NAME}(?:=|: ?)(?P<value>.+)", re.I),
    re.compile(URL_PASSWORD),
    IN_URL,
    re.compile(rf'"{SUSPECT_NAME}" ?: ?"(?P<value>[^"\\]+)"', re.I),
    re.compile(rf"; ?{SUSPECT_NAME}=(?P<value>[^;]+)", re.I),
)
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.S)
SUSPECT_FLAG = re.compile(rf"--?{SUSPECT_NAME}", re.I)


def fill(text: str, values: dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


def lift(value: str, name: str, found: dict[str, str]) -> str:
    """Moves a value into `found`, and gives the placeholder that stands for it."""
    if PLACEHOLDER.search(value):
        return value
    name = "SECRET_" + re.sub(r"\W", "_", name, flags=re.ASCII).upper()
    while found.setdefault(name, value) != value:
        name += f"_{len(found)}"
    return f"${{{name}}}"


def lift_matches(pattern: re.Pattern[str], text: str, found: dict[str, str]) -> str:
    def replace(match: re.Match[str]) -> str:
        start, end = (at - match.start() for at in match.span("value"))
        placeholder = lift(match["value"], match.groupdict().get("name", "value"), found)
        return match[0][:start] + placeholder + match[0][end:]

    return pattern.sub(replace, text)


def lift_from_url(url: str, found: dict[str, str]) -> str:
    return lift_matches(IN_PATH, lift_matches(IN_URL, url, found), found)


def lift_from_arguments(arguments: list[str], found: dict[str, str]) -> list[str]:
    """People paste `--api-key abc` and `postgres://user:abc@host` as often as they use `env`."""
    lifted = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if (flag := SUSPECT_FLAG.fullmatch(before)) and not word.startswith("-"):
            word = lift(word, flag["name"], found)
        for pattern in IN_ARGUMENT:
            word = lift_matches(pattern, word, found)
        lifted.append(lift_matches(IN_PATH, word, found) if word.startswith("http") else word)
    return lifted


def lift_from_command(words: list[str], found: dict[str, str]) -> list[str]:
    """As it is typed in a shell: variables first, and perhaps all of it given as the program."""
    if " -" in words[0] or (len(words) == 1 and ASSIGNMENT.match(words[0])):
        with suppress(ValueError):
            words = [*shlex.split(words[0]), *words[1:]]
    while words and (assigned := ASSIGNMENT.fullmatch(words[0])):
        found[assigned[1]], words = assigned[2], words[1:]
    return [*words[:1], *lift_from_arguments(words[1:], found)] or [""]


def is_setting(name: str, value: str) -> bool:
    if re.search(rf"{SUSPECT}[\d_]*$", name, re.I):
        return False
    hides_one = any(pattern.search(value) for pattern in (CREDENTIAL_LIKE, IN_PATH, *IN_ARGUMENT))
    return bool(PLAIN_SETTING.fullmatch(value) or (SETTING_NAME.search(name) and not hides_one))


def worth_masking(secrets: dict[str, str]) -> Iterator[str]:
    for name, value in secrets.items():
        if is_setting(name, value):
            continue
        yield from (value, unquote(value))
        yield from (unquote(found["value"]) for found in re.finditer(URL_PASSWORD, value))
        # Servers quote a token without its scheme, and some take their headers in one variable.
        for scheme, token in re.findall(r"\b(bearer|basic|token) +([^\s\"']+)", value, re.I):
            yield token
            if scheme.lower() == "basic":
                with suppress(ValueError):
                    yield base64.b64decode(token).decode().partition(":")[2]


class Mask:
    """Hides one server's credentials in whatever it says, and makes that fit to be stored."""

    def __init__(self, secrets: dict[str, str]) -> None:
        self.values: set[str] = set()
        self.spellings: list[str] = []
        self.learn(worth_masking(secrets))

    def learn(self, values: Iterable[str]) -> None:
        self.values.update(filter(None, values))
        found = {spelling for value in self.values for spelling in spellings_of(value)}
        self.spellings = list(found)

    def for_listing(self) -> "Mask":
        """Masking a word in a tool's name would break the tool, and give the word away."""
        mask = Mask({})
        mask.learn(value for value in self.values if len(value) >= MIN_LISTED_SECRET)
        return mask

    def text(self, text: str) -> str:
        return hidden(self.spellings, storable(text), MASK)

    def json(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.json(item) for item in value]
        if isinstance(value, dict):
            binary = "data" if value.get("type") in ("image", "audio") else "blob"
            return {
                self.text(key): self.encoded(item) if key == binary else self.json(item)
                for key, item in value.items()
            }
        # Python reads NaN and Infinity, which are not JSON.
        return None if isinstance(value, float) and value - value != 0 else value

    def encoded(self, value: Any) -> Any:
        """Looks inside Base64, where masking the letters would miss a secret and break a file."""
        try:
            data = base64.b64decode(value, validate=True)
        except (TypeError, ValueError):
            return self.json(value)
        if value in self.values:
            return MASK
        data = hidden(map(str.encode, self.spellings), data, MASK.encode())
        return base64.b64encode(data).decode()
