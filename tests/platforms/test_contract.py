"""What every chat platform must do, through its real SDK against its strict fake."""

import re
import socket
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.test import Client
from django.utils import timezone

from agents import agents
from daemon import wire
from platforms import adapters, catalogue, connections, inbox, tasks
from platforms.models import Draft, Inbound
from sessions import conversations, files, outbox, prompts
from sessions.models import Message, Outgoing, Session, Turn
from tests.chats import every_platform, having, only
from tests.team import events, last_turn, state

CODE = "\n".join(f"if left[{n}] < right[{n}] && done: return {n}" for n in range(330))
TABLE = "| host | free |\n|---|---|\n| db-1 | 3% |\n| db-2 | 41% |"
LONG = f"Compare <a> & <b>.\n\n{TABLE}\n\n```python\n{CODE}\n```\n\n{'👩‍🚒' * 900}\n\nThe end."


@pytest.fixture
def ops(chats):
    return chats.add_chat("ops", "private", chats.member, chats.editor, chats.stranger)


@pytest.fixture
def small_pieces(chats, monkeypatch):
    """Where a message holds more than `LONG`, which would then not be split."""
    traits = chats.connection.traits
    smaller = replace(traits, piece_size=min(traits.piece_size, 11_000))
    monkeypatch.setitem(catalogue.platforms(), traits.name, smaller)


def stream(chats, session, *reports):
    """As if the time had come for the next draft."""
    chats.team.daemon.report(last_turn(session), *reports)
    chats.fake.skew += 10
    Draft.objects.update(due_at=timezone.now())
    tasks.stream()
    chats.settle()


@every_platform
def test_a_mention_is_answered_in_its_thread_with_a_link_to_the_session(chats, ops):
    question, session = chats.ask(ops, chats.member, "@app why is the disk full?")
    assert chats.team.daemon.prompt(session) == "From member@example.com:\nwhy is the disk full?"
    assert chats.fake.is_working(ops)
    chats.answer(session, "**Logs.**")
    [answer] = chats.fake.messages(ops)
    assert (answer.under, answer.text.split()[0]) == (question, "Logs.")
    assert f"{settings.PUBLIC_URL}/o/default/sessions/{session.pk}" in answer.text
    assert not chats.fake.is_working(ops)
    chats.say(ops, chats.editor, "Which ones?", under=answer.id)
    assert chats.team.daemon.prompt(session) == "From editor@example.com:\nWhich ones?"


@every_platform
def test_an_agent_is_addressed_by_name_or_is_the_default_and_signs_its_answer(chats, team):
    agents.update_agent(team.owner, team.add_agent("reviewer"), {"icon": ":owl:"})
    ops = chats.add_chat(
        "ops", "private", chats.member, chats.editor, agents=["helper", "reviewer"]
    )
    _, session = chats.ask(ops, chats.member, "@app Reviewer, look")
    assert session.agent.name == "reviewer"
    chats.answer(session)
    [answer] = chats.fake.messages(ops)
    assert (answer.name, answer.icon) == ("reviewer", ":owl:") or answer.text.startswith("reviewer")
    chats.say(ops, chats.editor, "@app anyone?")
    assert "helper, reviewer" in [*chats.texts(ops), *chats.fake.told(chats.editor)][-1]
    team.agent.seats.update(is_default=True)
    assert chats.ask(ops, chats.editor)[1].agent == team.agent


@every_platform
@pytest.mark.parametrize("order", [1, -1])
def test_a_mention_that_comes_twice_or_again_after_a_restart_makes_one_turn(chats, ops, order):
    chats.fake.say(ops, chats.member, "@app hello")
    requests = chats.fake.take_requests()
    chats.post_requests(requests[::order] * 2)
    chats.settle()
    Inbound.objects.all().delete()  # Even once the inbox has forgotten it.
    adapters.forget(chats.connection)
    chats.post_requests(requests)
    chats.settle()
    assert [len(turn.inbox) for turn in Turn.objects.all()] == [1]


@every_platform
def test_a_copy_that_is_ignored_does_not_suppress_its_twin(chats, team):
    ops = chats.add_chat("ops", "private", agents=[])
    chats.fake.say(ops, chats.member, "@helper hello")
    requests = chats.fake.take_requests()
    chats.post_requests(requests)
    chats.settle()
    assert not Message.objects.exists()
    chats.chat(ops).place.seats.create(agent=team.agent)
    Inbound.objects.all().delete()
    chats.post_requests(requests)
    chats.settle()
    assert Turn.objects.count() == 1


