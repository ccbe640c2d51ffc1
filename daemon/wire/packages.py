"""The daemon as a package: a ZIP archive that Python can run once it is unpacked."""

import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

# The folder that holds the running `daemon`: a checkout, site-packages, or an unpacked package.
ROOT = Path(__file__).parents[2]
MANIFEST = "manifest.json"
ENTRY = "__main__.py"
ENTRY_CODE = b"from daemon.__main__ import main\n\nmain()\n"
MAX_BYTES = 20 * 1024 * 1024
MAX_FILES = 2000
SOURCE = re.compile(r"daemon(/[A-Za-z0-9_][A-Za-z0-9_-]{0,99}){1,10}\.(py|xml)")
# What the daemon imports, of all that agentconsole depends on. A package does not hold them.
LIBRARIES = (
    *("agent-client-protocol", "cryptography", "httpx", "jsonschema", "packaging", "pillow"),
    *("platformdirs", "psutil", "pydantic", "websockets"),
)


class BadPackage(Exception):
    """The message says what is wrong with it."""


class Manifest(BaseModel):
    version: str
    python: str = ""  # Such as ">=3.11".
    requirements: list[str] = []


def sources(root: Path = ROOT) -> dict[str, bytes]:
    found = {path.relative_to(root).as_posix(): path for path in root.glob("daemon/**/*")}
    return {name: path.read_bytes() for name, path in found.items() if SOURCE.fullmatch(name)}


def build_of(files: Mapping[str, bytes]) -> str:
    """Names the code itself, however it was installed. Two commits may share a version."""
    digest = hashlib.sha256()
    for name in sorted(filter(SOURCE.fullmatch, files)):
        digest.update(name.encode() + b"\0" + hashlib.sha256(files[name]).digest())
    return digest.hexdigest()


def pack(files: Mapping[str, bytes], manifest: Manifest) -> bytes:
    """Neither dates, modes nor the version of a compressor show in the result."""
    everything = {**files, ENTRY: ENTRY_CODE, MANIFEST: manifest.model_dump_json().encode()}
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name in sorted(everything):
            archive.writestr(zipfile.ZipInfo(name), everything[name])
    return output.getvalue()


def unpack(package: bytes) -> tuple[dict[str, bytes], Manifest]:
    """Every file by its path, which stays within the folder. Modes and links are not read."""
    try:
        with zipfile.ZipFile(io.BytesIO(package)) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_FILES or sum(e.file_size for e in entries) > MAX_BYTES:
                raise BadPackage(f"it exceeds {MAX_FILES} files or {MAX_BYTES >> 20} MiB")
            for entry in entries:
                if entry.filename not in (MANIFEST, ENTRY) and not SOURCE.fullmatch(entry.filename):
                    raise BadPackage(f"{entry.filename[:200]!r} is no part of a daemon")
                if entry.compress_type != zipfile.ZIP_STORED:
                    raise BadPackage(f"{entry.filename} is compressed")
            files = {entry.filename: archive.read(entry) for entry in entries}
    except (zipfile.BadZipFile, EOFError, RuntimeError, ValueError) as error:
        raise BadPackage(f"it is no readable ZIP archive ({error})") from None
    try:
        return files, Manifest.model_validate_json(files.get(MANIFEST, b""))
    except ValidationError:
        raise BadPackage(f"its {MANIFEST} is missing or unreadable") from None
