"""What `apply` does, what it refuses, and how it says so."""

import codecs
from functools import partial

import pytest
import yaml
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import given
from hypothesis import strategies as st

from agentconsole.config import exporting, reading, writing
from agents import agents, machines
from agents.models import Agent
from approvals import rules
from core import live
from core.errors import Invalid
from orgs import secrets
from orgs.models import AuditEntry
from tests.agentconsole.configs import apply, apply_as_operator, documented, export_all, refusal
from triggers.webhooks.models import Webhook

EXAMPLE = documented().replace("machine: local", "machine: build").replace("claude", "fake")
ENVIRONMENT = {"METRICS_TOKEN": "Bearer a-dummy-token"}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def helper():
    return Agent.objects.get(name="helper")


def traces():
    files = sorted(settings.MEDIA_ROOT.rglob("*.*"))
    return export_all(), AuditEntry.objects.count(), files


def test_the_documented_file_is_applied_and_audited_as_the_console_would(team):
    outcome = apply(team.admin, EXAMPLE, environment=ENVIRONMENT)
    agent = Agent.objects.get(name="on-call")
    assert [user.email for user in agent.editors()] == ["ana@example.com"]
    assert agent.skill_kit
    assert [secret.value for secret in outcome.secrets] == [Webhook.objects.get().secret]
    logged = set(AuditEntry.objects.filter(actor="admin@example.com").values_list("action"))
    assert {("agent.created",), ("rule.set",), ("schedule.created",)} <= logged
    assert "a-dummy-token" not in outcome.model_dump_json() + export_all()


def test_a_dry_run_and_a_failure_leave_no_trace(team, monkeypatch):
    before, hints = traces(), []
    monkeypatch.setattr(live, "publish", lambda *hint: hints.append(hint))
    outcome = apply(team.owner, EXAMPLE, environment=ENVIRONMENT, dry_run=True)
    assert "add agent on-call" in map(str, outcome.changes)
    assert outcome.secrets == []
    faulty = EXAMPLE.replace("place: ops, hold", "place: opz, hold")
    assert "Did you mean ops?" in refusal(team.owner, faulty, environment=ENVIRONMENT)
    assert (traces(), hints) == (before, [])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "line 1: The file is empty."),
        ("- a", "line 1: Give a mapping"),
        ("agents:\n\t- name: a", "line 2: This is not valid YAML"),
        ("agents:\n  - name: a\n    model: a: b", "line 3: This is not valid YAML"),
        ("agents: []\n---\nrooms: []", "line 2: A second document"),
        ("agents: []\nrooms: []\nagents: []", "line 3: The key agents is given twice"),
        ("agents: !!python/name:os.system", "line 1: Tags are not supported"),
        ("agents: &a [*a]", "line 1: No finished value"),
        ("agents: " + "[" * 100 + "]" * 100, "nested more than"),
        (BOMB, "With its aliases written out"),
        ('agents: [{name: "a\\0"}]', "NUL"),
        ("schedules:\n- name: a\n  place: #ops", "line 3: YAML would drop all from the # on"),
        ("agents:\n- name: é\n  instructions: Tell é in #ops.", "line 3: YAML would drop"),
        ("schedules:\n- cron: */5 * * * *", "Put quotes around a text that begins with *."),
        ("schedules:\n- cron: @daily", "Put quotes around a text that begins with @."),
        ("agents:\n- name: a\n  secrets:\n    A: ${A}", "agents.secrets: A variable is not"),
        ("agents:\n- name: a\n  secrets: [A=value]", "line 3: agents.secrets: A name is one word"),
        ("agents:\n- name: a\n  seats: [ops]", "The keys are: "),
        ("agents:\n- name: a\n  schedules: []", "It is a section of its own"),
        ("rooms:\n- name: a\n  agents: [helper]", "Give each agent `seats"),
        ("agnets: []", "line 1: agnets: There is no such key. Did you mean agents?"),
        ("agents:\n- name: a\n  access:\n    plases: []", "line 4: agents.access.plases: There"),
        ("agents:\n- name: a\n  max_turns: many", "line 3: agents.max_turns: Give a whole number"),
        ("agents:\n- model: a", "line 2: agents: The key name is missing."),
        ("agents:\n- name: a", "line 2: agents: agent a: It is new, and a new one needs: runtime"),
        ("agents:\n- name: a\n  runtime: fake", "agent a: Give the machine or the pool"),
        ("rooms:\n- name: a\n- name: A", "line 3: rooms: a is given twice: also on line 2."),
        ("agents:\n- name: helper\n  machine: b", "line 3: agents.machine: agent helper: There is"),
        ("agents:\n- name: helper\n  repository: b", "There is no repository b"),
        ("agents:\n- name: helper\n  max_turns: 0", "line 3: agents.max_turns: agent helper: Ens"),
        ("agents:\n- name: helper\n  editors: [a@example.com]", "line 3: agents.editors"),
        ("agents:\n- name: helper\n  secrets:\n    A: {env: B}", "line 4: agents.secrets.A"),
        (
            "agents:\n- name: helper\n  rules:\n  - subject: command\n    effect: allow\n"
            "    pattern: a && b",
            "line 6: agents.rules.pattern: agent helper: Write one command",
        ),
        (
            "schedules:\n- name: a\n  agent: helper\n  prompt: a\n  cron: 0 25 * * *",
            "line 5: schedules.cron: schedule a: The hour field",
        ),
        (
            "skill_libraries:\n- name: a\n  skills:\n  - {name: B, description: b, body: b}",
            "line 4: skill_libraries.skills.name",
        ),
        ("skill_libraries:\n- name: a\n  files: {../up: a}", "line 3: skill_libraries.files"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_the_file_the_line_and_the_cause(team, text, error):
    said = refusal(team.owner, text, environment={})
    assert said.startswith("team.yaml, line ")
    assert error in said


def test_yaml_has_no_traps(team):
    text = """
        agents:
          - &base
            name: helper
            description: no
            model: 1.10 #newest
            instructions: Be brief. # A comment.
            secrets:
            budgets:
            variables: {AT: 08:00, ON: true, MODE: 0755, DAY: 2026-01-01, EMPTY: }
          - {<<: *base, name: twin, machine: build, runtime: fake, paused: yes}
        rooms:
        ---
        """
    apply(team.owner, text)
    for agent in Agent.objects.all():
        assert (agent.description, agent.model) == ("no", "1.10")
        assert list(agent.variables.values()) == ["08:00", "true", "0755", "2026-01-01", ""]
    assert Agent.objects.get(name="twin").paused


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(encoding):
    data = "a: |\n  café\n  crème\n".replace("\n", "\r\n").encode(encoding)
    assert reading.parse(reading.decode(data, "a")).plain() == {"a": "café\ncrème\n"}


def test_a_file_has_a_size_limit():
    with pytest.raises(Invalid, match="may have 8 MB"):
        reading.decode(codecs.BOM_UTF8 + b"#" * reading.MAX_BYTES, "a")


WORDS = st.sampled_from(["\n", " ", "\t", "#", ": ", "no", "1.0", "...", "---", "\r", "\x85", "<<"])
TEXTS = st.lists(WORDS | st.characters(exclude_categories=["Cs"], min_codepoint=1)).map("".join)


@given(st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS, max_size=2), max_size=3))
def test_whatever_is_written_reads_back(data):
    text = writing.dump({"a": data}) + "\n" + writing.dump({"b": data})
    assert reading.parse(text).plain() == yaml.safe_load(text) == {"a": data, "b": data}


