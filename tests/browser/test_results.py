import json
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.actions import press
from tests.fakes.receiver import Receiver
from tests.product import Server, until
from tests.triggers.orders import SCHEMA, order

VALIDATOR = """awk '/Nobody/ { print "No such customer."; exit 1 }' $AGENTCONSOLE_RESULT"""
TASK = '!sh cat $ANSWER > r.json\n!tool submit {"path": "r.json", "input_faults": [%s]}'
FAULT = '{"where": "line 3", "problem": "The price is smudged."}'


@pytest.fixture
def office(tmp_path):
    server = Server(tmp_path, AGENTCONSOLE_ALLOWED_NETWORKS="127.0.0.1")
    with closing(server), closing(Receiver()) as receiver:
        yield server.start(), receiver
    assert "Traceback" not in server.log.read_text()


def ask_both(server, receiver, first, second):
    api = server.client()
    for name, model, answer in (("clerk", "small", first), ("auditor", "large", second)):
        (file := server.folder / f"{name}.json").write_text(json.dumps(answer))
        api.agent(name=name, model=model, variables={"ANSWER": str(file)})
        api.call("PATCH", f"agents/{name}/access", callers={"any": True}, callees={"any": True})
    settings = {"validator": VALIDATOR, "second_agent": "auditor", "outbound_url": receiver.url}
    check = api.post("checks", name="orders", agent="clerk", result_schema=SCHEMA, **settings)
    receiver.secret = check["secret"]
    upload = {"file": ("orders.csv", "sku;price\r\nCafé;1\r\n".encode("utf-16"))}
    file_id = api.http.post("files", files=upload).json()["id"]
    session = api.start("clerk", TASK % FAULT, check="orders", files=[file_id])
    until(lambda: api.get("results?state=waiting")["items"], "the second opinion")
    return session


def test_a_thousand_rows_are_corrected_in_the_form_and_go_on(office, new_browser):
    server, receiver = office
    first, second, expected = (order(2**60 + 1, *range(999)) for _ in range(3))
    second["rows"][900]["price"] = expected["rows"][900]["price"] = 0.5
    second["rows"].append({"sku": "B-1", "price": 7})
    session = ask_both(server, receiver, first, second)
    page = new_browser().new_page()
    name, value = server.sign_in().split("=")
    page.context.add_cookies([{"name": name, "value": value, "url": server.url}])
    page.goto(f"{server.url}/o/default/sessions/{session.id}")
    expect(page.locator("#result-count")).to_have_text("1")
    page.get_by_role("link", name="Open the result").click()
    expect(page.locator("#opinion")).to_contain_text("auditor disagrees in 2 places")
    expect(page.locator("#input-faults")).to_contain_text("The price is smudged.")
    expect(page.get_by_label("orders.csv")).to_contain_text("Café;1")
    expect(page.locator("result-sheet tbody tr")).to_have_count(50)

    page.get_by_label("Unit, row 2", exact=True).select_option("piece")
    page.get_by_label("Price, row 3", exact=True).fill("-1")
    page.get_by_label("Only the 2 rows in dispute").check()
    press(page, "auditor: 0.5")
    expect(page.get_by_label("Price, row 901")).to_have_value("0.5")
    press(page, "Add the row B-1")
    press(page, "Confirm with 4 changes")
    expect(page.locator("#refusal")).to_contain_text("rows[row 3].price")

    page.get_by_label("Only the 2 rows in dispute").uncheck()
    page.get_by_label("Price, row 3", exact=True).fill("1")
    page.get_by_label("Customer").fill("Nobody")
    press(page, "Confirm with 4 changes")
    expect(page.locator("#problem")).to_contain_text("No such customer.")
    page.get_by_label("Customer").fill("Acme")
    press(page, "Confirm with 3 changes")
    expect(page.locator("#sending")).to_contain_text("Delivered")
    expect(page.locator("#result-count")).to_be_empty()
    expect(page.locator("result-sheet")).to_contain_text("Original: kg")

    expected["rows"][1]["unit"] = "piece"
    expected["rows"].append({"sku": "B-1", "price": 7})
    [(_, event)] = receiver.requests
    assert json.dumps(event["data"]["value"]) == json.dumps(expected)
