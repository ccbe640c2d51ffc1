from pathlib import Path

from playwright.sync_api import expect

from tests.browser.actions import press


def test_from_the_gallery_through_the_form_to_what_is_left_to_do(visit, owner_api, unique):
    owner_api.post("rooms", name=unique, kind="public")
    owner_api.post("repositories", name=unique, url=f"https://example.com/{unique}.git")
    page = visit("agents")
    page.get_by_role("link", name="New agent").click()
    page.get_by_role("link", name="Generalist").click()
    page.get_by_label("Channel").select_option(unique)
    expect(page.locator("#plan")).to_contain_text(f"in #{unique}")
    repository = page.get_by_label("Repository", exact=True)
    repository.select_option(unique)
    owner_api.post("repositories", name=f"0{unique}", url=f"https://example.com/0{unique}.git")
    expect(repository).to_contain_text(f"0{unique}")
    expect(repository).to_have_value(unique)
    page.get_by_label("Name", exact=True).fill(unique)
    page.get_by_label("Runtime").select_option("fake")
    page.get_by_label("Command that runs the checks").fill("just check")

    with page.expect_download() as saved:
        page.get_by_role("button", name="Download YAML").click()
    assert "pattern: just check *" in Path(saved.value.path()).read_text()
    press(page, "Create agent")
    expect(page.locator(".steps")).to_contain_text(f"In #{unique}, write @{unique}")
    assert owner_api.get(f"agents/{unique}")["repository"]
