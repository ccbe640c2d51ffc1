"""The settings that operators' variables give. Settings import this, so it needs no Django."""

import os
from typing import Any

from agentconsole.data import StartError
from core.files import address
from daemon.wire import logs

# The level is for these alone. Libraries write whole requests, with their keys, below WARNING.
OUR_LOGGERS = (
    *("agentconsole", "agents", "approvals", "computers", "core", "knowledge", "orgs"),
    *("plans", "platforms", "sessions", "triggers"),
)
MIN_TOKEN_CHARS = 16
HSTS_SECONDS = 180 * 24 * 3600


def log_options() -> tuple[str, str]:
    try:
        return logs.options(os.environ, "warning")
    except ValueError as error:
        raise StartError(str(error)) from None


def logging(*keys: str) -> dict[str, Any]:
    form, level = log_options()
    floor = "ERROR" if level == "ERROR" else "WARNING"
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "handlers": {"stderr": {"()": logs.to_standard_error, "form": form, "keys": keys}},
        "root": {"handlers": ["stderr"], "level": floor},
        "loggers": {
            **{name: {"level": level} for name in OUR_LOGGERS},
            "django": {"handlers": [], "level": floor},
            # Refusals are answered, not logged: their paths may hold a sign-in link.
            "django.request": {"level": "ERROR"},
            "django.security": {"level": "CRITICAL"},
            # These would log a traceback each second that Redis is away. We say it once.
            "channels_redis": {"level": "CRITICAL"},
            "celery.worker.consumer.consumer": {"level": "ERROR"},
        },
    }


def storages() -> dict[str, Any]:
    try:
        return address.storages(os.environ)
    except ValueError as error:
        raise StartError(str(error)) from None


def metrics_token() -> str:
    token = os.environ.get("AGENTCONSOLE_METRICS_TOKEN", "").strip()
    if token and len(token) < MIN_TOKEN_CHARS:
        raise StartError(f"AGENTCONSOLE_METRICS_TOKEN needs {MIN_TOKEN_CHARS} characters or more.")
    return token


def hsts_seconds(public_url: str, *, is_loopback: bool) -> int:
    """None for loopback, where it would bind every other program on localhost to HTTPS."""
    given = os.environ.get("AGENTCONSOLE_HSTS_SECONDS", "").strip()
    if given and not (given.isdecimal() and len(given) < 10):
        raise StartError("AGENTCONSOLE_HSTS_SECONDS must be a number of seconds, or 0 for none.")
    default = 0 if is_loopback else HSTS_SECONDS
    return int(given or default) if public_url.startswith("https:") else 0