@having("has_webhooks")
def test_an_event_is_stored_before_it_is_acknowledged_and_a_forged_one_is_refused(chats, ops):
    chats.fake.say(ops, chats.member, "@app hello")
    requests = chats.fake.take_requests()
    url = f"/hooks/connections/{chats.connection.pk}"
    unsigned = Client(headers={"Host": "localhost"}).post(url, requests[0][1], "application/json")
    assert (unsigned.status_code, Inbound.objects.filter(state="pending").count()) == (401, 0)
    chats.post_requests(requests)
    assert Inbound.objects.filter(state="pending").exists()
    assert not Session.objects.exists()
    chats.settle()
    assert Session.objects.exists()
    assert not Inbound.objects.exclude(payload={}).exists()


@every_platform
def test_a_long_answer_arrives_whole_in_valid_pieces(chats, ops, small_pieces):
    assert len(LONG) > 17_000
    chats.answer(chats.ask(ops, chats.member)[1], LONG)
    pieces = chats.fake.messages(ops)
    whole = "\n".join(piece.text for piece in pieces)
    assert len(pieces) > 1
    assert not any(piece.is_plain for piece in pieces)
    code = "\n".join(
        block.strip("\n") for piece in pieces for block in piece.code if "left" in block
    )
    assert code == CODE
    assert whole.count("👩‍🚒") == 900
    assert all(part in whole for part in ("Compare <a> & <b>.", "db-2", "41%", "The end."))


@every_platform
@pytest.mark.parametrize("short_by", [0, 1, 2, 3])
def test_an_emoji_at_the_limit_is_not_cut(chats, ops, small_pieces, short_by):
    text = "x" * (chats.connection.traits.piece_size - short_by) + "👩‍🚒y"
    chats.answer(chats.ask(ops, chats.member)[1], text)
    assert "".join(chats.texts(ops)).startswith(text)
    assert sum("👩‍🚒" in piece for piece in chats.texts(ops)) == 1


@every_platform
def test_if_markup_is_refused_plain_text_is_sent(chats, ops):
    session = chats.ask(ops, chats.member)[1]
    chats.fake.fail_post("markup")
    chats.answer(session, "Use `a < b`.")
    [answer] = chats.fake.messages(ops)
    assert answer.is_plain
    assert "a < b" in answer.text


@every_platform
def test_after_a_rate_limit_it_waits_as_told_and_goes_on_from_that_piece(
    chats, ops, team, small_pieces
):
    session = chats.ask(ops, chats.member)[1]
    chats.fake.skew += 60
    chats.fake.fail_post("rate", after=1)
    team.answer(session, LONG)
    outbox.deliver_due()
    waiting = Outgoing.objects.filter(state="pending").earliest("pk")
    assert (len(chats.fake.messages(ops)), chats.fake.limited) == (1, 1)
    assert waiting.due_at >= waiting.created_at + timedelta(seconds=7)
    chats.settle()
    numbers = re.findall(r"return (\d+)", "\n".join(chats.texts(ops)))
    assert numbers == [str(number) for number in range(330)]


@every_platform
def test_a_post_whose_outcome_is_unknown_is_looked_up_or_else_sent_once_more(chats, ops):
    session = chats.ask(ops, chats.member)[1]
    chats.fake.fail_post("lost")
    chats.answer(session)
    assert len(chats.texts(ops)) == (1 if chats.connection.traits.has_history else 2)
    assert session.conversation.messages.filter(kind="agent").count() == 1


@every_platform
def test_an_answer_waits_while_the_platform_is_down(chats, ops, team):
    session = chats.ask(ops, chats.member)[1]
    chats.fake.is_down = True
    team.answer(session)
    chats.fake.is_down = False
    assert (state(session), chats.texts(ops)) == ("idle", [])
    chats.settle()
    assert len(chats.texts(ops)) == 1


@every_platform
def test_a_refused_post_keeps_its_text_is_told_to_the_editors_and_can_be_retried(
    chats, ops, team, connect
):
    session = chats.ask(ops, chats.member)[1]
    directs = chats if chats.connection.traits.has_directs else connect("slack")
    told = len(directs.texts(directs.fake.dm(directs.editor)))
    chats.fake.fail_post("refuse")
    chats.answer(session, "The secret plan.")
    [failed] = connections.failures(chats.connection)[0]
    assert (state(session), failed.content["text"]) == ("idle", "The secret plan.")
    assert "failed" in events(session, "notice")[-1]["text"]
    [word] = directs.texts(directs.fake.dm(directs.editor))[told:]
    assert "helper" in word
    assert "secret plan" not in word
    assert connections.retry(team.admin, chats.connection) == 1
    chats.settle()
    assert chats.texts(ops)[-1].startswith("The secret plan.")


