"""The tools for Linear's issues, and how far a session reaches with them."""

import pytest

from approvals import requests
from approvals.models import Approval
from orgs.models import AuditEntry
from platforms import connections
from platforms.linear.tickets.reach import OUT_OF_REACH
from platforms.models import Chat
from sessions.models import Place
from tests.chats import only

pytestmark = only("linear")
TOOLS = {"find_tickets", "read_ticket", "update_ticket", "link_ticket", "close_ticket"}
TOOLS |= {"open_ticket"}


class Desk:
    """A session on an issue of a team of that kind."""

    def __init__(self, chats, kind="private"):
        self.chats, self.fake = chats, chats.fake
        self.chat = chats.add_chat("ops", kind)
        question, self.session = chats.ask(self.chat, chats.member)
        self.issue = self.fake.world.issues[question]

    def use(self, tool, session=None, **arguments):
        """Whether it failed, and what the agent is told."""
        session = session or self.session
        refused, text = self.chats.team.gateway(session).call(tool, **arguments)
        self.chats.settle()
        return (True, text) if refused else self.outcome(session)

    def outcome(self, session=None):
        call = (session or self.session).calls.latest("created_at")
        return call.failed, call.result

    def elsewhere(self, kind, **more):
        chat = self.chats.add_chat("other", kind, **more)
        return self.fake.open_issue(chat, self.chats.editor, "Layoffs")

    def decide(self, decision):
        approval = Approval.objects.get(state="pending")
        requests.decide(self.chats.team.editor, approval.pk, decision)
        self.chats.settle()
        return approval


@pytest.fixture
def desk(chats):
    return Desk(chats)


def offered(team, session):
    return {t["name"] for t in team.gateway(session).rpc("tools/list").json()["result"]["tools"]}


def test_an_agent_updates_links_reads_and_closes_its_own_issue(desk):
    world, issue = desk.fake.world, desk.issue
    for name, owner in (("bug", None), ("storage", issue["team"])):
        world.add(world.labels, name=name, team=owner)
    other = desk.fake.open_issue(desk.chat, desk.chats.editor, "Buy disks")
    change = {"title": "Disk", "state": "in review", "priority": "high", "comment": "Ask @editor"}
    assert desk.use("update_ticket", add_labels=["Bug", "storage"], **change) == (
        0,
        "Updated OPS-1.",
    )
    desk.use("update_ticket", remove_labels=["bug"])
    desk.use("link_ticket", url="https://example.com/pull/7", title="The fix")
    desk.use("link_ticket", other=other["identifier"], relation="blocked_by")
    text = desk.use("read_ticket")[1]
    facts = ["OPS-1: Disk", "state: In Review", "priority: High", "labels: storage"]
    facts += ["link: The fix https://example.com/pull/7", "blocked by: OPS-2 Buy disks"]
    assert [fact for fact in facts if fact not in text.split("\n")] == []
    assert "Agents wrote:\n> Ask @\u200beditor" in text
    assert desk.use("close_ticket") == (False, "Closed OPS-1 as Done.")
    desk.use("close_ticket", ticket="ops-2", outcome="canceled")
    assert (issue["state"]["type"], other["state"]["type"]) == ("completed", "canceled")
    entries = AuditEntry.objects.filter(action__startswith="ticket.").order_by("pk")
    assert [e.action[7:] for e in entries] == ["updated"] * 2 + ["linked"] * 2 + ["closed"] * 2
    assert "Disk" not in repr(list(entries.values()))


def test_bad_input_names_its_cause_and_changes_nothing(desk):
    for tool, arguments, cause in (
        ("update_ticket", {}, "something to change"),
        ("update_ticket", {"title": "New", "state": "Shipped"}, "It has: Backlog, Todo"),
        ("update_ticket", {"title": "New", "add_labels": ["a"]}, "no label a"),
        ("link_ticket", {}, "either a url"),
        ("link_ticket", {"url": "javascript:alert(1)"}, "url"),
        ("close_ticket", {"ticket": '") { id }'}, "ticket"),
        ("close_ticket", {"ticket": "OPS-99"}, OUT_OF_REACH),
    ):
        failed, text = desk.use(tool, **arguments)
        assert failed
        assert cause in text
    assert desk.issue["title"] == "hello"
    assert not AuditEntry.objects.filter(action__startswith="ticket.").exists()


@pytest.mark.parametrize(
    ("own", "other", "agents"),
    [
        ("private", "private", ["helper"]),
        ("public", "private", ["helper"]),
        ("external", "public", ["helper"]),
        ("private", "public", []),
    ],
)
def test_an_issue_out_of_reach_is_like_one_that_does_not_exist(chats, own, other, agents):
    desk = Desk(chats, own)
    hidden = desk.issue["parent"] = desk.elsewhere(other, agents=agents)
    for tool in ("read_ticket", "close_ticket"):
        assert desk.use(tool, ticket=hidden["identifier"]) == (True, OUT_OF_REACH)
    assert desk.use("link_ticket", other=hidden["identifier"]) == (True, OUT_OF_REACH)
    failed, text = desk.use("read_ticket")
    assert (failed, "Layoffs" in text, hidden["state"]["name"]) == (False, False, "Todo")


