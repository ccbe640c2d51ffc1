"""Every way in which a plan names a story or a feature."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from plans.engine.markdown import LINK, Item, items, plain
from plans.engine.models import Document, Feature, Reference, Story, Where

TOKEN = re.compile(
    rf"(?P<link>{LINK.pattern})"
    r"|(?<![\w./\\%-])(?P<path>[\w./\\%-]+?\.(?:md|markdown)\b"
    r"|[./]*+(?:[\w-]++/)*?(?:stories|features)/\d[\w/-]*+)"
    r"|(?<![^\W_])(?:"
    r"story (?P<dotted>\d{1,6})[./](?P<dotted_story>\d{1,6})"
    r"|(?:s|story ?#?)(?P<of_story>\d{1,6}) (?:of|in|from) (?:f|feature ?#?)(?P<of>\d{1,6})"
    r"|(?:f-?|features? ?#?)(?P<feature>\d{1,6})"
    r"(?:(?: ?[./:_>-] ?| |,? (?=story)|'s )?(?:s-?|stor(?:y|ies) ?#?)(?P<story>\d{1,6})"
    r"|\.(?P<short>\d{1,6}))?"
    r"|(?:s|stor(?:y|ies) ?#?)(?P<alone>\d{1,6})"
    r"|(?P<number>\d{1,6})"
    r")(?:[./ ]?T\d{1,6})?(?![^\W_])",
    re.I,
)
NUMBERED = re.compile(r"(?:f|s|t|feature|story|task)?[-_]?(\d{1,6})(?![^\W_])", re.I)
RANGE = re.compile(r"[`* ]*+(?:[-–—…]|\.{2,3}|to|through|thru)[`* ]*+$", re.I)  # noqa: RUF001
JOINED = re.compile(r"(?:[`*_,;&+/ ]|\b(?:and|or|both|also|on|by|stor(?:y|ies)|the)\b)*+$", re.I)
NOTHING = re.compile(
    r"[\W_]*+(?:$|(?:none|nothing|n/?a|nil|no(?: \w+)? (?:dependenc|prerequisite|blocker)\w+"
    r"|independent|no\W*$)(?![^\W_]))",
    re.I,
)
EXCEPT = re.compile(
    r"\b(?:except|other than|beyond|besides|apart from|but (?:needs|after))\b", re.I
)
NOT_NEEDED = re.compile(
    r"\b(?:(?:un)?blocks|enables|(?:required|needed) by|in parallel (?:with|to)|independent of|"
    r"not(?: (?:depend(?:ent)? on|blocked by|need|on))?)[\W_]*$",
    re.I,
)
PHRASE = re.compile(
    r"\b(?:(?P<plain>depend(?:s|ent|ing)? +(?:up)?on|blocked +(?:by|on))|requires|consumes|"
    r"waits? +(?:for|on)|(?P<after>after|once))\b",
    re.I,
)
LANDS = re.compile(
    r"[^.;]{0,60}?\b(?:lands?|landed|ships?|merges?|(?:is|are) (?:done|merged|complete|finished))",
    re.I,
)
DENIED = re.compile(r"(?:\b(?:not|never|no longer|nothing|nor)|n['’]t)(?: \w+ly| be)?\W*$", re.I)  # noqa: RUF001
CLAUSE_END = re.compile(r"[.!?;](?: |$)|\b(?:but|which|while|whereas|because|so|unlike)\b", re.I)
MAX_RANGE = 10_000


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


class Mention:
    """One or more ids in a row, with where in the text they start and end."""

    def __init__(self, ids: list[str], start: int, end: int) -> None:
        self.ids, self.start, self.end = ids, start, end


def mentions(text: str, file: str, home: str, stories: Mapping[str, Story]) -> list[Mention]:
    """`home` is the feature that a bare `S02` is in, unless it continues a list or a range."""
    found: list[Mention] = []
    counted = False  # After "stories 1" or "features 1", a bare number is one more of them.
    for token in TOKEN.finditer(text):
        last = found[-1].ids[-1] if found else ""
        gap = text[found[-1].end : token.start()] if last else "?"
        ranged = bool(RANGE.match(gap))
        joined = ranged or bool(JOINED.match(gap))
        if token["number"]:
            if not (joined and (counted or (ranged and " " not in gap))):
                continue
            feature, _, story = last.partition(".")
            name = story_id(feature, token["number"]) if story else feature_id(token["number"])
        elif token["link"] or token["path"]:
            name = id_of_path(token["path"] or token[3] or token[4] or "", file)
            if not name and token["link"] and (named := mentions(token[2], file, home, stories)):
                name = named[0].ids[0]
        elif token["alone"]:
            # In "F02.S01, S03" the second is the story's own sibling, if it has such a one.
            name = story_id(home, token["alone"]) if home else ""
            carried = story_id(last.partition(".")[0], token["alone"]) if last else ""
            if "." not in last and re.fullmatch(r" ?\(", gap):
                found.pop()
                name = carried
            elif ranged or (joined and (counted or gap == "/" or name not in stories)):
                name = carried
        else:
            name = feature_id(token["feature"] or token["dotted"] or token["of"])
            number = token["story"] or token["short"] or token["dotted_story"] or token["of_story"]
            name = story_id(name, number) if number else name
        counted = bool(token["number"] or re.search("stories|features", token[0], re.I))
        if ranged and name and (between := _between(last, name, stories)):
            found[-1].ids += between
            found[-1].end = token.end()
        elif name:
            found.append(Mention([name], token.start(), token.end()))
    return found


def _between(first: str, last: str, stories: Mapping[str, Story]) -> list[str]:
    """After the first, up to the last. A gap in the numbering is no reference to nothing."""
    low, high = ([int(n) for n in re.findall(r"\d+", name)] for name in (first, last))
    if len(low) != len(high) or low >= high or high[-1] - low[-1] > MAX_RANGE:
        return []
    if len(low) == 1:
        present = {story.feature for story in stories.values()}
        return [*(f for n in range(low[0] + 1, high[0]) if (f := feature_id(n)) in present), last]
    if low[0] == high[0]:
        inner = (story_id(feature_id(low[0]), n) for n in range(low[1] + 1, high[1]))
        return [*(name for name in inner if name in stories), last]
    ids = list(stories)
    if first in stories and last in stories:
        return ids[ids.index(first) + 1 : ids.index(last) + 1]
    return [last]


def read_references(
    document: Story | Feature, stories: Mapping[str, Story], titles: Mapping[str, str]
) -> list[Reference]:
    """`titles` gives the id for each title and slug that only one story or feature has."""
    found = []
    lines = document.section("dependencies")
    rows = {line.number for line in lines if line.text.lstrip().startswith("|")}
    for item in items(lines):
        is_head = item.kind == "row" and item.number + 1 not in rows and item.number + 2 in rows
        if item.kind != "code" and not is_head:
            found += _declared(document, item, stories, titles)
    for item in items(document.section("context")):
        if item.kind != "code":
            found += _in_context(document, item, stories)
    return found


def _declared(
    document: Document, item: Item, stories: Mapping[str, Story], titles: Mapping[str, str]
) -> Iterator[Reference]:
    text = item.text.replace("\n", " ")
    if NOTHING.match(text) and not EXCEPT.search(text):
        return
    home = document.id.partition(".")[0]
    found = mentions(text, document.file, home, stories)
    if not found and not text.endswith(":"):
        words = plain(text)
        name = titles.get(words.strip("`. ").casefold(), "")
        if number := re.fullmatch(r"`?(\d{1,6})(?:[./](\d{1,6}))?(?:-[\w-]+)?`?", words):
            feature = feature_id(number[1]) if number[2] else home
            name = story_id(feature, number[2] or number[1])
        yield Reference(name, words, Where(document.file, item.number), "declared")
    wanted, end = True, 0
    for mention in found:
        gap = text[end : mention.start]
        if not (end and JOINED.match(gap)):
            wanted = not NOT_NEEDED.search(gap[-40:])
            # "S01: makes the table that S04 reads" needs only S01.
            if end and re.match(r"[`*]*+(?: [—–-] |: | \((?![^)]*\)))", gap):  # noqa: RUF001
                wanted = wanted and bool(PHRASE.search(gap) or re.search(r"(?:[,;]|and) $", gap))
        end = mention.end
        if wanted:
            yield from _references(document, item, mention, "declared")


def _in_context(document: Document, item: Item, stories: Mapping[str, Story]) -> list[Reference]:
    text = item.text.replace("\n", " ")
    phrases = list(PHRASE.finditer(text))
    if not phrases:
        return []
    home = document.id.partition(".")[0]
    found = []
    for phrase, following in zip(phrases, [*phrases[1:], None], strict=True):
        before = text[max(phrase.start() - 60, 0) : phrase.start()]
        if DENIED.search(before) or _is_about_another(before, document, stories):
            continue
        clause = text[phrase.end() : following.start() if following else None]
        end = 0
        taken = []
        for mention in mentions(clause, document.file, home, stories):
            gap = clause[end : mention.start]
            bare = re.sub(r"\([^()]*+\)", "", gap)
            if end or not phrase["plain"]:
                # "depends on the table of F01 and the form of F02", but not "and blocks F03".
                listed = phrase["plain"] and re.match(r"[`*, ]*+and (?:on |by )?the ", bare)
                if not (JOINED.match(bare) or listed):
                    break
            if CLAUSE_END.search(bare) or NOT_NEEDED.search(gap[-40:]):
                break
            end = mention.end
            if not _is_amazon(clause, mention, home, stories):
                taken.append(mention)
        if phrase["after"] and not LANDS.match(clause, end):
            continue
        for mention in taken:
            placed = Mention(mention.ids, phrase.end() + mention.start, phrase.end() + mention.end)
            found += _references(document, item, placed, "context")
    return [reference for reference in found if reference.id not in (document.id, home)]


def _is_about_another(before: str, document: Document, stories: Mapping[str, Story]) -> bool:
    """As in "F02.S01 depends on this and on S03"."""
    named = mentions(before, document.file, document.id.partition(".")[0], stories)
    if not named or document.id in named[-1].ids or PHRASE.search(before):
        return False
    return bool(re.fullmatch(r"[`*]* (?:(?:is|are|also|will) )*", before[named[-1].end :]))


def _is_amazon(clause: str, mention: Mention, home: str, stories: Mapping[str, Story]) -> bool:
    """In prose, S3 is more often a place to keep files than a story."""
    if clause[mention.start : mention.end] != "S3":
        return False
    around = clause[max(mention.start - 8, 0) : mention.end + 9]
    return bool(re.search(r"(?:AWS|Amazon|an|the) S3|S3[ -](?:bucket|storage|compat)", around))


def _references(document: Document, item: Item, mention: Mention, kind: str) -> list[Reference]:
    where = Where(document.file, item.number + item.text.count("\n", 0, mention.start))
    written = item.text[mention.start : mention.end].replace("\n", " ")[:200]
    return [Reference(name, written, where, kind) for name in mention.ids]
