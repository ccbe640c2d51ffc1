"""Making pools, who may use and join them, their tokens, and their place in a configuration."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from agentconsole.config import history
from agents import pools
from agents.models import Agent, Machine, Pool, PoolToken
from daemon.wire import pools as wire
from orgs.models import AuditEntry
from tests.agentconsole.configs import apply, apply_as_operator, export_all, refusal

MEMBER = {"people": ["member@example.com"]}


@pytest.fixture
def api(team):
    api = team.api(team.admin)
    assert api.ok("POST", "machines", {"name": "one", "pool": "farm"})["pool"] == "farm"
    return api


def enrol(pool_token, digit="1", **more):
    body = wire.Enrol(token="acm_" + digit * 64, host="Pod_7.cluster.local", **more)
    client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {pool_token}"})
    return client.post(wire.ENROL_PATH, body.model_dump_json(), "application/json").json()


def short_lived():
    return Machine.objects.filter(removed_at=None).exclude(enrolled_with=None)


def test_an_agent_has_a_machine_or_a_pool_and_bad_input_names_its_cause(api):
    made = api.ok("POST", "agents", {"name": "a", "runtime": "fake", "pool": "farm"})
    assert (made["machine"], made["pool"]) == (None, "farm")
    agent = {"name": "b", "runtime": "fake"}
    for method, route, body, cause in [
        ("POST", "agents", agent, "the machine or the pool"),
        ("POST", "agents", agent | {"pool": "farm", "machine": "one"}, "not both"),
        ("POST", "agents", agent | {"pool": "field"}, "no such pool"),
        ("POST", "agents", agent | {"machine": "one", "labels": ["gpu"]}, "Put it on a pool"),
        ("PATCH", "agents/a", {"pool": None}, "the machine or the pool"),
        ("PATCH", "agents/a", {"labels": ["Two Words"]}, "A label has"),
        ("PATCH", "pools/farm", {"capacity": 0}, "greater than or equal to 1"),
        ("PATCH", "machines/one", {"pool": "field"}, "no such pool"),
        ("POST", "machines", {"name": "one", "pool": "field"}, "is taken"),
        ("POST", "pools", {"name": "FARM"}, "is taken"),
        ("DELETE", "pools/farm", None, "still used by a"),
        ("POST", "machines/build/give-up", None, "is in no pool"),
        ("POST", "pools/farm/tokens", {"name": "t", "expires_at": "2020-01-01T00:00Z"}, "passed"),
    ]:
        response = api(method, route, body)
        assert (response.status_code in (409, 422), cause in response.text) == (True, True), body
    assert [pool["name"] for pool in api.ok("GET", "pools")["items"]] == ["farm"]

    api.ok("PATCH", "agents/a", {"labels": ["gpu"]})
    moved = api.ok("PATCH", "agents/a", {"machine": "one"})
    assert (moved["pool"], moved["labels"]) == (None, [])
    api.ok("DELETE", "pools/farm")
    assert api.ok("GET", "machines/one")["pool"] is None
    audited = AuditEntry.objects.filter(action__startswith="pool.").order_by("pk")
    assert [e.action for e in audited] == ["pool.created", "pool.machine_added", "pool.removed"]


def test_using_a_pool_and_joining_it_are_granted_and_taken_away_apart(api, team):
    member, agent = team.api(team.member), {"name": "a", "runtime": "fake", "pool": "farm"}
    joining = [
        ("machines", {"name": "laptop", "pool": "farm"}),
        ("pools/farm/tokens", {"name": "t"}),
    ]
    assert member("POST", "agents", agent).status_code == 403
    api.ok("PATCH", "pools/farm/access", {"run_agents": MEMBER})
    member.ok("POST", "agents", agent)
    assert [member("POST", *each).status_code for each in joining] == [403, 403]

    api.ok("PATCH", "pools/farm/access", {"add_machines": MEMBER})
    token = [member.ok("POST", *each) for each in joining][1]["token"]
    assert enrol(token)["is_changed"]
    member.ok("POST", "machines", {"name": "private"})
    assert api("PATCH", "machines/private", {"pool": "farm"}).status_code == 403
    folder = api("POST", "agents", agent | {"name": "b", "repository": "/home/member/notes"})
    assert "Only member@example.com can hand out a folder of laptop" in folder.text

    api.ok("PATCH", "pools/farm/access", {"run_agents": {}, "add_machines": {}})
    assert member.ok("GET", "agents/a")["evicted"]
    assert [each["name"] for each in api.ok("GET", "pools/farm/machines")["items"]] == ["one"]
    assert "revoked" in enrol(token)["problem"]


def test_a_machine_joins_no_pool_whose_agent_would_be_given_one_of_its_folders(api, team):
    agent = {"name": "a", "runtime": "fake", "pool": "farm", "repository": "/home/member/notes"}
    api.ok("POST", "agents", agent)
    api.ok("PATCH", "pools/farm/access", {"add_machines": MEMBER})
    member, laptop = team.api(team.member), {"name": "laptop", "pool": "farm"}
    refused = member("POST", "machines", laptop)
    assert (refused.status_code, "notes, which is a folder" in refused.text) == (403, True)
    api.ok("POST", "machines", {"name": "two", "pool": "farm"})
    api.ok("PATCH", "agents/a", {"repository": "https://git.example.com/team/shop.git"})
    member.ok("POST", "machines", laptop)


def test_a_token_enrols_each_daemon_once_until_it_expires_or_is_revoked(api, team):
    api.ok("PATCH", "pools/farm", {"machine_max_turns": 2, "expiry_seconds": 60})
    token = api.ok("POST", "pools/farm/tokens", {"name": "cluster", "labels": ["gpu"]})["token"]
    assert token not in str([*PoolToken.objects.values(), *AuditEntry.objects.values()])
    assert token not in api("GET", "pools/farm/tokens").text
    assert [enrol(token, digit)["is_changed"] for digit in "112"] == [True, False, True]
    first, second = short_lived().order_by("created_at")
    assert (first.name[:6], first.labels, first.max_turns) == ("pod_7-", ["gpu"], 2)
    pinned = api("POST", "agents", {"name": "a", "runtime": "fake", "machine": first.name})
    assert "short-lived" in pinned.text
    assert first.name not in export_all()

    api.ok("DELETE", f"machines/{second.name}")
    assert "has been removed" in enrol(token, "2", is_return=True)["problem"]
    pools.age_absent_machines(60)
    assert (list(short_lived()), api.ok("GET", "machines/one")["given_up"]) == ([], False)
    assert enrol(token, is_return=True)["is_changed"]
    assert list(short_lived()) == [first]

    PoolToken.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert ("expired" in enrol(token, "3")["problem"], enrol(token)["problem"]) == (True, "")
    api.ok("DELETE", "pools/farm/tokens/cluster")
    assert (list(short_lived()), "revoked" in enrol(token)["problem"]) == ([], True)

    token = api.ok("POST", "pools/farm/tokens", {"name": "cluster"})["token"]
    team.admin.delete()
    assert "revoked" in enrol(token, "4")["problem"]


FILE = """
pools:
  - name: field
    labels: [linux]
    capacity: 8
    failover_seconds: null
    access: {run_agents: {groups: [everyone]}}
