"""The tools of registered MCP servers. A call is stored, sent once, and its outcome stored."""

import json
import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from agents.mcp import enabling, upstream
from agents.mcp.models import Effect, Enablement, McpTool, effect_of
from core import rows
from core.errors import Conflict, Forbidden, Invalid, NotFound, Refusal, TooLarge
from core.processes import leases
from daemon.wire import mcp
from sessions import calls, seams
from sessions.models import Call, Session, Turn
from sessions.tools import mcp_lines
from sessions.transcript import Transcript, writing

log = logging.getLogger(__name__)

NAME = "mcp"
MAX_ARGUMENT_CHARS = 1_000_000
# Most calls are answered at once. Waiting for those saves a second request and a third write.
BRIEF_SECONDS = 0.25
_brief_waiters = threading.BoundedSemaphore(8)
# The kind of lease on a call that has been sent, and whose outcome has yet to be stored.
UNDER_WAY = "call"

Result = dict[str, Any]


@dataclass
class Flight:
    """A call on its way. Whoever sees it land stores the outcome."""

    call: Call
    tool: McpTool
    outcome: Future[Result] = field(default_factory=Future)
    seconds: float = 0

    def take_off(self) -> "Flight":
        """Once it is stored as sent, so that a crash can never lead to sending it twice."""
        leases.begin(f"{UNDER_WAY} {self.call.pk}")
        transaction.on_commit(lambda: upstream.in_background(self.fly))
        return self

    def fly(self) -> None:
        call, start = self.call, time.monotonic()
        try:
            given = call.arguments["arguments"]
            result = upstream.call(self.tool.server, call.session_id, self.tool.name, given)
        except Exception:
            log.exception("The call %s to an MCP server failed", call.pk)
            result = upstream.failure(f"The gateway failed. {mcp.UNKNOWN_OUTCOME}")
        self.seconds = time.monotonic() - start
        self.outcome.set_result(result)

    def land(self, state: str) -> None:
        call, result = self.call, self.outcome.result()
        try:
            with writing(call.session_id) as transcript:
                text = mcp_lines.show_result(transcript, call, result, self.seconds)
                calls.land(transcript, call, state, text, result)
        except NotFound:
            pass  # Its session was deleted.
        finally:
            leases.end(f"{UNDER_WAY} {call.pk}")

    def land_later(self) -> None:
        self.outcome.add_done_callback(lambda _: self.land(Call.State.FINISHED))

    def await_briefly(self) -> Result | None:
        if _brief_waiters.acquire(blocking=False):
            wait([self.outcome], BRIEF_SECONDS)
            _brief_waiters.release()
        if self.outcome.done():
            self.land(Call.State.TOLD)
            return self.outcome.result()
        try:
            with writing(self.call.session_id) as transcript:
                mcp_lines.show(transcript, self.call)
        finally:
            self.land_later()
        return None


def listings(session: Session) -> list[dict[str, Any]]:
    """Without output schemas: a client would hold “pending” and masked results to them."""
    return [
        {
            "name": tool.alias,
            "description": f"{tool.description}\n\n{origin(tool)}".strip(),
            "inputSchema": tool.input_schema,
            "annotations": {"readOnlyHint": tool.read_only},
        }
        for tool in enabling.offered_to(session.agent_id)
    ]


def origin(tool: McpTool) -> str:
    return f"This is {tool.name} of the MCP server {tool.server.name}. {tool.server.description}"


@rows.prepared
def tools_named(org_id: int, alias: str) -> QuerySet[McpTool]:
    found = McpTool.objects.filter(server__org=org_id, alias=alias).order_by()
    unread = ("description", "input_schema", "server__machine__status", "server__machine__hello")
    return found.select_related("server__machine").defer(*unread)


@rows.prepared
def choices_of(agent_id: str, server_id: str) -> QuerySet[Enablement, Any]:
    given = Enablement.objects.filter(agent=agent_id, server=server_id)
    return given.values_list("choices", flat=True)


@rows.prepared
def keys_named(org_id: int, alias: str) -> QuerySet[McpTool, int]:
    found = McpTool.objects.filter(server__org=org_id, alias=alias)
    return found.order_by().values_list("pk", flat=True)


def is_registered(session: Session, alias: str) -> bool:
    return bool(keys_named(session.org_id, alias))


