"""The overview, the graph of calls and the palette."""

from datetime import timedelta
from unittest.mock import patch

from django.utils import timezone

from agentconsole import call_graph, palette
from agents import permissions
from agents.models import Agent
from daemon import wire
from orgs.models import AuditEntry
from sessions.models import Session
from tests.skills.shelf import add_library
from tests.team import last_turn
from triggers.usage import budgets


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


def test_one_step_allows_a_call_for_whichever_side_one_manages(team):
    one, two = team.add_agent("one"), team.add_agent("two")
    team.let_call(one, team.agent)
    team.grant(own := team.add_agent("own"), edit={"people": [team.member.user.email]})
    before = AuditEntry.objects.latest("pk").pk

    def allow(member, caller, callee):
        pair = {"caller": caller.name, "callee": callee.name}
        status = team.browser(member).post("/o/default/agent-calls", pair).status_code
        return status, permissions.call_refusal(caller, callee)

    assert allow(team.editor, one, one)[0] == 422
    assert allow(team.member, one, two) == (403, "one may not call two")
    assert allow(team.editor, one, two) == allow(team.editor, one, two) == (302, "")
    assert permissions.call_refusal(one, team.agent) == ""
    assert allow(team.member, own, two) == (302, "two takes no calls from own")
    assert allow(team.editor, own, two) == (302, "")
    entries = AuditEntry.objects.filter(pk__gt=before, action="agent.access_changed")
    assert [entry.target for entry in entries.order_by("pk")] == ["one", "two", "own", "two"]


def test_the_list_says_where_an_agent_works_as_far_as_one_may_see(team):
    team.add_room("all", "public", team.member)
    team.add_room("board", "private", team.editor)

    def works_in(member):
        [row] = team.browser(member).get("/o/default/agents").context["rows"]
        return row.works_in

    assert works_in(team.editor) == ["#all", "#board", "Direct"]
    assert works_in(team.member) == works_in(team.admin) == ["#all", "Direct"]
    team.grant(team.agent, places=["private"])
    assert works_in(team.editor) == ["#board"]


def test_the_overview_reads_the_budgets_once(team):
    with patch.object(budgets, "standings_for", wraps=budgets.standings_for) as read:
        team.browser(team.editor).get("/o/default/overview")
    assert read.call_count == 1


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


def test_the_palette_finds_a_skill_by_its_name_alone(team):
    add_library(team)
    found = {words: palette.find(team.owner, words)[0] for words in ("FAILOV", "replica")}
    assert found["FAILOV"].url == "/o/default/skills/runbooks/skills/failover"
    assert found["replica"].kind != "Skill"
    assert "Skill" not in [one.kind for one in palette.find(team.outsider, "failover")]
