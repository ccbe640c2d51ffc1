"""Who has a computer when: approvals, the line, people, and requests for a person."""

import json
from datetime import timedelta

import pytest
from django.core import mail
from django.utils import timezone

from agents import agents, machines
from agents.models import Machine
from approvals import requests, rules, tasks
from approvals.models import Question
from computers import upkeep
from computers.models import Computer, Step
from core import live
from orgs.models import AuditEntry
from sessions import conversations, outbox
from sessions.models import Call, Event, File
from tests.chats import with_directs
from tests.platforms.test_cards import cards
from tests.team import events, last_turn, state, woken

CONTROL = "computers/kiosk/control"


@pytest.fixture
def sent(monkeypatch):
    """The actions that go to the machine."""
    actions, publish = [], live.publish

    def note(topic, hint):
        frame = json.loads(hint.get("request", "{}"))
        actions.extend([frame["action"]] if "action" in frame else [])
        publish(topic, hint)

    monkeypatch.setattr(live, "publish", note)
    return actions


@pytest.fixture
def public(team):
    """Starts a session that everyone can read."""
    room = team.add_room("lobby", "public", team.member)
    return lambda: woken(team.say(team.member, room, "@helper go"))


def age(**time):
    Computer.objects.update(used_at=timezone.now() - timedelta(**time))


def test_only_a_sessions_first_input_needs_an_approval(team, kiosk, sent):
    session = team.start()
    kiosk.do(session, "screenshot")
    step = kiosk.call(session, "type", text="hunter2")
    assert kiosk.call(session, "type", text="hunter2") == step
    assert "awaits approval" in kiosk.refusal(session, "click", x=1, y=1)
    [approval] = session.approvals.all()
    assert "Type 7 characters" in approval.operation["input"]
    assert [action["type"] for action in sent] == ["screenshot"]
    card = team.browser(team.editor).get(f"/o/default/approvals/{approval.pk}").text
    assert ("Allow once" in card, card.count("Allow for this session")) == (False, 1)

    requests.decide(team.editor, approval.pk, "allow_once")
    assert sent[-1] == {"type": "type", "text": "hunter2"}
    kiosk.finish(step)
    kiosk.do(session, "click", x=3, y=4)
    assert session.approvals.count() == 1
    assert events(session, "screen")[-1]["points"] == [[3, 4]]
    stored = [list(model.objects.values()) for model in (Step, Call, Event, AuditEntry)]
    assert "hunter2" not in str([stored, approval.operation])
    assert not Step.objects.exclude(sealed_action="").exists()

    team.answer(session)
    kiosk.do(other := team.start(), "screenshot")
    step = kiosk.call(other, "click", x=1, y=1)
    requests.decide(team.editor, other.approvals.get().pk, "deny", "Not there.")
    kiosk.sweep()
    assert (state(step), len(sent), kiosk.row.holder) == ("ended", 4, None)
    step = kiosk.call(other, "click", x=1, y=1)
    assert state(step) == "asking"
    kiosk.owner.ok("DELETE", "computers/kiosk")
    kiosk.sweep()
    assert (state(step.call), state(step.call.approval)) == ("finished", "withdrawn")


def test_always_allow_adds_a_rule_for_that_computer(team, kiosk):
    session = team.start()
    kiosk.finish(step := kiosk.call(session, "key", keys="enter"))
    assert state(step) == "asking"  # No outcome is taken for what was not sent.
    requests.decide(team.editor, session.approvals.get().pk, "allow_always")
    assert list(map(str, team.agent.rules.all())) == ["allow computer kiosk"]
    kiosk.finish(step)
    rules.set_rule(team.editor, team.agent, "deny", "computer", "*")
    assert "may only look" in kiosk.refusal(session, "key", keys="enter")
    kiosk.do(session, "screenshot")
    assert kiosk.row.holder is None


def test_sessions_take_turns_in_order(team, kiosk, public, sent):
    first, second, third = public(), public(), public()
    kiosk.trust().do(first, "click", x=1, y=1)
    waiting = [kiosk.call(session, "click", x=2, y=2) for session in (second, third)]
    assert kiosk.owner.ok("GET", "computers/kiosk")["waiting"] == 2
    kiosk.do(first, "click", x=1, y=1)
    assert list(map(state, waiting)) == ["queued", "queued"]

    team.answer(first)
    assert (list(map(state, waiting)), kiosk.row.holder) == (["sent", "queued"], second)
    age(hours=1)
    kiosk.sweep()
    assert kiosk.row.holder == second  # Its action is still under way.
    kiosk.finish(waiting[0])
    age(seconds=100)
    kiosk.sweep()
    assert kiosk.row.holder == second
    age(seconds=121)
    kiosk.sweep()
    assert (kiosk.row.holder, kiosk.row.generation, len(sent)) == (third, 0, 4)


