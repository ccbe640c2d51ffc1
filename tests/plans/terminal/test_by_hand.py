"""`agentconsole plan` with no server, on real Git repositories."""

import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from agentconsole.cli import app
from plans.engine import groups
from plans.terminal import cli
from tests.plans import tally
from tests.product import COMMAND, PATIENCE, environment, until

HARNESS = Path("plan/.ai-harness")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def feature(number, test=None, gate=None, needs="None"):
    """One story with one task, whose work is the file `N.txt`."""
    test = f"test -f {number}.txt" if test is None else test
    criterion = f"`{gate}`" if gate else "It looks right"
    write(
        f"plan/features/{number}-f.md", f"# Part {number}\n## Acceptance Criteria\n- {criterion}\n"
    )
    write(f"plan/stories/{number}/1-s.md", f"# Story\n## Dependencies\n- {needs}\n")
    verification = f"- [ ] `{test}`" if test else "- [ ] Look at it"
    task = f"# Task\n## Target Files\n- `{number}.txt`\n## Verification\n{verification}\n"
    write(f"plan/tasks/{number}/1/1-t.md", task)


def work(*numbers):
    for number in numbers:
        write(f"{number}.txt", "Done\n")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Three groups: F1 to F3 and F4 in one phase, and then F5."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AGENTCONSOLE_DATA", str(tmp_path / "data"))
    write(
        "plan/README.md", "# Parts\n## Execution Order\n- Phase 1: F1, F2, F3, F4\n- Phase 2: F5\n"
    )
    for number in range(1, 6):
        feature(number, gate="test ! -f broken" if number == 1 else None)
    tally.git(folder, "init", "-qb", "main")
    tally.commit(folder)
    return folder


def plan(verb, *flags, code=0, typed=None, path="plan"):
    result = CliRunner().invoke(app, ["plan", verb, path, *flags], typed, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run(*flags, **expected):
    return plan("run", "--yes", *flags, **expected)


def handed_off(result):
    return [int(line.split()[1]) for line in result.stdout.split("\n") if line.startswith("GROUP")]


def state():
    return json.loads((HARNESS / "state.json").read_text())


def start(tmp_path, *flags, **options):
    env = environment(tmp_path)
    return subprocess.Popen([*COMMAND, "plan", "run", "plan", *flags], env=env, **options)


def test_the_flags_offer_what_the_engine_knows():
    assert list(cli.Budget) == list(groups.PROFILES)
    assert (tuple(cli.Hitl), tuple(cli.Testing)) == (groups.HITL_MODES, groups.TESTING_MODES)


def test_it_starts_without_django_and_other_commands_without_the_engine(tmp_path):
    def imported(*arguments):
        command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], *arguments]
        done = subprocess.run(command, env=environment(tmp_path), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}

    assert not {"django", "plans.terminal.by_agent", "yaml"} & imported("plan", "slice", "plan")
    assert "plans.engine" not in imported("--version")


def test_analyze_dag_and_slice_print_and_write_what_is_promised():
    written = [Path(line) for line in plan("analyze").stdout.splitlines()[2:]]
    assert len(written) == 6 and all(path.read_text() for path in written)
    assert len(json.loads(plan("dag").stdout)["topologicalOrder"]) == 5
    assert plan("dag", "--format", "dot").stdout.startswith("digraph")
    sliced = json.loads(plan("slice", "--dry-run", "--format", "json").stdout)
    assert [path.name for path in HARNESS.iterdir()] == ["analysis"]
    plan("slice")
    assert sorted(path.name for path in (HARNESS / "groups").iterdir()) == sliced["filenames"]
    prompt = "implement group 1 of plan per plan/.ai-harness/session-plan.md\n"
    assert plan("resume").stdout == prompt
    assert "no handoff yet" in plan("report", code=1).stderr


@pytest.mark.parametrize("verb", ["analyze", "dag", "slice", "run", "report", "resume"])
def test_no_such_plan_is_3_and_misuse_is_2(verb):
    Path("empty").mkdir()
    for path in ("nowhere", "empty", "plan/README.md"):
        assert path in plan(verb, code=3, path=path).stderr
    plan(verb, "--budget", "lavish", code=2)


