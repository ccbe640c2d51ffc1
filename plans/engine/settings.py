"""What a project says beside its plans: its expectations and its defaults. Both are only read."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from plans.engine.errors import ParseError
from plans.engine.groups import HITL_MODES, PROFILES, TESTING_MODES
from plans.engine.markdown import decode, plain
from plans.engine.models import Files, Where

CONFIG_FOLDER = ".agents/skills/agentteams-config"
SETTINGS_FOLDERS = (".agentteams", CONFIG_FOLDER)
EXPECTATION_FILES = (".agentteams/expectations.yaml", ".agentteams/expectations.yml")
MAX_EXPECTATIONS = 50
MAX_EXPECTATION_CHARS = 100_000
NAME_KEYS = ("name", "id", "title", "expectation")
KEYWORD_KEYS = ("keywords", "keyword", "words", "terms", "match", "matches")
CHOICES = {"budget": tuple(PROFILES), "hitl": HITL_MODES, "testing": TESTING_MODES}
# One pattern reads YAML, JSON, TOML, and a bullet or a table's row in Markdown.
SETTING = re.compile(
    r"(?:^|[{,])[\s|*`\"'-]*+(?:(?:default|token)[ _-]?)?(?P<key>budget|hitl|testing)"
    r"(?:[ _-]?(?:profile|mode|pause))?[\s*`\"']*+[:=|][\s*`\"']*+"
    r"(?P<value>\w[\w-]*+(?: ?\+ ?\w+| only)?)(?P<last>[\s*`\"'.]*+(?=$|[,}|#]))?",
    re.I,
)


class Expectation(NamedTuple):
    name: str
    keywords: tuple[str, ...] = ()  # Any one shows it. With none, the name's own words do.


class Defaults(NamedTuple):
    budget: str = "conservative"
    hitl: str = "hard"
    testing: str = "tests+gate"


DEFAULT_EXPECTATIONS = [
    Expectation(name)
    for name in ("schema", "tests", "acceptance gate", "declared dependencies", "examples")
]


def is_settings_file(path: str) -> bool:
    path = path.lower()
    is_text = path.endswith((".md", ".json", ".yaml", ".yml", ".toml"))
    return path in EXPECTATION_FILES or (is_text and path.startswith(f"{CONFIG_FOLDER}/"))


def read_defaults(files: Files) -> Defaults:
    """A file of data outranks what the skill's Markdown says."""
    found: dict[str, str] = {}
    paths = [p for p in files if is_settings_file(p) and p.lower() not in EXPECTATION_FILES]
    for path in sorted(paths, key=lambda path: (path.lower().endswith(".md"), path)):
        for number, line in enumerate(decode(path, files[path]).split("\n"), 1):
            for setting in () if line.lstrip().startswith("#") else SETTING.finditer(line):
                key = setting["key"].lower()
                value = re.sub(" ?[+] ?", "+", setting["value"].lower())
                value = value.replace("_", "-").replace(" ", "-")
                if value in CHOICES[key]:
                    found.setdefault(key, value)
                # With more words after it, it is a sentence on the subject.
                elif setting["last"] is not None and value != "null":
                    wanted = ", ".join(CHOICES[key])
                    message = f"The {key} cannot be {setting['value']!r}. Choose from {wanted}."
                    raise ParseError(Where(path, number), message)
    return Defaults(**found)


def read_expectations(files: Files) -> list[Expectation]:
    path = min((path for path in files if path.lower() in EXPECTATION_FILES), default=None)
    if path is None:
        return DEFAULT_EXPECTATIONS
    import yaml

    text = decode(path, files[path]).expandtabs(2)
    if len(text) > MAX_EXPECTATION_CHARS:
        raise ParseError(Where(path, 1), f"This may have {MAX_EXPECTATION_CHARS:,} characters.")
    try:
        # Nodes, not values: they know their lines, and `no` or `1.10` stay as they were typed.
        top = yaml.compose(re.sub(r"(?m)^( *)[*+•] ", r"\1- ", text), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        where = Where(path, mark.line + 1 if mark else 1)
        raise ParseError(where, f"This is not YAML: {getattr(error, 'problem', error)}.") from None
    if top is None:
        return DEFAULT_EXPECTATIONS
    fields = _fields(top)
    lists = [node for node in fields.values() if node.id == "sequence"]
    wrapper = next((fields[key] for key in fields if re.search("^expect|^checks$", key)), None)
    listed = wrapper or (lists[0] if len(lists) == len(fields) == 1 else top)
    found = {e.name.casefold(): e for e in _expectations(listed, path, text) if e.name}
    if len(found) > MAX_EXPECTATIONS:
        raise ParseError(Where(path, 1), f"List {MAX_EXPECTATIONS} expectations at most.")
    return list(found.values()) or DEFAULT_EXPECTATIONS


def _expectations(node: Any, path: str, text: str) -> Iterator[Expectation]:
    if node.id == "scalar":  # One on each line, or with commas between.
        written = node.value if node.style else text[node.start_mark.index : node.end_mark.index]
        names = re.split(r"[,\n]", re.sub(r"(?m)^ *(?:-|\d+[.)]) *", "", written))
        yield from (Expectation(plain(name, 80)) for name in names)
        return
    for entry in node.value if node.id == "sequence" else [node]:
        fields = _fields(entry)
        name = next((fields[key] for key in NAME_KEYS if key in fields), None)
        if entry.id == "scalar":
            yield Expectation(plain(entry.value, 80))
        elif name is not None and name.id == "scalar":
            yield from _described(name, entry)
        elif fields and name is None:
            for key, details in entry.value:
                yield from _described(key, details)
        else:
            where = Where(path, entry.start_mark.line + 1)
            raise ParseError(where, "An expectation is a name, or has a name and keywords.")


def _described(name: Any, details: Any) -> Iterator[Expectation]:
    fields = _fields(details)
    switch = fields.get("enabled", details)
    if name.id != "scalar" or (switch.id == "scalar" and switch.value.lower() in ("false", "no")):
        return
    words = next((fields[key] for key in KEYWORD_KEYS if key in fields), None)
    if details.id == "sequence" or (words and words.id == "sequence"):
        keywords = [node.value for node in (words or details).value if node.id == "scalar"]
    else:
        keywords = re.split("[,|]", words.value) if words and words.id == "scalar" else []
    yield Expectation(plain(name.value, 80), tuple(w.strip() for w in keywords[:50] if w.strip()))


def _fields(node: Any) -> dict[str, Any]:
    pairs = node.value if node.id == "mapping" else ()
    return {key.value.lower(): value for key, value in pairs if key.id == "scalar"}
