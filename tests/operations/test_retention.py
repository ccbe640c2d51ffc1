from datetime import timedelta

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from agentconsole.operations.retention import batches, tasks, transcripts
from daemon import wire
from orgs import members
from orgs.models import AuditEntry
from sessions import conversations, files, search
from sessions.models import Conversation, File, Session
from sessions.transcript import writing
from tests.team import last_turn, woken
from triggers.usage.models import Tally

WORD = "zebrafish"


def let_days_pass(days):
    for model in apps.get_models():
        times = {"created_at", "updated_at"} & {field.name for field in model._meta.local_fields}
        if times:
            model._base_manager.update(**dict.fromkeys(times, timezone.now() - timedelta(days)))


def tables_holding(word):
    models = apps.get_models()
    return {m._meta.label for m in models if word in str(list(m._base_manager.values_list()))}


def keep_for(team, **days):
    return team.api(team.admin).ok("PATCH", "settings", days)


def start_with_file(team):
    [file] = files.upload(team.member, [SimpleUploadedFile(f"{WORD}.txt", b"stripes")])
    key = conversations.start_session(team.member, team.agent, f"Count {WORD}", [file.pk])
    return Session.objects.get(pk=key), file


def work(team, session):
    turn = last_turn(session)
    team.daemon.report(
        turn,
        wire.Prompted(text=f"Count {WORD}", briefing=f"Mind the {WORD}"),
        wire.Plan(entries=[{"text": f"Find {WORD}", "status": "pending"}]),
        wire.Usage(input_tokens=70, output_tokens=7),
    )
    approval = team.daemon.ask(turn, f"grep {WORD}")
    team.api(team.editor).ok("POST", f"approvals/{approval.pk}/decision", {"decision": "deny"})
    team.answer(session, f"Seven {WORD}.")
    search.catch_up(Session.objects.all())


def test_an_old_transcript_goes_with_every_copy_and_leaves_a_notice_and_its_usage(team):
    direct, file = start_with_file(team)
    room = team.add_room("ops", "public", team.member)
    message = team.say(team.member, room, f"@helper and the {WORD}?")
    for session in (direct, woken(message)):
        work(team, session)
    let_days_pass(31)
    copies, usage = tables_holding(WORD), list(Tally.objects.values())
    assert {"agent_sessions.Passage", "agent_sessions.Turn", "approvals.Approval"} <= copies
    tasks.sweep()
    assert tables_holding(WORD) == copies, "It is off by default"
    keep_for(team, transcript_days=32)
    tasks.sweep()
    assert tables_holding(WORD) == copies

    keep_for(team, transcript_days=30)
    tasks.sweep()
    assert tables_holding(WORD) <= {"orgs.AuditEntry"}
    assert not default_storage.exists(file.content.name)
    assert search.find(team.member, WORD) == ([], [])
    assert (list(Tally.objects.values()), last_turn(direct).tokens) == (usage, 77)
    assert direct.pk in [order.session for order in team.daemon.owed(wire.ForgetSession)]
    browser, api = team.browser(team.member), team.api(team.member)
    for path in (f"sessions/{direct.pk}", f"rooms/ops/threads/{message.conversation_id}"):
        assert "removed after 30 days without activity" in browser.get(f"/o/default/{path}").text
    [notice] = api.ok("GET", f"sessions/{direct.pk}/events")["items"]
    assert notice["kind"] == "notice"

    tasks.sweep()
    [entry] = AuditEntry.objects.filter(action="retention.swept")
    assert entry.changes == {"transcripts": 2, "conversations": 2}
    api.ok("POST", f"sessions/{direct.pk}/messages", {"text": "Again"})
    [order] = team.daemon.owed(wire.RunTurn)
    assert (order.text, order.has_history) == ("Again", False)


def test_sessions_in_use_and_other_organisations_settings_remove_nothing(team):
    running, file = start_with_file(team)
    idle = team.start(WORD)
    team.answer(idle)
    let_days_pass(9)
    members.update_org(team.outsider, {"transcript_days": 1, "file_days": 1})
    tasks.sweep()
    assert idle.events.count() > 1
    keep_for(team, transcript_days=1, file_days=1)
    tasks.sweep()
    assert idle.events.count() == 1
    assert WORD in running.events.first().data["text"]
    assert WORD in Conversation.objects.get(sessions=running).title
    assert default_storage.exists(file.content.name)


def test_a_sweep_that_is_cut_off_is_finished_by_the_next_and_spares_a_new_message(
    team, monkeypatch
):
    sessions = [team.start(WORD), team.start(WORD)]
    for session in sessions:
        team.answer(session, WORD)
    let_days_pass(9)
    keep_for(team, transcript_days=1)
    with monkeypatch.context() as patch:
        patch.setattr(batches, "delete", lambda rows: 1 / 0)
        tasks.sweep()
    first, second = sorted(sessions, key=lambda session: session.pk)
    assert first.events.filter(block=transcripts.MARK).exists()
    remove_copies = transcripts.remove_copies

    def woken_meanwhile(session, began):
        if session == second:
            team.api(team.member).ok(
                "POST", f"sessions/{second.pk}/messages", {"text": "Once more"}
            )
        remove_copies(session, began)

    monkeypatch.setattr(transcripts, "remove_copies", woken_meanwhile)
    tasks.sweep()
    assert [event.kind for event in first.events.all()] == ["notice"]
    assert [(event.kind, event.data["text"]) for event in second.events.order_by("seq")][1:] == [
        ("message", "Once more")
    ]
    assert team.daemon.prompt(second) == "Once more"


def test_an_old_file_or_screenshot_leaves_a_note_in_a_transcript_that_stays(team):
    session, file = start_with_file(team)
    shot = File(org=team.org, session=session, purpose=File.Purpose.SCREENSHOT)
    files.store(shot, "screenshot.png", ContentFile(b"picture"))
    with writing(session.pk) as transcript:
        step = {"computer": "kiosk", "title": "Look", "reason": "", "file": shot.pk}
        transcript.add(1, "screen", step | {"expires_at": "2999-01-01T00:00:00+00:00"})
    team.answer(session, "Seven.", "failed")
    let_days_pass(9)
    keep_for(team, file_days=5)
    tasks.sweep()
    assert list(File.objects.all()) == [shot]
    assert not default_storage.exists(file.content.name)
    keep_for(team, screenshot_days=5)
    tasks.sweep()
    assert not default_storage.exists(shot.content.name)
    page = team.browser(team.member).get(f"/o/default/sessions/{session.pk}").text
    assert f"{WORD}.txt · Removed by the retention policy" in page
    assert "The screenshot has expired" in page
    assert "Seven." in page
    assert last_turn(session).inbox[0]["attachments"] == []


@pytest.mark.parametrize("days", [-1, 10**6, "soon"])
def test_the_settings_take_only_a_number_of_days(team, days):
    assert team.api(team.admin)("PATCH", "settings", {"file_days": days}).status_code == 422
    page = team.browser(team.admin).post("/o/default/settings/retention", {"file_days": days})
    assert "file_days" in page.context["form"].errors


def test_the_page_changes_the_settings_and_an_empty_field_turns_one_off(team):
    keep_for(team, file_days=9)
    team.browser(team.admin).post("/o/default/settings/retention", {"transcript_days": 90})
    api = team.api(team.admin)
    assert api.ok("GET", "settings").items() >= {"transcript_days": 90, "file_days": 0}.items()
    assert "transcript_days: 90" in api.ok("GET", "configuration")["text"]
    changed = AuditEntry.objects.filter(action="settings.changed").latest("pk").changes
    assert changed["file_days"] == {"from": 9, "to": 0}
