"""What AGENTCONSOLE_FILES_URL says. Settings import this, so it needs no Django."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

VARIABLE = "AGENTCONSOLE_FILES_URL"
FORMS = "file:///folder or s3://KEY:SECRET@bucket/prefix, with KEY and SECRET percent-encoded"
OPTIONS = {"endpoint": "endpoint_url", "region": "region_name", "addressing": "addressing_style"}


def storages(variables: Mapping[str, str]) -> dict[str, Any]:
    """Django's STORAGES. A ValueError never quotes the URL, which may hold a key."""
    default: dict[str, Any] = {"BACKEND": "django.core.files.storage.FileSystemStorage"}
    if url := variables.get(VARIABLE, "").strip():
        default = {"BACKEND": "core.files.storage.SharedStorage", "OPTIONS": parse(url)}
    static = {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"}
    return {"default": default, "staticfiles": static}


def parse(url: str) -> dict[str, Any]:
    if url.startswith("/"):
        return {"folder": url}
    parts = split(url)
    if parts.scheme == "file" and not parts.netloc and parts.path.startswith("/"):
        return {"folder": unquote(parts.path)}
    name = parts.netloc.rpartition("@")[2]
    if parts.scheme != "s3" or parts.fragment or not re.fullmatch(r"[\w.-]{3,255}", name, re.ASCII):
        raise ValueError(f"{VARIABLE} must be like {FORMS}.")
    prefix = unquote(parts.path).strip("/")
    if prefix and {"", ".", ".."} & set(prefix.split("/")):
        raise ValueError(f"The prefix in {VARIABLE} may have no part that is empty, . or ..")
    return {"bucket": {"bucket_name": name, "location": prefix, **keys(parts), **options(parts)}}


def split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")


def keys(parts: SplitResult) -> dict[str, str]:
    if "@" not in parts.netloc:
        return {}
    if not (parts.username and parts.password):
        raise ValueError(f"{VARIABLE} must have both a key and its secret, or neither.")
    return {"access_key": unquote(parts.username), "secret_key": unquote(parts.password)}


def options(parts: SplitResult) -> dict[str, str]:
    given = dict(parse_qsl(parts.query, keep_blank_values=True))
    if given.keys() - OPTIONS.keys():
        raise ValueError(f"After its ?, {VARIABLE} takes only {', '.join(OPTIONS)}.")
    if "endpoint" in given:
        endpoint = split(given["endpoint"])
        if endpoint.scheme not in ("http", "https") or not endpoint.hostname:
            raise ValueError(f"The endpoint in {VARIABLE} must be like https://s3.example.com.")
        given.setdefault("addressing", "path")  # Few servers of one's own have a host per bucket.
    if given.get("addressing", "path") not in ("path", "virtual"):
        raise ValueError(f"The addressing in {VARIABLE} must be path or virtual.")
    if not re.fullmatch("[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*", given.get("region", "any")):
        raise ValueError(f"The region in {VARIABLE} must be like eu-west-1.")
    return {OPTIONS[name]: value for name, value in given.items()}