def test_a_broken_plan_has_its_own_exit_code_and_names_the_line():
    feature(2, needs="F9.S9")
    assert "warning: plan/stories/2/1-s.md:3: " in plan("dag").stderr
    write("2.txt", "x" * 500_000)
    assert "plan/stories/2/1-s.md:1: " in plan("slice", code=6).stderr
    plan("slice", "--budget", "aggressive", "--dry-run")
    feature(1, needs="F2")
    feature(2, needs="F1")
    assert json.loads(plan("dag", code=5).stdout)["cycles"]
    assert "plan/stories/1/1-s.md:3: " in run(code=5).stderr
    write("plan/stories/2/1-s.md", "")
    failed = plan("analyze", code=4)
    assert failed.stderr.startswith("agentconsole: plan/stories/2/1-s.md:1: ") and not failed.stdout


def test_hard_pauses_after_each_group_and_landed_is_what_changed_for_it(project):
    work(1, 2)
    tally.commit(project)
    work(3, 4)
    write("née.txt", "A file that no task names")
    first = run(code=7).stdout
    assert first.startswith("GROUP 1 COMPLETE — Part 1 + Part 2 + Part 3\n")
    assert all(f"Part {n} — 1 file\n  • {n}.txt" in first for n in (1, 2, 3))
    assert "Other files — 1 file\n  • née.txt" in first and "4.txt" not in first
    assert plan("report").stdout == (HARNESS / "handoffs/1.md").read_text() == first
    assert "group 2 of plan" in plan("resume").stdout

    Path("1.txt").unlink()
    second = run(code=7).stdout
    assert "2 files\n  • 1.txt\n  • 4.txt\n" in second and "Acceptance: no gate" in second
    work(5)
    assert "1 file\n  • 5.txt\n" in run(code=7).stdout
    assert "is finished" in run().stdout and "is finished" in plan("resume").stdout
    assert state()["lastCompletedGroup"] == 3


def test_soft_asks_and_phase_only_pauses_between_phases():
    work(1, 2, 3, 4, 5)
    assert handed_off(run("--hitl", "phase-only", code=7)) == [1, 2]
    shutil.rmtree(HARNESS)
    assert handed_off(run("--hitl", "soft", code=7)) == [1]
    assert handed_off(run(typed="y\n")) == [2, 3]


def test_a_failing_gate_exits_8_and_does_not_advance():
    failed = run(code=8).stdout
    assert "Tests: 0/3 passed" in failed and "not run: test ! -f broken" in failed
    work(1, 2, 3)
    write("broken", "")
    assert "Acceptance: FAIL" in run("--hitl", "phase-only", code=8).stdout
    assert (state()["currentGroup"], state()["lastCompletedGroup"]) == (1, 0)
    assert "Acceptance: FAIL" in plan("report").stdout
    Path("broken").unlink()
    assert "1.txt" in run("--hitl", "hard", code=7).stdout


def test_nothing_is_green_that_was_not_run():
    feature(4, test="")
    untested = plan("run", "--testing", "implement-only", "--hitl", "phase-only", code=7)
    assert "Tests: not run" in untested.stdout and "PASS" not in untested.stdout
    assert handed_off(untested) == [1] and "none of its files changed" in untested.stderr
    bare = plan("run", "--testing", "tests+gate", code=7).stdout
    assert "Tests: none run" in bare and "no files changed" in bare and "PASS" not in bare


def test_a_group_out_of_order_skips_nothing():
    work(1, 2, 3, 4, 5)
    assert "no group 9" in run("--group", "9", code=2).stderr
    assert "depends on group 1" in run("--group", "3", code=2).stderr
    assert "Next: GROUP 1" in run("--group", "2", code=7).stdout
    assert state()["lastCompletedGroup"] == 0 and handed_off(plan("report")) == [2]
    run(code=7)
    assert "4.txt" in run(code=7).stdout
    again = run("--group", "1", code=7).stdout
    assert "1.txt" in again and "Next: GROUP 3" in again and state()["currentGroup"] == 3


def test_an_edited_or_resliced_plan_keeps_only_the_progress_that_still_holds():
    work(1, 2, 3, 4)
    run(code=7)
    feature(4, test="test -s 4.txt")
    assert "plan or its budget has changed" in run(code=7).stderr
    plan("slice", "--budget", "comfortable")
    assert (state()["lastCompletedGroup"], state()["budgetProfile"]) == (1, "comfortable")
    assert "Part 5" in run(code=8).stdout
    feature(2, gate="test -f new")
    assert handed_off(run(code=8)) == [1] and state()["lastCompletedGroup"] == 0


