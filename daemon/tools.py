"""A tool call's state, and how it is shown within the wire's limits."""

import difflib
import json
import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from daemon import gateway, wire
from daemon.masking import Masker, clip

MAX_DIFFS = 100
# difflib is quadratic at worst.
MAX_COMPARED_LINES = 5000
CONTEXT_LINES = 3

Status = Literal["pending", "in_progress", "completed", "failed"]


@dataclass
class ToolCall:
    """Unmasked and uncut."""

    id: str
    title: str = ""
    caption: str = ""  # Stands for the title in the transcript, but never in a permission request.
    name: str = ""
    kind: str = "other"
    status: Status = "pending"
    arguments: Any = None
    remark: str = ""  # What the runtime says about it before it runs.
    output: str = ""
    diffs: list[wire.FileDiff] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "failed")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value in (None, {}) else json.dumps(value, indent=2, ensure_ascii=False)


def without_typed_text(call: ToolCall) -> ToolCall:
    """What an agent types on a computer may be a password, so only its length is shown."""

    def hidden(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {
            k: f"({len(str(v))} characters)" if k == "text" else hidden(v) for k, v in value.items()
        }

    caption = gateway.readable_title(f"{wire.GATEWAY_NAME}_computer_type")
    # Gemini CLI has the arguments in its title.
    if call.caption == caption or (
        call.kind != "execute" and call.title.startswith("computer_type(")
    ):
        return replace(call, caption=caption, arguments=hidden(call.arguments), remark="")
    return call


def real_path(worktree: Path, path: str) -> str:
    """Links resolved, and relative only if that lies inside the worktree."""
    if path.startswith("~"):
        # Some runtimes expand this and some do not; it must not pass for a path inside.
        path = str(worktree.with_name("home")) + "/" + path.removeprefix("~").lstrip("/")
    real = Path(os.path.realpath(worktree / path))
    return str(real.relative_to(worktree) if real.is_relative_to(worktree) else real)


def file_diff(path: str, patch: str) -> wire.FileDiff:
    lines = "\n" + patch
    counts = lines.count("\n+"), lines.count("\n-")
    return wire.FileDiff.model_construct(path=path, patch=patch, added=counts[0], removed=counts[1])


def compare(path: str, old: str, new: str) -> wire.FileDiff:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    if len(before) + len(after) <= MAX_COMPARED_LINES:
        lines = list(difflib.unified_diff(before, after, lineterm="", n=CONTEXT_LINES))[2:]
    else:
        lines = _one_hunk(before, after)
    return file_diff(path, "".join(line + "\n" for line in lines))


def _one_hunk(before: list[str], after: list[str]) -> list[str]:
    shortest = min(len(before), len(after))
    head = next((n for n in range(shortest) if before[n] != after[n]), shortest)
    rest = shortest - head
    tail = next((n for n in range(rest) if before[-1 - n] != after[-1 - n]), rest)
    removed, added = before[head : len(before) - tail], after[head : len(after) - tail]
    header = f"@@ -{head + 1},{len(removed)} +{head + 1},{len(added)} @@"
    return [header, *("-" + line for line in removed), *("+" + line for line in added)]


def fit_diffs(diffs: list[wire.FileDiff], masker: Masker, room: int) -> list[wire.FileDiff]:
    """Masked, with patches cut at a line's end to share `room` characters."""
    fitted = []
    for diff in diffs:
        patch = masker.text(diff.patch)
        cut = len(patch) > room
        if cut:
            patch = patch[: patch.rfind("\n", 0, room) + 1]
        room -= len(patch)
        update = {"path": masker.label(diff.path), "patch": patch, "truncated": cut}
        fitted.append(diff.model_copy(update=update))
    return fitted


class Excerpt:
    """Masks and cuts the parts of one report, and keeps the whole in case anything was cut."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._sections: list[str] = []
        self.cut = False

    def text(self, heading: str, text: str, limit: int = wire.MAX_INLINE_CHARS) -> str:
        text = self._masker.text(text)
        if text:
            self._sections.append(f"{heading}:\n{text}")
        self.cut |= len(text) > limit
        return clip(text, limit)

    def diffs(self, diffs: list[wire.FileDiff]) -> list[wire.FileDiff]:
        fitted = fit_diffs(diffs[:MAX_DIFFS], self._masker, wire.MAX_INLINE_CHARS)
        self._sections += [self._masker.text(f"{diff.path}:\n{diff.patch}") for diff in diffs]
        self.cut |= len(diffs) > MAX_DIFFS or any(diff.truncated for diff in fitted)
        return fitted

    def whole(self) -> bytes:
        data = "\n\n".join(self._sections).encode()
        if len(data) <= wire.MAX_FILE_BYTES:
            return data
        note = f"\n[Cut at {wire.MAX_FILE_BYTES >> 20} MiB.]".encode()
        return data[: wire.MAX_FILE_BYTES - len(note)] + note