@having("has_drafts")
def test_an_answer_streams_into_one_message_and_thoughts_and_tools_stay_out(chats, ops):
    session = chats.ask(ops, chats.member)[1]
    noise = [wire.Thought(text="Hmm, noise."), wire.Tool(id="t", title="ls noise")]
    stream(chats, session, *noise, wire.Text(text="The disk "))
    [draft] = chats.fake.messages(ops)
    assert (draft.text.strip(), draft.buttons) == ("The disk", ["Stop"])
    stream(chats, session, wire.Text(text="is "))
    assert [text.strip() for text in chats.texts(ops)] == ["The disk is"]
    chats.answer(session, "full.")
    [answer] = chats.fake.messages(ops)
    assert (answer.id, answer.buttons, chats.fake.limited) == (draft.id, [], 0)
    assert answer.text.startswith("The disk is full.")


@having("has_drafts")
def test_drafts_keep_within_the_rate_limits_however_fast_agents_write(chats, team, monkeypatch):
    clock = [timezone.now()]
    agents.update_agent(team.owner, team.agent, {"max_turns": 9})
    ops = chats.add_chat("ops", "private", chats.member, chats.editor)
    sessions = [chats.ask(ops, person)[1] for person in (chats.member, chats.editor)]
    monkeypatch.setattr(
        timezone, "now", lambda: max(clock[0], timezone.datetime.now(clock[0].tzinfo))
    )
    for second in range(70):
        clock[0] += timedelta(seconds=1)
        chats.fake.skew += 1
        for session in sessions:
            team.daemon.report(last_turn(session), wire.Text(text=f"{second} "))
        tasks.stream()
        Outgoing.objects.update(due_at=clock[0])
        outbox.deliver_due()
    assert chats.fake.limited == 0
    assert [draft.edits > 3 for draft in chats.fake.messages(ops)] == [True, True]


@having("has_drafts")
@pytest.mark.parametrize("ending", ["interjection", "declined", "failed", "rate"])
def test_no_frozen_draft_is_left(chats, ops, ending):
    question, session = chats.ask(ops, chats.member)
    stream(chats, session, wire.Text(text="Let me look."))
    chats.team.daemon.report(last_turn(session), wire.Tool(id="t", title="ls"))
    if ending == "interjection":
        chats.say(ops, chats.editor, f"@[{chats.member}] see this", under=question)
    if ending == "rate":
        chats.fake.fail_post("rate")
    text = {"declined": "NO_REPLY", "rate": LONG}.get(ending, "Found it.")
    chats.answer(session, text, "failed" if ending == "failed" else "done")
    shown = chats.fake.messages(ops)
    assert not any(message.buttons or "Let me look" in message.text for message in shown)
    assert bool(shown) == (ending != "declined")
    assert not chats.fake.is_working(ops)


@every_platform
@pytest.mark.parametrize("way", ["button", "word"])
def test_a_person_can_stop_a_turn(chats, ops, team, way):
    question, session = chats.ask(ops, chats.member)
    stream(chats, session, wire.Text(text="Let me look."))
    if way == "button" and chats.connection.traits.has_drafts:
        chats.click(ops, chats.fake.messages(ops)[0].id, chats.editor, "Stop")
    else:
        chats.say(ops, chats.editor, "@app stop", under=question)
    assert [order.turn for order in team.daemon.owed(wire.CancelTurn)] == [last_turn(session).pk]
    chats.answer(session, "", "cancelled")
    assert chats.texts(ops) == ["editor stopped helper."]


@every_platform
def test_agent_text_pings_nobody(chats, ops):
    pings = f"<!channel> <!here|here> @here @channel @everyone <@{chats.member}> @someone_else"
    text = f"{pings} [you](tg://user?id={chats.member}) <!subteam^S1>\n\n```\n{pings}\n```"
    chats.answer(chats.ask(ops, chats.member)[1], text)
    [answer] = chats.fake.messages(ops)
    assert not answer.pings
    assert "channel" in answer.text


@every_platform
def test_where_outsiders_read_an_agent_is_not_told_a_members_address(chats, team):
    support = chats.add_chat("support", "external", chats.member, open_to_all=True)
    session = chats.ask(support, chats.member)[1]
    asked = prompts.join(last_turn(session).inbox)
    history = prompts.retell(session.conversation.messages.all(), session.conversation.place)[0]
    for text in (asked, history):
        assert ("the team member" in text, team.member.user.email in text) == (True, False)


