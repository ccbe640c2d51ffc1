"""What holds for every template, and the form and API through which one is used."""

import json
import re
from collections import defaultdict

import pytest
import yaml
from django.utils import timezone
from typer.testing import CliRunner

from agentconsole import skills_cli
from agentconsole.config import applying
from agentconsole.jobs import catalogue, filling
from agentconsole.jobs.inputs import Asking
from agents import agents, repositories
from agents.mcp import catalogue as mcp_catalogue
from agents.mcp import servers
from agents.models import Agent
from agents.skills.models import Library
from approvals import matching
from approvals.models import Rule
from core.errors import Invalid
from daemon import wire
from orgs.models import AuditEntry
from platforms.models import Connection
from sessions import seams
from tests.skills.engine.libraries import write
from triggers.webhooks import webhooks

TEMPLATES = catalogue.every_template()
every_template = pytest.mark.parametrize("template", TEMPLATES, ids=lambda one: one.key)


def add_mcp_server(team, name, *, is_marked=True):
    server = servers.create_server(
        team.owner, {"name": name, "command": "a", "machine": team.machine}
    )
    server.listed_at = timezone.now()
    server.save()
    look = {"name": "look", "annotations": {"readOnlyHint": is_marked}}
    mcp_catalogue.store_tools(server, [look, {"name": "change"}])


@pytest.fixture
def api(team):
    """The owner's, in a team with a room, a repository and an MCP server."""
    team.add_room("dev", "public", team.owner)
    repositories.create_repository(team.owner, {"url": "https://example.com/shop.git"})
    add_mcp_server(team, "grafana")
    return team.api(team.owner)


GENERALIST = {"repository": "shop", "channel": "dev", "runtime": "fake"}
ON_CALL = {"metrics": "grafana", "channel": "dev", "runtime": "fake"}


def files_of(template):
    return [library["files"] for library in template.document["skill_libraries"]]


@every_template
def test_its_skills_pass_their_audit_and_evals(template, tmp_path):
    for number, files in enumerate(files_of(template)):
        folder = write(tmp_path / str(number), files)
        checked = CliRunner().invoke(skills_cli.app, ["check", str(folder), "--json"])
        report = json.loads(checked.output)
        assert report["problems"] == [] and report["evals"]["passed"] >= 5
        assert any('"expected_skill": null' in text for text in files.values())


@every_template
def test_a_skill_calls_only_tools_that_exist_with_their_arguments(template):
    text = "".join(text for files in files_of(template) for text in files.values())
    for name, example in re.findall(r"`(\w+) (\{[^`]*\})`", text):
        fields = seams.tools[name].arguments.model_fields
        keys = r'[{,] ?"(\w+)":' if ":" in example else r"\w+"
        assert set(re.findall(keys, re.sub(r"\[.*\]", "", example))) <= fields.keys(), name


def effect_of(template, command="", **operation):
    """By the rules of its first agent."""
    given = filling.fill(template.document["agents"][0]["rules"], defaultdict(str))
    rules = [Rule(**rule) for rule in given if "pattern" in rule]
    operation = operation or {"tool_kind": "execute", "command": command}
    return matching.judge(wire.Operation(title=command, **operation), rules).effect


@every_template
def test_each_command_that_a_skill_recommends_needs_no_card(template):
    text = "".join(text for files in files_of(template) for text in files.values())
    commands = re.findall(r"(?:`|^)((?:git|gh) [^`\n]+)", text, re.MULTILINE)
    assert [command for command in commands if effect_of(template, command) != "allow"] == []


@pytest.mark.parametrize("key", ["inspection", "on-call"])
def test_an_unwatched_agent_is_refused_its_usual_ways_round_and_waits_for_no_card(key):
    template = catalogue.access_template(key)
    for command in ("python3 -c 'print(1)'", "cat a | awk '{print $1}'", "sleep 60", "ls > a"):
        assert effect_of(template, command) == "deny", command
    assert effect_of(template, tool="WebFetch", tool_kind="fetch") == "deny"
    assert effect_of(template, "grep -c python a.log 2>/dev/null | jq . 2>&1") == "allow"


