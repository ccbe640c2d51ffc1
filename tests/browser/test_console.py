import re
import subprocess

from playwright.sync_api import expect

from tests.browser.actions import press, say


def test_queue_stop_and_continue(visit, owner_api):
    session = owner_api.start(owner_api.agent(), "!say Begun\n!wait /never")
    page = visit(session.route)
    say(page, "!say Second\n!wait /never")
    expect(page.locator("#session-note")).to_contain_text("queued")
    press(page, "Stop")
    expect(page.locator("#transcript .text")).to_have_text(["Begun", "Second"])
    press(page, "Stop")
    press(page, "Continue")
    expect(page.locator("#transcript .text").last).to_contain_text("cut short")
    expect(page.locator(".turn-end")).to_contain_text(["Stopped by", "Stopped by", "Done"])


def test_an_editor_denies_with_a_reason_on_a_phone(
    visit, new_browser, shared_server, owner_api, unique
):
    link = shared_server.add_user(f"{unique}@example.com")
    agent = owner_api.agent()
    owner_api.call("PATCH", f"agents/{agent}", editors=[f"{unique}@example.com"])
    session = owner_api.start(agent, "!run rm -r build")
    watcher = visit(session.route)
    expect(watcher.get_by_text("Waiting for one of the agent's editors")).to_be_visible()
    expect(watcher.get_by_role("button", name="Allow once")).to_have_count(0)

    phone = new_browser(viewport={"width": 375, "height": 667}).new_page()
    phone.goto(link)
    phone.get_by_role("button", name="Navigation").click()
    phone.get_by_role("link", name="Approvals").click()
    phone.locator("#approval-list").get_by_role("link", name="rm -r build").click()
    phone.get_by_text("Deny…").click()
    phone.get_by_label("Reason").fill("Keep the cache")
    phone.keyboard.press("Enter")
    for page in (phone, watcher):
        expect(page.locator(".approval")).to_contain_text(f"Denied by {unique}@example.com")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 375
    assert "Keep the cache" in session.answer()


def test_the_transcript_follows_its_end_unless_the_reader_has_scrolled_up(
    visit, owner_api, tmp_path
):
    paragraphs, go = "A line.\\n\\n" * 230, tmp_path / "go"
    session = owner_api.start(
        owner_api.agent(),
        f"!say First.\\n\\n{paragraphs}Half this\n!wait {go}\n!say \\u0020sentence.\\n\\nLast.",
    )
    session.next("text", text="Half this")
    page = visit(session.route)
    texts = page.locator("#transcript .text")
    expect(texts.last).to_be_in_viewport()
    texts.last.locator("p").select_text()
    page.locator("#transcript-pane").evaluate("pane => pane.scrollTo(0, 0)")
    page.get_by_role("button", name="Show earlier").dispatch_event("click")
    expect(texts.first).to_have_text("First.")
    go.touch()
    expect(texts.last).to_have_text("Last.")
    expect(texts).to_have_count(233)
    expect(texts.last).not_to_be_in_viewport()
    assert page.evaluate("getSelection().toString()").startswith("Half this")
    say(page, "Back to the end")
    expect(texts.last).to_have_text("Back to the end")
    expect(texts.last).to_be_in_viewport()


def test_a_draft_survives_a_reload_and_a_refusal_and_files_are_attached(visit, owner_api, tmp_path):
    session = owner_api.start(owner_api.agent(), "Hello")
    page, too_long = visit(session.route), "x" * 100_001
    box = page.get_by_label("Message")
    box.fill(too_long)
    press(page, "Send")
    expect(page.locator(".toast")).to_contain_text("100,000 characters")
    page.reload()
    expect(box).to_have_value(too_long)
    (tmp_path / "notes.txt").write_text("Read me")
    (tmp_path / "big.bin").write_bytes(bytes(26 * 2**20))
    page.locator("[type=file]").set_input_files([tmp_path / "notes.txt", tmp_path / "big.bin"])
    expect(page.locator(".toast")).to_contain_text("big.bin is larger")
    say(page, "!sh cat .agentconsole/attachments/*")
    expect(page.locator("#transcript .text").last).to_have_text("Read me")
    page.get_by_role("link", name="Files 1").click()
    with page.expect_download() as download:
        page.locator("#inspector").get_by_role("link", name="notes.txt").click()
    assert download.value.path().read_text() == "Read me"


