"""REDIS_URL. Nothing here imports Django, so that settings and commands can both use it."""

import hashlib
import os
import re
from urllib.parse import parse_qs, urlencode, urlsplit

from agentconsole import data

VARIABLE = "REDIS_URL"
TLS_PARAMETERS = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs"}


def given() -> str:
    """Empty if it is not set. No error quotes it, since it may hold a password."""
    if not (url := os.environ.get(VARIABLE, "").strip()):
        return ""
    if not url.startswith(("redis://", "rediss://")):
        raise malformed("must start with redis:// or rediss://")
    try:
        parts = urlsplit(url)
        has_address = parts.hostname and parts.port != 0
    except ValueError:
        has_address = False
    if not has_address or parts.fragment or not url.isprintable() or re.search(r"[\s;]", url):
        raise malformed("has a bad host or port, or a password that needs %-escapes")
    if not re.fullmatch(r"/?|/[0-9]{1,5}", parts.path):
        raise malformed("may have only a database's number as its path")
    options = {name: values[-1] for name, values in parse_qs(parts.query).items()}
    if options.keys() - (TLS_PARAMETERS if parts.scheme == "rediss" else set()):
        raise malformed(
            f"takes no parameter but, after rediss://, {', '.join(sorted(TLS_PARAMETERS))}"
        )
    if parts.scheme == "rediss":  # Celery would otherwise accept any certificate.
        options.setdefault("ssl_cert_reqs", "required")
    number = int(parts.path.strip("/") or 0)
    return parts._replace(path=f"/{number}", query=urlencode(options)).geturl()


def malformed(fault: str) -> data.StartError:
    return data.StartError(f"{VARIABLE} {fault}. It should be like redis://:password@host:6379/0.")


def prefix(url: str, database: str) -> str:
    """Keeps installations apart on one Redis, whose pub/sub ignores the number in the URL."""
    digest = hashlib.sha256(f"{urlsplit(url).path} {database}".encode(errors="replace"))
    return f"agentconsole.{digest.hexdigest()[:12]}."
