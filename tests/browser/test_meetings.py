from playwright.sync_api import expect

from tests.browser.actions import press
from tests.fakes.git_host import GitHost
from tests.programs import sandbox

# The far side of the browser's speech recognition is its maker's service.
SPEECH = """window.SpeechRecognition = class {
  start() { window.hear = (transcript) => this.onresult(
    {resultIndex: 0, results: [Object.assign([{transcript}], {isFinal: true})]}); }
  stop() { delete window.hear; }
}"""


def test_a_meeting_is_captioned_answered_and_committed(visit, owner_api, unique, tmp_path):
    sandbox()
    host = GitHost(tmp_path)
    host.commit({"README.md": "Docs"})
    agent = owner_api.agent(name=unique, repository=str(host.path))
    page = visit("meeting-projects")
    page.add_init_script(SPEECH)
    page.reload()
    page.get_by_role("link", name="New project", exact=True).click()
    page.get_by_label("Name").fill(unique)
    page.get_by_label("Agent that writes them up").select_option(agent)
    press(page, "Add project")
    expect(page.get_by_role("heading", name=unique)).to_be_visible()
    owner_api.call("PATCH", f"meeting-projects/{unique}", prompt="!sh echo > a.md\n!tool push")
    page.get_by_role("link", name="Go live").click()
    page.get_by_label("Title").fill("Planning")
    press(page, "Go live")

    captions = page.get_by_role("log")
    page.get_by_role("textbox", name="Captions").fill(f"Ana: {agent}, when? !say On **Friday**.")
    page.keyboard.press("Enter")
    expect(captions.locator(".answer")).to_contain_text("On Friday.")
    press(page, "Caption my microphone")
    page.evaluate("hear('note: <b>that is all</b>')")
    expect(captions).to_contain_text("owner note: <b>that is all</b>")

    press(page, "End meeting")
    page.get_by_role("dialog").get_by_role("button", name="End meeting").click()
    expect(page.locator("#meeting-bar")).to_contain_text("Written up")
    expect(page.locator("#meeting")).to_contain_text("-planning.txt")
    expect(page.locator("#caption-form")).to_be_hidden()
    assert page.evaluate("window.hear") is None
    assert len(host.branches()) == 2