def test_a_long_tool_result_opens_in_a_drawer(visit, owner_api):
    page = visit(owner_api.start(owner_api.agent(), "!big 100000\n!say Done").route)
    page.locator(".tool.completed > summary").click()
    press(page, "Show all")
    expect(page.get_by_role("dialog").get_by_role("link", name="Open all of it")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_add_machine_turns_green_when_the_pasted_command_connects(
    visit, shared_server, unique, tmp_path
):
    page = visit("machines")
    page.keyboard.press("c")
    page.get_by_role("dialog").get_by_label("Name").fill(unique)
    page.keyboard.press("Enter")
    expect(page.locator("#enrolment")).to_have_text("Waiting for the machine")
    command = [*shared_server.command, *page.inner_text(".card .copy code").split()[1:]]
    with subprocess.Popen([*command, "--data", tmp_path], env=shared_server.env) as daemon:
        try:
            expect(page.locator("#enrolment")).to_have_text("Connected")
            expect(page.locator(".runtimes")).to_contain_text("Not installed")
        finally:
            daemon.terminate()
    expect(page.locator("#machine-bar")).to_contain_text("Offline")


def test_the_shell_never_reloads_and_every_view_survives_back(visit, owner_api):
    agent = owner_api.agent()
    page = visit("machines")
    page.evaluate("window.sameShell = true")
    page.keyboard.type("ga")
    expect(page.get_by_role("heading", level=1)).to_have_text("Agents")
    page.keyboard.type(f"/{agent}")
    expect(page.locator("[data-row]")).to_have_count(1)
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text(agent)
    page.go_back()
    expect(page.get_by_label("Filter")).to_have_value(agent)
    page.keyboard.press("Control+k")
    page.keyboard.type("audit")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("/audit$"))
    expect(page.locator("#navigation [aria-current]")).to_have_text("Audit log")
    assert page.evaluate("window.sameShell")


def test_an_agent_is_set_up_paused_and_deleted_in_the_browser(visit, owner_api):
    agent = owner_api.agent()
    page = visit(f"agents/{agent}/settings")
    page.get_by_label("Runtime", exact=True).select_option("script")
    page.get_by_label("Command", exact=True).fill("echo $GREETING | wc -c")
    press(page, "Save")
    expect(page.get_by_label("Message")).to_be_visible()
    page.get_by_role("link", name="Secrets").click()
    page.get_by_label("Name", exact=True).fill("GREETING")
    page.get_by_label("Value").fill("hello")
    press(page, "Store secret")
    expect(page.locator(".boxed code")).to_have_text("GREETING")
    press(page, "Pause")
    expect(page.locator("#agent-bar")).to_contain_text("Paused")
    session = owner_api.start(agent, "Go")
    assert session.state == "queued"
    press(page, "Resume")
    assert session.answer().strip() == "6"
    press(page, "Remove")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.locator(".boxed code")).to_have_count(0)
    page.get_by_label("Agent", exact=True).get_by_role("link", name="Settings").click()
    press(page, "Delete agent")
    page.get_by_role("dialog").get_by_role("button", name="Delete agent").click()
    expect(page).to_have_url(re.compile("/agents$"))
    assert owner_api.http.get(f"agents/{agent}").status_code == 404


def test_a_card_that_has_just_appeared_takes_no_click(visit, owner_api):
    session = owner_api.start(owner_api.agent(), "!demo\n!demo\n!run echo safe\n!run echo unseen")
    session.next("approval", state="pending")
    page = visit(session.route)
    allow = page.get_by_role("button", name="Allow once")
    page.clock.install(time=0)
    page.clock.pause_at(30)
    allow.click()
    expect(page.locator(".approval.pending")).to_contain_text("echo unseen")
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    allow.click(force=True)
    page.clock.resume()
    press(page, "Allow for this session")
    expect(page.locator(".approval").last).to_contain_text("Allowed for this session")
    assert len(sent) == 1


def test_a_repository_added_meanwhile_appears_in_the_open_agent_form(visit, owner_api, unique):
    page = visit("new-agent")
    page.get_by_label("Instructions").fill("Half written")
    owner_api.post("repositories", url=f"/srv/{unique}.git")
    page.get_by_label("Repository", exact=True).select_option(label=unique)
    expect(page.get_by_label("Instructions")).to_have_value("Half written")
    owner_api.post("repositories", url=f"/srv/a-{unique}.git")
    picker = page.get_by_label("Repository", exact=True)
    expect(picker).to_contain_text(f"a-{unique}")
    expect(picker.locator("option:checked")).to_have_text(unique)
