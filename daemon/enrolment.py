"""Which server the daemon dials, and with which token."""

import contextlib
import copy
import hmac
import ipaddress
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from daemon import files, wire
from daemon.errors import Fatal
from daemon.log import every_secret
from daemon.wire import pools

POOL_FILE = "pool.json"
HOW_TO_ENROL = (
    "In the console, choose Add machine, or Replace token in the settings of one that is there, "
    "and run the command that it shows."
)


class PoolEnrolment(BaseModel):
    token: str
    seed: str  # Made once for a data folder, so that each container is a machine of its own.

    @property
    def machine_token(self) -> str:
        return "acm_" + hmac.new(self.token.encode(), self.seed.encode(), "sha256").hexdigest()


class Enrolments:
    """Flags replace a saved enrolment only once the server has accepted them."""

    def __init__(self, data: Path, server: str | None, token: str | None) -> None:
        self._data = data
        self._unproven: wire.Enrolment | None = None
        self._pool = self._saved_pool()
        if server or token:
            server = _server_url(server or self._saved().server)
            token = (token or self._saved().token).strip()
            if not (token.isascii() and token.isprintable() and token):
                raise Fatal(f"That is not a machine's token. {HOW_TO_ENROL}")
            if token.startswith(f"{pools.TOKEN_PREFIX}_"):
                seed = self._pool.seed if self._pool else secrets.token_hex(16)
                self._pool = PoolEnrolment(token=token, seed=seed)
                token = self._pool.machine_token
            self._unproven = wire.Enrolment(server=server, token=token)
            if not (data / wire.ENROLMENT_FILE).exists():
                self.confirm()
        self.current = self._unproven or self._saved()
        every_secret.learn([self._pool.token] if self._pool else [])

    @property
    def pool_token(self) -> str:
        """The one that this machine's own token stems from, if any."""
        pool = self._pool
        return pool.token if pool and pool.machine_token == self.current.token else ""

    def as_pool(self) -> "Enrolments":
        """For the one request that carries the pool's token."""
        view = copy.copy(self)
        view.current = self.current.model_copy(update={"token": self.pool_token})
        return view

    def _saved_pool(self) -> PoolEnrolment | None:
        try:
            return PoolEnrolment.model_validate_json((self._data / POOL_FILE).read_bytes())
        except (OSError, ValidationError):
            return None

    def _saved(self) -> wire.Enrolment:
        path = self._data / wire.ENROLMENT_FILE
        try:
            saved = wire.Enrolment.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            raise Fatal(f"The first start needs --server and --token. {HOW_TO_ENROL}") from None
        except (OSError, ValidationError):
            raise Fatal(f"{path} cannot be read. {HOW_TO_ENROL}") from None
        saved.server = _server_url(saved.server)
        return saved

    def reread(self) -> wire.Enrolment:
        with contextlib.suppress(Fatal):
            self.current = self._unproven or self._saved()
        every_secret.learn([self.current.token])
        return self.current

    def confirm(self) -> None:
        if self._unproven:
            if self._pool and self._pool.machine_token == self._unproven.token:
                files.write_file(self._data, POOL_FILE, self._pool.model_dump_json())
            else:
                files.remove(self._data, POOL_FILE)
            files.write_file(self._data, wire.ENROLMENT_FILE, self._unproven.model_dump_json())
            self._unproven = None


def _server_url(text: str) -> str:
    try:
        url = urlsplit(text.strip())
        usable = url.scheme in ("http", "https", "ws", "wss") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise Fatal(f"The server must be a URL such as https://agents.example.com, not {text!r}.")
    return f"{url.scheme.replace('ws', 'http')}://{url.netloc}{url.path.rstrip('/')}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
