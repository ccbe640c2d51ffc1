"""Gates with the local back end, taught so plainly that no verdict is in doubt."""

import pytest
from django.db import connection

from agents.models import Agent
from approvals.models import Notification
from daemon import wire
from orgs.models import AuditEntry
from platforms.rooms import guests
from sessions import outbox, places
from sessions.models import Message, Seat, Session
from tests.chats import only, with_directs
from tests.team import woken
from triggers.gates import steering
from triggers.judgements import judgements, judging
from triggers.judgements.models import Example, Judgement, Verdict

TOPICS = [
    "invoice",
    "login",
    "export",
    "report",
    "upload",
    "search",
    "profile",
    "backup",
    "import",
    "calendar",
]
QUESTION, THANKS, SPAM = "how do I fix my {}?", "thanks, the {} is fine", "win free crypto {}"
BILLING, TECHNICAL = "refund the charge for {}", "error crash in {}"


def teach(team, name, kind="yes_no", **patterns):
    values = {"name": name, "kind": kind, "question": "Is it?"}
    criteria = [{"label": label} for label in patterns]
    judgement = judgements.create_judgement(team.editor, values | {"criteria": criteria})
    Example.objects.bulk_create(
        Example(judgement=judgement, label=label, text=pattern.format(topic))
        for label, listed in patterns.items()
        for pattern in listed
        for topic in TOPICS
    )
    return judgement


def rule(*conditions, **outcome):
    when = [
        dict(zip(("judgement", "label", "threshold", "under"), c, strict=False)) for c in conditions
    ]
    return {"when": when} | outcome


def add_gate(team, use, *rules, **values):
    return team.api(team.editor).ok(
        "POST", "gates", {"use": use, "rules": rules, "acts": True} | values
    )


def verdicts():
    return list(Verdict.objects.order_by("created_at").values_list("answer", "outcome", "acted"))


@pytest.fixture
def taught(team):
    teach(team, "asks", yes=[QUESTION, BILLING, TECHNICAL], no=[THANKS])
    teach(team, "spam", yes=[SPAM], no=[QUESTION, THANKS])
    teach(team, "topic", "choice", billing=[BILLING], technical=[TECHNICAL, QUESTION])
    judgements.create_judgement(team.editor, {"name": "untaught", "question": "Is it?"})


@pytest.fixture
def room(team, taught):
    team.add_agent("billing")
    return team.add_room("help", "public", team.editor, team.member, agents=["helper", "billing"])


@pytest.fixture
def shop(team, taught, chats):
    """An external chat in which `helper` answers customers, and `moderator` only when named."""
    team.add_agent("moderator")
    people = chats.member, chats.editor, chats.stranger
    chat = chats.add_chat("shop", "external", *people, agents=["helper", "moderator"])
    Seat.objects.filter(agent=team.agent).update(open_to_all=True)
    return chat


def agents_woken():
    return sorted(Session.objects.values_list("agent__name", flat=True))


@with_directs
def test_a_question_is_answered_and_a_thank_you_is_not(team, chats, shop):
    add_gate(
        team, "reply", rule(("asks", "yes"), agent="helper"), place=chats.chat(shop).place.name
    )
    chats.say(shop, chats.member, THANKS.format("chart"))
    assert (agents_woken(), chats.texts(shop), chats.fake.told(chats.member)) == ([], [], [])

    asked, session = chats.ask(shop, chats.stranger, QUESTION.format("chart"))
    chats.answer(session, "Like this.")
    chats.say(shop, chats.stranger, THANKS.format("chart"), under=asked)
    assert session.turns.count() == 1
    assert (
        "the reply gate says “no reply”: asks gives “yes”"
        in Message.objects.latest("pk").routing[0]["why"]
    )
    chats.say(shop, chats.stranger, QUESTION.format("legend"), under=asked)
    assert session.turns.count() == 2
    assert [answer for answer, *_ in verdicts()] == ["no", "yes", "no", "yes"]


