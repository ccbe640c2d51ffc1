import json
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.actions import press
from tests.browser.launching import QUIET
from tests.fakes.mcp_server import McpServer
from tests.fakes.transcriber import Transcriber
from tests.product import Server
from tests.programs import program
from tests.triggers.quick import CUSTOMERS, answer_with

MICROPHONE = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture(scope="module")
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET + MICROPHONE)


@pytest.fixture
def server(tmp_path):
    with closing(Server(tmp_path, AGENTCONSOLE_ALLOWED_NETWORKS="127.0.0.1")) as server:
        yield server.start()


@pytest.fixture
def fakes():
    with closing(McpServer()) as crm, Transcriber() as ears:
        answer_with(crm, json.dumps(CUSTOMERS))
        yield crm, ears


def test_a_form_is_built_and_filled_in_and_loses_nothing_to_a_failure(new_browser, server, fakes):
    api, (crm, ears) = server.client(), fakes
    api.agent(name="sales")
    api.post("mcp-servers", name="crm", url=crm.url)
    api.post("mcp-servers/crm/test")
    api.call("PUT", "agents/sales/mcp-servers/crm", tools={})
    api.call("PATCH", "transcription", **ears.settings())
    api.post("quick-actions", agent="sales", label="Sum up", prompt="!say In short.")
    context, (name, value) = new_browser(), server.sign_in().split("=")
    context.add_cookies([{"name": name, "value": value, "url": server.url}])
    page = context.new_page()

    page.goto(f"{server.url}/o/default/agents/sales/new-quick-action")
    expect(page.locator("#connection")).to_have_text("Live")
    page.get_by_label("Label").fill("Take an order")
    page.get_by_label("Prompt").fill("Order for {{ record }}: {{ audio }}")
    for count, kind in enumerate(["Choice from a tool", "Audio", "File"], 1):
        press(page, kind)
        expect(page.locator(".action-field")).to_have_count(count)
    page.get_by_label("Tool", exact=True).select_option("crm/look")
    expect(page.locator("[name=field0-shown_tool]")).to_have_value("crm/look")
    press(page, "Test")
    expect(page.locator(".action-field .note.good")).to_contain_text("It lists 2")
    press(page, "Save")
    expect(page.locator("#agent-actions")).to_contain_text("Take an order")

    page.get_by_role("navigation", name="Agent").get_by_role("link", name="Overview").click()
    page.get_by_role("button", name="Take an order…").press("Enter")
    form = page.get_by_role("dialog", name="Take an order")
    form.get_by_role("searchbox").fill("bakery")
    expect(form.get_by_role("radio")).to_have_count(1)
    page.keyboard.press("Enter")
    sheet = {"name": "list.csv", "mimeType": "text/csv", "buffer": b"a;b"}
    form.get_by_label("File", exact=True).set_input_files(sheet)
    ears.scripted = [429]
    press(page, "Record")
    expect(form.get_by_role("status")).to_have_text("Recording")
    form.get_by_role("button", name="Stop").click()
    expect(form).to_contain_text("is limiting requests")
    press(page, "Try again")
    transcript = form.get_by_label("Audio", exact=True)
    expect(transcript).to_have_value(ears.words)
    assert ears.requests[0]["file"] == ears.requests[1]["file"]
    transcript.fill("Order two boxes.")
    page.keyboard.press("Escape")
    press(page, "Take an order…")
    form.get_by_role("searchbox").fill("")
    expect(form.get_by_role("radio")).to_have_count(2)
    answer_with(crm, json.dumps(CUSTOMERS[:1]))
    press(page, "Send to sales")
    expect(form).to_contain_text("does not list 12 now")
    expect(form.get_by_role("radio")).to_have_count(1)
    form.get_by_label("Café Nord").check()
    press(page, "Send to sales")
    message = page.locator("#transcript .message")
    expect(message).to_contain_text("Order for Café Nord (7): Order two boxes.")
    expect(message.get_by_role("link")).to_contain_text("list.csv")

    page.get_by_label("Message").fill("A draft")
    page.get_by_role("button", name="Sum up").dblclick(delay=100)
    expect(page.locator("#transcript .text").last).to_have_text("In short.")
    page.get_by_label("Message").press("Enter")
    expect(message.last).to_contain_text("A draft")
    expect(message).to_have_count(3)