def test_what_the_file_leaves_out_stays_unless_it_is_exact(team):
    agents.update_agent(team.owner, team.agent, {"model": "big"})
    rules.set_rule(team.owner, team.agent, "allow", "command", "ls")
    other = team.add_agent("other")
    text = """
        agents:
          - name: helper
            description: New.
            rules: [{effect: deny, subject: edit, pattern: "*"}]
        """
    [change] = apply(team.editor, text).changes
    assert "+description: New." in change.diff
    assert (helper().model, helper().rules.count()) == ("big", 2)
    apply(team.editor, text, exact=True)
    assert (helper().model, [str(rule) for rule in helper().rules.all()]) == ("", ["deny edit *"])
    assert list(helper().editors()) == [team.editor.user]
    assert Agent.objects.present_in(team.org.pk).filter(pk=other.pk).exists()
    assert "It is there already" in refusal(team.editor, text, only_new=True)


def test_a_secret_is_awaited_then_set_and_never_shown(team):
    named, given = "secrets: [KEY]", "secrets: {KEY: {env: MINE}}"
    text = "agents:\n- name: helper\n  "
    notes = apply(team.editor, text + named).notes
    assert notes == ["The secret KEY of agent helper is still to be set."]
    tab = partial(team.browser(team.editor).get, "/o/default/agents/helper/secrets")
    assert "still to be set: KEY." in tab().text
    for value in ("the-first-value", "the-second-value"):
        outcome = apply(team.editor, text + given, environment={"MINE": value})
        assert (len(outcome.changes), outcome.notes) == (1, [])
        assert value not in outcome.model_dump_json()
    assert apply(team.editor, text + given, environment={"MINE": value}).changes == []
    assert apply(team.editor, text + named, exact=True).changes == []
    assert secrets.unseal(helper().sealed_secrets) == {"KEY": value}
    assert "still to be set" not in tab().text


