"""A transcript as Markdown: for people, and for an agent that has lost its own history."""

from collections.abc import Iterator
from typing import Any

from core.markdown import fenced, open_fence
from sessions import blocks
from sessions.models import Event, Session, Turn


def as_markdown(session: Session) -> str:
    head = f"# {session.conversation.title}\n\nA session with {session.agent.name}.\n\n"
    return head + "".join(parts(blocks.fold(blocks.stored(session))))


def history(session: Session) -> str:
    """Ended turns only, and no tool output: that is what would fill the context window."""
    ended = session.turns.filter(state=Turn.State.ENDED).values("number")
    events = blocks.stored(session).filter(
        turn__in=ended, kind__in=["message", "turn_start", "text", "result"]
    )
    return "".join(parts(blocks.fold(events)))


def parts(drawings: list[blocks.Drawing]) -> Iterator[str]:
    answer = ""
    for drawing in drawings:
        event = drawing.last or drawing.first
        if event.kind == "text":
            answer += drawing.text.removeprefix(drawing.first.data.get("fence", ""))
            continue
        yield closed(answer)
        answer = ""
        yield "".join(f"{part}\n\n" for part in describe(event, drawing.text) if part)
    yield closed(answer)


def closed(text: str) -> str:
    """Ends a code block that was left open, so that it cannot swallow what follows."""
    fence = open_fence(text).strip()
    ending = "\n" + fence[0] * (len(fence) - len(fence.lstrip(fence[0]))) if fence else ""
    return f"{text.strip()}{ending}\n\n" if text.strip() else ""


def describe(event: Event, text: str) -> list[str]:
    data, time = event.data, f"{event.created_at:%Y-%m-%d %H:%M} UTC"
    match event.kind:
        case "message":
            attached = [f"Attached: {file['name']}" for file in data["attachments"]]
            return [f"## {data['author']}, {time}", closed(data["text"]).strip(), *attached]
        case "turn_start":
            return [f"## {data['agent']}, {time}"]
        case "thought":
            return ["> " + text.strip().replace("\n", "\n> ")]
        case "tool":
            return [f"**Tool** ({data['status']})", fenced(data["title"]), *details(data)]
        case "approval":
            by = f" by {data['decided_by']}" if data["decided_by"] else ""
            operation = data["operation"]
            what = fenced(operation["command"] or operation["title"])
            return [f"**Approval** {data['state']}{by}. {data['reason']}".strip(), what]
        case "call":
            return [f"**Called {data['agent']}** ({data['state']}): session {data['session']}"]
        case "screen":
            return [f"**On {data['computer']}**", fenced(data["title"]), data["reason"]]
        case "takeover":
            return [f"**Asked a person to take over {data['computer']}**", fenced(data["reason"])]
        case "skill":
            return [f"**Opened the skill** {data['skill']}"]
        case "file":
            return [f"File: {data['name']}"]
        case "turn_end" if data["outcome"] != "done":
            return [f"**Turn {data['outcome']}.** {data.get('message', '')}".strip()]
        case "result":
            faults = [
                f"Fault in the input: {f['where']} {f['problem']}" for f in data["input_faults"]
            ]
            texts = [fenced(data[part]) for part in ("json", "problems") if data.get(part)]
            return [f"**Result** ({data['state'].replace('_', ' ')})", *texts, *faults]
        case "notice":
            return [f"Note: {data['text']}"]
    return []


def details(tool: dict[str, Any]) -> list[str]:
    texts = [fenced(tool[part]) for part in ("input", "output") if tool[part]]
    return texts + [fenced(f"--- {d['path']}\n{d['patch']}", "diff") for d in tool["diffs"]]
