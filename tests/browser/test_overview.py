import re

from playwright.sync_api import expect

from tests.browser.actions import press
from tests.product import until

NOTIFICATIONS = """async () => {
  const [worker] = await navigator.serviceWorker.getRegistrations();
  return (await worker.getNotifications()).map(({ title, body }) => [title, body]);
}"""
# Only the browser's own event may be prolonged or focus a tab, so this one does neither.
# It leaves the notification open, for the page to take back.
CLICK = """async (body) => {
  const notification = (await registration.getNotifications()).find((one) => one.body === body);
  notification.close = () => {};
  const click = new NotificationEvent("notificationclick", { notification });
  dispatchEvent(Object.assign(click, { waitUntil: (work) => work.catch(() => {}) }));
}"""


def test_the_overview_follows_a_request_and_a_hidden_tab_is_told_of_it(visit, owner_api, unique):
    agent, page = owner_api.agent(), visit("agents")
    page.keyboard.type("gg")
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    page.context.grant_permissions(["notifications"])
    press(page, "Notifications")
    expect(page.get_by_role("button", name="Notifications")).to_have_attribute(
        "aria-pressed", "true"
    )
    page.evaluate("document.hasFocus = () => false; window.sameShell = true")

    session = owner_api.start(agent, f"!run echo {unique}")
    for section in ("#needs-you", "#running"):
        expect(page.locator(section)).to_contain_text(unique)
    told = [f"{agent} asks for approval", f"echo {unique}"]
    until(lambda: told in page.evaluate(NOTIFICATIONS), "a notification")

    page.context.service_workers[0].evaluate(CLICK, told[1])
    expect(page).to_have_url(re.compile("/approvals/"))
    press(page, "Allow once")
    session.answer()
    until(lambda: told not in page.evaluate(NOTIFICATIONS), "the notification to go")
    page.go_back()
    expect(page.locator("#running")).not_to_contain_text(unique)
    expect(page.locator("#costs .day-chart")).to_be_visible()
    assert page.evaluate("window.sameShell")


def test_the_palette_runs_commands_and_each_shortcut_leads_somewhere_else(visit, owner_api):
    caller, callee = owner_api.agent(), owner_api.agent()
    owner_api.call("PATCH", f"agents/{caller}/access", callees={"agents": [callee]})
    page = visit("agents", color_scheme="light")
    for words in ("light dark", "call whom"):
        page.keyboard.press("Control+k")
        page.keyboard.type(words)
        page.keyboard.press("Enter")
        expect(page.locator("#palette")).to_be_hidden()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.locator(".call-graph").get_by_role("link", name=caller).click()
    expect(page).to_have_url(re.compile(f"agent={caller}"))
    expect(page.locator(".call-graph path.refused")).to_have_count(1)
    owner_api.call("PATCH", f"agents/{callee}/access", callers={"agents": [caller]})
    expect(page.locator(".call-graph path")).to_have_text(f"{caller} may call {callee}")

    keys = page.locator("[data-go]").evaluate_all("all => all.map((link) => link.dataset.go)")
    assert len(keys) == len(set(keys)) > 20


def test_the_navigation_fits_a_laptop_and_shows_the_current_link_on_less(visit):
    page = visit("approvals", viewport={"width": 1280, "height": 800})
    assert page.locator("#navigation").evaluate("nav => nav.scrollHeight <= nav.clientHeight")
    page.set_viewport_size({"width": 1280, "height": 500})
    page.keyboard.type("gl")
    expect(page.locator("#navigation").get_by_role("link", name="Audit log")).to_be_in_viewport()
    page.keyboard.press("?")
    switch = page.get_by_label("Use single-key shortcuts")
    switch.scroll_into_view_if_needed()
    expect(switch).to_be_in_viewport()


def test_the_browser_would_install_it(visit):
    page = visit("overview")
    tools = page.context.new_cdp_session(page)
    assert tools.send("Page.getAppManifest")["errors"] == []
    obstacles = tools.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {obstacle["errorId"] for obstacle in obstacles} <= {"in-incognito"}
