"""Turns a runtime's session updates into reports."""

import base64
import binascii
import math
import mimetypes
import re
from typing import Any

from acp import schema

from daemon import gateway, tools, wire
from daemon.agent.process import AgentProcess
from daemon.runtimes.base import table
from daemon.skills import openings
from daemon.tools import ToolCall
from daemon.turn import Turn
from daemon.wire.skills import SkillOpened
from daemon.workspace import AgentSession

ToolUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
# Output is shown as it is, so a Markdown fence around it would show too.
_FENCED = re.compile(r"\A(`{3,})\w*\n(.*)\n\1\s*\Z", re.S)


class Recorder:
    def __init__(self, turn: Turn, process: AgentProcess, session: AgentSession) -> None:
        self._turn = turn
        self._process = process
        self._session = session
        self.calls: dict[str, ToolCall] = {}
        self.answered = False  # Since the turn began, or since the last denial.
        self.last_piece = ""
        self._ended_with = ""
        self._message: str | None = None
        self._break_due = False
        self._images = 0
        self._opened: set[str] = set()

    def record(self, update: Any) -> None:
        report = self._turn.report
        match update:
            case schema.AgentMessageChunk():
                self._break_due |= update.message_id != self._message
                self._message = update.message_id
                self._answer(update.content)
            case schema.AgentThoughtChunk():
                self._turn.say(_text_of(update.content), wire.Thought)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                call = self.merge(update)
                self._turn.show(call)
                self._note_skills(call)
            case schema.AgentPlanUpdate():
                report.plan((entry.content, entry.status) for entry in update.entries)
            case schema.UsageUpdate(cost=schema.Cost(amount=total, currency="USD" | "usd")):
                self._count_cost(total)
            case schema.SessionUpdateNotice():
                text = "\n".join(filter(None, [update.title, update.description]))
                report.notice(text, "info" if update.severity == "info" else "warning")

    def _note_skills(self, call: ToolCall) -> None:
        process = self._process
        for name in openings.opened_by(call, process.runtime, process.workspace, self._turn.spec):
            if name not in self._opened:
                self._opened.add(name)
                self._turn.report.send(SkillOpened(skill=name))

    def next_prompt(self) -> None:
        self._break_due = True

    def _answer(self, content: Any) -> None:
        if isinstance(content, schema.ImageContentBlock):
            self._keep_image(content)
        elif text := _text_of(content):
            # Two messages are two paragraphs, even when nothing in their text says so.
            if self._break_due and self._ended_with not in ("", "\n") and text[0] != "\n":
                self._turn.say("\n\n")
            self._turn.say(text)
            self._break_due, self._ended_with = False, text[-1]
            if text.strip():
                self.answered, self.last_piece = True, text

    def _keep_image(self, image: schema.ImageContentBlock) -> None:
        try:
            data = base64.b64decode(image.data)
        except (binascii.Error, ValueError):
            data = b""
        if not 0 < len(data) <= wire.MAX_FILE_BYTES:
            self._turn.report.notice(
                "An image in the answer was unreadable or too large.", "warning"
            )
            return
        self._images += 1
        name = f"image-{self._images}{mimetypes.guess_extension(image.mime_type) or ''}"
        self._turn.report.file(name, "output", self._turn.report.masker.data(data))
        self.answered = True

    def merge(self, update: ToolUpdate) -> ToolCall:
        """An update carries only what has changed."""
        call = self.calls.setdefault(update.tool_call_id, ToolCall(update.tool_call_id))
        meta = table(update.field_meta)
        call.title = update.title or call.title
        call.name = update.name or str(table(meta.get("claudeCode")).get("toolName") or call.name)
        call.kind = update.kind or call.kind
        call.status = update.status or call.status
        if update.locations:
            call.paths = [location.path for location in update.locations]
        content = update.content or []
        edits = [item for item in content if isinstance(item, schema.FileEditToolCallContent)]
        if edits:
            call.diffs = [self._diff(edit) for edit in edits]
        texts = [
            _text_of(i.content) for i in content if isinstance(i, schema.ContentToolCallContent)
        ]
        if any(texts) and call.status == "pending":
            call.remark = "\n".join(texts)
        elif any(texts):
            call.output = "\n".join(_FENCED.sub(r"\2", text) for text in texts)
        elif update.raw_output is not None and not call.diffs:
            raw = table(update.raw_output)
            output = raw.get("formatted_output", raw.get("output", update.raw_output))
            output = _mcp_text(raw.get("result")) or output
            call.output = tools.as_text(output) or call.output
        elif streamed := table(meta.get("terminal_output_delta") or meta.get("terminal_output")):
            call.output += str(streamed.get("data", ""))
        runtime = self._process.runtime
        reported = runtime.true_arguments(update.raw_input)
        call.arguments = reported or call.arguments or runtime.missing_arguments(call)
        # A shell command's title is the command, which must not pass for anything else.
        if call.kind != "execute" or meta.get("is_mcp_tool_call"):
            call.caption = gateway.readable_title(call.name, call.title) or call.caption
        return call

    def _diff(self, edit: schema.FileEditToolCallContent) -> wire.FileDiff:
        path = tools.real_path(self._turn.report.worktree, edit.path)
        return tools.compare(path, edit.old_text or "", edit.new_text)

    def _count_cost(self, total: float) -> None:
        if not (math.isfinite(total) and 0 <= total <= 1e9):
            return
        before = self._process.cost
        if before is None:
            # A new process reports a total after it has spent something, so one that is no
            # higher than the last has restarted from zero.
            before = self._session.cost if total > self._session.cost else 0
        spent = total - before if total >= before else total
        self._process.cost = total
        if spent:
            self._turn.report.send(wire.Usage(cost=round(spent, 10)))
            self._session.cost = total
            self._process.workspace.save()

    def count_tokens(self, usage: schema.Usage | None) -> None:
        if usage is None:
            return
        # Runtimes differ on whether cached and thought tokens are included; the total tells.
        taken, given = usage.input_tokens, usage.output_tokens
        cached = (usage.cached_read_tokens or 0) + (usage.cached_write_tokens or 0)
        if taken + cached + given <= usage.total_tokens:
            taken += cached
        if taken + given + (usage.thought_tokens or 0) <= usage.total_tokens:
            given += usage.thought_tokens or 0
        if 0 < taken + given < 2**53:
            self._turn.report.send(wire.Usage(input_tokens=taken, output_tokens=given))


def _mcp_text(result: Any) -> str:
    """Codex passes an MCP tool's result on as it came."""
    parts = table(result).get("content")
    texts = [table(part).get("text") for part in parts] if isinstance(parts, list) else []
    return "\n".join(text for text in texts if isinstance(text, str))


def _text_of(content: Any) -> str:
    if isinstance(content, schema.TextContentBlock):
        return content.text
    if isinstance(content, schema.ResourceContentBlock):
        return f"[{content.name}]({content.uri})"
    if isinstance(content, schema.EmbeddedResourceContentBlock):
        return str(getattr(content.resource, "text", ""))
    return ""
