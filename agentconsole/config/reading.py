"""From a file's bytes to plain data that remembers its lines.

Values are built from the parser's events, by YAML 1.2: `no` and `08:00` are text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import core.text
from core.errors import Invalid

MAX_BYTES = 8 * 2**20
TOO_LARGE = f"A file may have {MAX_BYTES >> 20} MB. Split it into several."
MAX_VALUES, MAX_DEPTH = 200_000, 60
WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
FRACTION = re.compile(r"-?[0-9]{1,18}\.[0-9]*(e[-+][0-9]{1,2})?")
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
MERGE = "<<"
HASH_WORD = re.compile(r" #\w")
LINE_BREAK = re.compile(r"[\n\x85\u2028\u2029]")

Path = tuple[str | int, ...]


class Unreadable(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass
class Node:
    line: int
    value: Any  # A scalar, a list of nodes, or a dict of them.
    spelling: str | None = None  # Of a scalar with no quotes, which may be meant as text.
    key_lines: dict[str, int] = field(default_factory=dict)
    values: int = 1  # These two count each alias as all that it stands for.
    chars: int = 0
    depth: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def find(self, path: Path) -> tuple["Node", int, Path]:
        """As far along the path as the file goes: the node, its key's line, and the way there."""
        node, line, way = self, self.line, list[str | int]()
        for step in path:
            if isinstance(node.value, dict) and isinstance(step, str) and step in node.value:
                node, line = node.value[step], node.key_lines[step]
            elif isinstance(node.value, list) and step in range(len(node.value)):
                node = node.value[int(step)]
                line = node.line
            else:
                continue
            way.append(step)
        return node, line, tuple(way)

    def adopt(self, child: "Node") -> "Node":
        self.values, self.chars = self.values + child.values, self.chars + child.chars
        self.depth = max(self.depth, child.depth + 1)
        if self.values > MAX_VALUES or self.chars > 2 * MAX_BYTES or self.depth > MAX_DEPTH:
            raise Unreadable(child.line, "With its aliases written out, the file is too large.")
        return child


