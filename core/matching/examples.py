"""Labelled texts from a CSV file with the columns `text` and `label`."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from core.decoding import damaged_line, encoding_of, up_to_damage

MAX_BYTES = 20 * 2**20
MAX_LINES_ABOVE_HEADER = 20
COLUMNS = ("text", "label")
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .ods and .numbers; .xls.
SAVE = "Save it as “CSV UTF-8”."
# Any bytes pass for Windows-1252, but Western languages have no such runs of special letters.
OTHER_SCRIPT = re.compile(rb"(?=[\x80-\xff]{0,3}[\xc0-\xff])[\x80-\xff]{4}")


class Unreadable(Exception):
    """The message is for people."""


class Example(NamedTuple):
    text: str
    label: str  # Empty if the row has none.
    line: int


def read(path: Path) -> list[Example]:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise Unreadable(f"Cannot read {path}: {error.strerror}.") from None


def parse(data: bytes, name: str) -> list[Example]:
    """Labels that differ only in case, width, spaces or a full stop get one spelling."""
    lines = list(io.StringIO(text_of(data, name), newline=None))
    above, delimiter, header = find_header(lines, name)
    examples = []
    for line, row in records(lines, above, delimiter, name):
        cells = [cell.strip() for cell in row] + [""] * len(header)
        text, label = (cells[header.index(column)] for column in COLUMNS)
        if any(cells[len(header) :]):
            raise Unreadable(
                f"Line {line} of {name} has more columns than the header. "
                f"Put double quotes around a text with {delimiter!r} in it."
            )
        if text and (text.lower(), label.lower()) != COLUMNS:
            examples.append(Example(text, " ".join(label.split()), line))
    spellings: dict[str, str] = {}
    for label, _ in Counter(example.label for example in examples).most_common():
        spellings.setdefault(label_key(label), label)
    return [each._replace(label=spellings[label_key(each.label)]) for each in examples]


def label_key(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def text_of(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise Unreadable(f"{name} is larger than {MAX_BYTES >> 20} MB.")
    if data.startswith(WORKBOOKS):
        raise Unreadable(f"{name} is a workbook or an archive, not CSV. {SAVE}")
    encoding = encoding_of(data)
    if encoding == "cp1252" and OTHER_SCRIPT.search(data):
        encoding = "utf-8"
    text = up_to_damage(data, encoding)
    if line := damaged_line(text):
        raise Unreadable(f"Line {line} of {name} is not UTF-8. {SAVE}")
    return text.replace("\ufeff", "")  # Files that were joined have one mark each.


def find_header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """How many lines it ends, the delimiter that it shows, and its names."""
    for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER], 1):
        for delimiter in ",;\t|":
            start = line[: csv.field_size_limit()].rstrip(f"{delimiter} \n")
            names = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True))
            header = [each.strip().lower() for each in names]
            if all(column in header for column in COLUMNS):
                if twice := [column for column in COLUMNS if header.count(column) > 1]:
                    raise Unreadable(f"Line {number} of {name} has two columns “{twice[0]}”.")
                return number, delimiter, header
    first = next((line.strip()[:60] for line in lines if line.strip()), None)
    found = f"It starts with {first!r}." if first else "It is empty."
    raise Unreadable(f"{name} needs a header line with the columns text,label. {found}")


def records(
    lines: list[str], above: int, delimiter: str, name: str
) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it starts."""
    rows = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
    cell = rf'(?: *"(?>(?:[^"]|"")*)" *|(?! *")[^{delimiter}\n]*+)'
    is_well_quoted = re.compile(rf"{cell}(?>(?:[{delimiter}]{cell})*)\n?").fullmatch
    start = above
    try:
        for row in rows:
            end = above + rows.line_num
            written = "".join(lines[start:end])
            # `csv` says nothing when it drops stray quotes, or swallows lines up to the next one.
            if '"' in written and not is_well_quoted(written):
                row = written.split(delimiter)
                if end > start + 1 or any(each.count('"') % 2 for each in row):
                    raise Unreadable(
                        f"A double quote on line {start + 1} of {name} is never closed. "
                        "Write one inside a quoted text as two."
                    )
            yield start + 1, row
            start = end
    except csv.Error as error:
        raise Unreadable(f"Line {start + 1} of {name} is not CSV: {error}.") from None
