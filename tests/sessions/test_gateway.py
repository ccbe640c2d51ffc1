"""The gateway and its tools, with this test in the place of the runtime and the daemon."""

import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from agents import agents, machines, repositories
from approvals import requests, rules, tasks
from approvals.models import Approval
from daemon import wire
from orgs.models import AuditEntry
from platforms.rooms import rooms
from sessions import calls, conversations, outbox
from sessions.models import Call, Conversation, Session
from tests.team import events, last_turn, posted, state, woken

COMMIT = "c" * 40


@pytest.fixture
def session(team):
    return team.start()


@pytest.fixture
def tools(team, session):
    return team.gateway(session)


@pytest.fixture
def other(team):
    agent = team.add_agent("other", description="Reviews")
    team.let_call(team.agent, agent)
    return agent


def call_id(text):
    return re.search(r"call=(\w+)", text)[1]


def decide(team, decision, reason=""):
    approval = Approval.objects.pending().get()
    requests.decide(team.editor, approval.pk, decision, reason)
    outbox.deliver_due()
    return approval


def test_a_token_works_only_during_a_turn_and_ends_with_its_machines(team, session, tools):
    [order] = team.daemon.owed(wire.RunTurn)
    assert tools.client.defaults["HTTP_AUTHORIZATION"] == f"Bearer {order.session.gateway_token}"
    team.answer(session)
    assert "only during a turn" in tools.refusal("read_history")
    machines.replace_token(team.owner, team.machine)
    assert tools.rpc("tools/list").status_code == 401


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ("{", 400, -32700),
        ("[]", 400, -32600),
        ('{"id": 1}', 400, -32600),
        ('{"id": 1, "method": "resources/list"}', 200, -32601),
        ('{"id": 1, "method": "tools/call", "params": {"name": ["x"]}}', 200, -32602),
    ],
)
def test_a_malformed_request_gets_its_json_rpc_error(tools, body, status, code):
    response = tools.client.post(wire.GATEWAY_PATH, body, "application/json")
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_bad_arguments_are_a_refusal_that_names_the_field(tools):
    assert "text: Field required" in tools.refusal("call_agent", agent="other")
    assert "operation: String should match" in tools.refusal("ask_approval", operation="a\nb")
    assert not Call.objects.exists()


def test_an_agent_learns_only_of_those_that_it_may_call(team, tools, other):
    team.add_agent("secret")
    assert [agent["name"] for agent in json.loads(tools.ok("list_agents"))] == ["other"]
    unknown, hidden = (tools.refusal("call_agent", agent=n, text="a") for n in ("nobody", "secret"))
    assert hidden == unknown.replace("nobody", "secret")
    team.grant(other, callers={})
    assert "takes no calls from helper" in tools.refusal("call_agent", agent="other", text="a")
    assert (Session.objects.count(), Call.objects.count()) == (1, 0)


def test_a_callee_has_a_fresh_context_and_hands_back_only_its_result(team, session, tools, other):
    pending = tools.ok("call_agent", agent="other", text="Review it")
    child = Session.objects.get(agent=other)
    assert team.daemon.prompt(child) == "From the agent helper:\nReview it"
    assert "Hello" not in team.gateway(child).ok("read_history")
    team.daemon.report(last_turn(child), wire.Text(text="Looking."), wire.Tool(id="t", title="ls"))
    team.answer(child, "Two faults.")
    assert tools.ok("wait_for", call=call_id(pending)) == "Two faults."
    assert [(e["session"], e["state"]) for e in events(session, "call")] == [
        (child.pk, "open"),
        (child.pk, "done"),
    ]
    team.answer(session)
    assert state(session) == "idle"  # It has had the result, so no message brings it again.
    assert team.api(team.member).ok("GET", f"sessions/{child.pk}")["called_by"] == session.pk


