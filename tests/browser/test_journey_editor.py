"""From a card in a direct message, through the console on a phone, to the agent's answer."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.actions import press
from tests.browser.journeys import PASSWORD, enter, follow, without_errors, without_reloading
from tests.office import open_office

EDITOR, WIDTH = "editor@example.com", 375
PHONE = {"viewport": {"width": WIDTH, "height": 667}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def office(tmp_path, new_browser):
    """The editor has a linked account, and has chosen a password on another device."""
    with open_office(tmp_path, "slack") as office:
        office.connect("asker", "editor", editors=["editor"])
        laptop = new_browser().new_page()
        laptop.goto(office.server.add_user(EDITOR))
        expect(laptop.locator("#connection")).to_have_text("Live")
        laptop.locator("#sidebar").get_by_role("link", name=EDITOR).click()
        follow(laptop, "Set a password", "#main .section")
        laptop.get_by_label("New password").fill(PASSWORD)
        press(laptop, "Set password")
        expect(laptop.locator("#toasts")).to_contain_text("Your password is set.")
        laptop.close()
        yield office


def tap(phone, role, name):
    phone.locator("main").get_by_role(role, name=name, exact=True).tap()


def expect_card(phone, command):
    """All of it, with no scrolling."""
    expect(phone.locator("#approval .operation")).to_have_text(command)
    expect(phone.locator("#approval .approval.pending")).to_be_in_viewport(ratio=1)
    assert phone.evaluate("document.documentElement.scrollWidth") <= WIDTH


def test_an_editor_follows_a_card_on_a_phone_and_decides_with_taps(office, new_browser, tmp_path):
    slack, asker = office.fake, office.people["asker"]
    channel, dm = slack.add_chat("incident", "private", asker), slack.dm(office.people["editor"])
    restarted, wiped = tmp_path / "restarted", tmp_path / "wiped"
    restart, wipe = f"touch {restarted}", f"touch {wiped}"
    slack.say(channel, asker, f"@app !run {restart}\n!run {wipe}\n!say , so it is back up.")
    card = office.wait_for(dm, restart, has_buttons=True)
    [link] = re.findall(r"http\S+/approvals/\w+", card.text)

    with without_errors(new_browser(**PHONE)) as phone:
        phone.goto(link)
        enter(phone, EDITOR)
        tap(phone, "button", "Sign in")
        with without_reloading(phone):
            expect_card(phone, restart)
            expect(phone.locator("#approval")).to_contain_text("asker@example.com")
            assert not restarted.exists()
            tap(phone, "button", "Allow once")
            expect(phone.locator("#approval .approval")).to_contain_text(f"once by {EDITOR}")

            tap(phone, "link", "Next request")
            expect_card(phone, wipe)
            phone.get_by_text("Deny…").tap()
            tap(phone, "button", "Deny")
            expect(phone.locator("#approval .approval")).to_contain_text(f"Denied by {EDITOR}")
            expect(phone.get_by_text("No other request waits for you.")).to_be_visible()

    office.wait_for(channel, "so it is back up.")
    assert (restarted.exists(), wiped.exists()) == (True, False)
    assert office.wait_for(dm, f"Allowed once by {EDITOR}").id == card.id
