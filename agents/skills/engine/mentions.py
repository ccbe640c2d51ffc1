"""The paths that a file mentions, and how sure we can be that each is meant to be in the library.

A skill also speaks of files in the user's project, files to be made, and made-up ones. So any
path that exists is followed, but few that do not are reported.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from agents.skills.engine import markdown

Kind = Literal["link", "script", "file"]

SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1")
SHELLS = frozenset({"", "bash", "sh", "shell", "zsh", "console", "powershell", "text"})
# Ways to say "this skill's folder" and "this script's folder".
OWN_FOLDER = re.compile(
    r"""(?:\$\{?\w{0,20}(?:SKILL|SCRIPT)_?(?:DIR|ROOT|PATH)\}?|\{baseDir\}
    |[<{](?:path[-_]to[-_])?skill(?:[-_](?:dir|root|path))?[>}]
    |\$\(dirname\ "?\$(?:0|\{BASH_SOURCE\[0\]\})"?\))"?/""",
    re.VERBOSE | re.IGNORECASE,
)
MARK = "\0"  # Stands for any of those.
WORD = re.compile(r"[\w\0./${}<>*~@:%+-]++")
# Chinese and Japanese prose touches a path without a space.
ASCII_WORD = re.compile(WORD.pattern, re.ASCII)
PLACEHOLDER = re.compile(
    r"[${}<>*~@:%\[\]|\\]|\.\.\.|…|path/to|^/"
    r"|(?:^|[/_-])(?:foo|bar|baz|x{3,}|your|my|example|filename|name|url|link)(?:[/_.-]|$)",
    re.IGNORECASE,
)
# What follows one of these is an illustration; a line with one of the next may be so anywhere.
ILLUSTRATION = re.compile(
    r"\b(?:examples?|e\.g|for instance|such as|imagine|suppose)\b|例如|比如|示例", re.IGNORECASE
)
DOUBT = re.compile(
    r"\b(?:would|could|might|if (?:it exists|present|there is)|(?:project|repo|repository)'s)\b",
    re.IGNORECASE,
)
LIST_ITEM = re.compile(r"\s*+(?:[-*+|]|\d++[.)])\s")
MAKING = re.compile(
    r"(?:\b(?:creates?|writes?|saves?|generates?|adds?|touch|called|named)"
    r"(?>(?: (?:a|an|the|it|this|new|file|script|helper|to|as|in|at))*)|>)[\s:`*\"']*+$",
    re.IGNORECASE,
)
IMPORT = re.compile(r"[ \t]*+(?:from|import)[ \t]++([\w.]++)")
MODULE_RUN = re.compile(r"python3? -m (scripts(?>(?:\.\w++)+))")
MAX_PATH_CHARS = 300


class Mention(NamedTuple):
    path: str
    line: int
    expected: Kind | None = None  # None if it may well be missing.


def in_file(path: str, text: str) -> Iterator[Mention]:
    return in_markdown(text) if path.lower().endswith(".md") else in_code(text)


def words(line: str) -> Iterator[tuple[str, str, bool]]:
    """What may be a path, what stands just before it, and whether it is given as an example."""
    if "." not in line and "/" not in line:
        return
    line = OWN_FOLDER.sub(MARK, line)
    example = ILLUSTRATION.search(line)
    for pattern in (WORD,) if line.isascii() else (WORD, ASCII_WORD):
        for found in pattern.finditer(line):
            word, start = found[0].strip("*").lstrip("@").rstrip(".:"), found.start()
            if ("." in word or "/" in word) and len(word) <= MAX_PATH_CHARS:
                is_example = example is not None and example.start() < start
                yield word, line[max(0, start - 50) : start], is_example


def with_context(text: str) -> Iterator[tuple[markdown.Line, bool]]:
    """Each line, and whether a heading or an earlier line has made an example of it."""
    in_section = in_list = in_sentence = False
    for line in markdown.lines(text):
        if title := markdown.heading(line):
            in_section, in_list, in_sentence = bool(ILLUSTRATION.search(title[1])), False, False
        if line.fence is not None:
            yield line, in_section or in_list or line.fence not in SHELLS
            continue
        prose = line.text.strip("* \t")
        if LIST_ITEM.match(line.text) or not prose:
            in_sentence = False
        elif not line.text[0].isspace():
            in_list = False
        yield line, in_section or in_list or in_sentence
        in_sentence |= bool(ILLUSTRATION.search(prose))
        in_list |= in_sentence and prose.endswith((":", "\uff1a"))
        in_sentence &= not prose.endswith((".", "。")) or prose.endswith("e.g.")


def in_markdown(text: str) -> Iterator[Mention]:
    for line, illustrates in with_context(text):
        linked = set()
        for target in markdown.links(line):
            path = unquote(re.split("[#?]", target[:MAX_PATH_CHARS])[0])
            linked.add(target.partition("#")[0])
            is_file = ("." in path or "/" in path) and not path.startswith("www.")
            yield Mention(path, line.number, "link" if is_file and is_real(path) else None)
        in_earnest = not illustrates and not DOUBT.search(line.text)
        for word, before, is_example in words(line.text):
            if word not in linked:
                kind = kind_of(word, line.fence is not None)
                meant = kind and in_earnest and not is_example and not MAKING.search(before)
                yield Mention(word.lstrip(MARK), line.number, kind if meant else None)
        for module in MODULE_RUN.findall(line.text[:2000]):
            yield Mention(module.replace(".", "/"), line.number, "script" if in_earnest else None)


def is_real(path: str) -> bool:
    return not PLACEHOLDER.search(path) and MARK not in path


def kind_of(word: str, in_block: bool) -> Kind | None:
    """Only the places where skills keep their own files count."""
    path = word.lstrip(MARK).removeprefix("./")
    if not is_real(path) or not re.search(r"[^/.]\.[A-Za-z]\w{0,4}$", path, re.ASCII):
        return None
    is_script = path.endswith(SCRIPT_ENDINGS)
    if word.startswith(MARK) or path.startswith(("scripts/", "references/", "reference/")):
        return "script" if is_script else "file"
    if path.startswith("../") and is_script:
        return "script"
    return "file" if path.startswith("../") and path.endswith(".md") and not in_block else None


def in_code(text: str) -> Iterator[Mention]:
    for number, line in enumerate(text.split("\n"), 1):
        if imported := IMPORT.match(line[:MAX_PATH_CHARS]):
            module = imported[1].lstrip(".")
            up = "../" * (len(imported[1]) - len(module) - 1)
            yield Mention(f"./{up}{module.replace('.', '/')}", number)
        for word, _, _ in words(line):
            is_own = word.startswith(MARK) and not line.lstrip().startswith(("#", "//"))
            is_script = is_own and kind_of(word, True) == "script"
            # After a variable that we cannot read, a way up is still likely to start here.
            path = re.sub(r"^[^/]*+/(?=\.\./)", "", word) if word[0] in "$/" else word
            yield Mention(path.lstrip(MARK), number, "script" if is_script else None)
