"""An agent's versions, and rolling back."""

from django.core.management.sql import emit_post_migrate_signal

from agentconsole.config import history
from agentconsole.config.models import AgentVersion
from agents import agents, machines, repositories
from approvals import rules
from orgs import members
from platforms.rooms import rooms
from tests.agentconsole.configs import apply, export_all
from tests.team import last_turn

VERSIONS = "agents/helper/versions"


def newest(team):
    return team.agent.versions.latest("number")


def roll_back(team, member, number):
    return team.api(member)("POST", f"{VERSIONS}/{number}/roll-back")


def test_every_route_makes_one_version_that_says_who_it_was(team):
    api, first = team.api(team.editor), newest(team).number
    api.ok("PATCH", "agents/helper", {"instructions": "One.", "secrets": {"KEY": "a-dummy-value"}})
    team.browser(team.admin).post(
        "/o/default/agents/helper/rules", {"effect": "deny", "subject": "edit", "pattern": "*"}
    )
    apply(team.owner, "agents: [{name: helper, model: big, budgets: {daily_turns: 9}}]")
    card = team.daemon.ask(last_turn(team.start()), "make test")
    api.ok("POST", f"approvals/{card.pk}/decision", {"decision": "allow_always"})
    room = team.add_room("ops", "public", team.member, agents=())
    values = {"name": "a", "agent": "helper", "cron": "@daily", "prompt": "a", "place": room.name}
    api.ok("POST", "schedules", values)
    api.ok("PATCH", "agents/helper", {"instructions": "One.", "paused": True})

    listed = api.ok("GET", VERSIONS)["items"][:-first]
    assert [(each["author"].partition("@")[0], each["changed"]) for each in listed[::-1]] == [
        ("editor", ["instructions", "secrets"]),
        ("admin", ["rules"]),
        ("owner", ["model", "budgets"]),
        ("editor", ["rules"]),
        ("editor", ["seats"]),
    ]
    assert "+instructions: One." in api.ok("GET", f"{VERSIONS}/{first + 1}")["diff"]
    assert "a-dummy-value" not in str(list(AgentVersion.objects.values()))


def test_rolling_back_restores_all_of_it_as_a_new_version(team):
    room = team.add_room("ops", "public", team.member)
    rules.set_rule(team.editor, team.agent, "deny", "edit", "*")
    apply(team.owner, "skill_libraries: [{name: a, skills: [{name: a, description: a, body: a}]}]")
    team.add_room("new", "public", team.member, agents=())
    apply(team.owner, "mcp_servers: [{name: wiki, url: 'https://wiki.example.com'}]")
    before, good = export_all(), newest(team).number
    changes = """
        agents:
          - name: helper
            instructions: Worse.
            access: {use: {}, callees: {any: true}}
            rules:
              - {effect: allow, subject: edit, pattern: "*"}
              - {effect: allow, subject: command, pattern: rm *}
            seats: [{place: new}]
            skills: [{library: a}]
            mcp_servers: [{server: wiki}]
            contacts: {people: [admin@example.com]}
            budgets: {daily_turns: 1}
        """
    apply(team.owner, changes)
    rooms.remove_agent(team.editor, room, "helper")
    worse = export_all()

    made = roll_back(team, team.editor, good).json()
    assert (made["number"], made["note"]) == (good + 3, f"Rolled back to version {good}")
    assert export_all() == before
    assert roll_back(team, team.editor, good).status_code == 409
    assert roll_back(team, team.owner, good + 2).status_code == 201
    assert export_all() == worse


def test_a_version_outlasts_new_names_and_leaves_name_pause_and_secrets_alone(team):
    room = team.add_room("ops", "public", team.member)
    good = newest(team).number
    rooms.update_room(team.member, room, {"name": "operations"})
    machines.update_machine(team.owner, team.machine, {"name": "tower"})
    changes = {"name": "aide", "model": "big", "paused": True, "secrets": {"KEY": "a-dummy-value"}}
    agents.update_agent(team.editor, team.agent, changes)
    team.api(team.editor).ok("POST", f"agents/aide/versions/{good}/roll-back")
    agent = agents.access_agent(team.editor, "aide")
    assert (agent.model, agent.paused, agent.secret_names) == ("", True, ["KEY"])
    assert agent.seats.get().place == room


