"""The control that suits a value's schema, and the value that its text stands for."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from core.errors import Invalid

Schema = dict[str, Any]

ABSENT: Any = object()  # Unlike null, which is a value.
MAX_FOLDED = 100  # References can multiply, or lead back to themselves.
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
TYPES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}


def resolve(schema: Any, root: Any, budget: Iterator[int] | None = None) -> Schema:
    """Folds in local references, `allOf`, and the `anyOf` that only allows null or names choices.

    Whatever else a schema says is left to the check that follows a correction.
    """
    budget = budget or iter(range(MAX_FOLDED))
    if not isinstance(schema, dict) or next(budget, None) is None:
        return {}
    parts = [*schema.get("allOf", []), referred_to(schema.get("$ref"), root)]
    options = schema.get("anyOf") or schema.get("oneOf") or []
    real = [option for option in options if option != {"type": "null"}]
    if len(real) == 1:
        parts.append(real[0])
    elif real and all(isinstance(option, dict) and "const" in option for option in real):
        parts.append({"enum": [option["const"] for option in real]})
    merged: Schema = {}
    for part in (*(resolve(part, root, budget) for part in parts if part), schema):
        properties = merged.get("properties", {}) | part.get("properties", {})
        required = [*merged.get("required", []), *listed(part.get("required"))]
        merged |= part | {"properties": properties, "required": required}
    if len(real) < len(options) and "type" in merged:
        merged["type"] = [*listed(merged["type"]), "null"]
    return merged


def listed(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else names if isinstance(names, list) else []


def referred_to(reference: Any, root: Any) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    for step in reference.split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        root = root.get(name) if isinstance(root, dict) else None
    return root


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


@dataclass
class Control:
    kind: Literal["text", "number", "choice", "lines", "json"]
    choices: dict[str, Any]  # By their texts.
    empty: Any  # What it holds once its text is deleted.

    def text(self, value: Any, indent: int | None = None) -> str:
        if value is ABSENT or (value is None and self.kind != "json"):
            return ""
        if self.kind == "lines" and is_lines(value):
            return "\n".join(value)
        if self.kind == "choice":
            if isinstance(value, str) and self.choices.get(value) == value:
                return value
            texts = (text for text, one in self.choices.items() if as_json(one) == as_json(value))
            return next(texts, as_json(value))
        return value if isinstance(value, str) and self.kind == "text" else as_json(value, indent)

    def value(self, text: str, where: str) -> Any:
        if not (text if self.kind == "text" else text.strip()):
            return self.empty
        try:
            return self.read(text)
        except (ValueError, KeyError, RecursionError):
            wanted = {"number": "a number such as 1234.5", "choice": "one of its choices"}
            raise Invalid(
                f"{where}: “{text[:40]}” is not {wanted.get(self.kind, 'JSON')}.", "value"
            ) from None

    def read(self, text: str) -> Any:
        match self.kind:
            case "text":
                return text
            case "choice":
                return self.choices[text]
            case "lines":
                return [line for line in text.split("\n") if line.strip()]
            case "json":
                return json.loads(text)
        if not NUMBER.fullmatch(text.strip()) or not math.isfinite(float(text)):
            raise ValueError(text)
        return int(text) if text.strip().lstrip("-+").isdecimal() else float(text)


def is_lines(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(line, str) and line.strip() and len(line.splitlines()) == 1 for line in value
    )


def control_for(schema: Schema, values: Sequence[Any], *, is_required: bool) -> Control:
    """Where the schema names no type, the values that it must show decide."""
    present = [value for value in values if value is not ABSENT]
    types = {"number" if name == "integer" else name for name in listed(schema.get("type"))}
    types = types or {TYPES.get(type(value), "other") for value in present}
    options = schema.get("enum") or ([True, False] if types - {"null"} == {"boolean"} else [])
    empty = None if "null" in types or None in options else ABSENT
    if options := [option for option in options if option is not None]:
        are_words = all(isinstance(option, str) and option.strip() for option in options)
        return Control("choice", {o if are_words else as_json(o): o for o in options}, empty)
    must_stay = is_required and empty is ABSENT
    if types - {"null"} == {"string"}:
        return Control("text", {}, "" if must_stay else empty)
    if types - {"null"} == {"number"}:
        return Control("number", {}, empty)
    items = schema.get("items")
    holds_words = isinstance(items, dict) and items.get("type") == "string"
    if holds_words and all(value is None or is_lines(value) for value in present):
        return Control("lines", {}, [] if must_stay else empty)
    return Control("json", {}, ABSENT)
