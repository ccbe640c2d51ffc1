"""Ranking passages by words and meaning, at a cost that hardly grows with their number.

Each of the two ways names a few candidates cheaply, and only those are scored in full.
"""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from django.db import connection, transaction

from core.matching import terms
from knowledge.models import Passage, one_of

# FTS5, or a tsvector with a GIN index. Its row ids are those of `Passage`, and go with them.
WORDS = "knowledge_words"
MAX_QUERY_CHARS = 2000
MAX_QUERY_WORDS = 24
# A word that more passages hold says little, and only the newest of them become candidates by it.
COMMON = 500
CANDIDATES = 30
WORDS_SHARE = 0.35
# 19 of 20 unrelated texts stay below this. One above it is found with no word in common.
RELATED = 0.25


class Hit(NamedTuple):
    shelf: str
    key: str
    text: str
    score: float


def token(shelf: str, word: str) -> str:
    """Of its shelf alone, so that no other's words cost time or bear on a rank."""
    return hashlib.blake2s(f"{shelf} {word}".encode(), digest_size=6).hexdigest()


@transaction.atomic
def put(shelf: str, key: str, texts: Iterable[str]) -> None:
    """In place of what the key had. It is found by words at once, and by meaning soon."""
    remove(shelf, key)
    add([Passage(shelf=shelf, key=key, text=text) for text in texts])


def add(passages: Sequence[Passage]) -> None:
    for passage in passages:
        passage.words = " ".join(dict.fromkeys(terms.words(passage.text)))
    index_words(Passage.objects.bulk_create(passages))


def index_words(passages: Iterable[Passage]) -> None:
    rows = [
        (row.pk, " ".join(token(row.shelf, word) for word in row.words.split())) for row in passages
    ]
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {WORDS} (rowid, tokens) VALUES (%s, %s)", rows)


def remove(shelf: str, key: str) -> None:
    remove_all([shelf], [key])


def remove_all(shelves: Collection[str], keys: Collection[str]) -> None:
    Passage.objects.filter(shelf__in=shelves, key__in=keys).delete()


def clear(shelf: str) -> None:
    Passage.objects.filter(shelf=shelf).delete()


def holding(shelves: Collection[str], *words: str, most: int) -> list[int]:
    """The newest passages that hold all of these."""
    if connection.vendor == "postgresql":
        both, either, matches, gather = " & ", " | ", "tokens @@ %s::tsquery", "json_agg"
    else:
        both, either, matches, gather = " ", " OR ", f"{WORDS} MATCH %s", "json_group_array"
    query = either.join(f"({both.join(token(shelf, word) for word in words)})" for shelf in shelves)
    newest = f"SELECT rowid FROM {WORDS} WHERE {matches} ORDER BY rowid DESC LIMIT {most}"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT CAST({gather}(rowid) AS text) FROM ({newest}) AS newest", [query])
        return list(json.loads(cursor.fetchone()[0] or "[]"))


def by_words(shelves: Collection[str], query: str, most: int) -> tuple[dict[str, float], set[int]]:
    """How much each word of the query counts, and the candidates."""
    weights: dict[str, float] = {}
    gathered: dict[int, float] = defaultdict(float)
    present = []
    for word in list(dict.fromkeys(terms.words(query)))[:MAX_QUERY_WORDS]:
        found = holding(shelves, word, most=COMMON)
        weights[word] = math.log(2 + COMMON / (1 + len(found)))
        present += [word] if found else []
        for number in found:
            gathered[number] += weights[word]
    best = sorted(sorted(gathered, reverse=True), key=gathered.__getitem__, reverse=True)
    with_all = holding(shelves, *present, most=most) if len(present) > 1 else []
    return weights, {*best[:most], *with_all}


def search(shelves: Collection[str], query: str, limit: int) -> list[Hit]:
    """The best passage of each key, best first. It may load a model: call it in no transaction."""
    from knowledge import meanings  # With it comes numpy, which an idle server does without.

    query = query[:MAX_QUERY_CHARS]
    if not Passage.objects.filter(shelf__in=shelves).exists():
        return []
    most = max(limit, CANDIDATES)
    weights, candidates = by_words(shelves, query, most)
    nearness = meanings.nearness(shelves, query, candidates, most)
    rows = Passage.objects.filter(pk__in=one_of(candidates | nearness.keys())).order_by("-pk")
    hits, whole = [], sum(weights.values()) or 1
    for number, shelf, key, text, stems in rows.values_list("pk", "shelf", "key", "text", "words"):
        words = set(stems.split())
        covered = sum(weight for word, weight in weights.items() if word in words) / whole
        # One that has no meaning yet is taken to be as near as its words are.
        near = nearness.get(number, covered)
        if shelf in shelves and (covered or near >= RELATED):
            hits.append(Hit(shelf, key, text, WORDS_SHARE * covered + (1 - WORDS_SHARE) * near))
    best: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        best.setdefault(hit.key, hit)
    return list(best.values())[:limit]
