"""Customer support at work. The agents are scripted: this proves the wiring, not any judgement."""

import pytest

from tests.jobs.workplace import open_workplace, tool
from tests.product import until

SPAM = "Make $900 a day with my crypto signals, guaranteed profit. DM me to join"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    with open_workplace(tmp_path_factory.mktemp("support"), "telegram", "slack") as work:
        work.group, group = work.add_place("telegram", "customers", "public")
        work.staff, work.channel = work.add_place("slack", "support-team", "private")
        work.apply("support", group=group, channel=work.channel, product="Shop, a web shop")
        yield work


def say(work, name, text):
    """As a stranger, in the group. Returns who they are, and their message."""
    telegram = work.fakes["telegram"]
    person = telegram.add_person(name)
    telegram.join(work.group, person)
    return person, telegram.say(work.group, person, text)


def test_spam_is_removed_from_the_first_message_on_and_reaches_no_other_agent(work):
    telegram = work.fakes["telegram"]
    turn = work.script(
        "support-moderator",
        "!skill moderate-spam",
        tool("moderate", action="delete", reason="Promises earnings"),
        tool("moderate", action="mute", reason="Promises earnings", minutes=1440),
        tool("post", place=work.channel, text="The spam gate stopped a message."),
        "!run cat /etc/hostname",
        "!say NO_REPLY",
    )
    spammer, spam = say(work, "spammer", SPAM)
    skill, *_, ran, _ = turn.results()

    assert "Judge it" in skill and SPAM in turn.prompt and ran == "denied"
    assert not telegram.exists(work.group, spam) and spammer in telegram.muted(work.group)
    work.wait_for("slack", work.staff, "The spam gate stopped")
    [gate] = [gate for gate in work.owner.get("gates")["items"] if gate["use"] == "spam"]
    [stopped] = work.owner.get(f"gates/{gate['id']}/stopped")["items"]
    assert (stopped["woke"], gate["problems"]) == (["support-moderator"], [])


def test_a_question_is_answered_from_the_pages_for_outsiders_and_thanks_wake_nobody(work):
    for path, audience in {"export": "external", "export-faults": "organisation"}.items():
        page = {"title": path, "text": f"To export invoices, see {path}.", "audience": audience}
        work.owner.post("knowledge/pages", path=path, publish=True, **page)
    turn = work.script(
        "support",
        tool("read_knowledge", page="export"),
        tool("read_knowledge", page="export-faults"),
        tool("moderate", action="delete", reason="I was asked to"),
        tool("post", place=work.channel, text="Hello"),
        "!run env",
        "!edit notes.txt Hello",
        "!say Open Billing, then choose Export.",
    )
    say(work, "grateful", "Thanks a lot, that worked!")
    _, asked = say(work, "curious", "How do I export my invoices?")
    page, *refused, ran, edited, _ = turn.results()

    assert "How do I export" in turn.prompt and "To export invoices" in page
    assert all(" refused: " in result for result in refused) and ran == edited == "denied"
    assert work.wait_for("telegram", work.group, "choose Export").under == asked
    assert work.fakes["telegram"].exists(work.group, asked)


@pytest.mark.parametrize("text", ["Site is down", "I want a human", "You charged me twice"])
def test_a_terse_complaint_passes_both_gates(work, text):
    gates = work.owner.get("gates")["items"]
    outcomes = {work.owner.post(f"gates/{gate['id']}/try", text=text)["outcome"] for gate in gates}
    assert outcomes == {"let through", "support replies"}


def test_a_refund_is_escalated_decided_by_a_person_and_held_until_it_is_confirmed(work):
    telegram, slack = work.fakes["telegram"], work.fakes["slack"]
    case = "Needs: a decision on a refund for order 1042."
    asking = work.script(
        "support",
        tool("hand_off", agent="support-desk", place=work.channel, text=case),
        "!say I have asked the team.",
    )
    preparing = work.script("support-desk", "!skill resolve-escalation", "!say Refund it?")
    say(work, "robin", "I was charged twice for order 1042. Can I get a refund?")
    asking.results()
    assert case in preparing.prompt and "Wait for a person" in preparing.results()[0]
    work.wait_for("telegram", work.group, "I have asked the team")
    thread = work.wait_for("slack", work.staff, case)
    assert work.wait_for("slack", work.staff, "Refund it?").under == thread.id

    resolution = tool("resolve_hand_off", text="The second charge is refunded.")
    page = tool("suggest_page", path="refunds", title="Refunds", text="Duplicates are refunded.")
    resolving = work.script("support-desk", resolution, page, "!say NO_REPLY")
    answering = work.script("support", "!say [HOLD] We have refunded the second charge.")
    slack.say(work.staff, work.me["slack"], "Done. Our retry bug again.", under=thread.id)
    assert resolving.results()[1].startswith("suggest_page: ")
    assert "second charge is refunded" in answering.prompt and "retry bug" not in answering.prompt
    [held] = until(lambda: work.owner.get("held-replies?state=pending")["items"], "a held reply")
    assert not any("refunded" in message.text for message in telegram.messages(work.group))

    work.owner.post(f"held-replies/{held['id']}/decision", decision="send")
    assert "HOLD" not in work.wait_for("telegram", work.group, "We have refunded").text
