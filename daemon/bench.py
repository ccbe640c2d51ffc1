"""Where validators and kept scripts run: a sandbox that shares nothing which an agent can write.

Each run has a new HOME, the repository's base branch as its host has it, and the inputs as the
server has them.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from daemon import attachments, files, shell, wire
from daemon.errors import Failed
from daemon.git import clones
from daemon.git.commands import scratch_folder
from daemon.masking import Masker
from daemon.sandbox.guard import Sandbox
from daemon.transfers import Download
from daemon.wire import checks
from daemon.workspace import SKILL_LINKS, Workspace

# A sandbox that fails to start exits with 1 too. This file tells them apart.
SIGN_OF_LIFE = "tmp/begun"
FAULTS = "tmp/input-faults"
MAX_FAULT_BYTES = 16 * 1024 * 1024


@dataclass
class Ran:
    status: int | None  # None if its time ran out.
    output: bytes
    errors: str
    faults: list[checks.Fault]


@dataclass
class Bench:
    data: Path
    sandbox: Sandbox
    masker: Masker
    download: Download
    spec: wire.SessionSpec
    standard: checks.Standard

    # Room for a result of the greatest size, laid out over many lines.
    MAX_OUTPUT_BYTES = 8 * checks.MAX_RESULT_BYTES

    async def validate(self, result: str) -> Ran:
        async with self._workspace() as workspace:
            files.write_file(workspace.root, "tmp/result.json", result)
            named = {"AGENTCONSOLE_RESULT": str(workspace.root / "tmp/result.json")}
            return await self._run(workspace, self.spec, self.standard.validator, result, named)

    async def run_script(self, text: str, *, with_input: bool) -> Ran:
        """No person wrote it, so it has no secrets."""
        async with self._workspace() as workspace:
            files.write_file(workspace.root, "tmp/kept-script", text, 0o700)
            spec = self.spec.model_copy(update={"secrets": {}})
            command, task = 'exec "$TMPDIR/kept-script" "$@"', self.standard.task
            return await self._run(workspace, spec, command, task * with_input, {}, with_input)

    @asynccontextmanager
    async def _workspace(self) -> AsyncIterator[Workspace]:
        async with scratch_folder(self.data) as folder:
            workspace, repository = Workspace(self.data, folder), self.spec.repository
            workspace.use(repository)
            if repository:
                # On the session's own branch it would start from what the agent has pushed.
                untouched = {"branch": f"check-{secrets.token_hex(8)}", "revision": None}
                await clones.create(
                    workspace, self.spec.model_copy(update=untouched), repository, None
                )
            workspace.create()
            links = files.make_folder(folder, SKILL_LINKS)
            for name, target in workspace.skill_folders(self.spec).items():
                (links / name).symlink_to(target)
            yield workspace

    async def _run(
        self,
        workspace: Workspace,
        spec: wire.SessionSpec,
        command: str,
        given: str,
        variables: dict[str, str],
        with_input: bool = True,
    ) -> Ran:
        root, paths, output = workspace.root, [], bytearray()
        for file in self.standard.inputs if with_input else ():
            data = await self.download(file.id, f"the input {file.name}")
            paths.append(await asyncio.to_thread(attachments.save, workspace, file.name, data))
        files.write_file(root, "tmp/task.txt", self.standard.task * with_input)
        files.write_file(root, FAULTS, "")
        variables = variables | {
            "AGENTCONSOLE_ATTACHMENTS": "\n".join(map(str, paths)),
            "AGENTCONSOLE_TASK": str(root / "tmp/task.txt"),
            "AGENTCONSOLE_INPUT_FAULTS": str(root / FAULTS),
        }

        def keep(piece: bytes) -> None:
            if len(output) <= self.MAX_OUTPUT_BYTES:
                output.extend(piece)

        # With no repository it has none of the caches, which agents write to, and borrows no token.
        alone = spec.model_copy(update={"repository": None, "token_hosts": []})
        command = f': > "$TMPDIR/{Path(SIGN_OF_LIFE).name}"\n{command}'
        sinks, folder = (keep, lambda _: None), workspace.worktree.name
        child = await shell.spawn(
            workspace, self.sandbox, alone, command, folder, variables, sinks, arguments=paths
        )
        try:
            status = await asyncio.wait_for(child.finish(given.encode()), self.standard.seconds)
        except TimeoutError:
            status = None
        if status and files.read_file(root, SIGN_OF_LIFE, 0) is None:
            raise Failed("machine", f"Its sandbox did not start: {child.errors}", "")
        return Ran(status, bytes(output), child.errors, self._faults(root))

    def _faults(self, root: Path) -> list[checks.Fault]:
        text = (files.read_file(root, FAULTS, MAX_FAULT_BYTES) or b"").decode(errors="replace")
        lines = [line for line in map(str.strip, self.masker.text(text).splitlines()) if line]
        if len(lines) > checks.MAX_FAULTS:
            lines[checks.MAX_FAULTS - 1 :] = [f"And {len(lines) - checks.MAX_FAULTS + 1} more."]
        parts = (line.split(": ", 1) if ": " in line else ("", line) for line in lines)
        return [checks.Fault(where=where[:1000], problem=what[:1000]) for where, what in parts]
