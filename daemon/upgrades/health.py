"""What a version on trial checks of itself. It takes no work meanwhile."""

import asyncio
import functools
import importlib
import pkgutil
from typing import TYPE_CHECKING

import daemon
from daemon import files, wire
from daemon.log import every_secret
from daemon.masking import clip, storable
from daemon.reporter import Reporter
from daemon.spool import Source, Spool
from daemon.transfers import download
from daemon.turn import Turn
from daemon.upgrades.record import Trial
from daemon.wire.upgrades import Progress

if TYPE_CHECKING:
    from daemon.machine import Machine

SESSION = "health-check"
ANSWER = "healthy"


class Unhealthy(Exception):
    pass


def stand_trial(machine: "Machine", trial: Trial) -> None:
    machine.is_on_trial = True
    machine.upgrader.progress = progress = Progress(order=trial.order.id, state="checking")
    machine.start_chore(_check(machine, trial, progress))


async def _check(machine: "Machine", trial: Trial, progress: Progress) -> None:
    try:
        await asyncio.to_thread(_import_everything)
        await _run_a_turn(machine)
        await _compare(machine, trial)
        progress.state = "healthy"
    except Exception as error:
        why = str(error) if isinstance(error, Unhealthy) else repr(error)
        progress.state, progress.detail = "unhealthy", clip(storable(every_secret.text(why)), 2000)


def _import_everything() -> None:
    """Much is otherwise imported only when an agent first needs it."""
    for module in pkgutil.walk_packages(daemon.__path__, "daemon."):
        importlib.import_module(module.name)


async def _run_a_turn(machine: "Machine") -> None:
    """A script, by the same way as any other, but into a spool that the server never sees."""
    spec = wire.SessionSpec(id=SESSION, runtime="script", command=f"echo {ANSWER}")
    session = machine.session(SESSION)
    spool = Spool(machine.data / "scratch" / "health.sqlite3")
    turn = Turn(
        wire.RunTurn(turn=SESSION, epoch=1, session=spec, text=""),
        Reporter(spool, Source(SESSION, SESSION, 1), session.masker, session.workspace.root),
        machine.limits,
        functools.partial(download, machine.enrolments),
        lambda: None,
        machine.link.up,
    )
    try:
        await session.run(turn)
        frame, _ = spool.frame_after(0) or (b'{"items": []}', 0)
    finally:
        spool.close()
        del machine.sessions[SESSION]
        files.remove(machine.data, f"sessions/{SESSION}")
    bodies = [report.body for report in wire.Reports.model_validate_json(frame).items]
    for body in bodies:
        if isinstance(body, wire.TurnEnded) and body.failure:
            raise Unhealthy(f"A test turn failed: {body.failure.message}")
    said = "".join(body.text for body in bodies if isinstance(body, wire.Text)).strip()
    if ANSWER not in said or not isinstance(bodies[-1], wire.TurnEnded):
        raise Unhealthy(f"A test turn did not end with its answer. It said {said!r}.")


async def _compare(machine: "Machine", trial: Trial) -> None:
    while not machine.settings or any(i.probing for i in machine.status().runtimes):  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    status = machine.status()
    if trial.sandboxed and not status.isolation.sandboxed:
        raise Unhealthy(f"The sandbox is gone. {status.isolation.reason}")
    ready = {info.name for info in status.runtimes if info.state == "ready"}
    if lost := sorted(set(trial.runtimes) - ready):
        raise Unhealthy(f"These runtimes are no longer ready: {', '.join(lost)}.")
