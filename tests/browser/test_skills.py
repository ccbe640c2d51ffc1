import re

from playwright.sync_api import expect

from tests.browser.actions import press
from tests.fakes.git_host import GitHost
from tests.skills.samples import SAMPLES, skill


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name).click()
    expect(page.locator(".tabs [aria-current]")).to_contain_text(name)


def test_a_repository_is_added_enabled_tested_and_its_worse_commit_held(
    visit, owner_api, tmp_path, unique
):
    host, agent = GitHost(tmp_path), owner_api.agent()
    host.commit(SAMPLES)
    page = visit("new-library")
    page.get_by_label("Name", exact=True).fill(unique)
    page.get_by_label("Repository", exact=True).fill(str(host.path))
    press(page, "Add library")
    expect(page.locator("#library-skills .item")).to_have_count(3)
    page.get_by_label("Try a task").press_sequentially("give the money back")
    expect(page.locator("#library-skills .note")).to_have_text("This is routed to refund.")

    press(page, "Choose agents")
    press(page, f"Enable for {agent}")
    page.get_by_role("link", name=f"Choose skills for {agent}").click()
    expect(page.get_by_label("Every skill")).to_be_checked()
    press(page, "Save")
    expect(page.locator("#agent-skills pre")).to_contain_text("renew the certificate")

    page.get_by_role("link", name=unique, exact=True).click()
    tab(page, "Evals")
    page.get_by_label("Input").fill("send the payment back to the customer")
    page.get_by_label("Expected").select_option("refund")
    press(page, "Add case")
    expect(page.locator("#evals h2")).to_have_text("1 of 1 pass")
    tab(page, "Settings")
    page.get_by_label("Hold a new version").check()
    press(page, "Save")
    expect(page.locator(".toast", has_text=re.compile(r"^Saved\.$"))).to_be_visible()
    press(page, "Make webhook")
    expect(page.locator("#webhook")).to_contain_text("ach_")

    host.commit({"refund/SKILL.md": skill("refund", "Does various things.")})
    press(page, "Sync")
    expect(page.locator("#library-bar .status")).to_have_text("Version held")
    tab(page, "Versions")
    page.locator(".note").get_by_role("link", name="Version 2").click()
    expect(page.locator(".diff .added")).to_contain_text("Does various things.")
    press(page, "Release")
    expect(page.locator("#version-state .status")).to_have_text("In use")


def test_a_session_becomes_a_skill_and_its_private_words_a_phrase(visit, owner_api, unique):
    agent = owner_api.agent()
    session = owner_api.start(agent, "Mend the test")
    session.answer()
    page = visit(session.route)
    press(page, "Make a skill from this session")
    page.get_by_role("link", name="Revise and publish").click()
    page.get_by_label("Name", exact=True).fill(unique)
    page.get_by_label("Description").fill("Mends flaky tests.")
    page.get_by_label("Procedure").fill("Run it **twice**.")
    page.get_by_label("Library").select_option("")
    press(page, "Publish")
    expect(page.locator(".prose strong")).to_have_text("twice")

    editing = visit(f"skills/{unique}/write?path={unique}/SKILL.md")
    editing.get_by_label("Content").fill("Unsaved")
    with editing.expect_response(lambda response: response.status == 404):
        owner_api.call("PATCH", f"skill-libraries/{unique}", name=f"{unique}-2")
    with editing.expect_response(lambda response: response.ok and "/write" in response.url):
        owner_api.call("PATCH", f"skill-libraries/{unique}-2", name=unique)
    expect(editing.get_by_label("Content")).to_have_value("Unsaved")
    page = visit(f"skills/{unique}")

    owner_api.call("PUT", f"agents/{agent}/skills/{unique}", every_skill=True)
    named = owner_api.start(agent, f"${unique} the build wobbles at Acme")
    named.answer()
    tab(page, "Learning")
    press(page, "Look now")
    mine = visit(named.route)
    expect(mine.locator("#inspector")).to_contain_text(f"Used {unique}")
    mine.get_by_label("The words to share").fill("the build wobbles")
    expect(page.get_by_text("Nothing to decide")).to_be_visible()
    press(mine, "Share these words")
    expect(page.locator("#proposals .card")).to_contain_text("“the build wobbles”")
    press(page, "Accept")
    expect(page.locator("#proposals .status")).to_have_text("Accepted")
    assert "the build wobbles" in owner_api.get(f"agents/{agent}/skills")["table"]
