"""The server's API for commands in a terminal. It needs no Django."""

import json
import time
import uuid
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from core.terminal import ClientError

WAIT_SECONDS = 25
# How long a server may be away, as for a restart, once the task has been given.
PATIENCE_SECONDS = 120


class Console:
    def __init__(self, url: str, token: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise ClientError(f"AGENTCONSOLE_URL must start with http:// or https://, not {url}")
        if not token.strip():
            raise ClientError("Set AGENTCONSOLE_TOKEN to an API token from your profile page.")
        self.url, self.token, self.base, self.patience = url.rstrip("/"), token.strip(), "", 0
        self.timeout = WAIT_SECONDS + 15
        me = self.call("me")
        self.org, self.email = me["org"], me["email"]
        self.base, self.patience = f"orgs/{self.org}/", PATIENCE_SECONDS

    def call(
        self, route: str, body: dict[str, Any] | None = None, method: str | None = None
    ) -> Any:
        request = Request(
            f"{self.url}/api/v1/{self.base}{route}",
            None if body is None else json.dumps(body).encode(),
            {
                "Authorization": f"Bearer {self.token}",
                "Content-Type": "application/json",
                "Idempotency-Key": uuid.uuid4().hex,
            },
            method=method,
        )
        deadline = time.monotonic() + self.patience
        while True:
            try:
                with urlopen(request, timeout=self.timeout) as response:
                    return json.load(response)
            except HTTPError as error:
                if error.code not in (502, 503, 504) or time.monotonic() >= deadline:
                    raise ClientError(explain(error), error.code) from None
            except (OSError, HTTPException) as error:
                if time.monotonic() >= deadline:
                    cause = getattr(error, "reason", error)
                    raise ClientError(f"Cannot reach {self.url}: {cause}") from None
            except ValueError:
                raise ClientError(f"{self.url} does not answer like agentconsole.") from None
            time.sleep(0.5)


def explain(error: HTTPError) -> str:
    try:
        return str(json.load(error)["detail"])
    except (ValueError, KeyError, TypeError):
        return f"{error.url} answered {error.code} {error.reason}."
