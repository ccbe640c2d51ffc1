"""A server's OAuth tokens: getting them from its provider, and keeping them fresh."""

import base64
import json
import re
import threading
import time
from collections import defaultdict
from typing import Any
from urllib.parse import quote_plus, urlencode

from django.db import transaction

from agents.mcp.credentials import Mask
from agents.mcp.models import Authorisation, McpServer
from core import outbound
from core.errors import Conflict, Refusal
from core.processes import leases
from orgs import audit, hints, secrets

MAX_DOCUMENT_BYTES = 256_000
EARLY_SECONDS = 30
CONFIDENTIAL = ("access_token", "refresh_token", "earlier_token", "client_secret")
NOT_CONNECTED = "It is not connected to its OAuth provider. A manager connects it on its page."

# The client (`client_id`, `client_secret`, `auth_method`), its `token_endpoint`, the `resource`,
# and once there are tokens, those with `expires_at`.
Grant = dict[str, str]

_refreshing: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class Revoked(Conflict):
    """The provider says that asking again is of no use."""


def fetch(method: str, url: str, headers: dict[str, str], body: bytes | None) -> tuple[int, Any]:
    """The status, and the JSON object that came with it or else an empty one."""
    headers = {"Accept": "application/json", "User-Agent": "agentconsole"} | headers
    with outbound.following(method, url, headers, body, is_public=body is None) as response:
        data = outbound.read(response, "Its OAuth provider", MAX_DOCUMENT_BYTES)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        document = None
    return response.status, document if isinstance(document, dict) else {}


def complaint(status: int, document: dict[str, Any]) -> str:
    said = [str(document[key]) for key in ("error", "error_description") if document.get(key)]
    return ": ".join(said) or f"status {status}"


def redeem(grant: Grant, **form: str) -> Grant:
    """The grant with the tokens that this code or refresh token brings."""
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    form |= {"resource": grant["resource"]}
    if grant["auth_method"] == "client_secret_basic":
        pair = f"{quote_plus(grant['client_id'])}:{quote_plus(grant['client_secret'])}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    else:
        form |= {name: grant[name] for name in ("client_id", "client_secret") if grant[name]}
    status, answer = fetch("POST", grant["token_endpoint"], headers, urlencode(form).encode())
    token = answer.get("access_token")
    if status != 200 or not (isinstance(token, str) and re.fullmatch(r"[!-~]+", token)):
        kind = Revoked if answer.get("error") in ("invalid_grant", "invalid_client") else Conflict
        raise kind(f"Its OAuth provider gave no token ({complaint(status, answer)}).")
    lifetime = str(answer.get("expires_in", ""))
    has_end = re.fullmatch(r"\d{1,12}(\.\d+)?", lifetime)
    return grant | {
        "access_token": token,
        "earlier_token": grant.get("access_token", ""),  # It may still work, so it stays masked.
        # A provider that does not rotate it sends none.
        "refresh_token": str(answer.get("refresh_token") or grant.get("refresh_token", "")),
        "expires_at": str(time.time() + float(lifetime)) if has_end else "inf",
    }


def load(server: McpServer, mask: Mask) -> tuple[str, Grant]:
    # Tokens for an address that it was given since must not go to the one that we hold.
    current = Authorisation.objects.filter(server=server.pk, server__generation=server.generation)
    sealed = current.values_list("sealed", flat=True).first()
    if sealed is None:
        raise Conflict(NOT_CONNECTED)
    grant = secrets.unseal(sealed)
    mask.learn(grant[name] for name in CONFIDENTIAL)
    return sealed, grant


def access_token(server: McpServer, mask: Mask, stale: str = "") -> str:
    """`stale` is one that the server has just refused."""
    _, grant = load(server, mask)
    is_due = float(grant["expires_at"]) < time.time() + EARLY_SECONDS and grant["refresh_token"]
    if grant["access_token"] != stale and not is_due:
        return grant["access_token"]
    # A refresh token may work only once, and a second use may revoke the whole grant.
    with _refreshing[server.pk], leases.exclusively(f"token {server.pk}"):
        sealed, latest = load(server, mask)
        if latest["access_token"] != grant["access_token"]:
            return latest["access_token"]
        try:
            return refresh(server, mask, sealed, latest)
        except Refusal as refusal:
            if stale or isinstance(refusal, Revoked) or float(latest["expires_at"]) < time.time():
                raise Conflict(str(refusal)) from None
            return latest["access_token"]  # It has some seconds left.


def refresh(server: McpServer, mask: Mask, sealed: str, grant: Grant) -> str:
    unchanged = Authorisation.objects.filter(server=server.pk, sealed=sealed)
    try:
        if not grant["refresh_token"]:
            raise Revoked(
                "Its token has expired, and its OAuth provider gave no means to renew it."
            )
        grant = redeem(grant, grant_type="refresh_token", refresh_token=grant["refresh_token"])
    except Revoked as refusal:
        with transaction.atomic():
            if unchanged.delete()[0]:
                McpServer.objects.filter(pk=server.pk).update(problem=NOT_CONNECTED)
                audit.record_as("system", server.org, "mcp_server.disconnected", server.name)
                hints.changed(server.org_id, "mcp")
        raise Revoked(f"{refusal} A manager can connect it again on its page.") from None
    mask.learn(grant[name] for name in CONFIDENTIAL)
    unchanged.update(sealed=secrets.seal(grant))
    return grant["access_token"]
