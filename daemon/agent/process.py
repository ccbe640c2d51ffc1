"""One running ACP agent, with the one session that it holds."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any, Protocol, cast

from acp import PROTOCOL_VERSION, Client, RequestError, schema
from acp.client.connection import ClientSideConnection
from pydantic import ValidationError

from daemon import processes, wire
from daemon.agent import failures, servers
from daemon.agent.settings import Settings
from daemon.agent.transport import Pipes
from daemon.errors import Failed
from daemon.gateway import Gateway
from daemon.link import version
from daemon.log import log
from daemon.masking import Masker
from daemon.runtimes import launch
from daemon.runtimes.base import Runtime
from daemon.sandbox.guard import Sandbox
from daemon.workspace import Workspace

# Time to save its state when its input closes.
LEAVING_SECONDS = 2


class Listener(Protocol):
    def heard(self) -> None: ...
    def update(self, update: Any) -> None: ...
    async def permit(
        self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]
    ) -> str | None: ...


class AgentProcess:
    connection: ClientSideConnection

    def __init__(
        self,
        runtime: Runtime,
        spec: wire.SessionSpec,
        workspace: Workspace,
        masker: Masker,
        sandbox: Sandbox,
        gateway: Gateway | None = None,
    ) -> None:
        self.runtime = runtime
        self.workspace = workspace
        self._masker = masker
        self.gateway = gateway
        self._sandbox = sandbox
        self._conditions = _conditions(runtime, spec, gateway, sandbox)
        self.launch = launch.prepare(runtime, spec, workspace, gateway)
        self._child: processes.Child | None = None
        self._pipes: Pipes | None = None
        self._last_result: Any = None
        self.capabilities = schema.AgentCapabilities()
        self.version = ""
        self.session_id = ""
        self.settings = Settings()
        self.instructions = ""  # The repository's, as they stood when it started.
        # Without one, as while a session's history is replayed, updates are dropped.
        self.listener: Listener | None = None
        self.sound = False  # False whenever it is in a state that no next turn should inherit.
        self.cost: float | None = None  # Its running total, once that is known.

    @property
    def alive(self) -> bool:
        return bool(
            self._child and self._pipes and not (self._child.exited.done() or self._pipes.ended)
        )

    @property
    def reusable(self) -> bool:
        return self.sound and self.alive

    def suits(self, runtime: Runtime, spec: wire.SessionSpec, gateway: Gateway | None) -> bool:
        conditions = _conditions(runtime, spec, gateway, self._sandbox)
        return self.reusable and self._conditions == conditions

    async def start(self) -> None:
        wrapper = await self._sandbox.wrapper(self.launch.needs)
        self._child = await processes.spawn(
            self.runtime.command, self.workspace.worktree, self.launch.env, wrapper=wrapper
        )
        self._pipes = Pipes(self._child, self._observe)
        self.connection = ClientSideConnection(
            cast(Client, self), self._pipes, use_unstable_protocol=True
        )
        # Without this, warnings arrive as part of the answer.
        notices = schema.ClientSessionCapabilities(notices=schema.NoticeCapabilities())
        async with self.explaining():
            answer = await self.connection.initialize(
                protocol_version=PROTOCOL_VERSION,
                client_capabilities=schema.ClientCapabilities(session=notices),
                client_info=schema.Implementation(name="agentconsole", version=version()),
            )
        if answer.protocol_version != PROTOCOL_VERSION:
            message = f"{self.runtime.title} speaks ACP version {answer.protocol_version}, not 1."
            raise Failed("runtime", message, "Install a release of it that speaks version 1.")
        self.capabilities = answer.agent_capabilities or self.capabilities
        self.version = answer.agent_info.version if answer.agent_info else ""

    @property
    def _abilities(self) -> schema.SessionCapabilities:
        return self.capabilities.session_capabilities or schema.SessionCapabilities()

    @property
    def takes_system_prompt(self) -> bool:
        return self.runtime.rereads_briefing or self._abilities.system_prompt is not None

    @property
    def takes_images(self) -> bool:
        accepted = self.capabilities.prompt_capabilities
        return bool(accepted and accepted.image)

    def _session_arguments(self, briefing: str) -> dict[str, Any]:
        arguments = {"cwd": str(self.workspace.worktree), **self.launch.session}
        arguments["mcp_servers"] = servers.for_session(
            self.gateway, self.capabilities, self.launch.env
        )
        if briefing and self.runtime.rereads_briefing:
            arguments |= self.runtime.briefing_meta(briefing)
        elif briefing and self.takes_system_prompt:
            content = [schema.TextContentBlock(type="text", text=briefing)]
            arguments["system_prompt"] = schema.SystemPrompt(mode="append", content=[*content])
        return arguments

    async def new_session(self, briefing: str) -> None:
        async with self.explaining():
            answer = await self.connection.new_session(**self._session_arguments(briefing))
        self.session_id, self.cost = answer.session_id, 0
        self.settings.read(answer.modes, answer.config_options, self._last_result)

    async def resume_session(self, session_id: str, briefing: str) -> None:
        arguments = {"session_id": session_id, **self._session_arguments(briefing)}
        answer: schema.ResumeSessionResponse | schema.LoadSessionResponse
        async with self.explaining():
            if self._abilities.resume is not None:
                answer = await self.connection.resume_session(**arguments)
            elif self.capabilities.load_session:
                answer = await self.connection.load_session(**arguments)
            else:
                raise Failed("runtime", "It cannot load sessions.", "")
        self.session_id = session_id
        self.settings.read(answer.modes, answer.config_options, self._last_result)

    @contextlib.asynccontextmanager
    async def explaining(self) -> AsyncIterator[None]:
        """Turns whatever goes wrong in a request into a failure with a layer and advice."""
        try:
            yield
        except RequestError as error:
            raise failures.from_error(self.runtime, error) from None
        except ValidationError as error:
            fault = error.errors()[0]
            message = f"{self.runtime.title} broke the protocol: {fault['loc']} {fault['msg']}."
            raise Failed("runtime", message, "Check that it speaks ACP version 1.") from None
        except ConnectionError:
            assert self._child and self._pipes
            await self._child.stop(patience=0 if self._pipes.fault else 0.5)
            status = self._child.status if self._child.exited.done() else "unknown"
            how = self._pipes.fault or f"exited with status {status}"
            raise failures.from_exit(self.runtime, how, self.last_words()) from None

    def last_words(self) -> str:
        words = (self._child and self._child.errors) or (self._pipes and self._pipes.stray) or ""
        return self._masker.text(words)[-2000:]

    async def stop(self) -> None:
        if self._child:
            await self._child.stop(LEAVING_SECONDS if self.alive and self.sound else 0.2)
            await self.connection.close()

    def _observe(self, message: dict[str, Any]) -> None:
        # The SDK drops the `models` of older agents.
        self._last_result = message.get("result", self._last_result)
        if self.listener:
            self.listener.heard()

    # The SDK calls the rest.

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if isinstance(update, schema.CurrentModeUpdate):
            self.settings.mode.current = update.current_mode_id
        elif isinstance(update, schema.ConfigOptionUpdate):
            self.settings.read(None, update.config_options, None)
        elif self.listener and session_id == self.session_id:
            try:
                self.listener.update(update)
            except Exception:
                log.exception("Could not report an update from %s.", self.runtime.name)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        chosen = await self.listener.permit(tool_call, options) if self.listener else None
        if chosen is None:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return schema.RequestPermissionResponse(outcome=outcome)


def _conditions(
    runtime: Runtime, spec: wire.SessionSpec, gateway: Gateway | None, sandbox: Sandbox
) -> tuple[object, ...]:
    """All that cannot be changed in a running process."""
    repository = spec.repository
    return (
        *(
            runtime,
            spec.variables,
            spec.secrets,
            spec.trust_settings,
            spec.tools_revision,
            spec.skills,
            spec.token_hosts,
            spec.is_untrusted,
            spec.is_read_only,
            gateway,
            sandbox.conditions(),
        ),
        repository and (repository.id, repository.author_name, repository.author_email),
        runtime.rereads_briefing and spec.briefing,
    )
