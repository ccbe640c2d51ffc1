"""A result as a file: JSON, or CSV in which text stays text."""

from typing import Any

from django.http import HttpResponse

from core.downloads import as_text, attachment, csv_attachment, csv_text
from core.errors import Conflict, NotFound
from triggers.checks.models import Result
from triggers.results import results
from triggers.results.comparing import pointer
from triggers.results.controls import as_json
from triggers.results.sheets import Field, Sheet, Table

MAX_EXACT_DIGITS = 15  # A spreadsheet rounds a longer number.


def respond(result: Result, form: str, table: str | None = None) -> HttpResponse:
    if result.state != Result.State.PASSED:
        raise Conflict("No result has been handed in that passed its checks.")
    value, name = results.value_of(result), f"{result.result_check or 'result'}-{result.pk}"
    if form == "csv":
        text = as_csv(Sheet(result.schema, value, []), table)
        return csv_attachment(f"{name}.csv", text, errors="replace")
    body = as_json(value, 2).encode(errors="replace")
    return attachment(f"{name}.json", body, "application/json")


def tables_of(sheet: Sheet) -> dict[str, Table]:
    return {pointer(list(p.path)): p for p in sheet.parts.values() if isinstance(p, Table)}


def as_csv(sheet: Sheet, where: str | None) -> str:
    """The table that is named, or else the first. A result with none is one row."""
    tables = tables_of(sheet)
    if where is not None and where not in tables:
        raise NotFound(f"This result has no such table. It has: {', '.join(tables) or 'none'}.")
    if tables:
        table = tables[next(iter(tables)) if where is None else where]
        head = list(table.columns)
        rows = [[row.get(name) for name in head] for row in table.rows]
    else:
        fields = [
            part for part in sheet.parts.values() if isinstance(part, Field) and part.is_given
        ]
        head = [".".join(map(str, field.path)) or "result" for field in fields]
        rows = [[field.value for field in fields]]
    return csv_text(map(cell, head), (map(cell, row) for row in rows))


def cell(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else as_json(value)
    is_long = isinstance(value, int) and len(text.lstrip("-")) > MAX_EXACT_DIGITS
    return text if isinstance(value, int | float) and not is_long else as_text(text)
