"""Which passages hold which words: FTS5 on SQLite, a tsvector with a GIN index on PostgreSQL.

Words are cut and folded in core/words.py, so both find the same. A row goes with its passage.
"""

from collections.abc import Iterable, Iterator, Sequence

from django.db import connection
from django.db.models import BooleanField, F, Func
from django.db.models.expressions import RawSQL

from core import words
from core.planning import has_more_than
from sessions.models import Passage

TABLE = "passage_index"
# A tsvector holds at most 1 MB, words of 2 kB and 256 places for each. So it has the beginnings of
# a stretch of words, without places, and phrases are checked against the words themselves.
LEXEME_CHARS = 32
STRETCH = 5000
OVERLAP = 500  # The longest phrase that can be asked for.
# Stored as a word of a transcript's passages, so that a search of threads need not fetch them. No
# query has it. A passage that was stored without it only costs time.
NOT_SAID = "§"


def add(passages: Iterable[Passage]) -> None:
    found = [(p.pk, words.tokens(p.text), [NOT_SAID] if p.session_id else []) for p in passages]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            rows = [(pk, *one) for pk, tokens, mark in found for one in stretches(tokens, mark)]
            cursor.executemany(f"INSERT INTO {TABLE} VALUES (%s, %s, %s)", rows)
        else:
            whole = [(pk, " ".join(tokens + mark)) for pk, tokens, mark in found]
            cursor.executemany(f"INSERT INTO {TABLE} (rowid, tokens) VALUES (%s, %s)", whole)


def stretches(tokens: list[str], mark: list[str]) -> Iterator[tuple[str, str]]:
    for start in range(0, max(1, len(tokens) - OVERLAP), STRETCH):
        some = tokens[start : start + STRETCH + OVERLAP]
        yield " ".join(["", *some]), " ".join({token[:LEXEME_CHARS] for token in some + mark})


def holding(phrases: Sequence[list[str]], *, in_threads: bool = False) -> RawSQL:
    """The ids of passages with any of these. The last token of each may go on."""
    if connection.vendor != "postgresql":
        query = " OR ".join(f'"{" ".join(tokens)}" *' for tokens in phrases)
        query = f'({query}) NOT "{NOT_SAID}"' if in_threads else query
        return RawSQL(f"SELECT rowid FROM {TABLE} WHERE {TABLE} MATCH %s", [query])
    conditions, values = [], []
    for tokens in phrases:
        lexemes = " & ".join(token[:LEXEME_CHARS] for token in tokens) + ":*"
        values.append(f"{lexemes} & !{NOT_SAID}" if in_threads else lexemes)
        if len(tokens) == 1 and len(tokens[0]) <= LEXEME_CHARS:
            conditions.append("lexemes @@ %s::tsquery")
        else:
            conditions.append("lexemes @@ %s::tsquery AND strpos(tokens, %s) > 0")
            values.append(" ".join(["", *tokens]))
    return RawSQL(f"SELECT rowid FROM {TABLE} WHERE {' OR '.join(conditions)}", values)


def is_in_more_than(tokens: list[str], count: int) -> bool:
    if connection.vendor != "postgresql":
        # FTS5 reads a whole word's passages as they are asked for, but a beginning's all at once.
        whole = f"SELECT 1 FROM {TABLE} WHERE {TABLE} MATCH %s"
        if has_more_than(RawSQL(whole, [f'"{" ".join(tokens)}"']), count):
            return True
    return has_more_than(holding([tokens]), count)


def holds(*phrases: list[str]) -> Func:
    """The same as `holding`, as a test of one passage that reads only its own words."""
    find = "strpos" if connection.vendor == "postgresql" else "instr"
    tests = " OR ".join([f"{find}(' ' || tokens, %s) > 0"] * len(phrases))
    return Func(
        F("pk"),
        RawSQL(tests, [" ".join(["", *tokens]) for tokens in phrases]),
        template=f"EXISTS (SELECT 1 FROM {TABLE} WHERE {TABLE}.rowid = %(expressions)s)",
        arg_joiner=" AND ",
        output_field=BooleanField(),
    )
