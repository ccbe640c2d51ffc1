import pytest

from agents import repositories
from agents.forms import VariablesField
from agents.models import Agent, Repository
from daemon import wire
from orgs.models import AuditEntry
from tests.orgs.visits import all_that_is_stored

NEW = {"name": "reviewer", "runtime": "fake", "machine": "build"}
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n-----END OPENSSH PRIVATE KEY-----"


@pytest.fixture
def api(team):
    return team.api(team.admin)


def test_the_creator_is_an_editor_and_a_patch_changes_only_what_it_names(team, api):
    made = api.ok("POST", "agents", NEW | {"editors": ["Member@example.com"], "model": "large"})
    assert made["editors"] == ["admin@example.com", "member@example.com"]
    changed = team.api(team.member).ok("PATCH", "agents/reviewer", {"instructions": "Be brief."})
    assert changed == made | {"instructions": "Be brief."}
    entry = AuditEntry.objects.filter(action="agent.changed").latest("pk")
    assert entry.changes == {"instructions": {"from": "", "to": "Be brief."}}
    team.start(agent=Agent.objects.get(name="reviewer"))
    [run] = team.daemon.owed(wire.RunTurn)
    assert (run.session.model, "\n\nBe brief.\n\n" in run.session.briefing) == ("large", True)


def test_secrets_reach_the_machine_and_nothing_else(team, api):
    api.ok("PATCH", "machines/build", {"secrets": {"A": "machine-a", "B": "machine-s2"}})
    api.ok("PATCH", "agents/helper", {"secrets": {"B": "agent-s2", "C": "agent-c"}})
    api.ok("PATCH", "agents/helper", {"secrets": {"C": None}})
    url = "https://example.com/a.git"
    api.ok("POST", "repositories", {"url": url, "credential_kind": "token", "credential": "git-t"})
    api.ok("PATCH", "agents/helper", {"repository": url})
    team.start()
    [run] = team.daemon.owed(wire.RunTurn)
    assert run.session.secrets == {"A": "machine-a", "B": "agent-s2"}
    assert run.session.repository.credential == "git-t"
    browser = team.browser(team.admin)
    shown = [api("GET", route).text for route in ("agents", "machines", "repositories", "audit")]
    for path in ("agents/helper/secrets", "machines/build/secrets", "repositories/a", "audit"):
        shown.append(browser.get(f"/o/default/{path}").text)
    shown.append(api("PATCH", "agents/helper", {"secrets": {"B": ["agent-s2"]}}).text)
    everything = "".join([*shown, all_that_is_stored()])
    assert '"secret_names": ["B"]' in everything
    for secret in ("machine-a", "machine-s2", "agent-s2", "agent-c", "git-t", team.daemon.token):
        assert secret not in everything


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"name": "HELPER"}, 409, "name: The name HELPER is taken"),
        ({"name": "a/b"}, 422, "name: Use letters"),
        ({"name": "a\n"}, 422, "name: Use letters"),
        ({"machine": "nowhere"}, 422, "machine: There is no such machine"),
        ({"runtime": "cladue"}, 422, "It has: fake, script"),
        ({"runtime": "script"}, 422, "command: The script runtime needs a command"),
        ({"editors": ["viewer@example.com"]}, 422, "only a viewer"),
        ({"editors": ["outsider@example.com"]}, 422, "not a member"),
        ({"secrets": {"A": "abc"}}, 422, "at least 4"),
        ({"secrets": {"A B": "long enough"}}, 422, "secrets: A name has"),
        ({"variables": {"HOME": "/root"}}, 422, "HOME is set for each session"),
        ({"max_turns": 0}, 422, "max_turns"),
        ({"repository": "--upload-pack=x"}, 422, "repository: Give an https://"),
        ({"repository": "ext::sh -c x"}, 422, "repository: Give an https://"),
        ({"repository": "https://me:pw@example.com/a"}, 422, "Leave the credential out"),
    ],
)
def test_a_bad_agent_is_refused_with_its_field_and_nothing_is_kept(api, fields, status, cause):
    response = api("POST", "agents", NEW | {"repository": "https://example.com/a.git"} | fields)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert (Agent.objects.count(), Repository.objects.count()) == (1, 0)


