"""A choice from a tool's records."""

import json
from contextlib import closing

import pytest

from agents.mcp import enabling
from core.errors import Invalid
from sessions.models import Message
from tests.fakes.mcp_server import McpServer, text
from tests.mcp_servers.conftest import settle
from tests.triggers.quick import CUSTOMER, add_action, answer_with, give_crm
from triggers.actions.models import Action

LIST, RUNS = "quick-actions/ask/records/customer", "quick-actions/ask/runs"


@pytest.fixture
def crm(team):
    with closing(McpServer()) as fake:
        fake.registered = give_crm(team, fake)
        yield fake
        settle()


def test_records_are_searched_and_the_choice_is_verified_afresh(team, crm):
    add_action(team, CUSTOMER | {"arguments": {"active": True}}, prompt="Bill {{ customer }}.")
    api, chosen = team.api(team.member), {"values": {"customer": "12"}}
    assert api.ok("GET", LIST)["count"] == 2
    assert api.ok("GET", f"{LIST}?q=NORD+cafe")["items"] == [{"value": "7", "title": "Café Nord"}]
    assert [call[1:] for call in crm.calls] == [("look", {"active": True})]
    assert api.ok("GET", "quick-actions/ask")["fields"][0]["arguments"] == {}
    first = api.ok("POST", RUNS, chosen, **{"Idempotency-Key": "a"})
    assert Message.objects.get().text == "Bill `@second Bakery` (`12`)."
    answer_with(crm, "[]")
    assert "Customer: look does not list 12 now" in api("POST", RUNS, chosen).json()["detail"]
    assert api.ok("POST", RUNS, chosen, **{"Idempotency-Key": "a"}) == first
    settle()
    assert crm.sessions == set()


@pytest.mark.parametrize(
    ("answer", "keys"),
    [
        ('[{"number": 1, "title": "One"}]', {}),
        ('{"id": 1, "name": "One"}', {}),
        ({"content": [], "structuredContent": {"result": [{"id": 1, "name": "One"}]}}, {}),
        ({"content": text('{"id": 1, "name": "One"}')["content"] * 2}, {}),
        (
            '{"errors": [], "data": {"rows": [{"id": 5, "code": 1, "about": {"en": "One"}}]}}',
            {"list_key": "data.rows", "value_key": "code", "title_key": "about.en"},
        ),
    ],
)
def test_the_usual_shapes_of_an_answer_are_read(team, crm, answer, keys):
    answer_with(crm, answer)
    add_action(team, CUSTOMER | keys)
    assert team.api(team.member).ok("GET", LIST)["items"] == [{"value": "1", "title": "One"}]


def test_a_long_list_of_plain_lines_is_cut_and_can_be_searched_to_its_end(team, crm):
    answer_with(crm, "\n".join(f"shop {number}" for number in range(120)))
    add_action(team, CUSTOMER)
    api = team.api(team.member)
    assert (len((found := api.ok("GET", LIST))["items"]), found["count"]) == (50, 120)
    assert api.ok("GET", f"{LIST}?q=119")["items"] == [{"value": "shop 119", "title": "shop 119"}]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (text("No such table.", isError=True), "look of crm failed: No such table."),
        ('{"a": [], "b": []}', "gave several lists: a, b"),
        ('{"total": 3}', "gave no list"),
        ('[{"code": 3}]', "a record with no “id”. It has code."),
        (json.dumps(list(range(10_001))), "more than 10,000"),
    ],
    ids=range(5),
)
def test_a_failure_of_the_tool_is_named_and_nothing_runs(team, crm, answer, cause):
    answer_with(crm, answer)
    add_action(team, CUSTOMER)
    page = team.browser(team.member).get(f"/o/default/{LIST}")
    refused = team.api(team.member)("POST", RUNS, {"values": {"customer": "3"}})
    assert cause in page.content.decode()
    assert (refused.status_code, Message.objects.count()) == (503, 0)
    assert cause in refused.json()["detail"]


def test_only_a_read_only_tool_that_is_still_allowed_is_called(team, crm):
    enabling.enable(team.admin, team.agent, crm.registered, {"change": "allow"})
    with pytest.raises(Invalid, match="change of crm is not a read-only tool"):
        add_action(team, CUSTOMER | {"tool": "change"})
    add_action(team, CUSTOMER)
    api = team.api(team.member)
    api.ok("GET", LIST)
    enabling.enable(team.admin, team.agent, crm.registered, {"look": "ask"})
    assert api("GET", LIST).status_code == 409
    assert api("POST", RUNS, {"values": {"customer": "7"}}).status_code == 409
    assert len(crm.calls) == 1


def test_the_editor_asks_for_the_tools_own_arguments_and_tests_them(team, crm):
    wanted = {"zip": {"type": "string"}, "limit": {"type": "integer"}}
    crm.registered.tools.update(input_schema={"type": "object", "properties": wanted})
    add_action(team, CUSTOMER)
    browser, url = team.browser(team.editor), "/o/default/quick-actions/ask"
    assert b'name="field0-argument-limit"' in browser.get(url).content
    row = {"kind": "record", "name": "customer", "tool": "crm/look", "shown_tool": "crm/look"}
    row |= {"argument-zip": "10115", "argument-limit": "5"}
    typed = {"label": "Ask", "prompt": "Help.", "count": 1}
    typed |= {f"field0-{name}": value for name, value in row.items()}
    tried = browser.post(url, typed | {"do": "try 0"}).content.decode()
    assert "It lists 2, starting with Café Nord (7)" in tried
    browser.post(url, typed)
    assert Action.objects.get().fields[0]["arguments"] == {"zip": "10115", "limit": 5}
