"""The data folder. Nothing here imports Django, so that settings and commands can both use it."""

import fcntl
import os
import re
import secrets
import tempfile
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

import platformdirs

DATABASE_FILE = "db.sqlite3"
KEY_FILE = "secret.key"
# The local daemon is started without any variable of this prefix, so no agent inherits a key.
KEY_VARIABLE = "AGENTCONSOLE_SECRET_KEY"
OTHER_KEYS_VARIABLE = "AGENTCONSOLE_SECRET_KEY_FALLBACKS"
MIN_KEY_LENGTH = 32
KEY = re.compile(rf"[!-~]{{{MIN_KEY_LENGTH},}}")
# The running server's public URL, for commands that print links beside it.
ADDRESS_FILE = "address"


class StartError(Exception):
    """A command cannot run; the message says why."""


def default_folder() -> Path:
    return Path(os.environ.get("AGENTCONSOLE_DATA") or platformdirs.user_data_dir("agentconsole"))


def took_lock(file: TextIO) -> bool:
    """False if somebody else has it. It is held until the file is closed."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_private(path: Path, text: str, *, replace: bool = True) -> None:
    """Readable by this user alone, and never seen half-written."""
    handle, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(handle, "w") as file:
            file.write(text)
            file.flush()
            os.fsync(handle)
        (os.replace if replace else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def new_key() -> str:
    return secrets.token_urlsafe(48)


def given_keys() -> list[str]:
    """Those of the environment. Empty if it leaves the key to the data folder."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    others = os.environ.get(OTHER_KEYS_VARIABLE, "").split()
    if others and not key:
        raise StartError(f"{OTHER_KEYS_VARIABLE} has no effect without {KEY_VARIABLE}.")
    for variable, values in ((KEY_VARIABLE, [key] if key else []), (OTHER_KEYS_VARIABLE, others)):
        if not all(KEY.fullmatch(value) for value in values):
            raise StartError(
                f"{variable} must be at least {MIN_KEY_LENGTH} ASCII characters, with no space. "
                "`agentconsole new-key` prints a good one."
            )
    return [key, *others] if key else []


def keys(folder: Path) -> list[str]:
    """The first seals and signs. Any others are only accepted, while the key is being changed."""
    if given := given_keys():
        return given
    file = folder / KEY_FILE
    if stored := read_keys(file):
        return stored
    raise StartError(
        f"{file} {'holds no key' if file.exists() else 'is missing'}. The stored secrets are "
        f"encrypted with it: restore it from your backup, or set {KEY_VARIABLE}."
    )


def read_keys(file: Path) -> list[str]:
    try:
        return [line.strip() for line in file.read_text().splitlines() if line.strip()]
    except (FileNotFoundError, UnicodeDecodeError):
        return []
    except OSError as error:
        raise StartError(f"Cannot read {file}: {error.strerror}.") from None


def write_keys(folder: Path, values: list[str]) -> None:
    write_private(folder / KEY_FILE, "\n".join(values))
    flush(folder)


def flush(path: Path) -> None:
    """A file or a folder. A rename survives a power cut only once its folder is on disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def prepare(folder: Path) -> str:
    """Makes the folder and its key if they are new, and returns the key."""
    key = folder / KEY_FILE
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (given_keys() or key.exists() or (folder / DATABASE_FILE).exists()):
            write_private(key, new_key(), replace=False)
    except FileExistsError:
        if not key.exists():  # Otherwise another command made it first.
            raise StartError(f"The data folder {folder} is a file.") from None
    except OSError as error:
        raise StartError(f"Cannot use the data folder {folder}: {error.strerror}.") from None
    return keys(folder)[0]


def public_url(folder: Path) -> str:
    address = folder / ADDRESS_FILE
    last_served = address.read_text() if address.exists() else "http://127.0.0.1:8000"
    return check_origin(os.environ.get("AGENTCONSOLE_PUBLIC_URL") or last_served)


def check_origin(url: str) -> str:
    """The URL as a browser writes it in an Origin header."""
    try:
        parts = urlsplit(url.strip().lower())
        default_port = {"http": 80, "https": 443}.get(parts.scheme)
        has_more = parts.path.strip("/") or parts.query or parts.fragment or parts.username
        if default_port and parts.hostname and parts.port != 0 and not has_more:
            return f"{parts.scheme}://{parts.netloc.removesuffix(f':{default_port}')}"
    except ValueError:
        pass
    raise StartError(
        f"AGENTCONSOLE_PUBLIC_URL must be like https://agents.example.com, with no path: not {url}"
    )


def networks(variable: str, default: str) -> list[IPv4Network | IPv6Network]:
    parts = os.environ.get(variable, default).replace(",", " ").split()
    try:
        return [ip_network(part, strict=False) for part in parts]
    except ValueError as error:
        raise StartError(f"{variable} must list CIDR ranges: {error}.") from None
