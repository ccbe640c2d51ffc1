"""How a call to an MCP server appears in its transcript and on a card.

The gateway writes these itself, so they do not depend on what a runtime chooses to report.
"""

import base64
import json
from contextlib import suppress
from typing import Any

from django.core.files.base import ContentFile

from core.ids import new_id
from daemon import wire
from sessions import files
from sessions.models import Call, File, Turn
from sessions.transcript import Transcript

LIMIT = wire.MAX_INLINE_CHARS
MAX_IMAGES = 10


def as_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) if value else ""


def keep(transcript: Transcript, name: str, data: bytes, purpose: str, key: str = "") -> File:
    session = transcript.session
    file = File(org_id=session.org_id, session=session, purpose=purpose, daemon_id=key)
    return files.store(file, name, ContentFile(data))


def line(
    transcript: Transcript, turn: Turn, key: str, given: str, output: str, **more: Any
) -> None:
    data: dict[str, Any] = {
        "id": key,
        "tool_kind": "mcp",
        "diffs": [],
        "file": None,
        "seconds": None,
    } | more
    if max(len(given), len(output)) > LIMIT:
        whole = f"Input:\n{given}\n\nOutput:\n{output}".encode()
        data["file"] = keep(transcript, "call.txt", whole, File.Purpose.CONTENT).pk
    data |= {"input": given[:LIMIT], "output": output[:LIMIT]}
    transcript.add(turn.number, "tool", data, f"mcp-{key}")


def show(transcript: Transcript, call: Call, output: str = "", **more: Any) -> None:
    server, tool, given = (call.arguments[part] for part in ("server", "tool", "arguments"))
    more.setdefault("status", "in_progress" if call.is_sent else "pending")
    more |= {"server": server, "title": f"{server} {tool}"}
    line(transcript, call.turn, call.pk, as_text(given), output, **more)


def show_end(transcript: Transcript, call: Call) -> None:
    """For one that ends without the server's answer."""
    show(transcript, call, call.result, status="failed")


def show_refusal(transcript: Transcript, turn: Turn, alias: str, arguments: Any, why: str) -> None:
    given = as_text(arguments)[:LIMIT]
    line(transcript, turn, new_id(), given, why, server="MCP", title=alias, status="failed")


def show_result(transcript: Transcript, call: Call, result: dict[str, Any], seconds: float) -> str:
    """Returns the result as text."""
    text = "\n".join(map(describe, result["content"]))
    structured = result.get("structuredContent")
    if structured and not repeats(text, structured):
        text = f"{text}\n{as_text(structured)}".strip()
    pictures = [part for part in result["content"] if part.get("type") == "image"]
    images = []
    for part in pictures[:MAX_IMAGES]:
        with suppress(TypeError, ValueError):
            data = base64.b64decode(part.get("data"))
            images.append(files.describe(keep(transcript, "image", data, File.Purpose.SCREENSHOT)))
    status = "failed" if result["isError"] else "completed"
    show(transcript, call, text, status=status, seconds=seconds, images=images)
    return text


def repeats(text: str, structured: Any) -> bool:
    try:
        return bool(structured == {"result": text} or json.loads(text) == structured)
    except (ValueError, RecursionError):
        return False


def describe(part: dict[str, Any]) -> str:
    inner = part["resource"] if isinstance(part.get("resource"), dict) else part
    if isinstance(inner.get("text"), str):
        return str(inner["text"])
    about = (part.get("type"), inner.get("mimeType"), inner.get("uri"))
    return f"({', '.join(str(fact) for fact in about if fact)})"


def operation(transcript: Transcript, call: Call, kind: str) -> wire.Operation:
    server, tool, given = (call.arguments[part] for part in ("server", "tool", "arguments"))
    text = as_text(given)
    if is_cut := len(text) > LIMIT:
        keep(transcript, "operation.txt", text.encode(), File.Purpose.CONTENT, call.pk)
    return wire.Operation(
        title=f"Use the tool {tool} of {server}",
        tool=f"{server}/{tool}",
        tool_kind=kind,
        input=text[:LIMIT],
        file=call.pk if is_cut else None,
    )
