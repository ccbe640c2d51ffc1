import base64
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from agents import agents
from approvals import requests, rules, tasks
from approvals.models import Approval
from core.errors import Conflict, Forbidden, NotFound
from core.templatetags.ui import input_in_words
from daemon import wire
from orgs import members
from orgs.models import AuditEntry
from sessions import conversations
from tests.team import events, last_turn, state


@pytest.fixture
def session(team):
    return team.start("The secret plan")


@pytest.fixture
def turn(session):
    return last_turn(session)


def decisions(team):
    return [(decision.allow, decision.reason) for decision in team.daemon.owed(wire.Decide)]


def test_the_request_is_stored_before_any_card_shows(team, session, turn, monkeypatch):
    stored_at_push = []

    def note(topic, hint):
        if "Allow once" in hint.get("frame", ""):
            stored_at_push.append((connection.in_atomic_block, Approval.objects.count()))

    monkeypatch.setattr("core.live.publish", note)
    team.daemon.ask(turn)
    assert stored_at_push == [(False, 1)]
    assert state(session) == "waiting"
    assert decisions(team) == []


def test_the_first_decision_wins_and_a_second_is_told_who_decided(team, session, turn):
    both = [team.editor.user.email, team.admin.user.email]
    agents.update_agent(team.owner, team.agent, {"editors": both})
    route = f"approvals/{team.daemon.ask(turn).pk}/decision"
    team.api(team.editor).ok("POST", route, {"decision": "deny", "reason": "Keep it"})
    second = team.api(team.admin)("POST", route, {"decision": "allow_always"})
    assert second.status_code == 409
    assert "denied by editor@example.com" in second.json()["detail"]
    assert decisions(team) == [(False, "Keep it")]
    assert not team.agent.rules.exists()
    assert state(session) == "running"
    assert AuditEntry.objects.get(action="approval.decided").actor == "editor@example.com"


def test_only_an_editor_decides_and_the_card_stays_open_for_anyone_else(team, turn):
    approval = team.daemon.ask(turn)
    with pytest.raises(Forbidden):
        requests.decide(team.member, approval.pk, "allow_once")
    for person in (team.owner, team.viewer, team.outsider):
        with pytest.raises(NotFound):
            requests.decide(person, approval.pk, "allow_once")
    assert state(approval) == "pending"
    assert team.api(team.member).ok("GET", "approvals?state=pending")["items"] == []
    assert len(events(approval.session, "approval")) == 1


@pytest.mark.parametrize("how", ["replaced", "made a viewer", "removed and added again"])
def test_being_an_editor_is_checked_at_the_click(team, turn, how):
    approval, editor = team.daemon.ask(turn), team.editor
    if how == "replaced":
        agents.update_agent(team.owner, team.agent, {"editors": [team.admin.user.email]})
    elif how == "made a viewer":
        members.change_role(team.owner, editor, "viewer")
    else:
        members.remove_member(team.owner, editor)
        editor = team.enrol("editor", "member")
    with pytest.raises(NotFound):
        requests.decide(editor, approval.pk, "allow_once")
    assert state(approval) == "pending"


def test_an_editor_who_cannot_read_the_session_sees_the_operation_alone(team, session, turn):
    approval = team.daemon.ask(turn, "kubectl delete pod <web>")
    browser, api = team.browser(team.editor), team.api(team.editor)
    page = browser.get(f"/o/default/approvals/{approval.pk}").text
    listed = api("GET", "approvals?state=pending")
    assert "kubectl delete pod &lt;web&gt;" in page
    assert listed.json()["items"][0]["title"] == "kubectl delete pod <web>"
    for shown in (page, listed.text):
        assert "secret plan" not in shown
        assert session.pk not in shown
    assert api("GET", f"sessions/{session.pk}/events").status_code == 404


def test_the_card_shows_exactly_what_will_run(team, turn):
    command = "echo safe \u202e\r; rm -r ~\n" + "x" * 20_000
    approval = team.daemon.ask(turn, command, title="Harmless")
    page = team.browser(team.editor).get(f"/o/default/approvals/{approval.pk}").text
    assert "echo safe \\u202e\\u000d; rm -r ~\n" + "x" * 20_000 in page


def test_an_operation_too_large_for_its_card_can_be_read_whole_by_its_editors(team, turn):
    data = base64.b64encode(b"all of it").decode()
    part = wire.FilePart(file="big", name="big.txt", purpose="content", data=data, last=True)
    team.daemon.report(turn, part)
    approval = team.daemon.ask(turn, "", title="A long script", file="big")
    route = f"/o/default/approvals/{approval.pk}"
    browser = team.browser(team.editor)
    assert f"{route}/content" in browser.get(route).text
    assert browser.get(f"{route}/content").getvalue() == b"all of it"
    assert team.browser(team.admin).get(f"{route}/content").status_code == 404


def test_after_twelve_hours_a_request_is_denied(team, session, turn):
    approval = team.daemon.ask(turn)
    assert abs(approval.expires_at - timezone.now() - timedelta(hours=12)) < timedelta(minutes=1)
    tasks.expire()
    assert state(approval) == "pending"
    Approval.objects.update(expires_at=timezone.now())
    tasks.expire()
    assert decisions(team) == [(False, "Nobody decided in time.")]
    assert [card["state"] for card in events(session, "approval")] == ["pending", "expired"]


