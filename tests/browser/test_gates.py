"""A support group on Telegram, from an empty console to gates that act, with the starters."""

import pytest
from playwright.sync_api import expect

from tests.browser.actions import press
from tests.office import open_office
from tests.product import until

QUESTION = "How do I reset my password?"
SPAM = "Earn $5000 a week with crypto signals, guaranteed profit! DM me now"


@pytest.fixture
def office(tmp_path):
    with open_office(tmp_path, "telegram") as office:
        yield office


def add_gate(page, use, agent):
    for name in ("Judgements", "Gates"):
        page.get_by_role("navigation", name="Main").get_by_role("link", name=name).click()
    page.get_by_role("link", name="New gate").click()
    page.get_by_label("What it decides").select_option(label=use)
    press(page, "Add gate")
    page.get_by_role("dialog").locator("[name=agent]").select_option(agent)
    press(page, "Add rule")
    expect(page.locator("#gate-bar")).to_contain_text("Only reports")


def test_a_question_is_answered_a_thank_you_is_not_and_spam_reaches_only_the_moderator(
    office, new_browser
):
    fake, api, server = office.fake, office.owner, office.server
    office.connect("staff", editors=["owner"])
    api.agent(name="moderator", runtime="script", command="echo Removed.")
    early, customer, polite, spammer = map(fake.add_person, ["early", "asks", "thanks", "sells"])
    group = fake.add_chat("help", "external", early, customer, polite, spammer)
    [place] = until(lambda: api.get("places")["items"])
    api.call("PUT", f"places/{place['id']}/agents/helper", open_to_all=True)
    api.call("PUT", f"places/{place['id']}/agents/moderator", answers="mentions")

    browser = new_browser()
    name, value = server.sign_in().split("=")
    browser.add_cookies([{"name": name, "value": value, "url": server.url}])
    page = browser.new_page()
    page.goto(f"{server.url}/o/default/gates")
    add_gate(page, "Stop spam", "moderator")
    press(page, "Let it act")
    expect(page.locator("#gate-bar")).to_contain_text("Acts")
    add_gate(page, "Whether to reply", "helper")

    page.get_by_role("link", name="Verdicts").click()
    fake.say(group, early, "Where can I download my invoice?")
    expect(page.locator("#verdicts")).to_contain_text("Only reported helper replies")
    page.get_by_role("link", name="Rules").click()
    page.get_by_role("link", name="at least 50%").click()
    page.get_by_role("slider").fill("1")
    expect(page.locator("[data-shows=under]")).to_have_text("1")
    page.get_by_role("slider").fill("0.55")
    press(page, "Use this threshold")
    expect(page.locator("#gate-rules")).to_contain_text("at least 55%")
    page.get_by_label("Message").fill("thanks!")
    press(page, "Try")
    expect(page.locator("#finding")).to_contain_text("No reply")
    press(page, "Let it act")
    expect(page.locator("#gate-bar")).to_contain_text("Acts")

    fake.say(group, polite, "Thanks, that worked!")
    spam, question = fake.say(group, spammer, SPAM), fake.say(group, customer, QUESTION)
    assert office.wait_for(group, QUESTION).under == question
    assert office.wait_for(group, "Removed.").under == spam
    sessions = {s["agent"]: s["title"] for s in api.get("sessions")["items"]}
    assert (sessions, len(fake.messages(group))) == ({"helper": QUESTION, "moderator": SPAM}, 2)
    assert len(api.get("sessions")["items"]) == 2
