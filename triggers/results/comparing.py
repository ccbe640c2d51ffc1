"""Where two answers differ. Objects are compared by field, and lists of objects row by row."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NotRequired, TypedDict

Path = list[str | int]
Row = dict[str, Any]
Cells = frozenset[tuple[str, Hashable]]

# A value that more rows than this share says little about which of them belong together.
MAX_SHARERS = 20
MAX_KEY_COLUMNS = 20


class Difference(TypedDict):
    """A side that has nothing there is left out."""

    # In the first answer. For a row that only the second has: where it would stand.
    path: Path
    first: NotRequired[Any]
    second: NotRequired[Any]


def frozen(value: Any) -> Hashable:
    """Equal for what JSON Schema calls equal: 1 is 1.0, but it is not true."""
    if isinstance(value, dict):
        return frozenset((key, frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("list", *map(frozen, value))
    return ("boolean", value) if isinstance(value, bool) else value


def is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def pointer(path: Path) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)


def compare(first: Any, second: Any) -> list[Difference]:
    return list(between(first, second, []))


def between(first: Any, second: Any, path: Path, in_row: bool = False) -> Iterator[Difference]:
    """A row's cell is compared whole, as the form shows it."""
    if not in_row and isinstance(first, dict) and isinstance(second, dict):
        yield from between_objects(first, second, path, in_row=False)
    elif not in_row and is_table(first) and is_table(second):
        yield from between_tables(first, second, path)
    elif frozen(first) != frozen(second):
        yield {"path": path, "first": first, "second": second}


def between_objects(first: Row, second: Row, path: Path, *, in_row: bool) -> Iterator[Difference]:
    for key in first | second:
        if key not in second:
            yield {"path": [*path, key], "first": first[key]}
        elif key not in first:
            yield {"path": [*path, key], "second": second[key]}
        else:
            yield from between(first[key], second[key], [*path, key], in_row)


def between_tables(first: list[Row], second: list[Row], path: Path) -> Iterator[Difference]:
    partners = match(first, second)
    for index, row in enumerate(first):
        if index in partners:
            yield from between_objects(row, second[partners[index]], [*path, index], in_row=True)
        else:
            yield {"path": [*path, index], "first": row}
    owners, position = {theirs: ours for ours, theirs in partners.items()}, 0
    for index, row in enumerate(second):
        if index in owners:
            position = owners[index] + 1
        else:
            yield {"path": [*path, position], "second": row}


def match(first: list[Row], second: list[Row]) -> dict[int, int]:
    """Pairs rows by index, whatever their order: equal ones, then those most alike."""
    ours, theirs = cells_of(first), cells_of(second)
    key, partners = key_column(first, second), {}
    equal: defaultdict[Cells, deque[int]] = defaultdict(deque)
    for index, cells in theirs.items():
        equal[cells].append(index)
    for index, cells in list(ours.items()):
        if equal[cells]:
            partners[index] = equal[cells].popleft()
            del ours[index], theirs[partners[index]]

    ranked = []
    for one, other in candidates(ours, theirs):
        shared = ours[one] & theirs[other]
        has_same_key = any(name == key for name, _ in shared)
        if has_same_key or 2 * len(shared) >= max(len(ours[one]), len(theirs[other])):
            ranked.append((not has_same_key, -len(shared), abs(one - other), one, other))
    for *_, one, other in sorted(ranked):
        if one in ours and other in theirs:
            partners[one] = other
            del ours[one], theirs[other]
    return partners


def cells_of(rows: list[Row]) -> dict[int, Cells]:
    return {
        index: frozenset((name, frozen(value)) for name, value in row.items())
        for index, row in enumerate(rows)
    }


def key_column(first: list[Row], second: list[Row]) -> str | None:
    """The first that tells the rows apart in both answers, such as an order's number."""
    for name in list(first[0] if first else ())[:MAX_KEY_COLUMNS]:
        ours, theirs = ({frozen(row.get(name)) for row in rows} for rows in (first, second))
        if (len(ours), len(theirs)) == (len(first), len(second)) and ours & theirs:
            return name
    return None


def candidates(ours: dict[int, Cells], theirs: dict[int, Cells]) -> Iterable[tuple[int, int]]:
    """Rows that share a rare value, or stand at the same place. Trying all would be quadratic."""
    holders = defaultdict(list)
    for index, cells in theirs.items():
        for cell in cells:
            holders[cell].append(index)
    yield from zip(ours, theirs, strict=False)
    for index, cells in ours.items():
        rare = (holders[cell] for cell in cells if len(holders[cell]) <= MAX_SHARERS)
        counts = Counter(other for others in rare for other in others)
        yield from ((index, other) for other, _ in counts.most_common(MAX_SHARERS))
