"""What an agent is told besides the message."""

import os
import re
from pathlib import Path

from daemon import files, wire
from daemon.masking import clip, storable
from daemon.runtimes.base import Runtime
from daemon.workspace import Workspace, branch_name

MAX_INSTRUCTION_CHARS = 100_000
MAX_INSTRUCTION_FILES = 20
MAX_HISTORY_CHARS = 200_000
# It would go on with the text that it has read, and with paths that are gone.
SKILLS_CHANGED = (
    "Your skills have changed since the last message. Load a skill again before you rely on its "
    "text or on the paths of its files."
)


def compose(spec: wire.SessionSpec, workspace: Workspace, instructions: str) -> str:
    own = (
        f"To hand a file to the people in this conversation, save it in "
        f"{workspace.root / workspace.output}/ (also $AGENTCONSOLE_OUTPUT). "
        "Files there are collected when your turn ends."
    )
    if spec.is_read_only:
        own = "Your working folder is mounted read-only."
    elif spec.repository:
        own += f" You work in your own clone, on the branch {branch_name(spec)}. You may commit. "
        own += (
            f"Do not run `git push`: only the {wire.GATEWAY_NAME} tools and the console can push."
            if spec.gateway_token
            else "Do not push: a person does that from the console."
        )
    if spec.token_hosts:
        own += " Git, and `gh` if it is installed, can read the repositories granted to you."
    return "\n\n".join(filter(None, [spec.briefing.strip(), own, instructions]))


def repository_instructions(runtime: Runtime, spec: wire.SessionSpec, worktree: Path) -> str:
    """The first of the runtime's instruction files, with the files that it names as @path."""
    if spec.trust_settings or spec.is_untrusted:
        return ""
    first = [name for name in runtime.instruction_files if (worktree / name).exists()][:1]
    queue = [worktree / name for name in first]
    sections: dict[Path, str] = {}
    while queue and len(sections) < MAX_INSTRUCTION_FILES:
        # CLAUDE.md is often a link to AGENTS.md, but none may lead out of the worktree.
        path = Path(os.path.realpath(queue.pop(0)))
        if path in sections or not path.is_relative_to(worktree):
            continue
        if data := files.read_file(worktree.parent, str(path.relative_to(worktree.parent)), 2**20):
            text = storable(data.decode("utf-8-sig", "replace")).strip()
            sections[path] = f"The repository's {path.relative_to(worktree)} says:\n\n{text}"
            named = re.findall(r"(?:^|\s)@([\w./-]*\w)", text)
            queue += [path.parent / name for name in named]
    return clip("\n\n".join(sections.values()), MAX_INSTRUCTION_CHARS)


def history(transcript: bytes) -> str:
    text = storable(transcript.decode(errors="replace"))
    if len(text) > MAX_HISTORY_CHARS:
        text = "[The start is left out.]\n" + text[-MAX_HISTORY_CHARS:]
    return (
        "You are continuing a conversation whose earlier session was lost. Its transcript follows, "
        f"for reference only: do not repeat its actions.\n\n<transcript>\n{text}\n</transcript>"
    )


def denials(denied: list[tuple[str, str]]) -> str:
    lines = [
        f"Permission was denied for: {what}" + (f"\nThe reason given: {why}" if why else "")
        for what, why in denied
    ]
    closing = "Do not try the same thing another way. Go on if you can, or say what is left undone."
    return "\n\n".join([*lines, closing])
