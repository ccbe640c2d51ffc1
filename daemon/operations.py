"""Turns a tool call that asks for permission into what the server's rules and cards need."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from daemon import wire
from daemon.reporter import Reporter
from daemon.tools import Excerpt, ToolCall, as_text, real_path

MAX_PATHS = 200
SHELLS = {"sh", "bash", "zsh", "dash"}
SYSTEM_FOLDERS = {"", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"}

COMMAND_KEYS = ("command", "cmd")
FOLDER_KEYS = {"cwd", "workdir", "dir_path", "directory"}
PATH_KEYS = {
    *("path", "paths", "file_path", "filePath", "filepath", "notebook_path", "absolute_path"),
    *("source", "destination", "move_path", "movePath", "old_path", "new_path"),
}
# These change nothing about what a command does.
REMARK_KEYS = {"description", "timeout", "timeout_ms"}
EDIT_KEYS = {"content", "old_string", "new_string", "oldString", "newString", "diff"}


def shell_command(call: ToolCall) -> str:
    """Another tool's `command` argument must not pass for a shell command."""
    if call.kind != "execute" or not isinstance(call.arguments, dict):
        return ""
    command = next((call.arguments[key] for key in COMMAND_KEYS if key in call.arguments), None)
    if isinstance(command, str):
        return command
    if not (isinstance(command, list) and all(isinstance(word, str) for word in command)):
        return ""
    if len(command) == 3 and command[1] in ("-c", "-lc"):
        folder, shell = os.path.split(command[0])
        if shell in SHELLS and folder in SYSTEM_FOLDERS:
            return str(command[2])
    return shlex.join(command)


def other_arguments(call: ToolCall, worktree: Path) -> str:
    """The arguments that the command and the diffs do not show."""
    if not isinstance(call.arguments, dict):
        return as_text(call.arguments) or call.remark
    rest = {key: value for key, value in call.arguments.items() if value not in (None, False)}
    if shell_command(call):
        del rest[next(key for key in COMMAND_KEYS if key in rest)]
        shown = REMARK_KEYS | {
            key for key in FOLDER_KEYS if real_path(worktree, str(rest.get(key, ""))) == "."
        }
    elif call.diffs:
        paths = {diff.path for diff in call.diffs}
        shown = EDIT_KEYS | {
            key for key in PATH_KEYS if real_path(worktree, str(rest.get(key, ""))) in paths
        }
    else:
        return as_text(call.arguments)
    return as_text({key: value for key, value in rest.items() if key not in shown})


def named_paths(arguments: Any) -> Iterator[str]:
    if isinstance(arguments, list):
        for item in arguments:
            yield from named_paths(item)
    elif isinstance(arguments, dict):
        for key, value in arguments.items():
            if key in PATH_KEYS | FOLDER_KEYS:
                values = value if isinstance(value, list) else [value]
                yield from (path for path in values if path and isinstance(path, str))
            yield from named_paths(value)


def describe(call: ToolCall, reporter: Reporter) -> wire.Operation:
    worktree, masker = reporter.worktree, reporter.masker
    named = [*call.paths, *(diff.path for diff in call.diffs), *named_paths(call.arguments)]
    paths = list(dict.fromkeys(real_path(worktree, path) for path in named))
    excerpt = Excerpt(masker)
    command = excerpt.text("Command", shell_command(call))
    if command and "." in paths:
        paths.remove(".")
    operation = wire.Operation(
        # Half a command could match a rule that the whole does not.
        command="" if excerpt.cut else command,
        title=masker.label(call.title or command or call.name or "Use a tool"),
        tool=masker.label(call.name),
        tool_kind=call.kind,
        input=excerpt.text("Input", other_arguments(call, worktree)),
        diffs=excerpt.diffs(call.diffs),
        paths=[masker.label(path) for path in paths[:MAX_PATHS]],
    )
    if len(paths) > MAX_PATHS:
        # The root stands for the rest, so that no rule about the worktree covers them unseen.
        operation.paths.append("/")
        excerpt.text("Paths", "\n".join(paths), limit=1)
    if excerpt.cut:
        operation.file = reporter.file("operation.txt", "content", excerpt.whole())
    return operation