@pytest.mark.parametrize("why", ["Someone else has used the screen", "Your turn had ended"])
def test_a_click_that_has_waited_never_lands_blind(team, kiosk, public, sent, why):
    first, second = public(), public()
    kiosk.trust().do(first, "click", x=1, y=1)
    if "screen" in why:
        kiosk.do(second, "screenshot")
    step = kiosk.call(second, "click", x=2, y=2)
    if "turn" in why:
        team.answer(second)
    team.answer(first)
    assert sent[-1] == {"type": "screenshot"}
    call = kiosk.finish(step)
    assert (call.failed, call.result.startswith(why), bool(call.image)) == (True, True, True)


def test_the_person_wins(team, kiosk, public):
    first, second = public(), public()
    member, editor = team.api(team.member), team.api(team.editor)
    kiosk.trust().do(first, "click", x=1, y=1)
    in_line = kiosk.call(second, "click", x=2, y=2)
    assert member.ok("POST", CONTROL)["person"] == "member@example.com"
    assert "A person has taken over kiosk" in Call.objects.get(step=in_line).result
    assert "A person has taken over kiosk" in kiosk.refusal(first, "type", text="a")
    kiosk.do(first, "screenshot")
    assert [editor(method, CONTROL).status_code for method in ("POST", "DELETE")] == [409, 403]

    age(hours=1)
    kiosk.sweep(20)
    assert (kiosk.row.person, kiosk.row.holder) == (team.member, first)
    member.ok("DELETE", CONTROL)
    member.ok("DELETE", CONTROL)
    kiosk.do(first, "click", x=1, y=1)
    logged = AuditEntry.objects.filter(actor="member@example.com", target="kiosk").order_by("pk")
    assert [entry.action for entry in logged] == ["computer.taken_over", "computer.handed_back"]


def test_a_persons_control_ends_with_their_tab_or_their_grant(team, kiosk):
    act = "/o/default/computers/kiosk/act"
    team.browser(team.member).post(act, {"do": "take-over"}, headers={"X-Tab": "tab"})
    kiosk.sweep(7)
    assert kiosk.row.person == team.member
    kiosk.sweep()
    assert kiosk.row.person is None
    team.api(team.member).ok("POST", CONTROL)
    assert kiosk.change(take_over={})["control"] is None


def test_stop_refuses_every_agent_until_it_is_resumed(team, kiosk, public):
    first, second = public(), public()
    under_way = kiosk.trust().call(first, "type", text="a")
    in_line, fence = kiosk.call(second, "click", x=2, y=2), kiosk.row.fence
    assert team.api(team.member).ok("POST", "computers/kiosk/stop")["stopped"]
    assert (state(in_line), kiosk.row.fence > fence) == ("ended", True)
    assert kiosk.finish(under_way).image is None
    assert "stopped kiosk" in kiosk.refusal(first, "screenshot")
    team.api(team.member).ok("DELETE", "computers/kiosk/stop")
    kiosk.do(first, "click", x=1, y=1)


def test_a_stopped_session_leaves_the_line(team, kiosk, public, sent):
    first, second = public(), public()
    kiosk.trust().do(first, "click", x=1, y=1)
    kiosk.call(second, "click", x=2, y=2)
    conversations.stop_session(team.member, second.pk)
    team.answer(first)
    assert (kiosk.row.holder, len(sent)) == (None, 1)


@pytest.mark.parametrize("is_listed", [False, True])
def test_an_action_whose_outcome_is_unknown_is_not_sent_again(team, kiosk, sent, is_listed):
    session = team.start()
    step = kiosk.trust().call(session, "click", x=1, y=1)
    team.daemon.connect([last_turn(session)])
    Machine.objects.update(status={"steps": [step.pk] * is_listed})
    kiosk.sweep(9)
    assert state(step) == "sent"
    kiosk.sweep()
    assert ("may or may not have been done" in Call.objects.get().result) != is_listed
    _, token = machines.create_machine(team.member, {"name": "laptop"})
    kiosk.finish(step, token, 404)
    kiosk.finish(step)
    kiosk.finish(step)
    assert (len(sent), len(events(session, "screen"))) == (1, 1)


