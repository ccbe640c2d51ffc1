"""Files to save that no cache may keep, and CSV in which text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable

from django.http import HttpResponse
from django.utils.cache import add_never_cache_headers
from django.utils.http import content_disposition_header

MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
# What starts with a letter and still would not stay text, such as TRUE or MARCH1.
CONVERTED = re.compile(rf"(true|false)\s*\Z|({MONTH})[\s,./-]*\d", re.IGNORECASE)
# Where the list separator is a semicolon, a spreadsheet starts a new cell at one, or at a new line.
INNER_FORMULA = re.compile(r'([;\t\r\n][ "]*)(?=[-=+@\uff0d\uff1d\uff0b\uff20])')


def as_text(value: str) -> str:
    """Puts an apostrophe before all that a spreadsheet might run, or turn into something else."""
    plain = unicodedata.normalize("NFKC", value[:64])
    is_safe = not value or plain[0] == "{" or (plain[0].isalpha() and not CONVERTED.match(plain))
    return ("" if is_safe else "'") + INNER_FORMULA.sub(r"\1'", value)


def csv_text(head: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """Cells are written as they are, so put other people's text through `as_text` first."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(head)
    writer.writerows(rows)
    return text.getvalue()


def csv_attachment(name: str, text: str, errors: str = "strict") -> HttpResponse:
    # Without the byte order mark, Excel would read UTF-8 as a local code page.
    return attachment(name, text.encode("utf-8-sig", errors), "text/csv; charset=utf-8")


def attachment(name: str, body: bytes, content_type: str) -> HttpResponse:
    response = HttpResponse(body, content_type)
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    add_never_cache_headers(response)
    return response
