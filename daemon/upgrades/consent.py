"""Whether this machine takes upgrades. That is decided on it, whatever the server says."""

import os
from pathlib import Path

from daemon import files, wire
from daemon.enrolment import is_loopback

FILE = "upgrades"
CONTAINER_FILES = ("/.dockerenv", "/run/.containerenv")
OVERRULE = "Starting its daemon once with --upgrades allows them."


def remember(data: Path, allowed: bool | None) -> None:
    if allowed is not None:
        files.write_file(data, FILE, "on\n" if allowed else "off\n")


def obstacle(data: Path, enrolment: wire.Enrolment) -> str:
    if enrolment.local:
        return "It is upgraded with the server."
    if (choice := files.read_file(data, FILE, 1000)) is not None:
        return "" if choice.strip() == b"on" else f"Upgrades are turned off on it. {OVERRULE}"
    if "KUBERNETES_SERVICE_HOST" in os.environ or any(map(os.path.exists, CONTAINER_FILES)):
        return f"It runs in a container, so replace its image instead of upgrading it. {OVERRULE}"
    if enrolment.server.startswith("http:") and not is_loopback(enrolment.server):
        return f"It dials without TLS, so an upgrade could be forged on the way. {OVERRULE}"
    return ""
