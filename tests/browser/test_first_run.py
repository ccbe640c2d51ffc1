"""From an empty data folder, with nothing but the printed link."""

from playwright.sync_api import expect

from tests.browser.actions import press


def numbers(count):
    return " ".join(str(number) for number in range(1, count + 1))


def create_owner(page, link):
    page.goto(link)
    page.get_by_label("Email").fill("owner@example.com")
    page.get_by_label("Password").fill("a long enough one")
    press(page, "Create account")
    expect(page.get_by_text("Links work on this computer only")).to_be_visible()


def test_a_second_tab_a_reload_and_a_killed_server_all_show_the_same_transcript(
    own_server, new_browser, tmp_path
):
    browser = new_browser()
    page = browser.new_page()
    create_owner(page, own_server.start().owner_link)
    page.get_by_role("link", name="New agent").click()
    page.get_by_label("Name", exact=True).fill("builder")
    expect(page.get_by_label("Runtime", exact=True)).to_have_value("fake")
    press(page, "Create agent")
    go, last = tmp_path / "go", tmp_path / "last"
    task = f"!run echo built\n!stream 700 0.005\n!wait {go}\n!think Nearly\n!stream 400 0.002"
    page.get_by_label("Message").fill(f"{task}\n!wait {last}")
    press(page, "Start")
    expect(page.locator(".approval .operation")).to_have_text("echo built")
    press(page, "Allow once")

    answer = page.locator("#transcript .text")
    expect(answer.first).to_contain_text("ran: built 1 2 3")
    second = browser.new_page()
    second.goto(page.url)
    page.reload()
    for tab in (page, second):
        expect(tab.locator("#transcript .text")).to_have_text([f"ran: built {numbers(700)}"])

    own_server.kill()
    expect(page.locator("#connection")).to_contain_text("Offline")
    go.touch()
    own_server.start()
    expect(answer.last).to_have_text(numbers(400))
    last.touch()
    third = browser.new_page()
    for tab in (page, second):
        expect(tab.locator(".turn-end")).to_contain_text("Done")
        expect(tab.locator("#transcript .text")).to_have_text(
            [f"ran: built {numbers(700)}", numbers(400)]
        )
        third.goto(page.url)
        assert tab.inner_text("#transcript") == third.inner_text("#transcript")