def test_a_team_that_has_turned_private_unseen_is_out_of_reach(desk):
    other = desk.elsewhere("public")
    assert "Layoffs" in desk.use("read_ticket", ticket="OTHER-2")[1]
    other["team"]["visibility"] = "private"
    Chat.objects.update(described_at="2020-01-01T00:00Z")
    assert desk.use("read_ticket", ticket="OTHER-2") == (True, OUT_OF_REACH)


@pytest.mark.parametrize("decision", ["allow_once", "deny"])
def test_writing_to_more_readers_needs_an_editor(desk, decision):
    other = desk.elsewhere("public")
    desk.use("update_ticket", ticket="OTHER-2", title="From the private team")
    assert other["title"] == "Layoffs"
    approval = desk.decide(decision)
    assert "title: From the private team" in approval.operation["input"]
    assert (other["title"] == "Layoffs") == desk.outcome()[0] == (decision == "deny")


def test_a_hold_is_not_gone_round(desk):
    Place.objects.update(hold=Place.Hold.ALL)
    desk.use("update_ticket", comment="Unconfirmed")
    assert not any(c["body"] == "Unconfirmed" for c in desk.fake.world.comments.values())
    desk.decide("allow_once")
    assert desk.outcome() == (False, "Updated OPS-1.")


def test_the_tools_are_offered_only_where_a_team_is_in_reach(desk, team):
    direct = team.start()
    assert (offered(team, desk.session) >= TOOLS, offered(team, direct) & TOOLS) == (True, set())
    assert desk.use("read_ticket", direct, ticket="OPS-1")[0]
    desk.elsewhere("public")
    assert offered(team, direct) >= TOOLS
    assert "Layoffs" in desk.use("read_ticket", direct, ticket="OTHER-2")[1]
    assert "Name one" in desk.use("read_ticket", direct)[1]
    assert desk.use("read_ticket", direct, ticket="OPS-1") == (True, OUT_OF_REACH)


def test_the_agent_hears_how_it_really_went(desk, team):
    desk.fake.fail_post("lost")
    assert desk.use("update_ticket", comment="Once") == (False, "Updated OPS-1.")
    assert [comment["body"] for comment in desk.fake.world.comments.values()].count("Once") == 1
    desk.fake.is_down = True
    assert "may or may not" in desk.use("close_ticket")[1]
    desk.fake.is_down = False
    connections.update_connection(team.admin, desk.chats.connection, {"paused": True})
    assert desk.use("close_ticket") == (True, "The connection to Linear is paused.")


def test_an_update_spoils_neither_a_title_nor_what_a_description_had(desk):
    old = desk.issue["description"] = "![Graph](https://uploads.linear.app/a.png)\nAsk @editor."
    desk.use("update_ticket", title="Bump @types/node", description=f"{old}\nOr @member.")
    assert desk.issue["title"] == "Bump @types/node"
    assert desk.issue["description"] == f"{old}\nOr @\u200bmember."


def test_a_search_finds_only_the_issues_within_reach(desk, monkeypatch):
    own = desk.fake.open_issue(desk.chat, desk.chats.member, "Retry limits", "Of the mail QUEUE.")
    desk.fake.open_issue(desk.chat, desk.chats.member, "Retry uploads")
    desk.elsewhere("private")
    name = own["identifier"]
    assert desk.use("find_tickets", query=" queue retry") == (False, f"{name} (Todo): Retry limits")
    assert "No issue within your reach" in desk.use("find_tickets", query="layoffs")[1]
    assert desk.use("find_tickets", query=" ")[0]

    monkeypatch.setattr("platforms.linear.tickets.issues.MAX_FOUND", 1)
    _, text = desk.use("find_tickets", query="retry")
    assert text.endswith("Retry uploads\n(There are more: add a word.)")


def test_a_ticket_is_opened_once_in_the_conversations_team(desk):
    desk.elsewhere("private")
    desk.fake.fail_post("lost")
    failed, text = desk.use("open_ticket", title="Buy disks", description="Ask @editor")
    [made] = [issue for issue in desk.fake.world.issues.values() if issue["title"] == "Buy disks"]
    assert (failed, text) == (False, f"Opened OPS-3: {made['url']}")
    assert made["description"] == "Ask @\u200beditor"
    assert AuditEntry.objects.get(action="ticket.opened").target == "OPS-3"
    assert "Give it a title" in desk.use("open_ticket", title=" ")[1]
    hidden, absent = (desk.use("open_ticket", title="A", team=name) for name in ("other", "none"))
    assert hidden == absent and hidden[0] and "other" not in hidden[1]


@pytest.mark.parametrize("decision", ["allow_once", "deny"])
def test_a_ticket_for_more_readers_is_opened_only_through_an_editor(desk, decision):
    desk.elsewhere("public")
    desk.use("open_ticket", title="Our plans", team="Other")
    assert len(desk.fake.world.issues) == 2
    assert "title: Our plans" in desk.decide(decision).operation["input"]
    assert (len(desk.fake.world.issues) == 2) == desk.outcome()[0] == (decision == "deny")
