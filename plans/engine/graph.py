"""Which story waits for which."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from plans.engine.errors import CycleError
from plans.engine.models import Plan, Problem, Reference, Story, Where
from plans.engine.ordering import components, in_order, reverse, shortest_path
from plans.engine.priorities import Priority, downstream, prioritize

MAX_CYCLES = 50  # In each knot of stories. Their number can grow exponentially.
FILLS = {"P0": "#fecaca", "P1": "#fde68a", "P2": "#f1f5f9"}


class Edge(NamedTuple):
    source: str  # The prerequisite.
    target: str
    where: Where  # In the target's file, or in its feature's.
    kind: str  # "declared", "context", or "implied" by the lack of a Dependencies section.


class Cycle(NamedTuple):
    edges: tuple[Edge, ...]

    @property
    def ids(self) -> list[str]:
        """From prerequisite to dependant, and back to the first."""
        return [self.edges[0].source, *(edge.target for edge in self.edges)]

    def __str__(self) -> str:
        lines = [f"Cycle: {' -> '.join(self.ids)}"]
        for source, target, where, kind in self.edges:
            verb = "has no Dependencies section, so it follows" if kind == "implied" else "needs"
            lines.append(f"  {where}: {target} {verb} {source}")
        return "\n".join(lines)


@dataclass
class Graph:
    plan: Plan
    # What each story needs, and why. A feature that is needed whole is a node too, which needs its
    # stories: a hundred stories that wait for a hundred others are then 200 links, not 10,000.
    needs: dict[str, dict[str, Edge]]
    dangling: dict[str, list[Problem]]  # References to nothing, by the story or feature.

    @property
    def problems(self) -> list[Problem]:
        """All that a person should be warned of: the parser's, and the references to nothing."""
        return sorted({*self.plan.problems, *(p for ps in self.dangling.values() for p in ps)})

    @cached_property
    def blocks(self) -> dict[str, list[str]]:
        return reverse(self.needs)

    @cached_property
    def edges(self) -> list[Edge]:
        """Between stories only."""
        return [edge for story in self.plan.stories for edge in self.edges_into(story)]

    @cached_property
    def nodes_in_order(self) -> list[str]:
        return in_order(self.needs, lambda node: self._ranks.get(node, -1))

    @cached_property
    def order(self) -> list[str]:
        """The stories, each after all that it needs. Those held up by a cycle are left out."""
        return [node for node in self.nodes_in_order if node in self.plan.stories]

    @cached_property
    def priorities(self) -> list[Priority]:
        return prioritize(self.plan.stories, self._downstream)

    @cached_property
    def depths(self) -> dict[str, int]:
        """The stories in the longest chain that ends with each node: its column in a drawing."""
        depths: dict[str, int] = {}
        for node in self.nodes_in_order:
            before = max((depths[other] for other in self.needs[node]), default=0)
            depths[node] = before + (node in self.plan.stories)
        return depths

    @cached_property
    def critical_path(self) -> list[str]:
        """The longest chain of stories that must be done one after another."""
        path: list[str] = []
        candidates = self.order
        while candidates:
            path.append(max(candidates, key=self.depths.__getitem__))
            candidates = list(self.needs[path[-1]])
        return [node for node in reversed(path) if node in self.plan.stories]

    @cached_property
    def cycles(self) -> list[Cycle]:
        """The shortest through each dependency that lies on one."""
        if len(self.order) == len(self.plan.stories):
            return []
        found = (cycle for members in components(self.blocks) for cycle in self._cycles(members))
        return sorted(set(found), key=lambda cycle: [self._ranks[name] for name in cycle.ids])

    def edges_into(self, story: str) -> list[Edge]:
        found = {name: e for name, e in self.needs[story].items() if name in self.plan.stories}
        for name, edge in self.needs[story].items():
            if name in self.plan.features:
                for source in self.needs[name]:
                    found.setdefault(source, Edge(source, story, edge.where, edge.kind))
        return [found[name] for name in sorted(found, key=self._ranks.__getitem__)]

    def waits_for(self, story: str, other: str) -> bool:
        """Directly or not."""
        return bool(self._downstream[other] >> self._ranks[story] & 1)

    def check_acyclic(self) -> None:
        if self.cycles:
            raise CycleError("\n".join(map(str, self.cycles)))

    @cached_property
    def _downstream(self) -> dict[str, int]:
        return downstream(self.plan.stories, self.blocks)

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {name: rank for rank, name in enumerate(self.plan.stories)}

    def _cycles(self, members: list[str]) -> Iterator[Cycle]:
        inside = set(members)
        links = {node: [n for n in self.blocks[node] if n in inside] for node in sorted(members)}
        covered: set[tuple[str, str]] = set()
        left = MAX_CYCLES
        for source, target in ((node, other) for node in links for other in links[node]):
            if left and (source, target) not in covered:
                left -= 1
                path = [source, *shortest_path(links, target, source)]
                covered.update(pairwise(path))
                edges = [
                    self.needs[node][before]._replace(
                        source=before if before in self._ranks else ([path[-2], *path])[index]
                    )
                    for index, (before, node) in enumerate(pairwise(path))
                    if node in self._ranks
                ]
                first = edges.index(min(edges, key=lambda edge: self._ranks[edge.source]))
                yield Cycle((*edges[first:], *edges[:first]))