def test_several_work_in_the_background_and_their_results_come_as_messages(
    team, session, tools, other
):
    for text in ("One", "Two"):
        tools.ok("call_agent", agent="other", text=text, background=True)
    first, second = Session.objects.filter(agent=other).order_by("created_at")
    assert (state(first), state(second)) == ("running", "running")
    team.answer(first, "First result")
    team.answer(session, "Waiting.")
    assert "First result" in team.daemon.prompt(session)
    team.answer(session, "Still waiting.")
    failure = wire.Failure(layer="model", message="No quota.", advice="Pay.")
    team.daemon.report(last_turn(second), wire.TurnEnded(outcome="failed", failure=failure))
    assert "failed:\n\nother did not finish. No quota." in team.daemon.prompt(session)


def test_a_caller_lends_its_place_on_a_full_machine(team, tools, other):
    machines.update_machine(team.owner, team.machine, {"max_turns": 1})
    tools.ok("call_agent", agent="other", text="a")
    assert state(Session.objects.get(agent=other)) == "running"


def test_a_callee_that_awaits_a_person_answers_only_when_it_is_through(team, tools, other):
    pending = call_id(tools.ok("call_agent", agent="other", text="Deploy"))
    child = Session.objects.get(agent=other)
    team.gateway(child).ok("ask_approval", operation="deploy")
    team.answer(child, "Waiting for approval.")
    assert "pending" in tools.ok("wait_for", call=pending)
    decide(team, "allow_once")
    team.answer(child, "Deployed.")
    assert tools.ok("wait_for", call=pending) == "Deployed."


def test_a_callee_has_its_callers_audience(team, other):
    agents.update_agent(team.owner, other, {"editors": ["admin@example.com"]})
    room = team.add_room("support", "external", team.owner, team.member)
    tools = team.gateway(woken(team.say(team.member, room, "@helper hi")))
    assert "not allowed it in external" in tools.refusal("call_agent", agent="other", text="a")
    team.grant(other, places=["external"])
    tools.ok("call_agent", agent="other", text="a")
    child = Session.objects.get(agent=other)
    team.answer(child, "Only for the caller")
    cast = (team.owner, team.admin, team.editor, team.member, team.viewer)
    readers = [m for m in cast if Session.objects.visible_to(m).filter(pk=child.pk).exists()]
    assert readers == [team.owner, team.editor, team.member]
    assert [len(posted(thread)) for thread in Conversation.objects.threads()] == [1]


def test_stopping_a_caller_stops_its_callees_and_withdraws_its_requests(
    team, session, tools, other
):
    tools.ok("call_agent", agent="other", text="a", background=True)
    tools.ok("ask_approval", operation="deploy")
    team.answer(session)
    conversations.stop_session(team.member, session.pk)
    child = Session.objects.get(agent=other)
    assert [order.turn for order in team.daemon.owed(wire.CancelTurn)] == [last_turn(child).pk]
    team.answer(child, "", "cancelled")
    assert (state(Approval.objects.get()), state(session), session.turn_count) == (
        "withdrawn",
        "idle",
        1,
    )


def test_agents_that_keep_calling_are_stopped_with_one_notice(team, session, tools, other):
    outcomes = [tools.call("call_agent", agent="other", text="a") for _ in range(10)]
    assert [refused for refused, _ in outcomes] == [False] * 8 + [True] * 2
    assert (len(events(session, "notice")), Conversation.objects.count()) == (1, 9)
    team.api(team.member).ok("POST", f"sessions/{session.pk}/resume")
    tools.ok("call_agent", agent="other", text="a")


def test_a_session_may_have_only_so_many_calls_open(tools):
    for number in range(calls.MAX_OPEN):
        tools.ok("ask_approval", operation=f"step {number}")
    assert "still open" in tools.refusal("ask_approval", operation="one more")


def test_a_call_of_another_session_cannot_be_awaited(team, tools):
    theirs = call_id(team.gateway(team.start(member=team.owner)).ok("ask_approval", operation="a"))
    assert "no such call" in tools.refusal("wait_for", call=theirs)


