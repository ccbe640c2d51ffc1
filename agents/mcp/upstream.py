"""Talking to a server of either transport. All that comes back from here is masked.

Each of these blocks for as long as the server takes, so none may run in a transaction.
"""

import json
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from django.db import connection

from agents import machines, placement
from agents.mcp import credentials, over_http
from agents.mcp.credentials import Mask
from agents.mcp.models import McpServer
from core import live, threads
from core.errors import Conflict, Forbidden, Refusal, TooLarge, Unavailable
from core.ids import new_id
from daemon import wire
from daemon.wire import mcp
from orgs import secrets

MAX_AT_ONCE = 16
MAX_WAITED_FOR = 8
MAX_TOOLS, MAX_PAGES = 500, 100
MAX_PROBLEM_CHARS = 3000
LIST_SECONDS = 30

log = logging.getLogger(__name__)
background: set[Future[None]] = set()
_busy: Counter[str] = Counter()
_counting = threading.Lock()
_waited_for: set[str] = set()


def in_background(work: Callable[[], None]) -> None:
    def run() -> None:
        try:
            work()
        except Exception:
            log.exception("Work for an MCP server failed")
        finally:
            connection.close()

    background.add(task := threads.waits.submit(run))
    task.add_done_callback(background.discard)


@contextmanager
def waited_for(server: McpServer) -> Iterator[None]:
    """For what a person waits for on a request's thread. Dead servers must not take them all."""
    with _counting:
        if server.pk in _waited_for:
            raise Conflict(f"{server.name} is being tested already.")
        if len(_waited_for) >= MAX_WAITED_FOR:
            raise Unavailable("Too many MCP servers are being tested. Try again in a moment.")
        _waited_for.add(server.pk)
    try:
        yield
    finally:
        _waited_for.discard(server.pk)


@contextmanager
def talking_to(server: McpServer) -> Iterator[Mask]:
    mask = Mask(secrets.unseal(server.sealed_secrets))
    with _counting:
        if _busy[server.pk] >= MAX_AT_ONCE:
            raise Unavailable(
                f"{server.name} has {MAX_AT_ONCE} calls unanswered, so this one was not sent."
            )
        _busy[server.pk] += 1
    try:
        yield mask
    except Refusal as refusal:
        said = mask.text(str(refusal))
        # Its end says whether the call may have been carried out.
        half = MAX_PROBLEM_CHARS // 2
        said = said if len(said) <= MAX_PROBLEM_CHARS else f"{said[:half]} … {said[-half:]}"
        raise Unavailable(f"{server.name}: {said}") from None
    except RecursionError:
        raise Unavailable(f"{server.name}: Its answer is nested too deeply.") from None
    finally:
        with _counting:
            _busy[server.pk] -= 1


def request(
    server: McpServer, session: str, mask: Mask, method: str, params: dict[str, Any], seconds: float
) -> dict[str, Any]:
    transport = over_stdio if server.is_stdio else over_http.request
    response = transport(server, session, mask, method, params, seconds)
    if not isinstance(result := response.get("result"), dict):
        error = response.get("error")
        fields = error if isinstance(error, dict) else {}
        details = (
            f" ({json.dumps(fields['data'], ensure_ascii=False)})" if fields.get("data") else ""
        )
        raise Conflict(f"It answered with an error: {fields.get('message') or error}{details}")
    masked: dict[str, Any] = (mask.for_listing() if method == "tools/list" else mask).json(result)
    return masked


def call(server: McpServer, session_id: str, tool: str, arguments: Any) -> dict[str, Any]:
    """Never raises a refusal: whatever went wrong is the result."""
    params = {"name": tool, "arguments": arguments}
    try:
        with talking_to(server) as mask:
            result = request(server, session_id, mask, "tools/call", params, server.timeout_seconds)
            return well_formed(result)
    except Refusal as refusal:
        return failure(str(refusal))


def failure(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def well_formed(result: dict[str, Any]) -> dict[str, Any]:
    content = result.get("content") or []
    if not (isinstance(content, list) and all(map(is_part, content))):
        raise Conflict("The call was made, but its answer is not a tool's result.")
    kept = {"content": content, "isError": result.get("isError") is True}
    if isinstance(structured := result.get("structuredContent"), dict):
        kept["structuredContent"] = structured
        # Some runtimes show their model nothing else.
        kept["content"] = content or [{"type": "text", "text": json.dumps(structured)}]
    return kept


def is_part(part: Any) -> bool:
    kind = part.get("type") if isinstance(part, dict) else None
    return isinstance(kind, str) and (kind != "text" or isinstance(part.get("text"), str))


def list_tools(server: McpServer) -> list[Any]:
    check_reachable(server)
    session, tools = f"test-{new_id()}", []
    params: dict[str, Any] = {}
    with talking_to(server) as mask:
        try:
            for _ in range(MAX_PAGES):
                page = request(server, session, mask, "tools/list", params, LIST_SECONDS)
                if not isinstance(page.get("tools"), list):
                    raise Conflict("Its answer holds no list of tools.")
                tools += page["tools"]
                if len(tools) > MAX_TOOLS:
                    break
                if not page.get("nextCursor"):
                    return tools
                params = {"cursor": page["nextCursor"]}
        finally:
            stop(server, session)
        raise TooLarge(f"It lists more than {MAX_TOOLS} tools, or {MAX_PAGES} pages of them.")


def stop(server: McpServer, session: str | None = None) -> None:
    """Ends what the server keeps for one session, or for all. It waits for nothing."""
    if server.machine_id:
        order = mcp.Stop(server=server.pk, session=session)
        live.publish(machines.topic(server.machine_id), {"request": order.model_dump_json()})
    else:
        end(over_http.take(server.pk, session))


def end(sessions: list[over_http.Session]) -> None:
    for session in sessions:
        if session.id:
            in_background(session.end)


def end_idle() -> None:
    end(over_http.take_idle())


def over_stdio(
    server: McpServer, session: str, mask: Mask, method: str, params: dict[str, Any], seconds: float
) -> dict[str, Any]:
    assert server.machine
    machine, values = server.machine, secrets.unseal(server.sealed_secrets)
    command = [credentials.fill(word, values) for word in (server.command, *server.args)]
    program = mcp.Program(
        id=server.pk, command=command, variables=values, credentials=sorted(mask.values)
    )
    ask = mcp.Ask(
        id=new_id(), program=program, session=session, method=method, params=params, seconds=seconds
    )
    advice = mcp.UNKNOWN_OUTCOME if method == "tools/call" else ""
    lost = f"Its machine {machine.name} gave no answer. {advice}".strip()
    hint = {"request": ask.model_dump_json(), "if_cut_off": {ask.id: lost}}
    replies = machines.reply_topic(machine.pk, ask.id)
    answer = live.exchange(machines.topic(machine.pk), hint, replies, seconds + mcp.START_SECONDS)
    if answer is None:
        raise Unavailable(lost)
    reply = wire.Reply.model_validate(answer)
    if not reply.ok:
        raise Conflict(reply.text)
    return over_http.parse(reply.text) or {}


def check_reachable(server: McpServer) -> None:
    if (machine := server.machine) is None:
        return
    if machine.removed_at:
        raise Conflict(f"The machine of {server.name} has been removed.")
    if not placement.still_holds(machine, server.placed_by_id):
        raise Forbidden(
            f"Whoever put {server.name} on {machine.name} may no longer run anything there. A "
            "manager who may can save its settings again."
        )
    if not machine.online:
        raise Unavailable(f"{server.name} runs on {machine.name}, which is offline.")
