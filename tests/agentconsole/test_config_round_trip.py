"""Export, apply to an empty organisation, export again."""

from pathlib import Path

import yaml

from agentconsole.config import exporting
from agents import agents, repositories
from agents.mcp import catalogue, enabling, servers
from agents.mcp.models import Enablement
from agents.models import Agent, Repository
from orgs import members
from orgs.models import AuditEntry, Member, User
from platforms.github.triggers.models import RepositoryTrigger
from platforms.models import Connection
from tests.agentconsole.configs import apply, apply_as_operator, export_all, refusal
from tests.agentconsole.scene import set_scene
from tests.chats import every_platform
from tests.fakes.chat import start_fake
from tests.fakes.mcp_server import McpServer
from tests.platforms.repository import Repo

EVERYTHING = Path(__file__).with_name("everything.yaml").read_text()


def test_one_of_everything_comes_back_byte_for_byte_and_a_second_apply_does_nothing(team):
    first = apply_as_operator("second", EVERYTHING)
    assert export_all("second") == EVERYTHING
    assert "The secret CRM_KEY of agent support is still to be set." in first.notes
    assert not User.objects.filter(email=members.OPERATOR).exists()

    audited = AuditEntry.objects.count()
    for exact in (False, True):
        again = apply_as_operator("second", EVERYTHING, exact=exact)
        assert (again.changes, again.secrets) == ([], [])
    assert AuditEntry.objects.count() == audited


def test_the_order_of_things_in_the_file_does_not_matter(team):
    backwards = {
        key: value[::-1] if isinstance(value, list) and key != "repository_triggers" else value
        for key, value in reversed(yaml.safe_load(EVERYTHING).items())
    }
    apply_as_operator("second", yaml.safe_dump(backwards))
    assert export_all("second") == EVERYTHING


def test_the_console_works_with_a_connection_that_has_no_credentials_yet(team):
    apply_as_operator("default", EVERYTHING)
    browser = team.browser(team.owner)
    place = Connection.objects.get(name="telegram").chats.get().place_id
    for path in ("connections", "connections/telegram", "connections/github", f"places/{place}"):
        assert browser.get(f"/o/default/{path}").status_code == 200
    api = team.api(team.owner)
    assert api.ok("GET", "connections/telegram")["paused"]
    assert "is missing" in api("PATCH", "connections/telegram", {"paused": False}).text
    assert api("POST", "connections/telegram/test").status_code < 500


def test_what_was_set_up_by_hand_is_exported_without_its_secrets(team, connect):
    repo, mcp = Repo(connect("github")), McpServer()
    repo.trigger("pull", paths=["src/*"])
    url = f"{mcp.url}?api_key=value-in-the-address"
    server = servers.create_server(team.owner, {"name": "wiki", "url": url})
    catalogue.refresh(server)
    mcp.close()
    server.refresh_from_db()
    enabling.enable(team.owner, team.agent, server, {})
    agents.update_agent(team.owner, team.agent, {"secrets": {"KEY": "value-of-the-agent"}})
    values = {"url": "https://git.example.com/a.git", "credential_kind": "token"}
    repositories.create_repository(team.owner, values | {"credential": "value-of-the-token"})
    team.add_room("hidden", "private", team.member)

    text = export_all()
    assert not [s for s in ("value-", *repo.fake.secrets()) if s in text]
    assert "viewer@example.com" not in text  # Nothing names them.
    assert "hidden" in text
    assert "hidden" not in exporting.export(team.owner)
    User.objects.update(email_verified=True)
    apply_as_operator("second", text)
    assert export_all("second") == text
    assert Repository.objects.get(org__slug="second", name="app").remote_id == repo.id

    copy = Enablement.objects.get(agent__org__slug="second")
    catalogue.store_tools(copy.server, [{"name": name} for name in ("look", "change", "new")])
    offered = enabling.offered_to(copy.agent_id)
    assert [tool.name for tool in offered] == ["change", "look"]


def test_the_scene_of_the_access_table_comes_back_too(team, connect):
    """It has some of every feature, so a section that is added later is tried here."""
    set_scene(team, connect)
    text = export_all()
    assert apply_as_operator("default", text, exact=True).changes == []
    User.objects.update(email_verified=True)
    apply_as_operator("second", text)
    assert export_all("second") == text


def test_an_owner_moves_their_organisation_through_the_api(team):
    text = exporting.export(team.owner).replace("editor@", "new@")
    apply(team.outsider, text)
    assert exporting.export(team.outsider) == text
    assert [str(user) for user in Agent.objects.get(org__slug="other").editors()] == [
        "new@example.com"
    ]
    taken = "people: [{email: member@example.com}]"
    assert "Send it an invitation" in refusal(team.outsider, taken)
    assert not Member.objects.filter(org__slug="other", user=team.member.user).exists()


@every_platform
def test_a_connection_starts_once_a_later_apply_brings_its_credentials(team, chats):
    chat = chats.add_chat("general", "private")
    text = export_all()
    chats.connection.delete()  # A bot can be connected only once.
    apply_as_operator("second", text)
    assert export_all("second") == text

    given = {name: {"env": name.upper()} for name in chats.fake.credentials}
    entry = {"name": chats.fake.platform, "secrets": given}
    environment = {name.upper(): value for name, value in chats.fake.credentials.items()}
    later = yaml.safe_dump({"connections": [entry]})
    outcome = apply_as_operator("second", later, environment=environment)
    connection = Connection.objects.get()
    assert ([str(change) for change in outcome.changes], outcome.notes) == (
        [f"change connection {connection.name}"],
        [],
    )
    assert (connection.paused, bool(connection.bot), bool(connection.checks)) == (False, True, True)
    assert connection.chats.get(remote_id=chat).place.seats.get().agent.name == "helper"
    assert apply_as_operator("second", later, environment=environment).changes == []


def test_a_platform_is_asked_only_once_the_whole_file_is_sound(team):
    fake = start_fake("telegram")
    text = f"""
        connections:
          - name: chat
            platform: telegram
            base_url: {fake.url}
            secrets: {{token: "TOKEN"}}
        """
    good = text.replace("TOKEN", fake.credentials["token"])
    try:
        assert "no agent nobody" in refusal(team.owner, f"{good}    default_agent: nobody")
        assert not fake.calls
        assert "line 2: connections: connection chat:" in refusal(team.owner, text)
        assert not Connection.objects.exists()
        apply(team.owner, good)
    finally:
        fake.close()
    assert not Connection.objects.get().paused


def test_an_upstream_trigger_starts_after_the_releases_that_are_past(team, connect):
    repo = Repo(connect("github"))
    library = repo.fake.add_chat("lib", "external", repo.writer, owner="them", installed=False)
    repo.fake.release(library, repo.writer, "v1")
    text = """
        repository_triggers:
          - {repository: github/acme-app, agent: helper, event: upstream, upstream: them/lib}
        """
    assert "no public repository them/gone" in refusal(team.editor, text.replace("lib", "gone"))
    apply(team.editor, text)
    assert len(RepositoryTrigger.objects.get().seen) == 1
