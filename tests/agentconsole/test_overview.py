"""The overview, the graph of calls and the palette."""

from datetime import timedelta

from django.utils import timezone

from agentconsole import call_graph, palette
from agents import permissions
from agents.models import Agent
from daemon import wire
from sessions.models import Session
from tests.team import last_turn


def fail(team, text, layer, member=None):
    turn = last_turn(team.start(text, member=member))
    failure = wire.Failure(layer=layer, message=f"The {layer} gave up", advice="Try again.")
    team.daemon.report(turn, wire.TurnEnded(outcome="failed", failure=failure))
    return turn.session


def test_each_person_gets_what_waits_for_them_and_the_sessions_that_they_read(team):
    fail(team, "Of the editor", "tool", team.editor)
    fail(team, "Broken", "model")
    old = fail(team, "Long ago", "machine")
    Session.objects.filter(pk=old.pk).update(updated_at=timezone.now() - timedelta(days=8))
    mended = fail(team, "Mended", "runtime")
    team.api(team.member).ok("POST", f"sessions/{mended.pk}/messages", {"text": "Again"})
    team.daemon.report(last_turn(mended), wire.Usage(input_tokens=30, output_tokens=10, cost=1.5))
    team.answer(mended)
    approval = team.daemon.ask(last_turn(team.start("Asking")), "make deploy")

    def seen(member):
        found = team.api(member).ok("GET", "overview")
        assert (found["today"]["cost"], found["lately"]["tokens"]) == (1.5, 40)
        return (
            [(one["kind"], one["id"], one["title"]) for one in found["waiting"]],
            [(one["title"], one["state"]) for one in found["live"]],
            [(one["title"], one["layer"], one["message"]) for one in found["failed"]],
        )

    broken = ("Broken", "model", "The model gave up")
    assert seen(team.member) == ([], [("Asking", "waiting")], [broken])
    own = ("Of the editor", "tool", "The tool gave up")
    assert seen(team.editor) == ([("approval", approval.pk, "make deploy")], [], [own])
    assert seen(team.admin) == ([], [], [])


def test_the_page_narrows_failures_to_a_layer_and_names_agents_that_cannot_work(team):
    fail(team, "First job", "model"), fail(team, "Second job", "tool")
    text = team.browser(team.member).get("/o/default/overview?layer=tool").text
    assert ["First job" in text, "Second job" in text, "Model 1" in text] == [False, True, True]
    team.daemon.ask(last_turn(team.start()))
    team.daemon.disconnect()
    pages = [
        team.browser(one).get("/o/default/overview").text for one in (team.editor, team.member)
    ]
    assert ["Machine offline" in page for page in pages] == [True, False]


def test_the_graph_agrees_with_the_gateway(team):
    one, two, hub, desk = (team.add_agent(name) for name in ("one", "two", "hub", "desk"))
    team.let_call(one, two)
    team.grant(two, callees={"agents": ["one", "two", "desk"]}, callers={"agents": ["one", "two"]})
    team.grant(hub, callees={"any": True}, callers={"any": True})
    team.grant(desk, callers={"any": True})
    team.grant(team.agent, callers={"agents": ["one"]})
    found = team.api(team.member).ok("GET", "agent-calls")["items"]
    by_name = {agent.name: agent for agent in Agent.objects.all()}
    for call in found:
        pair = by_name[call["caller"]], by_name[call["callee"]]
        assert call["refusal"] == permissions.call_refusal(*pair)
    allowed = [f"{call['caller']}>{call['callee']}" for call in found if not call["refusal"]]
    assert allowed == ["hub>desk", "one>two", "two>desk", "two>two"]
    assert len(found) == len(allowed) + 2
    around = call_graph.calls(team.member, "desk").items
    assert [(call.caller, call.callee) for call in around] == [("hub", "desk"), ("two", "desk")]


def test_a_graph_that_is_cut_short_says_so(team, monkeypatch):
    for name in ("one", "two", "three"):
        team.grant(team.add_agent(name), callees={"any": True}, callers={"any": True})
    monkeypatch.setattr(call_graph, "MAX_CALLS", 4)
    found = [call_graph.calls(team.member, name) for name in ("", "one")]
    assert [(len(each.items), each.is_complete) for each in found] == [(4, False), (4, True)]


def test_the_palette_puts_a_whole_name_first_and_offers_only_what_one_may_do(team):
    def labels(member, words):
        return [result.label for result in palette.find(member, words)]

    team.add_agent("usage-report"), team.add_agent("new")
    assert labels(team.member, "usage")[:2] == ["Usage", "usage-report"]
    assert labels(team.member, "new")[:2] == ["new", "New session"]
    assert labels(team.member, "server add")[0] == "Add MCP server"
    assert labels(team.member, "viewer@")[0] == "viewer@example.com"
    offered = ["Invite people" in labels(one, "") for one in (team.admin, team.member)]
    assert (offered, "New agent" in labels(team.viewer, "")) == ([True, False], False)
