"""The log of the server, a worker or a daemon: one entry to a record, and no secret in any."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from types import TracebackType
from typing import Any
from urllib.parse import unquote

from daemon.wire import MASK
from daemon.wire.spellings import hidden, spellings_of

FORMAT, LEVEL = "AGENTCONSOLE_LOG_FORMAT", "AGENTCONSOLE_LOG_LEVEL"
FORMATS, LEVELS = ("text", "json"), ("debug", "info", "warning", "error")
MAX_CHARS = 20_000
MAX_REMEMBERED = 2000
# Masking a shorter one would riddle the log, and tell what it was.
MIN_REMEMBERED_CHARS = 8

_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)(\S{1,500})(?=@)")
_NAMED = r"(?:token|secret|password|passwd|api[_-]?key|access[_-]?key|signature|credential)"
# In each, the first group stays and the rest of the match goes.
_SHAPES = [
    _URL_PASSWORD,
    re.compile(r"(://)[^\s/:@]{16,500}(?=@)"),  # A token in the place of a user.
    re.compile(r"(ac[a-z]{1,2}_)(?:[^\W_]{1,20}_)?[0-9a-f]{32,}"),  # Ours.
    re.compile(r"(/(?:link|link-account|reset|invitation|guest|screens)/)[\w:.%-]{16,}"),
    re.compile(r"(?<!\d)(\d{5,16}(?::|%3A))[\w-]{30,}"),  # Telegram's, which is in every path.
    re.compile(r"(/(?:webhooks|interactions)/\d+/|hooks\.slack\.com/)[\w/.-]+"),
    re.compile(r"\b(xox[a-z]-|xapp-|gh[pousr]_|github_pat_|lin_(?:api|oauth)_|sk-)[\w-]{12,}"),
    re.compile(r"(?<![\w-])(eyJ)[\w-]{8,}+\.[\w-]++\.[\w-]*"),
    re.compile(r"((?:authorization|cookie)[\"']?[:=,] ?b?[\"']?)[^\"'\n]+", re.I),
    re.compile(r"\b((?:Bearer|Basic|Bot) )[\w.~+/=-]{16,}"),
    re.compile(r"([?&](?:code|state|key|sig|ticket)=)[^\s&\"']+", re.I),
    re.compile(rf"({_NAMED}(?:[\"']?: ?|=)b?[\"'])[^\"'\n]+", re.I),
    re.compile(rf"({_NAMED}=)[^\s&\"']+", re.I),
    re.compile(r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)[\w\s+/=\\]+"),
]
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# Fields for every entry of the request or the task that is under way.
context: ContextVar[Mapping[str, str] | None] = ContextVar("log_context", default=None)

_lock = threading.RLock()
_lasting: set[str] = set()
_recent: dict[str, tuple[str, ...]] = {}


def options(variables: Mapping[str, str], level: str) -> tuple[str, str]:
    """The format and the level, which is the given one unless the variable is set."""
    chosen = (variables.get(FORMAT) or "text").lower(), (variables.get(LEVEL) or level).lower()
    for name, value, known in zip((FORMAT, LEVEL), chosen, (FORMATS, LEVELS), strict=True):
        if value not in known:
            raise ValueError(f"{name} must be one of {', '.join(known)}.")
    return chosen[0], chosen[1].upper()


def remember(secrets: Iterable[object]) -> None:
    """For secrets that are about to be used, and so may turn up in an error."""
    with _lock:
        for secret in secrets:
            if isinstance(secret, str) and MIN_REMEMBERED_CHARS <= len(secret) <= 4096:
                _recent[secret] = _recent.pop(secret, ()) or tuple({*spellings_of(secret)})
        while len(_recent) > MAX_REMEMBERED:
            del _recent[next(iter(_recent))]


def masked(text: str) -> str:
    with _lock:
        found = [s for known in (_lasting, *_recent.values()) for s in known if s in text]
    # All in the text as it came: masking one first could take away the shape of another.
    shaped = [(match.end(1), match.end()) for shape in _SHAPES for match in shape.finditer(text)]
    return hidden(found, text, MASK, shaped)


def clipped(text: str) -> str:
    """Both ends stay, since a traceback has its cause at the last."""
    half = MAX_CHARS // 2
    return text if len(text) <= MAX_CHARS else f"{text[:half]} … {text[-half:]}"


class Formatter(logging.Formatter):
    def __init__(self, form: str, mask: Callable[[str], str] = str) -> None:
        super().__init__()
        self.form, self.mask = form, mask

    def format(self, record: logging.LogRecord) -> str:
        try:
            message = record.getMessage()
        except (TypeError, ValueError, KeyError):
            message = str(record.msg)  # Left to logging, it would print the arguments unmasked.
        entry: dict[str, Any] = {"message": message, **(context.get() or {})}
        entry |= getattr(record, "fields", {})
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        for name, value in entry.items():
            if isinstance(value, str):
                entry[name] = clipped(masked(self.mask(value)))
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        if self.form == "json":
            head = {"time": time, "level": record.levelname.lower(), "logger": record.name}
            return json.dumps(head | entry, default=str)
        message, exception = entry.pop("message"), entry.pop("exception", "")
        fields = "".join(f" {name}={value}" for name, value in entry.items())
        text = f"{time} {record.levelname} {record.name}: {message}{fields}\n{exception}".rstrip()
        # Only an entry starts at the margin, so no text can pass for one.
        return _CONTROLS.sub(lambda c: ascii(c[0])[1:-1], text).replace("\n", "\n  | ")


def _secrets_in(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        yield from (unquote(found[2]) for found in _URL_PASSWORD.finditer(value))
        if re.search("(TOKEN|SECRET|PASSWORD|KEY|KEY_FALLBACKS)$", name):
            yield from value.split()


def to_standard_error(
    form: str, mask: Callable[[str], str] = str, keys: Iterable[str] = ()
) -> logging.Handler:
    """The handler. From now on warnings and uncaught exceptions are logged, and so masked, too."""
    with _lock:
        for secret in (*keys, *_secrets_in(os.environ)):
            if len(secret) >= MIN_REMEMBERED_CHARS:
                _lasting.update(spellings_of(secret))
    logging.captureWarnings(True)
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _uncaught
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = lambda a: _uncaught(a.exc_type, a.exc_value, a.exc_traceback)
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(form, mask))
    return handler


def _uncaught(kind: type[BaseException], error: Any, trace: TracebackType | None) -> None:
    if not issubclass(kind, SystemExit | KeyboardInterrupt):
        logging.getLogger().critical("Uncaught exception", exc_info=(kind, error, trace))
