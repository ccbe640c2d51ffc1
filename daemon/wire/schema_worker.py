"""Reads a schema and perhaps a value, each as one line, and prints a JSON list of what is wrong."""

import contextlib
import json
import re
import resource
import sys
from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

MAX_BYTES = 2**30
MAX_PROBLEMS = 30
MAX_CHARS = 400
ENDLESS = "The schema refers to itself without end."

LABEL = r"[^\W_](?:[\w-]{0,61}[^\W_])?"
CLOCK = r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
# Without further packages, jsonschema lets anything pass for these, or any text with an @.
SHAPES = {
    "email": rf"[\w!#$%&'*+/=?^`{{|}}~-]+(\.[\w!#$%&'*+/=?^`{{|}}~-]+)*@{LABEL}(\.{LABEL})+",
    "hostname": rf"(?a)(?!.*_){LABEL}(\.{LABEL})*\.?",
    "uri": r"(?a)[a-z][a-z0-9+.-]*:[\w.~:/?#\[\]@!$&'()*+,;=%-]*",
    "time": rf"(?a){CLOCK}",
    "date-time": rf"(?a)\d{{4}}-\d\d-\d\dT{CLOCK}",
    "duration": r"(?a)P(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?)",
}


def formats() -> FormatChecker:
    checker = FormatChecker(["date", "ipv4", "ipv6", "uuid", "regex"])
    for name in SHAPES:

        def fits(value: object, name: str = name) -> bool:
            if not isinstance(value, str):
                return True
            if name == "date-time":
                datetime.fromisoformat(value[:10])
            return bool(re.fullmatch(SHAPES[name], value, re.IGNORECASE))

        checker.checks(name, ValueError)(fits)
    return checker


def describe(error: ValidationError | SchemaError) -> str:
    message, shown = error.message, repr(error.instance)
    if len(shown) > 80:  # Or the value would crowd out what is wrong with it.
        message = message.replace(shown, f"{shown[:60]}…")
    if error.context and (closest := best_match(error.context)):
        message += f" (closest: {describe(closest)})"
    return f"{error.json_path[:MAX_CHARS]}: {message[:MAX_CHARS]}"


def dialect(schema: dict[str, Any]) -> Any:
    return validators.validator_for(schema, default=Draft202012Validator)


def multiple_of(validator: Any, step: float, value: Any, _: Any) -> Iterator[ValidationError]:
    """As the numbers are written. In binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def problems(schema: dict[str, Any], value: Any) -> list[str]:
    # Not by `extend`, which a reference back to a root with `$schema` would undo.
    dialect(schema).VALIDATORS["multipleOf"] = multiple_of
    # With a registry of its own, it fetches nothing.
    validator = dialect(schema)(schema, registry=Registry(), format_checker=formats())
    found = [describe(error) for error in islice(validator.iter_errors(value), MAX_PROBLEMS + 1)]
    return found if len(found) <= MAX_PROBLEMS else [*found[:-1], "There are more."]


def dead_references(part: Resource[Any], resolver: Any) -> Iterator[str]:
    for keyword in ("$ref", "$dynamicRef") if isinstance(part.contents, dict) else ():
        try:
            resolver.lookup(part.contents.get(keyword, "#"))
        except Unresolvable:
            yield part.contents[keyword]
    for inner in part.subresources():
        yield from dead_references(inner, resolver.in_subresource(inner))


def flaws(schema: dict[str, Any]) -> list[str]:
    named = schema.get("$schema", Draft202012Validator.META_SCHEMA["$id"])
    unknown: Any = None
    if not isinstance(named, str) or not validators.validator_for({"$schema": named}, unknown):
        return ["$schema names no known draft. Leave it out for 2020-12."]
    try:
        dialect(schema).check_schema(schema)
    except SchemaError as error:
        return [f"This is no valid JSON Schema. {describe(error)}"]
    root = specification_with(named).create_resource(schema)
    for reference in dead_references(root, Registry().resolver_with_root(root)):
        return [f"The $ref {reference[:200]} leads to nothing in this schema, and none is fetched."]
    sample: Any
    for sample in (None, {}, [], "", 0):
        problems(schema, sample)  # A circle of references shows here.
    return []


def main() -> None:
    for kind, limit in ((resource.RLIMIT_CPU, int(sys.argv[1])), (resource.RLIMIT_AS, MAX_BYTES)):
        with contextlib.suppress(ValueError, OSError):  # macOS cannot limit memory.
            resource.setrlimit(kind, (limit, limit))
    schema, *value = map(json.loads, sys.stdin.buffer.read().split(b"\n"))
    try:
        found = problems(schema, *value) if value else flaws(schema)
    except RecursionError:
        found = [ENDLESS]
    except MemoryError:
        raise
    except Exception as error:  # Such as a reference to what is no schema.
        found = [f"The schema cannot be applied: {str(error)[:MAX_CHARS]}"]
    print(json.dumps(found))


if __name__ == "__main__":
    main()
