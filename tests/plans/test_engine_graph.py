"""Dependencies as people write them, and what the graph makes of them."""

import pytest

from benchmarks.plans import chain, plan_files
from plans.engine.analysis import analyze
from plans.engine.errors import CycleError
from plans.engine.graph import graph_data, graph_dot
from plans.engine.slicer import slice_plan
from tests.plans.trees import graph_of, story, tree

OTHERS = {(feature, number): story() for feature in (1, 2, 3) for number in (1, 2, 3)}


def needs_of(text):
    """Of F03.S04, as "11 23" for F01.S01 and F02.S03."""
    files = tree(OTHERS | {(3, 4): text, (2, 2): story().replace("A story", "Sign in")})
    graph = graph_of(files)
    found = " ".join(edge.source[2] + edge.source[6] for edge in graph.edges_into("F03.S04"))
    return found, [problem.message for problem in graph.problems]


@pytest.mark.parametrize(
    ("written", "needed"),
    [
        *((f"- {way}", "12") for way in ("F01.S02", "F1 S2", "f1s2", "F01-S02", "F01/S02", "1.2")),
        *((f"- {way}", "12") for way in ("`F01.S02`", "**F1.2**", "F01.S02.T01", "Story 1.2")),
        *((f"- {way}", "12") for way in ("Feature 1, Story 2", "Feature 01 — Story 02")),
        *((f"- {way}", "12") for way in ("story 2 of feature 1", "stories/1/2-step.md")),
        *((f"- {way}", "12") for way in ("../01/02-step.md", "01/02-step.md", "stories/01/02")),
        *((f"- {way}", "32") for way in ("S02", "s2", "Story 2", "02-step.md", "./02-step.md")),
        ("- `docs\\plan\\stories\\01\\02-step.md`", "12"),
        ("- [Story 2](../../stories/01/02-step.md#context)", "12"),
        ("- [F01.S02](https://example.com/issues/7)", "12"),
        ("- [The first](<../01/02-step.md> 'title')", "12"),
        ("- Story 02 (`stories/01/02-step.md`)", "12"),
        ("- Sign in", "22"),
        ("- F01", "11 12 13"),
        ("- [One](../../features/01-part-1.md)", "11 12 13"),
        ("- F03", "31 32 33"),
        ("- F01.S01, F02.S01 and S03", "11 21 33"),
        ("F01.S01; F02.S01\n---", "11 21"),
        ("- F01.S01, S04", "11"),
        *((f"- F01.S01{way}", "11 12 13") for way in ("-S03", "..F01.S03", " to S3", "\u201303")),
        ("- F01.S03 through F02.S02", "13 21 22"),
        ("- F01-F02", "11 12 13 21 22 23"),
        ("- Stories 1 and 3", "31 33"),
        ("- F02 (S01, S03)", "21 23"),
        ("- F01.S01 (schema) and F02.S01 (API)", "11 21"),
        ("- F01.S01 — 2 tables, which F02.S01 reads too", "11"),
        ("- F01.S01\n- Blocks F02.S01\n\n**Blocks:**\n- F02.S02", "11"),
        ("| Story | Why |\n|---|---|\n| F01.S02 | its table |", "12"),
        *((way, "") for way in ("- None.", "_none_", "N/A", "- No dependencies", "", "- —")),
        ("- None (F01.S01 can run beside it)", ""),
        ("- None beyond F01.S01", "11"),
        (None, "33"),
    ],
)
def test_each_way_of_declaring_a_dependency(written, needed):
    found, problems = needs_of(story(written))
    assert found == needed
    assert len(problems) == (written == "- F01.S01, S04")


@pytest.mark.parametrize(
    ("context", "needed"),
    [
        ("This depends on F01.S02. F02.S01 is similar.", "12"),
        ("Blocked by S01 and F2 S1, but not by F01.", "21 31"),
        ("Start after\nF01.S02 lands.", "12"),
        ("Do it after F01.S01 and F02.S01 have landed.", "11 21"),
        ("It depends on the table of [it](../01/02-step.md) and the form in F02.S01.", "12 21"),
        ("It depends on F01, and blocks F02.S01.", "11 12 13"),
        ("It depends on:\n- F01.S01\n- F02.S01\n\nSee F02.S02.", "11 21"),
        ("**Depends on:** F01.S01", "11"),
        ("It requires F01.S01 to land.", "11"),
        ("Start after the schema story (F01.S01) lands.", "11"),
        ("Begin after the table of `F01.S01` has landed.", "11"),
        ("After a sale the mailer of F01.S02 ships a receipt.", ""),
        ("The rest depends on this story (F01.S01, F02).", ""),
        ("Much depends on it, above all F02.S01.", ""),
        ("It depends on nothing in F01.", ""),
        ("It depends on nothing except F01.S01.", "11"),
        ("It depends on this feature's S01.", "31"),
        ("It does not depend on F01.S01, and isn't blocked by F02.", ""),
        ("F02.S01 depends on F01.S01. It is named after F01.S02.", ""),
        ("The price depends on the S3 bucket. See F01.S01.", ""),
    ],
)
def test_dependencies_in_the_context(context, needed):
    assert needs_of(story(context=context)) == (needed, [])


