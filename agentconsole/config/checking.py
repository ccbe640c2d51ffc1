"""Holds a file against the model, and names the line of whatever is wrong with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from agentconsole.config import catalogue, reading
from agentconsole.config.reading import Node, Path
from agentconsole.config.section import ListPart, Values
from core.errors import Invalid

MAX_PROBLEMS = 20
MAPPING, LIST = "Give a mapping of keys and values here.", "Give a list here."
CAUSES = {
    "model_type": MAPPING,
    "dict_type": MAPPING,
    "list_type": LIST,
    "string_type": "Give text here.",
    **dict.fromkeys(("bool_type", "bool_parsing"), "Give true or false here."),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "Give a whole number here."),
    **dict.fromkeys(("float_type", "float_parsing"), "Give a number here."),
}
EMPTY: dict[str, type] = {"model_type": dict, "dict_type": dict, "list_type": list}
# Where the file differs from the REST API.
ELSEWHERE = {
    ("rooms", "agents"): "Give each agent `seats: [{place: ROOM}]` instead.",
    ("connections", "credentials"): "Write `secrets: {NAME: {env: VARIABLE}}` instead.",
}


@dataclass
class File:
    name: str
    root: Node

    def say(self, path: Path, cause: str) -> str:
        if not self.name:
            return cause
        _, line, way = self.root.find(path)
        where = ".".join(step[:100] for step in way if isinstance(step, str))
        return f"{self.name}, line {line}: {f'{where}: ' if where else ''}{cause}"


def read(text: str, name: str) -> tuple[File, Values]:
    """The keys that the file gives, each in the model's own spelling."""
    try:
        file = File(name, reading.parse(text))
    except reading.Unreadable as problem:
        raise Invalid(f"{name}, line {problem.line}: {problem}") from None
    document = validated(file).model_dump(mode="json", exclude_unset=True)
    refuse(list(repeats(file, document)))
    return file, document


def refuse(problems: list[str]) -> None:
    if problems:
        more = [f"And {len(problems) - MAX_PROBLEMS} more."] * (len(problems) > MAX_PROBLEMS)
        raise Invalid("\n".join(problems[:MAX_PROBLEMS] + more))


def validated(file: File) -> BaseModel:
    while True:
        try:
            return catalogue.file_model().model_validate(file.root.plain())
        except ValidationError as error:
            problems = error.errors(include_url=False)
        readings = (take_as_empty, take_as_text, take_in_lower_case)
        if not sum(any(take(file, each) for take in readings) for each in problems):
            problems.sort(key=lambda problem: file.root.find(problem["loc"])[1])
            refuse(list(dict.fromkeys(file.say(p["loc"], cause_of(p)) for p in problems)))


def take_as_empty(file: File, problem: Any) -> bool:
    """A heading with nothing under it."""
    node = file.root.find(problem["loc"])[0]
    if problem["type"] not in EMPTY or node.value is not None:
        return False
    node.value = EMPTY[problem["type"]]()
    return True


def take_as_text(file: File, problem: Any) -> bool:
    """Where text is wanted, `8080`, `1.10` and `true` are meant as they are written."""
    node = file.root.find(problem["loc"])[0]
    is_misread = problem["type"] == "string_type" and not isinstance(node.value, str)
    if not is_misread or node.spelling is None or (node.value is None and node.spelling):
        return False
    node.value = node.spelling
    return True


def take_in_lower_case(file: File, problem: Any) -> bool:
    """`Kind: Public`. A name or a text keeps its case."""
    path = problem["loc"]
    if problem["type"] == "extra_forbidden":
        node, key = file.root.find(path[:-1])[0], path[-1].strip().lower()
        if key not in keys_at(path[:-1]) or key in node.value or path[-1] not in node.value:
            return False
        node.value[key], node.key_lines[key] = node.value.pop(path[-1]), node.key_lines[path[-1]]
        return True
    node = file.root.find(path)[0]
    if problem["type"] != "literal_error" or not isinstance(word := node.value, str):
        return False
    node.value = word.strip().lower()
    return bool(node.value != word)


def cause_of(problem: Any) -> str:
    """Never with the value, which may be a secret."""
    path = problem["loc"]
    if problem["type"] == "missing":
        return f"The key {path[-1]} is missing."
    if problem["type"] == "extra_forbidden":
        return f"There is no such key.{instead_of(path)}"
    if problem["type"] == "model_type" and path:
        return f"{MAPPING} The keys are: {', '.join(keys_at(path))}."
    said = problem["msg"].removeprefix("Value error, ").replace("Input should", "This should")
    return CAUSES.get(problem["type"]) or f"{said.removesuffix('.')}."


def instead_of(path: Any) -> str:
    key, known = path[-1], keys_at(path[:-1])
    if hint := ELSEWHERE.get((path[0], key)):
        return f" {hint}"
    if key in catalogue.lists():
        return " It is a section of its own, at the top of the file."
    return suggestion(key, known) or f" The keys here are: {', '.join(known)}." * bool(known)


def suggestion(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word[:100].lower(), list(known), n=1, cutoff=0.65)
    return f" Did you mean {close[0]}?" if close else ""


def keys_at(path: Path) -> list[str]:
    model = catalogue.file_model()
    for step in path:
        if isinstance(step, str) and step in model.model_fields:
            model = next(bodies_in(model.model_fields[step].annotation), model)
    return list(model.model_fields)


def bodies_in(shape: Any) -> Iterator[type[BaseModel]]:
    if catalogue.is_body(shape):
        yield shape
    for inner in get_args(shape):
        yield from bodies_in(inner)


def identity_of(values: Values, keys: Iterable[str], *, fold: bool = True) -> tuple[str, ...]:
    """Names are unique whatever their case. A rule's pattern, in a list part, is not a name."""
    words = (str(values.get(key) or "") for key in keys)
    return tuple(word.strip().removeprefix("#").lower() if fold else word for word in words)


def repeats(file: File, document: Values) -> Iterator[str]:
    for key, section in catalogue.lists().items():
        entries = document.get(key, [])
        if not section.repeats:
            yield from twins(file, (key,), [identity_of(e, section.identity) for e in entries])
        for number, entry in enumerate(entries):
            for part in catalogue.parts_of(key):
                if isinstance(part, ListPart):
                    items = entry.get(part.key, [])
                    names = [identity_of(item, part.identity, fold=False) for item in items]
                    yield from twins(file, (key, number, part.key), names)


def twins(file: File, path: Path, identities: list[tuple[str, ...]]) -> Iterator[str]:
    firsts: dict[tuple[str, ...], int] = {}
    for number, identity in enumerate(identities):
        if (first := firsts.setdefault(identity, number)) != number:
            line, name = file.root.find((*path, first))[1], " ".join(filter(None, identity))
            yield file.say((*path, number), f"{name[:100]} is given twice: also on line {line}.")
