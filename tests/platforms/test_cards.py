"""Approval cards, and word of a refused post, in editors' direct messages."""

import pytest
from django.core import mail
from django.db import connection as database
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals import requests, rules, tasks, telling
from approvals.models import Approval
from daemon import wire
from orgs.models import AuditEntry
from platforms import accounts, dms
from platforms.contract import Clicked, Person
from platforms.models import Account, Connection
from sessions import outbox
from sessions.models import Outgoing
from tests.chats import only, with_directs
from tests.team import last_turn, state

BUTTONS = ["Allow once", "Allow for this session", "Deny"]


@pytest.fixture
def with_email(settings):
    settings.EMAIL_HOST = "mail.invalid"  # Django's tests keep mail in memory.


def cards(chats, person):
    """All that came after the answer to their link code."""
    return chats.fake.messages(chats.fake.dm(person))[1:]


def press(chats, owner, label, by=None):
    chats.click(chats.fake.dm(owner), cards(chats, owner)[0].id, by or owner, label)
    return chats.fake.told(by or owner)[-1]


def in_channel(chats, kind="private"):
    chat = chats.add_chat("ops", kind)
    return chat, chats.ask(chat, chats.member, "@app the secret plan")[1]


def request(chats, session=None, command="make deploy", **fields):
    approval = chats.team.daemon.ask(last_turn(session or chats.team.start()), command, **fields)
    chats.settle()
    return approval


def second_editor(chats):
    team = chats.team
    team.grant(team.agent, edit={"people": ["editor@example.com", "admin@example.com"]})
    return chats.link(team.admin)


def notices(chats, chat):
    return [text for text in chats.texts(chat) if "approval" in text]


@with_directs
def test_each_editor_gets_the_operation_and_the_channel_only_that_it_waits(chats):
    other, (chat, session) = second_editor(chats), in_channel(chats)
    approval = request(chats, session, "echo '<!here> *a*' \u202e && rm x")
    for person in (chats.editor, other):
        [card] = cards(chats, person)
        assert card.code == ["echo '<!here> *a*' \\u202e && rm x"]
        assert (card.buttons, card.pings) == (BUTTONS, False)
        for part in ("helper", "member@example.com", "ops (private)", f"/approvals/{approval.pk}"):
            assert part in card.text
        assert "secret plan" not in card.text
    assert cards(chats, chats.member) == []
    assert notices(chats, chat) == ["helper is waiting for approval."]
    last = Outgoing.objects.order_by("-pk").values_list("platform", flat=True)[:3]
    assert list(last) == [chats.fake.platform, "dm", "dm"]


@with_directs
def test_the_first_click_wins_and_every_copy_shows_it(chats):
    other, approval = second_editor(chats), request(chats)
    assert press(chats, chats.editor, "Allow once") == "Allowed once."
    assert "already allowed by editor@example.com" in press(chats, other, "Deny")
    assert [answer.allow for answer in chats.team.daemon.owed(wire.Decide)] == [True]
    for person in (chats.editor, other):
        [card] = cards(chats, person)
        assert ("Allowed once by editor@example.com" in card.text, card.buttons) == (True, [])
    entry = AuditEntry.objects.get(action="approval.decided")
    assert (entry.actor, entry.changes["id"]) == ("editor@example.com", approval.pk)
    assert chats.connection.traits.title in entry.changes["via"]


@with_directs
def test_only_someone_who_is_an_editor_at_the_click_decides(chats):
    team, approval = chats.team, request(chats)
    assert "Only an editor" in press(chats, chats.editor, "Allow once", by=chats.member)
    assert "/link-account/" in press(chats, chats.editor, "Allow once", by=chats.stranger)
    team.grant(team.agent, edit={"people": ["admin@example.com"]})
    assert "Only an editor" in press(chats, chats.editor, "Allow once")
    assert (state(approval), cards(chats, chats.editor)[0].buttons) == ("pending", BUTTONS)
    requests.decide(team.admin, approval.pk, "deny", "A private reason")
    chats.settle()
    [card] = cards(chats, chats.editor)
    assert "Denied by admin" in card.text
    assert "private reason" not in card.text


