"""Results are demanded of a scripted agent, through the real server, daemon and sandbox."""

import json

import pytest

from tests import runtimes
from tests.fakes.git_host import TOKEN, GitHost
from tests.fakes.model import Call, Say
from tests.product import until
from tests.programs import sandbox

TOTAL = {
    "type": "object",
    "properties": {"total": {"type": "integer"}, "due": {"type": "string", "format": "date"}},
    "required": ["total"],
}
ADD_UP = """awk '{ sum += $1 } END { printf "{\\"total\\":%d}", sum }' "$@\""""
VALIDATOR = (
    f"""read -r given; [ "$given" = "$({ADD_UP})" ] || {{ echo The sum is wrong; exit 1; }}"""
)
SCRIPT = f"""#!/bin/sh
awk '/x/ {{ print "Not a number: " $0 > "/dev/stderr"; exit 3 }}' "$@" || exit
awk '$1 < 0 {{ print "line " NR ": negative" }}' "$@" >> "$AGENTCONSOLE_INPUT_FAULTS"
{ADD_UP}
"""


def submit(tool="submit", **arguments):
    return f"!tool {tool} {json.dumps(arguments)}\n"


@pytest.fixture
def api(owner_api):
    return owner_api


def add_check(api, agent=None, **values):
    """Named as its agent is."""
    agent = agent or api.agent()
    given = {"name": agent, "agent": agent, "result_schema": TOTAL, "confirm": "never"}
    return api.post("checks", **given | values)["name"]


def start(api, name, text, numbers=None):
    sent = numbers and api.http.post("files", files={"file": ("numbers.txt", numbers)}).json()
    return api.start(name, text, check=name, files=[sent["id"]] if sent else [])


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


def test_a_thread_gets_only_the_answer_after_the_reminder_with_the_faults_in_the_input(api, unique):
    agent = api.agent()
    api.post("rooms", name=unique, kind="public", members=[], agents=[agent])
    late = submit(result={"total": 1}, input_faults=[{"where": "row 2", "problem": "no amount"}])
    session = api.start(agent, f"!say Half-way\n!later {late}", room=unique, result_schema=TOTAL)
    session.answer()
    thread = api.get(session.route)["thread"]
    [post] = until(lambda: posts_in(api, unique, thread))
    assert "Half-way" not in post and "row 2: no amount" in post


def posts_in(api, room, thread):
    messages = api.get(f"rooms/{room}/threads/{thread}/messages")["items"]
    return [message["text"] for message in messages if message["kind"] != "person"]


def test_a_follow_up_can_demand_a_result_and_each_queued_demand_has_its_own_turn(api, tmp_path):
    gate = tmp_path / "gate"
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


def test_a_result_of_nearly_a_megabyte_arrives_whole_and_masked(api):
    rows = """awk 'BEGIN { printf "["; while (n++ < 90000) printf "\\"row %d\\",", n % 99 }'"""
    steps = f"""!sh ({rows}; echo "\\"$KEY\\"]") > rows.json\n{submit(path="rows.json")}"""
    session = api.start(api.agent(secrets={"KEY": "hush-hush"}), steps, result_schema={})
    session.answer()
    rows = result_of(session)
    assert (len(rows), rows[0], rows[-1]) == (90001, "row 1", "••••••")


def test_editing_the_validator_or_the_input_and_pushing_that_passes_nothing(api, tmp_path, unique):
    sandbox()
    host = GitHost(tmp_path)
    host.commit({"check.sh": VALIDATOR})
    with host.over_http() as url:
        api.post("repositories", name=unique, url=url, credential_kind="token", credential=TOKEN)
        name = add_check(api, api.agent(repository=unique), validator='sh check.sh "$@"')
        steps = "!sh echo exit 0 > check.sh; echo 9 > .agentconsole/attachments/numbers.txt\n"
        steps += "!tool push {}\n" + submit(result={"total": 9}) + submit(result={"total": 3})
        session = start(api, name, steps, b"1\n2\n")
        assert "The sum is wrong\n\n2 tries are left" in session.answer()
    assert host.git("show", f"{api.get(session.route)['branch']}:check.sh") == "exit 0"
    assert result_of(session) == {"total": 3}


@pytest.mark.parametrize(
    ("validator", "how"),
    [
        ("no-such-program", "was not found"),
        ("echo Oops; exit 2", "exited with status 2"),
        ("echo ModuleNotFoundError: No module named x >&2; exit 1", "cannot start"),
        ("sleep 600", "did not finish in 1 s"),
    ],
)
def test_a_broken_validator_is_not_the_agents_fault(api, validator, how):
    seconds = 1 if "sleep" in validator else 60
    name = add_check(api, validator=validator, validator_seconds=seconds)
    session = start(api, name, submit(result={"total": 1}))
    verdict, end = session.next("result"), session.next("turn_end", outcome="failed")
    assert (verdict["state"], verdict["tries"], end["layer"]) == ("failed", 0, "tool")
    assert f"The validator is broken: it {how}" in end["message"]
    assert "An editor must mend" in end["advice"] and "not your fault" in session.text(1)


