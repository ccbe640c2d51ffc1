"""Lays a graph out in rows, each box below what it waits for. Meant for a page's worth of boxes."""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from statistics import fmean

WIDTH, HEIGHT = 184, 68
GAP, LANE, ROW_GAP, MARGIN = 16, 10, 40, 12
MAX_ABREAST = 6
SWEEPS = 6

Edge = tuple[str, str]
# A box, or the gap that an edge passes through in a row.
Slot = str | tuple[Edge, int]
Neighbours = dict[Slot, list[Slot]]


@dataclass
class Layout:
    width: int
    height: int
    corners: dict[str, tuple[int, int]]
    paths: dict[Edge, str]  # As SVG writes them.


@lru_cache(maxsize=16)
def lay_out(boxes: tuple[str, ...], edges: tuple[Edge, ...]) -> Layout:
    """`boxes` come in dependency order. An edge against it, as in a cycle, points upwards."""
    rank = {box: number for number, box in enumerate(boxes)}
    spans = {(a, b): (a, b) if rank[a] < rank[b] else (b, a) for a, b in edges if a != b}
    row_of = assign_rows(boxes, spans.values())
    rows: list[list[Slot]] = [[] for _ in range(max(row_of.values(), default=0) + 1)]
    for box in boxes:
        rows[row_of[box]].append(box)
    above: Neighbours = defaultdict(list)
    below: Neighbours = defaultdict(list)
    routes: dict[Edge, list[Slot]] = {}
    for edge, (top, bottom) in spans.items():
        gaps = [(edge, row) for row in range(row_of[top] + 1, row_of[bottom])]
        for gap in gaps:
            rows[gap[1]].append(gap)
        routes[edge] = [top, *gaps, bottom]
        for upper, lower in pairwise(routes[edge]):
            above[lower].append(upper)
            below[upper].append(lower)
    x = place(untangle(rows, above, below), above, below)
    paths = {
        edge: trace(edge, route, x, row_of[spans[edge][0]], above, below)
        for edge, route in routes.items()
    }
    width = max((x[slot] + breadth(slot) / 2 for slot in x), default=0) + MARGIN
    corners = {box: (round(x[box] - WIDTH / 2), top_of(row_of[box])) for box in boxes}
    return Layout(round(width), top_of(len(rows)) - ROW_GAP + MARGIN, corners, paths)


def without_implied(boxes: Sequence[str], edges: Iterable[Edge]) -> list[Edge]:
    """Leaves out each edge that a longer way also gives."""
    rank = {box: number for number, box in enumerate(boxes)}
    after: dict[str, list[str]] = defaultdict(list)
    for first, then in edges:
        after[first].append(then)
    reached: dict[str, set[str]] = defaultdict(set)
    kept = []
    for box in reversed(boxes):
        for then in sorted(after[box], key=rank.__getitem__):
            if then not in reached[box]:
                kept.append((box, then))
                reached[box] |= {then, *reached[then]} if rank[then] > rank[box] else set()
    return kept[::-1]


def assign_rows(boxes: Sequence[str], spans: Iterable[Edge]) -> dict[str, int]:
    before: dict[str, list[str]] = defaultdict(list)
    for top, bottom in spans:
        before[bottom].append(top)
    row_of: dict[str, int] = {}
    filled: Counter[int] = Counter()
    for box in boxes:
        row = max((row_of[top] + 1 for top in before[box]), default=0)
        while filled[row] == MAX_ABREAST:
            row += 1
        row_of[box] = row
        filled[row] += 1
    return row_of


def untangle(rows: list[list[Slot]], above: Neighbours, below: Neighbours) -> list[list[Slot]]:
    """Sorts each row by where its neighbours are, down and up in turn, and keeps the best."""
    best, fewest = [list(row) for row in rows], crossings(rows, below)
    for sweep in range(SWEEPS):
        order, near = (rows[::-1], below) if sweep % 2 else (rows, above)
        for fixed, row in pairwise(order):
            at = {slot: (number + 0.5) / len(fixed) for number, slot in enumerate(fixed)}
            wanted = {
                slot: fmean([at[other] for other in near[slot]] or [(number + 0.5) / len(row)])
                for number, slot in enumerate(row)
            }
            row.sort(key=wanted.__getitem__)
        if (found := crossings(rows, below)) < fewest:
            best, fewest = [list(row) for row in rows], found
    return best


def crossings(rows: list[list[Slot]], below: Neighbours) -> int:
    total = 0
    for upper, lower in pairwise(rows):
        at = {slot: number for number, slot in enumerate(lower)}
        ends: list[int] = []
        for end in (end for slot in upper for end in sorted(at[other] for other in below[slot])):
            total += len(ends) - bisect_right(ends, end)
            insort(ends, end)
    return total


def breadth(slot: Slot) -> int:
    return WIDTH + GAP if isinstance(slot, str) else LANE


def place(rows: list[list[Slot]], above: Neighbours, below: Neighbours) -> dict[Slot, float]:
    """The middle of each slot, as near to its neighbours' as the others in its row allow."""
    x: dict[Slot, float] = {}
    for row in rows:
        x |= spread(row, [0.0] * len(row))
    for sweep in range(SWEEPS + 1):
        order, near = (rows[::-1], below) if sweep % 2 else (rows, above)
        for row in order:
            x |= spread(row, [fmean(x[other] for other in near[slot] or [slot]) for slot in row])
    left = min((x[slot] - breadth(slot) / 2 for slot in x), default=0)
    return {slot: middle - left + MARGIN for slot, middle in x.items()}


def spread(row: list[Slot], wanted: list[float]) -> dict[Slot, float]:
    """Slots that would overlap move as one block, to the mean of what they want."""
    offsets = [0.0]
    for left, right in pairwise(row):
        offsets.append(offsets[-1] + (breadth(left) + breadth(right)) / 2)
    blocks: list[list[float]] = []
    for middle, offset in zip(wanted, offsets, strict=False):
        blocks.append([middle - offset])
        while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
            last = blocks.pop()
            blocks[-1] += last
    starts = [start for block in blocks for start in [fmean(block)] * len(block)]
    return {slot: start + offset for slot, start, offset in zip(row, starts, offsets, strict=False)}


def top_of(row: int) -> int:
    return MARGIN + row * (HEIGHT + ROW_GAP)


def trace(
    edge: Edge,
    route: list[Slot],
    x: dict[Slot, float],
    row: int,
    above: Neighbours,
    below: Neighbours,
) -> str:
    def port(box: Slot, towards: Slot, near: Neighbours) -> float:
        """Edges meet a box side by side, in the order in which they come."""
        others = sorted(near[box], key=x.__getitem__)
        step = min(16, (WIDTH - 32) / len(others))
        return x[box] + step * (others.index(towards) - (len(others) - 1) / 2)

    points = [(port(route[0], route[1], below), top_of(row) + HEIGHT)]
    for number, gap in enumerate(route[1:-1], row + 1):
        points += [(x[gap], top_of(number)), (x[gap], top_of(number) + HEIGHT)]
    points.append((port(route[-1], route[-2], above), top_of(row + len(route) - 1)))
    if route[0] != edge[0]:
        # Between neighbouring rows it would share its ends with an edge in the other direction.
        points = [(left + LANE * (len(route) == 2), top) for left, top in reversed(points)]
    curves = (
        f"C{x1:.0f} {(y1 + y2) // 2} {x2:.0f} {(y1 + y2) // 2} {x2:.0f} {y2}"
        for (x1, y1), (x2, y2) in pairwise(points)
    )
    return f"M{points[0][0]:.0f} {points[0][1]}{''.join(curves)}"
