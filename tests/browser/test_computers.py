"""A real Xvnc, watched from a browser while everything between them is restarted."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests import desktops
from tests.browser.screens import WHITE, click_screen, expect_colour, take_over
from tests.desktops import Hands
from tests.product import until
from tests.programs import novnc


@pytest.fixture
def server(own_server):
    novnc()
    desktops.install(own_server, "Xtigervnc", "openbox")
    yield own_server.start()
    assert "Traceback" not in own_server.log.read_text()


@pytest.fixture
def open_page(new_browser, server):
    def open_page(path, email="owner@example.com"):
        context, (name, value) = new_browser(), server.sign_in(email).split("=")
        context.add_cookies([{"name": name, "value": value, "url": server.url}])
        page = context.new_page()
        page.goto(f"{server.url}/o/default/{path}")
        expect(page.locator("#connection")).to_have_text("Live")
        return page

    return open_page


def test_the_viewer_outlives_restarts_but_not_its_grant(server, open_page, tmp_path):
    api, member = server.client(), "member@example.com"
    server.add_user(member)
    agent = Hands.agent(server, api)
    desktops.allow(api, agent)
    programs = {"terminal": desktops.typed_into(tmp_path)}
    desktops.add_computer(api, agents=[agent], programs=programs, take_over={"people": [member]})
    page = open_page("computers/kiosk", member)
    take_over(page)

    def works(word):
        """Both ways: its pixels come, and its keys arrive."""
        expect_colour(page, WHITE)
        click_screen(page, 600, 400)
        page.keyboard.type(word)
        until(lambda: word in (tmp_path / "typed").read_text(), word)

    def start_terminal():
        (tmp_path / "typed").unlink(missing_ok=True)
        with page.expect_response("**/act") as launched:
            page.get_by_role("button", name="terminal").click()
        assert launched.value.ok, launched.value.text()
        until((tmp_path / "typed").exists, "the terminal")

    @contextmanager
    def reconnecting():
        canvas = page.locator("live-screen canvas").element_handle()
        yield
        until(lambda: not canvas.is_visible(), "the old picture to go")
        expect(page.locator("live-screen.controlling > p")).to_have_attribute("hidden", "")

    start_terminal()
    works("first")
    with reconnecting():
        server.kill()
        server.start()
    works("server")
    for word, find in (("desktop", desktops.xvnc_of), ("daemon", lambda server: server.daemon)):
        with reconnecting():
            find(server).kill()
        start_terminal()
        works(word)
    expect(page.locator("#viewer-watching")).to_contain_text(member)

    page.close()
    until(lambda: api.get("computers/kiosk")["control"] is None, "control to return")
    page = open_page("computers/kiosk", member)
    expect_colour(page, WHITE)
    api.call("PATCH", "computers/kiosk", take_over={})
    expect(page.get_by_text("There is no such computer.")).to_be_visible()
