"""Each of an agent's permissions on its own, and whose agents a machine runs."""

import pytest
from django.contrib.auth.models import Permission

from agents import agents, machines
from agents.models import Agent, Machine
from agents.permissions import PERMISSIONS
from daemon import wire
from orgs import groups, members
from orgs.models import AuditEntry
from sessions import tasks
from tests.team import Reporter, last_turn, state

ASK = {"agent": "helper", "text": "Hi"}
NEW = {"name": "mine", "runtime": "fake", "machine": "laptop"}


def rights(team, member):
    api = team.api(member)
    for row in (team.agent, team.machine):
        type(row).objects.update(max_turns=100)
    session = team.start(member=team.owner)
    approval = team.daemon.ask(last_turn(session))
    statuses = {
        "see": api("GET", "agents/helper"),
        "use": api("POST", "sessions", ASK),
        "change": api("PATCH", "agents/helper", {"description": "a"}),
        "approve": api("POST", f"approvals/{approval.pk}/decision", {"decision": "deny"}),
    }
    return {right for right, response in statuses.items() if response.status_code < 300}


@pytest.mark.parametrize("through", ["name", "group"])
@pytest.mark.parametrize(
    ("part", "expected"),
    [("see", {"see"}), ("use", {"see", "use"}), ("edit", {"see", "change", "approve"})],
)
def test_each_permission_is_given_on_its_own(team, part, expected, through):
    only_owner = {"people": ["owner@example.com"]}
    team.grant(team.agent, see={}, use=only_owner, edit=only_owner)
    assert rights(team, team.member) == set()
    groups.add(team.org, "sre").holder.user_set.add(team.member.user, team.viewer.user)
    named = {"people": ["owner@example.com", "member@example.com"]}
    team.grant(
        team.agent, **{part: named if through == "name" else only_owner | {"groups": ["sre"]}}
    )
    assert rights(team, team.member) == expected
    assert rights(team, team.viewer) == ({"see"} if through == "group" else set())
    assert team.member.user.has_perm(PERMISSIONS[part], team.agent)
    told = team.api(team.owner).ok("GET", "agents/helper/access")["effective"]
    [why] = [row[part] for row in told if row["email"] == "member@example.com"]
    assert why == ("By name" if through == "name" else "In sre")


def test_an_admin_changes_any_agent_but_neither_uses_nor_approves_without_a_grant(team):
    team.grant(team.agent, see={}, use={"people": ["owner@example.com"]})
    team.admin.user.user_permissions.set(
        Permission.objects.all()
    )  # Global grants count for nothing.
    assert rights(team, team.admin) == {"see", "change"}


def test_a_hidden_agent_is_named_on_no_page(team):
    hidden = team.add_agent("skunkworks")
    team.grant(hidden, see={}, use={})
    team.let_call(team.agent, hidden)
    browser = team.browser(team.member)
    paths = "agents new-session new-room machines/build machines/build/access palette?q=skunk"
    for path in [*paths.split(), "agents/helper/access", "agent-calls", "overview"]:
        assert "skunkworks" not in browser.get(f"/o/default/{path}").text, path
    agents.update_agent(team.owner, team.agent, {"editors": ["member@example.com"]})
    changed = team.api(team.member).ok("PATCH", "agents/helper/access", {"callees": {}})
    assert (changed["callees"]["agents"], list(team.agent.callees.all())) == ([], [hidden])


def test_losing_the_right_to_use_an_agent_keeps_the_transcript_but_ends_the_talk(team):
    session, api = team.start(), team.api(team.member)
    team.answer(session, "", "failed")
    team.grant(team.agent, use={})
    for route, body in (("messages", {"text": "More"}), ("continue", None), ("terminal", None)):
        refused = api("POST", f"sessions/{session.pk}/{route}", body)
        assert (refused.status_code, "may not use it" in refused.text) == (403, True)
    assert api.ok("GET", f"sessions/{session.pk}")["state"] == "failed"