@only("slack")
def test_an_answer_is_posted_anew_if_its_draft_may_not_be_changed(chats, ops):
    session = chats.ask(ops, chats.member)[1]
    stream(chats, session, wire.Text(text="The disk "))
    [draft] = chats.fake.messages(ops)
    chats.fake.fail("chat.update", "restricted_action")
    chats.answer(session, "is full.")
    [answer] = chats.fake.messages(ops)
    assert answer.id != draft.id
    assert (answer.text.startswith("The disk is full."), answer.buttons) == (True, [])


@every_platform
def test_outsiders_get_final_answers_only(chats):
    support = chats.add_chat("support", "external", open_to_all=True)
    question, session = chats.ask(support, chats.stranger)
    stream(chats, session, wire.Text(text="Working talk."), wire.Tool(id="t", title="ls"))
    assert chats.texts(support) == []
    chats.answer(session, "Restart it.")
    chats.say(support, chats.stranger, "And now?", under=question)
    failure = wire.Failure(layer="model", message="Quota of acme-prod is used up.", advice="Pay.")
    chats.team.daemon.report(last_turn(session), wire.TurnEnded(outcome="failed", failure=failure))
    chats.settle()
    assert chats.texts(support) == ["Restart it.", "helper could not finish its answer."]


@having("has_files")
def test_files_go_both_ways(chats, ops, team):
    _, session = chats.ask(ops, chats.member, "@app read it", files={"notes.txt": b"in"})
    [order] = team.daemon.owed(wire.RunTurn)
    [stored] = files.of_session(session)
    assert (order.attachments[0].name, stored.content.read()) == ("notes.txt", b"in")
    made = wire.FilePart(file="f", name="report.txt", purpose="output", data="b3V0", last=True)
    team.daemon.report(last_turn(session), made)
    chats.answer(session)
    assert [shown.files for shown in chats.fake.messages(ops) if shown.files] == [
        {"report.txt": b"out"}
    ]


@every_platform
def test_a_mention_in_mid_thread_carries_what_came_before_with_its_speakers(chats, ops):
    alert = chats.say(ops, chats.fake.add_bot("monitor"), "Disk at 97% on db-1")
    attached = {"graph.txt": b"up"} if chats.connection.traits.has_files else {}
    remark = chats.say(ops, chats.stranger, "Again?", under=alert, files=attached)
    assert not Session.objects.exists()
    _, session = chats.ask(ops, chats.member, "@app why?", under=remark)
    earlier, request = chats.team.daemon.prompt(session).split("That was the earlier thread.")
    assert re.search(r"the bot monitor.*Disk at 97%.*the guest stranger.*Again\?", earlier, re.S)
    assert all(name in earlier for name in attached)
    assert request.endswith("why?")


@every_platform
def test_a_reply_typed_in_the_console_appears_in_the_thread_with_its_author(chats, ops, team):
    question, session = chats.ask(ops, chats.member)
    chats.answer(session)
    conversations.send_message(team.member, session.pk, "And the other disk?")
    chats.answer(session, "Fine.")
    _, typed, answer = chats.fake.messages(ops)
    assert typed.text.split() == [
        "member,",
        "from",
        "the",
        "console:",
        "And",
        "the",
        "other",
        "disk?",
    ]
    assert (typed.under, answer.text[:5]) == (question, "Fine.")


@only("telegram")
def test_a_reply_typed_in_the_console_gives_outsiders_no_part_of_an_address(chats, team):
    chat = chats.add_chat("support", "external")
    _, session = chats.ask(chat, chats.member)
    chats.answer(session)
    conversations.send_message(team.member, session.pk, "And the other disk?")
    chats.answer(session, "Fine.")
    assert chats.fake.messages(chat)[1].text.startswith("A member of the team, from the console:")


@every_platform
def test_an_event_that_cannot_be_handled_is_shown_and_holds_up_nothing(chats, ops, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(inbox.events, "handle", lambda *_: 1 / 0)
        chats.say(ops, chats.member, "@app first")
    chats.ask(ops, chats.editor, "@app second")
    assert connections.failures(chats.connection)[1].exists()
    connections.retry(chats.team.admin, chats.connection)
    chats.settle()
    assert Session.objects.count() == 2


@pytest.mark.parametrize("chats", ["slack", "telegram"], indirect=True)
def test_a_fake_does_not_judge_a_request_that_a_crash_cut_off(chats):
    fake, secrets = chats.fake, chats.fake.credentials
    token = secrets.get("bot_token") or secrets["token"]
    path = "/api/chat.postMessage" if fake.platform == "slack" else f"/bot{token}/sendMessage"
    head = f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: 50\r\n\r\n"
    with socket.create_connection(("127.0.0.1", urlsplit(fake.url).port)) as caller:
        caller.sendall(head.encode())
        caller.shutdown(socket.SHUT_WR)
        assert (caller.recv(100), fake.violations) == (b"", [])