def test_screenshots_expire_and_stay_out_of_the_files_tab(team, kiosk):
    session, browser = team.start(), team.browser(team.member)
    image = kiosk.do(session, "screenshot").image
    assert team.api(team.member).ok("GET", f"sessions/{session.pk}/files")["items"] == []
    assert browser.get(f"/o/default/files/{image.pk}")["Content-Type"] == "image/png"
    upkeep.expire_screenshots()
    assert image.content.storage.exists(image.content.name)

    past = timezone.now() - timedelta(seconds=1)
    [shown] = events(session, "screen")
    Step.objects.update(expires_at=past)
    session.events.filter(kind="screen").update(data=shown | {"expires_at": past.isoformat()})
    upkeep.expire_screenshots()
    assert not (File.objects.exists() or image.content.storage.exists(image.content.name))
    assert "The screenshot has expired" in browser.get(f"/o/default/sessions/{session.pk}").text


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("click", {"x": -1, "y": 0}, "x: Input should be greater than or equal to 0"),
        ("click", {"x": 1, "y": 1, "computer": "other"}, "Name one of: kiosk"),
        ("type", {"text": "a" * 4001}, "at most 4000 characters"),
        ("type", {"text": "key: a stored key"}, "holds a stored secret"),
        ("launch", {"url": "file:///etc/passwd"}, "url: String should match"),
        ("launch", {"program": "terminal", "url": "http://a"}, "Only the browser"),
        ("key", {"keys": "a\0"}, "keys: String should match"),
        ("wait", {"seconds": 31}, "less than or equal to 30"),
        ("ask_takeover", {"reason": " "}, "Write what they should do"),
    ],
)
def test_bad_arguments_are_named(team, kiosk, tool, arguments, cause):
    agents.update_agent(team.owner, team.agent, {"secrets": {"KEY": "a stored key"}})
    assert cause in kiosk.refusal(team.start(), tool, **arguments)


def ask(team, session):
    team.daemon.beat([last_turn(session)])
    team.gateway(session).ok("computer_ask_takeover", reason="Sign in, please.")
    return session.questions.latest("created_at")


@with_directs
def test_a_request_for_a_person_blinds_agents_until_hand_back(team, chats, kiosk, public):
    session, other = public(), public()
    looking = kiosk.call(session, "wait")
    question = ask(team, session)
    assert ask(team, session) == question
    chats.settle()
    [card] = cards(chats, chats.member)
    assert (card.buttons, "/o/default/computers/kiosk" in card.text) == (["Not me"], True)
    assert kiosk.finish(looking).image is None
    assert "until they hand it back" in kiosk.refusal(session, "screenshot")
    assert "until they hand it back" in kiosk.refusal(other, "screenshot")
    member = team.api(team.member)
    assert member("POST", f"questions/{question.pk}/reply", {"text": "Done"}).status_code == 422

    team.gateway(session).call("wait_for", call=looking.call_id)
    team.answer(session)
    member.ok("POST", CONTROL)
    assert Question.objects.get().due_at > timezone.now() + timedelta(hours=1)
    assert "until they hand it back" in kiosk.refusal(other, "screenshot")
    member.ok("DELETE", CONTROL)
    assert "handed kiosk back" in team.daemon.prompt(session)
    assert kiosk.row.holder == session
    kiosk.do(session, "screenshot")
    chats.settle()
    assert "Done by member@example.com" in cards(chats, chats.member)[0].text


def test_a_request_goes_only_to_those_who_may_see_the_screen_and_runs_out(team, kiosk, settings):
    settings.EMAIL_HOST = "localhost"
    session = team.start()
    question = ask(team, session)
    outbox.deliver_due()
    assert sorted(m.to[0] for m in mail.outbox) == ["admin@example.com", "member@example.com"]
    act = "/o/default/computers/kiosk/act"
    team.browser(team.member).post(act, {"do": "take-over"}, headers={"X-Tab": "tab"})
    kiosk.sweep(8)
    assert (kiosk.row.person, state(question)) == (None, "open")
    assert "until they hand it back" in kiosk.refusal(session, "screenshot")

    Question.objects.update(due_at=timezone.now())
    tasks.chase()
    assert Call.objects.get(question=question).result.startswith("Nobody answered")
    kiosk.do(session, "screenshot")
