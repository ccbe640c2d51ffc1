"""The boxes of a picture and what they say. A large plan is drawn by feature, a page at a time."""

import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from plans.drawing.layout import Edge, Layout, lay_out, without_implied
from plans.engine.graph import Graph
from plans.engine.ordering import Links, components, in_order, reverse
from plans.reading import Reading

MAX_BOXES = 60
MAX_NEIGHBOURS = 12
LINE_CHARS = 26
# A tone and a word, by story.
Progress = Mapping[str, tuple[str, str]]


@dataclass
class Box:
    id: str
    title: str
    tier: str
    is_critical: bool
    tone: str = ""
    word: str = ""
    about: str = ""
    is_feature: bool = False
    is_outside: bool = False  # Beside the feature that is drawn.
    needs: list[str] = field(default_factory=list)
    x: int = 0
    y: int = 0

    @property
    def lines(self) -> list[str]:
        is_wide = any(unicodedata.east_asian_width(letter) == "W" for letter in self.title)
        width = LINE_CHARS // (1 + is_wide)
        return textwrap.wrap(self.title, width, max_lines=2 - self.is_feature, placeholder="…")


@dataclass
class Arrow:
    source: str
    target: str
    path: str
    kind: str


@dataclass
class Picture:
    layout: Layout
    boxes: list[Box]
    arrows: list[Arrow]
    kinds = ("plain", "critical", "cycle")


def ordered(needs: Links) -> list[str]:
    """Each after what it needs, as far as cycles allow."""
    rank = {name: number for number, name in enumerate(needs)}
    order = in_order(needs, rank.__getitem__)
    if len(order) == len(needs):
        return order
    knots = reversed(list(components(reverse(needs))))
    return [name for knot in knots for name in sorted(knot, key=rank.__getitem__)]


def feature_of(name: str) -> str:
    return name.partition(".")[0]


def feature_needs(graph: Graph) -> dict[str, list[str]]:
    return {
        name: sorted({feature_of(o) for s in feature.stories for o in graph.needs[s.id]} - {name})
        for name, feature in graph.plan.features.items()
    }


def stories_in_order(graph: Graph, feature: str = "") -> list[str]:
    order = ordered(graph.needs) if graph.cycles else graph.order
    return [name for name in order if "." in name and feature in ("", feature_of(name))]


class Artist:
    def __init__(self, reading: Reading, progress: Progress) -> None:
        self.reading, self.graph, self.progress = reading, reading.graph, progress
        self.path = [] if self.graph.cycles else self.graph.critical_path
        self.critical = set(self.path)
        self.cyclic = {(e.source, e.target) for cycle in self.graph.cycles for e in cycle.edges}
        self.in_cycle = {source for source, _ in self.cyclic}

    def story(self, name: str) -> Box:
        priority = self.reading.priorities[name]
        state = ("bad", "In a cycle") if name in self.in_cycle else self.progress.get(name)
        title = self.graph.plan.stories[name].title
        box = Box(name, title, priority.tier, name in self.critical, *state or ())
        box.about = f"Blocks {priority.blocks}"
        return box

    def feature(self, name: str, *, is_outside: bool = False) -> Box:
        feature = self.graph.plan.features[name]
        stories = [self.story(story.id) for story in feature.stories]
        tier = min((story.tier for story in stories), default="")
        box = Box(name, feature.title, tier, any(story.is_critical for story in stories))
        words = {story.tone: story.word for story in stories}
        box.tone = next((t for t in ("bad", "waiting", "running", *words) if t in words), "")
        box.tone = "" if box.tone == "good" and len(words) > 1 else box.tone
        box.word, box.is_feature, box.is_outside = words.get(box.tone, ""), True, is_outside
        box.about = f"{len(stories)} {'story' if len(stories) == 1 else 'stories'}"
        if 0 < (done := sum(story.tone == "good" for story in stories)) < len(stories):
            box.about += f", {done} done"
        return box

    def features(self, shown: Sequence[str], needs: dict[str, list[str]]) -> Picture:
        boxes = {name: self.feature(name) for name in shown}
        edges = [(other, name) for name in shown for other in needs[name] if other in boxes]
        return self.draw(boxes, edges)

    def stories(self, shown: Sequence[str], feature: str = "") -> Picture:
        """Those of one feature are drawn between the features that they need and that need them."""
        boxes = {name: self.story(name) for name in shown}
        into = [(edge.source, name) for name in shown for edge in self.graph.edges_into(name)]
        edges = [edge for edge in into if edge[0] in boxes]
        if not feature:
            return self.draw(boxes, edges)
        blocks = self.graph.blocks
        out = [(name, other) for name in shown for other in blocks[name] if "." in other]
        out += [(name, other) for name in shown for other in blocks.get(feature, ())]
        before, after = (
            self.outside((a for a, _ in into), feature),
            self.outside((b for _, b in out), feature),
        )
        edges += [(feature_of(a), b) for a, b in into if feature_of(a) in before]
        # One feature can be on both sides, so those after it go by another key.
        edges += [(a, f"{feature_of(b)} ") for a, b in out if feature_of(b) in after]
        return self.draw(before | boxes | {f"{n} ": box for n, box in after.items()}, edges)

    def outside(self, stories: Iterable[str], own: str) -> dict[str, Box]:
        names = sorted({feature_of(name) for name in stories} - {own})[:MAX_NEIGHBOURS]
        return {name: self.feature(name, is_outside=True) for name in names}

    def draw(self, boxes: dict[str, Box], edges: list[Edge]) -> Picture:
        ids = {box.id for box in boxes.values()}

        def shown(pairs: Iterable[Edge]) -> set[Edge]:
            return {
                (a if a in ids else feature_of(a), b if b in ids else feature_of(b))
                for a, b in pairs
            }

        kinds = dict.fromkeys(shown(pairwise(self.path)), "critical")
        kinds |= dict.fromkeys(shown(self.cyclic), "cycle")
        edges = list(dict.fromkeys(edges))
        marked = [(a, b) for a, b in edges if (boxes[a].id, boxes[b].id) in kinds]
        kept = dict.fromkeys([*without_implied(list(boxes), edges), *marked])
        layout = lay_out(tuple(boxes), tuple(kept))
        for source, target in edges:
            boxes[target].needs.append(boxes[source].id)
        for key, (x, y) in layout.corners.items():
            boxes[key].x, boxes[key].y = x, y
        arrows = [
            Arrow(boxes[a].id, boxes[b].id, path, kinds.get((boxes[a].id, boxes[b].id), "plain"))
            for (a, b), path in layout.paths.items()
        ]
        arrows.sort(key=lambda arrow: arrow.kind != "plain")
        return Picture(layout, sorted(boxes.values(), key=lambda box: (box.y, box.x)), arrows)
