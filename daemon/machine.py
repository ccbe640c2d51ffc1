"""Acts on what the server sends, and keeps the machine's sessions."""

import asyncio
import functools
import os
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import psutil

from daemon import errands, gateway, questions, wire
from daemon.desktops.service import Desktops
from daemon.enrolment import Enrolments
from daemon.errors import Failed
from daemon.git.remotes import secrets_of, with_basic
from daemon.lending import Desk
from daemon.link import Link
from daemon.log import every_secret, log
from daemon.mcp.service import McpServers
from daemon.reporter import Reporter, ending
from daemon.runtimes.inventory import Inventory
from daemon.sandbox.guard import Sandbox
from daemon.session import Session
from daemon.spool import Source, Spool
from daemon.terminals import Terminals
from daemon.transfers import download
from daemon.turn import Turn
from daemon.upgrades.following import Upgrader
from daemon.wire import desktops, mcp
from daemon.workspace import Workspace, worktree_name

INTERRUPTED = Failed(
    "machine",
    "The daemon stopped during this turn. What the agent had done is kept, and nothing was re-run.",
    "Choose Continue, or send a message, to let the agent go on.",
)
ON_TRIAL = "This machine is being upgraded. Try again in a minute."


class Machine:
    def __init__(self, data: Path, named: Path, enrolments: Enrolments, spool: Spool) -> None:
        self.data = data
        self.enrolments = enrolments
        self.spool = spool
        self.link = Link(enrolments, spool)
        self.sandbox = Sandbox(data, named, enrolments.current.local, self.link.status_changed)
        self.inventory = Inventory(data, self.sandbox, self.link.status_changed)
        self.terminals = Terminals(data, spool)
        self.desktops = Desktops(data, self.sandbox, enrolments, self.link.status_changed)
        self.mcp_servers = McpServers(data, self.sandbox)
        self.desk = Desk(enrolments)
        self.settings: wire.Configure | None = None
        self.sessions: dict[str, Session] = {}
        self.open_turns: dict[str, Turn] = {}
        self._turn_tasks: set[asyncio.Task[None]] = set()
        self._chores: set[asyncio.Task[None]] = set()
        self._stopping = False
        self.is_on_trial = False
        self.upgrader = Upgrader(self)
        self.start_chore(self.desktops.keep_up())
        self.start_chore(self.mcp_servers.keep_up(lambda: self.limits.idle_runtime_seconds))
        for source in spool.open_turns():
            spool.add(source, ending("interrupted", INTERRUPTED, every_secret), now=True)

    @property
    def limits(self) -> wire.Limits:
        return self.settings.limits if self.settings else wire.Limits()

    def turns(self) -> dict[str, int]:
        epochs = {name: turn.report.source.epoch for name, turn in self.open_turns.items()}
        return self.spool.unacknowledged_turns() | epochs

    def status(self) -> wire.Status:
        return wire.Status(
            load=os.getloadavg()[0],
            cpus=os.cpu_count() or 1,
            memory_used=min(1, max(0, psutil.virtual_memory().percent / 100)),
            runtimes=self.inventory.describe(),
            isolation=self.sandbox.describe(),
            problems=[*self.inventory.problems, *self.sandbox.problems()],
            turns=self.turns(),
            desktops=self.desktops.describe(),
            steps=sorted(self.desktops.steps),
            code=self.upgrader.describe(),
        )

    def receive(self, message: wire.ToDaemon) -> None:
        match message:
            case wire.Request() | mcp.Ask() if self.is_on_trial:
                self.link.send(wire.Reply(id=message.id, ok=False, text=ON_TRIAL))
            case _ if self.is_on_trial and not isinstance(message, wire.Configure):
                pass  # What matters is sent again, to whichever version stays.
            case wire.RunTurn() if not self._stopping:
                self._start_turn(message)
            case wire.CancelTurn():
                if turn := self.open_turns.get(message.turn):
                    turn.halt("cancelled")
                else:
                    self.spool.forbid_turn(message.turn)
                self.link.send(wire.Received(id=message.id))
            case wire.Decide():
                if turn := self.open_turns.get(message.turn):
                    turn.decide(message)
                self.link.send(wire.Received(id=message.id))
            case wire.ForgetSession() if not self._stopping:
                self.start_chore(self._forget(message))
            case wire.CancelErrand():
                session = self.sessions.get(message.session)
                if session and (errand := session.errands.get(message.errand)):
                    errand.cancel()
                self.link.send(wire.Received(id=message.id))
            case wire.Errand() | wire.Examination() if not self._stopping:
                self._start_errand(message)
            case wire.Configure():
                self.settings = message
                every_secret.learn(message.secrets.values())
                self.inventory.use_secrets(message.secrets)
                self.desktops.configure(message.desktops)
                self.upgrader.follow(message.upgrade)
            case desktops.Act() if not self._stopping:
                self.start_chore(self.desktops.act(message))
            case desktops.OpenScreen() if not self._stopping:
                self.start_chore(self.desktops.relay(message))
            case mcp.Ask() if not self._stopping:
                self.start_chore(self._relay(message))
            case mcp.Stop() if not self._stopping:
                self.start_chore(self.mcp_servers.stop(message))
            case wire.Request() if not self._stopping:
                self.start_chore(self._answer(message))

    def session(self, session_id: str) -> Session:
        if session_id not in self.sessions:
            workspace = Workspace(self.data, self.data / "sessions" / session_id)
            self.sessions[session_id] = Session(
                workspace, self.inventory, self.terminals, self.sandbox, self.desk
            )
        return self.sessions[session_id]

    def session_for(self, spec: wire.SessionSpec) -> Session:
        session = self.session(spec.id)
        session.learn(
            self.enrolments.current.token,
            spec.gateway_token,
            *spec.secrets.values(),
            *(spelling for token in spec.masked for spelling in with_basic(token)),
            *(self.settings.secrets.values() if self.settings else ()),
            *(secrets_of(spec.repository) if spec.repository else ()),
        )
        return session

    def _start_turn(self, order: wire.RunTurn) -> None:
        session = self.session_for(order.session)
        source = Source(order.session.id, order.turn, order.epoch)
        if not self.spool.begin_turn(source):
            if running := self.open_turns.get(order.turn):
                running.report.source.epoch = max(running.report.source.epoch, order.epoch)
            return
        worktree = session.workspace.root / worktree_name(order.session.repository)
        reporter = Reporter(self.spool, source, session.masker, worktree)
        turn = Turn(
            order,
            reporter,
            self.limits,
            functools.partial(download, self.enrolments),
            lambda: gateway.for_session(self.enrolments.current, order.session),
            self.link.up,
        )
        self.open_turns[order.turn] = turn
        _track(self._turn_tasks, self._run_turn(session, turn))

    async def _run_turn(self, session: Session, turn: Turn) -> None:
        try:
            await session.run(turn)
        finally:
            del self.open_turns[turn.order.turn]

    def _start_errand(self, errand: wire.Errand | wire.Examination) -> None:
        session = self.session_for(errand.session)
        if errand.id in session.errands or self.spool.has_ended(errand.id):
            return
        task = session.errands[errand.id] = _track(self._chores, self._run_errand(session, errand))
        task.add_done_callback(lambda _: session.errands.pop(errand.id))

    async def _run_errand(self, session: Session, errand: wire.Errand | wire.Examination) -> None:
        """One that the daemon's end cuts off reports nothing, and so is sent again."""
        if isinstance(errand, wire.Examination):
            fetch = functools.partial(download, self.enrolments)
            ended = await errands.examine(session, errand, fetch)
        elif isinstance(errand.task, wire.TryGroup):
            session.learn(*secrets_of(errand.repository))
            ended = await errands.try_group(session, errand, errand.task)
        else:
            session.learn(*secrets_of(errand.repository))
            ended = await errands.run(session, errand, self.limits)
        session.touch()
        self.spool.add(Source(errand.session.id), ended, now=True)

    def is_busy(self, session_id: str) -> bool:
        return any(turn.spec.id == session_id for turn in self.open_turns.values())

    async def _answer(self, request: wire.Request) -> None:
        self.link.send(await questions.answer(self, request))

    async def _relay(self, ask: mcp.Ask) -> None:
        self.link.send(await self.mcp_servers.answer(ask))

    async def _forget(self, order: wire.ForgetSession) -> None:
        self.mcp_servers.dismiss(session=order.session)
        await self.session(order.session).erase()
        self.sessions.pop(order.session, None)
        self.link.send(wire.Received(id=order.id))

    def start_chore(self, work: Coroutine[Any, Any, None]) -> None:
        """Work that is simply cancelled when the daemon stops."""
        _track(self._chores, work)

    def take_no_more_work(self) -> None:
        self._stopping = True

    async def stop(self) -> None:
        self.take_no_more_work()
        for turn in self.open_turns.values():
            turn.halt("interrupted", INTERRUPTED, patience=0.5)
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(
            *self._turn_tasks, *self._chores, self.inventory.stop(), return_exceptions=True
        )
        await asyncio.gather(*(session.stop_runtime() for session in self.sessions.values()))


def _track(tasks: set[asyncio.Task[None]], work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    def forget(task: asyncio.Task[None]) -> None:
        tasks.remove(task)
        if not task.cancelled() and task.exception():
            log.error("A background task failed.", exc_info=task.exception())

    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(forget)
    return task
