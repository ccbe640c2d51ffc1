"""Starts and stops the daemon."""

import asyncio
import os
import signal
import sqlite3
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from daemon import files, pooling, processes, upkeep, wire
from daemon.enrolment import Enrolments
from daemon.errors import UNWELCOME_VARIABLE, Fatal, Unwelcome
from daemon.log import every_secret, log_to_standard_error
from daemon.machine import Machine
from daemon.spool import SPOOL_FILE as SPOOL_FILE
from daemon.spool import Spool
from daemon.upgrades import consent, health, record, supervising, versions

DRAIN_SECONDS = 2


def run(data: Path, server: str | None, token: str | None, upgrades: bool | None = None) -> None:
    """Runs until it is told to stop. An error ends the process with its cause."""
    log_to_standard_error()
    named = data.expanduser().absolute()
    data = named.resolve()
    server = os.environ.pop(versions.SERVER_VARIABLE, "") or server
    token = os.environ.pop(versions.TOKEN_VARIABLE, "") or token
    try:
        data.mkdir(0o700, parents=True, exist_ok=True)
        processes.claim_folder(data)
        # A version on trial goes the usual way wherever it can, so that this is tried too.
        own_trial = record.read(data) if os.environ.pop(record.TRIAL_VARIABLE, "") else None
        if not own_trial:
            _lock(data)
        consent.remember(data, upgrades)
        env = versions.passing(server, token)
        if not (build := versions.chosen(data)):
            build = _run_until_replaced(named, Enrolments(data, server, token), env, own_trial)
        if build:
            versions.become(named, build, env)
    except Fatal as error:
        if isinstance(error, Unwelcome) and os.environ.get(UNWELCOME_VARIABLE, "").isdecimal():
            print(every_secret.text(str(error)), file=sys.stderr)
            sys.exit(int(os.environ[UNWELCOME_VARIABLE]))
        sys.exit(every_secret.text(str(error)))
    except OSError as error:
        sys.exit(f"The data folder {data} cannot be used: {error}")
    except sqlite3.Error as error:
        sys.exit(f"{data / SPOOL_FILE} cannot be used: {error}. If it is damaged, move it away.")
    except KeyboardInterrupt:
        pass


def _lock(data: Path) -> None:
    # A server that looks for its daemon holds the lock for a moment.
    lock = files.take_lock(data / wire.LOCK_FILE, patience=1)
    if lock is None:
        holder = (data / wire.LOCK_FILE).read_text().strip()
        raise Fatal(
            f"Another daemon (process {holder}) is already running in {data}. "
            "Stop it, or give this one another folder with --data."
        )
    os.ftruncate(lock, 0)
    os.write(lock, f"{os.getpid()}\n".encode())


def _run_until_replaced(
    named: Path, enrolments: Enrolments, env: dict[str, str], own_trial: record.Trial | None
) -> str:
    """The build that has passed its trial, or nothing if the daemon is to stop."""
    data = named.resolve()
    while True:
        processes.kill_leftovers()
        if not own_trial and (trial := supervising.pending(data)):
            holding = supervising.hold_trial(data, named, enrolments, trial, env)
            if asyncio.run(_unless_stopped(holding)):
                return trial.order.build
        elif trial := asyncio.run(_serve(data, named, enrolments, own_trial)):
            supervising.begin(data, trial)
        else:
            return ""


async def _unless_stopped(work: Coroutine[Any, Any, bool]) -> bool:
    task, signalled = asyncio.create_task(work), asyncio.create_task(_on_signal().wait())
    await asyncio.wait([task, signalled], return_when=asyncio.FIRST_COMPLETED)
    if signalled.done():
        task.cancel()
        await asyncio.wait([task])
        raise KeyboardInterrupt
    return task.result()


def _on_signal() -> asyncio.Event:
    told_to_stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # Under nohup a hang-up is to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    return told_to_stop


async def _serve(
    data: Path, named: Path, enrolments: Enrolments, own_trial: record.Trial | None
) -> record.Trial | None:
    """Answers with the trial of the next version, if that is why it has stopped."""
    told_to_stop = _on_signal()
    files.remove(data, "scratch")
    (data / "scratch").mkdir(0o700)
    spool = Spool(data / SPOOL_FILE)
    machine = Machine(data, named, enrolments, spool)
    link = asyncio.create_task(pooling.stay_connected(machine))
    chores = asyncio.create_task(upkeep.until_abandoned(machine))
    signalled = asyncio.create_task(told_to_stop.wait())
    upgrade = asyncio.create_task(machine.upgrader.until_switch())
    if own_trial:
        health.stand_trial(machine, own_trial)
    tasks = [link, chores, signalled, upgrade]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    chores.cancel()
    upgrade.cancel()
    is_leaving = signalled in done and not own_trial
    if is_leaving:
        await pooling.finish_turns(machine, told_to_stop)
    await machine.stop()
    await machine.link.drain(DRAIN_SECONDS)
    link.cancel()
    await asyncio.wait([link])
    if is_leaving:
        await pooling.leave(machine)
    processes.kill_leftovers()
    spool.close()
    for task in done:
        task.result()
    return upgrade.result() if upgrade in done and not told_to_stop.is_set() else None
