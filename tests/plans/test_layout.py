import random
import re
from itertools import combinations

import pytest

from plans.drawing.layout import HEIGHT, WIDTH, lay_out, without_implied


@pytest.mark.parametrize("seed", range(20))
def test_no_boxes_overlap_and_each_arrow_leads_down_from_one_to_the_other(seed):
    chance = random.Random(seed)
    boxes = tuple(f"S{number}" for number in range(chance.randint(1, 60)))
    edges = tuple(pair for pair in combinations(boxes, 2) if chance.random() < 0.05)
    layout = lay_out(boxes, edges)
    for (x1, y1), (x2, y2) in combinations(layout.corners.values(), 2):
        assert abs(x1 - x2) > WIDTH or abs(y1 - y2) > HEIGHT
    for x, y in layout.corners.values():
        assert 0 < x < layout.width - WIDTH
        assert 0 < y < layout.height - HEIGHT
    for edge in edges:
        (x1, y1), (x2, y2) = (layout.corners[box] for box in edge)
        left, top, *_, right, bottom = map(int, re.findall(r"\d+", layout.paths[edge]))
        assert y1 + HEIGHT == top < bottom == y2
        assert 0 < left - x1 < WIDTH
        assert 0 < right - x2 < WIDTH


def test_chains_that_are_numbered_crosswise_do_not_cross():
    corners = lay_out(tuple("abcdef"), (("a", "f"), ("b", "e"), ("c", "d"))).corners
    assert [corners[box][0] for box in "abc"] == [corners[box][0] for box in "fed"]


def test_only_an_edge_that_a_longer_way_implies_is_left_out():
    edges = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "a")]
    assert set(without_implied("abc", edges)) == set(edges) - {("a", "c")}
