"""Secrets are encrypted, because a machine needs them back; tokens are only hashed."""

import base64
import hashlib
import hmac
import json
import secrets
from collections.abc import Iterable
from functools import cache

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings

from daemon.wire import MASK, logs
from daemon.wire.spellings import hidden


def all_keys() -> tuple[str, ...]:
    """The first is in use. The others are accepted while the key is being changed."""
    return (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@cache
def cipher_of(*keys: str) -> MultiFernet:
    derived = (hmac.digest(key.encode(), b"agentconsole secrets", "sha256") for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in derived])


def cipher() -> MultiFernet:
    return cipher_of(*all_keys())


def seal(values: dict[str, str]) -> str:
    return cipher().encrypt(json.dumps(values).encode()).decode() if values else ""


def unseal(sealed: str) -> dict[str, str]:
    values: dict[str, str] = json.loads(cipher().decrypt(sealed)) if sealed else {}
    logs.remember(values.values())
    return values


def mask(text: str, values: Iterable[str]) -> str:
    return hidden((value.strip() for value in values), text, MASK)


def new_token(prefix: str) -> str:
    """The prefix tells people and secret scanners what they are looking at."""
    return f"{prefix}_{secrets.token_hex(24)}"


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
