from playwright.sync_api import expect

from tests.browser.actions import press


def test_a_pasted_file_is_previewed_applied_and_rolled_back(visit, owner_api):
    name = owner_api.agent(instructions="Be brief.")
    page = visit("settings/configuration")
    page.get_by_label("Or paste it").fill(f"agents:\n  - name: {name}\n    instrutions: Ramble.\n")
    press(page, "Preview")
    expect(page.get_by_role("alert")).to_contain_text("line 3")
    text = f"agents:\n  - name: {name}\n    instructions: Ramble.\n"
    upload = {"name": "team.yaml", "mimeType": "text/yaml", "buffer": text.encode()}
    page.get_by_label("Upload a file").set_input_files(upload)
    press(page, "Preview")
    expect(page.locator(".diff .added")).to_have_text("+instructions: Ramble.")
    assert owner_api.get(f"agents/{name}")["instructions"] == "Be brief."
    press(page, "Apply")
    expect(page.locator(".note.good")).to_have_text("Made 1 change.")

    page = visit(f"agents/{name}")
    page.get_by_role("link", name="History").click()
    page.get_by_role("link", name="Version 1").click()
    press(page, "Roll back to this")
    page.locator("#confirm-yes").click()
    expect(page.locator("#agent-version-3")).to_contain_text("Rolled back to version 1")
    assert owner_api.get(f"agents/{name}")["instructions"] == "Be brief."
