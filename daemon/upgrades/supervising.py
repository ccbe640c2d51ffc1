"""The old version runs the new one as its child, and keeps it only if the server hears it well."""

import asyncio
import contextlib
import http.client
import sqlite3
import sys
import time
import urllib.error
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from daemon import files, processes, transfers
from daemon.enrolment import Enrolments
from daemon.log import every_secret, log
from daemon.masking import storable
from daemon.spool import SPOOL_FILE
from daemon.upgrades import record, versions
from daemon.wire.upgrades import SIGHTINGS, Order, Sighting

# The new version may rewrite the spool in a format that the old one cannot read.
SPOOL_COPY = f"{SPOOL_FILE}.before-upgrade"
POLL_SECONDS = 0.5
MAX_STARTS = 3
OUTPUT_CHARS = 1500
CANCELLED = "The server no longer asks for this upgrade."


def begin(data: Path, trial: record.Trial) -> None:
    """Once the spool is closed. From here on, any start of the daemon goes on with the trial."""
    try:
        with contextlib.closing(sqlite3.connect(data / SPOOL_FILE)) as spool:
            spool.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        versions.write_durably(data, SPOOL_COPY, (data / SPOOL_FILE).read_bytes())
    except (OSError, sqlite3.Error) as error:
        trial.failure = f"The spool could not be copied, so nothing was switched: {error}"
    record.write(data, trial)


def pending(data: Path) -> record.Trial | None:
    trial = record.read(data)
    if trial and not trial.failure:
        if trial.order.build != versions.BUILD:
            return trial
        files.remove(data, record.FILE)  # It has passed, since this is that version.
    files.remove(data, SPOOL_COPY)
    return None


async def hold_trial(
    data: Path, named: Path, enrolments: Enrolments, trial: record.Trial, env: Mapping[str, str]
) -> bool:
    """Whether the new version is now the chosen one. If not, all is as it was before."""
    name = trial.order.build[:8]
    enrolments.reread()
    trial.starts += 1
    record.write(data, trial)
    if trial.starts > MAX_STARTS:
        failure = f"The daemon was stopped {MAX_STARTS} times during the health check."
    else:
        _restore_spool(data)
        log.info("Trying the version %s.", name)
        failure = await _try(named, enrolments, trial.order, env)
    if not failure:
        log.info("The version %s is healthy, and takes over.", name)
        versions.choose(data, trial.order.build)
        return True
    log.warning("Rolled back from the version %s. %s", name, failure.partition("\n")[0])
    _restore_spool(data)
    trial.failure = storable(every_secret.text(failure))
    record.write(data, trial)
    return False


def _restore_spool(data: Path) -> None:
    if (data / SPOOL_COPY).exists():
        for suffix in ("-wal", "-shm", "-journal"):
            files.remove(data, SPOOL_FILE + suffix)
        versions.write_durably(data, SPOOL_FILE, (data / SPOOL_COPY).read_bytes())


async def _try(named: Path, enrolments: Enrolments, order: Order, env: Mapping[str, str]) -> str:
    """Why it failed, or nothing."""
    # Once the server has given up on it, the machine is sent turns again.
    while (sighting := await _look(enrolments, order)) is None:  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)
    if not sighting.is_wanted:
        return CANCELLED
    # Its keeper ends it even if this process is killed.
    child = await processes.spawn(
        versions.command(named, order.build),
        named,
        {**env, record.TRIAL_VARIABLE: order.id},
        on_output=_pass_on,
        on_errors=_pass_on,
    )
    try:
        failure = await _watch(child, enrolments, order)
    finally:
        await child.stop()
        processes.kill_leftovers()
    output = every_secret.text(child.errors)[-OUTPUT_CHARS:]
    return f"{failure}\n{output}".strip() if failure not in ("", CANCELLED) else failure


def _pass_on(output: bytes) -> None:
    with contextlib.suppress(OSError):
        sys.stderr.buffer.write(output)
        sys.stderr.buffer.flush()


async def _watch(child: processes.Child, enrolments: Enrolments, order: Order) -> str:
    """Time counts against the new version only while the server answers this one."""
    allowed = order.start_seconds + order.watch_seconds
    deadline = time.monotonic() + allowed
    healthy_since: Sighting | None = None
    has_connected = False
    while True:
        await asyncio.wait([child.exited], timeout=POLL_SECONDS)
        sighting = await _look(enrolments, order)
        if child.exited.done():
            return f"The new version exited with status {child.status}."
        if sighting is None:
            deadline = time.monotonic() + allowed
            continue
        if not sighting.is_wanted:
            return CANCELLED
        if sighting.problem:
            return f"The new version failed its health check. {sighting.problem}"
        has_connected |= bool(sighting.connection)
        if not sighting.is_healthy:
            healthy_since = None
        elif healthy_since is None or healthy_since.connection != sighting.connection:
            healthy_since = sighting
        elif sighting.heard_at - healthy_since.heard_at >= order.watch_seconds:
            return ""
        if time.monotonic() > deadline:
            what = "connected, but hung or lost its socket" if has_connected else "did not connect"
            return f"The new version {what} within {allowed:g} s, although the server was up."


async def _look(enrolments: Enrolments, order: Order) -> Sighting | None:
    """None while the server is away."""
    try:
        answer = await transfers.download_once(enrolments, SIGHTINGS + order.id)
        return Sighting.model_validate_json(answer)
    except urllib.error.HTTPError as error:
        is_away = error.code >= 500 or error.code in transfers.SERVER_AWAY
        return None if is_away else Sighting(is_wanted=False)
    except (OSError, http.client.HTTPException, ValidationError):
        return None
