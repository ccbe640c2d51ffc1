import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import matching, shell
from approvals.models import Rule
from daemon.wire import Operation
from tests.programs import program


def rules(*lines):
    fields = ("effect", "subject", "pattern")
    return [Rule(**dict(zip(fields, line.split(" ", 2), strict=True))) for line in lines]


def run(command):
    return Operation(title="Run", tool="Bash", tool_kind="execute", command=command)


def touch(kind, *paths):
    return Operation(title="Touch", tool="Write", tool_kind=kind, paths=list(paths))


RULES = rules(
    "allow command git status",
    "allow command git diff *",
    "allow command echo *",
    "allow command npm run test:*",
    "allow command > *.log",
    "allow command git push *",
    "ask command git push --force *",
    "deny command rm *",
)


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("git status", "allow"),
        ("  git   'status' ", "allow"),
        ("git status --short", "ask"),
        ("git statusx", "ask"),
        ("git diff", "allow"),
        ("git diff HEAD~1 -- 'a b'", "allow"),
        ("npm run test:unit", "allow"),
        ("npm run test:unit --update", "ask"),
        ("git push origin main", "allow"),
        ("git push --force origin main", "ask"),
        ("echo 'a; curl x'", "allow"),
        ('echo "$HOME" \\\n more', "allow"),
        ("PAGER=evil git diff", "ask"),
        ("", "ask"),
    ],
)
def test_a_rule_covers_the_words_that_it_names(command, effect):
    assert matching.judge(run(command), RULES).effect == effect


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("git status && git diff | echo; echo a\necho b", "allow"),
        ("git status && curl x", "ask"),
        ("git status & curl x", "ask"),
        ("git status\ncurl x", "ask"),
        ("(git status; curl x)", "ask"),
        ("echo $(git status)", "allow"),
        ("echo $(curl x)", "ask"),
        ('echo "$(curl x)"', "ask"),
        ("echo `curl x`", "ask"),
        ("echo '$(curl x)'", "allow"),
        ("git diff <(curl x)", "ask"),
        ("echo ${a:=$(curl x)}", "ask"),
        ("echo $((a[$(curl x)]))", "ask"),
        ("echo a > out.log 2>&1", "allow"),
        ("echo a 2>/dev/null", "allow"),
        ("echo a > ~/.bashrc", "ask"),
        ("echo a >> out.log", "ask"),
        ("echo a < /etc/passwd", "ask"),
        ("echo a > $(curl x).log", "ask"),
        ("echo <<E\n$(curl x)\nE", "ask"),
        ("echo a #'\ncurl x\n#'", "ask"),
        ("echo () (echo | echo)", "ask"),
        ("echo 'unclosed", "ask"),
        ("echo " + "$(echo " * 4000, "ask"),
    ],
)
def test_a_compound_command_matches_only_if_every_part_does(command, effect):
    assert matching.judge(run(command), RULES).effect == effect


@pytest.mark.parametrize(
    ("inner", "effect"),
    [
        ("'EOF'\nIt's `done`; $HOME\n\nBy: A <a@example.com>\nEOF\n", "allow"),
        ("'EOF'\nMend total()\nEOF\n  ", "allow"),
        ("EOF\n$(curl x)\nEOF\n", "ask"),
        ("'EOF'\na\nEOF\ncurl x\nEOF\n", "ask"),
        ("'EOF'\na) $(curl x)\nEOF\n", "ask"),
        ("'EOF'\nnever ended\n", "ask"),
    ],
)
def test_a_quoted_here_document_that_only_spells_an_argument_is_text(inner, effect):
    allowed = [*RULES, *rules("allow command cat")]
    assert matching.judge(run(f'echo "$(cat <<{inner})"'), allowed).effect == effect


@pytest.mark.parametrize(
    "command",
    [
        "rm -r x",
        "git status; rm x",
        "echo $(rm x)",
        "sudo -u root rm x",
        "A=1 /bin/rm x",
        "\\rm x",
        "bash -lc 'echo a && rm x'",
        "for f in *; do rm $f; done",
        "find . -exec rm {} +",
    ],
)
def test_one_denied_part_denies_the_whole(command):
    assert matching.judge(run(command), [*RULES, *rules("allow command *")]).effect == "deny"