def test_an_agent_works_only_in_the_places_that_it_is_allowed_in(team):
    room = team.add_room("ops", "public", team.member)
    team.add_room("other", "public", team.member)
    api = team.api(team.member)
    team.api(team.editor).ok("PATCH", "agents/helper/access", {"places": [], "rooms": [room.name]})
    statuses = [
        api("POST", "sessions", ASK | {"room": n}).status_code for n in (None, "other", "ops")
    ]
    assert statuses == [403, 403, 201]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"edit": {}}, 422, "edit: Keep at least one editor"),
        ({"use": {"groups": ["nobody"]}}, 422, "use: There is no group nobody"),
        ({"use": {"people": ["outsider@example.com"]}}, 422, "not a member here"),
        ({"callers": {"agents": ["nobody"]}}, 422, "callers: There is no agent nobody"),
        ({"rooms": ["nowhere"]}, 422, "rooms: There is no room nowhere"),
        ({"repositories": {"none": "read"}}, 422, "There is no repository none"),
        ({"repositories": {"api": "read"}}, 403, "whoever added api"),
    ],
)
def test_a_bad_change_of_access_changes_nothing(team, change, status, cause):
    team.api(team.owner).ok("POST", "repositories", {"url": "https://example.com/api"})
    api = team.api(team.editor)
    before = api.ok("GET", "agents/helper/access")
    response = api("PATCH", "agents/helper/access", {"see": {}, "places": []} | change)
    assert (response.status_code, cause in response.text) == (status, True)
    assert api.ok("GET", "agents/helper/access") == before


def test_the_form_changes_access_and_the_log_says_what_changed(team):
    team.add_agent("other")
    form = {"see": ["everyone"], "use": ["member@example.com"], "edit": ["editor@example.com"]}
    form |= {"places": ["direct", "private", "public"], "callees": ["other"], "callers": ["*"]}
    browser = team.browser(team.editor)
    assert browser.post("/o/default/agents/helper/access/edit", form).status_code == 302
    assert AuditEntry.objects.latest("pk").changes == {
        "use": {"from": ["everyone"], "to": ["member@example.com"]},
        "callees": {"from": [], "to": ["other"]},
        "any_callers": {"from": False, "to": True},
    }
    assert (
        "No: other takes no calls from helper"
        in browser.get("/o/default/agents/helper/access").text
    )


@pytest.fixture
def laptop(team):
    return Reporter(*machines.create_machine(team.member, {"name": "laptop"})).connect()


def test_an_agent_runs_on_a_laptop_only_while_its_owner_allows_it(team, laptop):
    admin, hers = team.api(team.admin), team.api(team.member)
    allowed = {"people": ["admin@example.com"]}
    assert admin("POST", "agents", NEW).status_code == 403
    assert admin("PATCH", "agents/helper", {"machine": "laptop"}).status_code == 403
    assert admin("PUT", "machines/laptop/access", allowed).status_code == 403
    hers.ok("PUT", "machines/laptop/access", allowed)
    admin.ok("POST", "agents", NEW)
    agent = Agent.objects.get(name="mine")
    running = team.start(agent=agent)

    hers.ok("PUT", "machines/laptop/access", {})
    tasks.sweep()
    assert [order.turn for order in laptop.owed(wire.CancelTurn)] == [last_turn(running).pk]
    waiting = team.start(agent=agent)
    assert "does not allow mine" in hers.ok("GET", f"sessions/{waiting.pk}")["waiting_because"]
    assert admin("PUT", "machines/laptop/agents/mine", {"allowed": True}).status_code == 403
    hers.ok("PUT", "machines/laptop/agents/mine", {"allowed": True})
    laptop.owed(wire.RunTurn)
    assert state(waiting) == "running"


def test_an_agent_runs_on_local_only_if_an_admin_allows_it(team):
    machines.enrol_local(team.org, "")
    member, new = team.api(team.member), NEW | {"machine": "local"}
    assert "Ask an admin" in member("POST", "agents", new).json()["detail"]
    team.api(team.admin).ok("PUT", "machines/local/access", {"groups": ["everyone"]})
    member.ok("POST", "agents", new | {"repository": "https://example.com/api"})
    # The daemon would read that folder from outside the sandbox.
    for route, change in (("agents/mine", "repository"), ("repositories/api", "url")):
        assert "hand out a folder" in member("PATCH", route, {change: "/srv/data"}).text


def test_a_laptop_is_disconnected_when_its_owner_leaves_unless_they_handed_it_over(team, laptop):
    shared, token = machines.create_machine(team.member, {"name": "shared"})
    team.api(team.member).ok("DELETE", "machines/shared/owner")
    members.remove_member(team.owner, team.member)
    assert machines.machine_for_token(laptop.token) is None
    assert machines.machine_for_token(token) == shared
    assert Machine.objects.get(name="laptop").is_owned_by(team.admin)
