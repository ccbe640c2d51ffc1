"""From pasted JSON to a call in a transcript, and a sign-in with OAuth."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.actions import press
from tests.fakes.mcp_server import McpServer, Provider
from tests.product import Server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("mcp"), AGENTCONSOLE_ALLOWED_NETWORKS="127.0.0.1")
    try:
        yield server.start()
    finally:
        server.close()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="module")
def owner_api(shared_server):
    return shared_server.client()


@pytest.fixture(scope="module")
def owner_cookie(shared_server, owner_api):
    return shared_server.sign_in()


@pytest.fixture
def fake():
    yield (server := McpServer())
    server.close()


def test_a_pasted_server_is_enabled_for_an_agent_which_then_asks_once(visit, owner_api, fake):
    page, agent = visit("import-mcp-servers"), owner_api.agent()
    wiki = {"url": fake.url, "headers": {"Authorization": "Bearer ${TOKEN}"}}
    page.get_by_label("Configuration").fill(f'"wiki": {json.dumps(wiki)}, // The team\'s')
    press(page, "Import")
    page.get_by_label("${TOKEN}").fill("typed-in-later")
    press(page, "Import")
    expect(page.get_by_role("row", name="wiki")).to_contain_text("Ready")
    assert fake.requests[0][2]["Authorization"] == "Bearer typed-in-later"

    page = visit(f"agents/{agent}/tools")
    press(page, "Enable wiki")
    press(page, "Deny all read-only tools")
    press(page, "Save")
    expect(page.get_by_text("0 allowed, 1 asking, 1 denied")).to_be_visible()

    page = visit(owner_api.start(agent, '!tool wiki_change {"page": "Home"}').route)
    press(page, "Always allow for this agent")
    page.locator(".tool.mcp.completed summary").click()
    expect(page.locator(".tool.mcp")).to_contain_text("Did change.")
    [enabled] = owner_api.get(f"agents/{agent}/mcp-servers")["items"]
    assert enabled["tools"] == {"change": "allow", "look": "deny"}

    page = visit("mcp-servers/wiki")
    press(page, "Choose agents")
    press(page, f"Disable for {agent}")
    page.locator("#confirm-yes").click()
    expect(page.get_by_role("button", name=f"Enable for {agent}")).to_be_visible()
    assert owner_api.get(f"agents/{agent}/mcp-servers")["items"] == []


def test_a_server_is_added_by_hand_and_connected_with_oauth(visit, fake):
    fake.provider, page = Provider(fake), visit("new-mcp-server")
    page.get_by_label("Name", exact=True).fill("tracker")
    page.get_by_label("Address", exact=True).fill(fake.url)
    page.get_by_label("Sign in with OAuth").check()
    press(page, "Add server")
    press(page, "Connect")
    expect(page.get_by_text("Connected by owner@example.com")).to_be_visible()
    expect(page.locator(".mcp-tools li")).to_have_count(2)
    press(page, "Test")
    expect(page.get_by_text("It works, and lists 2 tools.")).to_be_visible()