def test_an_approval_outlives_its_turn_and_its_outcome_comes_as_a_message(team, session, tools):
    asked = {"operation": "deploy staging", "details": "Version 7"}
    assert call_id(tools.ok("ask_approval", **asked)) == call_id(tools.ok("ask_approval", **asked))
    assert state(session) == "waiting"
    team.answer(session)
    approval = decide(team, "deny", "Not on a Friday")
    assert (approval.title, approval.operation["input"]) == ("deploy staging", "Version 7")
    assert "Denied by editor@example.com. Not on a Friday" in team.daemon.prompt(session)
    assert team.daemon.owed(wire.Decide) == []


def test_an_approval_that_expires_is_a_refusal(tools):
    pending = call_id(tools.ok("ask_approval", operation="deploy"))
    Approval.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    tasks.expire()
    assert tools.refusal("wait_for", call=pending) == "Nobody decided in time."


def test_only_rules_for_the_gateway_answer_it(team, session, tools):
    rules.set_rule(team.editor, team.agent, "allow", "tool", "*")
    assert "pending" in tools.ok("ask_approval", operation="deploy production")
    rules.set_rule(team.editor, team.agent, "allow", "request", "deploy staging")
    rules.set_rule(team.editor, team.agent, "deny", "request", "drop *")
    assert "Allowed by the rule" in tools.ok("ask_approval", operation="deploy staging")
    assert "Denied by the rule" in tools.refusal("ask_approval", operation="drop users")


def test_secrets_in_arguments_are_masked(team, session):
    agents.update_agent(team.owner, team.agent, {"secrets": {"KEY": "hunter2-hunter2"}})
    token = team.daemon.owed(wire.RunTurn)[0].session.gateway_token
    team.gateway(session).ok("ask_approval", operation="a", details=f"hunter2-hunter2 {token}")
    assert Approval.objects.get().operation["input"] == f"{wire.MASK} {wire.MASK}"


def test_history_is_paged_from_its_end(team):
    room = team.add_room("ops", "public", team.member)
    thread = team.say(team.member, room, "The very first").conversation
    for _ in range(7):
        team.say(team.editor, thread, "x" * 9000)
    tools = team.gateway(woken(team.say(team.member, thread, "@helper sum up")))
    latest = tools.ok("read_history")
    assert "sum up" in latest and "The very first" not in latest
    assert "The very first" in tools.ok(
        "read_history", before=re.search(r"before=(\d+)", latest)[1]
    )


@pytest.mark.parametrize(
    ("source", "target", "needs_approval"),
    [
        ("public", "public", False),
        ("public", "private", False),
        ("public", "external", True),
        ("private", "private", True),
        ("private", "public", True),
        ("external", "public", True),
        ("direct", "private", True),
    ],
)
def test_posting_into_a_wider_audience_needs_an_approval(
    team, other, source, target, needs_approval
):
    there = team.add_room("there", target, team.editor, agents=["helper", "other"])
    here = None if source == "direct" else team.add_room("here", source, team.editor)
    session_id = conversations.start_session(team.editor, team.agent, "Tell them", place=here)
    answer = team.gateway(Session.objects.get(pk=session_id)).ok(
        "post", place="#there", text="@other"
    )
    assert ("pending" in answer, there.conversations.exists()) == (
        needs_approval,
        not needs_approval,
    )
    if needs_approval:
        assert decide(team, "allow_once").operation["input"] == "@other"
    thread = there.conversations.get()
    assert (posted(thread), thread.sessions.count()) == ([("helper", "@other")], 0)
    assert woken(team.say(team.editor, thread, "Tell me more")).agent == team.agent


def test_a_route_replaces_the_approval_until_the_room_turns_external(team, tools):
    room = team.add_room("all", "public", team.editor)
    tools.ok("post", place="all", text="One")
    decide(team, "allow_always")
    assert str(team.agent.rules.get()) == "allow post direct to #all (public)"
    assert "Posted" in tools.ok("post", place="all", text="Two")
    team.grant(team.agent, places=["direct", "external"])
    rooms.update_room(team.editor, room, {"kind": "external"})
    assert "pending" in tools.ok("post", place="all", text="Three")


