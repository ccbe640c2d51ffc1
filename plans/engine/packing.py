"""Which stories go together: the part of slicing that knows the graph and the budget."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from plans.engine.estimate import Load, merged
from plans.engine.graph import Graph
from plans.engine.groups import Profile
from plans.engine.ordering import components, in_order


@dataclass
class Piece:
    """Stories of one feature that stay together."""

    feature: str
    stories: list[str]
    load: Load


@dataclass
class Bin:
    pieces: list[Piece] = field(default_factory=list)
    load: Load = field(default_factory=dict)
    tokens: int = 0
    features: set[str] = field(default_factory=set)

    @property
    def stories(self) -> list[str]:
        return [story for piece in self.pieces for story in piece.stories]

    def extra(self, piece: Piece) -> int:
        return sum(tokens for key, tokens in piece.load.items() if key not in self.load)

    def fits(self, piece: Piece, profile: Profile) -> bool:
        has_room = piece.feature in self.features or len(self.features) < profile.max_features
        return has_room and self.tokens + self.extra(piece) <= profile.tokens

    def add(self, piece: Piece) -> None:
        self.tokens += self.extra(piece)
        self.pieces.append(piece)
        self.load.update(piece.load)
        self.features.add(piece.feature)


def story_phases(graph: Graph) -> dict[str, int]:
    """The index of each node's phase: its feature's, or a later one if it needs a story there."""
    plan = graph.plan
    named = {name: index for index, phase in enumerate(plan.phases) for name in phase.features}
    phases: dict[str, int] = {}
    for node in graph.nodes_in_order:
        needed = (phases[other] for other in graph.needs[node])
        phases[node] = max([named[node.partition(".")[0]], *needed])
    return phases


def pack(graph: Graph, loads: dict[str, Load], profile: Profile) -> Iterator[tuple[str, Bin]]:
    """With each one's phase. Every story must fit the budget alone."""
    phases = story_phases(graph)
    nodes = sorted(graph.nodes_in_order, key=phases.__getitem__)
    listed = (name for phase in graph.plan.phases for name in phase.features)
    ranks = {name: rank for rank, name in enumerate(listed)}
    for index, members in groupby(nodes, phases.__getitem__):
        bins = [Bin()]
        for piece in _pieces(_runs(graph, list(members), ranks), loads, profile):
            if not bins[-1].fits(piece, profile):
                bins.append(Bin())
            bins[-1].add(piece)
        _even_out(bins, profile)
        yield from ((graph.plan.phases[index].name, full) for full in bins if full.pieces)


def _runs(graph: Graph, nodes: list[str], ranks: dict[str, int]) -> Iterator[list[str]]:
    """The stories in order, with each feature in one run unless it is interleaved with another."""
    home = {node: node.partition(".")[0] for node in nodes}
    feature_needs: dict[str, dict[str, None]] = {feature: {} for feature in home.values()}
    for node, feature in home.items():
        feature_needs[feature].update((home[n], None) for n in graph.needs[node] if n in home)
    # Features that need each other form a knot, which goes by the name of its first.
    knots = [sorted(members, key=ranks.__getitem__) for members in components(feature_needs)]
    knot_of = {feature: members[0] for members in knots for feature in members}
    knot_needs = {
        members[0]: {knot_of[n] for f in members for n in feature_needs[f]} - {members[0]}
        for members in knots
    }
    places = {knot: place for place, knot in enumerate(in_order(knot_needs, ranks.__getitem__))}
    # Within a knot, features take turns, and each does all that it can in its turn.
    turns: dict[str, tuple[int, int, int]] = {}
    for node, feature in home.items():
        place, rank = places[knot_of[feature]], ranks[feature]
        needed = (turns[other] for other in graph.needs[node] if other in turns)
        rounds = (turn + (other > rank) for at, turn, other in needed if at == place)
        turns[node] = (place, max(rounds, default=0), rank)
    stories = sorted((node for node in nodes if node in graph.plan.stories), key=turns.__getitem__)
    return (list(run) for _, run in groupby(stories, home.__getitem__))


def _pieces(runs: Iterator[list[str]], loads: dict[str, Load], profile: Profile) -> Iterator[Piece]:
    for run in runs:
        feature = run[0].partition(".")[0]
        load = merged(loads[story] for story in run)
        if sum(load.values()) <= profile.tokens:
            yield Piece(feature, run, load)
        else:
            yield from (Piece(feature, [story], loads[story]) for story in run)


def _even_out(bins: list[Bin], profile: Profile) -> None:
    """Six features at three to five a group are three and three, not five and one."""
    for index in reversed(range(1, len(bins))):
        while len(bins[index].features) < profile.min_features:
            *kept, moved = bins[index - 1].pieces
            left = len({piece.feature for piece in kept})
            # The group before may fall short in its turn, if the one before that can make it up.
            spare = index > 1 and len(bins[index - 2].features) > profile.min_features
            if not left or left < profile.min_features - spare:
                break
            if not bins[index].fits(moved, profile):
                break
            bins[index - 1], bins[index] = _bin(kept), _bin([moved, *bins[index].pieces])


def _bin(pieces: list[Piece]) -> Bin:
    result = Bin()
    for piece in pieces:
        result.add(piece)
    return result
