"""Installs, removes and describes the service. Each function answers with lines for the person."""

import contextlib
import os
import pwd
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import platformdirs

from daemon import files, wire
from daemon.enrolment import Enrolments
from daemon.errors import UNWELCOME_VARIABLE, Fatal
from daemon.service import launchd, systemd
from daemon.service.description import Service, withheld
from daemon.upgrades import consent


class Manager(Protocol):
    def path(self, service: Service) -> Path: ...
    def text(self, service: Service) -> str: ...
    def start(self, service: Service) -> None: ...
    def remove(self, service: Service) -> None: ...
    def state(self, service: Service) -> tuple[bool, str]: ...
    def log(self, service: Service) -> str: ...
    def caveat(self, service: Service) -> str: ...


def manager_named(name: str | None) -> Manager:
    if name == "launchd" or (name is None and sys.platform == "darwin"):
        return launchd
    return systemd


def describe(name: str, data: Path | None, system: bool, account: str | None) -> Service:
    if account and not system:
        raise Fatal("--user goes with --system. Without both, the service runs as you.")
    if system:
        account = account or os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    if data is None and account:
        usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
        data = Path(_entry(account).pw_dir, usual, "agentconsole")
    folder = data or Path(platformdirs.user_data_dir("agentconsole"))
    return Service(name, folder.expanduser().resolve(), account or "")


def _entry(account: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(account)
    except KeyError:
        raise Fatal(f"There is no account {account!r} on this machine.") from None


@contextlib.contextmanager
def _as_its_account(service: Service) -> Iterator[None]:
    """Root must neither own the daemon's files nor follow a link that the account has laid."""
    user, group = os.geteuid(), os.getegid()
    if not service.account or user != 0:
        yield
        return
    entry, groups = _entry(service.account), os.getgroups()
    try:
        os.initgroups(entry.pw_name, entry.pw_gid)
        os.setegid(entry.pw_gid)
        os.seteuid(entry.pw_uid)
        yield
    finally:
        os.seteuid(user)
        os.setegid(group)
        os.setgroups(groups)


def _check_may_change(manager: Manager, service: Service) -> None:
    path = manager.path(service)
    if service.account and not os.access(path.parent, os.W_OK):
        raise Fatal(f"{path.parent} cannot be written. Run this with sudo, or without --system.")
    if path.exists() and UNWELCOME_VARIABLE.encode() not in path.read_bytes():
        raise Fatal(f"{path} is some other service's. Choose another with --name.")


def install(
    manager: Manager, service: Service, server: str | None, token: str | None, upgrades: bool | None
) -> list[str]:
    _check_may_change(manager, service)
    path, data = manager.path(service), service.data
    is_ours = manager.state(service)[0]  # Fails first if there is no such manager.
    with _as_its_account(service):
        data.mkdir(0o700, parents=True, exist_ok=True)
        enrolments = Enrolments(data, server, token)
        if enrolments.current.local:
            raise Fatal(f"{data} is the machine `local`, which its server runs.")
        if (lock := files.take_lock(data / wire.LOCK_FILE)) is not None:
            os.close(lock)
        elif not is_ours:
            raise Fatal(f"A daemon is running in {data}. Stop it, then run this again.")
        enrolments.confirm()
        consent.remember(data, upgrades)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_file(path.parent, path.name, manager.text(service), 0o644)
    manager.start(service)
    return [
        f"Installed {path} and started it, for {enrolments.current.server}.",
        f"Its log: {manager.log(service)}",
        *filter(None, [manager.caveat(service)]),
        *(f"{name} was left out of that file, which anyone may read." for name in withheld()),
    ]


def uninstall(manager: Manager, service: Service) -> list[str]:
    path = manager.path(service)
    if not path.exists():
        raise Fatal(f"No service is installed at {path}.")
    _check_may_change(manager, service)
    manager.remove(service)
    return [f"Stopped the service and removed {path}. Its data folder is left as it is."]


def status(manager: Manager, service: Service) -> tuple[bool, list[str]]:
    path = manager.path(service)
    if not path.exists():
        return False, [f"No service is installed at {path}."]
    is_running, state = manager.state(service)
    return is_running, [f"{service.name}: {state}", f"File: {path}", f"Log: {manager.log(service)}"]
