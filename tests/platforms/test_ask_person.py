"""An agent calls for a human: by card, by mail, in the console and by pager."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core import mail
from django.utils import timezone

from agents import agents
from approvals import tasks
from approvals.models import Contacts, Question
from approvals.questions import tool
from orgs import groups
from orgs.models import AuditEntry
from sessions import conversations, outbox
from sessions.models import Outgoing
from tests.chats import only, with_directs
from tests.platforms.test_cards import cards, press
from tests.product import until
from tests.team import events, state, woken

KEY = "0123456789abcdef0123456789abcdef"


class Pager(BaseHTTPRequestHandler):
    """Takes what PagerDuty's Events API v2 documents that it takes."""

    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        payload = event["payload"]
        is_valid = (
            self.headers["Content-Type"] == "application/json"
            and (event["routing_key"], event["event_action"]) == (KEY, "trigger")
            and len(event["dedup_key"]) <= 255
            and 0 < len(payload["summary"].encode()) <= 1024
            and payload["source"]
            and payload["severity"] in ("critical", "error", "warning", "info")
        )
        self.server.events.append(event)
        statuses = self.server.statuses
        self.send_response(statuses.pop(0) if statuses else 202 if is_valid else 400)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def pager(team):
    with ThreadingHTTPServer(("127.0.0.1", 0), Pager) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.events, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hidden-path"
        body = {"url": server.url, "routing_key": KEY}
        team.api(team.editor).ok("PUT", "agents/helper/pager", body)
        yield server
        server.shutdown()


def allow(team, **holders):
    team.api(team.editor).ok("PUT", "agents/helper/contacts", holders)


def ask(team, session=None, question="Which region?", **arguments):
    session = session or team.start("The secret plan")
    team.gateway(session).ok("ask_person", question=question, **arguments)
    return session.questions.latest("created_at")


def outcome(team, question):
    return team.gateway(question.session).call("wait_for", call=question.call_id)


def run_out_of_time():
    Question.objects.update(due_at=timezone.now())
    tasks.chase()
    outbox.deliver_due()


def reply(team, member, question, **body):
    return team.api(member)("POST", f"questions/{question.pk}/reply", body)


@with_directs
def test_an_option_on_the_card_answers_the_agent(chats):
    team, options = chats.team, ["Ireland", "<!here> Ohio", "c", "d", "😀" * 40]
    question = ask(team, options=options)
    [card] = cards(chats, chats.editor)
    assert (card.code, card.buttons) == (["Which region?"], [*options, "I'm on it", "Not me"])
    assert ("secret plan" in card.text, question.url in card.text) == (False, True)
    assert "Only those" in press(chats, chats.editor, "Ireland", by=chats.member)
    press(chats, chats.editor, "Ireland")
    assert outcome(team, question) == (False, "editor@example.com answered:\n\nIreland")
    [card] = cards(chats, chats.editor)
    assert ("Answered by editor@example.com: Ireland" in card.text, card.buttons) == (True, [])
    assert "closed" in press(chats, chats.editor, "I'm on it")
    changes = AuditEntry.objects.get(action="question.answered").changes
    assert (changes.keys(), changes["id"]) == ({"id", "via"}, question.pk)


@only("telegram")
def test_a_question_too_long_for_its_card_offers_no_option_there(chats):
    ask(chats.team, question="😀" * 4000, options=["Yes"])
    assert cards(chats, chats.editor)[0].buttons == ["I'm on it", "Not me"]


@only("slack")
@pytest.mark.parametrize("why", ["silent", "declined", "blocked"])
def test_it_moves_to_the_next_and_every_card_shows_who_took_it(chats, why):
    team = chats.team
    sre = [chats.link(team.admin), chats.link(team.owner)]
    groups.create_group(team.owner, "sre", ["admin@example.com", "owner@example.com"])
    allow(team, groups=["sre"])
    if why == "blocked":
        chats.fake.block(chats.editor)
    question = ask(team, people=["editor@example.com", "sre"], minutes=5)
    if why != "blocked":
        tasks.chase()
        chats.settle()
        assert cards(chats, sre[0]) == []
        run_out_of_time() if why == "silent" else press(chats, chats.editor, "Not me")
    chats.settle()
    press(chats, sre[0], "Not me")
    assert (state(question), cards(chats, sre[0])[0].buttons) == ("open", [])
    press(chats, sre[1], "I'm on it")
    assert outcome(team, question) == (False, "owner@example.com is on it.")
    for person in sre if why == "blocked" else [chats.editor, *sre]:
        [card] = cards(chats, person)
        assert ("Taken on by owner" in card.text, card.buttons) == (True, [])


