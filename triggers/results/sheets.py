"""A result laid out as fields and tables, and a person's edits applied to it.

The browser gets texts and sends back only what was changed. So it never holds a number that it
could round, and whatever was not touched stays exactly as it was.
"""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from core.api import Body
from core.errors import Invalid, TooLarge
from triggers.results.comparing import Difference, Path, Row, is_table
from triggers.results.controls import ABSENT, Control, Schema, control_for, resolve

Key = tuple[str | int, ...]
MAX_CELLS = 500_000
MISFIT = "These changes do not fit this result. Load the page again."


class Edits(Body):
    typed: list[tuple[Path, str]] = []
    taken: list[int] = []  # The differences in which the second answer was chosen.
    removed: list[Path] = []
    added: list[tuple[Path, dict[str, str]]] = []


@dataclass
class Field:
    path: Key
    label: str
    help: str
    control: Control
    value: Any = ABSENT

    @property
    def is_given(self) -> bool:
        return self.value is not ABSENT


@dataclass
class Table:
    path: Key
    label: str
    help: str
    columns: dict[str, Field]
    rows: list[Row]


def label_of(name: str, schema: Schema) -> str:
    words = str(schema.get("title") or name.replace("_", " "))
    return words[:1].upper() + words[1:]


class Sheet:
    def __init__(self, schema: Any, value: Any, differences: list[Difference]) -> None:
        self.schema, self.value, self.differences = schema, value, differences
        # Their numbers. Several rows that only the second answer has may share a place.
        self.disputes: defaultdict[Key, list[int]] = defaultdict(list)
        self.below: defaultdict[Key, list[Difference]] = defaultdict(list)
        for number, difference in enumerate(differences):
            path = tuple(difference["path"])
            self.disputes[path].append(number)
            for length in range(len(path)):
                self.below[path[:length]].append(difference)
        self.parts = {part.path: part for part in self.lay_out(schema, value, (), [], True)}

    def lay_out(
        self, schema: Any, value: Any, path: Key, labels: list[str], is_required: bool
    ) -> Iterator[Field | Table]:
        schema = resolve(schema, self.schema)
        labels = [*labels, label_of(str(path[-1]), schema)] if path else []
        label, about = " / ".join(labels) or "Result", str(schema.get("description", ""))
        # What the answers dispute as a whole is one field, so that one click chooses.
        others = [self.differences[n].get("second", ABSENT) for n in self.disputes.get(path, [])]
        below = self.below[path]
        properties = schema.get("properties", {})
        if isinstance(value, dict) and not others and (value or properties or below):
            for name in dict.fromkeys(
                [*properties, *value, *(d["path"][len(path)] for d in below)]
            ):
                inner = properties.get(name, schema.get("additionalProperties"))
                is_needed = name in schema.get("required", [])
                yield from self.lay_out(
                    inner, value.get(name, ABSENT), (*path, name), labels, is_needed
                )
        elif not others and (columns := self.columns(schema, value, path)):
            yield Table(path, label, about, columns, value)
        else:
            control = control_for(schema, [value, *others], is_required=is_required)
            yield Field(path, label, about, control, value)

    def columns(self, schema: Schema, value: Any, path: Key) -> dict[str, Field]:
        if not is_table(value):
            return {}
        items, rows = resolve(schema.get("items"), self.schema), list(value)
        for difference in self.below[path]:
            if "second" in difference:
                _, *name = difference["path"][len(path) :]
                rows.append({name[0]: difference["second"]} if name else difference["second"])
        properties, columns = items.get("properties", {}), {}
        names = dict.fromkeys([*properties, *(name for row in rows for name in row)])
        if len(rows) * len(names) > MAX_CELLS:
            raise TooLarge(f"A table has more than {MAX_CELLS:,} cells. Download it as JSON.")
        for name in names:
            inner = resolve(properties.get(name), self.schema)
            values = [row.get(name, ABSENT) for row in rows]
            control = control_for(inner, values, is_required=name in items.get("required", []))
            about = str(inner.get("description", ""))
            columns[name] = Field((*path, name), label_of(name, inner), about, control)
        return columns

    def described(self) -> list[dict[str, Any]]:
        """As static/js/results.js draws it."""
        return [
            self.describe_table(part)
            if isinstance(part, Table)
            else describe(part) | self.cell(part.control, part.value, part.path, indent=2)
            for part in self.parts.values()
        ]

    def cell(
        self, control: Control, value: Any, path: Key, indent: int | None = None
    ) -> dict[str, Any]:
        cell: dict[str, Any] = {"text": control.text(value, indent)}
        for number in self.disputes.get(path, []):
            other = self.differences[number].get("second", ABSENT)
            cell |= {"dispute": number, "other": control.text(other, indent)}
        return cell

    def describe_table(self, table: Table) -> dict[str, Any]:
        def cells(row: Row, *where: str | int) -> list[dict[str, Any]]:
            return [
                self.cell(column.control, row.get(name, ABSENT), (*table.path, *where, name))
                for name, column in table.columns.items()
            ]

        rows: list[dict[str, Any]] = []
        for index in range(len(table.rows) + 1):
            own: dict[str, Any] = {"index": index}
            for number in self.disputes.get((*table.path, index), []):
                if "first" in self.differences[number]:
                    own["dispute"] = number
                else:
                    theirs = cells(self.differences[number]["second"])
                    rows.append({"dispute": number, "cells": theirs})
            if index < len(table.rows):
                rows.append(own | {"cells": cells(table.rows[index], index)})
        columns = [describe(column) for column in table.columns.values()]
        head = {"path": table.path, "label": table.label, "help": table.help}
        return head | {"columns": columns, "rows": rows}

    def edited(self, edits: Edits) -> Any:
        top = {"": deepcopy(self.value)}  # So that the whole value, too, has a parent.
        gone = {(*self.table_with(path).path, path[-1]) for path in edits.removed}
        new: defaultdict[Key, list[Row]] = defaultdict(list)  # By the row that they go before.
        for number in dict.fromkeys(edits.taken):
            if not 0 <= number < len(self.differences):
                raise Invalid(MISFIT)
            path, other = (d := self.differences[number])["path"], d.get("second", ABSENT)
            if not (path and isinstance(path[-1], int)):
                put(top, path, other)
            elif other is ABSENT:
                gone.add(tuple(path))
            else:
                new[tuple(path)].append(other)
        for path, text in edits.typed:
            if tuple(path[:-1]) not in gone:
                put(top, path, self.value_at(path, text))
        for path, texts in edits.added:
            if any(texts.values()):
                table = self.table_at(path)
                new[(*path, len(table.rows))].append(new_row(table, texts))
        for where in {key[:-1] for key in (*gone, *new)}:
            rows, kept = find(top, list(where)), []
            for index in range(len(rows) + 1):
                kept += new[(*where, index)]
                kept += [] if (*where, index) in gone else rows[index : index + 1]
            rows[:] = kept
        return top.get("")

    def table_at(self, path: Path) -> Table:
        if not isinstance(table := self.parts.get(tuple(path)), Table):
            raise Invalid(MISFIT)
        return table

    def table_with(self, row: Path) -> Table:
        table = self.table_at(row[:-1])
        if not row or row[-1] not in range(len(table.rows)):
            raise Invalid(MISFIT)
        return table

    def value_at(self, path: Path, text: str) -> Any:
        part = self.parts.get(tuple(path)) or self.table_with(path[:-1]).columns.get(str(path[-1]))
        if not isinstance(part, Field):
            raise Invalid(MISFIT)
        row = "" if tuple(path) in self.parts else f", row {int(path[-2]) + 1}"
        return part.control.value(text, part.label + row)


def describe(field: Field) -> dict[str, Any]:
    control = {"kind": field.control.kind, "choices": list(field.control.choices)}
    return {"path": field.path, "label": field.label, "help": field.help} | control


def new_row(table: Table, texts: dict[str, str]) -> Row:
    values = {
        name: column.control.value(texts.get(name, ""), f"{column.label} in a new row")
        for name, column in table.columns.items()
    }
    return {name: value for name, value in values.items() if value is not ABSENT}


def find(top: Any, path: Path) -> Any:
    for step in ("", *path):
        top = top[step]
    return top


def put(top: Any, path: Path, value: Any) -> None:
    parent, name = (find(top, path[:-1]), path[-1]) if path else (top, "")
    if value is ABSENT:
        parent.pop(name, None)
    else:
        parent[name] = value
