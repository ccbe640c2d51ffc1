"""Reading a transcript: plain text, WebVTT or SRT. It is committed as it came, whatever we find."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from core import text as files
from core.errors import Invalid, TooLarge

MAX_BYTES = 2 * 2**20
NOT_TEXT = {
    b"PK\x03\x04": "a Word file or an archive",
    b"%PDF": "a PDF",
    b"{\\rtf": "rich text",
    b"\xd0\xcf\x11\xe0": "a Word file",
}
CONTROLS = re.compile(r"[\x00-\x08\x0b\x0e-\x1f]")
TIME = r"(?:(\d{1,3}):)?(\d\d?):(\d\d)(?:[.,]\d{1,3})?"
TIMING = re.compile(rf"{TIME}\s*-->\s*{TIME}")
STAMP = re.compile(rf"[\[(]?{TIME}[\])]?\s+")
VOICE = re.compile(r"<v(?:\.[\w.-]*)?\s([^<>]{1,100})>", re.I)
TAG = re.compile(r"</?(?:[vcibu]|ruby|rt|lang|font)\b[^<>]*>|<[\d:.]+>|\{\\an\d\}", re.I)
NAMED = re.compile(r"([^\W\d][^:.!?]{0,59}|\w+\. [^:.!?]{1,50})(?::\s|\uff1a)(.+)")
MAX_NAME_WORDS = 5


class Line(NamedTuple):
    time: str
    speaker: str
    text: str


def decode(data: bytes, name: str) -> str:
    check_size(len(data), name)
    for start, kind in NOT_TEXT.items():
        if data.startswith(start):
            raise Invalid(f"{name} is {kind}. Save it as text, WebVTT or SRT.")
    return files.decode(data, name)


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"{name} is larger than the limit of {MAX_BYTES >> 20} MB.")


def checked(text: str, name: str = "The transcript") -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    check_size(len(text.encode(errors="replace")), name)
    if odd := CONTROLS.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        raise Invalid(f"{name} has a control character in line {line}, so it is not text.")
    if not next(lines(text), None):
        raise Invalid(f"{name} has nothing that anybody said.")
    return text if text.endswith("\n") else text + "\n"


def lines(text: str, *, is_typed: bool = False) -> Iterator[Line]:
    rows = [row.strip() for row in text.split("\n")]
    is_vtt = text.lstrip()[:6].upper() == "WEBVTT"
    has_cues = is_vtt or any(TIMING.match(row) for row in rows[:50])
    found = cues(rows) if has_cues else map(typed if is_typed else plain, rows)
    return (line for line in found if line.text)


def cues(rows: list[str]) -> Iterator[Line]:
    """What stands outside a cue is a header, a note or a style."""
    starts = [index for index, row in enumerate(rows) if TIMING.match(row)]
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
        body = rows[start + 1 : end]
        while body and not body[0]:
            del body[0]
        if "" in body:
            del body[body.index("") :]
        elif end < len(rows) and body and body[-1].isdecimal():
            body.pop()  # The next cue's number, with no empty line before it.
        time, parts = clock(TIMING.match(rows[start])), VOICE.split(" ".join(body))
        yield spoken(time, unmarked(parts[0]))
        for voice, words in zip(parts[1::2], parts[2::2], strict=True):
            yield Line(time, unmarked(voice), unmarked(words))


def unmarked(text: str) -> str:
    return " ".join(html.unescape(TAG.sub("", text)).split())


def plain(row: str) -> Line:
    stamp = STAMP.match(row)
    return spoken(clock(stamp), " ".join(row[stamp.end() if stamp else 0 :].split()))


def typed(row: str) -> Line:
    """“10:30 works for me” begins with no time stamp."""
    line = plain(row)
    return line if line.speaker else Line("", "", row)


def spoken(time: str, words: str) -> Line:
    named = NAMED.fullmatch(words)
    if named and len(named[1].split()) <= MAX_NAME_WORDS:
        return Line(time, named[1].strip(), named[2].strip())
    return Line(time, "", words)


def clock(match: re.Match[str] | None) -> str:
    return f"{int(match[1] or 0)}:{int(match[2]):02}:{match[3]}" if match else ""
