"""The ways in which the sender of a webhook shows that it knows the secret."""

import base64
import hmac
import time

from django.http import HttpRequest, JsonResponse

GRAFANA_TIMESTAMP = "X-Grafana-Alerting-Timestamp"
MAX_SKEW_SECONDS = 300


def is_signed(request: HttpRequest, body: bytes, secret: str) -> bool:
    headers, signature = request.headers, sign(secret, body)
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    pairs = [
        (f"{scheme.lower()} {token.strip()}", f"bearer {secret}"),
        (headers.get("X-Gitlab-Token", ""), secret),
        (headers.get("X-Hub-Signature-256", ""), f"sha256={signature}"),
    ]
    grafana = headers.get("X-Grafana-Alerting-Signature", "")
    if (stamp := headers.get(GRAFANA_TIMESTAMP)) is None:
        pairs.append((grafana, signature))
    elif is_recent(stamp):
        pairs.append((grafana, sign(secret, f"{stamp}:".encode() + body)))
    return any(hmac.compare_digest(given.encode(), right.encode()) for given, right in pairs)


def sign(secret: str, data: bytes) -> str:
    return hmac.digest(secret.encode(), data, "sha256").hex()


def standard_headers(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    """For a webhook that we send, as the Standard Webhooks specification has them."""
    key, stamp = base64.b64decode(secret.removeprefix("whsec_")), str(int(time.time()))
    digest = hmac.digest(key, f"{message_id}.{stamp}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


def is_recent(stamp: str) -> bool:
    is_number = stamp.isdecimal() and len(stamp) < 16
    return is_number and abs(time.time() - int(stamp)) <= MAX_SKEW_SECONDS


def wrong_secret() -> JsonResponse:
    """Also for an address that does not exist, so that nobody can look for those."""
    return JsonResponse({"detail": "The address or its secret is wrong."}, status=401)
