"""The fields of a quick action's form, as its editors define them."""

import json
import re
from typing import Any, Literal

import pydantic

from core.api import Body
from core.errors import Invalid

MAX_FIELDS, MAX_OPTIONS = 10, 200
MAX_LINE_CHARS, MAX_ARGUMENT_CHARS = 200, 10_000
NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")

Kind = Literal["text", "file", "choice", "record", "audio"]
KINDS = {
    "text": "Text",
    "file": "File",
    "choice": "Choice from a list",
    "record": "Choice from a tool",
    "audio": "Audio",
}
SOURCE = ("server", "tool", "arguments", "list_key", "value_key", "title_key")
ONLY_FOR = {"multiline": "text", "options": "choice"} | dict.fromkeys(SOURCE, "record")


class Field(Body):
    model_config = pydantic.ConfigDict(title="QuickActionField")

    name: str = pydantic.Field(description="`{{ name }}` in the prompt stands for its value.")
    kind: Kind = "text"
    label: str = ""
    help: str = ""
    required: bool = True
    multiline: bool = False
    options: list[str] = []
    server: str = pydantic.Field("", description="The MCP server whose tool lists the records.")
    tool: str = ""
    arguments: dict[str, Any] = {}
    list_key: str = pydantic.Field("", description="Where the list is, such as `data.items`.")
    value_key: str = pydantic.Field("", description="What identifies a record. By default `id`.")
    title_key: str = pydantic.Field("", description="What people see. By default name or title.")

    @property
    def caption(self) -> str:
        return self.label or self.name.replace("_", " ").capitalize()

    def stored(self) -> dict[str, Any]:
        return {"name": self.name, "kind": self.kind} | self.model_dump(exclude_defaults=True)


def fault(at: int, part: str, problem: str) -> Invalid:
    return Invalid(f"Field {at + 1}: {problem}", f"fields.{at}.{part}")


def checked(given: list[dict[str, Any]]) -> list[Field]:
    if len(given) > MAX_FIELDS:
        raise Invalid(f"A quick action may have {MAX_FIELDS} fields.", "fields")
    fields = [Field.model_validate(each) for each in given]
    for at, field in enumerate(fields):
        if not NAME.fullmatch(field.name):
            raise fault(at, "name", "A name has up to 40 small letters, digits and _.")
        if field.name in (earlier.name for earlier in fields[:at]):
            raise fault(at, "name", f"Another field is named {field.name}.")
        check_parts(at, field)
    return fields


def check_parts(at: int, field: Field) -> None:
    field.options = list(dict.fromkeys(filter(None, map(str.strip, field.options))))
    for part, value in field.stored().items():
        if ONLY_FOR.get(part, field.kind) != field.kind:
            raise fault(at, part, f"Only a {ONLY_FOR[part]} field has “{part}”.")
        for line in value if isinstance(value, list) else [value]:
            if isinstance(line, str) and (
                len(line) > MAX_LINE_CHARS or re.search("[\0-\x1f]", line)
            ):
                raise fault(at, part, f"Keep its {part} to a line of {MAX_LINE_CHARS} characters.")
    if field.kind == "choice" and not 0 < len(field.options) <= MAX_OPTIONS:
        raise fault(at, "options", f"Give 1 to {MAX_OPTIONS} options.")
    if field.kind == "record" and not (field.server and field.tool):
        raise fault(at, "tool", "Choose the server and the tool that lists the records.")
    try:
        arguments = json.dumps(field.arguments, allow_nan=False)
    except (TypeError, ValueError):
        raise fault(at, "arguments", "Its arguments hold a value that JSON lacks.") from None
    if len(arguments) > MAX_ARGUMENT_CHARS or "\\u0000" in arguments:
        problem = f"Its arguments may have {MAX_ARGUMENT_CHARS:,} characters, and no NUL."
        raise fault(at, "arguments", problem)
