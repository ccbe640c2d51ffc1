import json

from playwright.sync_api import expect

from tests.browser.actions import press

SCHEMA = {"type": "object", "properties": {"lines": {"type": "integer"}}, "required": ["lines"]}
SCRIPT = """#!/bin/sh
echo "line 1: it has no date" >> "$AGENTCONSOLE_INPUT_FAULTS"
awk 'END { printf "{\\"lines\\": %d}", NR }'
"""


def test_a_check_is_added_and_used_and_its_script_is_shared_and_forgotten(visit, owner_api, unique):
    page = visit(f"agents/{owner_api.agent()}/checks")
    page.get_by_role("link", name="Add a check").click()
    page.get_by_label("Name").fill(unique)
    page.get_by_label("JSON Schema").fill('{"type": "thing"}')
    page.get_by_label("Keep a script").check()
    page.get_by_label("A person confirms").select_option("never")
    press(page, "Add check")
    expect(page.get_by_role("alert")).to_contain_text("no valid JSON Schema")
    page.get_by_label("JSON Schema").fill(json.dumps(SCHEMA))
    press(page, "Add check")
    expect(page.get_by_role("heading", name=unique)).to_be_visible()

    faults = [{"where": "line 1", "problem": "it has no date"}]
    tries = [{"result": {}}, {"result": {"lines": 2}, "script": SCRIPT, "input_faults": faults}]
    page.get_by_label("Message").fill("\n".join(f"!tool submit {json.dumps(t)}" for t in tries))
    press(page, "Start")
    expect(page.locator(".verdict.rejected")).to_contain_text("'lines' is a required property")
    expect(page.locator(".verdict.passed")).to_contain_text("line 1: it has no date")

    page = visit(f"checks/{unique}/scripts")
    expect(page.locator(".kept-script")).to_contain_text("Serves only its asker")
    press(page, "Use for everyone")
    press(page.locator("#confirm"), "Use for everyone")
    expect(page.locator(".kept-script")).to_contain_text("Serves everyone")
    press(page, "Forget")
    press(page.locator("#confirm"), "Forget")
    expect(page.get_by_text("No script is kept")).to_be_visible()
