"""What a read-only session is answered. Nobody is asked, and no allow rule counts."""

from collections.abc import Sequence

from approvals import matching, shell
from approvals.models import Rule
from daemon.wire import Operation

PROGRAMS = {"cat", "grep", "head", "ls", "pwd", "rg", "tail", "wc"}
GIT_COMMANDS = {"blame", "diff", "log", "ls-files", "ls-tree", "rev-parse", "show", "status"}
# With these, one of the above writes a file or starts another program.
ACTING_OPTIONS = ("--out", "--ext", "--pre=", "--hostname-bin")
DENIED = matching.Verdict(matching.DENY, "the rule that a read-only session only looks")


def judge(operation: Operation, rules: Sequence[Rule]) -> matching.Verdict:
    subject, targets = matching.subject_and_targets(operation)
    if subject == matching.READ:
        looks = all(matching.is_inside(path) for (path,) in targets)
    else:
        looks = subject == matching.COMMAND and all(map(only_looks, targets))
    narrowing = (rule for rule in rules if rule.effect != matching.ALLOW)
    if not looks or any(matching.touches(rule, operation) for rule in narrowing):
        return DENIED
    return matching.Verdict(matching.ALLOW, "the default for looking at the worktree")


def only_looks(part: shell.Part) -> bool:
    for word in part:
        could_expand = "$" in word or ("{" in word and word.startswith(("-", "{")))
        if could_expand or f"{word}=".startswith(ACTING_OPTIONS):
            return False
    match [word for word in part if word != "--no-pager"]:
        case ["git", command, *_]:
            return command in GIT_COMMANDS
        case [program, *_]:
            return program in PROGRAMS
    return False
