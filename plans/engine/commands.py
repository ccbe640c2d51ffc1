"""Telling a command from a name or a path, when all three are written in backticks."""

import re
import textwrap

from plans.engine.markdown import CODE, Item, items
from plans.engine.models import Check, Command, Document, Line, Where

# Written alone, these mean "run it". Most programs' names alone are only names.
RUNNERS = frozenset(
    """make pytest tox nox mypy pyright flake8 jest vitest mocha tsc rspec rake phpunit ctest
    rubocop""".split()  # noqa: SIM905
)
PROGRAMS = RUNNERS | frozenset(
    """[ [[ actionlint agentconsole ansible-playbook awk bash bats bazel biome black buf bun
    bundle bunx cargo cat cd clang cmake cmp composer coverage curl dart deno diff docker
    docker-compose dotnet echo egrep elixir env eslint exit false find flutter g++ gcc gh git go
    gofmt golangci-lint gradle grep hatch head helm java javac jq just kubectl ls markdownlint mix
    mkdir mkdocs mvn ninja node npm npx pdm perl php pip pip3 pipenv playwright pnpm poetry
    pre-commit prettier printf psql pylint python rg ruby ruff rustc sbt sed sh shellcheck sleep
    sqlite3 stat swift tail terraform test timeout touch true uv uvx wc wget xcodebuild xmllint
    yamllint yarn yq zig zsh""".split()  # noqa: SIM905
)
VERDICTS = ("true", "false")
KEYWORDS = ("import", "from", "def", "class", "select", "return", "const", "await", "new", "assert")
SHELLS = ("sh", "bash", "shell", "zsh", "console", "shell-session")
# An atomic group, since Python 3.11.2 (Debian 12) wrongly matches a group with `*+` or `++`.
PREFIX = re.compile(r"(?>(?:[!(] *+|[A-Za-z_]\w*+=(?:\"[^\"]*+\"|'[^']*+'|\S*+) ++)*)")
PROGRAM = re.compile(r"(?:/?(?>(?:[\w.-]++/)+))?[a-z][\w+-]*+$|\"?\$\{?\w++\}?\"?$")
SCRIPT = re.compile(r"(?:\.{1,2}/|/?(?:[\w.-]++/)*?bin/|scripts/)[\w./-]++$|[\w./-]+\.sh$")
DOCUMENT = re.compile(r"/$|\.(?!sh$|bash$|py$|[cm]?js$|rb$|pl$)[a-z]\w*$")
PLACEHOLDER = re.compile(r"(?<![<\w])<[A-Za-z][\w -]*+(?<! )>|…|(?:^| )\.\.\.(?: |$)")
QUOTED = re.compile(r"'[^']*+'|\"[^\"]*+\"")
SHELL_SYNTAX = re.compile(r" (?:--?[A-Za-z]|&& |\|\| )")
SAYS_RUN = re.compile(r"\b(?:run|running|execute|command|verify with):? *$", re.I)
SAYS_PASSES = re.compile(
    r"\W{0,4}(?:(?:still|should|must) )?(?:pass(?:es)?\b|succeeds?\b|exits?\b|is green|runs clean)",
    re.I,
)
# What a command prints, what a file holds, and what must not be done.
SAYS_OTHER = re.compile(
    r"\b(?:prints?|outputs?|shows?|says?|returns?|contains?|includes?|mentions?|documents?|lists?|"
    r"reads?|suggests?|is|equals?|to|named|called|without|instead of|no longer \w+|"
    r"(?:not|never|n't)(?: run| use| call| need)?):? *$",
    re.I,
)
EXITS = re.compile(
    r"\W{0,4}(?:(?:still|should|must|now) )?(?:"
    r"(?:exits?|(?:returns?|fails? with|gives?) (?:an? )?exit)(?: with)?(?: (?:exit )?"
    r"(?:code|status))? `?(?:(?P<code>\d{1,3})\b|(?P<nonzero>(?:a )?non-?zero))"
    r"|(?P<fails>fails?\b(?! before| until| first))"
    r"|(?P<silent>(?:prints?|returns?|finds?|outputs?|shows?) "
    r"(?:nothing|no (?:output|match|result|hit|line))|is empty))",
    re.I,
)
CONDITION = re.compile(r"[^.;`]{0,30}?\b(?:if|when|unless|without|once)\b", re.I)


