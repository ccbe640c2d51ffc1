"""People, as they use a real server that has an OpenID Connect provider."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.fakes import oidc
from tests.product import Server

PASSWORD = "a long enough one"


@pytest.fixture(scope="module")
def issuer():
    with oidc.running() as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, issuer):
    server = Server(tmp_path_factory.mktemp("people"), **issuer.variables())
    try:
        yield server.start()
    finally:
        server.close()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def new_page(new_browser):
    def open_page(url):
        context = new_browser()
        # The mock's page asks for a stylesheet from the internet.
        context.route(re.compile("^https:"), lambda route: route.abort())
        page = context.new_page()
        page.goto(url)
        return page

    return open_page


@pytest.fixture
def owner(server, new_page):
    page = new_page(server.add_user("owner@example.com", "--role", "owner"))
    expect_console(page)
    return page


def expect_console(page):
    expect(page.locator("#connection")).to_have_text("Live")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    scope.get_by_role("link", name=name, exact=True).click()


def authorize(page, subject):
    page.get_by_placeholder("sub").fill(subject)
    press(page, "Authorize")


def test_someone_in_an_allowed_domain_signs_in_through_the_provider(
    server, issuer, owner, new_page
):
    follow(owner, "Settings")
    follow(owner, "Sign-in")
    expect(owner.get_by_text(f"{server.url}/sign-in/oidc/callback")).to_be_visible()
    owner.get_by_label("Domain").fill("example.com")
    press(owner, "Allow domain")
    expect(owner.locator("#domains")).to_contain_text("example.com")
    follow(owner, "Members")

    issuer.add("nia", email="nia@example.com", email_verified=True, name="Nia")
    page = new_page(f"{server.url}/o/default/machines")
    press(page, "Continue with Single sign-on")
    press(page, "Deny")
    expect(page.get_by_role("alert")).to_contain_text("cancelled or refused")
    follow(page, "Go back")
    press(page, "Continue with Single sign-on")
    authorize(page, "nia")
    expect_console(page)
    expect(page).to_have_url(f"{server.url}/o/default/machines")
    expect(owner.locator("#members")).to_contain_text("Nia")

    page.goto(f"{server.url}/o/default/profile")
    expect_console(page)
    press(page, "Unlink")
    press(page.locator("#confirm"), "Unlink")
    expect(page.locator(".toast")).to_contain_text("only way to sign in")
    press(page, "Link Single sign-on")
    authorize(page, "nia@example.org")
    expect(page.get_by_role("button", name="Unlink")).to_have_count(2)


def test_an_invited_person_joins_a_group_and_is_shut_out_at_once_on_removal(owner, new_page):
    follow(owner, "Members")
    follow(owner, "Groups")
    follow(owner, "New group")
    owner.get_by_label("Name").fill("backend")
    owner.get_by_role("checkbox", name="owner@example.com").check()
    press(owner, "Create group")
    expect(owner.get_by_role("row", name="backend")).to_contain_text("owner@example.com")
    follow(owner, "Invitations")
    follow(owner, "Invite")
    owner.get_by_label("Email").fill("guest@example.org")
    owner.get_by_label("backend").check()
    press(owner, "Create link")
    guest = new_page(owner.locator("dialog .copy code").inner_text())
    owner.keyboard.press("Escape")
    guest.get_by_label("Password").fill(PASSWORD)
    press(guest, "Create account and join")
    expect_console(guest)
    expect(owner.get_by_text("No pending invitations")).to_be_visible()

    follow(owner.locator("#main"), "Members")
    row = owner.get_by_role("row", name="guest@example.org")
    expect(row).to_contain_text("backend")
    press(row, "Remove")
    expect(owner.locator("#confirm")).to_contain_text("machines that they own are disconnected")
    press(owner.locator("#confirm"), "Remove")
    expect(guest.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_audit_log_is_filtered_opened_and_exported(server, owner):
    api = server.client()
    for name in ("first", "second"):
        api.post("groups", name=f"audited-{name}", members=["owner@example.com"])
    follow(owner, "Settings")
    follow(owner, "Audit log")
    owner.get_by_label("Action").select_option("group")
    owner.get_by_label("From").fill("2020-01-01")
    owner.get_by_label("Search entries").fill("audited-second")
    expect(owner.locator("#entries tbody tr")).to_have_count(1)
    follow(owner, "Group: created")
    expect(owner.locator("#entry pre")).to_have_text("owner@example.com")
    owner.keyboard.press("Escape")
    expect(owner.locator("#entry")).to_have_count(0)
    with owner.expect_download() as download:
        follow(owner, "Export CSV")
    lines = download.value.path().read_text("utf-8-sig").splitlines()
    assert [row["target"] for row in csv.DictReader(lines)] == ["audited-second"]


def test_an_owner_makes_another_organisation_and_switches_by_keyboard(server, owner):
    press(owner, "My team")
    follow(owner, "New organisation")
    owner.get_by_label("Name", exact=True).fill("Research")
    owner.get_by_label("Short name").fill("research")
    press(owner, "Create organisation")
    expect(owner.locator("#org > button")).to_contain_text("Research")
    owner.goto(server.url)
    expect(owner).to_have_url(f"{server.url}/o/research/start")
    expect_console(owner)
    for key in ("g", "w", "ArrowUp", "Enter"):
        owner.keyboard.press(key)
    expect(owner.locator("body")).to_have_attribute("data-socket", "/o/default/socket")


def test_a_refused_change_of_role_leaves_the_real_one_showing(owner):
    follow(owner, "Members")
    role = owner.get_by_label("Role of owner@example.com")
    role.select_option("viewer")
    expect(owner.locator(".toast")).to_contain_text("last owner")
    expect(role).to_have_value("owner")
