"""`agentconsole doctor`'s checks of a daemon's folder, as JSON lines. It starts no runtime."""

import fcntl
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import httpx
from pydantic import ValidationError

from daemon import install, wire
from daemon.main import SPOOL_FILE
from daemon.runtimes import declared
from daemon.runtimes.base import Runtime
from daemon.runtimes.catalogue import BUILT_IN
from daemon.sandbox import bubblewrap, settings

SECONDS = 5
MANY_REPORTS = 10_000


def say(check: str, level: str, message: str, advice: str = "") -> None:
    print(json.dumps({"check": check, "level": level, "message": message, "advice": advice}))


def is_running(folder: Path) -> bool:
    try:
        with (folder / wire.LOCK_FILE).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def check_enrolment(folder: Path) -> None:
    file = folder / wire.ENROLMENT_FILE
    advice = (
        "Run `agentconsole daemon --server URL --token TOKEN`, or for `local` start the server."
    )
    try:
        enrolment = wire.Enrolment.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return say("daemon", "warning", "The daemon has not been enrolled.", advice)
    except (OSError, ValidationError):
        return say("daemon", "error", f"{file} cannot be read.", advice)
    if is_running(folder):
        say("daemon", "ok", "The daemon is running.")
    elif not enrolment.local:
        say("daemon", "warning", "The daemon is not running.", "Run `agentconsole daemon`.")
    if not enrolment.local:
        check_server(enrolment.server)


def check_server(url: str) -> None:
    """Not with the token: a second socket would take the running daemon's place."""
    advice = "Check the server, the network and any proxy between them."
    try:
        answer = httpx.get(f"{url}/healthz", timeout=SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return say("server", "error", f"Its server does not answer: {error}.", advice)
    if answer.status_code == 200:
        say("server", "ok", f"Its server at {answer.url.host} answers.")
    else:
        say("server", "error", f"Its server answers {answer.status_code}.", advice)


def check_spool(file: Path) -> None:
    # Read-only mode would leave a log behind, and the other would fold a present one in.
    mode = "ro" if Path(f"{file}-wal").exists() else "rw"
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode={mode}", uri=True)) as spool:
            if (fault := spool.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(fault)
            waiting = spool.execute("SELECT count(*) FROM reports").fetchone()[0]
    except sqlite3.Error as error:
        advice = "Stop the daemon and move the file away. Its unsent reports are lost."
        return say("spool", "error", f"{file} is damaged: {error}.", advice)
    message = f"Reports that the server has yet to store: {waiting:,}."
    if waiting > MANY_REPORTS:
        say("spool", "warning", message, "See why in the daemon's log.")
    else:
        say("spool", "ok", message)


def is_installed(folder: Path, runtime: Runtime) -> bool:
    path = runtime.env.get("PATH") or os.environ.get("PATH", os.defpath)
    installed = install.programs(folder / "runtimes" / runtime.name)
    return bool(shutil.which(runtime.command[0], path=f"{installed}{os.pathsep}{path}"))


def check_runtimes(folder: Path) -> None:
    own, problems = declared.read(folder / declared.FILE)
    for problem in problems:
        say("runtimes", "error", problem, "Correct the file. The daemon reads it again by itself.")
    found = [name for name, each in (BUILT_IN | own).items() if is_installed(folder, each)]
    for name in sorted(own.keys() - set(found)):
        advice = f"Install it, or correct its command in {folder / declared.FILE}."
        say("runtimes", "error", f"The program of the runtime {name} is not found.", advice)
    if found:
        say("runtimes", "ok", f"Installed here: {', '.join(found)}.")
    else:
        say("runtimes", "warning", "None is installed here.", "Install one on the machine's page.")
    if not shutil.which("git"):
        say("runtimes", "warning", "Git is not found.", "Install it: repositories need it.")


def check_sandbox(folder: Path) -> None:
    chosen = settings.read(folder / settings.FILE)
    if chosen.problem:
        say("sandbox", "error", chosen.problem, "Correct the file.")
    if not chosen.sandbox:
        advice = f"Remove sandbox = false from {folder / settings.FILE}."
        return say("sandbox", "warning", "The sandbox is turned off.", advice)
    try:
        bubblewrap.find()
    except bubblewrap.Unavailable as obstacle:
        return say("sandbox", "warning", "Agents run without a sandbox here.", str(obstacle))
    say("sandbox", "ok", "The sandbox works.")


def main(folder: Path) -> None:
    check_enrolment(folder)
    if (folder / SPOOL_FILE).exists():
        check_spool(folder / SPOOL_FILE)
    check_runtimes(folder)
    check_sandbox(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
