"""The scoreboard, the punch list and the bundle."""

import json
import re

from plans.engine.analysis import analysis_data, analyze
from plans.engine.bundle import bundle_files
from tests.plans.trees import graph_of, story, task, tree

FILES = tree(
    {
        (1, 1): story(
            context="An order goes `draft → sent -> paid`. For example, today.",
            criteria="- [ ] `make gate` passes\n- [ ] Add a column `total` to orders",
        ),
        (2, 1): story(None, "A sample would help. Its name is TBD.", criteria=""),
        (2, 2): story("- F09.S01", "Refunds are audited."),
        (3, 1): story(),
    },
    {
        (1, 1): task("- `db/schema.sql`\n- `examples/order.json`"),
        (2, 2): task("- `db/schema.sql`", "- [ ] `Refund` exists"),
    },
)


def analysed(files=FILES, size=None):
    return analyze(graph_of(files), files, lambda path: size)


def statuses(analysis):
    return {name: [cell.status for cell in cells] for name, cells in analysis.rows.items()}


def test_the_scoreboard_tells_features_apart():
    assert statuses(analysed()) == {
        "schema": ["met", "met", "missing"],
        "tests": ["met", "partial", "missing"],
        "acceptance gate": ["met", "partial", "partial"],
        "declared dependencies": ["met", "partial", "met"],
        "examples": ["met", "partial", "missing"],
    }


def test_a_projects_own_expectations_replace_the_defaults():
    listed = "- tests-present\n- Audit\n- name: Money\n  keywords: [total, C++]\n- order totals"
    analysis = analysed(FILES | {".agentteams/expectations.yaml": listed})
    assert statuses(analysis) == {
        "tests-present": ["met", "partial", "missing"],
        "Audit": ["missing", "partial", "missing"],
        "Money": ["met", "missing", "missing"],
        "order totals": ["met", "missing", "missing"],
    }
    assert analysis.rows["Money"][0].evidence == (
        (("stories/01/01-step.md", 10), "Add a column `total` to orders"),
    )
    assert analysis.id != analysed().id


def test_the_punch_list_names_each_gap_and_its_line():
    gaps = [f"{gap.tier} {gap.where} {gap.message} {gap.fix}" for gap in analysed().punch_list]
    for expected in (
        "P0 stories/02/02-step.md:13 F02.S02 depends on F09.S01",
        'P1 stories/03/01-step.md:1 F03 does not meet the expectation "tests"',
        'P2 features/03-part-3.md:5 F03 does not meet the expectation "schema"',
        "P2 stories/02/01-step.md:7 F02.S01 has no acceptance criteria",
        "P2 stories/02/01-step.md:1 F02.S01 has no tasks",
        "P2 stories/02/01-step.md:5 F02.S01 leaves something open (TBD)",
        "P2 tasks/02/02/01-work.md:5 F01.S01 and F02.S02 both change db/schema.sql",
        "Not taken as one: `Refund`",
    ):
        assert any(expected in gap for gap in gaps), expected
    assert gaps == sorted(gaps, key=lambda gap: gap[:2])


def test_what_stops_a_run_is_a_p0_and_does_not_stop_the_analysis():
    stories = {(1, 1): story("- S02"), (1, 2): story(None)}
    analysis = analysed(tree(stories, {(1, 1): task()}), size=1_000_000)
    cycle, size = (gap for gap in analysis.punch_list if gap.tier == "P0")
    assert "F01.S01 → F01.S02 → F01.S01" in cycle.message
    assert size.fix == "Split the story."
    assert "Mend the P0 gaps first" in bundle_files(analysis)[f"analysis/{analysis.id}/README.md"]


def test_a_whole_plan_has_an_empty_punch_list():
    files = {path: text for path, text in FILES.items() if not re.match(r"\w+/0[23]", path)}
    assert analysed(files).verdict.startswith("Ready to slice: 5 of 5")
    assert analysed(files).punch_list == []


def test_every_document_cites_lines_that_exist():
    analysis = analysed()
    documents = {path.rpartition("/")[2]: text for path, text in bundle_files(analysis).items()}
    assert len(documents) == 6
    for name, text in documents.items():
        cited = re.findall(r"([\w/-]+\.md):(\d+)", text)
        assert cited, name
        assert all(FILES[file].split("\n")[int(line) - 1] for file, line in cited), name
    assert "| F01.S01 | sent | paid | stories/01/01-step.md:5 |" in documents["state-flow.md"]
    assert "leads out of: `paid`" in documents["state-flow.md"]
    assert "| F01.S01 | add | Add a column `total`" in documents["schema-deltas.md"]
    assert "| new file | db/schema.sql |" in documents["schema-deltas.md"]
    assert "Not taken as a command: `Refund`" in documents["analysis.md"]
    assert bundle_files(analysed()) == bundle_files(analysis)
    first = json.loads(json.dumps(analysis_data(analysis)))["punchList"][0]
    assert (first["tier"], first["file"], first["line"]) == ("P0", "stories/02/02-step.md", 13)