PIECES = ["good", "bad", " ", " ", ";", "&&", "|", "\n", "'", '"', "\\", "$(", "(", ")", "`", "$"]
PIECES += ["#", "{", "}", "<", "=", "x", "\\\n"]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_real_shell_runs_nothing_that_the_rules_did_not_allow(tail):
    command = f"good {tail}"
    if matching.judge(run(command), rules("allow command good *")).effect == "allow":
        script = "good() { :; }; bad() { echo RAN >&3; }; exec 3>&1 >/dev/null\n" + command
        done = subprocess.run(
            [program("bash"), "-c", script], env={"PATH": ""}, capture_output=True, input=b""
        )
        assert b"RAN" not in done.stdout


@given(st.text(st.sampled_from("ab $'\"\\`()<>;&|*#{}\n"), max_size=30))
def test_any_text_can_be_read(text):
    assert all(shell.parse(text).parts)


@pytest.mark.parametrize(
    ("operation", "effect"),
    [
        (touch("read", "src/a.py"), "allow"),
        (touch("search", "."), "allow"),
        (touch("edit", "src/a.py", "README.md"), "allow"),
        (touch("edit", "src/a.py", "/etc/hosts"), "ask"),
        (touch("read", "../other"), "ask"),
        (touch("edit"), "ask"),
        (touch("edit", ".git/hooks/pre-commit"), "ask"),
        (touch("edit", "sub/.Claude/settings.json"), "ask"),
        (touch("fetch", "src/a.py"), "ask"),
    ],
)
def test_by_default_reading_and_editing_inside_the_worktree_are_allowed(operation, effect):
    assert matching.judge(operation, []).effect == effect


@pytest.mark.parametrize(
    ("rule", "operation", "effect"),
    [
        ("ask edit *", touch("edit", "a.py"), "ask"),
        ("deny read *.env", touch("read", "config/prod.env"), "deny"),
        ("deny read *.env", touch("edit", "a.py"), "allow"),
        ("allow read *", touch("read", "/etc/passwd"), "ask"),
        ("allow read /usr/share/*", touch("read", "/usr/share/dict"), "allow"),
        ("allow read /usr/share/*", touch("read", "/usr/share/../../etc/passwd"), "ask"),
        ("allow tool Write", touch("edit", "/tmp/a"), "allow"),
        ("allow tool Bash", run("curl x"), "ask"),
        ("allow command ls", run("ls").model_copy(update={"paths": ["src"]}), "allow"),
        ("allow command ls", run("ls").model_copy(update={"paths": ["/root"]}), "ask"),
        ("deny tool Bash", run("ls"), "deny"),
        ("allow tool mcp__docs__*", Operation(title="t", tool="mcp__docs__find"), "allow"),
        ("allow command *", run("cat <<E\nx\nE"), "allow"),
    ],
)
def test_rules_override_the_default(rule, operation, effect):
    assert matching.judge(operation, rules(rule)).effect == effect


@pytest.mark.parametrize(
    ("command", "patterns"),
    [
        ("make test", ["make test"]),
        ("git status && make 'a b' > out.txt", ["> out.txt", "make 'a b'"]),
        ("ls '*'", ["ls '*'"]),
        ("ls *", []),
        ("ls $HOME", []),
        ("ls $(pwd)", []),
        ("git push --force x", []),
        ("cat <<E\nx\nE", []),
    ],
)
def test_always_allow_offers_no_more_than_is_on_the_card(command, patterns):
    assert [rule.pattern for rule in matching.suggest(run(command), RULES)] == patterns


def test_a_command_that_cannot_be_seen_does_not_slip_past_a_deny_rule():
    both = rules("allow command *", "deny command rm *")
    assert matching.judge(run(""), both).effect == "ask"
    assert (
        matching.judge(Operation(title="rm -r build", tool_kind="execute"), both).effect == "deny"
    )
