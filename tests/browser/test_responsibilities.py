from playwright.sync_api import expect

from tests.browser.actions import press
from tests.programs import sandbox

PROPOSE = (
    '!tool propose {"title": "Document the VPN", "reason": "It was asked three times this week.", '
    '"task": "Write docs/vpn.md."}'
)


def test_a_preset_is_set_up_and_checked_and_its_proposal_approved(visit, owner_api, unique):
    sandbox()
    page = visit(f"agents/{owner_api.agent()}")
    page.get_by_role("link", name="Responsibilities").click()
    page.get_by_role("link", name="Set up: Turn repeated questions into docs").click()
    expect(page.locator("#outlook")).to_contain_text("At 09:00 on Monday through Friday")
    expect(page.get_by_label("In the repository")).to_be_hidden()
    page.get_by_label("Check at set times").uncheck()
    page.get_by_label("Name").fill(unique)
    page.get_by_label("What to look for").fill(PROPOSE)
    press(page, "Add responsibility")
    press(page, "Check now")
    expect(page.locator(".schedule-history")).to_contain_text("Proposed")
    page.get_by_role("link", name="Document the VPN").click()
    expect(page.locator("#proposal")).to_contain_text("Write docs/vpn.md.")
    press(page, "Approve and start")
    page.get_by_role("link", name="Open its session").click()
    expect(page.locator("#transcript")).to_contain_text("Write docs/vpn.md.")