def decode(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise Invalid(f"{name}: {TOO_LARGE}")
    return core.text.decode(data, name)


def parse(text: str) -> Node:
    import yaml

    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if odd := UNPRINTABLE.search(text):
        cause = f"The character U+{ord(odd[0]):04X} cannot be in YAML. Save the file as UTF-8 text."
        raise Unreadable(text.count("\n", 0, odd.start()) + 1, cause)
    if len(text.encode()) > MAX_BYTES:
        raise Unreadable(1, TOO_LARGE)
    try:
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return Builder(events, LINE_BREAK.split(text)).document()
    except yaml.MarkedYAMLError as error:
        raise not_yaml(error, text) from None


def not_yaml(error: Any, text: str) -> Unreadable:
    """Without the line's own text, which may hold a secret."""
    lines = text.split("\n")
    line = min(error.problem_mark.line + 1, len(text.rstrip("\n").split("\n")))
    cause = f"This is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f", {error.context} that begins on line {error.context_mark.line + 1}"
    if re.match(r" *\t", lines[line - 1]):
        cause += ". Indent with spaces, not tabs"
    elif lines[line - 1].startswith("```"):
        cause += ". Take out the lines with ```"
    elif "\xa0" in "".join(lines[max(line - 2, 0) : line]):
        cause += ". There is a no-break space here or on the line before"
    elif special := re.match(r" *(?:- )?(?:\w+: +)?([*@`%])", lines[line - 1]):
        cause += f". Put quotes around a text that begins with {special[1]}"
    elif "mapping values" in cause:
        cause += ". Check the indentation, and put quotes around a text with “: ” in it"
    return Unreadable(line, f"{cause}.")


class Builder:
    def __init__(self, events: Iterator[Any], lines: list[str]) -> None:
        self.events, self.lines = events, lines
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        found = None
        for event in self.events:
            if kind(event) == "DocumentStart":
                node = self.node(next(self.events), 0)
                if node.value is not None and found:
                    cause = "A second document begins here. Join them, or apply each by itself."
                    raise Unreadable(event.start_mark.line + 1, cause)
                found = found if node.value is None else node
        if found is None:
            raise Unreadable(1, "The file is empty.")
        return found

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if kind(event) == "Alias":
            if event.anchor not in self.anchors:
                cause = "No finished value above has this anchor. Quote a text that begins with *."
                raise Unreadable(line, cause)
            return self.anchors[event.anchor]
        if event.tag:
            raise Unreadable(line, "Tags are not supported. Quote a text that begins with !.")
        if depth > MAX_DEPTH:
            raise Unreadable(line, f"This is nested more than {MAX_DEPTH} levels deep.")
        if kind(event) == "Scalar":
            self.check_comment(event)
            node = scalar(event, line)
        elif kind(event) == "SequenceStart":
            node = Node(line, [])
            while kind(item := next(self.events)) != "SequenceEnd":
                node.value.append(node.adopt(self.node(item, depth + 1)))
        else:
            node = self.mapping(line, depth)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def check_comment(self, event: Any) -> None:
        """`place: #ops` and `Post it in #ops` are sound YAML, and never what was meant."""
        end = event.end_mark
        if event.style or end.line >= len(self.lines):
            return
        is_open = not event.value or (" " in event.value and re.search(r"[^\W\d]", event.value))
        if is_open and HASH_WORD.match(self.lines[end.line], end.column):
            cause = "Put quotes around a text with # in it, or a space after the # of a comment."
            raise Unreadable(end.line + 1, f"YAML would drop all from the # on. {cause}")

    def mapping(self, line: int, depth: int) -> Node:
        node, is_merging = Node(line, {}), False
        while kind(event := next(self.events)) != "MappingEnd":
            key = node.adopt(self.node(event, depth + 1))
            if kind(event) != "Scalar":
                raise Unreadable(key.line, "A key must be text. Quote a value that begins with {.")
            if (first := node.key_lines.get(event.value)) is not None:
                cause = f"The key {event.value[:100]} is given twice: also on line {first}."
                raise Unreadable(key.line, cause)
            node.key_lines[event.value] = key.line
            is_merging |= key.spelling == MERGE
            node.value[event.value] = node.adopt(self.node(next(self.events), depth + 1))
        if is_merging:
            merged = node.value.pop(MERGE)
            for other in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(other.value, dict):
                    raise Unreadable(node.key_lines[MERGE], "Only a mapping can be merged in.")
                node.value = other.value | node.value
                node.key_lines = other.key_lines | node.key_lines
        return node


def kind(event: object) -> str:
    return type(event).__name__.removesuffix("Event")


def scalar(event: Any, line: int) -> Node:
    text = value = event.value
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise Unreadable(line, "A text cannot hold a NUL character or half a surrogate pair.")
    if event.style:
        return Node(line, text, chars=len(text))
    if text.lower() in WORDS and text in (text.lower(), text.upper(), text.title()):
        value = WORDS[text.lower()]
    elif INTEGER.fullmatch(text):
        value = int(text)
    elif FRACTION.fullmatch(text):
        value = float(text)
    return Node(line, value, text, chars=len(text))


def variables_in(data: Any) -> set[str]:
    """The environment variables from which the file takes secrets."""
    if isinstance(data, list):
        return {name for item in data for name in variables_in(item)}
    if not isinstance(data, dict):
        return set()
    given = by_lower_key(data).get("secrets")
    sources = map(by_lower_key, given.values() if isinstance(given, dict) else ())
    own = {str(each["env"]) for each in sources if "env" in each}
    return own | variables_in(list(data.values()))


def by_lower_key(data: Any) -> dict[str, Any]:
    return {key.strip().lower(): data[key] for key in data} if isinstance(data, dict) else {}
