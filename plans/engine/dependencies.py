"""The dependencies that a story declares, or speaks of in its Context."""

import re
from collections.abc import Iterator

from plans.engine.markdown import Item, items, plain
from plans.engine.models import Document, Line, Reference, Where
from plans.engine.references import JOINED, Mention, Names, feature_id, mentions, story_id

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
OPENS_LIST = re.compile(
    r"(?:depends +on|blocked +by)(?: these| the following)?(?: stories)?\W*:\W*$", re.I
)
# "The rest depends on this one (S02, S03)" and "depends on nothing in F01" name nothing it needs.
NO_OTHER = re.compile(
    r"[* ]*+(?:(?:it|this(?: one| story| work)?)(?= *+[,:(—–-]| (?:for|to|being|in)\b)"  # noqa: RUF001
    r"|(?:nothing|no|none|neither)\b)",
    re.I,
)
CLAUSE_END = re.compile(r"[.!?;](?: |$)|\b(?:but|which|while|whereas|because|so|unlike)\b", re.I)


def read_references(document: Document, names: Names) -> list[Reference]:
    found: list[Reference] = []
    lines = list(_needed(document.section("dependencies")))
    rows = {line.number for line in lines if line.text.lstrip().startswith("|")}
    for item in items(lines):
        is_head = item.kind == "row" and item.number + 1 not in rows and item.number + 2 in rows
        if item.kind != "code" and not is_head:
            found += _declared(document, item, names)
    listing = False  # After "It depends on:".
    for item in items(document.section("context")):
        if listing and item.kind == "bullet":
            found += _declared(document, item, names)
        elif item.kind != "code":
            found += _in_context(document, item, names)
            ending = item.text[-60:]
            listing = bool(OPENS_LIST.search(ending)) and not NOT_NEEDED.search(ending)
    return found


def _needed(lines: list[Line]) -> Iterator[Line]:
    """Without what is listed under "Blocks:" and the like."""
    wanted = True
    for line in lines:
        if line.heading or line.text.rstrip("*_").endswith(":"):
            wanted = not NOT_NEEDED.search(line.text[-40:])
        if wanted:
            yield line


def _declared(document: Document, item: Item, names: Names) -> Iterator[Reference]:
    text = item.text.replace("\n", " ")
    if NOTHING.match(text) and not EXCEPT.search(text):
        return
    home = document.id.partition(".")[0]
    found = mentions(text, document.file, document.id, names)
    if not found and not text.rstrip("*_").endswith(":"):
        words = plain(text)
        name = names.titles.get(words.strip("`. ").casefold(), "")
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


def _in_context(document: Document, item: Item, names: Names) -> list[Reference]:
    text = item.text.replace("\n", " ")
    phrases = list(PHRASE.finditer(text))
    if not phrases:
        return []
    home = document.id.partition(".")[0]
    found = []
    for phrase, following in zip(phrases, [*phrases[1:], None], strict=True):
        before = text[max(phrase.start() - 60, 0) : phrase.start()]
        if DENIED.search(before) or _is_about_another(before, document, names):
            continue
        clause = text[phrase.end() : following.start() if following else None]
        if NO_OTHER.match(clause) and not EXCEPT.search(clause[:60]):
            continue
        end = 0
        taken = []
        for mention in mentions(clause, document.file, document.id, names):
            gap = clause[end : mention.start]
            bare = re.sub(r"\([^()]*+\)", "", gap)
            if end or not phrase["plain"]:
                # "depends on the table of F01 and the form of F02", but not "and blocks F03".
                listed = phrase["plain"] and re.match(r"[`*, ]*+and (?:on |by )?the ", bare)
                # "after the table of F01.S02 lands", but not "after a sale, F01.S02 ships it".
                described = phrase["after"] and re.fullmatch(r"[^,]{0,60}", bare)
                if not (JOINED.match(bare) or listed or (described and _lands(clause, mention))):
                    break
            if CLAUSE_END.search(bare) or NOT_NEEDED.search(gap[-40:]):
                break
            end = mention.end
            taken.append(mention)
        if phrase["after"] and not LANDS.match(clause, end):
            continue
        for mention in taken:
            placed = Mention(mention.ids, phrase.end() + mention.start, phrase.end() + mention.end)
            found += _references(document, item, placed, "context")
    return [reference for reference in found if reference.id not in (document.id, home)]


def _lands(clause: str, mention: Mention) -> bool:
    return bool(re.match(r"[`*)]* (?:lands?|ha(?:s|ve) landed)\b", clause[mention.end :][:20]))


def _is_about_another(before: str, document: Document, names: Names) -> bool:
    """As in "F02.S01 depends on this and on S03"."""
    named = mentions(before, document.file, document.id, names)
    if not named or document.id in named[-1].ids or PHRASE.search(before):
        return False
    return bool(re.fullmatch(r"[`*]* (?:(?:is|are|also|will) )*", before[named[-1].end :]))


def _references(document: Document, item: Item, mention: Mention, kind: str) -> list[Reference]:
    where = Where(document.file, item.number + item.text.count("\n", 0, mention.start))
    written = item.text[mention.start : mention.end].replace("\n", " ")[:200]
    return [Reference(name, written, where, kind) for name in mention.ids]
