"""The daemon that this server hands out, and how each machine's stands against it."""

import functools
import hashlib
import re
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from agents.models import Machine
from agents.upgrades.models import label
from core.errors import Conflict
from daemon.wire import packages
from orgs.models import Member

Standing = Literal["current", "behind", "ahead", "unknown"]


@functools.cache
def build() -> str:
    return packages.build_of(packages.sources())


@functools.cache
def manifest() -> packages.Manifest:
    about = metadata.metadata("agentconsole")
    needed = [
        line
        for line in about.get_all("Requires-Dist", [])
        if re.split(r"[^\w.-]", line)[0].lower() in packages.LIBRARIES and "extra ==" not in line
    ]
    return packages.Manifest(
        version=about["Version"], python=about["Requires-Python"], requirements=sorted(needed)
    )


def name() -> str:
    return label(manifest().version, build())


def package() -> bytes:
    files = packages.sources()
    if packages.build_of(files) != build():
        raise Conflict("The server's files have changed since it started. Restart it first.")
    return packages.pack(files, manifest())


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def numbers(version: str) -> list[int]:
    found = re.match(r"\d{1,9}(\.\d{1,9})*", version)
    return [int(part) for part in found[0].split(".")] if found else []


@dataclass(frozen=True)
class Installed:
    """What one machine runs."""

    machine: Machine

    @property
    def refusal(self) -> str:
        """What its daemon was told when it last dialled, if it was turned away."""
        return str(self.machine.hello.get("refusal", ""))

    @property
    def version(self) -> str:
        return str(self.machine.hello.get("version", ""))

    @property
    def build(self) -> str:
        return "" if self.refusal else self.machine.report.code.build

    def __str__(self) -> str:
        return label(self.version, self.build)

    @property
    def standing(self) -> Standing:
        if not (self.machine.status or self.refusal):
            return "unknown"
        if self.build == build():
            return "current"
        return "ahead" if numbers(self.version) > numbers(manifest().version) else "behind"

    @property
    def obstacle(self) -> str:
        """Why nobody can upgrade it from here now."""
        machine = self.machine
        if machine.is_local:
            return "It is upgraded with the server."
        if self.standing == "unknown":
            return "It has not connected yet."
        if self.standing == "current":
            return "It is up to date."
        if not self.build:
            return "Its daemon is too old to be upgraded from here. Install the new one by hand."
        if machine.enrolled_with_id:
            return "It is short-lived. Replace the image that it starts from."
        return machine.report.code.obstacle or ("" if machine.online else "It is offline.")

    def obstacle_for(self, member: Member) -> str:
        """An upgrade runs outside the sandbox, as the machine's owner. So it is theirs to allow."""
        if self.obstacle or self.machine.is_owned_by(member):
            return self.obstacle
        return f"Only {self.machine.owner_name} can upgrade it."