@only("slack")
def test_stopping_the_session_withdraws_its_question(chats):
    question = ask(chats.team)
    conversations.stop_session(chats.team.member, question.session_id)
    chats.settle()
    [card] = cards(chats, chats.editor)
    assert ("Withdrawn" in card.text, card.buttons) == (True, [])
    assert reply(chats.team, chats.team.editor, question, text="Late").status_code == 409


def test_words_typed_in_the_console_wake_an_agent_whose_turn_is_over(team):
    question, browser = ask(team, question="Is <b>this</b> safe?"), team.browser(team.editor)
    team.answer(question.session)
    path = f"/o/default/approvals/questions/{question.pk}"
    assert path in browser.get("/o/default/approvals").text
    page = browser.get(path).text
    assert ("Is &lt;b&gt;this" in page, "secret plan" in page) == (True, False)
    assert browser.get(f"/o/default/sessions/{question.session_id}").status_code == 404
    for bad in ({"text": " "}, {"text": "a" * 10_001}, {"text": "\0"}, {"choice": "other"}):
        assert browser.post(f"{path}/reply", bad).status_code == 422
    browser.post(f"{path}/reply", {"text": "Yes,\r\ngo on"})
    assert "editor@example.com answered:\n\nYes,\ngo on" in team.daemon.prompt(question.session)
    [listed] = team.api(team.editor).ok("GET", "questions?state=answered")["items"]
    assert (listed["answer"], listed["answered_by"]) == ("Yes,\ngo on", "editor@example.com")


def test_a_question_survives_a_killed_server(own_server):
    api = own_server.start().client()
    session = api.start(api.agent(), '!tool ask_person {"question": "Which region?"}')
    [question] = until(lambda: api.get("questions?state=open")["items"])
    own_server.kill()
    own_server.start()
    api.post(f"questions/{question['id']}/reply", text="Ireland")
    assert "owner@example.com answered:\n\nIreland" in session.next("message", turn=2)["text"]


def test_the_agent_learns_why_nobody_answered(team):
    allow(team, people=["admin@example.com"])
    question = ask(team, people=["editors", "admin@example.com"])
    reply(team, team.admin, question, choice="not_me")
    assert state(question) == "open"  # The editor may yet look in the console.
    run_out_of_time()
    why = "Nobody answered. Could not be reached: 1. Declined: 1."
    assert outcome(team, question) == (True, why)
    declined = ask(team)
    reply(team, team.editor, declined, choice="not_me")
    assert state(declined) == "unanswered"


def test_someone_with_no_chat_account_gets_a_mail_and_their_time(team, settings):
    settings.EMAIL_HOST = "mail.invalid"
    allow(team, people=["admin@example.com"])
    question = ask(team, people=["editors", "admin@example.com"])
    [message] = mail.outbox
    assert (message.to, question.url in message.body) == (["editor@example.com"], True)
    run_out_of_time()
    assert mail.outbox[1].to == ["admin@example.com"]
    assert reply(team, team.editor, question, text="Late, but first").status_code == 200


def test_editors_decide_whom_it_may_call_and_that_is_checked_at_the_answer(team):
    tools, api = team.gateway(team.start()), team.api(team.editor)
    for name in ("admin@example.com", "outsider@example.com", "everyone"):
        assert "nobody whom you may call" in tools.refusal(
            "ask_person", question="a", people=[name]
        )
    for bad in ({"people": ["viewer@example.com"]}, {"groups": ["none"]}):
        assert api("PUT", "agents/helper/contacts", bad).status_code == 422
    allow(team, groups=["everyone"])
    changes = AuditEntry.objects.get(action="agent.contacts_changed").changes
    assert changes == {"contacts": {"from": [], "to": ["everyone"]}}
    tools.refusal("ask_person", question="a", people=["viewer@example.com"])
    question = ask(team, people=["Admin@example.com"])
    assert reply(team, team.editor, question, text="Not asked").status_code == 404
    allow(team)
    assert reply(team, team.admin, question, text="Too late").status_code == 403


def test_bad_arguments_are_refused_by_name_and_secrets_are_masked(team):
    agents.update_agent(team.owner, team.agent, {"secrets": {"KEY": "hunter2-hunter2"}})
    session = team.start()
    for field, value in (
        ("question", " "),
        ("question", "a" * 4001),
        ("people", []),
        ("minutes", 0),
        ("options", [" "]),
        ("options", ["a" * 41]),
        ("page", "first"),
    ):
        refusal = team.gateway(session).refusal("ask_person", **{"question": "a", field: value})
        assert refusal.startswith(field)
    question = ask(team, session, "Use hunter2-hunter2?", options=["hunter2-hunter2"])
    assert "hunter2" not in repr((question.text, question.options, question.call.arguments))