def test_an_answer_cannot_change_the_shape_of_the_file():
    template = {"a": "<<one>>", "b": ["<<none>>", "x <<one>>"], "c": "kept\n<<none>> gone\n"}
    template |= {"<<none>>": 1, "d": {"only_with": "none.detail"}, "e": None}
    odd = '"}\nagents: [<<none>>] # \\1'
    filled = filling.fill(template, {"one": odd, "none": ""})
    assert filled == {"a": odd, "b": [f"x {odd}"], "c": "kept\n", "e": None}


def test_the_api_describes_a_template_with_the_choices_open_to_the_caller(team, api):
    assert len(api.ok("GET", "templates")["items"]) == 8
    described = api.ok("GET", "templates/on-call")
    inputs = {one["name"]: one for one in described["inputs"]}
    assert (inputs["name"]["default"], inputs["machine"]["default"]) == ("on-call", "build")
    assert (inputs["channel"]["choices"], inputs["metrics"]["choices"]) == (["dev"], ["grafana"])
    assert [thing["kind"] for thing in described["makes"]] == ["agent", "skill library", "webhook"]
    theirs = team.api(team.member).ok("GET", "templates/on-call")["inputs"]
    assert [one["choices"] for one in theirs if one["name"] in ("metrics", "machine")] == [[], []]


def test_a_template_can_be_used_twice_and_after_its_agent_was_deleted(team, api):
    def use():
        return api.ok("POST", "templates/on-call/apply", {"inputs": ON_CALL})

    first, second = use(), use()
    assert (first["agents"], second["agents"]) == (["on-call"], ["on-call-2"])
    hook = webhooks.access(team.owner, "on-call-2")
    assert [(s["url"], s["value"]) for s in second["secrets"]] == [(hook.url, hook.secret)]
    agents.remove_agent(team.owner, hook.agent)
    assert use()["agents"] == ["on-call-3"]
    assert AuditEntry.objects.filter(action="agent.made_from_template").count() == 3


@pytest.mark.parametrize("name", ["helper", "HELPER", "alerts"])
def test_nothing_is_overwritten_and_nothing_is_left_half_made(team, api, name):
    webhooks.create(team.owner, {"name": "alerts", "agent": "helper"})
    refused = api("POST", "templates/on-call/apply", {"inputs": ON_CALL | {"name": name}})
    assert refused.status_code in (409, 422) and "already" in refused.json()["detail"]
    assert [(a.name, a.instructions) for a in Agent.objects.all()] == [("helper", "")]
    assert webhooks.access(team.owner, "alerts").agent == team.agent
    assert not Library.objects.exists()
    assert refused.status_code == 422 or "Nothing was made" in refused.json()["detail"]


def test_bad_answers_name_their_input_and_cause(api):
    for wrong, words in (
        ({"channel": ""}, "channel: This needs an answer"),
        ({"channel": "nowhere"}, "channel: You cannot choose nowhere here. There are: dev"),
        ({"name": "a b"}, "name: Use letters"),
        ({"checks": "make\ntest"}, "checks: Use one line"),
        ({"checks": "make $(cat target)"}, "checks: Give plain commands"),
        ({"chanel": "dev"}, "There is no input chanel"),
    ):
        refused = api("POST", "templates/generalist/apply", {"inputs": GENERALIST | wrong})
        assert (refused.status_code, words in refused.json()["detail"]) == (422, True), wrong
    api.ok("POST", "templates/generalist/apply", {"inputs": GENERALIST, "dry_run": True})
    assert Agent.objects.count() == 1


def test_one_server_for_two_answers_is_refused_beside_the_optional_one(api):
    twice = {"inputs": ON_CALL | {"cluster": "grafana"}}
    detail = api("POST", "templates/on-call/apply", twice).json()["detail"]
    assert detail.startswith("cluster: That is “MCP server for metrics and logs” already.")


