"""As much of Markdown as a plan needs, line by line and in linear time."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from core.decoding import damaged_line, encoding_of, up_to_damage, with_lf
from plans.engine.errors import ParseError
from plans.engine.models import Line, Where

SECTIONS = {
    spelling: name
    for name, spellings in {
        "goal": "goal, goals, objective",
        "scope": "scope",
        "features": "features",
        "order": "execution order, order of execution, phases",
        "criteria": "acceptance criteria, acceptance criterion, acceptance, acceptance gate, "
        "acceptance gates, definition of done",
        "stories": "stories, user stories",
        "notes": "notes",
        "context": "context, background",
        "dependencies": "dependencies, dependency, dependancies, depends on, blocked by, "
        "prerequisites",
        "tasks": "tasks",
        "targets": "target files, target file, targets, files",
        "changes": "changes",
        "verification": "verification, verifications, verify, verification steps",
    }.items()
    for spelling in spellings.split(", ")
}
FENCE = re.compile(r"[ \t>]*+(?:[-*+] +)?(`{3,}+(?=[^`]*+$)|~{3,}+)[ \t]*+(\S*+)")
HEADING = re.compile(r" {0,3}(#{1,6}+)(?:[ \t]++|(?=[^\W\d]))(.+)")
UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})$")
LABEL = re.compile(r"(?:\*\*|__)?([A-Za-z ]{4,24}+)(?::\*\*|:__|\*\*:?|__:?|:)[ \t]*+(.*)")
BULLET = re.compile(r"[ \t]*+(?:[-*+•–]|\d{1,4}[.)])(?:[ \t]++|$|(?=\[))|[ \t]*+(?=\[[ xX]\] )")  # noqa: RUF001
BOX = re.compile(r"\[([ xX]?)\](?![(\[])[ \t]*+")
RULE = re.compile(r"[-*_=|: \t]++$")
CODE = re.compile(r"(?<!`)(`{1,3}+)(?!`)((?>(?:[^`]++|(?!\1(?!`))`++)+))\1")
LINK = re.compile(r"\[([^\[\]]*+)\]\([ \t]*+(?:<([^<>]*+)>|([^\s()]*+))[^()]*+\)")
COMMENT_OR_CODE = re.compile(r"(`[^`]*+`)|<!--(?:.*?-->|(.*))")
# Spaces that look like a space, and characters that look like nothing or that steer a terminal.
ODD_SPACES = re.compile("[\xa0\u2000-\u200a\u2028\u2029\u202f\u3000]")
UNSEEN = re.compile(
    "[\x01-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069"
    "\ud800-\udfff\ufeff]"
)


class Item(NamedTuple):
    """A bullet, a table's row, a paragraph or a code block, with the lines that continue it."""

    number: int
    text: str
    kind: str  # "bullet", "row", "paragraph" or "code".
    ticked: bool = False
    language: str = ""
    indent: int = 0


def decode(file: str, content: bytes | str) -> str:
    """With `\\n` between its lines."""
    if isinstance(content, bytes):
        content = up_to_damage(content, encoding_of(content))
    text = with_lf(content)
    if line := damaged_line(text):
        raise ParseError(Where(file, line), "These bytes are not text. Save the file as UTF-8.")
    return UNSEEN.sub("", text if text.isascii() else ODD_SPACES.sub(" ", text))


@lru_cache(maxsize=256)
def section_named(title: str) -> str:
    """Whatever its letter case, emphasis, numbering, colon or remark in brackets."""
    words = re.findall(r"[a-z]+", re.split(r"[(—]| - ", title[:80].lower())[0])
    return SECTIONS.get(" ".join(words), "")


def read_lines(file: str, text: str) -> tuple[str, list[Line], dict[str, int]]:
    """A file's title, its lines, and the line at which each known section starts."""
    title, section, depth = "", "", 0
    lines: list[Line] = []
    sections: dict[str, int] = {}
    for line in _scan(file, text):
        number, words, _, fence, level = line
        if level:
            name = section_named(words)
            # A feature may well be called "Notes" or "Tasks".
            if not (title or sections) and (not name or (level == 1 and "\n##" in text)):
                title = words
                continue
            if name and not (section and level > depth and name in sections):
                section, depth = name, level
                sections.setdefault(name, number)
                continue
            if level <= depth:
                section = ""
        elif fence is None and (label := LABEL.match(words)) and (name := section_named(label[1])):
            # `**Dependencies:** F01` stands for a heading, but only with its own line.
            if label[2] and name == "dependencies" and section in ("", "context"):
                sections.setdefault(name, number)
                lines.append(Line(number, label[2], name, None))
                continue
            if not label[2] and name not in sections and (words[0] in "*_" or depth in (0, 7)):
                section, depth = name, 7
                sections[name] = number
                continue
        lines.append(Line(number, words, section, fence, level))
    return title, lines, sections


