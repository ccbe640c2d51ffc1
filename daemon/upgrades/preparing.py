"""Fetches, verifies and unpacks a version, and says what the machine lacks for it."""

import asyncio
import hashlib
import platform
import shlex
import sys
from importlib import metadata
from pathlib import Path

from daemon import transfers
from daemon.enrolment import Enrolments
from daemon.errors import Failed
from daemon.upgrades import versions
from daemon.wire import packages, upgrades


class Unfit(Exception):
    """The message says why the machine does not switch."""


async def prepare(data: Path, enrolments: Enrolments, order: upgrades.Order) -> None:
    name = upgrades.PACKAGES + order.sha256
    try:
        package = await transfers.download(enrolments, name, "the package", packages.MAX_BYTES)
        contents = await asyncio.to_thread(verified, package, order)
        await asyncio.to_thread(versions.store, data, order.build, contents)
    except Failed as error:
        raise Unfit(error.message) from None
    except OSError as error:
        raise Unfit(f"The package could not be unpacked: {error}.") from None


def verified(package: bytes, order: upgrades.Order) -> dict[str, bytes]:
    if (found := hashlib.sha256(package).hexdigest()) != order.sha256:
        raise Unfit(f"The package that arrived has the SHA-256 {found}, not {order.sha256}.")
    try:
        contents, manifest = packages.unpack(package)
        if packages.build_of(contents) != order.build:
            raise packages.BadPackage("it holds another build than the one that was ordered")
        _check_needs(manifest)
    except (packages.BadPackage, ValueError) as error:
        raise Unfit(f"The package cannot be used: {error}.") from None
    return contents


def _check_needs(manifest: packages.Manifest) -> None:
    """Nothing is installed here: the version to go back to runs on the same libraries."""
    from packaging.requirements import Requirement
    from packaging.specifiers import SpecifierSet

    python = platform.python_version().rstrip("+")
    if not SpecifierSet(manifest.python).contains(python, prereleases=True):
        raise Unfit(
            f"The new version needs Python {manifest.python}, and this machine runs {python}. "
            "Install agentconsole there with a newer Python."
        )
    lacking = {}
    for needed in map(Requirement, manifest.requirements):
        if needed.marker is None or needed.marker.evaluate():
            try:
                present = metadata.version(needed.name)
                if not needed.specifier.contains(present, prereleases=True):
                    lacking[str(needed)] = f"{present} is installed"
            except metadata.PackageNotFoundError:
                lacking[str(needed)] = "not installed"
    if lacking:
        listed = ", ".join(f"{needed} ({found})" for needed, found in lacking.items())
        command = shlex.join([sys.executable, "-m", "pip", "install", *lacking])
        raise Unfit(f"The new version needs {listed}. On the machine, run: {command}")