@with_directs
@pytest.mark.parametrize("outcome", ["Denied by editor", "Expired", "Withdrawn"])
def test_a_card_shows_an_outcome_that_came_from_elsewhere(chats, outcome):
    approval = request(chats)
    if outcome == "Expired":
        Approval.objects.update(expires_at=timezone.now())
        tasks.expire()
    elif outcome == "Withdrawn":
        chats.team.daemon.finish(approval.turn)
    else:
        requests.decide(chats.team.editor, approval.pk, "deny")
    chats.settle()
    [card] = cards(chats, chats.editor)
    assert (outcome in card.text, card.buttons, card.code) == (True, [], ["make deploy"])


@with_directs
def test_the_largest_operation_that_fits_is_shown_whole(chats):
    command = "😀" * chats.connection.traits.literal_chars
    approval = request(chats, None, command, title="😀")
    assert [(c.code, c.buttons) for c in cards(chats, chats.editor)] == [([command], BUTTONS)]
    requests.decide(chats.team.editor, approval.pk, "deny", "😀" * 2000)
    chats.settle()
    assert cards(chats, chats.editor)[0].buttons == []


@only("slack")
def test_a_card_shows_arguments_paths_and_diffs(chats):
    diffs = [{"path": "/etc/hosts", "patch": "@@ -1 +1 @@\n-a\n+b"}]
    fields = {"title": "Edit", "tool_kind": "edit", "input": "mode: 777", "diffs": diffs}
    request(chats, None, "", paths=["/etc/hosts", "/etc/other"], **fields)
    [card] = cards(chats, chats.editor)
    assert card.code == ["Edit\n\nmode: 777\n\n/etc/other\n\n/etc/hosts\n@@ -1 +1 @@\n-a\n+b"]


