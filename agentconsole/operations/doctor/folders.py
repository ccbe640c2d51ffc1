"""Checks of the data folder, which need neither Django nor a database."""

import json
import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from agentconsole import data, database_url
from agentconsole.local_daemon import OURS
from agentconsole.operations.doctor.findings import Finding, Findings, error, ok, warning
from daemon import wire

LOW_DISK_BYTES, FULL_DISK_BYTES = 2 * 2**30, 100 * 2**20
DAEMON_SECONDS = 60
PRIVATE = (
    data.KEY_FILE,
    data.DATABASE_FILE,
    wire.ENROLMENT_FILE,
    f"daemon/{wire.ENROLMENT_FILE}",
    "backups",
)


def is_server(folder: Path) -> bool:
    if any(os.path.lexists(folder / name) for name in (data.DATABASE_FILE, data.KEY_FILE)):
        return True
    return bool(database_url.given()) and not is_daemon(folder)


def is_daemon(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (wire.ENROLMENT_FILE, "runtimes.toml"))


def folder_itself(folder: Path) -> Findings:
    advice = "Name the right one with --data, or start `agentconsole serve` or `daemon` on it."
    if not folder.is_dir():
        yield error(f"There is no folder {folder}.", advice)
    elif not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        yield error(f"This user cannot use {folder}.", "Run this as the user who owns it.")
    elif is_server(folder) or is_daemon(folder):
        yield ok(f"{folder} is a {'server' if is_server(folder) else 'daemon'}'s folder.")
    else:
        yield error(f"{folder} holds neither a server's nor a daemon's data.", advice)


def permissions(folder: Path) -> Findings:
    faults = []
    for path in (folder / name for name in PRIVATE if (folder / name).exists()):
        word = shlex.quote(str(path))
        if not os.access(path, os.R_OK | (os.W_OK if path.name != data.KEY_FILE else 0)):
            faults.append(error(f"This user cannot use {path}.", f"Run: sudo chown $USER {word}"))
        elif stat.S_IMODE(path.stat().st_mode) & 0o077:
            faults.append(warning(f"{path} is open to other users.", f"Run: chmod go= {word}"))
    yield from faults or [ok("Keys, tokens and the database are private.")]


def disk(folder: Path) -> Findings:
    free, file = shutil.disk_usage(folder).free, folder / data.DATABASE_FILE
    message = f"{free / 2**30:,.1f} GB of the disk is free."
    advice = "Make room: delete old backups, or set a limit under Settings → Retention."
    if free < FULL_DISK_BYTES:
        yield error(message, advice)
    elif free < max(LOW_DISK_BYTES, 2 * file.stat().st_size if file.exists() else 0):
        yield warning(message, f"{advice} A backup needs room for the database twice.")
    else:
        yield ok(message)


def key_source(folder: Path) -> Findings:
    if len(data.keys(folder)) > 1:
        advice = f"Run `agentconsole rotate-key`, and then unset any {data.OTHER_KEYS_VARIABLE}."
        yield warning("A change of the key is not finished.", advice)
    if data.given_keys() and set(data.read_keys(folder / data.KEY_FILE)) - set(data.given_keys()):
        message = f"{folder / data.KEY_FILE} holds another key than {data.KEY_VARIABLE}."
        yield warning(message, "The variable wins. Delete the file if no backup needs it.")


def daemon(folder: Path) -> Findings:
    """In a process of its own, with the variables that a local daemon gets."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "daemon.doctor", folder],
        env={name: value for name, value in os.environ.items() if not name.startswith(OURS)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=DAEMON_SECONDS,
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        yield error(f"{folder} could not be checked: {cause}", "Mend that, and run this again.")
    for line in done.stdout.splitlines():
        yield Finding(**json.loads(line))
