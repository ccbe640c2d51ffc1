"""Limits on guessing. Attempts are rows, so a restart forgets none."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv6Address, ip_network

from django.core import signing
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from core import proxies
from core.errors import Refusal
from core.ids import new_id
from core.proxies import parse_address as parse_address
from orgs.access import COOKIE_SECONDS, set_cookie
from orgs.models import Attempt

BROWSER_COOKIE = "agentconsole_browser"


class Throttled(Refusal):
    status = 429


@dataclass(frozen=True)
class Limit:
    what: str
    most: int
    window: timedelta = timedelta(minutes=15)

    @property
    def key(self) -> str:
        return fingerprint(self.what)


def fingerprint(text: str) -> str:
    """Keyed, since people sometimes type a password where the address belongs."""
    return salted_hmac(__name__, text, algorithm="sha256").hexdigest()


@transaction.atomic
def count(*limits: Limit) -> list[Attempt]:
    """A refused attempt is not counted, so hammering does not make the wait longer."""
    now = timezone.now()
    Attempt.objects.filter(expires_at__lte=now).delete()
    ends = []
    for limit in limits:
        newest = Attempt.objects.filter(key=limit.key).order_by("-expires_at")
        ends += [attempt.expires_at for attempt in newest[limit.most - 1 : limit.most]]
    if ends:
        minutes = math.ceil((max(ends) - now).total_seconds() / 60)
        raise Throttled(f"Too many attempts. Try again in {minutes} min.")
    return [Attempt.objects.create(key=lim.key, expires_at=now + lim.window) for lim in limits]


@contextmanager
def guess(*limits: Limit) -> Iterator[None]:
    """Counts first, so that parallel guesses cannot outrun it, and forgives one that was right."""
    attempts = count(*limits)
    yield
    Attempt.objects.filter(pk__in=[attempt.pk for attempt in attempts]).delete()


def password_limits(request: HttpRequest, email: str) -> list[Limit]:
    """By the address as typed, whether or not it has an account."""
    email, client = email.lower(), client_address(request)
    if browser := known_browser(request, email):
        # No stranger can use these up.
        return [Limit(f"password in {browser}", 10), Limit(f"password known to {email}", 50)]
    return [
        Limit(f"password from {client} for {email}", 5),
        Limit(f"password from {client}", 30),
        Limit(f"password for {email}", 20),
    ]


def remember_browser(response: HttpResponse, email: str) -> None:
    set_cookie(response, BROWSER_COOKIE, signing.dumps(new_id(), salt=f"browser of {email}"))


def known_browser(request: HttpRequest, email: str) -> str:
    """Its id, if this browser has signed in to the account before."""
    cookie = request.COOKIES.get(BROWSER_COOKIE, "")
    try:
        return str(signing.loads(cookie, salt=f"browser of {email}", max_age=COOKIE_SECONDS))
    except signing.BadSignature:
        return ""


def client_address(request: HttpRequest) -> str:
    client = proxies.client(request)
    if isinstance(client, IPv6Address):
        return str(ip_network((client, 64), strict=False))  # One subscriber has all of these.
    return str(client)