machines:
  - {name: two, pool: field, labels: [gpu]}
agents:
  - {name: helper, pool: field, labels: [gpu], runtime: fake}
"""


def test_pools_are_applied_exported_and_kept_in_an_agents_history(team):
    assert "no pool fieldd" in refusal(team.owner, FILE.replace("pool: field", "pool: fieldd"))
    before = history.versions_of(team.owner, team.agent).first().number
    apply(team.owner, FILE)
    assert apply(team.owner, FILE).changes == []
    exported = export_all()
    assert apply(team.owner, exported, exact=True).changes == []
    apply_as_operator("copy", FILE)
    copy = Agent.objects.get(org__slug="copy")
    assert (copy.pool.capacity, copy.pool.failover_seconds, copy.labels) == (8, None, ["gpu"])
    assert "failover_seconds: null" in exported

    pooled = history.versions_of(team.owner, team.agent).first().number
    pools.update_pool(team.owner, Pool.objects.get(org=team.org), {"name": "meadow"})
    for number, expected in ((before, ("build", [])), (pooled, ("meadow", ["gpu"]))):
        history.roll_back(team.owner, Agent.objects.get(pk=team.agent.pk), number)
        agent = Agent.objects.get(pk=team.agent.pk)
        assert (agent.host.name, agent.labels) == expected


def test_forms_put_an_agent_on_a_pool_and_its_pages_name_it(api, team):
    browser, pool = team.browser(team.admin), Pool.objects.get()
    fields = {"name": "a", "machine": pool.pk, "runtime": "fake", "max_turns": 2}
    browser.post("/o/default/new-agent", fields | {"labels": "gpu, os=linux"})
    assert api.ok("GET", "agents/a")["labels"] == ["gpu", "os=linux"]
    for path in ("agents", "agents/a", "agents/a/access", "agents/a/settings", "machines/one"):
        assert "farm" in browser.get(f"/o/default/{path}").text, path

    assert "The pool farm" in browser.get("/o/default/templates/generalist").text
    answers = {"name": "b", "machine": "pool:farm", "runtime": "fake"}
    answers |= {
        "repository": api.ok("POST", "repositories", {"url": "https://a.example/b"})["name"]
    }
    answers |= {"channel": team.add_room("standup", "public", team.admin, agents=()).name}
    made = api.ok("POST", "templates/generalist/apply", {"inputs": answers})
    assert api.ok("GET", "agents/b")["pool"] == "farm"
    assert made["left_to_do"][0]["link"].endswith("/pools/farm")


def test_the_page_takes_minutes_and_refuses_in_words_that_need_no_conversion(team, api):
    browser, page = team.browser(team.admin), "/o/default/pools/farm/settings"
    assert 'name="failover_seconds" value="30"' in browser.get(page).text
    form = {"name": "farm", "machine_max_turns": 1, "failover_seconds": ""}
    refused = browser.post(page, form | {"expiry_seconds": "0.1"})
    assert "between 30 seconds and 30 days" in refused.text
    browser.post(page, form | {"expiry_seconds": "1.5"})
    assert Pool.objects.values_list("failover_seconds", "expiry_seconds").get() == (None, 90)


def test_the_lists_of_machines_and_pools_are_filtered(team, api):
    browser = team.browser(team.admin)
    for words, names in [("", ["build", "one"]), (" BUI", ["build"]), ("farm", ["one"])]:
        found = browser.get("/o/default/machines", {"q": words}).context["machines"]
        assert [machine.name for machine in found] == names
    assert "No pool matches" in browser.get("/o/default/pools?q=garden").text
