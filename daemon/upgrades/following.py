"""The running daemon's part in an upgrade: it prepares, and says when it can be replaced."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from daemon.log import log
from daemon.masking import clip, storable
from daemon.upgrades import consent, preparing, record, versions
from daemon.wire.upgrades import Code, Order, Progress

if TYPE_CHECKING:
    from daemon.machine import Machine

LOOK_SECONDS = 0.5


class Upgrader:
    def __init__(self, machine: "Machine") -> None:
        self._machine = machine
        self._order: Order | None = None
        self._ordered = asyncio.Event()
        self.progress: Progress | None = None
        if (last := record.read(machine.data)) and last.failure:
            self.progress = Progress(order=last.order.id, state="rolled_back", detail=last.failure)

    def describe(self) -> Code:
        obstacle = consent.obstacle(self._machine.data, self._machine.enrolments.current)
        return Code(build=versions.BUILD, obstacle=obstacle, progress=self.progress)

    def follow(self, order: Order | None) -> None:
        self._order = order
        self._ordered.set()

    async def until_switch(self) -> record.Trial:
        """Returns once the machine is idle and takes no more work."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS if self._order else None):
                    await self._ordered.wait()
            self._ordered.clear()
            order, progress = self._order, self.progress
            if self._machine.is_on_trial:
                pass  # Its supervisor decides. It only keeps the heartbeats coming.
            elif order is None:
                if progress and progress.state != "rolled_back":
                    self.progress = None
            elif progress is None or progress.order != order.id:
                await self._prepare(order)
                self._ordered.set()
            elif progress.state in ("preparing", "busy", "ready"):
                progress.state = "ready" if self._is_idle() else "busy"
                if order.switch and progress.state == "ready":
                    self._machine.take_no_more_work()
                    status = self._machine.status()
                    ready = [info.name for info in status.runtimes if info.state == "ready"]
                    sandboxed = status.isolation.sandboxed
                    return record.Trial(order=order, runtimes=ready, sandboxed=sandboxed)
            # The server takes its next step at a heartbeat.
            if order or progress != self.progress:
                self._machine.link.status_changed()

    async def _prepare(self, order: Order) -> None:
        if order.build == versions.BUILD:
            self.progress = Progress(order=order.id, state="upgraded")
            return
        self.progress = Progress(order=order.id, state="preparing")
        try:
            if obstacle := self.describe().obstacle:
                raise preparing.Unfit(obstacle)
            await preparing.prepare(self._machine.data, self._machine.enrolments, order)
        except Exception as error:  # Whatever goes wrong with the next version, this one works on.
            why = str(error) if isinstance(error, preparing.Unfit) else repr(error)
            log.warning("No upgrade to %s: %s", order.build[:8], why)
            detail = clip(storable(why), 4000)
            self.progress = Progress(order=order.id, state="refused", detail=detail)

    def _is_idle(self) -> bool:
        """Also that the server has every report: then nothing is lost with a spool's format."""
        machine = self._machine
        machine.spool.flush()
        return not (
            machine.open_turns
            or machine.desktops.steps
            or machine.spool.stored < machine.spool.last
            or any(session.errands for session in machine.sessions.values())
            or any(i.probing or i.state == "installing" for i in machine.inventory.describe())
        )
