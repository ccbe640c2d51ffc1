"""The example in examples/orders/, with a real server and daemon and a scripted agent."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest
import yaml

from tests.product import Server, Watched

EXAMPLE = Path(__file__).parents[2] / "examples" / "orders"
SCRIPT = Path(__file__).parents[1] / "fakes" / "order_script.py"


def lines(*rows):
    keys = ("row", "article", "quantity", "unit_price")
    return {"lines": [dict(zip(keys, row, strict=True)) for row in rows]}


def submit(result, **more):
    return f"!tool submit {json.dumps({'result': result} | more)}\n"


@pytest.fixture
def server(tmp_path):
    if not (python := shutil.which("python3", path=os.defpath)):
        pytest.skip("The example's validator needs the system's python3.")
    with closing(Server(tmp_path)) as server:
        (tmp_path / "bin" / "python3").symlink_to(python)
        server.start().add_user("owner@example.com", "--role", "owner")
        text = (EXAMPLE / "orders.yaml").read_text().replace(": claude", ": fake")
        (tmp_path / "orders.yaml").write_text(f"{text}      - {{name: notes}}\n")
        applied = server.run("apply", "orders.yaml")
        assert applied.returncode == 0, applied.stderr
        yield server


def read_order(api, sheet, steps):
    """The scripted agent finds its steps in the notes. Returns the session and its result."""
    upload = api.http.post("files", files={"file": (sheet, (EXAMPLE / sheet).read_bytes())})
    values = {"sheet": upload.json()["id"], "notes": f"Steps:\n{steps}"}
    session = Watched(api, api.post("quick-actions/read-order/runs", values=values)["session"])
    session.said = session.answer()
    [result] = api.get(f"results?session={session.id}")["items"]
    return session, api.get(f"results/{result['id']}")


def verdicts(session):
    return [event["state"] for event in session.events if event["kind"] == "result"]


def runtime_sessions(server):
    """The scripted agent notes each session that it is asked to open."""
    return len(list(server.data.glob("daemon/**/.fake-agent/*")))


def test_a_messy_sheet_is_sent_back_then_confirmed_and_the_next_needs_no_model(server):
    clerk = server.client("clerk@example.com", "member")
    march = lines((4, "PAP-104", 12, 4.5), (5, "CUP-220", 40, 0.35), (8, "ESP-900", 1, 1250))
    careless = lines((4, "PAP-104", 12, 4.5), (8, "ESP-900", 1, 1.25))
    steps = submit(careless) + submit(march, script=SCRIPT.read_text())
    session, result = read_order(clerk, "march.csv", steps)
    assert verdicts(session) == ["rejected", "passed"]
    assert "Row 8: the unit_price 1.25 is not in that column" in session.said
    assert "Row 5 (CUP-220) is missing." in session.said
    assert (result["state"], result["value"], result["input_faults"]) == ("waiting", march, [])
    scripts = server.client().get
    assert scripts("checks/order-lines/scripts")["items"] == []
    confirmed = clerk.post(f"results/{result['id']}/decision", decision="confirm")
    assert (confirmed["state"], confirmed["decided_by"]) == ("confirmed", "clerk@example.com")
    assert [kept["text"] for kept in scripts("checks/order-lines/scripts")["items"]] == [
        SCRIPT.read_text()
    ]

    session, result = read_order(clerk, "april.csv", "!crash")
    assert result["value"] == lines((4, "CUP-220", 100, 0.35), (6, "TEA-031", 6, 7.8))
    assert (result["by_script"], verdicts(session), runtime_sessions(server)) == (
        True,
        ["passed"],
        1,
    )

    session, result = read_order(clerk, "may.csv", "!crash")
    assert (result["by_script"], result["value"]) == (True, lines((4, "PAP-104", 10, 4.5)))
    assert {fault["where"] for fault in result["input_faults"]} == {"Row 5"}
    cookie = {"Cookie": server.sign_in("clerk@example.com")}
    page = httpx.get(f"{server.url}/o/default/{session.route}", headers=cookie, trust_env=False)
    assert "TEA-031 has no clear quantity or price." in page.text

    other = lines((2, "PAP-104", 3, 4.5), (3, "ESP-900", 2, 1250))
    session, result = read_order(clerk, "another-customer.csv", submit(other))
    assert (verdicts(session), runtime_sessions(server)) == (["handed_over", "passed"], 2)
    assert (result["by_script"], result["value"]) == (False, other)


NUMBERED = "Pos,Art,Qty,Price\n1,PAP-104,3,4.50\n"
FIRST = (2, "PAP-104", 3, 4.5)


@pytest.mark.parametrize(
    ("row", "second", "problem", "fault"),
    [
        ("2,TEA-031,6,7.80", [(3, "TEA-031", 6, 7.8)], "", ""),
        ("2,TEA-031,6,7.80", [], "Row 3 (TEA-031) is missing", ""),
        ("2,TEA-031,a few,7.80", [(3, "TEA-031", 2, 7.8)], "the quantity 2 is not in", ""),
        ("2,TEA-031,a few,7.80", [], "", "Row 3: TEA-031 has no clear quantity"),
        ("2,TEA-031,2.5,7.80", [], "", "Row 3: TEA-031 has no clear quantity"),
        ("2,TEA31,6,7.80", [], "", "Row 3: It has a quantity and a price, but no valid article"),
    ],
)
def test_the_validator_tells_a_faulty_row_from_a_faulty_result(
    tmp_path, row, second, problem, fault
):
    [check] = yaml.safe_load((EXAMPLE / "orders.yaml").read_text())["checks"]
    program = "\n".join(check["validator"].splitlines()[1:-1])
    (tmp_path / "sheet").write_text(NUMBERED + row)
    (tmp_path / "result").write_text(json.dumps(lines(FIRST, *second)))
    env = {"AGENTCONSOLE_RESULT": "result", "AGENTCONSOLE_INPUT_FAULTS": "faults"}
    command = [sys.executable, "-c", program, "sheet"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (bool(problem), "") and problem in done.stdout
    faults = (tmp_path / "faults").read_text()
    assert fault in faults and bool(faults) == bool(fault)
