"""Runs on the real server and daemon, in a real repository."""

import pytest

from tests.plans.runs import Feature, Followed, Host, plan_of
from tests.product import until


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def test_each_group_starts_from_the_last_and_a_failure_goes_back_to_its_agent(owner_api, host):
    first = Feature("!sh echo one > a.txt", test="test -f a.txt")
    second = Feature(
        # An ignored file passes in the worktree, but is not in the commit.
        "!sh touch ignored\n\n!later !sh cat a.txt > b.txt",
        gate="test -f ignored -o -f b.txt || { echo no b; exit 3; }",
        needs="F01",
    )
    run = Followed(owner_api, host, first, second)
    paused = run.halts("paused", "handoff")
    done = paused["groups"][0]
    assert (done["files"], done["tests"], done["acceptance"]) == (["a.txt"], "pass", "pass")
    assert paused["card"]["operation"]["input"] == done["handoff"]
    assert "• a.txt" in done["handoff"]
    assert (run.read("a.txt"), paused["groups"][1]["session"]) == ("one\n", None)

    run.decide()
    finished = run.halts("finished")
    told, again = run.said(2)
    assert "> GROUP 1 COMPLETE" in told
    assert "exited with 3" in again
    assert "> no b" in again
    assert (run.read("b.txt"), finished["groups"][1]["files"]) == ("one\n", ["b.txt"])
    assert finished["state_file"]["lastCompletedGroup"] == 2
    assert host.read("main", "a.txt") == ""


def test_a_gate_that_keeps_failing_lands_nothing_until_it_passes(owner_api, host, tmp_path):
    mended = tmp_path / "mended"
    feature = Feature("!sh echo one > a.txt", gate=f"test -f {mended}")
    run = Followed(owner_api, host, feature, max_tries=2)
    failed = run.halts("failed", "gate")
    [group] = failed["groups"]
    assert (group["tries"], group["acceptance"], group["files"]) == (2, "fail", [])
    assert "Acceptance: FAIL" in group["handoff"]
    assert (failed["state_file"]["currentGroup"], run.read("a.txt")) == (1, "")

    mended.touch()
    run.do("retry")
    run.halts("finished")
    assert (run.read("a.txt"), len(run.said(1))) == ("one\n", 2)


def test_a_plan_on_a_branch_is_run_from_there_after_the_set_up_command(owner_api, host, unique):
    files, _ = plan_of(Feature("!sh echo one > a.txt", test="test -f ignored -a -f README.md"))
    host.push("planned", files)
    given = {"url": host.url, "name": unique, "setup_command": "touch ignored"}
    owner_api.post("repositories", **given)
    agent = owner_api.agent(repository=unique)
    owner_api.post("plans", name=agent, repository=unique, branch="planned")
    run = Followed(owner_api, host, agent=agent)
    [group] = run.halts("finished")["groups"]
    assert [ran["kind"] for ran in group["results"]] == ["setup", "test", "gate"]
    assert group["files"] == ["a.txt"]


@pytest.mark.parametrize("parallel", [1, 2])
def test_a_run_goes_on_once_its_branch_was_merged_and_deleted(owner_api, host, tmp_path, parallel):
    begun = tmp_path / "begun"
    first = Feature(f"!wait {begun}\n\n" * (parallel - 1) + "!sh echo one > a.txt")
    second = Feature(f"!sh touch {begun}; cat a.txt > b.txt")
    run = Followed(owner_api, host, first, second, parallel=parallel)
    run.halts("paused", "handoff")
    host.git("fetch")
    host.git("push", "origin", f"origin/{run.branch}:main", f":{run.branch}")
    run.decide()
    assert "Restore it" in run.halts("failed", "machine")["detail"]
    run.do("retry", afresh=True)
    assert run.halts("finished")["groups"][1]["files"] == ["b.txt"]
    assert run.read("b.txt") == "one\n"


def side_by_side(api, host, tmp_path, *features):
    """The first ends only once the second has done its work."""
    features[0].work = f"!wait {tmp_path / 'second'}\n\n{features[0].work}"
    features[1].work = f"!sh touch {tmp_path / 'second'}\n\n{features[1].work}"
    return Followed(api, host, *features, parallel=2, hitl="phase-only", max_tries=2)


