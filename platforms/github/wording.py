"""Markdown on its way to GitHub and from it. Code stays as it is, character for character."""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core import markdown
from platforms.contract import Card, Text

Where = Literal["code", "quote", "own"]

BREAK = "\u200b"
# GitHub looks for mentions after it has turned entities into characters.
AT = r"@|&(?:#0{0,8}64|#[xX]0{0,8}40|commat);"
ACTIVE = re.compile(
    rf"(?P<harmless>\\[\\<!]|<https?://[^\s<>@`&]{{1,2000}}>)|(?P<tag><)|(?P<image>!(?=\[))"
    rf"|(?P<address>https?://[\w.:-]{{1,200}}/[\w./%?=+~-]{{0,500}}@)|(?<![A-Za-z0-9])(?:{AT})"
)
MENTION = re.compile(r"(?<![\w/`@])@([A-Za-z0-9][\w-]{0,99})(\[bot\]|/[\w-]{1,100})?", re.ASCII)
MARK = re.compile(r"\A<!-- agentconsole:([\w-]*) -->")
MAX_TITLE_CHARS = 120


def located(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], Where]]:
    """The parser keeps no positions, so each match gets a tag, and we see where that ends up."""
    matches, tag = list(pattern.finditer(text)), f"t{secrets.token_hex(4)}"
    places: dict[int, Where] = {}
    if matches and text.count("[") <= markdown.MAX_BRACKETS:
        numbers, depth = iter(range(len(matches))), 0
        tagged = pattern.sub(lambda match: f"{match[0]}{tag}{next(numbers)}x", text)
        for block in markdown.parser().parse(tagged):
            depth += block.nesting if block.tag == "blockquote" else 0
            for token in block.children or [block]:
                where: Where = "code" if token.tag == "code" else "quote" if depth else "own"
                places |= {int(n): where for n in re.findall(rf"{tag}(\d+)x", token.content)}
    return ((match, places.get(number, "own")) for number, match in enumerate(matches))


def spliced(text: str, changes: list[tuple[int, int, str]]) -> str:
    pieces, position = [], 0
    for start, end, new in changes:
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def active_lines(text: str) -> set[str]:
    """Those with a mention, an image or a tag that is in force, and that hide nothing."""
    found = (line_of(match) for match, where in located(ACTIVE, text) if where != "code")
    return {line for line in found if "<!--" not in line}


def line_of(match: re.Match[str]) -> str:
    text, at = match.string, match.start()
    end = text.find("\n", at)
    return text[text.rfind("\n", 0, at) + 1 : end if end >= 0 else None].rstrip()


def defused(text: str, *, before: str = "") -> str:
    """It pings nobody, hides nothing in HTML, and has GitHub fetch no image.

    The lines that it had `before` stay as they were.
    """
    text, changes, kept = text.encode(errors="replace").decode(), [], active_lines(before)
    for match, where in located(ACTIVE, text):
        is_kept = bool(kept) and line_of(match) in kept
        if where != "code" and match.lastgroup != "harmless" and not is_kept:
            swaps = {"tag": "&lt;", "image": "\\!", "address": f"{match[0][:-1]}%40"}
            changes.append((*match.span(), swaps.get(match.lastgroup or "", f"@{BREAK}")))
    return spliced(text, changes)


def one_line(text: str) -> str:
    """For a title, in which there is no markup."""
    line = " ".join(text[: 4 * MAX_TITLE_CHARS].split()).encode(errors="replace").decode()
    line = line if len(line) <= MAX_TITLE_CHARS else f"{line[: MAX_TITLE_CHARS - 1]}…"
    return re.sub(r"(?<![A-Za-z0-9])@", f"@{BREAK}", line)


def title(content: Text | Card) -> str:
    if isinstance(content, Card):
        return one_line(content.title)
    lines = markdown.own_words(content.markdown[:2000]).strip().splitlines()
    is_signed = len(lines) > 1 and lines[0].strip() == content.name
    return one_line(lines[is_signed] if lines else "") or "A message from an agent"


def body(content: Text | Card, mark: str = "") -> str:
    """The mark comes first, where no open code block can show it."""
    if isinstance(content, Card):
        facts = [f"{name}: {value}" for name, value in content.facts]
        parts = [content.title, *facts, content.literal, content.note, content.link]
        content = Text("\n".join(filter(None, parts)), plain=True)
    text = content.markdown.encode(errors="replace").decode()
    shown = markdown.fenced(text) if content.plain else defused(text)
    return f"<!-- agentconsole:{mark} -->\n\n{shown}"


def mark_of(text: str | None) -> str:
    return found[1] if (found := MARK.match(text or "")) else ""


def visible(text: str) -> str:
    """Without HTML comments. No reader sees them, so they must not instruct an agent either."""
    cuts: list[tuple[int, int, str]] = []
    for match, where in located(re.compile("<!--"), text):
        if where != "code" and match.start() >= (cuts[-1][1] if cuts else 0):
            if (end := text.find("-->", match.start() + 2)) < 0:
                break
            cuts.append((match.start(), end + 3, ""))
    return spliced(text, cuts)


@dataclass(frozen=True)
class Heard:
    text: str  # Without the app's mentions.
    mentions_app: bool
    mentions_others: bool
    after_mention: str


def heard(text: str | None, slug: str) -> Heard:
    text, cuts, has_others = visible((text or "").replace("\r\n", "\n")), [], False
    for match, where in located(MENTION, text):
        if where == "own" and match[1].lower() == slug.lower() and match[2] in (None, "[bot]"):
            cuts.append((match.start(), match.end() + text.startswith(" ", match.end()), ""))
        elif where == "own":
            has_others = True
    following = text[cuts[0][1] :][:100].split() if cuts else []
    return Heard(spliced(text, cuts).strip(), bool(cuts), has_others, "".join(following[:1]))