def _scan(file: str, text: str) -> Iterator[Line]:
    rows = text.split("\n")
    opener, language, opened_at, in_comment = "", "", 0, False
    start = _after_front_matter(rows)
    for number, row in enumerate(rows[start:], start + 1):
        row = row.rstrip()
        if not row and not opener:
            continue
        fence = FENCE.match(row) if "```" in row or "~~~" in row else None
        if opener:
            if fence and fence[1].startswith(opener) and not fence[2]:
                opener = ""
            else:
                yield Line(number, row, "", language)
            continue
        if in_comment:
            _, closed, row = row.partition("-->")
            in_comment = not closed
        elif fence:
            opener, language, opened_at = fence[1], fence[2].lower(), number
            continue
        if "<!--" in row:
            in_comment = any(m[2] is not None for m in COMMENT_OR_CODE.finditer(row))
            row, opened_at = COMMENT_OR_CODE.sub(r"\1", row).rstrip(), number
        if row.startswith("<<<<<<< "):
            raise ParseError(Where(file, number), "A merge conflict is left here. Resolve it.")
        if heading := HEADING.match(row):
            yield Line(number, heading[2].rstrip("# ") or "#", "", None, len(heading[1]))
        elif RULE.match(row) or not row:
            continue
        elif number < len(rows) and (under := UNDERLINE.match(rows[number].rstrip())):
            # Under anything but a section's name, dashes are meant as a rule.
            is_section = section_named(row) and not BULLET.match(row)
            level = 1 if "=" in under[1] else 2 if is_section else 0
            yield Line(number, row, "", None, level)
        else:
            yield Line(number, row, "", None)
    if opener or in_comment:
        what = f"code block is never closed with {opener}" if opener else "comment is never closed"
        raise ParseError(Where(file, opened_at), f"This {what}, so it hides the rest of the file.")


def _after_front_matter(rows: list[str]) -> int:
    if rows[0].rstrip() == "---" and len(rows) > 1 and re.match(r"[\w-]+:", rows[1]):
        return next((n for n, row in enumerate(rows[1:], 2) if row.rstrip() == "---"), 0)
    return 0


def items(lines: Iterable[Line]) -> list[Item]:
    found: list[tuple[Item, list[str]]] = []
    last = -1
    for number, text, _, fence, heading in lines:
        before = found[-1][0].kind if found else ""
        follows, last = number == last + 1, -1 if heading else number
        indent = len(text) - len(text.lstrip())
        if heading:
            continue
        if fence is not None:
            if before == "code" and found[-1][0].language == fence:
                found[-1][1].append(text)
            else:
                found.append((Item(number, "", "code", language=fence), [text]))
        elif bullet := BULLET.match(text):
            box = BOX.match(text, bullet.end())
            item = Item(number, "", "bullet", bool(box and box[1].strip()), indent=indent)
            found.append((item, [text[(box or bullet).end() :]]))
        elif text[indent] == "|":
            found.append((Item(number, "", "row"), [text.strip()]))
        elif follows and before in ("bullet", "paragraph"):
            found[-1][1].append(text.strip())
        else:
            found.append((Item(number, "", "paragraph"), [text.strip()]))
    return [Item(item[0], "\n".join(rows), *item[2:]) for item, rows in found]


def plain(text: str, limit: int = 200) -> str:
    """On one line, without links and emphasis."""
    words = " ".join(LINK.sub(r"\1", text[: limit * 8]).replace("**", "").split())
    return words if len(words) <= limit else words[: limit - 1].rstrip() + "…"


def code(text: str) -> str:
    """As a code span that nothing in it can end."""
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " if len(ticks) > 1 else ""
    return ticks + space + text.replace("\n", " ⏎ ") + space + ticks


def table(head: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    titles = list(head)
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", "\\|").replace("\n", " ") for cell in row) + " |"
        for row in (titles, ["---"] * len(titles), *rows)
    )
