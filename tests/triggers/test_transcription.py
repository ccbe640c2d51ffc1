"""Audio fields, and the service behind them."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from orgs.models import AuditEntry
from sessions.models import File
from tests.fakes.transcriber import Transcriber, sound
from tests.triggers.quick import add_action
from triggers.actions import audio, transcribers
from triggers.actions.models import Transcriber as Stored


@pytest.fixture
def service(team):
    add_action(team, {"name": "memo", "kind": "audio"})
    with Transcriber() as fake:
        transcribers.save(team.admin, fake.settings() | {"language": "en"})
        yield fake


def transcribe(team, data, name="memo.wav"):
    url = "/api/v1/orgs/default/quick-actions/ask/transcripts"
    return team.api(team.member).client.post(url, {"file": SimpleUploadedFile(name, data)})


def test_audio_is_sent_under_its_true_format_and_is_not_kept(team, service):
    assert transcribe(team, sound(), "Voice 1.MP3").json() == {"text": service.words}
    [sent] = service.requests
    assert (sent["file"], sent["filename"], sent["language"]) == (sound(), "audio.wav", b"en")
    assert not File.objects.exists()


def test_unusable_audio_is_refused_with_its_cause(team, service):
    causes = {
        b"": "is empty",
        b"%PDF-1.7": "not audio",
        sound() + bytes(audio.MAX_BYTES): "25 MB",
        sound(0.05): "too short",
        sound(level=0): "No speech",
    }
    for data, cause in causes.items():
        assert cause in transcribe(team, data).json()["detail"]
    assert len(service.requests) == 2


def test_a_failure_of_the_service_is_named_without_quoting_it(team, service):
    causes = {400: "refused the audio", 429: "quota", 500: "failed", b"<html>": "no transcript"}
    service.scripted = list(causes)
    for cause in causes.values():
        response = transcribe(team, sound())
        assert (response.status_code, service.key in response.text) == (503, False)
        assert cause in response.json()["detail"]


def test_the_test_button_tells_a_good_setting_from_each_bad_one(team, service, settings):
    def tried(**values):
        api.ok("PATCH", "transcription", service.settings() | values)
        return api("POST", "transcription/test").json()["detail"]

    api = team.api(team.admin)
    assert "It works" in tried(url=f"{service.url}/v1/audio/transcriptions/")
    assert "refused the key" in tried(key="sk-another-one")
    assert "no such address or model" in tried(model="deaf")
    settings.ALLOWED_NETWORKS = []
    assert "AGENTCONSOLE_ALLOWED_NETWORKS" in tried()


def test_the_key_is_write_only_and_never_follows_a_new_address(team, service):
    api, browser, url = team.api(team.admin), team.browser(team.admin), f"{service.url}/v2"
    page = "/o/default/settings/transcription"
    assert "key again" in api("PATCH", "transcription", {"url": url}).json()["detail"]
    browser.post(page, service.settings() | {"key": "", "language": "de"})
    assert (Stored.objects.get().key, Stored.objects.get().language) == (service.key, "de")
    refused = browser.post(page, service.settings() | {"language": "German"})
    kept = [Stored.objects.values().get(), *AuditEntry.objects.values()]
    shown = [api.ok("GET", "transcription"), browser.get(page).text, refused.text]
    assert service.key not in str(kept + shown)
    assert api.ok("PATCH", "transcription", {"url": url, "key": ""})["has_key"] is False


def test_with_no_service_people_are_told_so_and_can_type(team, service):
    team.api(team.admin).ok("DELETE", "transcription")
    assert "An admin can add one" in transcribe(team, sound()).json()["detail"]
    assert (
        "Type it for now" in team.browser(team.member).get("/o/default/quick-actions/ask/run").text
    )
    team.api(team.member).ok("POST", "quick-actions/ask/runs", {"values": {"memo": "Typed."}})