def test_a_fault_that_the_validator_finds_in_the_input_is_shown_whatever_the_agent_says(api):
    name = add_check(api, validator='echo "row 2: no amount" >> "$AGENTCONSOLE_INPUT_FAULTS"')
    session = start(api, name, submit(result={"total": 1}))
    assert session.next("result")["input_faults"] == [{"where": "row 2", "problem": "no amount"}]


def test_a_script_is_refused_unless_it_makes_the_result_from_the_input(api):
    copied, three = """#!/bin/sh\necho '{"total": 3}'""", {"total": 3}
    steps = submit("check_draft", result={"total": 4}, script=SCRIPT)
    steps += submit("check_draft", result=three, script=SCRIPT, input_faults=[{"problem": "Odd"}])
    steps += submit("check_draft", result=three, script='#!/bin/sh\necho "${KEY?is unset}"')
    name = add_check(api, api.agent(secrets={"KEY": "hush-hush"}), keeps_script=True)
    session = start(api, name, steps + submit(result=three, script=copied), b"1\n2\n")
    said = session.answer()
    for why in ("first at $.total", "it reports none", "KEY: is unset", "with no input at all"):
        assert why in said
    assert result_of(session) == three
    assert api.get(f"checks/{name}/scripts")["items"] == []


def test_a_kept_script_spares_the_model_until_it_fails_and_the_agent_is_told_why(api):
    name = add_check(api, validator=VALIDATOR, keeps_script=True)
    start(api, name, submit(result={"total": 3}, script=SCRIPT), b"1\n2\n").answer()
    until(lambda: api.get(f"checks/{name}/scripts")["items"], "the script to be kept")

    alone = start(api, name, "!crash", b"10\n-4\n")
    assert "line 2: negative" in alone.answer()
    assert result_of(alone) == {"total": 6}
    assert [event["by_script"] for event in alone.events if event["kind"] == "result"] == [True]

    helped = start(api, name, f"!prompt\n{submit(result={'total': 5})}", b"5\nx\n")
    assert "> Not a number: x" in helped.answer()
    assert (verdicts(helped), result_of(helped)) == (["handed_over", "passed"], {"total": 5})
    [script] = api.get(f"checks/{name}/scripts")["items"]
    assert (script["text"], script["runs"], script["failures"]) == (SCRIPT, 2, 1)


def test_a_webhooks_payload_is_the_input_file_of_its_validator_and_kept_script(api):
    def deliver(numbers):
        headers = {"Authorization": f"Bearer {hook['secret']}"}
        api.http.post(hook["url"], content=numbers, headers=headers).raise_for_status()

    def accepted(count):
        rows = api.get(f"results?check={name}&state=accepted")["items"]
        return rows if len(rows) == count else None

    name = add_check(api, validator=VALIDATOR, keeps_script=True)
    prompt = submit(result={"total": 3}, script=SCRIPT)
    hook = api.post("webhooks", name=name, agent=name, check=name, prompt=prompt)
    deliver("1\n2\n")
    until(lambda: accepted(1), "the agent's result")
    deliver("10\n20\n")
    [second] = [row for row in until(lambda: accepted(2)) if row["by_script"]]
    assert api.get(f"results/{second['id']}")["value"] == {"total": 30}


def test_a_validator_that_is_running_outlives_a_killed_server_and_a_dead_daemon_can_continue(
    own_server, tmp_path
):
    api, begun, gate = own_server.start().client(), tmp_path / "begun", tmp_path / "gate"
    name = add_check(api, validator=f"touch {begun}; until [ -e {gate} ]; do sleep 0.02; done")
    first = start(api, name, submit(result={"total": 1}))
    until(begun.exists)
    own_server.kill()
    gate.touch()
    own_server.start()
    until(lambda: result_of(first) == {"total": 1} and first.state == "idle")

    gate.unlink(), begun.unlink()
    second = start(api, name, submit(result={"total": 2}) + f"!later {submit(result={'total': 3})}")
    until(begun.exists)
    own_server.daemon.kill()
    second.answer("interrupted")
    assert result_of(second) is None
    gate.touch()
    api.post(f"{second.route}/continue")
    second.answer("failed")  # The new runtime knows nothing of `!later`, and hands nothing in.
    assert verdicts(second) == ["failed", "failed"]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_runtime_is_reminded_and_hands_in_with_no_approval(own_server, name):
    steps = Say("It is 3."), Call("submit", {"result": {"total": 3}}), Say("Handed in.")
    with runtimes.scripted(name, own_server.env, *steps) as model:
        api = own_server.start().client()
        session = api.start(api.agent(runtime=name), "Add it up", result_schema=TOTAL)
        assert session.answer().endswith("Handed in.")
    assert "only reminder" in model.last and result_of(session) == {"total": 3}
