import os
import plistlib
import re
import time
from pathlib import Path

from daemon.errors import UNWELCOME_VARIABLE
from daemon.service.description import Service, call, variables

SYSTEM_FOLDER = Path("/Library/LaunchDaemons")
STOP_SECONDS = 20


def path(service: Service) -> Path:
    folder = SYSTEM_FOLDER if service.account else Path.home() / "Library/LaunchAgents"
    return folder / f"{service.name}.plist"


def text(service: Service) -> str:
    job: dict[str, object] = {
        "Label": service.name,
        "ProgramArguments": service.command,
        # launchd can only tell success from failure, so a refused token counts as the first.
        "EnvironmentVariables": variables() | {UNWELCOME_VARIABLE: "0"},
        "KeepAlive": {"SuccessfulExit": False},
        "RunAtLoad": True,
        "ExitTimeOut": STOP_SECONDS,
        "StandardOutPath": log(service),
        "StandardErrorPath": log(service),
        # Otherwise its agents' builds would be throttled as background work.
        "ProcessType": "Interactive",
    }
    return plistlib.dumps(job | ({"UserName": service.account} if service.account else {})).decode()


def _domain(service: Service) -> str:
    return "system" if service.account else f"gui/{os.getuid()}"


def _target(service: Service) -> str:
    return f"{_domain(service)}/{service.name}"


def _described(service: Service) -> str:
    """Empty unless it is loaded."""
    done = call("launchctl", "print", _target(service), check=False)
    return "" if done.returncode else done.stdout


def _unload(service: Service) -> None:
    """`bootout` may return before the job is gone, and until then `bootstrap` fails."""
    call("launchctl", "bootout", _target(service), check=False)
    deadline = time.monotonic() + STOP_SECONDS + 5
    while _described(service) and time.monotonic() < deadline:
        time.sleep(0.2)


def start(service: Service) -> None:
    _unload(service)
    call("launchctl", "enable", _target(service))
    call("launchctl", "bootstrap", _domain(service), str(path(service)))


def remove(service: Service) -> None:
    _unload(service)
    path(service).unlink()


def state(service: Service) -> tuple[bool, str]:
    found = re.search(r"^\s*state = (.+)$", _described(service), re.MULTILINE)
    word = found[1].strip() if found else "not loaded"
    return word == "running", word


def log(service: Service) -> str:
    return str(service.data / "daemon.log")


def caveat(service: Service) -> str:
    return "" if service.account else "It runs while you are logged in. With --system, always."
