"""How sessions reach the server's tools. The real runtimes are in test_real_runtimes.py."""

import json
import sys
from subprocess import PIPE, Popen

import pytest

from daemon import bridge, wire
from daemon.masking import MASK
from tests.daemon.harness import AGENT as FAKE
from tests.daemon.harness import eventually, is_running, script, spec
from tests.fakes.gateway import GATEWAY_TOKEN, Gateway

AGENT = spec(gateway_token=GATEWAY_TOKEN)
CALL = '!tool call_agent {"agent": "reviewer", "text": "olleh"}'
ANSWER = "call_agent: reviewer heard hello"


@pytest.mark.parametrize("flags", [(), ("--no-http",)])
def test_new_and_loaded_sessions_reach_it_past_the_owners_proxy(server, unstarted, gateway, flags):
    unstarted.env |= {"HTTP_PROXY": "http://127.0.0.1:9", "no_proxy": "intranet.example"}
    unstarted.declare(*flags)
    unstarted.start()
    turn = server.run(AGENT, CALL)
    assert (turn.answer, turn.tools[0].title) == (ANSWER, "Call agent (agentconsole)")
    unstarted.restart()
    refusal = server.run(AGENT, '!tool call_agent {"agent": "nobody", "text": ""}').answer
    assert refusal.startswith("call_agent refused:") and "no such agent" in refusal
    assert set(gateway.tokens) == {f"Bearer {GATEWAY_TOKEN}"}
    assert server.run(AGENT, "!env NO_PROXY").answer == "intranet.example,127.0.0.1"


def test_a_runtime_is_restarted_for_a_new_token_or_address(server, gateway, daemon):
    assert server.run(AGENT, CALL).answer == ANSWER
    renewed = spec(gateway_token="another-gateway-token")
    assert server.run(renewed, CALL).answer == ANSWER
    assert gateway.tokens[-1] == "Bearer another-gateway-token"
    with Gateway(server) as moved:
        daemon.enrol(moved.url)
        server.hang_up()
        assert server.run(renewed, CALL).answer == ANSWER
        assert moved.calls == ["olleh"]


def test_no_runtime_starts_while_the_server_is_away(server, gateway, daemon, tmp_path):
    first = server.begin(AGENT, f"!state\n!wait {tmp_path}/go").wait_for_text("}")
    second = server.begin(AGENT.model_copy(update={"variables": {"CHANGED": "1"}}), CALL)
    second.wait_for(wire.Accepted)
    gateway.is_gone = True  # Or a dial that had read the old address could still get through.
    server.stop()
    (tmp_path / "go").touch()
    eventually(lambda: not is_running(json.loads(first.text)["pid"]))
    with Gateway(server) as moved:
        daemon.enrol(moved.url)
        server.start()
        assert (second.answer, moved.calls) == (ANSWER, ["olleh"])


def test_an_untrusted_gemini_is_said_to_lack_the_tools(server, daemon):
    daemon.declare(more=f"[gemini]\ncommand = {json.dumps(FAKE)}")
    agent = spec(runtime="gemini", mode="ask", gateway_token=GATEWAY_TOKEN)
    assert "lacks the console's tools" in server.run(agent, "hello").notices
    trusted = agent.model_copy(update={"id": "s2", "trust_settings": True})
    assert server.run(trusted, "hello").notices == ""


def test_a_script_gets_its_address_and_its_token_is_masked(server, gateway, daemon):
    command = "echo $AGENTCONSOLE_GATEWAY_URL $AGENTCONSOLE_GATEWAY_TOKEN"
    turn = server.run(script(command, gateway_token=GATEWAY_TOKEN))
    assert turn.answer == f"{gateway.url}/mcp {MASK}\n"
    assert server.run(script(command, "s2")).answer == "\n"


def test_only_a_call_that_is_certainly_the_gateways_is_allowed_unasked(server, gateway, daemon):
    def ask(**call):
        return server.begin(AGENT, "!ask " + json.dumps({"toolCall": call}))

    name = "mcp__agentconsole__call_agent"
    assert ask(name=name).answer == "allow_once"
    for look_alike in (
        {"title": name},
        {"title": name, "kind": "execute", "rawInput": {"command": name}},
        {"name": name, "kind": "execute", "rawInput": {"command": "rm -r ."}},
        {"name": "mcp__agentconsole__other__call_agent"},
    ):
        turn = ask(**look_alike)
        assert "(agentconsole)" not in turn.question().operation.title
        assert turn.decide(False).outcome == "done"


def test_the_bridge_runs_calls_side_by_side_and_answers_when_the_gateway_is_gone(server):
    def call(number):
        params = {"name": "call_agent", "arguments": {"agent": "twin", "text": str(number)}}
        message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        print(json.dumps(message), file=child.stdin, flush=True)

    with Gateway(server) as gateway:
        env = {bridge.URL: gateway.url + wire.GATEWAY_PATH, bridge.TOKEN: GATEWAY_TOKEN}
        child = Popen(
            [sys.executable, "-IS", bridge.__file__], env=env, stdin=PIPE, stdout=PIPE, text=True
        )
        print("not JSON", file=child.stdin)
        call(1)
        call(2)
        answers = [json.loads(child.stdout.readline()) for _ in range(2)]
    assert {a["id"]: a["result"]["content"][0]["text"] for a in answers} == {
        1: "twin heard 1",
        2: "twin heard 2",
    }
    call(3)
    assert "did not answer" in json.loads(child.stdout.readline())["error"]["message"]
    child.communicate()
