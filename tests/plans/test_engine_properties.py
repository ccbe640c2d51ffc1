"""Random plans from fixed seeds, checked against the edges that they were made from."""

import random
from itertools import pairwise

import pytest

from plans.engine.estimate import tokens_in
from plans.engine.groups import PROFILES, prompt_for
from plans.engine.slicer import slice_plan
from tests.plans.trees import graph_of, story, task, tree

SPELLINGS = ("F{:02}.S{:02}", "F{} S{}", "../{:02}/{:02}-step.md", "[It](/stories/{}/{}-step.md)")


def name(key):
    return "F{:02}.S{:02}".format(*key)


def random_plan(chance, extra_edges=0):
    """Its files, edges and the sizes of its targets. Extra edges may make cycles."""
    features = range(1, chance.randint(2, 10))
    keys = [(feature, n) for feature in features for n in range(1, chance.randint(2, 7))]
    order = chance.sample(keys, len(keys)) if chance.random() < 0.6 else keys
    edges, bullets = set(), {key: [] for key in keys}
    for index, key in enumerate(order):
        earlier = order[:index]
        for source in chance.sample(earlier, min(index, chance.randint(0, 2))):
            whole = [other for other in keys if other[0] == source[0]]
            if set(whole) <= set(earlier) and chance.random() < 0.3:
                bullets[key].append(f"F{source[0]}")
                edges.update((name(other), name(key)) for other in whole)
            else:
                bullets[key].append(chance.choice(SPELLINGS).format(*source))
                edges.add((name(source), name(key)))
    for _ in range(extra_edges):
        source, key = chance.choice(keys), chance.choice(keys)
        bullets[key].append(name(source))
        edges.add((name(source), name(key)))
    sizes = {f"src/{n}.py": chance.choice((100, 20_000, 200_000)) for n in range(len(keys) + 1)}
    tasks = {key: task("\n".join(f"- {p}" for p in chance.sample(list(sizes), 2))) for key in keys}
    stories = {key: story("\n".join(f"- {b}" for b in bullets[key] or ["None"])) for key in keys}
    phases = "\n".join(f"- Phase {chance.randint(1, 3)}: F{feature}" for feature in features)
    return tree(stories, tasks, phases if chance.random() < 0.3 else ""), edges, sizes


def reached_from(start, edges):
    found, fresh = set(), {start}
    while fresh := {target for source, target in edges if source in fresh} - found:
        found |= fresh
    return found


@pytest.mark.parametrize("batch", range(5))
def test_any_acyclic_plan_gives_an_order_and_groups_that_respect_every_edge_and_the_budget(batch):
    for seed in range(batch * 40, batch * 40 + 40):
        chance = random.Random(seed)
        files, edges, sizes = random_plan(chance)
        graph = graph_of(files)
        stories = graph.plan.stories
        assert sorted(edge[:2] for edge in graph.edges) == sorted(edges), seed
        assert (graph.cycles, graph.problems) == ([], []), seed
        assert set(pairwise(graph.critical_path)) <= edges, seed
        for priority in graph.priorities:
            assert priority.blocks == len(reached_from(priority.id, edges)), seed
        profile = chance.choice(list(PROFILES.values()))
        groups = slice_plan(graph, profile.name, sizes.get)
        for order in (graph.order, [each for group in groups for each in group.stories]):
            assert sorted(order) == list(stories), seed
            assert all(order.index(source) < order.index(target) for source, target in edges), seed
        home = {each: group for group in groups for each in group.stories}
        for source, target in edges:
            assert home[source].number in (home[target].number, *home[target].depends_on), seed
        for group in groups:
            targets = {path for each in group.stories for path, _ in stories[each].targets}
            size = len(prompt_for(group, "granular")) + sum(sizes[path] for path in targets)
            assert tokens_in(size) <= group.tokens <= profile.tokens, seed
            assert len(group.features) <= profile.max_features, seed
            assert all(number < group.number for number in group.depends_on), seed
        shuffled = dict(chance.sample(list(files.items()), len(files)))
        assert slice_plan(graph_of(shuffled), profile.name, sizes.get) == groups, seed


def test_any_cycle_is_reported():
    cyclic = 0
    for seed in range(200):
        files, edges, _ = random_plan(random.Random(seed), extra_edges=3)
        graph = graph_of(files)
        reach = {each: reached_from(each, edges) for each in graph.plan.stories}
        on_a_cycle = {each for each in reach if each in reach[each]}
        assert {each for cycle in graph.cycles for each in cycle.ids} == on_a_cycle, seed
        for cycle in graph.cycles:
            assert cycle.ids[0] == cycle.ids[-1] and set(pairwise(cycle.ids)) <= edges, seed
        held_up = set().union(*(reach[each] for each in on_a_cycle))
        assert set(graph.order) == set(reach) - held_up, seed
        assert all(p.blocks == len(reach[p.id] - {p.id}) for p in graph.priorities), seed
        cyclic += bool(on_a_cycle)
    assert 50 < cyclic < 200