def test_an_upstream_is_read_as_people_paste_it_but_only_from_the_connected_github(team):
    Connection.objects.create(org=team.org, platform="github", base_url="https://github.com")

    def read(text):
        asking = Asking(team.owner, catalogue.access_template("fork-keeper"), {"upstream": text})
        return asking.answer("upstream")["upstream.name"]

    pasted = ["github.com/a/b.js", "git@github.com:a/b.js.git", "https://github.com/a/b.js?tab=x"]
    pasted += ["a/b.js", "https://www.GitHub.com/a/b.js/releases"]
    assert set(map(read, pasted)) == {"a/b.js"}
    with pytest.raises(Invalid, match=r"not on gitlab\.com"):
        read("https://gitlab.com/a/b")


def test_the_download_applies_to_the_same_as_the_form(team, api):
    inputs = GENERALIST | {"name": "007", "checks": "echo 'a: [b] #c' && pytest"}
    text = api("POST", "templates/generalist/file", {"inputs": inputs}).content.decode()
    assert "<<" not in text and yaml.safe_load(text)["agents"][0]["name"] == "007"
    assert Agent.objects.count() == 1
    api.ok("POST", "templates/generalist/apply", {"inputs": inputs})
    assert applying.apply(team.owner, text).changes == []


def test_the_generalists_rules_cover_what_runtimes_run_and_no_more(api):
    inputs = GENERALIST | {"checks": "npm run lint && CI=1 make test"}
    api.ok("POST", "templates/generalist/apply", {"inputs": inputs})
    rules = list(Agent.objects.get(name="generalist").rules.all())
    for effect, commands in {
        "allow": [
            "npm run lint && CI=1 make test 2>&1 | tail -n 40",
            "rg -n 'total\\(' --glob '*.py' | head -50",
            "nl -ba cart.py | sed -n '1,120p'",
            "git status --short && git --no-pager diff --stat",
            "python -m pytest tests/test_cart.py -k empty",
            "git stash -u; pytest -q; git stash pop",
        ],
        "ask": ["make deploy", "npm publish", "pip install left-pad", "rm -rf build", "ls > ../a"],
        "deny": ["git push --force origin main"],
    }.items():
        for command in commands:
            operation = wire.Operation(title=command, tool_kind="execute", command=command)
            assert matching.judge(operation, rules).effect == effect, command


def test_what_is_left_to_do_follows_from_the_answers(team, api):
    add_mcp_server(team, "silent", is_marked=False)
    team.daemon.disconnect()
    made = api.ok("POST", "templates/on-call/apply", {"inputs": ON_CALL | {"cluster": "silent"}})
    steps = {step["link"].removeprefix("/o/default/"): step["text"] for step in made["left_to_do"]}
    assert "Start the daemon on build" in steps["machines/build"]
    assert steps["agents/on-call/tools"].startswith("silent marks no tool as read-only")
    assert "grafana marks" not in json.dumps(made)


def test_the_form_keeps_what_was_typed_and_ends_on_the_secret(team, api):
    browser, url = team.browser(team.owner), "/o/default/templates/on-call"
    gallery = browser.get("/o/default/new-agent").text
    assert all(template.title in gallery for template in TEMPLATES) and "blank agent" in gallery
    typed = ON_CALL | {"name": "night", "machine": "build", "sender": "grafana"}
    refused = browser.post(url, typed | {"metrics": "gone"})
    assert refused.status_code == 422 and 'id="id_metrics_error"' in refused.text
    assert 'value="night"' in refused.text
    made = browser.post(url, typed).text
    hook = webhooks.access(team.owner, "night")
    assert hook.url in made and f"authorization_credentials: {hook.secret}" in made


def test_every_template_has_a_form_and_names_what_it_makes_after_its_agent(team, api):
    browser = team.browser(team.owner)
    for template in TEMPLATES:
        assert "What will be made" in browser.get(f"/o/default/templates/{template.key}").text
        entries = [entry for section in template.document.values() for entry in section]
        assert all("<<name>>" in entry["name"] for entry in entries if "name" in entry)
