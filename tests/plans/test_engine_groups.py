"""Slicing, handoffs and the state file."""

import json
from datetime import UTC, datetime

import pytest

from plans.engine.briefs import slice_files
from plans.engine.errors import Misuse, OverBudget, ParseError
from plans.engine.folder import read_groups, write_slice
from plans.engine.groups import commands_for, pauses_after
from plans.engine.handoff import Result, handoff_data, handoff_from, make_handoff
from plans.engine.slicer import slice_plan
from plans.engine.state import State, after_group, parse_state, read_state, write_state
from tests.plans.trees import graph_of, story, task, tree

NOW = datetime(2030, 1, 2, tzinfo=UTC)


def sliced(files, budget="conservative", size=None):
    return slice_plan(graph_of(files), budget, lambda path: size)


def own_targets(stories):
    return {key: task("- src/{}_{}.py".format(*key)) for key in stories}


@pytest.mark.parametrize(
    ("budget", "features", "counts"),
    [
        ("conservative", 7, [3, 3, 1]),
        ("comfortable", 5, [3, 2]),
        ("aggressive", 6, [3, 3]),
        ("aggressive", 11, [5, 3, 3]),
        ("aggressive", 2, [2]),
    ],
)
def test_groups_keep_to_the_profiles_features(budget, features, counts):
    groups = sliced(tree({(n, 1): story() for n in range(1, features + 1)}), budget)
    assert [len(group.features) for group in groups] == counts
    assert not any(group.depends_on for group in groups)


def test_a_feature_is_split_only_when_its_target_files_make_it_too_large():
    stories = {(1, n): story() for n in (1, 2, 3)}
    files = tree(stories, own_targets(stories))
    files["features/01-part-1.md"] += "- [ ] `make whole`\n"
    assert len(sliced(files)) == 1
    first, second = sliced(files, size=200_000)
    assert (first.title, second.file) == ("Part 1 (part 1)", "groups/02-part-1-part-2.md")
    assert (first.gate, second.gate[0].text, second.depends_on) == ((), "make whole", (1,))
    assert "src/1_3.py" in second.text and "src/1_3.py" not in first.text
    shared = tree(stories, dict.fromkeys(stories, task()))
    assert len(sliced(shared, size=200_000)) == 1


def test_a_feature_that_fits_a_group_is_not_split_to_fill_another():
    stories = {(1, 1): story(), (2, 1): story(), (2, 2): story()}
    groups = sliced(tree(stories, own_targets(stories)), size=200_000)
    assert [group.stories for group in groups] == [("F01.S01",), ("F02.S01", "F02.S02")]


def test_interleaved_features_take_turns():
    stories = {(1, 1): story(), (1, 2): story("- F02"), (2, 1): story("- F01.S01")}
    files = tree(stories, own_targets(stories))
    assert [group.stories for group in sliced(files)] == [("F01.S01", "F02.S01", "F01.S02")]
    assert [(g.features, g.depends_on) for g in sliced(files, size=300_000)] == [
        (("F01",), ()),
        (("F02",), (1,)),
        (("F01",), (2,)),
    ]


def test_only_a_story_that_cannot_fit_alone_is_over_budget():
    files = tree({(1, 1): story()}, {(1, 1): task()})
    with pytest.raises(OverBudget, match=r"01-step\.md:1: F01\.S01 alone .* src/a\.py") as error:
        sliced(files, size=500_000)
    assert error.value.exit_code == 6
    assert sliced(files, "comfortable", size=500_000)[0].tokens > 135_000
    assert sliced(tree({(1, 1): story()}, {(1, 1): task("- logo.png")}), size=9_000_000)
    with pytest.raises(Misuse, match="conservative, comfortable, aggressive"):
        sliced(files, "huge")


def phased():
    stories = {(n, 1): story(criteria=f"- [ ] `make gate{n}`") for n in range(1, 6)}
    order = "### Phase 1\nF01-F04, like `make old`\n\nGate: `make phase`\n### Phase 2\nF05"
    files = tree(stories, own_targets(stories), order)
    files["README.md"] += "## Acceptance Gate (Plan-Wide)\n- [ ] `make all`\n"
    return files


def texts(commands):
    return [command.text.removeprefix("make ") for command in commands]


def test_each_gate_runs_in_the_group_that_finishes_what_it_judges():
    groups = sliced(phased())
    assert [(g.phase, g.depends_on, texts(g.tests), texts(g.gate)) for g in groups] == [
        ("phase-1", (), ["test"], ["gate1", "gate2", "gate3"]),
        ("phase-1", (1,), ["test"], ["gate4", "phase"]),
        ("phase-2", (1, 2), ["test"], ["gate5", "all"]),
    ]
    assert commands_for(groups[1], "implement-only") == ((), ())
    assert texts(commands_for(groups[1], "granular")[1])[2:] == ["gate1", "gate2", "gate3"]
    assert [pauses_after(g, groups, "phase-only") for g in groups] == [False, True, False]
    assert [pauses_after(g, groups, "hard") for g in groups] == [True, True, False]


