"""Holding JSON against a JSON Schema, alike on the server and on a machine.

A pattern or a few nested references can take for ever, and a thread cannot be stopped. So the
work is done by a short-lived process, which limits its own time and memory.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from daemon.wire.checks import MAX_RESULT_BYTES

MAX_SCHEMA_BYTES = 100 * 1024
MAX_DEPTH = 64
CPU_SECONDS = 4
# On a machine so busy that the process does not get its share.
WALL_SECONDS = 40
WORKER = Path(__file__).with_name("schema_worker.py")
TOO_COSTLY = (
    f"It could not be checked within {CPU_SECONDS} s and 1 GB. A pattern that backtracks, "
    "uniqueItems on a long list, or references that multiply can cause that."
)

_places = threading.Semaphore(3)


class Unfit(ValueError):
    """It is no JSON that can be stored. The message completes a sentence about it."""


def encoded(value: Any, limit: int = MAX_RESULT_BYTES) -> str:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(item, str) and "\0" in item for item in level):
            raise Unfit("holds a NUL character")
        level = [part for item in level for part in _parts(item)]
    if level:
        raise Unfit(f"is nested more than {MAX_DEPTH} deep")
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(text.encode())
    except (TypeError, ValueError):
        raise Unfit("holds what JSON lacks, such as NaN, a date or half a character") from None
    if size > limit:
        raise Unfit(f"has {size:,} bytes, and the limit is {limit:,}")
    return text


def _parts(item: Any) -> list[Any]:
    if isinstance(item, dict):
        return [*item, *item.values()]
    return item if isinstance(item, list) else []


def decoded(data: bytes | str) -> Any:
    """Bytes may be UTF-8 or UTF-16, and either may begin with a byte-order mark."""
    try:
        return json.loads(data.removeprefix("\ufeff") if isinstance(data, str) else data)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise Unfit(f"is not JSON: {error.msg} at {where}") from None
    except RecursionError:
        raise Unfit(f"is nested more than {MAX_DEPTH} deep") from None
    except ValueError:
        raise Unfit("is not JSON in UTF-8, or holds a number of thousands of digits") from None


def flaw(schema: Any) -> str:
    """Why this cannot serve as a schema, or ""."""
    if not isinstance(schema, dict):
        return 'A schema is a JSON object, such as {"type": "object"}.'
    return next(iter(_ask(json.dumps(schema))), "")


def problems(schema: Any, value: Any) -> list[str]:
    """What is wrong with the value, each with where. It may take seconds: hold no lock."""
    try:
        return _ask(json.dumps(schema), encoded(value))
    except Unfit as unfit:
        return [f"The result {unfit}."]


def _ask(*lines: str) -> list[str]:
    command = [sys.executable, "-P", str(WORKER), str(CPU_SECONDS)]
    with _places:
        try:
            done = subprocess.run(
                command, input="\n".join(lines).encode(), capture_output=True, timeout=WALL_SECONDS
            )
        except subprocess.TimeoutExpired:
            return [TOO_COSTLY]
    return [TOO_COSTLY] if done.returncode else list(json.loads(done.stdout))