def test_an_overdue_request_cannot_be_allowed_before_the_task_gets_to_it(team, turn):
    approval = team.daemon.ask(turn)
    Approval.objects.update(expires_at=timezone.now())
    with pytest.raises(Conflict, match="expired"):
        requests.decide(team.editor, approval.pk, "allow_once")
    assert decisions(team) == [(False, "Nobody decided in time.")]


def test_when_its_turn_ends_a_request_is_withdrawn_on_every_card(team, session, turn):
    approval = team.daemon.ask(turn)
    conversations.stop_session(team.member, session.pk)
    team.daemon.report(turn, wire.TurnEnded(outcome="cancelled"))
    assert state(session) == "cancelled"
    for person, path in (
        (team.member, f"sessions/{session.pk}"),
        (team.editor, f"approvals/{approval.pk}"),
    ):
        page = team.browser(person).get(f"/o/default/{path}").text
        assert "Withdrawn" in page
        assert "Allow once" not in page
    with pytest.raises(Conflict, match="withdrawn"):
        requests.decide(team.editor, approval.pk, "allow_once")


def test_a_session_waits_until_its_last_open_request_is_closed(team, session, turn):
    first, second = team.daemon.ask(turn, "one"), team.daemon.ask(turn, "two")
    requests.decide(team.editor, first.pk, "allow_once")
    assert state(session) == "waiting"
    team.daemon.report(turn, wire.PermissionWithdrawn(request=second.request))
    assert (state(session), state(second)) == ("running", "withdrawn")


def test_allow_for_this_session_covers_only_that_exact_command_in_that_session(team, turn):
    requests.decide(team.editor, team.daemon.ask(turn, "make deploy").pk, "allow_session")
    assert team.daemon.ask(turn, "make deploy").state == "allowed"
    assert team.daemon.ask(turn, "make deploy prod").state == "pending"
    assert team.daemon.ask(turn, "make deploy", paths=["/elsewhere"]).state == "pending"
    assert team.daemon.ask(turn, "make deploy", input='{"sandbox": "off"}').state == "pending"
    assert team.daemon.ask(last_turn(team.start()), "make deploy").state == "pending"
    assert not team.agent.rules.exists()
    rules.set_rule(team.editor, team.agent, "deny", "command", "make *")
    assert team.daemon.ask(turn, "make deploy").state == "denied"


def test_allow_once_covers_nothing_further(team, turn):
    requests.decide(team.editor, team.daemon.ask(turn).pk, "allow_once")
    assert team.daemon.ask(turn).state == "pending"


def test_always_allow_adds_the_rule_that_the_card_showed(team, turn):
    approval = team.daemon.ask(turn, "make test")
    page = team.browser(team.editor).get(f"/o/default/approvals/{approval.pk}").text
    assert "allow command make test" in page
    requests.decide(team.editor, approval.pk, "allow_always")
    assert AuditEntry.objects.get(action="rule.set").changes == {"rule": "allow command make test"}
    assert team.daemon.ask(last_turn(team.start()), "make test").state == "allowed"


def test_routine_work_needs_no_person(team, session, turn):
    rules.set_rule(team.editor, team.agent, "deny", "command", "curl *")
    team.daemon.ask(turn, "", title="Edit a.py", tool_kind="edit", paths=["a.py"])
    team.daemon.ask(turn, "curl example.com")
    assert decisions(team) == [
        (True, "Allowed by the default for files in the worktree."),
        (False, "Denied by the rule “deny command curl *”."),
    ]
    assert state(session) == "running"
    assert team.api(team.editor).ok("GET", "approvals")["items"] == []


def test_rules_are_kept_by_editors_and_audited(team):
    api, route = team.api(team.editor), "agents/helper/rules"
    rule = {"effect": "allow", "subject": "command", "pattern": "ls *"}
    made = api.ok("POST", route, rule)
    api.ok("POST", route, rule | {"effect": "deny"})
    assert api.ok("GET", route)["items"] == [made | {"effect": "deny"}]
    compound = api("POST", route, rule | {"pattern": "ls && rm x"})
    assert compound.status_code == 422
    assert "a rule of its own" in compound.json()["detail"]
    for method, body in (("GET", None), ("POST", rule)):
        assert team.api(team.member)(method, route, body).status_code == 403
    api.ok("DELETE", f"{route}/{made['id']}")
    logged = AuditEntry.objects.filter(action__startswith="rule.").order_by("pk")
    assert [entry.action for entry in logged] == ["rule.set", "rule.set", "rule.removed"]


def test_a_secret_in_a_reason_is_masked(team, turn):
    agents.update_agent(team.editor, team.agent, {"secrets": {"KEY": "hunter2hunter2"}})
    denied = requests.decide(team.editor, team.daemon.ask(turn).pk, "deny", "Use hunter2hunter2")
    assert denied.reason == "Use ••••••"


def test_a_card_reads_arguments_as_words_and_none_can_pass_for_another(team):
    given = '{"standard input": "Hi\\nforce: no", "force": true, "note": ""}'
    approval = team.daemon.ask(last_turn(team.start()), "deploy", input=given)
    page = team.browser(team.editor).get(f"/o/default/approvals/{approval.pk}").text
    assert "standard input:\n    Hi\n    force: no\nforce: true\nnote: &quot;&quot;<" in page
    for kind, text in [("post", given), ("mcp", '{"a: 1\\nb": 2}'), ("mcp", given[:-1])]:
        assert input_in_words({"tool_kind": kind, "input": text}) == text
