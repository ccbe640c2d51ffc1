"""From a plan's files to a `Plan`."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from plans.engine.commands import read_checks
from plans.engine.dependencies import read_references
from plans.engine.errors import NoSuchPlan, ParseError
from plans.engine.markdown import LINK, UNSEEN, decode, plain, read_lines
from plans.engine.models import Document, Feature, Files, Plan, Problem, Story, Task, Where
from plans.engine.phases import read_phases
from plans.engine.references import NUMBERED, Names, feature_id, id_of_path, story_id
from plans.engine.targets import leaves_repository, read_targets

LAYOUT = {
    "features": "features/NN-name.md",
    "stories": "stories/FF/NN-name.md",
    "tasks": "tasks/FF/SS/NN-name.md",
}
SUFFIXES = (".md", ".markdown")
MAX_FILE_BYTES = 2_000_000
TITLE_PREFIX = re.compile(
    r"(?:(?:plan|feature|story|task) ?[FST\d. ]*+|[FST]\d[FST\d.]*+ ?)[:—–-] *+|F\d+\.S\d+ ",  # noqa: RUF001
    re.I,
)
TICK = re.compile(r"\[[xX]\]")


class Entry(NamedTuple):
    numbers: tuple[int, ...]  # One for a feature, two for a story, three for a task.
    file: str
    slug: str


def is_plan_file(path: str) -> bool:
    """Whether the parser reads the file at this path in a plan's folder."""
    parts = path.lower().split("/")
    if parts == ["readme.md"]:
        return True
    aside = parts[-1] in ("readme.md", "index.md") or any(p.startswith((".", "_")) for p in parts)
    return parts[0] in LAYOUT and parts[-1].endswith(SUFFIXES) and not aside


def parse_plan(files: Files) -> Plan:
    """Raises `NoSuchPlan` or `ParseError`. Files that are no part of a plan are passed over."""
    paths = sorted(filter(is_plan_file, files))
    if odd := next((path for path in paths if UNSEEN.search(path) or "\n" in path), None):
        raise ParseError(Where(ascii(odd), 1), "This name has characters that cannot be shown.")
    readme_path = next((path for path in paths if "/" not in path), None)
    strays = {p for p in paths if "/" in p and not NUMBERED.match(p.rpartition("/")[2])}
    entries = sorted(_entry(path) for path in paths if "/" in path and path not in strays)
    readme = Document(**_read("plan", readme_path or "README.md", files, "Plan"))
    if not entries and "features" not in readme.sections:
        raise NoSuchPlan(f"There is no plan here: no file is named like {LAYOUT['features']}.")
    readme.checks = read_checks(readme, "criteria")
    features, stories = _tree(entries, files)
    if not stories:
        where = next((f.where for f in features.values()), None)
        raise ParseError(
            where or Where(readme.file, readme.sections["features"]),
            f"The plan has no stories. Write each as {LAYOUT['stories']}.",
        )
    names = Names(features)
    for story in stories.values():
        story.references = read_references(story, names)
    for feature in features.values():
        feature.references = read_references(feature, names)
    phases, problems = read_phases(readme, features, names)
    plan = Plan(
        readme=readme, features=features, stories=stories, phases=phases, problems=[], digest=""
    )
    if not readme.text.strip():
        problems.append(Problem(readme.where, "This is missing or empty, so the plan has no goal."))
    unread = "This is not read, since its name has no number. If that is meant, start it with _."
    problems += [Problem(Where(path, 1), unread) for path in strays]
    plan.problems = sorted({*problems, *_problems(plan)})
    said = "\0".join(f"{d.id}\0{TICK.sub('[ ]', d.text).strip()}" for d in plan.documents())
    plan.digest = hashlib.sha256(said.encode()).hexdigest()
    return plan


def slugify(words: str) -> str:
    letters = unicodedata.normalize("NFKD", words[:200]).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", letters.lower()).strip("-")[:60].rstrip("-")


