import getpass
import os
from pathlib import Path

from daemon.errors import UNWELCOME_VARIABLE
from daemon.service.description import Service, call, variables

SYSTEM_FOLDER = Path("/etc/systemd/system")
LINGER_FOLDER = Path("/var/lib/systemd/linger")
EX_CONFIG = 78


def path(service: Service) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return (SYSTEM_FOLDER if service.account else config / "systemd/user") / _unit(service)


def _unit(service: Service) -> str:
    return f"{service.name}.service"


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def text(service: Service) -> str:
    # systemd takes no quote or backslash in a program's own path, and reads $ there in two ways.
    words = ["/bin/sh", "-c", 'exec "$0" "$@"', *service.command]
    environment = variables() | {UNWELCOME_VARIABLE: str(EX_CONFIG)}
    network = ["Wants=network-online.target", "After=network-online.target"]
    lines = [
        "[Unit]",
        "Description=agentconsole daemon",
        *(network if service.account else []),
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        *([f"User={service.account}"] if service.account else []),
        "ExecStart=" + " ".join(_quoted(word).replace("$", "$$") for word in words),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
        f"SyslogIdentifier={service.name}",
        "Restart=always",
        "RestartSec=5",
        "# The server has refused its token.",
        f"RestartPreventExitStatus={EX_CONFIG}",
        "# The daemon ends its agents itself, and outlives one that runs out of memory.",
        "KillMode=mixed",
        "OOMPolicy=continue",
        "",
        "[Install]",
        f"WantedBy={'multi-user' if service.account else 'default'}.target",
    ]
    return "\n".join(lines) + "\n"


def _systemctl(service: Service) -> list[str]:
    return ["systemctl"] if service.account else ["systemctl", "--user"]


def start(service: Service) -> None:
    call(*_systemctl(service), "daemon-reload")
    call(*_systemctl(service), "enable", _unit(service))
    call(*_systemctl(service), "restart", _unit(service))


def remove(service: Service) -> None:
    call(*_systemctl(service), "disable", "--now", _unit(service))
    path(service).unlink()
    call(*_systemctl(service), "daemon-reload")


def state(service: Service) -> tuple[bool, str]:
    shown = call(*_systemctl(service), "show", "--property=ActiveState,SubState", _unit(service))
    found = dict(line.partition("=")[::2] for line in shown.stdout.splitlines())
    active = found.get("ActiveState", "unknown")
    return active == "active", f"{active} ({found.get('SubState', 'unknown')})"


def log(service: Service) -> str:
    return f"journalctl {'--unit' if service.account else '--user-unit'} {service.name}"


def caveat(service: Service) -> str:
    if service.account or (LINGER_FOLDER / getpass.getuser()).exists():
        return ""
    return "It runs only while you are logged in, until you run: loginctl enable-linger"
