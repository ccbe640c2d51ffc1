"""Every way in which a plan names a story or a feature."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from plans.engine.markdown import LINK
from plans.engine.models import Feature

TOKEN = re.compile(
    rf"(?P<link>{LINK.pattern})"
    r"|(?<![\w./\\%-])(?P<path>[\w./\\%-]+?\.(?:md|markdown)\b"
    r"|[./]*+(?:[\w-]++/)*?(?:stories|features)/\d[\w/-]*+)"
    r"|(?<![^\W_])(?:"
    r"story (?P<dotted>\d{1,6})[./](?P<dotted_story>\d{1,6})"
    r"|(?:s|story ?#?)(?P<of_story>\d{1,6}) (?:of|in|from) (?:f|feature ?#?)(?P<of>\d{1,6})"
    r"|(?:f-?|features? ?#?)(?P<feature>\d{1,6})"
    r"(?:(?: ?[./:_>-] ?| |(?:,| [—–→])? (?=stor)|'s )?(?:s-?|stor(?:y|ies) ?#?)(?P<story>\d{1,6})"  # noqa: RUF001
    r"|\.(?P<short>\d{1,6}))?"
    r"|(?:s|stor(?:y|ies) ?#?)(?P<alone>\d{1,6})"
    r"|(?P<number>\d{1,6})"
    r")(?:[./ ]?T\d{1,6})?(?![^\W_])",
    re.I,
)
NUMBERED = re.compile(r"(?:f|s|t|feature|story|task)?[-_]?(\d{1,6})(?![^\W_])", re.I)
RANGE = re.compile(r"(?! — )[`* ]*+(?:[-–—…]|\.{2,3}|to|through|thru)[`* ]*+$", re.I)  # noqa: RUF001
JOINED = re.compile(r"(?>(?:[`*_,;&+/ ]|\b(?:and|or|both|also|on|by|stor(?:y|ies)|the)\b)*)$", re.I)
ASIDE = re.compile(r"[`* ]*+[(:—–-][`( ]*+$")  # noqa: RUF001
# In prose, S3 is more often a place to keep files than a story.
STORAGE = re.compile(r"\b(?:AWS|Amazon|an|the) S3\b|\bS3[ -](?:bucket|storage|compat)")
MAX_RANGE = 10_000


class Names:
    """All that a plan's text can refer to."""

    def __init__(self, features: Mapping[str, Feature]) -> None:
        stories = [story for feature in features.values() for story in feature.stories]
        self.features = features
        self.stories = [story.id for story in stories]
        self.ranks = {name: rank for rank, name in enumerate(self.stories)}
        named = [
            (title, owner.id)
            for owner in (*stories, *features.values())
            for title in {owner.title.casefold(), owner.slug}
        ]
        counts = Counter(title for title, _ in named)
        self.titles = {title: owner for title, owner in named if title and counts[title] == 1}


@dataclass
class Mention:
    """An id, or a range of them, with where in the text it starts and ends."""

    ids: list[str]
    start: int
    end: int


def feature_id(number: int | str) -> str:
    return f"F{int(number):02}"


def story_id(feature: str, number: int | str) -> str:
    return f"{feature}.S{int(number):02}"


def id_of_path(path: str, file: str) -> str:
    """The feature or story that a path in `file` leads to, whether or not it exists; or ""."""
    path = unquote(path.partition("#")[0]).replace("\\", "/")
    if "://" in path and "/stories/" not in path:
        return ""
    for candidate in (path, posixpath.normpath(posixpath.join(posixpath.dirname(file), path))):
        parts = candidate.lower().rstrip("/").split("/")
        for index in reversed(range(len(parts))):
            if parts[index] in ("features", "stories", "tasks"):
                found = [NUMBERED.match(part) for part in parts[index + 1 : index + 3]]
                numbers = [number[1] for number in found if number]
                if not numbers or len(numbers) < len(found):
                    return ""
                feature = feature_id(numbers[0])
                return story_id(feature, numbers[1]) if len(numbers) > 1 else feature
        # `02/01-login.md`, as seen from the folder of stories.
        if (short := re.fullmatch(r"(\d{1,6})/(\d{1,6})\b[^/]*", candidate)) is not None:
            return story_id(feature_id(short[1]), short[2])
    return ""


def mentions(text: str, file: str, own: str, names: Names) -> list[Mention]:
    """`own` is the id of what the text belongs to. A bare `S02` is in the same feature."""
    found: list[Mention] = []
    counted = False  # After "stories 1" or "features 1", a bare number is one more of them.
    bare = False
    for token in TOKEN.finditer(text):
        start, end = token.span()
        last = found[-1].ids[-1] if found else ""
        feature, _, story = last.partition(".")
        gap = text[found[-1].end : start][:200] if last else "?"
        ranged = bool(RANGE.match(gap))
        joined = ranged or bool(JOINED.match(gap))
        if number := token["number"]:
            if not (joined and (counted or (ranged and " " not in gap))):
                continue
            name = story_id(feature, number) if story else feature_id(number)
        elif token["link"] or token["path"]:
            name = id_of_path(token["path"] or token[3] or token[4] or "", file)
            if not name and token["link"] and (named := mentions(token[2], file, own, names)):
                name = named[0].ids[0]
            # In "Story 2 (stories/01/02-login.md)" the path says which story 2.
            if bare and ASIDE.match(gap) and name.endswith(f".{story}"):
                start, ranged = found.pop().start, False
        elif number := token["alone"]:
            if token[0] == "S3" and STORAGE.search(text[max(start - 8, 0) : end + 9]):
                continue
            name = story_id(own.partition(".")[0], number) if own else ""
            if last and not story and gap.strip() == "(":  # "F02 (S01, S03)"
                found.pop()
                name, counted = story_id(feature, number), True
            # In "F02.S01, S03" the second is a story of the text's own feature, if it can be.
            elif joined and (
                counted or ranged or gap == "/" or name == own or name not in names.ranks
            ):
                name = story_id(feature, number)
        else:
            name = feature_id(token["feature"] or token["dotted"] or token["of"])
            number = token["story"] or token["short"] or token["dotted_story"] or token["of_story"]
            name = story_id(name, number) if number else name
        bare = bool(token["alone"])
        counted = bool(re.match(r"[^/]*(?:stories|features) ", token[0], re.I)) or (
            counted and bool(token["number"] or (bare and (joined or gap.strip() == "(")))
        )
        if ranged and name and (between := _between(last, name, names)):
            found[-1].ids += between
            found[-1].end = end
        elif name:
            found.append(Mention([name], start, end))
    return found


def _between(first: str, last: str, names: Names) -> list[str]:
    """After the first, up to the last. A gap in the numbering is no reference to nothing."""
    if first in names.ranks and last in names.ranks:
        return names.stories[names.ranks[first] + 1 : names.ranks[last] + 1]
    low, high = ([int(n) for n in re.findall(r"\d+", name)] for name in (first, last))
    if len(low) != len(high) or low[:-1] != high[:-1] or not 0 < high[-1] - low[-1] <= MAX_RANGE:
        return []
    stem = first.rstrip("0123456789")
    inner = (f"{stem}{number:02}" for number in range(low[-1] + 1, high[-1]))
    return [*(name for name in inner if name in names.ranks or name in names.features), last]