def test_a_phase_waits_for_the_one_before_and_the_graph_outranks_it():
    stories = {(1, 1): story(), (1, 2): story("- F02"), (2, 1): story()}
    groups = sliced(tree(stories, order="Phase 1: F01. Phase 2: F02."))
    assert [(group.stories, group.depends_on) for group in groups] == [
        (("F01.S01",), ()),
        (("F02.S01", "F01.S02"), (1,)),
    ]


def test_slicing_again_replaces_the_groups_and_they_read_back(tmp_path):
    graph = graph_of(tree({(n, 1): story() for n in range(1, 5)}, {(1, 1): task()}))
    for budget in ("conservative", "aggressive"):
        groups = slice_plan(graph, budget, lambda path: None)
        write_slice(tmp_path, slice_files(graph.plan, groups, budget, "plan"))
    assert [path.name for path in (tmp_path / ".ai-harness/groups").iterdir()] == ["01-part-1.md"]
    assert "[1](groups/01-part-1.md)" in (tmp_path / ".ai-harness/session-plan.md").read_text()
    assert read_groups(tmp_path) == (groups, "aggressive", graph.plan.digest)


def handoff_of(number, testing="tests+gate", **codes):
    groups = [*sliced(phased()), None]
    group = groups[number - 1]
    names = texts(group.tests + group.gate)
    results = [Result(f"make {name}", codes.get(name, 0)) for name in names]
    changed = ["src/2_1.py", "notes.txt", "plan/.ai-harness/state.json"]
    return group, make_handoff(
        group, groups[number], plan_path="plan/", testing=testing, changed=changed, results=results
    )


def test_a_handoff():
    _, handoff = handoff_of(1)
    assert handoff.text.split("\n\n") == [
        "GROUP 1 COMPLETE — Part 1 + Part 2 + Part 3",
        "Landed:\n- F01: Part 1 — no files changed\n- F02: Part 2 — 1 file\n  • src/2_1.py\n"
        "- F03: Part 3 — no files changed\n- Other files — 1 file\n  • notes.txt",
        "Tests: 1/1 passed",
        "Acceptance: PASS (gate commands: 3/3 passed; criteria with no command, not checked: 3)",
        "Next: GROUP 2 — Part 4",
        "To resume: start a fresh session with this prompt:",
        "    implement group 2 of plan per plan/.ai-harness/session-plan.md\n",
    ]
    assert handoff_from(json.loads(json.dumps(handoff_data(handoff)))) == handoff
    assert "The plan is finished" in handoff_of(3)[1].text


@pytest.mark.parametrize("codes", [{"gate2": 2}, {"gate2": None}, {"test": 1}])
def test_what_failed_or_was_not_run_is_not_green_and_does_not_advance(codes):
    group, handoff = handoff_of(1, **codes)
    opening, warning = handoff.text.splitlines()[:2]
    assert opening.startswith("GROUP 1 COMPLETE — ") and warning.startswith("NOT PASSED")
    assert "Acceptance: FAIL" in handoff.text and "implement group 1 of" in handoff.text
    state = after_group(State(), group, handoff, NOW)
    assert (state.current_group, state.last_completed_group) == (1, 0)
    assert state.phase_gates["phase-1"]["status"] == "FAIL"


def test_implement_only_passes_no_gate():
    group, handoff = handoff_of(3, "implement-only")
    assert "Tests: not run" in handoff.text and "Acceptance: no gate" in handoff.text
    assert after_group(State(), group, handoff).phase_gates["phase-2"]["status"] == "no gate"


def test_the_state_file_advances_and_keeps_keys_that_are_not_ours(tmp_path):
    assert read_state(tmp_path) is None
    state = after_group(parse_state('{"schemaVersion": 1, "note": "x"}'), *handoff_of(1), NOW)
    assert state.phase_gates["phase-1"]["status"] == "pending"
    write_state(tmp_path, state := after_group(state, *handoff_of(2), NOW))
    [file] = (tmp_path / ".ai-harness").iterdir()
    assert json.loads(file.read_text()) == {
        "schemaVersion": 1,
        "currentGroup": 3,
        "lastCompletedGroup": 2,
        "hitlMode": "hard",
        "budgetProfile": "conservative",
        "testingMode": "tests+gate",
        "phaseAcceptanceGates": {"phase-1": {"status": "PASS", "timestamp": NOW.isoformat()}},
        "note": "x",
    }
    assert read_state(tmp_path) == state


@pytest.mark.parametrize(("current", "done", "due"), [(0, None, 1), (0, 0, 1), (None, 2, 3)])
def test_with_no_current_group_the_one_after_the_last_is_due(current, done, due):
    data = {"schemaVersion": 1, "currentGroup": current, "lastCompletedGroup": done}
    assert parse_state(json.dumps(data)).current_group == due


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"schemaVersion": 2}', ":2: schemaVersion must be 1"),
        ('{"schemaVersion": 1,\n"hitlMode": []}', ":2: hitlMode must be one of"),
        ('{"schemaVersion": 1, "currentGroup": "2"}', ":1: currentGroup must be a whole number"),
        ('{"schemaVersion": 1,\n\n', ":3: This is not JSON"),
        ("[]", ":1: schemaVersion"),
    ],
)
def test_a_broken_state_file_names_its_line(text, message):
    with pytest.raises(ParseError, match=f"state.json{message}"):
        parse_state(text)
