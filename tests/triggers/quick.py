"""What the tests of quick actions share."""

import json

from agents.mcp import catalogue, enabling, servers
from tests.fakes.mcp_server import text
from tests.mcp_servers.conftest import settle
from triggers.actions import actions

CUSTOMERS = [{"id": 7, "name": "Café Nord"}, {"id": 12, "name": "@second Bakery"}]
CUSTOMER = {"name": "customer", "kind": "record", "server": "crm", "tool": "look"}


def add_action(team, *fields, **values):
    defaults = {"agent": "helper", "name": "ask", "label": "Ask", "prompt": "Help me."}
    return actions.create(team.editor, defaults | {"fields": list(fields)} | values)


def answer_with(fake, answer):
    """From now on, every tool of that fake MCP server gives this text or result."""
    fake.listing = text(answer) if isinstance(answer, str) else answer
    usual = type(fake).result
    fake.result = lambda method, params: (
        fake.listing if method == "tools/call" else usual(fake, method, params)
    )


def give_crm(team, fake):
    answer_with(fake, json.dumps({"customers": CUSTOMERS}))
    server = servers.create_server(team.admin, {"name": "crm", "url": fake.url})
    catalogue.test(team.admin, server)
    settle()
    enabling.enable(team.admin, team.agent, server, {})
    return server