def permitted(session: Session, alias: str, tools: Iterable[McpTool]) -> tuple[McpTool, str, str]:
    """The tool, its effect, and the grant under which the agent has it."""
    for tool in tools:
        for choices in choices_of(session.agent_id, tool.server_id):
            if (effect := effect_of(tool, choices)) != Effect.DENY:
                return tool, effect, choices[tool.name]["grant"]
    raise Forbidden(f"You may not use {alias}. Your editors decide that on your Tools tab.")


def checked(arguments: Any) -> None:
    if not isinstance(arguments, dict):
        raise Invalid("The arguments must be an object.")
    try:
        size = len(json.dumps(arguments, ensure_ascii=False, allow_nan=False))
    except ValueError:
        raise Invalid("The arguments hold a number that JSON lacks.") from None
    if size > MAX_ARGUMENT_CHARS:
        raise TooLarge(f"The arguments may have {MAX_ARGUMENT_CHARS:,} characters.")


def begin(transcript: Transcript, turn: Turn, alias: str, arguments: Any) -> Flight | Call | Result:
    """What is on its way, what waits for a person, or a refusal."""
    try:
        session = transcript.session
        tool, effect, grant = permitted(session, alias, tools_named(session.org_id, alias))
        upstream.check_reachable(tool.server)
        checked(arguments)
        wanted = {"server": tool.server.name, "tool": tool.name, "arguments": arguments}
        wanted |= {"recipient": recipient(tool), "grant": grant}
        if effect == Effect.ASK and (twin := calls.twin(turn, alias, wanted)):
            return twin
        call = calls.begin(turn, alias, wanted, relay=NAME, is_sent=effect == Effect.ALLOW)
    except Refusal as refusal:
        mcp_lines.show_refusal(transcript, turn, alias, arguments, str(refusal))
        return upstream.failure(str(refusal))
    if call.is_sent:
        return Flight(call, tool).take_off()
    mcp_lines.show(transcript, call)
    calls.ask_editors(transcript, call, mcp_lines.operation(transcript, call, NAME))
    return call


def recipient(tool: McpTool) -> list[Any]:
    return [tool.server_id, tool.server.generation, tool.name]


def still_permitted(session: Session, call: Call) -> McpTool:
    """Not by its alias, which changes with its server's name."""
    server_id, _, name = call.arguments["recipient"]
    if session.agent.removed_at or session.agent.evicted:
        raise Forbidden("This agent may no longer run. Nothing was sent.")
    tool, _, _ = permitted(session, call.tool, McpTool.objects.filter(server=server_id, name=name))
    if recipient(tool) != call.arguments["recipient"]:
        raise Conflict(f"{tool.server.name} was changed while this waited. Nothing was sent.")
    return tool


def send_approved(transcript: Transcript, call: Call) -> None:
    tool = still_permitted(transcript.session, call)
    upstream.check_reachable(tool.server)
    call.is_sent = True
    call.save(update_fields=["is_sent"])
    mcp_lines.show(transcript, call)
    Flight(call, tool).take_off().land_later()


def withdraw_revoked() -> None:
    """Nobody should be asked to approve what can no longer be sent."""
    waiting = Call.objects.filter(state=Call.State.OPEN, relay=NAME, is_sent=False)
    for call in waiting.select_related("session__agent"):
        try:
            still_permitted(call.session, call)
        except Refusal as refusal:
            with writing(call.session_id) as transcript:
                if waiting.filter(pk=call.pk).exists():
                    calls.finish(transcript, call, str(refusal), failed=True)
                    seams.approvers[seams.EDITORS].withdraw(transcript, call)


def sweep() -> None:
    """Ends the calls that a process which has ended had sent. None is ever sent again."""
    upstream.end_idle()
    withdraw_revoked()
    sent = Call.objects.filter(state=Call.State.OPEN, is_sent=True)
    for call in sent.exclude(pk__in=leases.keys(UNDER_WAY)):
        with writing(call.session_id) as transcript:
            if call.pk not in leases.keys(UNDER_WAY):
                lost = f"The server stopped during this call. {mcp.UNKNOWN_OUTCOME}"
                calls.finish(transcript, call, lost, failed=True)


RELAY = seams.Relay(allowed=send_approved, closed=mcp_lines.show_end)
