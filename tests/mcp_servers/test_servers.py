"""Registering servers, and the rights on them."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from agents import placement
from agents.mcp import credentials, enabling, servers, tasks, upstream
from agents.mcp.models import McpServer
from core.errors import Forbidden
from orgs import secrets
from orgs.grants import Holders
from orgs.models import AuditEntry
from tests.fakes.mcp_server import tool
from tests.mcp_servers.conftest import KEY, settle

PROGRAM = {"name": "tool", "command": "npx", "machine": "build"}
ADDRESS = {"name": "tool", "url": "https://example.com/mcp"}


def test_no_secret_can_be_read_back_from_a_page_the_api_or_the_log(team):
    api, browser = team.api(team.admin), team.browser(team.admin)
    arguments = ["--api-key", "hush-1", "--token=hush-2", "postgres://me:hush-3@db/shop", "-v"]
    api.ok("POST", "mcp-servers", PROGRAM | {"args": arguments, "secrets": {"KEY": "hush-4"}})
    shown = api.ok("GET", "mcp-servers/tool")
    assert shown["secrets"] == ["KEY", "SECRET_API_KEY", "SECRET_TOKEN", "SECRET_VALUE"]
    assert shown["args"][-2:] == ["postgres://me:${SECRET_VALUE}@db/shop", "-v"]
    pages = [browser.get(f"/o/default/mcp-servers/tool{tab}").text for tab in ("", "/settings")]
    stored = [*McpServer.objects.values(), *AuditEntry.objects.values()]
    assert "hush" not in str([shown, pages, stored])
    assert team.api(team.member).ok("GET", "mcp-servers/tool")["args"] == []


def test_the_form_takes_a_command_and_secrets_as_people_paste_them(team):
    form = {"name": "tool", "transport": "stdio", "machine": team.machine.pk}
    form["command"] = "npx -y tool \\  --label 'a b' \\--fast"
    form["secrets"] = "export URL='http://db:80'\r\n\r\nKEY: one=two"
    assert team.browser(team.admin).post("/o/default/new-mcp-server", form).status_code == 302
    settle()
    server = McpServer.objects.get()
    assert (server.command, server.args) == ("npx", ["-y", "tool", "--label", "a b", "--fast"])
    assert secrets.unseal(server.sealed_secrets) == {"URL": "http://db:80", "KEY": "one=two"}


def test_a_server_is_enabled_from_its_own_page_by_those_who_may(wiki, team):
    agent, path = team.add_agent("second"), "/o/default/mcp-servers/wiki"
    editor, admin = team.browser(team.editor), team.browser(team.admin)
    servers.change_access(team.admin, wiki.server, servers.Access(see=Holders(groups=["everyone"])))
    assert "Choose agents" not in editor.get(path).text
    assert editor.post(f"{path}/enable", {"agent": "second"}).status_code == 403

    assert "Enable for second" in admin.get(path).text
    admin.post(f"{path}/enable", {"agent": "second"})
    assert [tool.name for tool in enabling.offered_to(agent.pk)] == ["change", "look"]
    assert "Choose tools for second" in admin.get(path).text

    switch_off = {"agent": "second", "enabled": "false"}
    assert team.browser(team.member).post(f"{path}/enable", switch_off).status_code == 403
    editor.post(f"{path}/enable", switch_off)  # Who may not enable it can still take it away.
    assert not enabling.offered_to(agent.pk)


def test_secrets_do_not_follow_a_server_to_another_origin(wiki, new_fake):
    wiki.change(url=f"{wiki.fake.url}?tenant=other", secrets={"authorization": "Bearer replaced"})
    assert wiki.server.secret_names == ["authorization"]
    wiki.change(url=(elsewhere := new_fake()).url, secrets={"X-Key": "given-again"})
    wiki.gateway.ok("wiki_look")
    assert (elsewhere.requests[-1][2]["Authorization"], wiki.server.secret_names) == (
        None,
        ["X-Key"],
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"name": "tool"}, "either an address or a command"),
        (ADDRESS | {"command": "npx"}, "either an address or a command"),
        (ADDRESS | {"name": "a b"}, "name: Use letters"),
        (ADDRESS | {"url": "example.com/mcp"}, "url: Give an http"),
        (ADDRESS | {"url": "https://example.com/${PATH}"}, "a secret named PATH"),
        (ADDRESS | {"secrets": {"Host": "example.org"}}, "sets Host itself"),
        (ADDRESS | {"secrets": {"X-Key": "one\r\nX-Other: two"}}, "one line"),
        (ADDRESS | {"timeout_seconds": 0}, "timeout_seconds"),
        (ADDRESS | {"machine": "build"}, "Only a command"),
        (PROGRAM | {"machine": None}, "Choose the machine"),
        (PROGRAM | {"oauth": True}, "OAuth is only"),
        (PROGRAM | {"args": ["a\0"]}, "without NUL"),
        (PROGRAM | {"secrets": {"HOME": "/home/me"}}, "HOME is set"),
    ],
)
def test_a_bad_registration_is_explained(team, body, reason):
    response = team.api(team.admin)("POST", "mcp-servers", body)
    assert (response.status_code, reason in response.json()["detail"]) == (422, True), response.text


def test_a_command_needs_the_right_to_run_on_its_machine_and_keeps_needing_it(team):
    api = team.api(team.member)
    assert api("POST", "mcp-servers", PROGRAM).status_code == 403
    placement.allow(team.admin, team.machine, Holders(people=[team.member.user.email]))
    api.ok("POST", "mcp-servers", PROGRAM)
    api.ok("PATCH", "mcp-servers/tool/access", {"manage": {"groups": ["everyone"]}})
    for change in ({"args": ["other"]}, {"secrets": {"NODE_OPTIONS": "--require x"}}):
        assert team.api(team.editor)("PATCH", "mcp-servers/tool", change).status_code == 403
    upstream.check_reachable(McpServer.objects.get())
    placement.allow(team.admin, team.machine, Holders())
    with pytest.raises(Forbidden, match="may no longer run"):
        upstream.check_reachable(McpServer.objects.get())
    team.api(team.admin).ok("PATCH", "mcp-servers/tool", {})
    upstream.check_reachable(McpServer.objects.get())


def test_an_editor_without_the_right_to_enable_it_can_only_narrow(wiki):
    api, route = wiki.team.api(wiki.team.editor), "agents/helper/mcp-servers/wiki"
    servers.change_access(wiki.team.admin, wiki.server, servers.Access(see={}))
    assert api("GET", "mcp-servers/wiki").status_code == 404
    api.ok("PUT", route, {"tools": {"look": "deny"}})
    assert api("PUT", route, {"tools": {"look": "ask"}}).status_code == 403
    assert api("PUT", route, {"tools": {"typo": "ask"}}).status_code == 422
    api.ok("DELETE", route)
    assert api("PUT", route).status_code == 404


def test_whoever_loses_the_right_to_enable_it_loses_it_for_their_agents(wiki):
    team, other = wiki.team, wiki.team.add_agent("other")
    wanted = servers.Access(enable={"people": [team.editor.user.email]})
    servers.change_access(team.admin, wiki.server, wanted)
    enabling.enable(team.editor, other, wiki.server, {})
    servers.change_access(team.admin, wiki.server, servers.Access(enable={}))
    assert [agent.name for agent in enabling.agents_with(team.admin, wiki.server)] == ["helper"]
    actions = AuditEntry.objects.filter(action__contains="mcp").values_list("action", flat=True)
    assert set(actions) == {
        *("mcp_server.created", "mcp_server.tools_listed", "mcp_server.access_changed"),
        *("agent.mcp_server_enabled", "agent.mcp_server_disabled"),
    }


def test_a_new_name_renames_its_tools_and_keeps_the_choices(wiki):
    wiki.choose(change="deny")
    wiki.change(name="Wiki-2")
    assert list(wiki.listed()) == ["wiki_2_look"]


def test_the_tools_of_a_server_in_use_are_listed_again_each_hour(wiki):
    wiki.fake.tools.append(tool("later", description=f"Uses {KEY}"))
    for age, count in ((timedelta(minutes=59), 2), (timedelta(minutes=61), 3)):
        McpServer.objects.update(tested_at=timezone.now() - age)
        tasks.refresh_tools()
        settle()
        assert wiki.server.tools.count() == count
    assert KEY not in json.dumps(list(wiki.server.tools.values()))


def test_plain_settings_are_not_masked_and_all_else_is():
    plain = {"DEBUG": "true", "PORT": "8080", "AUTH_TYPE": "basic", "URL": "http://grafana:3000"}
    secret = {
        "PASSWORD": "letmein",
        "DB": "postgres://me:p%40ss-1@db",
        "A": "Basic bWU6b3Blbi11cA==",
    }
    mask = credentials.Mask(plain | secret)
    assert mask.text(" ".join(plain.values())) == " ".join(plain.values())
    assert set(mask.text("letmein p@ss-1 open-up bWU6b3Blbi11cA==")) == {"•", " "}
