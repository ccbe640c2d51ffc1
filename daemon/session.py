"""One session on this machine. Its turns run one after another."""

import asyncio
import contextlib
import secrets
import time
from collections import defaultdict
from typing import TYPE_CHECKING

from daemon import agent, attachments, checking, files, logins, outputs, precheck, shell, wire
from daemon.bench import Bench
from daemon.errors import Failed, as_failure
from daemon.git import clones, expiry, heads, unpushed
from daemon.lending import Desk
from daemon.log import every_secret, log
from daemon.masking import Masker, clip
from daemon.runtimes.catalogue import SCRIPT
from daemon.runtimes.inventory import Inventory
from daemon.sandbox.guard import Sandbox
from daemon.skills import delivery
from daemon.terminals import Terminals
from daemon.turn import Turn
from daemon.wire.pools import Unpushed
from daemon.workspace import LEFT_BEHIND, OWN_FOLDER, RECORD_FILE, Record, Workspace

if TYPE_CHECKING:
    from daemon.agent.process import AgentProcess

MAX_UNPUSHED_CHARS = 2000


class Session:
    def __init__(
        self,
        workspace: Workspace,
        inventory: Inventory,
        terminals: Terminals,
        sandbox: Sandbox,
        desk: Desk,
    ) -> None:
        self.desk = desk
        self.sandbox = sandbox
        self.workspace = workspace
        self._inventory = inventory
        self._terminals = terminals
        self.masker = Masker()
        # Held by a turn, and by whatever else changes the worktree or stops the runtime.
        self.lock = asyncio.Lock()
        # Held while the worktree is made or removed. Errands run beside a turn, so they need this.
        self.folders = asyncio.Lock()
        self.clone_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.errands: dict[str, asyncio.Task[None]] = {}
        self.process: AgentProcess | None = None
        self.last_used = time.monotonic()

    @property
    def in_use(self) -> bool:
        return bool(self.process or self.lock.locked() or self.errands)

    def learn(self, *secrets: str) -> None:
        self.masker.learn(secrets)
        every_secret.learn(secrets)

    def settle_logins(self) -> None:
        if self.workspace.record.logins:
            logins.settle(self.workspace)
            logins.renew(self.workspace)
            self.learn(*logins.tokens(self.workspace.record.logins.values()))

    async def run(self, turn: Turn) -> None:
        """Reports the turn's end, whatever happens."""
        failed: Failed | None = None
        async with self.lock:
            self.workspace.use(turn.spec.repository)
            try:
                await turn.perform(self._work(turn))
            except Exception as error:
                failed = self._explain(error)
            try:
                await self._wind_up(turn)
            except Exception as error:
                failed = failed or self._explain(error)
            self.last_used = time.monotonic()
            turn.report.end(*(turn.halted or ("failed" if failed else "done", failed)))

    def _explain(self, error: Exception) -> Failed:
        if not isinstance(error, Failed | OSError):
            log.error("A turn failed unexpectedly.", exc_info=error)
        return as_failure(error)

    async def _work(self, turn: Turn) -> None:
        spec = turn.spec
        await self._terminals.wait_until_closed(turn)
        runtime = self._inventory.find(spec.runtime)
        if self.process and not self.process.suits(runtime, spec, turn.gateway()):
            await self.stop_runtime()
        if self.workspace.record.stay not in (0, spec.stay) and spec.stay:
            with turn.waiting():
                await self._set_aside(turn)
        self.workspace.record.stay = spec.stay or self.workspace.record.stay
        is_new = not self.workspace.root.exists()
        if self.process is None:
            with turn.waiting():
                await self.prepare(self.workspace, spec, turn)
                await delivery.deliver(self.workspace, spec, runtime, turn.download)
        if spec.revision and spec.repository:
            with turn.waiting():
                async with self.clone_locks[spec.repository.id]:
                    await heads.follow(turn, self.workspace, self.sandbox)
        await self.desk.admit(self, spec)
        if turn.order.precheck and not await self._precheck(turn, turn.order.precheck, is_new):
            turn.report.send(wire.NothingToDo())
            return
        if kept := turn.order.kept_script:
            data = self.workspace.data
            bench = Bench(data, self.sandbox, self.masker, turn.download, spec, kept.standard)
            if await checking.spares_the_model(turn, bench, kept.text):
                await attachments.save_all(turn, self.workspace)  # For whoever follows up.
                return
        # It would run an outsider's install scripts before the agent had looked at them.
        if spec.repository and not spec.is_untrusted:
            await shell.set_up(turn, self.workspace, self.sandbox, spec.repository.setup_command)
        saved = await attachments.save_all(turn, self.workspace)
        if runtime is SCRIPT:
            heads.forget_news(self.workspace)  # It would take them for input.
            await shell.run_script(turn, self.workspace, self.sandbox, saved)
            return
        with turn.waiting():
            await agent.import_sdk()
            if self.process is None and spec.gateway_token:
                # A runtime asks for the gateway's tools once, as it starts.
                await turn.server_is_up.wait()
        from daemon.agent import exchange, process

        if self.process is None:
            self.process = process.AgentProcess(
                runtime, spec, self.workspace, self.masker, self.sandbox, turn.gateway()
            )
            self.learn(*self.process.launch.secrets)
        self.settle_logins()
        await exchange.run(turn, self.process, saved)

    async def _set_aside(self, turn: Turn) -> None:
        """It has worked elsewhere since, so its runtime's memory and its clones are out of date."""
        root = self.workspace.root
        async with self.folders:
            await self._clear()
            if root.exists():
                aside = self.workspace.data / LEFT_BEHIND / f"{root.name}-{secrets.token_hex(3)}"
                aside.parent.mkdir(0o700, exist_ok=True)
                root.rename(aside)
                turn.report.notice(f"Unpushed work from its earlier stay here is kept in {aside}.")
            self.workspace.record = Record()

    async def prepare(
        self, workspace: Workspace, spec: wire.SessionSpec, turn: Turn | None = None
    ) -> None:
        async with self.folders:
            if spec.repository and not clones.exists(workspace):
                await clones.create(workspace, spec, spec.repository, turn)
            workspace.create()

    async def _precheck(self, turn: Turn, check: wire.Precheck, is_new: bool) -> bool:
        has_work = False
        try:
            has_work = await precheck.finds_work(turn, self.workspace, self.sandbox, check)
        finally:
            if is_new and not has_work:
                await self._discard()
        return has_work

    async def _discard(self) -> None:
        """No agent has worked here. `erase` would take a precheck's litter for unpushed work."""
        root = self.workspace.root
        async with self.folders:
            self.workspace.record = Record()
            await asyncio.to_thread(files.remove_except, root.parent, root.name, [])

    async def _wind_up(self, turn: Turn) -> None:
        self.settle_logins()
        turn.report.close_text()
        if self.process and not self.process.reusable:
            await self.stop_runtime()
        turn.report.close_tools()
        await outputs.collect(self.workspace, turn.report)
        if turn.spec.stay and turn.spec.stay == self.workspace.record.stay:
            await self._report_unpushed(turn)
        self.touch()

    async def _report_unpushed(self, turn: Turn) -> None:
        workspace = self.workspace
        text = await unpushed.describe(workspace, self.sandbox)
        turn.report.send(Unpushed(text=clip(self.masker.text(text), MAX_UNPUSHED_CHARS)))
        workspace.record.unpushed_in = workspace.worktree.name if text else ""
        if workspace.root.exists():
            workspace.save()

    def touch(self) -> None:
        """The folder's time of change says how long the session has been idle, across restarts."""
        with contextlib.suppress(FileNotFoundError):
            if self.workspace.root.is_dir():
                self.workspace.root.touch()

    async def erase(self) -> None:
        """Leaves only clones that hold work which their host lacks."""
        for errand in self.errands.values():
            errand.cancel()
        await asyncio.gather(*self.errands.values(), return_exceptions=True)
        async with self.lock, self.folders:
            await self._clear()

    async def _clear(self) -> None:
        await self.stop_runtime()
        self.settle_logins()
        await expiry.remove_clean_worktrees(self.workspace, self.sandbox)
        await asyncio.to_thread(_remove_all_but_clones, self.workspace)

    async def stop_runtime(self) -> None:
        process, self.process = self.process, None
        if process:
            await process.stop()
            self.settle_logins()


def _remove_all_but_clones(workspace: Workspace) -> None:
    root = workspace.root
    known = {*workspace.record.checkouts, *(clone.name for clone in root.glob("work-*"))}
    kept = [name for name in known if clones.has_files(root, name)]
    for name in kept:
        if "/" not in name:
            files.remove_except(root, f"{name}/{OWN_FOLDER}", kept)
    spared = [*kept, RECORD_FILE] if kept else []
    files.remove_except(root.parent, root.name, [f"{root.name}/{name}" for name in spared])
