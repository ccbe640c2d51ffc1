"""Quick actions and transcription in `apply` and `export`."""

import pytest

from agentconsole.config import exporting
from core.errors import Invalid
from tests.agentconsole.configs import apply
from triggers.actions import transcribers
from triggers.actions.models import Action, Transcriber

FILE = """
    quick_actions:
      - name: quote
        agent: helper
        label: Draft a quote
        prompt: Quote for {{ customer }}.
        check: total
        fields:
          - {name: customer, kind: record, server: crm, tool: look, arguments: {active: true}}
          - {name: notes, kind: audio, required: false}
    checks:
      - {name: total, agent: helper, result_schema: {type: object}}
    transcription: {url: "http://127.0.0.1/v1", model: ears}
"""


def test_what_is_exported_makes_the_same_again_and_holds_no_key(team):
    assert any("look of crm" in note for note in apply(team.owner, FILE).notes)
    transcribers.save(team.admin, {"key": "sk-not-for-files"})
    assert apply(team.owner, FILE).changes == []
    text = exporting.export(team.owner)
    assert ("active: true" in text, "ears" in text, "sk-not" in text) == (True, True, False)
    assert "crm" not in exporting.export(team.member)
    Action.objects.all().delete()
    Transcriber.objects.all().delete()
    apply(team.owner, text)
    assert exporting.export(team.owner) == text


def test_a_key_stays_with_its_address(team):
    transcribers.save(team.admin, {"url": "http://127.0.0.1/v1", "model": "a", "key": "sk-kept"})
    apply(team.owner, "transcription: {url: 'http://127.0.0.1/v1/', model: b}")
    assert Transcriber.objects.get().key == "sk-kept"
    outcome = apply(team.owner, "transcription: {url: 'http://127.0.0.1/v2'}")
    assert (Transcriber.objects.get().key, len(outcome.notes)) == ("", 1)


def test_a_faulty_field_is_named_by_its_line(team):
    with pytest.raises(Invalid, match=r"team.yaml\D+9\b.*Field 2: Give 1 to 200 options"):
        apply(team.owner, FILE.replace("kind: audio", "kind: choice"))
    assert not Transcriber.objects.exists()