@pytest.mark.parametrize("name", ["state.json", "groups.json", "progress.json"])
def test_a_damaged_file_is_named_and_left_alone(name):
    plan("slice")
    write(HARNESS / name, '{\n"schemaVersion": 1,\n<<<<<<< HEAD\n')
    assert f"{HARNESS / name}:3: " in run(code=4).stderr
    assert "<<<" in (HARNESS / name).read_text()


@pytest.mark.parametrize(("theirs", "ours"), [(2, 0), (3, 1)])
def test_another_tools_count_of_its_own_groups_skips_no_work(theirs, ours):
    for number in range(1, 6):
        write(HARNESS / f"groups/0{number}-old.md", f"# Group\n- features/{number}-f.md\n")
    counts = {"currentGroup": theirs + 1, "lastCompletedGroup": theirs}
    write(HARNESS / "state.json", json.dumps({"schemaVersion": 1} | counts))
    assert handed_off(run(code=8)) == [ours + 1]
    (HARNESS / "groups.json").unlink()
    plan("slice")
    assert state()["lastCompletedGroup"] == ours


def test_a_projects_defaults_hold_until_a_flag_says_otherwise():
    write(".agents/skills/agentteams-config/config.yaml", "budget: comfortable\nhitl: soft\n")
    run("--testing", "granular", code=8)
    modes = [state()[key] for key in ("budgetProfile", "hitlMode", "testingMode")]
    assert modes == ["comfortable", "soft", "granular"]


def test_without_git_it_still_tests_and_says_what_it_cannot_know():
    shutil.rmtree(".git")
    work(1, 2, 3)
    assert "no Git repository" in run(code=7).stderr


def test_commands_run_only_once_approved_here_and_as_they_are(project, tmp_path, monkeypatch):
    feature(1, test="touch ran")
    refused = plan("run", code=1, typed="y\n").stderr
    assert "plan/tasks/1/1/1-t.md:5\n    $ touch ran" in refused and "--yes" in refused
    assert not Path("ran").exists()
    run(code=8)
    plan("run", code=8)
    feature(1, test="touch other")
    assert "$ test" not in plan("run", code=1).stderr and not Path("other").exists()
    run(code=8)

    shutil.copytree(project, tmp_path / "copy")
    plan("run", code=1, path=str(tmp_path / "copy/plan"))
    run("--data", "data", code=8)
    tally.commit(project)
    assert "came with the repository" in plan("run", "--data", "data", code=1).stderr


@pytest.mark.parametrize(("typed", "code"), [(b"y\n", 8), (b"\n", 1)])
def test_in_a_terminal_it_asks(tmp_path, typed, code):
    feature(1, test="touch ran")
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin:
        keys.write(typed)
        assert start(tmp_path, stdin=stdin).wait(PATIENCE) == code
    assert Path("ran").exists() == (code == 8)


def test_a_command_gets_no_token_and_has_a_time_limit(monkeypatch):
    monkeypatch.setenv("AGENTCONSOLE_TOKEN", "not-for-plans")
    feature(1, test='echo "token: $AGENTCONSOLE_TOKEN."; false')
    assert "  token: .\n" in run(code=8).stderr
    feature(1, test="sleep 600")
    slow = run("--timeout", "1", code=8)
    assert "exit 124: sleep 600" in slow.stdout and "Stopped after 1 s" in slow.stderr


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_run_that_is_cut_off_leaves_no_process_and_no_lock(tmp_path, how, code):
    work(1, 2, 3)
    feature(1, test="test -f pid || { sleep 600 & echo $! > pid; wait; }")
    process = start(tmp_path, "--yes")
    try:
        pid = until(lambda: Path("pid").exists() and Path("pid").read_text())
        sleeper = psutil.Process(int(pid))
        assert "Another command is running" in run(code=1).stderr
        plan("slice", code=1)
    finally:
        process.send_signal(how)
    assert process.wait(PATIENCE) == code
    until(lambda: not sleeper.is_running(), "the command to end")
    assert handed_off(run(code=7)) == [1]


def test_the_example_is_finished_by_hand(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(COMMAND[0]).parent), prepend=os.pathsep)
    monkeypatch.chdir(tally.repository(tmp_path / "tally"))
    tally.implement(Path.cwd(), *(f"F0{number}" for number in range(1, 7)))
    finished = run("--hitl", "soft", typed="y\n" * 3)
    assert handed_off(finished) == [1, 2, 3, 4] and finished.stdout.count("Acceptance: PASS") == 4
    assert "Other files" not in finished.stdout and "warning" not in finished.stderr
