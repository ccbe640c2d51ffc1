"""Results are demanded of a scripted agent, through the real server, daemon and sandbox."""

import json

import pytest

from tests.product import Server, until

TOTAL = {
    "type": "object",
    "properties": {"total": {"type": "integer"}, "due": {"type": "string", "format": "date"}},
    "required": ["total"],
}


def submit(tool="submit", **arguments):
    return f"!tool {tool} {json.dumps(arguments)}\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("checked"))
    try:
        yield server.start()
    finally:
        server.close()


@pytest.fixture(scope="module")
def api(server):
    return server.client()


def result_of(session):
    return session.api.get(session.route)["result"]


def verdicts(session):
    return [event["state"] for event in session.events if event["kind"] == "result"]


def test_a_wrong_result_goes_back_with_where_and_the_tries_left_and_a_draft_spends_none(api):
    wrong = {"total": "3", "due": "2026-02-30"}
    steps = submit("check_draft", result=wrong) + submit(result=wrong) + submit(result={"total": 3})
    session = api.start(api.agent(), steps + submit(result={"total": 4}), result_schema=TOTAL)
    _, draft, first, second = (
        session.answer().replace("check_draft", "submit", 1).split("submit refused")
    )
    assert "No try is spent" in draft
    assert "$.total: '3' is not of type 'integer'" in first
    assert "$.due: '2026-02-30' is not a 'date'" in first
    assert "2 tries are left" in first and "submit: The result is accepted" in first
    assert "accepted already" in second
    assert (result_of(session), session.state) == ({"total": 3}, "idle")
    assert verdicts(session) == ["rejected", "passed"]
    assert '"total": 3' in api.http.get(f"{session.route}/export").text


def test_out_of_tries_the_turn_fails_and_continue_gives_fresh_ones(api):
    steps = submit(result={}) * 3 + submit(result={"total": 1})
    session = api.start(
        api.agent(), f"{steps}!later {submit(result={'total': 2})}", result_schema=TOTAL
    )
    end = session.next("turn_end", outcome="failed")
    assert (end["layer"], bool(end["advice"])) == ("model", True)
    assert end["message"].startswith("No result passed in 3 tries.\n$: 'total' is a required")
    assert (result_of(session), session.state) == (None, "failed")
    api.post(f"{session.route}/continue")
    session.answer()
    assert result_of(session) == {"total": 2}


def test_a_turn_without_a_result_is_reminded_once_and_then_fails(api):
    session = api.start(api.agent(), "Add it up", result_schema=TOTAL)
    said = session.answer("failed")  # The agent echoes what it is told.
    assert '"required": ["total"]' in said
    assert said.count("This is the only reminder") == 1
    assert (result_of(session), session.state) == (None, "failed")


def test_a_thread_gets_only_the_answer_after_the_reminder_with_the_faults_in_the_input(api):
    agent = api.agent()
    api.post("rooms", name="sums", kind="public", members=[], agents=[agent])
    late = submit(result={"total": 1}, input_faults=[{"where": "row 2", "problem": "no amount"}])
    session = api.start(agent, f"!say Half-way\n!later {late}", room="sums", result_schema=TOTAL)
    session.answer()
    thread = api.get(session.route)["thread"]
    [post] = until(lambda: posts_in(api, "sums", thread))
    assert "Half-way" not in post and "row 2: no amount" in post


def posts_in(api, room, thread):
    messages = api.get(f"rooms/{room}/threads/{thread}/messages")["items"]
    return [message["text"] for message in messages if message["kind"] != "person"]


def test_a_follow_up_can_demand_a_result_and_each_queued_demand_has_its_own_turn(api, server):
    gate = server.folder / "gate"
    session = api.start(api.agent(), f"{submit(result=1)}!wait {gate}")
    session.next("text")
    for number in (1, 2):
        session.send(submit(result=number), result_schema={"const": number})
    gate.touch()
    assert "No result is demanded" in session.answer()
    assert all("is accepted" in session.answer() for _ in range(2))
    assert result_of(session) == 2


def test_a_long_result_is_handed_in_as_a_file_from_the_worktree_alone(api):
    steps = """!sh echo '{"total": 7}' > sum.json; echo '{"total' > half.json\n"""
    steps += submit(path="../session.json") + submit(path="half.json") + submit(path="sum.json")
    session = api.start(api.agent(), steps, result_schema=TOTAL)
    said = session.answer()
    assert "../session.json is not a plain file" in said
    assert "The file is not JSON" in said and "2 tries are left" in said
    assert result_of(session) == {"total": 7}