def test_the_servers_own_environment_is_never_read(team, monkeypatch):
    monkeypatch.setenv("OURS", "the-servers-own-value")
    body = {"text": "agents: [{name: helper, secrets: {KEY: {env: OURS}}}]"}
    assert "still to be set" in team.api(team.editor).ok("POST", "configuration", body)["notes"][0]
    assert helper().secret_names == []


@pytest.mark.parametrize(
    "text",
    [
        "settings: {max_hops: 1}",
        "people: [{email: member@example.com, role: admin}]",
        "groups: [{name: mine}]",
        "agents: [{name: helper, instructions: Mine.}]",
        "agents: [{name: helper, editors: [member@example.com]}]",
        "agents: [{name: helper, secrets: [AWAITED]}]",
        "agents: [{name: helper, rules: []}]",
        "agents: [{name: mine, machine: build, runtime: fake}]",
        "machines: [{name: build, access: {groups: [everyone]}}]",
        "connections: [{name: mine, platform: telegram}]",
        "schedules: [{name: mine, agent: helper, cron: '@daily', prompt: Go.}]",
        "budgets: {daily_turns: 1}",
    ],
)
def test_a_member_can_do_only_what_they_could_in_the_console(team, text):
    answer = team.api(team.member)("POST", "configuration", {"text": text})
    assert (answer.status_code, answer.json()["detail"][:17]) == (403, "The file, line 1:")


def test_a_member_sees_only_what_they_could_in_the_console(team):
    team.add_room("hushed", "private", team.owner)
    team.grant(team.add_agent("unseen"), see={}, use={})
    rules.set_rule(team.owner, team.agent, "allow", "command", "secret-tool")
    apply(
        team.owner,
        "schedules: [{name: s, agent: helper, cron: '@daily', prompt: a, place: hushed}]",
    )
    for_member = team.api(team.member).ok("GET", "configuration")["text"]
    assert not [word for word in ("hushed", "unseen", "secret-tool") if word in for_member]
    for_editor = exporting.export(team.editor)
    assert ("secret-tool" in for_editor, "hushed" in for_editor) == (True, False)
    assert apply(team.editor, for_editor, exact=True).changes == []
    joining = "rooms: [{name: hushed, members: [admin@example.com]}]"
    assert "is taken" in refusal(team.admin, joining)


def test_the_command_line_uses_anyones_machine_and_leaves_new_agents_to_the_owners(team):
    machines.create_machine(team.member, {"name": "laptop"})
    apply_as_operator("default", "agents: [{name: new, machine: laptop, runtime: fake}]")
    agent = Agent.objects.get(name="new")
    assert (list(agent.editors()), agent.placed_by) == ([team.owner.user], team.member.user)
    assert AuditEntry.objects.get(action="agent.created", target="new").actor == "command line"


def test_a_room_that_nobody_could_see_is_pointed_out(team):
    [note] = apply_as_operator("fresh", "rooms: [{name: ops}]").notes
    assert note.startswith("The room ops has no members")


def test_keys_and_keywords_may_be_in_any_case(team):
    text = """
        Rooms: [{Name: Ops, KIND: Public}]
        Agents: [{name: helper, Secrets: {Key: {Env: MINE}}}]
        """
    assert reading.variables_in(reading.parse(text).plain()) == {"MINE"}
    room, agent = apply(team.owner, text, environment={"MINE": "a-dummy-value"}).changes
    assert (room.diff[:2], agent.diff) == (["+name: Ops", "+kind: public"], ["+secrets: [Key]"])
    assert "Did you mean name?" in refusal(team.owner, "rooms: [{name: a, Name: b}]")


def test_the_page_applies_only_what_it_has_previewed(team):
    browser, path = team.browser(team.admin), "/o/default/settings/configuration"
    text = "webhooks: [{name: hook, agent: helper}] # café\n"
    preview = browser.post(path, {"file": SimpleUploadedFile("mine.yaml", text.encode("utf-16"))})
    assert "1 change would be made" in preview.text
    stamp = preview.context["previewed"]
    edited = browser.post(path, {"text": text.replace("hook,", "other,"), "previewed": stamp})
    assert "would be made" in edited.text
    assert not Webhook.objects.exists()
    done = browser.post(path, {"text": text.replace("\n", "\r\n"), "previewed": stamp})
    assert Webhook.objects.get().secret in done.text
    wrong = browser.post(path, {"text": "<b>: 1"})
    assert (wrong.status_code, "line 1: &lt;b&gt;" in wrong.text) == (422, True)
    assert browser.get(f"{path}.yaml").text == exporting.export(team.admin)