@with_directs
def test_spam_reaches_only_the_moderator(team, chats, shop):
    add_gate(
        team, "spam", rule(("spam", "yes"), agent="moderator"), place=chats.chat(shop).place.name
    )
    add_gate(team, "reply", rule(("asks", "yes")), place=chats.chat(shop).place.name)
    Seat.objects.filter(agent__name="moderator").update(answers="everything", open_to_all=True)
    first, moderating = chats.ask(shop, chats.stranger, "@app helper " + SPAM.format("today"))
    assert moderating.agent.name == "moderator"
    assert "win free crypto" in team.daemon.prompt(moderating)
    chats.answer(moderating, "No crypto here, please.")

    # In the same conversation: the moderator spoke last, and yet gets no follow-up.
    _, helping = chats.ask(shop, chats.stranger, QUESTION.format("chart"), under=first)
    assert (helping.agent.name, helping.conversation) == ("helper", moderating.conversation)
    assert "crypto" not in team.daemon.prompt(helping) + helping.conversation.title
    assert "crypto" not in team.gateway(helping).ok("read_history")
    chats.say(shop, chats.stranger, SPAM.format("again"), under=first)
    chats.say(shop, chats.stranger, f"@helper stop{' ' * 1000}{SPAM.format('now')}", under=first)
    assert not helping.events.filter(data__text__icontains="crypto").exists()
    assert (helping.turns.count(), moderating.turns.count()) == (1, 3)


@only("telegram")
def test_a_member_is_never_taken_for_spam_and_an_outsider_cannot_call_the_moderator(
    team, chats, shop
):
    add_gate(
        team, "spam", rule(("spam", "yes"), agent="moderator"), place=chats.chat(shop).place.name
    )
    chats.say(shop, chats.stranger, "@moderator " + QUESTION.format("chart"))
    assert agents_woken() == []
    chats.say(shop, chats.member, "@app " + SPAM.format("today"))
    assert (agents_woken(), len(verdicts())) == (["helper"], 1)


@only("telegram")
def test_a_spam_gate_that_cannot_judge_holds_the_message_until_a_person_lets_it_through(
    team, chats, shop
):
    gate, api = (
        add_gate(
            team,
            "spam",
            rule(("untaught", "yes"), agent="moderator"),
            place=chats.chat(shop).place.name,
        ),
        team.api(team.editor),
    )
    for topic in ("chart", "legend"):
        chats.say(shop, chats.stranger, "@app " + QUESTION.format(topic))
    assert (agents_woken(), chats.texts(shop), verdicts()) == ([], [], [("", "held", True)] * 2)
    [told] = api.ok("GET", "notifications")["items"]
    assert told["title"] == "The spam gate of #telegram/shop cannot judge"
    assert told["title"] in chats.texts(chats.fake.dm(chats.editor))[-1]

    held = api.ok("GET", f"gates/{gate['id']}/stopped")["items"][-1]
    release = f"gates/{gate['id']}/stopped/{held['id']}/release"
    assert api.ok("POST", release)["woke"] == ["helper"]
    prompt = team.daemon.prompt(Session.objects.get())
    assert ("chart" in prompt, "legend" in prompt) == (True, False)
    assert api("POST", release).status_code == 404
    assert AuditEntry.objects.filter(action="gate.message_released").count() == 1


@pytest.mark.parametrize(("fallback", "woke"), [({}, ["helper"]), ({"fallback": "hold"}, [])])
def test_a_reply_gate_that_cannot_judge_lets_the_message_through(team, taught, fallback, woke):
    room = team.add_room("help", "public", team.editor)
    gate = add_gate(team, "reply", rule(("untaught", "yes")), place="help", **fallback)
    assert team.say(team.member, room, "Well").woke == woke
    assert "cannot judge" in Notification.objects.get(member=team.editor).title
    shown = team.browser(team.editor).get(team.org.url("gate", gate["id"]))
    assert "untaught cannot answer until it has" in shown.text