def test_a_reference_to_nothing_is_reported_where_it_is_written():
    text = story("- F9 S1\n- ../01/07-gone.md\n- The payments team\n- F07", "Blocked by S08.")
    graph = graph_of(tree({(1, 1): text}))
    assert [(where.line, message) for where, message in graph.problems] == [
        (5, 'F01.S01 depends on F01.S08, which is not in the plan (written "S08").'),
        (13, 'F01.S01 depends on F09.S01, which is not in the plan (written "F9 S1").'),
        (14, 'F01.S01 depends on F01.S07, which is not in the plan (written "../01/07-gone.md").'),
        (15, 'F01.S01 depends on "The payments team", which names no story or feature.'),
        (16, "F01.S01 depends on F07, which is not in the plan."),
    ]
    assert len(graph_data(graph)["nodes"][0]["unresolved"]) == 5


def test_with_no_section_a_first_story_follows_the_last_of_the_feature_before():
    files = tree({(1, 1): story(None), (1, 2): story(None), (2, 1): story(None)})
    assert graph_of(files).critical_path == ["F01.S01", "F01.S02", "F02.S01"]
    files["features/02-part-2.md"] += "## Dependencies\n- F01.S01"
    assert list(graph_of(files).needs["F02.S01"]) == ["F01.S01"]


@pytest.mark.parametrize(
    ("order", "features"),
    [
        ("1. F02\n2. F01\n3. F03", "213"),
        ("- Phase 1: F03\n- Phase 2: F01, F02", "312"),
        ("F03 comes last.", "123"),
        ("1. F01\n2. F03", "123"),
    ],
)
def test_the_feature_before_is_that_of_the_execution_order(order, features):
    for needs in (None, "- None"):
        graph = graph_of(tree({(n, 1): story(needs) for n in (1, 2, 3)}, order=order))
        groups = slice_plan(graph, "conservative", lambda path: None)
        assert "".join(name[2] for group in groups for name in group.stories) == features
        assert len(graph.edges) == (0 if needs else 2)


def test_a_feature_that_is_only_spoken_of_early_makes_no_cycle():
    stories = {(1, 1): story(None), (2, 1): story("- F01")}
    graph = graph_of(tree(stories, order="F02 is the risk.\n\n1. F01\n2. F02"))
    assert graph.order == ["F01.S01", "F02.S01"]


def test_each_cycle_is_named_with_its_lines():
    graph = graph_of(
        tree({(1, 1): story("- F02"), (1, 2): story(None), (2, 1): story("- F01.S02")})
        | tree({(3, 1): story("- S01"), (3, 2): story("- F01"), (3, 3): story()})
    )
    assert graph.order == ["F03.S03"]
    with pytest.raises(CycleError) as error:
        slice_plan(graph, "conservative", lambda path: None)
    assert error.value.exit_code == 5
    assert str(error.value).splitlines() == [
        "Cycle: F01.S01 -> F01.S02 -> F02.S01 -> F01.S01",
        "  stories/01/02-step.md:1: F01.S02 has no Dependencies section, so it follows F01.S01",
        "  stories/02/01-step.md:13: F02.S01 needs F01.S02",
        "  stories/01/01-step.md:13: F01.S01 needs F02.S01",
        "Cycle: F03.S01 -> F03.S01",
        "  stories/03/01-step.md:13: F03.S01 needs F03.S01",
    ]


def test_tiers_count_a_blocked_story_once_and_raise_a_risky_p1():
    diamond = {(1, 2): story("- S01"), (1, 3): story("- S01"), (1, 4): story("- S02\n- S03")}
    risky = story(context="Prevents data\nloss.")
    first = graph_data(graph_of(tree({(1, 1): story()} | diamond)))["prioritized"][0]
    assert first == {"id": "F01.S01", "tier": "P1", "blockersDownstream": 3, "risk": []}
    priorities = graph_of(tree(diamond | {(1, 1): risky, (2, 1): risky})).priorities
    assert priorities[0] == ("F01.S01", "P0", 3, ("data loss",))
    assert priorities[-1] == ("F02.S01", "P2", 0, ("data loss",))
    line = graph_of(tree({(1, n): story(None) for n in range(1, 8)}))
    assert [priority.tier for priority in line.priorities] == ["P0", *["P1"] * 3, *["P2"] * 3]


def test_json_and_dot():
    quoted = story().replace("A story", 'Say "hi" \\')
    graph = graph_of(tree({(1, 1): quoted, (1, 2): story(None)}))
    data = graph_data(graph)
    assert list(data) == ["nodes", "edges", "topologicalOrder", "cycles", "prioritized"]
    assert data["edges"] == [{"from": "F01.S01", "to": "F01.S02"}]
    assert 'label="F01.S01 (P2)\\nSay \\"hi\\" \\\\"' in graph_dot(graph)
    assert '"F01.S01" -> "F01.S02" [penwidth=3, style=dashed];' in graph_dot(graph)


def test_a_chain_longer_than_the_stack_is_deep_and_a_cycle_as_long():
    files = plan_files(1200, chain)
    graph = graph_of(files)
    assert len(graph.critical_path) == 1200
    assert graph.priorities[0].blocks == 1199
    assert len(slice_plan(graph, "conservative", lambda path: None)) == 40
    files["stories/01/01-step.md"] = story("- F120.S10")
    looped = graph_of(files)
    assert [len(cycle.edges) for cycle in looped.cycles] == [1200]
    assert analyze(looped, files, lambda path: None).counts["P0"] == 1
