"""A real Xvnc, with a real browser on it, watched and taken over from another."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from tests import desktops
from tests.browser.actions import press
from tests.browser.journeys import follow, go_to, without_errors, without_reloading
from tests.browser.screens import BLUE, GREEN, click_screen, expect_colour, take_over
from tests.product import until
from tests.programs import novnc

NAME = "Zoë 東京 " + "".join(map(chr, range(0x4E00, 0x4E40))) + " 🙂"
FORM = b"""<!doctype html><meta charset=utf-8><title>Sign up</title>
<style>body { margin: 0; background: #00f } body:has([name=name]:valid) { background: #0f0 }
input, button { display: block; box-sizing: border-box; width: 60vw; height: 30vh }</style>
<form method=post><input name=name required><input name=code required><button>Send</button></form>
<script>oninput = ({ target }) => fetch(`/${target.name}-${target.value.length}`)</script>"""


@pytest.fixture
def site(tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            (tmp_path / f"site-{self.path[1:]}").touch()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(FORM)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.forms.append(dict(parse_qsl(body.decode())))
            self.do_GET()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.forms, server.url = [], f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(own_server):
    novnc()
    desktops.install(own_server, "Xtigervnc", "openbox", "chromium")
    yield own_server.start()
    assert "Traceback" not in own_server.log.read_text()


@pytest.fixture
def page(server, new_browser):
    with without_errors(new_browser()) as page:
        page.goto(server.add_user("owner@example.com", "--role", "owner"))
        with without_reloading(page):
            yield page


def tool(name, **arguments):
    return f"!tool computer_{name} {json.dumps(arguments)}"


def test_an_agent_and_a_person_fill_in_a_form_together(server, site, page, tmp_path):
    api = server.client()
    agent = api.agent()
    go_to(page, "Computers")
    follow(page, "Add the first")
    page.get_by_label("Name").fill("kiosk")
    page.get_by_label(agent).check()
    press(page, "Add computer")
    expect(page.locator("#computer-bar")).to_contain_text("kiosk")

    script = [tool("launch", url=site.url), f"!wait {tmp_path}/blue"]
    script += [tool("click", x=300, y=220), tool("type", text=NAME), f"!wait {tmp_path}/taken"]
    script += [tool("click", x=300, y=680), f"!wait {tmp_path}/back", tool("click", x=300, y=680)]
    session = api.start(agent, "\n".join(script))
    assert session.decide("allow_once")["title"] == "Control the computer kiosk"
    expect(page.locator("#viewer-who")).to_contain_text(f"{agent} has control")
    assert session.next("screen")["reason"] == ""
    follow(page, "Open session")
    expect(page.locator("#inspector live-screen")).to_be_visible()
    expect_colour(page, BLUE)
    (tmp_path / "blue").touch()
    expect_colour(page, GREEN)
    session.next("screen", title=f"Type {len(NAME)} characters", reason="")

    take_over(page)
    (tmp_path / "taken").touch()
    assert "A person has taken over kiosk" in session.next("tool", status="failed")["output"]
    click_screen(page, 300, 450)
    page.keyboard.type("c0de-")
    until((tmp_path / "site-code-5").exists, "the keys")
    page.get_by_label("Text to type on the screen").fill("ß№7")
    press(page, "Type it")
    expect(page.get_by_label("Text to type on the screen")).to_have_value("")
    assert site.forms == []
    press(page, "Hand back")
    expect(page.locator("#viewer-who")).to_contain_text(f"{agent} has control")
    (tmp_path / "back").touch()
    session.answer()
    assert until(lambda: site.forms) == [{"name": NAME, "code": "c0de-ß№7"}]

    # The task itself holds the text, spelt in JSON's escapes.
    logged = [event for event in session.events if event["kind"] != "message"]
    assert "東京" not in json.dumps([logged, api.get("audit")], ensure_ascii=False)
    page.locator("button.step", has_text="Click at 300, 220").click()
    expect(page.locator("#step")).to_contain_text("2 of 4")
    expect(page.locator("#step circle").last).to_have_attribute("cy", "220")
    expect(page.locator("#step img")).to_have_js_property("naturalWidth", 1280)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#step")).to_contain_text(f"Type {len(NAME)} characters")
    page.keyboard.press("Escape")
    go_to(page, "Computers")
    expect(page.locator(".thumbnail img")).to_have_js_property("naturalWidth", 480)