def test_the_answer_to_an_agents_question_is_not_taken_for_a_thank_you(team, room):
    add_gate(team, "reply", rule(("asks", "yes"), agent="helper"), place="help")
    session = woken(team.say(team.member, room, QUESTION.format("chart")))
    team.answer(session, "I can reset it.\n\n**Shall I?**")
    assert team.say(team.member, session.conversation, "thanks, fine").woke == ["helper"]
    team.answer(session, "Done.")
    assert team.say(team.member, session.conversation, "thanks, fine").woke == []


@only("slack")
def test_a_gate_that_only_reports_costs_a_later_mention_no_file(team, chats, shop):
    add_gate(team, "reply", rule(("asks", "yes")), place=chats.chat(shop).place.name, acts=False)
    first = chats.say(shop, chats.member, "The log", files={"log.txt": b"boom"})
    chats.ask(shop, chats.member, "@app helper look", under=first)
    [order] = team.daemon.owed(wire.RunTurn)
    assert [file.name for file in order.attachments] == ["log.txt"]


@only("telegram")
def test_with_no_default_the_reply_gates_agent_gets_what_names_only_the_bot_or_is_let_through(
    team, chats, shop
):
    place, api = chats.chat(shop).place, team.api(team.editor)
    places.seat(team.owner, place, team.add_agent("billing"))
    gate = add_gate(team, "spam", rule(("spam", "yes"), agent="moderator"), place=place.name)
    chats.say(shop, chats.stranger, SPAM.format("today"))
    release = f"gates/{gate['id']}/stopped/{Message.objects.get().pk}/release"
    assert "No agent would take it" in api("POST", release).json()["detail"]
    chats.say(shop, chats.stranger, "@app " + QUESTION.format("chart"))
    assert "Name an agent first: billing, helper." in chats.texts(shop)[-1]

    add_gate(team, "reply", rule(("asks", "yes"), agent="helper"), place=place.name)
    assert api.ok("POST", release)["woke"] == ["moderator", "helper"]
    assert chats.ask(shop, chats.member, "@app hello")[1].agent == team.agent


def test_one_sender_cannot_run_up_a_remote_back_ends_bill(team, room, monkeypatch):
    monkeypatch.setattr(steering, "REMOTE_A_MINUTE", 2)
    monkeypatch.setattr(judging, "ask", lambda *_: judging.Answer("no", {"yes": 0, "no": 1}))
    Judgement.objects.filter(name="asks").update(back_end="openai")
    add_gate(team, "reply", rule(("asks", "yes")), place="help", fallback="hold")
    for member in (team.member, team.member, team.member, team.editor):
        team.say(member, room, "Well")
    assert [answer for answer, *_ in verdicts()] == ["no", "no", "", "no"]


def test_a_gate_only_reports_until_someone_lets_it_act(team, room):
    api, values = team.api(team.editor), {"use": "reply", "place": "help"}
    gate = api.ok("POST", "gates", values | {"rules": [rule(("asks", "yes"), agent="helper")]})
    assert team.say(team.member, room, QUESTION.format("chart")).woke == []
    thread = team.say(team.member, room, "@helper hello").conversation
    assert team.say(team.member, thread, THANKS.format("chart")).woke == ["helper"]
    assert verdicts() == [("yes", "helper replies", False), ("no", "no reply", False)]

    api.ok("PATCH", f"gates/{gate['id']}", {"acts": True})
    assert team.say(team.member, room, QUESTION.format("chart")).woke == ["helper"]
    assert AuditEntry.objects.get(action="gate.changed").changes["acts"] == {
        "from": False,
        "to": True,
    }


def test_mentions_and_commands_pass_a_reply_gate_unjudged(team, room):
    add_gate(team, "reply", rule(("asks", "yes"), agent="helper"), place="help")
    called = team.say(team.member, room, "@billing " + THANKS.format("chart"))
    assert called.woke == ["billing"]
    assert team.say(team.member, called.conversation, "stop").command == "stop"
    assert team.say(team.member, room, "@editor " + QUESTION.format("chart")).woke == []
    assert verdicts() == []


