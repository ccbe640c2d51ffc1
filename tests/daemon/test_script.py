import json

import pytest

from daemon import wire
from tests.daemon.harness import eventually, identify, is_running, script

SCRIPTS_ONLY = True
pytestmark = pytest.mark.usefixtures("daemon")


def test_the_message_is_standard_input_and_standard_output_is_the_answer(server, daemon):
    turn = server.run(script("tr a-z A-Z; echo; pwd; echo careful >&2"), "shout")
    assert turn.answer == f"SHOUT\n{daemon.worktree()}\n"
    [tool] = turn.tools
    assert (tool.tool_kind, tool.status, tool.output) == ("execute", "completed", "careful\n")
    assert [type(body) for body in turn.all()[:2]] == [wire.Accepted, wire.Prompted]


def test_output_is_streamed_while_the_command_runs(server, tmp_path):
    command = f"echo one; until test -e {tmp_path}/go; do sleep 0.01; done; echo two"
    turn = server.begin(script(command)).wait_for_text("one\n")
    (tmp_path / "go").touch()
    assert turn.answer == "one\ntwo\n"


def test_ask_first_shows_the_exact_command_and_runs_it_only_when_allowed(server, daemon):
    command = "touch made\necho 'all  done'"
    turn = server.begin(script(command, ask_first=True), "The input")
    operation = turn.question().operation
    assert (operation.command, operation.tool_kind) == (command, "execute")
    assert json.loads(operation.input) == {"standard input": "The input"}
    assert not (daemon.worktree() / "made").exists()
    assert turn.decide(True).answer == "all  done\n"


def test_a_denied_command_is_not_run_and_the_answer_says_why(server, daemon):
    turn = server.begin(script("touch made", ask_first=True)).decide(False, "Not on a Friday")
    assert turn.answer == "The command was not run, because it was denied: Not on a Friday"
    assert not (daemon.worktree() / "made").exists()


def test_a_failing_command_is_a_tool_failure_with_the_end_of_its_errors(server):
    turn = server.run(script("echo partial; seq 5000 >&2; exit 4"))
    assert (turn.outcome, turn.failure.layer, turn.text) == ("failed", "tool", "partial\n")
    assert "status 4" in turn.failure.message
    assert turn.failure.message.endswith("4999\n5000")
    assert turn.tools[0].status == "failed"


def test_a_wrong_command_is_said_not_to_be_found(server):
    failure = server.run(script("no-such-program --help")).failure
    assert "was not found on this machine" in failure.message
    assert "no-such-program" in failure.message
    assert "PATH" in failure.advice


def test_an_agent_without_a_command_is_told_to_get_one(server):
    assert "has no command" in server.run(script(" ")).failure.message


def test_a_large_message_that_the_command_ignores_does_no_harm(server):
    assert server.run(script("echo fine"), "x" * 3_000_000).answer == "fine\n"


def test_bytes_that_are_not_text_survive(server):
    turn = server.run(script(r"printf 'a\000b\377c\342\202'; sleep 0.05; printf '\254'"))
    assert turn.answer == "a\ufffdb\ufffdc€"


def test_cancelling_ends_the_command_and_its_children(server):
    turn = server.begin(script(f"trap '' TERM; sleep 600 & {identify('$!')}; wait"))
    assert is_running(turn.wait_for_text("\n").text)
    assert turn.cancel().outcome == "cancelled"
    eventually(lambda: not is_running(turn.text))
    assert turn.tools[0].status == "failed"


def test_a_cancelled_command_may_clean_up(server, daemon):
    command = "trap 'sleep 0.1; touch cleaned; exit' TERM; echo ready; while :; do sleep 0.01; done"
    assert server.begin(script(command)).wait_for_text("ready").cancel().outcome == "cancelled"
    assert (daemon.worktree() / "cleaned").exists()


def test_endless_output_is_stopped_at_the_limit(server):
    turn = server.run(script("yes"))
    assert "10,000,000 characters" in turn.failure.message
    assert len(turn.text) == 10_000_000