@with_directs
@pytest.mark.parametrize("how", ["long", "hidden characters", "diff", "file"])
def test_a_card_too_small_for_the_operation_cannot_allow_it(chats, how):
    session, most = chats.team.start(), chats.connection.traits.literal_chars
    whole = wire.FilePart(file="f", name="f", purpose="content", data="", last=True)
    chats.team.daemon.report(last_turn(session), whole)
    fields = {
        "long": {"input": "a" * most},
        "hidden characters": {"input": "\u200b" * (most // 2)},
        "diff": {"diffs": [{"path": "a", "patch": "+b", "truncated": True}]},
        "file": {"file": "f"},
    }
    approval = request(chats, session, **fields[how])
    [card] = cards(chats, chats.editor)
    assert (card.buttons, approval.pk in card.text) == (["Deny"], True)
    account = Account.objects.get(member=chats.team.editor)
    for choice in ("allow_once", "allow_session", "allow_always"):
        value = f"approval:{approval.pk}:{choice}"
        with pytest.raises(dms.Conflict, match="does not offer"):
            dms.click(account, Clicked("", "", Person("", ""), f"dm:{value}", ""), value)
    assert press(chats, chats.editor, "Deny") == "Denied."


@only("slack")
def test_requests_that_follow_each_other_bring_one_notice(chats):
    chat, session = in_channel(chats)
    rules.set_rule(chats.team.editor, chats.team.agent, "allow", "command", "ls")
    request(chats, session, "ls")
    assert notices(chats, chat) == cards(chats, chats.editor) == []
    requests.decide(chats.team.editor, request(chats, session, "one").pk, "allow_once")
    requests.decide(chats.team.editor, request(chats, session, "two").pk, "allow_once")
    assert len(notices(chats, chat)) == 1
    Approval.objects.update(decided_at=timezone.now() - telling.QUIET)
    request(chats, session, "much later")
    assert (len(notices(chats, chat)), len(cards(chats, chats.editor))) == (2, 3)


@only("telegram")
def test_editors_are_reminded_once_after_the_delay_that_an_admin_set(chats, with_email):
    team = chats.team
    team.grant(team.agent, edit={"people": ["editor@example.com", "admin@example.com"]})
    team.api(team.admin).ok("PATCH", "settings", {"reminder_seconds": 600})
    approval = request(chats)
    assert round((approval.remind_at - approval.created_at).total_seconds()) == 600
    tasks.chase()
    chats.settle()
    assert len(cards(chats, chats.editor)) == 1
    Approval.objects.update(remind_at=timezone.now())
    tasks.chase()
    tasks.chase()
    chats.settle()
    assert ["still waiting" in card.text for card in cards(chats, chats.editor)] == [False, True]
    assert ["still" in message.subject for message in mail.outbox] == [False, True]
    press(chats, chats.editor, "Deny")
    assert [card.buttons for card in cards(chats, chats.editor)] == [[], []]
    team.api(team.admin).ok("PATCH", "settings", {"reminder_seconds": 0})
    assert request(chats).remind_at is None


@with_directs
def test_mail_goes_only_to_an_editor_whom_no_dm_reaches(chats, with_email):
    other, (chat, session) = second_editor(chats), in_channel(chats)
    chats.fake.block(other)
    request(chats, session)
    assert [message.to for message in mail.outbox] == [["admin@example.com"]]
    assert notices(chats, chat) == ["helper is waiting for approval."]
    problems = dict(Account.objects.values_list("remote_id", "dm_problem"))
    assert (bool(problems[other]), problems[chats.editor]) == (True, "")


@with_directs
def test_when_no_dm_reaches_anyone_the_channel_is_told_once(chats):
    chat, session = in_channel(chats)
    chats.fake.block(chats.editor)
    approval = request(chats, session)
    request(chats, session, "another")
    assert ["in the console" in text for text in notices(chats, chat)] == [False, True]
    assert state(approval) == "pending"


@only("telegram")
def test_outsiders_hear_only_that_it_waits_in_the_console(chats):
    accounts.unlink(chats.team.editor, chats.team.editor.accounts.get().pk)
    chat, session = in_channel(chats, "external")
    request(chats, session)
    assert notices(chats, chat) == ["helper is waiting for approval in the console."]


def test_a_card_goes_to_the_preferred_platform_and_to_another_when_that_is_down(team, connect):
    slack, telegram = connect("slack"), connect("telegram")
    accounts.prefer(team.editor, telegram.connection.accounts.get(member=team.editor).pk)
    session = in_channel(slack)[1]
    request(slack, session, "first")
    telegram.fake.is_down = True
    team.daemon.ask(last_turn(session), "second")
    outbox.deliver_due()  # One pass, with no wait.
    assert [card.code for card in cards(telegram, telegram.editor)] == [["first"]]
    assert [card.code for card in cards(slack, slack.editor)] == [["second"]]
    assert not Account.objects.exclude(dm_problem="").exists()


@with_directs
def test_an_outage_brings_one_mail_soon_and_the_card_when_it_is_over(chats, with_email):
    chats.fake.is_down = True
    chats.team.daemon.ask(last_turn(chats.team.start()))
    for sent in (0, 1, 1):
        outbox.deliver_due()
        assert len(mail.outbox) == sent
        chats.skip_wait()
    Account.objects.update(dm_problem="An earlier one")
    chats.fake.is_down = False
    chats.settle()
    assert [card.buttons for card in cards(chats, chats.editor)] == [BUTTONS]
    assert chats.team.editor.accounts.get().dm_problem == ""


@only("slack")
@pytest.mark.parametrize("fault", ["lost", "rate"])
def test_a_card_whose_post_went_wrong_arrives_once(chats, fault):
    chats.fake.fail_post(fault)
    request(chats)
    press(chats, chats.editor, "Deny")
    assert [card.buttons for card in cards(chats, chats.editor)] == [[]]


@only("slack")
def test_a_copy_that_we_never_heard_of_shows_the_outcome_too(chats):
    chats.fake.fail_post("lost")
    approval = chats.team.daemon.ask(last_turn(chats.team.start()))
    outbox.deliver_due()
    requests.decide(chats.team.editor, approval.pk, "deny")
    chats.settle()
    assert [card.buttons for card in cards(chats, chats.editor)] == [[]]


@only("slack")
def test_no_card_goes_out_for_what_is_decided_already(chats):
    approval = chats.team.daemon.ask(last_turn(chats.team.start()))
    requests.decide(chats.team.editor, approval.pk, "deny")
    chats.settle()
    assert cards(chats, chats.editor) == []


@only("slack")
def test_the_copy_of_an_account_that_was_unlinked_learns_nothing_more(chats):
    approval = request(chats)
    accounts.unlink(chats.team.editor, chats.team.editor.accounts.get().pk)
    requests.decide(chats.team.editor, approval.pk, "deny")
    chats.settle()
    assert [card.text for card in cards(chats, chats.editor)] == [dms.EMPTIED.title]


def test_editors_with_no_account_add_no_query(team):
    def queries():
        turn = last_turn(team.start())
        with CaptureQueriesContext(database) as captured:
            team.daemon.ask(turn)
        return len(captured)

    with_one = queries()
    team.grant(team.agent, edit={"groups": ["everyone"]})
    assert queries() == with_one
    assert not Outgoing.objects.exists()


def test_an_agents_page_says_whom_it_cannot_reach(team, connect, settings):
    def page():
        return team.browser(team.member).get("/o/default/agents/helper").text

    assert "can be reached" not in page()
    chats = connect("telegram")
    assert "can be reached" not in page()
    team.grant(team.agent, edit={"people": ["editor@example.com", "admin@example.com"]})
    assert "Not every editor" in page()
    assert "admin@example.com has linked no chat account" in page()
    chats.fake.block(chats.editor)
    request(chats)
    assert "No editor can be reached" in page()
    assert "editor@example.com could not be sent" in page()
    Connection.objects.update(paused=True)
    assert "has paused" in page()
    settings.EMAIL_HOST = "mail.invalid"
    assert "can be reached" not in page()


def refuse_an_answer(chats, chat):
    session = chats.ask(chat, chats.member)[1]
    chats.fake.fail_post("refuse")
    chats.answer(session, "The secret answer")
    return session


@with_directs
def test_editors_hear_once_of_a_burst_of_refused_posts_and_nothing_private(chats):
    sessions = [refuse_an_answer(chats, chats.add_chat(f"ops{n}", "private")) for n in range(2)]
    [card] = cards(chats, chats.editor)
    assert "helper could not post" in card.text
    for private in ("secret answer", "ops", "Reason", sessions[0].pk):
        assert private not in card.text
    kept = Outgoing.objects.filter(state="failed").values_list("content__text", flat=True)
    assert list(kept) == ["The secret answer"] * 2


@only("slack")
def test_word_of_a_refused_post_falls_back_to_mail_and_brings_no_other(chats, with_email):
    chats.fake.block(chats.editor)
    session = refuse_an_answer(chats, chats.add_chat("lobby", "public"))
    [message] = mail.outbox
    assert (message.to, session.pk in message.body) == (["editor@example.com"], True)
    assert "secret answer" not in message.body
    assert Outgoing.objects.filter(platform="dm").count() == 1


@with_directs
def test_a_proposal_is_a_card_whose_approval_starts_the_work_once(chats):
    team, session = chats.team, chats.team.start()
    team.gateway(session).ok("propose", title="Tidy up", reason="Dust", task="Sweep the floor")
    chats.settle()
    [card] = cards(chats, chats.editor)
    assert all(words in card.text for words in ("Tidy up", "Dust", "Sweep the floor"))
    assert "Approved" in press(chats, chats.editor, "Approve")
    [card] = cards(chats, chats.editor)
    assert "Approved by" in card.text
    assert not card.buttons
    assert team.daemon.prompt(session.proposed_work.get().work) == "Sweep the floor"