def test_a_gate_chooses_the_agent_of_a_new_conversation_and_no_later_one(team, room):
    rules = (
        rule(("topic", "billing"), agent="billing"),
        rule(("topic", "technical"), agent="helper"),
    )
    add_gate(team, "agent", *rules, place="help")
    add_gate(team, "reply", rule(("asks", "yes")), place="help")
    assert team.say(team.member, room, TECHNICAL.format("chart")).woke == ["helper"]
    assert team.say(team.member, room, THANKS.format("chart")).woke == []
    first = team.say(team.member, room, BILLING.format("chart"))
    assert first.woke == ["billing"]
    assert team.say(team.member, first.conversation, TECHNICAL.format("chart")).woke == ["billing"]


def test_a_gate_wakes_no_agent_that_the_sender_may_not_use(team, room):
    add_gate(team, "agent", rule(("topic", "technical"), agent="helper"), place="help")
    team.grant(team.agent, use={})
    [decision] = team.say(team.member, room, TECHNICAL.format("chart")).routing
    assert not decision["woken"]
    assert "may not use it" in decision["why"]


def test_a_chained_judgement_is_asked_only_if_those_before_it_hold_and_each_only_once(team, room):
    billing = rule(
        ("spam", "yes", 0.9, True), ("asks", "yes"), ("topic", "billing"), agent="billing"
    )
    add_gate(team, "agent", billing, rule(("asks", "yes"), agent="helper"), place="help")

    def asked(text):
        message = team.say(team.member, room, text.format("chart"))
        logged = Verdict.objects.filter(message=message).order_by("created_at")
        return message.woke, [verdict.judgement.name for verdict in logged]

    assert asked(THANKS) == ([], ["spam", "asks"])
    assert asked(BILLING) == (["billing"], ["spam", "asks", "topic"])
    assert asked(QUESTION) == (["helper"], ["spam", "asks", "topic"])


def test_a_gate_chooses_the_runtime_and_model_of_a_new_session(team, room):
    Agent.objects.filter(pk=team.agent.pk).update(runtime="usual", model="large", mode="plan")
    add_gate(
        team, "runtime", rule(("topic", "billing"), runtime="fake", model="small"), agent="helper"
    )

    def spec(session):
        [order] = [run for run in team.daemon.owed(wire.RunTurn) if run.session.id == session.pk]
        return order.session.runtime, order.session.model, order.session.mode

    assert spec(team.start(TECHNICAL.format("chart"))) == ("usual", "large", "plan")
    assert spec(team.start(BILLING.format("chart"))) == ("fake", "small", "")
    session = woken(team.say(team.member, room, "@helper " + BILLING.format("chart")))
    team.answer(session)
    team.say(team.member, session.conversation, TECHNICAL.format("chart"))
    team.say(team.member, room, "@billing " + BILLING.format("chart"))
    assert (spec(session), len(verdicts())) == (("fake", "small", ""), 3)
    # Two are of the member's direct conversations.
    assert Verdict.objects.visible_to(team.owner).count() == 1


def test_a_rooms_guest_is_screened_too_and_a_repeat_is_logged_once(team, taught):
    room = team.add_room("support", "external", team.editor)
    guest, _ = guests.invite(team.editor, room, "Guest")
    add_gate(team, "spam", rule(("spam", "yes")), place="support")
    for _ in range(2):
        assert guests.say(guest, None, SPAM.format("today"), "helper", "key").woke == []
    outbox.deliver_due()
    assert guests.say(guest, None, QUESTION.format("chart"), "helper", "").woke == ["helper"]
    assert verdicts() == [("yes", "held", True), ("no", "let through", True)]
    assert Notification.objects.get().title == "The spam gate of #support holds messages"