def test_groups_that_pass_apart_must_also_pass_merged(owner_api, host, tmp_path):
    first = Feature("!sh echo one > a.txt")
    second = Feature(
        "!sh touch b.txt\n\n!later !sh cat a.txt > b.txt", test="test -s b.txt -o ! -f a.txt"
    )
    run = side_by_side(owner_api, host, tmp_path, first, second)
    groups = run.halts("finished")["groups"]
    assert [(g["tries"], g["files"]) for g in groups] == [(1, ["a.txt"]), (2, ["b.txt"])]
    assert run.read("b.txt") == "one\n"


@pytest.mark.parametrize("resolver", ["agent", "person"])
def test_a_conflict_pauses_until_it_is_resolved(owner_api, host, tmp_path, resolver):
    first = Feature("!sh echo one > shared.txt")
    second = Feature("!sh echo two > shared.txt\n\n!later !sh echo agent > shared.txt")
    run = side_by_side(owner_api, host, tmp_path, first, second)
    paused = run.halts("paused", "conflict")
    assert (paused["groups"][1]["conflicts"], run.read("shared.txt")) == (["shared.txt"], "one\n")
    if resolver == "agent":
        run.decide()
    else:
        own = f"{run.agent}/{paused['groups'][1]['session'][:8]}"
        assert own in paused["detail"]
        host.git("fetch")
        host.git("checkout", own)
        host.git("merge", f"origin/{run.branch}", check=False)
        host.push(own, {"shared.txt": "person\n"})
        run.do("resume")
    assert run.halts("finished")["groups"][1]["tests"] == "pass"
    assert run.read("shared.txt") == f"{resolver}\n"


def test_markers_that_an_agent_leaves_never_land(owner_api, host, tmp_path):
    features = [Feature(f"!sh echo {word} > shared.txt") for word in ("one", "two")]
    run = side_by_side(owner_api, host, tmp_path, *features)
    run.halts("paused", "conflict")
    run.decide("allow_session")
    assert "has not resolved" in run.halts("paused", "conflict")["detail"]
    assert (run.now["card"]["state"], run.read("shared.txt")) == ("pending", "one\n")


def test_stopping_ends_the_commands_and_going_on_runs_them_again(owner_api, host, tmp_path):
    begun, go = tmp_path / "begun", tmp_path / "go"
    test = f"test -f {go} || {{ touch {begun}; sleep 600; }}"
    run = Followed(owner_api, host, Feature("!sh echo one > a.txt", test=test))
    until(begun.exists)
    run.do("stop")
    assert (run.now["state"], run.now["groups"][0]["tests"]) == ("stopped", "not run")
    go.touch()
    run.do("resume")
    run.halts("finished")
    assert (run.read("a.txt"), len(run.said(1))) == ("one\n", 1)


def test_a_run_outlives_its_server_and_its_daemon(own_server, host, tmp_path):
    working, checking, go = (tmp_path / name for name in ("working", "checking", "go"))
    feature = Feature(
        f"!sh echo before >> a.txt; touch {working}\n\n!hang",
        test=f"test -f {go} || {{ touch {checking}; sleep 600; }}",
    )

    def kill_both():
        daemon = own_server.daemon
        own_server.kill()
        daemon.kill()
        until(lambda: own_server.daemon is None)

    api = own_server.start().client()
    until(lambda: api.get("machines/local")["online"])
    run = Followed(api, host, feature)
    until(working.exists)
    kill_both()
    own_server.start()
    session = run.halts("paused", "interrupted")["sessions"]
    run.do("resume")
    until(checking.exists)
    kill_both()
    go.touch()
    own_server.start()
    [group] = run.halts("finished")["groups"]
    assert ([group["session"]], group["tries"], run.read("a.txt")) == (session, 1, "before\n")
    assert host.git("--git-dir", host.url, "rev-list", "--count", run.branch) == "2\n"
    assert "Traceback" not in own_server.log.read_text()