def test_a_conversation_may_call_only_so_often_and_a_repeat_is_no_new_call(team):
    session = team.start()
    for number in [*range(tool.MAX_PER_CONVERSATION), 0]:
        ask(team, session, f"Question {number}")
    assert "within an hour" in team.gateway(session).refusal("ask_person", question="One more")
    assert Question.objects.count() == tool.MAX_PER_CONVERSATION
    assert ask(team).state == "open"


def test_outsiders_learn_no_address_and_cannot_use_up_the_teams_calls(team, monkeypatch):
    monkeypatch.setattr(tool, "MAX_FROM_OUTSIDE", 1)
    allow(team, people=["admin@example.com"])
    room = team.add_room("support", "external", team.editor)
    first, second = (woken(team.say(team.editor, room, "@helper hello")) for _ in range(2))
    assert "@" not in team.gateway(first).refusal("ask_person", question="a", people=["x"])
    question = ask(team, first)
    reply(team, team.editor, question, choice="on_it")
    assert outcome(team, question) == (False, "A member of the team is on it.")
    assert "too often" in team.gateway(second).refusal("ask_person", question="a")
    assert ask(team).state == "open"


def test_a_page_is_retried_under_one_key_and_any_contact_may_answer_it(team, pager):
    allow(team, people=["admin@example.com"])
    pager.statuses = [503]
    question = ask(team, question="😀" * 4000, page="first")
    Outgoing.objects.update(due_at=timezone.now())
    outbox.deliver_due()
    first, second = pager.events
    assert (first == second, first["links"][0]["href"]) == (True, question.url)
    assert Outgoing.objects.get().state == "done"
    assert reply(team, team.admin, question, choice="on_it").status_code == 200


def test_the_pager_can_be_the_last_resort(team, pager, settings):
    settings.EMAIL_HOST = "mail.invalid"
    question = ask(team, page="last")
    assert pager.events == []
    run_out_of_time()
    assert (len(pager.events), state(question)) == (1, "open")
    run_out_of_time()
    assert outcome(team, question)[1].endswith("The pager took the call.")
    assert len(pager.events) == 1


def test_a_refused_page_is_said_in_the_transcript_and_to_the_editors(team, pager):
    pager.statuses = [400]
    question = ask(team, page="first")
    assert "Calling the pager failed" in events(question.session, "notice")[-1]["text"]
    assert "status 400" in team.browser(team.editor).get("/o/default/agents/helper/contacts").text
    run_out_of_time()
    assert outcome(team, question)[1].endswith("The pager has not taken the call.")


def test_pages_are_limited_across_conversations(team, pager, monkeypatch):
    monkeypatch.setattr(tool, "MAX_PAGES", 1)
    ask(team, page="first")
    refusal = team.gateway(team.start()).refusal("ask_person", question="a", page="last")
    assert "Ask without it" in refusal


def test_the_pager_is_write_only_guarded_and_can_be_tested(team, pager, settings):
    api, browser = team.api(team.editor), team.browser(team.editor)
    assert browser.post("/o/default/agents/helper/pager/test").status_code == 200
    assert pager.events[0]["payload"]["severity"] == "info"
    pager.statuses = [404]
    assert "status 404" in api("POST", "agents/helper/pager/test").json()["detail"]
    shown = [api.ok("GET", "agents/helper/contacts"), *AuditEntry.objects.values()]
    shown += [browser.get(f"/o/default/agents/helper/{tab}").text for tab in ("contacts", "pager")]
    shown += Contacts.objects.values()
    assert ("hidden-path" in repr(shown), KEY in repr(shown)) == (False, False)
    settings.ALLOWED_NETWORKS = []
    assert "private network" in api("POST", "agents/helper/pager/test").json()["detail"]
    for url in (pager.url, "not an address"):
        assert api("PUT", "agents/helper/pager", {"url": url}).status_code == 422
    assert len(pager.events) == 2
    api.ok("DELETE", "agents/helper/pager")
    assert api("POST", "agents/helper/pager/test").status_code == 409
    logged = AuditEntry.objects.filter(action__startswith="pager.").values_list("action")
    assert set(logged) == {("pager.set",), ("pager.tested",), ("pager.removed",)}