def test_nobody_gets_back_what_they_could_not_give_today(team):
    repository = repositories.create_repository(team.owner, {"url": "https://example.com/a.git"})
    agents.update_agent(team.owner, team.agent, {"repository": repository, "model": "big"})
    rich = newest(team).number
    agents.update_agent(team.owner, team.agent, {"repository": None, "model": ""})
    answer = roll_back(team, team.editor, rich)
    assert (answer.status_code, "can bring it" in answer.text) == (403, True)
    assert newest(team).number == rich + 1


def test_what_has_gone_since_does_not_stand_in_the_way_of_rolling_back(team):
    text = """
        machines: [{name: old}]
        mcp_servers: [{name: wiki, url: "https://wiki.example.com"}]
        agents:
          - name: helper
            machine: old
            model: good
            mcp_servers: [{server: wiki}]
            contacts: {people: [member@example.com]}
            editors: [member@example.com]
        """
    apply(team.owner, text)
    good, api = newest(team).number, team.api(team.owner)
    changes = {"model": "bad", "machine": "build", "editors": ["owner@example.com"]}
    api.ok("PATCH", "agents/helper", changes)
    api.ok("DELETE", "machines/old")
    api.ok("DELETE", "mcp-servers/wiki")
    members.remove_member(team.owner, team.member)
    assert "member@example.com" in api.ok("GET", f"{VERSIONS}/{good}")["text"]

    assert roll_back(team, team.owner, good).json()["changed"] == ["model"]


def test_only_the_agents_that_a_change_touches_are_looked_at_and_each_once(team, monkeypatch):
    looked, content_of = [], history.content_of
    monkeypatch.setattr(history, "content_of", lambda a: looked.append(a.name) or content_of(a))
    text = """
        rooms: [{name: ops, kind: public}]
        agents:
          - {name: new, machine: build, runtime: fake, contacts: {people: [admin@example.com]}}
        schedules: [{name: a, agent: new, cron: "@daily", prompt: a, place: ops}]
        """
    apply(team.owner, text)
    api = team.api(team.owner)
    api.ok("PATCH", "rooms/ops", {"kind": "private"})
    api.ok("DELETE", "rooms/ops")
    members.remove_member(team.owner, team.admin)
    members.remove_member(team.owner, team.member)
    assert looked == ["new"] * 4
    listed = api.ok("GET", "agents/new/versions")["items"]
    assert [each["author"] for each in listed] == ["owner@example.com"] * 3


def test_a_seat_that_comes_with_a_responsibility_is_put_down_to_whoever_gave_it(team):
    team.add_room("ops", "public", team.member, agents=())
    entry = "{name: a, agent: helper, cron: '@daily', prompt: a, place: ops}"
    apply(team.editor, f"responsibilities: [{entry}]")
    last = team.api(team.editor).ok("GET", VERSIONS)["items"][0]
    assert (last["author"], last["changed"]) == ("editor@example.com", ["seats"])


def test_a_private_room_is_neither_shown_to_other_editors_nor_changed_by_them(team):
    first = newest(team).number
    room = team.add_room("hushed", "private", team.owner)
    agents.update_agent(team.editor, team.agent, {"model": "big"})
    assert "hushed" in team.api(team.owner).ok("GET", f"{VERSIONS}/{first + 1}")["text"]
    for number in (first + 1, first + 2):
        page = team.browser(team.editor).get(f"/o/default/agents/helper/history/{number}")
        assert "hushed" not in page.text + team.api(team.editor)("GET", f"{VERSIONS}/{number}").text
    assert roll_back(team, team.editor, first).status_code == 201
    assert room.seats.exists()


def test_an_agent_from_before_the_history_gets_a_version_at_the_next_start(team):
    agents.update_agent(team.editor, team.agent, {"instructions": "Old."})
    AgentVersion.objects.all().delete()
    emit_post_migrate_signal(0, False, "default")
    agents.update_agent(team.editor, team.agent, {"instructions": "New."})
    assert roll_back(team, team.editor, 1).status_code == 201
    assert agents.access_agent(team.editor, "helper").instructions == "Old."
