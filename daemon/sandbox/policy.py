"""Decides what one sandbox sees. Nothing that the server sends has a say in it."""

import contextlib
import os
import pwd
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from daemon import borrower, environment, wire
from daemon.sandbox import toolchains
from daemon.sandbox.layout import SHOWN, Access, Layout, follow, is_reachable
from daemon.sandbox.settings import Settings
from daemon.skills import command
from daemon.upgrades import versions
from daemon.workspace import BUNDLE_CACHE, TOKENS, Workspace

EMPTY = ("/proc", "/dev", "/tmp", "/var/tmp")
# Often links out of /etc.
LINKED = ("/etc/resolv.conf", "/etc/hosts", "/etc/localtime", "/etc/ssl/certs", "/etc/static")
CERTIFICATE_STORES = ("/var/lib/ca-certificates",)
# After `pip install` it would fail on pyenv's read-only shims, and fail the command with it.
PYENV_REHASH = "pyenv.d/exec/pip-rehash"
# They move a part of HOME elsewhere.
PRIVATE_VARIABLES = (
    *("HOME", "XDG_*_HOME", "XDG_RUNTIME_DIR", "GNUPGHOME"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"),
)
# No program needs the whole of one of these.
TOO_BROAD = {Path(name) for name in ("/", "/home", "/var", "/var/lib", "/srv", "/mnt", "/media")}
# In the daemon's folder. The owner may keep a runtime's files beside them.
DAEMONS_OWN = (
    *("sessions", "repositories", "scratch", "known_hosts", "enrolment.json", "spool.sqlite3"),
    *("daemon.lock", "daemon.log", "probes.json", "runtimes.toml", "isolation.toml", "desktops"),
    BUNDLE_CACHE,
    *("tool-servers", "upgrade"),
)


@dataclass
class Needs:
    """What one command needs besides the system and the machine's toolchains."""

    # The daemon's own choice of folders, which are mounted whatever else is hidden.
    own: dict[Path, Access] = field(default_factory=dict)
    home: Path | None = None
    # Named by the machine's owner.
    programs: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    writable: list[Path] = field(default_factory=list)
    path: str = ""  # A PATH besides the daemon's.
    # It runs only in a sandbox, and can change nothing outside its `own` folders.
    is_untrusted: bool = False
    is_read_only: bool = False  # The same, for another reason.

    @property
    def is_confined(self) -> bool:
        return self.is_untrusted or self.is_read_only


def for_session(workspace: Workspace, spec: wire.SessionSpec) -> Needs:
    own = dict.fromkeys(workspace.writable(spec), Access.WRITE)
    own |= dict.fromkeys(workspace.readable(spec), Access.READ)
    own.setdefault(workspace.worktree, Access.READ)
    needs = Needs(
        own, workspace.home, is_untrusted=spec.is_untrusted, is_read_only=spec.is_read_only
    )
    if spec.token_hosts:
        needs.own[workspace.root / TOKENS] = Access.READ
        needs.programs += [Path(sys.executable), Path(borrower.__file__)]
    if command.is_wanted(spec):
        needs.programs += command.programs()
    return needs


@dataclass
class Policy:
    data: Path
    servers: Sequence[Path]  # The data folders of servers on this machine.
    settings: Settings

    def is_sealed(self, real: Path, *, program: bool = False) -> bool:
        """Whether nothing shows it. A program may lie within a server's folder; a grant may not."""
        hidden = [Path("/proc"), *(follow(path)[0] for path in self.settings.hidden)]
        if real in (self.data, *self.servers) or any(map(real.is_relative_to, hidden)):
            return True
        if real.is_relative_to(self.data):
            first = real.relative_to(self.data).parts[0]
            # The daemon's own code may be run from there, but no grant lets an agent change it.
            if first.startswith(DAEMONS_OWN) or (first == versions.FOLDER and not program):
                return True
            return not program and self.data in self.servers
        return not program and any(map(real.is_relative_to, self.servers))

    def layout(self, needs: Needs) -> Layout:
        layout = Layout()
        for folder in toolchains.SYSTEM:
            self._show(layout, folder, Access.READ)
        for path in [
            *_homes(),
            *_system_secrets(),
            self.data,
            *self.servers,
            *self.settings.hidden,
        ]:
            if os.path.exists(real := follow(path)[0]):  # noqa: PTH110
                layout.entries[real] = Access.HIDDEN
        layout.entries |= {follow(Path(name))[0]: Access.SCRATCH for name in EMPTY}
        for path in [*needs.readable, *self.settings.readable]:
            self._show(layout, path, Access.READ)
        for path in needs.writable:
            self._show(layout, path, Access.READ if needs.is_confined else Access.WRITE)
        # Not even to read, which is all that it takes to connect to a socket.
        for path in () if needs.is_confined else self.settings.writable:
            self._show(layout, path, Access.WRITE)
        wanted = {path for program in needs.programs for path in toolchains.for_program(program)}
        self._add_tools(layout, wanted.union(_machine_tools(needs.path)))
        for root in environment.machine_paths():
            hook, _ = follow(root / PYENV_REHASH)
            if layout.access(hook) is Access.READ and is_reachable(hook):
                layout.entries[hook] = Access.HIDDEN
        for path, access in needs.own.items():
            # No link is followed here: one is only made again.
            if path.is_symlink():
                layout.links[path] = path.readlink()
            elif path.exists():
                layout.entries[path] = access
        return layout

    def _show(self, layout: Layout, path: Path, access: Access) -> None:
        real, links = follow(path)
        if is_reachable(real) and not self.is_sealed(real):
            layout.entries[real] = access
            layout.links |= links

    def _add_tools(self, layout: Layout, paths: Iterable[Path]) -> None:
        """These are found rather than granted, so none takes the place of an entry."""
        for real, links in sorted(map(follow, paths), key=lambda found: found[0]):
            if layout.access(real) not in SHOWN:
                taken = real in layout.entries or real in TOO_BROAD or real.is_relative_to("/dev")
                if taken or not is_reachable(real) or self.is_sealed(real, program=True):
                    continue
                layout.entries[real] = Access.READ
            layout.links |= links


def _homes() -> Iterator[Path]:
    # /run has the sockets of services that would act for whoever connects.
    names = ["/run", *environment.inherit(*PRIVATE_VARIABLES).values()]
    with contextlib.suppress(KeyError):
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    # A service's user may have one of these as its HOME.
    shared = {Path("/"), Path("/usr/bin"), Path("/usr/sbin"), *toolchains.SYSTEM}
    return (Path(n) for n in names if n.startswith("/") and follow(Path(n))[0] not in shared)


def _system_secrets(folder: str = "/etc") -> Iterator[Path]:
    """What the daemon's user can read there but others cannot, such as root's host keys."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if entry.is_symlink():
                    continue
                public = entry.stat().st_mode & stat.S_IROTH
                if not public or entry.name.startswith("agentconsole"):
                    yield from [Path(entry.path)] if os.access(entry.path, os.R_OK) else ()
                elif entry.is_dir():
                    yield from _system_secrets(entry.path)


def _machine_tools(more_path: str) -> Iterator[Path]:
    yield from toolchains.on_path(os.pathsep.join([os.environ.get("PATH", os.defpath), more_path]))
    yield from map(Path, [*LINKED, *CERTIFICATE_STORES])
    yield from environment.machine_paths()
    # The file in there is replaced whenever the network changes.
    resolver = follow(Path("/etc/resolv.conf"))[0].parent
    if resolver.name in ("resolve", "resolvconf"):
        yield resolver