def test_an_agent_among_outsiders_is_not_told_the_address_of_who_denied(team):
    team.grant(team.agent, places=["public", "external"])
    team.add_room("all", "public", team.editor)
    room = team.add_room("support", "external", team.editor)
    tools = team.gateway(woken(team.say(team.editor, room, "@helper hello")))
    pending = call_id(tools.ok("post", place="all", text="One"))
    decide(team, "deny", "Not there.")
    assert tools.refusal("wait_for", call=pending) == "Denied by an editor. Not there."


def test_an_approved_post_is_not_sent_to_readers_that_the_card_did_not_name(team, tools):
    room = team.add_room("few", "private", team.editor)
    pending = call_id(tools.ok("post", place="few", text="Secret"))
    rooms.update_room(team.editor, room, {"kind": "public"})
    decide(team, "allow_once")
    assert "other readers now" in tools.refusal("wait_for", call=pending)
    assert not room.conversations.exists()


def test_an_agent_posts_only_where_it_has_been_added(team, tools):
    team.add_room("all", "public", team.editor)
    team.add_room("merger", "private", team.editor)
    team.add_room("elsewhere", "public", team.editor, agents=[])
    assert tools.refusal("post", place="elsewhere", text="a").endswith("that you are in: #all.")


@pytest.fixture
def granted(team):
    for name in ("api", "docs", "vault"):
        token = {"credential_kind": "token", "credential": "write-token"}
        repositories.create_repository(team.owner, {"url": f"https://example.com/{name}"} | token)
    team.grant(team.agent, repositories={"api": "write", "docs": "read"})


def test_only_a_granted_repository_is_checked_out(team, tools, granted):
    assert "api (write), docs (read)" in tools.refusal("check_out", repository="vault")
    pending = call_id(tools.ok("check_out", repository="docs"))
    assert "write-token" not in str(list(Call.objects.values()))
    errand = team.daemon.connect().end_errand(text="It is in docs/.")
    assert (errand.repository.credential, errand.task.name) == ("write-token", "docs")
    assert tools.ok("wait_for", call=pending) == "It is in docs/."
    assert team.daemon.owed(wire.Errand) == []
    assert "may not push to docs" in tools.refusal("push", repository="docs")


def test_the_sessions_own_branch_is_pushed_without_asking(team, session, tools, granted):
    pending = call_id(tools.ok("push", repository="api", message="Fix it"))
    assert team.daemon.end_errand(commit=COMMIT).task == wire.Commit(message="Fix it")
    pushed = team.daemon.end_errand(text="Pushed.").task
    assert pushed == wire.PushCommit(commit=COMMIT, branch=session.branch)
    assert tools.ok("wait_for", call=pending) == "Pushed."
    assert AuditEntry.objects.get(action="branch.pushed").actor == "agent helper"


@pytest.mark.parametrize("then", ["allow_once", "deny", "revoked"])
def test_any_other_branch_needs_an_approval_for_the_very_commit(team, tools, granted, then):
    assert "branch: Git allows no" in tools.refusal("push", repository="api", branch="--force")
    pending = call_id(tools.ok("push", repository="api", branch="main"))
    team.daemon.end_errand(commit=COMMIT, diffs=[wire.FileDiff(path="a", patch="+a")])
    assert team.daemon.owed(wire.Errand) == []
    if then == "revoked":
        team.grant(team.agent, repositories={"api": "read"})
    card = decide(team, "deny" if then == "deny" else "allow_once").operation
    assert (card["input"], card["diffs"][0]["path"]) == (f"Commit {COMMIT}", "a")
    if then == "allow_once":
        assert team.daemon.end_errand().task == wire.PushCommit(commit=COMMIT, branch="main")
    else:
        assert tools.refusal("wait_for", call=pending)
        assert team.daemon.owed(wire.Errand) == []