def _entry(path: str) -> Entry:
    kind, *parts = path.split("/")
    pattern = LAYOUT[kind.lower()]
    found = [number for part in parts if (number := NUMBERED.match(part))]
    if not len(found) == len(parts) == pattern.count("/"):
        raise ParseError(
            Where(path, 1),
            f"Name this file like {pattern}, or start its name with _ to leave it out.",
        )
    name = parts[-1].rpartition(".")[0][found[-1].end() :]
    return Entry(tuple(int(number[1]) for number in found), path, name.strip("-_. "))


def _read(name: str, file: str, files: Files, fallback: str) -> dict[str, Any]:
    """The fields that every kind of document has."""
    content = files.get(file, "")
    if len(content) > MAX_FILE_BYTES:
        raise ParseError(
            Where(file, 1), f"A plan's file may have {MAX_FILE_BYTES:,} bytes at most."
        )
    text = decode(file, content)
    heading, lines, sections = read_lines(file, text)
    if name != "plan" and not (heading or sections):
        fault = "has no heading" if lines else "is empty"
        raise ParseError(Where(file, 1), f"This file {fault}. Give it a title and its sections.")
    title = plain(heading, 120)
    if prefix := TITLE_PREFIX.match(title):
        title = title[prefix.end() :]
    return {
        "id": name,
        "title": title or re.sub(r"[-_]+", " ", fallback).capitalize() or name,
        "slug": slugify(fallback) or slugify(title),
        "file": file,
        "text": text,
        "lines": lines,
        "sections": sections,
    }


def _tree(entries: list[Entry], files: Files) -> tuple[dict[str, Feature], dict[str, Story]]:
    """The entries are sorted, so a parent comes before its children."""
    features: dict[str, Feature] = {}
    stories: dict[str, Story] = {}
    seen: dict[tuple[int, ...], str] = {}
    for numbers, file, slug in entries:
        if (first := seen.setdefault(numbers, file)) != file:
            raise ParseError(Where(file, 1), f"{first} has the same number. Renumber one of them.")
        if len(numbers) > 1 and numbers[:-1] not in seen:
            folder = "features" if len(numbers) == 2 else f"stories/{numbers[0]:02}"
            missing = f"{folder}/{numbers[-2]:02}-name.md"
            raise ParseError(Where(file, 1), f"This belongs to nothing: no file is like {missing}.")
        home = feature_id(numbers[0])
        if len(numbers) == 1:
            feature = features[home] = Feature(**_read(home, file, files, slug))
            feature.checks = read_checks(feature, "criteria")
            continue
        name = story_id(home, numbers[1])
        if len(numbers) == 2:
            story = stories[name] = Story(**_read(name, file, files, slug), feature=home)
            story.checks = read_checks(story, "criteria")
            features[home].stories.append(story)
        else:
            task = Task(**_read(f"{name}.T{numbers[2]:02}", file, files, slug))
            task.checks, task.targets = read_checks(task, "verification"), read_targets(task)
            stories[name].tasks.append(task)
    return features, stories


def _problems(plan: Plan) -> Iterator[Problem]:
    present = {document.id for document in plan.documents()}
    for feature in plan.features.values():
        if not feature.stories:
            yield Problem(feature.where, f"{feature.id} has no stories, so no group will build it.")
    for document in plan.documents():
        for line in document.lines:
            if line.section in LAYOUT and line.fence is None:
                for _, angled, bare in LINK.findall(line.text):
                    name = _listed(angled or bare, document.file)
                    if name and name not in present:
                        message = f"This links to {angled or bare}, but the plan has no {name}."
                        yield Problem(Where(document.file, line.number), message)
    for task in plan.tasks:
        for path, where in task.targets:
            if leaves_repository(path):
                yield Problem(where, f"{path} is outside the repository, so it is not measured.")


def _listed(path: str, file: str) -> str:
    name = id_of_path(path, file)
    task = re.search(r"tasks/[^/]+/[^/]+/(\d{1,6})", path)
    return f"{name}.T{int(task[1]):02}" if name and task else name
