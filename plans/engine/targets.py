"""The files that a task will change."""

import posixpath
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from plans.engine.markdown import CODE, LINK, Item, items
from plans.engine.models import Document, SizeOf, Target, Where

LINE_NUMBERS = re.compile(r"(?::L?\d+(?:-L?\d+)?|#L\d+(?:-L?\d+)?|::\w+)$")
PATH = re.compile(r"[\w.*@~/\[(][\w./\\*@+$\[\]() -]*+$")
BARE_NAMES = re.compile(r"[A-Z]\w*file$|LICEN[CS]E$|README$|CODEOWNERS$|VERSION$")
REMARK = re.compile(r" (?:[—–-]|--) |: | \(")  # noqa: RUF001
VERB = re.compile(r"\W*(?:new|add|create|modify|edit|update|change|delete|remove)\W*\s", re.I)


def read_targets(document: Document) -> list[Target]:
    found: dict[str, Target] = {}
    for item in items(document.section("targets")):
        rows = item.text.split("\n") if item.kind != "bullet" else [item.text]
        for number, row in enumerate(rows, item.number):
            for written in _paths(row, item):
                path = posixpath.normpath(written.replace("\\", "/"))
                found.setdefault(path, Target(path, Where(document.file, number)))
    return list(found.values())


def _paths(text: str, item: Item) -> list[str]:
    """Those at the start. What follows a dash or a colon is a remark, which may name others."""
    if item.kind == "row":
        return next(filter(None, (_leading(cell.strip(), False) for cell in text.split("|"))), [])
    return _leading(text.strip(), item.kind == "bullet")


def _leading(text: str, in_bullet: bool) -> list[str]:
    text = LINK.sub(lambda link: link[1] if _is_path(link[1].strip("`")) else link[3] or "", text)
    if verb := VERB.match(text):
        text = text[verb.end() :]
    spans = list(CODE.finditer(text))
    opening = REMARK.split(text.replace("\n", " "), 1)[0]
    if spans and ("`" in opening or not any(map(_is_path, opening.split()))):
        remark = REMARK.search(text, spans[0].end())
        names = [span[2].strip() for span in spans if not remark or span.start() < remark.start()]
    else:
        names = [re.sub(r"^\*\*(?!/)|(?<!/)\*\*$", "", w.rstrip(",;:.")) for w in opening.split()]
    names = [LINE_NUMBERS.sub("", name) for name in names]
    first_is_file = in_bullet and text.startswith("`")
    return [
        name
        for index, name in enumerate(names)
        if _is_path(name) or (first_is_file and not index and re.fullmatch(r"(?!None)[\w-]+", name))
    ]


def _is_path(name: str) -> bool:
    if len(name) > 400 or not PATH.match(name) or name.lower() in ("n/a", "e.g", "i.e", "and/or"):
        return False
    return bool(re.search(r"[/\\]|\.[A-Za-z][\w-]*$", name) or BARE_NAMES.match(name))


def leaves_repository(path: str) -> bool:
    return path.startswith(("/", "~")) or ".." in path.split("/")


def covers(target: str, path: str) -> bool:
    """A target may be a file, a folder, or a pattern with `*`."""
    if "*" in target:
        pattern = target.replace("[", "[[]")
        return fnmatchcase(path, pattern) or fnmatchcase(path, pattern.replace("**/", ""))
    return path == target or path.startswith(f"{target}/")


def sizes_from(listing: Mapping[str, int]) -> SizeOf:
    """For a repository that is known by the sizes of its files, as `git ls-tree -rl` gives them."""

    def size_of(target: str) -> int | None:
        if target in listing or "*" not in target:
            return listing.get(target)
        sizes = [size for path, size in listing.items() if covers(target, path)]
        return sum(sizes) if sizes else None

    return size_of
