import re

from playwright.sync_api import expect

from tests.browser.actions import press, say


def test_two_people_and_two_agents_share_a_private_room_until_one_is_removed(
    visit, new_browser, shared_server, owner_api, unique
):
    email, go = f"{unique}@example.com", shared_server.folder / f"go-{unique}"
    colleague = new_browser().new_page()
    colleague.goto(shared_server.add_user(email))
    expect(colleague.locator("#connection")).to_have_text("Live")
    writer = owner_api.agent(name=f"writer-{unique}")
    shouter = owner_api.agent(name=f"shouter-{unique}", runtime="script", command="tr a-z A-Z")

    owner = visit("new-room")
    owner.get_by_label("Name", exact=True).fill(unique)
    owner.get_by_label("Who can read it").select_option("private")
    press(owner, "Create room")
    for label, choice in (("Agent", writer), ("Agent", shouter), ("Person", email)):
        owner.get_by_label(f"{label} to add").select_option(choice)
        press(owner, f"Add {label.lower()}")
        expect(owner.locator(".roster", has_text=choice)).to_be_visible()

    box = owner.get_by_label("Message")
    box.press_sequentially("@shou")
    expect(owner.get_by_role("listbox").get_by_role("option")).to_have_text([shouter])
    box.press("Enter")
    box.press_sequentially("pineapple")
    box.press("Enter")
    expect(owner.locator(".message .prose").last).to_contain_text("PINEAPPLE")

    colleague.get_by_role("link", name="Rooms").click()
    colleague.locator("#room-list").get_by_role("link", name=unique).click()
    colleague.get_by_role("link", name="pineapple").click()
    expect(colleague.locator(".message")).to_have_count(2)
    say(colleague, "@owner@example.com look")
    last = owner.locator(".message", has_text="look")
    last.get_by_text("Woke no agent").click()
    expect(last.get_by_text("mentions only someone else")).to_be_visible()
    say(colleague, f"@{writer}\n!say Begun.\n!wait {go}\n!think coconut")
    colleague.get_by_role("link", name="Watch").click()
    expect(colleague.locator("#transcript .text")).to_have_text("Begun.")
    searching = colleague.context.new_page()
    searching.goto(f"{shared_server.url}/o/default/search")
    searching.get_by_role("searchbox", name="Search transcripts").fill("pineapple")
    expect(searching.locator("#found .item")).to_have_count(3)

    owner.get_by_role("button", name=f"Remove {email}").click()
    owner.locator("#confirm-yes").click()
    expect(colleague.get_by_role("heading", name="Not found")).to_be_visible()
    expect(searching.locator("#found .item")).to_have_count(0)
    go.touch()
    expect(owner.locator(".message .prose").last).to_have_text("Begun.")


def test_a_guest_talks_with_an_agent_until_their_link_is_withdrawn(
    visit, new_browser, owner_api, unique
):
    agent = owner_api.agent(runtime="script", command="tr a-z A-Z")
    owner_api.post("rooms", name=unique, kind="external", agents=[agent])
    owner = visit(f"rooms/{unique}")
    owner.get_by_role("link", name="Invite a guest").click()
    owner.get_by_label("Name", exact=True).fill("A customer")
    press(owner, "Get their link")
    guest = new_browser().new_page()
    guest.goto(owner.locator("dialog[open] .copy code").inner_text())
    guest.get_by_label("Message").fill("hello")
    press(guest, "Send")
    expect(guest.locator(".message .prose")).to_have_text(["hello", "HELLO"])
    owner.keyboard.press("Escape")
    expect(owner.get_by_label("Who can read it")).to_be_visible()
    press(owner, "Remove")
    owner.locator("#confirm-yes").click()
    expect(guest.get_by_text("This link no longer works")).to_be_visible()


def test_an_editor_narrows_who_may_use_an_agent(visit, owner_api, unique):
    for number in range(8):  # Enough for the picker to need its search field.
        owner_api.post("members", email=f"{unique}-{number}@example.com")
    page = visit(f"agents/{owner_api.agent()}/access")
    page.get_by_role("link", name="Change access").click()
    users = page.get_by_role("group", name="Who may use it")
    users.get_by_label("everyone").click()
    users.get_by_role("searchbox").fill(f"{unique}-3")
    page.keyboard.press("Enter")
    press(page, "Save")
    expect(page.get_by_role("row", name=f"{unique}-3@")).to_have_text(re.compile("By name"))
    expect(page.get_by_role("row", name=f"{unique}-4@").locator(".right.yes")).to_have_count(1)


def test_the_list_of_rooms_is_filtered_apart_from_a_rooms_threads(visit, owner_api, unique):
    for name, topic in ((f"ops-{unique}", ""), (f"desk-{unique}", f"Refunds {unique}")):
        owner_api.post("rooms", name=name, topic=topic)
    page = visit(f"rooms/ops-{unique}")
    rooms, finder = page.locator("#room-list"), page.get_by_label("Find a room")

    finder.fill(f"refunds {unique}")
    expect(rooms.locator("strong")).to_have_text([f"desk-{unique}"])
    expect(page.locator("#threads")).to_contain_text("No threads yet")
    finder.fill(f"no {unique}")
    expect(rooms).to_have_text("No room matches.")

    finder.blur()
    page.keyboard.press("/")
    expect(page.get_by_label("Filter", exact=True)).to_be_focused()
