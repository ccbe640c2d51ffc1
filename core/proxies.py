"""What a proxy says of a request, believed only if it is one of TRUSTED_PROXIES."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest

from core.ids import new_id

Address = IPv4Address | IPv6Address


def parse_address(text: str) -> Address | None:
    host = text.strip()
    if host.startswith("[") or host.count(":") == 1:  # Some proxies add the port.
        host = host.removeprefix("[").partition("]" if "]" in host else ":")[0]
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def peer(request: HttpRequest) -> Address | None:
    return parse_address(request.META.get("REMOTE_ADDR", ""))


def is_trusted(address: Address | None) -> bool:
    return address is not None and any(address in network for network in settings.TRUSTED_PROXIES)


def client(request: HttpRequest) -> Address | None:
    """The nearest hop that is not a trusted proxy. What lies beyond it, the client wrote itself."""
    address = peer(request)
    hops = request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")
    while hops and is_trusted(address) and (hop := parse_address(hops.pop())):
        address = hop
    return address


def says_https(request: HttpRequest) -> bool:
    said = request.META.get("HTTP_X_FORWARDED_PROTO", "").rpartition(",")[2]
    return said.strip().lower() == "https" and is_trusted(peer(request))


def request_id(request: HttpRequest) -> str:
    """The proxy's, so that its log and ours can be read side by side."""
    said: str = request.META.get("HTTP_X_REQUEST_ID", "")
    is_usable = re.fullmatch(r"[A-Za-z0-9-]{8,64}", said) and is_trusted(peer(request))
    return said if is_usable else new_id()