def test_a_judgement_is_sent_no_secret_and_asked_outside_any_transaction(team, room, monkeypatch):
    team.api(team.editor).ok("PATCH", "agents/helper", {"secrets": {"TOKEN": "hunter2hunter2"}})
    add_gate(team, "reply", rule(("asks", "yes"), agent="helper"), place="help")
    real, heard = judging.ask, []

    def ask(judgement, text):
        heard.append((text, connection.in_atomic_block))
        return real(judgement, text)

    monkeypatch.setattr(judging, "ask", ask)
    session = woken(team.say(team.member, room, QUESTION.format("hunter2hunter2")))
    assert heard == [(QUESTION.format(wire.MASK), False)]
    assert "hunter2hunter2" in team.daemon.prompt(session)


@only("slack")
def test_a_chat_is_heard_in_full_only_while_a_gate_has_rules(team, chats, shop):
    chats.say(shop, chats.member, "Before")
    gate = add_gate(
        team, "reply", rule(("asks", "yes")), place=chats.chat(shop).place.name, acts=False
    )
    chats.say(shop, chats.member, "During")
    team.api(team.editor).ok("DELETE", f"gates/{gate['id']}")
    chats.say(shop, chats.member, "After")
    assert [message.text for message in Message.objects.all()] == ["During"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"place": "nowhere"}, "no place nowhere"),
        ({"place": "", "agent": "helper"}, "for one place"),
        ({"rules": [rule(("missing", "yes"))]}, "no judgement missing"),
        ({"rules": [rule(("asks", "maybe"))]}, "no answer “maybe”"),
        ({"rules": [rule(("asks", "yes", 2))]}, "threshold"),
        ({"rules": [rule(("asks", "yes"), agent="absent")]}, "no agent absent in #help"),
        ({"rules": [rule(("asks", "yes"), runtime="fake")]}, "Only a gate for runtimes"),
        ({"use": "agent", "rules": [rule(("asks", "yes"))]}, "which agent"),
        ({"use": "agent", "fallback": "hold"}, "always lets"),
        (
            {
                "use": "runtime",
                "place": "",
                "agent": "helper",
                "rules": [rule(("asks", "yes"), runtime="other")],
            },
            "no runtime",
        ),
    ],
)
def test_a_gate_that_could_not_work_is_refused_with_the_cause(team, room, values, words):
    response = team.api(team.editor)("POST", "gates", {"use": "reply", "place": "help"} | values)
    assert response.status_code == 422
    assert words in response.json()["detail"]


def test_a_gate_is_for_those_who_edit_every_agent_that_it_steers(team, room):
    gate, api = (
        add_gate(team, "reply", rule(("asks", "yes"), agent="billing"), place="help"),
        team.api(team.editor),
    )
    assert api("POST", "gates", {"use": "reply", "place": "help"}).status_code == 409
    assert api("DELETE", "judgements/asks").status_code == 409
    team.api(team.owner).ok("PATCH", "agents/billing", {"editors": [team.member.user.email]})
    assert api("PATCH", f"gates/{gate['id']}", {"acts": False}).status_code == 403

    Seat.objects.filter(agent__name="billing").delete()
    changed = api.ok("PATCH", f"gates/{gate['id']}", {"rules": gate["rules"]})
    assert changed["problems"] == ["billing is not in #help, or is switched off there."]
    assert team.say(team.member, room, QUESTION.format("chart")).woke == ["helper"]


def test_a_page_that_is_behind_changes_no_other_rule_than_it_shows(team, room):
    rules = (
        rule(("topic", "billing"), agent="billing"),
        rule(("topic", "technical"), agent="helper"),
    )
    gate, browser = add_gate(team, "agent", *rules, place="help"), team.browser(team.editor)
    path = f"/o/default/gates/{gate['id']}/rules"
    assert browser.post(f"{path}/1", {"revision": 1}).status_code == 302
    assert browser.post(f"{path}/0", {"revision": 1, "remove": 0}).status_code == 409
    assert browser.post(f"{path}/0", {"revision": 2, "remove": 0}).status_code == 302
    assert team.api(team.editor).ok("GET", f"gates/{gate['id']}")["rules"] == gate["rules"][:1]
