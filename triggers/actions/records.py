"""Choices that a tool of the agent's lists. The server calls it, with the editors' arguments."""

import json
from contextlib import suppress
from threading import BoundedSemaphore
from typing import Any

from django.core.cache import cache
from django.utils.text import Truncator

from agents.mcp import enabling, upstream
from agents.mcp.models import Effect, McpTool
from agents.models import Agent
from core import words
from core.errors import Conflict, Unavailable
from core.ids import new_id
from orgs import secrets
from triggers.actions.fields import MAX_LINE_CHARS, Field

SECONDS, CACHE_SECONDS = 20, 30
MAX_RECORDS, MAX_SHOWN = 10_000, 50
VALUE_KEYS = ("id", "uid", "key", "number", "name")
TITLE_KEYS = ("name", "title", "label", "summary")
# People wait for these on the requests' threads, which a dead server must not use up.
_waiters = BoundedSemaphore(8)

Records = dict[str, str]  # Titles, by value.


def tools_of(agent: Agent) -> list[McpTool]:
    """Those that only read, and that the agent itself may call without asking anyone."""
    return [
        setting.tool
        for enablement in enabling.enablements_of(agent)
        for setting in enabling.settings_of(enablement)
        if setting.tool.read_only and setting.effect == Effect.ALLOW
    ]


def tool_for(agent: Agent, field: Field) -> McpTool:
    for tool in tools_of(agent):
        if (tool.server.name, tool.name) == (field.server, field.tool):
            return tool
    raise Conflict(
        f"{field.tool} of {field.server} is not a read-only tool that is allowed for "
        f"{agent.name}. Its editors decide that on its Tools tab."
    )


def fetch(agent: Agent, field: Field, *, may_be_recent: bool = False) -> Records:
    """`may_be_recent` spares the tool a call for each letter that somebody types."""
    tool = tool_for(agent, field)
    key = secrets.digest(f"records {tool.server_id} {tool.server.generation} {field.stored()}")
    found: Records | None = cache.get(key) if may_be_recent else None
    if found is None:
        try:
            found = read(call(tool, field.arguments), field)
        except (ValueError, RecursionError) as problem:
            raise Unavailable(f"{tool.name} of {tool.server.name} {problem}") from None
        cache.set(key, found, CACHE_SECONDS)
    return found


def search(agent: Agent, field: Field, query: str) -> tuple[Records, int]:
    """The first that hold every word, and how many do."""
    wanted = words.fold(query[:MAX_LINE_CHARS]).split()
    found = [
        (value, title)
        for value, title in fetch(agent, field, may_be_recent=True).items()
        if all(word in words.fold(f"{title} {value}") for word in wanted)
    ]
    return dict(found[:MAX_SHOWN]), len(found)


def call(tool: McpTool, arguments: dict[str, Any]) -> dict[str, Any]:
    server, session = tool.server, f"records-{new_id()}"
    params, seconds = {"name": tool.name, "arguments": arguments}, server.timeout_seconds
    upstream.check_reachable(server)
    if not _waiters.acquire(blocking=False):
        raise Unavailable("Too many lists are being fetched. Try again in a moment.")
    try:
        with upstream.talking_to(server) as mask:
            return upstream.well_formed(
                upstream.request(server, session, mask, "tools/call", params, min(seconds, SECONDS))
            )
    finally:
        _waiters.release()
        upstream.stop(server, session)


def read(result: dict[str, Any], field: Field) -> Records:
    texts = [part["text"] for part in result["content"] if part["type"] == "text"]
    if result["isError"]:
        raise ValueError(f"failed: {one_line(' '.join(texts)) or 'it gave no reason.'}")
    rows = list_in(result.get("structuredContent") or parsed(texts), field.list_key)
    if len(rows) > MAX_RECORDS:
        raise ValueError(f"lists more than {MAX_RECORDS:,} records. Narrow its arguments.")
    return dict(record(row, field) for row in rows)


def parsed(texts: list[str]) -> Any:
    """Servers answer with one JSON document, with one for each record, or with plain lines."""
    with suppress(ValueError):
        documents = [json.loads(text) for text in texts]
        is_whole = len(documents) == 1 and isinstance(documents[0], dict | list)
        return documents[0] if is_whole else documents
    return [line for text in texts for line in text.splitlines() if line.strip()]


def list_in(answer: Any, path: str) -> list[Any]:
    if path:
        answer = at(answer, path)
    elif isinstance(answer, dict):
        lists = [key for key, value in answer.items() if isinstance(value, list)]
        if any(key in answer for key in VALUE_KEYS) and not lists:
            return [answer]
        if len(lists) > 1:
            raise ValueError(f"gave several lists: {one_line(', '.join(lists))}. Say which.")
        answer = answer[lists[0]] if lists else None
    if not isinstance(answer, list):
        raise ValueError(f"gave no list at “{path}”." if path else "gave no list of records.")
    return answer


def record(row: Any, field: Field) -> tuple[str, str]:
    value, title = row, row
    if isinstance(row, dict):
        value = first(row, field.value_key, VALUE_KEYS)
        title = first(row, field.title_key, TITLE_KEYS) or value
    if type(value) not in (str, int, float) or not str(value).strip():
        keys = f" It has {one_line(', '.join(row))}." if isinstance(row, dict) else ""
        raise ValueError(f"gave a record with no “{field.value_key or 'id'}”.{keys}")
    if len(value := str(value).strip()) > MAX_LINE_CHARS or not value.isprintable():
        raise ValueError(f"gave a value that is not a line of up to {MAX_LINE_CHARS} characters.")
    return value, one_line(str(title)) or value


def first(row: dict[str, Any], chosen: str, usual: tuple[str, ...]) -> Any:
    found = (at(row, key) for key in ([chosen] if chosen else usual))
    return next((value for value in found if value is not None), None)


def at(data: Any, path: str) -> Any:
    for step in path.split("."):
        data = data.get(step) if isinstance(data, dict) else None
    return data


def one_line(text: str) -> str:
    shown = "".join(c if c.isprintable() else " " for c in text[: 5 * MAX_LINE_CHARS])
    return Truncator(" ".join(shown.split())).chars(MAX_LINE_CHARS)