def read_checks(document: Document, section: str) -> list[Check]:
    return checks_in(document, document.section(section))


def checks_in(document: Document, lines: list[Line]) -> list[Check]:
    found = (_check(document, item) for item in items(lines))
    return [check for check in found if check]


def _check(document: Document, item: Item) -> Check | None:
    where = Where(document.file, item.number)
    others: list[str] = []
    if item.kind == "code":
        texts = _in_block(item)
    else:
        texts, others = _in_sentence(item.text.replace("\n", " "), item.kind == "row")
    if not texts and (item.kind in ("code", "row") or item.text.endswith(":") or not item.text):
        return None
    commands = tuple(Command(text, where, document.id) for text in texts)
    return Check(" ".join(item.text.split()), where, item.ticked, commands, tuple(others))


def _in_block(item: Item) -> list[str]:
    script = textwrap.dedent(item.text).strip("\n")
    if item.language not in (*SHELLS, ""):
        return []
    if script.startswith("$ "):  # A transcript: the other lines are what was printed.
        return [row[2:] for row in script.replace("\\\n", "").split("\n") if row.startswith("$ ")]
    rows = [row for row in script.split("\n") if row and not row.lstrip().startswith("#")]
    if not rows or not (item.language or is_command(rows[0], "", "")):
        return []
    # One script, since a line may need the `cd` before it. Any line that fails, fails it.
    return [rows[0] if len(rows) == 1 else f"set -e\n{script}"]


def _in_sentence(sentence: str, in_table: bool) -> tuple[list[str], list[str]]:
    commands, others = [], []
    for span in CODE.finditer(sentence):
        text = span[2].strip().replace("\\|", "|") if in_table else span[2].strip()
        before = sentence[max(span.start() - 40, 0) : span.start()]
        after = sentence[span.end() : span.end() + 60]
        if is_command(text, before, after) and (run := _expecting(text.removeprefix("$ "), after)):
            commands.append(run)
        else:
            others.append(text)
    return commands, others


def is_command(text: str, before: str, after: str) -> bool:
    """`before` and `after` are the words round the backticks."""
    if text.startswith("$ "):
        return True
    prefix = PREFIX.match(text)
    first, _, rest = text[prefix.end() if prefix else 0 :].partition(" ")
    first = first.rstrip(";")
    if PLACEHOLDER.search(QUOTED.sub("", text)) or rest.startswith(("= ", "== ", "-> ", "→ ")):
        return False
    said = bool(SAYS_RUN.search(before) or SAYS_PASSES.match(after))
    if SAYS_OTHER.search(before) and not SAYS_PASSES.match(after):
        return False
    opens = not before.strip() or before.rstrip("* ").endswith(":")
    alone = opens and not after.strip(" .")
    if SCRIPT.match(first) and not DOCUMENT.search(first):
        return bool(rest) or said or alone
    if first in PROGRAMS or re.fullmatch(r"python[\d.]+", first):
        return bool(rest) or said or (first in RUNNERS and opens) or (alone and first in VERDICTS)
    if not PROGRAM.match(first) or first in KEYWORDS:
        return False
    if not rest:  # `test_login` passes, but is no program.
        return "_" not in first and bool(SAYS_RUN.search(before) or re.match(r" exits? ", after))
    return said or bool(SHELL_SYNTAX.search(text))


def _expecting(command: str, after: str) -> str:
    """So that exit 0 always means that the sentence is true."""
    expected = EXITS.match(after)
    if not expected or (expected["code"] and not int(expected["code"])):
        return command
    if CONDITION.match(after, expected.end()):  # Only a person can bring that about.
        return ""
    if expected["code"]:
        return f"( {command} ); test $? -eq {int(expected['code'])}"
    # 126 and 127 mean that the program could not be started, which proves nothing.
    if expected["silent"]:
        return f'out=$( {command} ); test $? -le 1 && test -z "$out"'
    return f"( {command} ); code=$?; test $code -ne 0 && test $code -lt 126"
