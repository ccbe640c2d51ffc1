"""Puts answers into a template's parsed values, so that none can change the file's shape."""

import re
from typing import Any

from agentconsole.jobs.catalogue import spliced

PLACEHOLDER = re.compile(r"<<([a-z_]+(?:\.[a-z_]+)?)>>")
CONDITION = "only_with"
# By `input` and `input.detail`. One that was left empty is "".
Answers = dict[str, Any]


def fill(value: Any, answers: Answers) -> Any:
    """`...` for what is left out, since None is a value that a file may hold."""
    if isinstance(value, str):
        return filled_text(value, answers)
    if isinstance(value, list):
        items = (fill(item, answers) for item in value)
        return spliced([item for item in items if item is not ...])
    if not isinstance(value, dict):
        return value
    if CONDITION in value and look_up(value[CONDITION], answers) == "":
        return ...
    pairs = ((fill(k, answers), fill(v, answers)) for k, v in value.items())
    return {key: item for key, item in pairs if key not in (..., CONDITION) and item is not ...}


def filled_text(text: str, answers: Answers) -> Any:
    if whole := PLACEHOLDER.fullmatch(text):
        answer = look_up(whole[1], answers)
        return ... if answer == "" else answer
    lines = [
        PLACEHOLDER.sub(lambda found: str(look_up(found[1], answers)), line)
        for line in text.splitlines(keepends=True)
        if all(look_up(name, answers) != "" for name in PLACEHOLDER.findall(line))
    ]
    return "".join(lines) if lines or not text else ...


def look_up(name: str, answers: Answers) -> Any:
    """An input that was left empty has no details. A misspelt name is a fault of the template."""
    return "" if answers[name.partition(".")[0]] == "" else answers[name]