def build_graph(plan: Plan) -> Graph:
    """Never raises: see `cycles`, `check_acyclic` and `problems`."""
    listed = [name for phase in plan.phases for name in phase.features]
    graph = _graph_of(plan, listed)
    # Execution Order is often prose, which may name a feature early without meaning it to be.
    if listed != list(plan.features) and graph.cycles:
        return _graph_of(plan, list(plan.features))
    return graph


def _graph_of(plan: Plan, features: list[str]) -> Graph:
    """The order of the features says which story is "the one before" a feature's first."""
    graph = Graph(plan, {name: {} for name in plan.stories}, {})
    previous = None
    for story in (story for name in features for story in plan.features[name].stories):
        feature = plan.features[story.feature]
        for reference in story.references:
            _link(graph, story, reference, story.id)
        for reference in feature.references:
            if reference.id.partition(".")[0] != feature.id:
                _link(graph, story, reference, feature.id)
        # A feature's own Dependencies say what its first story follows.
        declared = "dependencies" in story.sections or (
            story is feature.stories[0] and "dependencies" in feature.sections
        )
        if previous and not declared:
            edge = Edge(previous, story.id, story.where, "implied")
            graph.needs[story.id].setdefault(previous, edge)
        previous = story.id
    graph.dangling = {owner: sorted(set(found)) for owner, found in graph.dangling.items()}
    return graph


def _link(graph: Graph, story: Story, reference: Reference, owner: str) -> None:
    name, text, where, kind = reference
    feature = graph.plan.features.get(name)
    if name == story.feature and feature:
        sources = [other.id for other in feature.stories if other is not story]
    elif name in graph.needs:
        sources = [name]
    elif feature and feature.stories:
        graph.needs[name] = {s.id: Edge(s.id, name, s.where, kind) for s in feature.stories}
        sources = [name]
    else:
        fault = "has no stories" if feature else "is not in the plan"
        what = f"{name}, which {fault}" if name else f'"{text}", which names no story or feature'
        written = f' (written "{text}")' if name and text != name else ""
        problem = Problem(where, f"{owner} depends on {what}{written}.")
        graph.dangling.setdefault(owner, []).append(problem)
        return
    for source in sources:
        graph.needs[story.id].setdefault(source, Edge(source, story.id, where, kind))


def graph_data(graph: Graph) -> dict[str, Any]:
    """What `dag --format json` prints."""
    critical = set(graph.critical_path)
    return {
        "nodes": [
            {
                "id": story.id,
                "featureId": story.feature[1:],
                "storyId": story.id.partition(".S")[2],
                "slug": story.slug,
                "title": story.title,
                "path": story.file,
                "critical": story.id in critical,
                "unresolved": [str(problem) for problem in graph.dangling.get(story.id, ())],
            }
            for story in graph.plan.stories.values()
        ],
        "edges": [{"from": edge.source, "to": edge.target} for edge in graph.edges],
        "topologicalOrder": graph.order,
        "cycles": [cycle.ids for cycle in graph.cycles],
        "prioritized": [
            {"id": name, "tier": tier, "blockersDownstream": blocks, "risk": list(risk)}
            for name, tier, blocks, risk in graph.priorities
        ],
    }


def graph_dot(graph: Graph) -> str:
    """For Graphviz: filled by tier, the critical path bold, cycles red, implied edges dashed."""
    tiers = {priority.id: priority.tier for priority in graph.priorities}
    critical = set(pairwise(graph.critical_path))
    cyclic = {edge[:2] for cycle in graph.cycles for edge in cycle.edges}
    lines = ["digraph plan {", "  rankdir=LR;", '  node [shape=box, style="rounded,filled"];']
    for name, story in graph.plan.stories.items():
        title = story.title.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        label = f"{name} ({tiers[name]})\\n{title}"
        lines.append(f'  "{name}" [label="{label}", fillcolor="{FILLS[tiers[name]]}"];')
    for source, target, _, kind in graph.edges:
        looks = {
            "penwidth=3": (source, target) in critical,
            "color=red": (source, target) in cyclic,
            "style=dashed": kind == "implied",
        }
        chosen = ", ".join(look for look, applies in looks.items() if applies)
        lines.append(f'  "{source}" -> "{target}"{f" [{chosen}]" if chosen else ""};')
    return "\n".join([*lines, "}", ""])
