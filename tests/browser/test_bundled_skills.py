from playwright.sync_api import expect

from tests.browser.actions import press


def test_the_bundled_skills_are_turned_on_with_one_click(visit, owner_api):
    agent = owner_api.agent()
    for library in owner_api.get("skill-libraries")["items"]:
        if library["kind"] == "bundled":  # Another test's.
            owner_api.call("DELETE", f"skill-libraries/{library['name']}")
    page = visit(f"agents/{agent}/skills")
    press(page, "Turn on")
    expect(page.locator("#agent-skills pre")).to_contain_text("agentconsole-plan")
    expect(page.locator("#library-bundled")).to_have_count(0)
    page.get_by_role("link", name="agentconsole", exact=True).last.click()
    expect(page.locator("#library-facts")).to_contain_text("Comes with agentconsole")