def test_a_member_puts_agents_only_on_their_own_machine_with_their_own_repository(team, api):
    api.ok("POST", "repositories", {"url": "git@example.com:team/private.git"})
    api.ok("PATCH", "agents/helper", {"repository": "private"})
    editor = team.api(team.editor)
    assert editor("POST", "agents", NEW).status_code == 403
    editor.ok("POST", "machines", {"name": "laptop"})
    mine = NEW | {"machine": "laptop"}
    assert editor("POST", "agents", mine | {"repository": "private"}).status_code == 403
    assert editor("PATCH", "agents/helper", {"machine": "laptop"}).status_code == 403
    assert editor("POST", "repositories/private/test", {"machine": "laptop"}).status_code == 403
    editor.ok("POST", "agents", mine)
    editor.ok(
        "PATCH", "agents/helper", {"machine": "build", "repository": "private", "mode": "plan"}
    )


def test_what_is_in_use_cannot_be_removed_and_a_removed_name_is_free(api):
    api.ok("PATCH", "agents/helper", {"repository": "/srv/git/api.git"})
    for route in ("machines/build", "repositories/api"):
        assert "still used by helper" in api("DELETE", route).json()["detail"]
    for route in ("agents/helper", "machines/build", "repositories/api"):
        api.ok("DELETE", route)
        assert api("GET", route).status_code == 404
    api.ok("POST", "machines", {"name": "build"})


def test_a_credential_must_suit_the_url_and_is_kept_until_replaced(team, api):
    ssh = {"url": "ssh://git@example.com/a.git", "credential_kind": "deploy_key"}
    for fields, cause in (
        (ssh | {"credential": "ssh-ed25519 AAAA"}, "whole private key"),
        (ssh | {"credential_kind": "token", "credential": "token"}, "only with an https://"),
    ):
        assert cause in api("POST", "repositories", fields).json()["detail"]
    api.ok("POST", "repositories", ssh | {"credential": KEY.replace("\n", "\r\n")})
    api.ok("PATCH", "repositories/a", {"base_branch": "develop"})
    assert repositories.spec(Repository.objects.get()).credential == KEY + "\n"
    api.ok("PATCH", "repositories/a", {"credential_kind": "machine"})
    assert Repository.objects.get().sealed_secrets == ""


def test_the_form_keeps_what_was_typed_beside_its_error(team):
    typed = {"name": "helper", "machine": team.machine.pk, "runtime": "script", "max_turns": 2}
    typed |= {"command": "echo a\r\necho b", "variables": "A=1"}
    browser = team.browser(team.admin)
    refused = browser.post("/o/default/new-agent", typed)
    assert refused.context["form"].errors == {
        "name": ["The name helper is taken by another agent."]
    }
    assert "echo b</textarea>" in refused.text
    assert browser.post("/o/default/new-agent", typed | {"name": "job"}).status_code == 302
    job = Agent.objects.get(name="job")
    assert (job.command, job.variables) == ("echo a\necho b", {"A": "1"})


def test_variables_read_like_an_env_file_and_survive_the_form():
    field = VariablesField()
    pasted = "\ufeff# A comment\r\n\r\nexport A = 1 \r\nB='x y'\r\nC=\"a\\nb\"\r\nD=a=b\r\nE="
    variables = {"A": "1", "B": "x y", "C": "a\nb", "D": "a=b", "E": ""}
    assert field.clean(pasted) == variables
    awkward = variables | {"F": " 'quoted' ", "G": "é\\"}
    assert field.clean(field.prepare_value(awkward)) == awkward
    with pytest.raises(Exception, match="Line 2"):
        field.clean("A=1\noops")


def test_a_stale_form_does_not_silently_undo_anothers_change(team, api):
    browser, route = team.browser(team.editor), "/o/default/agents/helper/settings"
    form = browser.get(route).context["form"]
    typed = {name: form[name].value() or "" for name in form.fields} | {"description": "Mine"}
    api.ok("PATCH", "agents/helper", {"instructions": "Theirs"})
    refused = browser.post(route, typed | {"stamp": form.stamp})
    assert "Someone changed this" in refused.text
    assert Agent.objects.get().instructions == "Theirs"
    assert browser.post(route, typed | {"stamp": refused.context["form"].stamp}).status_code == 302


def test_a_stored_token_never_follows_a_repository_to_another_host(api):
    token = {"credential_kind": "token", "credential": "the-token"}
    api.ok("POST", "repositories", {"url": "https://example.com/a.git"} | token)
    api.ok("PATCH", "repositories/a", {"url": "https://example.com/moved.git"})
    refused = api("PATCH", "repositories/a", {"url": "https://example.org/a.git"})
    assert "Paste the token" in refused.json()["detail"]


def test_an_agent_whose_last_editor_has_left_needs_attention(team, api):
    browser, route = team.browser(team.admin), "/o/default/agents?show=attention"
    assert "Has no editor" not in browser.get(route).text
    api.ok("DELETE", "members/editor@example.com")
    assert "Has no editor" in browser.get(route).text
