"""From an operation and an agent's rules to allow, ask or deny. Pure functions."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from approvals import shell
from approvals.models import Rule
from daemon.wire import Operation

ALLOW, ASK, DENY = Rule.Effect.ALLOW, Rule.Effect.ASK, Rule.Effect.DENY
COMMAND, READ, EDIT, TOOL, *_ = Rule.Subject
# No rule has this subject: each tool of an MCP server is set on the agent's Tools tab.
MCP = "mcp"
# Nor this one: what a run of a plan asks is always put to a person.
PLAN = "plan"
GATEWAY_SUBJECTS = {*Rule.Subject.values, MCP, PLAN} - {COMMAND, READ, EDIT, TOOL}
PATH_SUBJECTS = {"read": READ, "search": READ, "edit": EDIT, "delete": EDIT, "move": EDIT}
# Editing these could make Git or a runtime run something that nobody was asked about.
GUARDED = {".git", ".claude", ".codex", ".gemini", ".opencode", ".mcp.json"}
GUARDED |= {"opencode.json", "opencode.jsonc"}
# Words after which the real command may still come.
WRAPPERS = {"sudo", "doas", "env", "command", "builtin", "exec", "nohup", "time", "timeout", "nice"}
WRAPPERS |= {"xargs", "find", "if", "then", "elif", "else", "while", "until", "do", "!", "{"}
INTERPRETERS = {"sh", "bash", "zsh", "dash", "eval"}
MAX_SUGGESTIONS = 5


@dataclass(frozen=True)
class Verdict:
    effect: str
    why: str = ""  # Empty when no rule has a say.


def judge(operation: Operation, rules: Sequence[Rule]) -> Verdict:
    """Deny beats ask, and ask beats allow. One part can forbid; only all parts can allow."""
    for effect in (DENY, ASK):
        for rule in rules:
            if rule.effect == effect and touches(rule, operation):
                return Verdict(effect, f"the rule “{rule}”")
    allowing = [rule for rule in rules if rule.effect == ALLOW]
    subject, targets = subject_and_targets(operation)
    is_unseen = subject == COMMAND and not operation.command
    if is_unseen and any(rule.subject == COMMAND and rule.effect != ALLOW for rule in rules):
        return Verdict(ASK)  # It may be just what one of them is there to stop.
    reasons = [why_allowed(subject, target, allowing, operation) for target in targets]
    if reasons and all(reasons):
        return Verdict(ALLOW, " and ".join(dict.fromkeys(reasons)))
    return Verdict(ASK)


def tool_name(operation: Operation) -> str:
    return operation.tool or operation.title


def subject_and_targets(operation: Operation) -> tuple[str, list[shell.Part]]:
    """What must each be allowed. An empty part is one that we cannot see into."""
    if operation.tool_kind in GATEWAY_SUBJECTS:
        return operation.tool_kind, [(operation.tool,)]
    if operation.command or operation.tool_kind == "execute":
        command = shell.parse(operation.command)
        # In another folder the same words do something else.
        is_plain = command.understood and command.parts and all(map(is_inside, operation.paths))
        return COMMAND, command.parts if is_plain else [()]
    if operation.tool_kind in PATH_SUBJECTS and operation.paths:
        return PATH_SUBJECTS[operation.tool_kind], [(path,) for path in operation.paths]
    return TOOL, [(tool_name(operation),)]


def why_allowed(subject: str, target: shell.Part, rules: list[Rule], operation: Operation) -> str:
    for rule in rules:
        # Leave to use a shell tool is not leave to run anything with it.
        names_tool = (
            rule.subject == TOOL and subject in (READ, EDIT) and rule.pattern == operation.tool
        )
        if names_tool or (rule.subject == subject and allows(rule, target)):
            return f"the rule “{rule}”"
    if subject in (READ, EDIT) and is_inside(target[0]):
        is_guarded = GUARDED.intersection(PurePosixPath(target[0].lower()).parts)
        if subject == READ or not is_guarded:
            return "the default for files in the worktree"
    return ""


def is_inside(path: str) -> bool:
    return not path.startswith(("/", "~")) and ".." not in PurePosixPath(path).parts


def allows(rule: Rule, target: shell.Part) -> bool:
    if rule.subject == COMMAND:
        return words_match(pattern_words(rule.pattern), target)
    if rule.subject not in (READ, EDIT):
        return wildcard_match(rule.pattern, target[0])
    # A relative pattern never reaches out of the worktree, nor an absolute one into it.
    is_plain = ".." not in PurePosixPath(target[0]).parts
    same_side = is_inside(rule.pattern) == is_inside(target[0])
    return is_plain and same_side and wildcard_match(rule.pattern, target[0])


def touches(rule: Rule, operation: Operation) -> bool:
    if rule.subject == TOOL and operation.tool_kind not in GATEWAY_SUBJECTS:
        return wildcard_match(rule.pattern, tool_name(operation))
    subject, targets = subject_and_targets(operation)
    if rule.subject != subject:
        return False
    if subject != COMMAND:
        return any(wildcard_match(rule.pattern, path) for (path,) in targets)
    pattern = pattern_words(rule.pattern)
    return any(
        words_match(pattern, part)
        for part in [(), *disguises(operation.command or operation.title)]
    )


def disguises(command: str, depth: int = 0) -> Iterator[shell.Part]:
    """Every part, also as seen through `sudo`, `VAR=x`, a full path or `sh -c`."""
    for part in shell.parse(command).parts:
        is_wrapped = "=" in part[0] or PurePosixPath(part[0]).name in WRAPPERS
        for start in range(min(len(part), 50) if is_wrapped else 1):
            program, arguments = PurePosixPath(part[start]).name, part[start + 1 :]
            yield part[start:]
            yield (program, *arguments)
            if program in INTERPRETERS and depth < 2:
                script = " ".join(word for word in arguments if not word.startswith("-"))
                yield from disguises(script.translate(shell.UNQUOTED), depth + 1)
                break


def pattern_words(pattern: str) -> shell.Part | None:
    """None unless the pattern is one simple command or one redirection."""
    command = shell.parse(pattern)
    return command.parts[0] if command.understood and len(command.parts) == 1 else None


def words_match(pattern: shell.Part | None, words: shell.Part) -> bool:
    """A last word of * stands for any further words, or none."""
    if pattern is None:
        return False
    if pattern[-1] == "*":
        pattern = pattern[:-1]
        words = words[: len(pattern)]
    return len(pattern) == len(words) and all(map(wildcard_match, pattern, words))


def wildcard_match(pattern: str, text: str) -> bool:
    """Only * is special. No backtracking, since an agent chooses the text."""
    first, *rest = pattern.split("*")
    if not rest:
        return text == first
    at = len(first)
    for piece in rest[:-1]:
        if (found := text.find(piece, at)) < 0:
            return False
        at = found + len(piece)
    return text.startswith(first) and text.endswith(rest[-1]) and len(text) - len(rest[-1]) >= at


def suggest(operation: Operation, rules: Sequence[Rule]) -> list[Rule]:
    """The narrowest rules that would allow this from now on; none if no short ones would."""
    subject, targets = subject_and_targets(operation)
    allowing = [rule for rule in rules if rule.effect == ALLOW]
    needed = [t for t in dict.fromkeys(targets) if not why_allowed(subject, t, allowing, operation)]
    if subject == PLAN or len(needed) > MAX_SUGGESTIONS or not all(needed):
        return []
    # In a rule these would stand for more than what is on the card.
    if any(re.search(r"[*$\n]", word) for target in needed for word in target):
        return []
    patterns = [spell(target) if subject == COMMAND else target[0] for target in needed]
    new = [Rule(effect=ALLOW, subject=subject, pattern=pattern) for pattern in patterns]
    is_readable = all(len(p) <= 500 and p.isprintable() and p == p.strip() for p in patterns)
    return new if is_readable and judge(operation, [*rules, *new]).effect == ALLOW else []


def spell(part: shell.Part) -> str:
    words = [word.translate(shell.UNQUOTED) for word in part]
    if shell.REDIRECTION.fullmatch(words[0]):
        return f"{words[0]} {shlex.join(words[1:])}"
    return shlex.join(words)
