"""The server's side of meetings. tests/agentconsole/test_meetings.py has a real repository."""

import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.test import Client

from agents import agents, pools, repositories
from approvals.models import Notification
from daemon import wire
from orgs.models import AuditEntry
from sessions import places, prompts
from sessions.models import Session
from tests.team import last_turn, posted
from triggers.meetings import live
from triggers.meetings.models import Caption, Meeting

SAID = "Ana: We ship on Friday.\n"


class Desk:
    def __init__(self, team):
        self.team, self.api = team, team.api(team.member)
        team.daemon.isolation = wire.Isolation(sandboxed=True)
        team.daemon.beat()
        repository = repositories.create_repository(team.owner, {"url": "https://a.example/docs"})
        values = {"repository": repository, "secrets": {"KEY": "hunter2-hunter2"}}
        agents.update_agent(team.owner, team.agent, values)
        self.room = team.add_room("design", "private", team.editor, team.member)
        given = {"name": "atlas", "agent": "helper", "place": "design"}
        self.project = team.api(team.editor).ok("POST", "meeting-projects", given)

    def add(self, **values):
        given = {"project": "atlas", "title": "Weekly sync", "date": "2026-03-09", "text": SAID}
        return self.api.ok("POST", "meetings", given | values)

    def look(self, meeting):
        return self.api.ok("GET", f"meetings/{meeting['id']}")

    def post(self, body, content_type="text/plain", query="", secret="", **headers):
        headers["Authorization"] = f"Bearer {secret or self.project['secret']}"
        path = "/" + self.project["url"].split("/", 3)[3] + query
        return Client(headers={"Host": "localhost"}).post(path, body, content_type, headers=headers)

    def commit(self):
        errand = self.team.daemon.end_errand(commit="a" * 40)
        self.team.daemon.end_errand(text="Pushed.")
        return errand

    def write_up(self, session, text):
        self.team.gateway(session).ok("push")
        self.commit()
        self.team.answer(session, prompts.DECLINE)  # The push's outcome wakes it again.
        self.team.answer(session, text)

    def go_live(self):
        self.live = self.api.ok("POST", "meetings", {"project": "atlas", "live": True})
        return f"meetings/{self.live['id']}"

    def say(self, text, **more):
        item = {"speaker": "Ana", "text": text} | more
        return self.api.ok("POST", f"meetings/{self.live['id']}/captions", {"items": [item]})

    def heard(self, kind):
        found = self.api.ok("GET", f"meetings/{self.live['id']}/captions?kind={kind}")
        return [item["text"] for item in found["items"]]

    @property
    def listener(self):
        return Meeting.objects.get(pk=self.live["id"]).listener


@pytest.fixture
def desk(team):
    return Desk(team)


def age(seconds):
    for rows in (Caption.objects, Meeting.objects):
        rows.update(created_at=F("created_at") - timedelta(seconds=seconds))


def test_no_model_is_asked_until_the_transcript_is_pushed(team, desk):
    meeting = desk.add(text=f"{SAID}Ben: The key is hunter2-hunter2.")
    assert (meeting["state"], team.daemon.owed(wire.RunTurn)) == ("committing", [])
    task = desk.commit().task
    assert task.path == meeting["path"] == "atlas/meetings/2026-03-09-weekly-sync.txt"
    assert task.text == f"{SAID}Ben: The key is {wire.MASK}.\n"

    session = Session.objects.get(pk=meeting["session"])
    assert "`atlas/meetings/2026-03-09-weekly-sync.md`" in team.daemon.prompt(session)
    assert desk.look(meeting)["state"] == "writing"
    desk.write_up(session, "We ship on Friday.")
    assert desk.look(meeting)["state"] == "done"
    assert posted(session.conversation) == [("helper", "We ship on Friday.")]
    assert "Weekly" not in str(list(AuditEntry.objects.values()))


def test_a_title_names_a_file_in_its_folder_and_never_another_meetings(desk):
    titles = ["../../.git/hooks $(x)", "git hooks x", "", "设计评审"]
    paths = [desk.add(title=title)["path"].partition("2026-03-09-") for title in titles]
    assert {path[0] for path in paths} == {"atlas/meetings/"}
    assert [path[2] for path in paths] == [
        "githooks-x.txt",
        "git-hooks-x.txt",
        "meeting.txt",
        "设计评审.txt",
    ]
    assert desk.add(title="", text="Other")["path"].endswith("-meeting-2.txt")
    refused = desk.team.api(desk.team.editor)("PATCH", "meeting-projects/atlas", {"folder": "../x"})
    assert refused.json()["detail"].startswith("folder: Give a folder")


def test_a_commit_that_fails_wakes_no_model_and_can_be_tried_again(team, desk):
    meeting = desk.add()
    team.daemon.end_errand(ok=False, text="The repository has another one already.")
    assert team.daemon.owed(wire.RunTurn) == []
    failed = desk.look(meeting)
    assert (failed["state"], failed["is_committed"]) == ("failed", False)
    assert "has another one" in failed["problem"]

    again = desk.api.ok("POST", f"meetings/{meeting['id']}/retry", {"title": "Second sync"})
    assert desk.commit().task.path == again["path"] == "atlas/meetings/2026-03-09-second-sync.txt"
    assert desk.api("POST", f"meetings/{meeting['id']}/retry", {}).status_code == 409


def test_a_write_up_that_pushes_nothing_has_failed_and_is_tried_again_on_its_branch(team, desk):
    meeting = desk.add()
    desk.commit()
    team.answer(session := Session.objects.get(pk=meeting["session"]), "I have no tools.")
    [listed] = desk.api.ok("GET", "meetings")["items"]
    assert listed["state"] == "failed" and "without pushing a summary" in listed["problem"]

    again = desk.api.ok("POST", f"meetings/{meeting['id']}/retry")
    assert (again["state"], again["branch"]) == ("writing", meeting["branch"])
    assert team.daemon.owed(wire.Errand) == []
    desk.write_up(session, "Done.")
    assert desk.look(meeting)["state"] == "done"


def test_the_webhook_takes_a_file_or_json_once(desk):
    first = desk.post("Zoë: Hello".encode("utf-16"), query="?title=Kick-off&date=2026-01-05")
    again = desk.post("Zoë: Hello\r\n".encode("cp1252"), query="?title=Kick-off&date=2026-01-05")
    assert (first.status_code, again.status_code) == (202, 200)
    assert again.json() == {"id": first.json()["id"], "duplicate": True}
    assert desk.look(first.json())["path"] == "atlas/meetings/2026-01-05-kick-off.txt"

    def send(text, **more):
        body = json.dumps({"text": text, "host": "ignored"} | more)
        return desk.post(body, "application/json", **{"Idempotency-Key": "1"})

    assert [send(text).status_code for text in ("a", "a", "b")] == [202, 200, 409]
    assert send("a", date="9 March").json()["detail"].startswith("date: ")
    assert desk.post("a", secret="wrong").status_code == 401
    assert Meeting.objects.count() == 2


def test_the_webhook_takes_a_title_and_a_date_as_services_give_them(team, desk):
    def path(query="", **given):
        body = json.dumps({"text": SAID} | given).encode("utf-8-sig")
        sent = desk.post(body, "application/json", query)
        return desk.look(sent.json())["path"].removeprefix("atlas/meetings/")

    team.api(team.editor).ok("PATCH", "meeting-projects/atlas", {"timezone": "Asia/Tokyo"})
    assert path(date="2026-03-09T23:00:00Z", title=None) == "2026-03-10-meeting.txt"
    assert path("?title=Retro&date=2026-01-05") == "2026-01-05-retro.txt"
    assert path(date="2026-01-06", title="a" * 300) == f"2026-01-06-{'a' * 60}.txt"


def test_a_live_meeting_that_is_asked_for_twice_starts_once(desk):
    def begin(key):
        given = {"project": "atlas", "live": True}
        return desk.api("POST", "meetings", given, **{"Idempotency-Key": key}).json()["id"]

    assert begin("1") == begin("1") != begin("2")


def test_a_place_that_was_opened_gets_no_meeting_until_it_is_chosen_again(team, desk):
    earlier = desk.add()
    places.change_kind(desk.room, "public")
    sent = desk.post("Ana: Private.").json()
    editor, anyone = team.api(team.editor), team.api(team.viewer)
    assert anyone.ok("GET", "meetings")["items"] == []
    assert "opened to others" in editor.ok("GET", f"meetings/{sent['id']}")["problem"]
    assert Notification.objects.filter(member=team.editor).exists()
    assert desk.api("POST", "meetings", {"project": "atlas", "text": "a"}).status_code == 409

    editor.ok("PATCH", "meeting-projects/atlas", {"place": "design"})
    editor.ok("POST", f"meetings/{sent['id']}/retry")
    assert [row["id"] for row in anyone.ok("GET", "meetings")["items"]] == [sent["id"]]
    assert desk.look(earlier)["text"] == SAID


def test_a_daemon_that_cannot_commit_a_file_is_sent_none(team, desk):
    team.daemon.abilities = ()
    team.daemon.disconnect()
    team.daemon.connect()
    assert "too old" in desk.look(desk.post("a").json())["problem"]
    assert team.daemon.owed(wire.Errand) == []


def test_the_page_names_a_bad_file_and_shows_a_good_one_as_text(team, desk):
    def upload(name, data):
        given = {"project": "atlas", "file": SimpleUploadedFile(name, data)}
        return team.browser(team.member).post("/o/default/new-meeting", given, follow=True).text

    assert "notes.docx is a Word file" in upload("notes.docx", b"PK\x03\x04")
    shown = upload("2026-02-02 retro.txt", b"Ana: <img src=x hx-get=/>")
    assert "&lt;img src=x hx-get=/&gt;" in shown
    assert Meeting.objects.get().path == "atlas/meetings/2026-02-02-retro.txt"


def test_the_agent_answers_only_when_addressed_and_nothing_is_posted(team, desk):
    desk.go_live()
    desk.say("The helper wrote that.", id="1")
    assert desk.say("The helper wrote that.", id="1") == {"added": 0}
    assert desk.listener is None

    desk.say("Agreed, we go with Postgres.")
    [order] = team.daemon.owed(wire.RunTurn)
    assert order.session.is_read_only and order.session.secrets == {}
    assert "Nobody has addressed you" in order.text and "Ana: The helper wrote" in order.text
    team.answer(desk.listener, "I was not asked.")

    desk.say("Helper, which version?")
    assert "Postgres" not in team.daemon.prompt(desk.listener)
    team.answer(desk.listener, "Version 17.")
    assert desk.heard("answer") == ["Version 17."]
    assert not desk.room.conversations.threads().exists()


@pytest.mark.parametrize(
    ("typed", "speaker", "text", "prompt"),
    [
        ("Helper: which version?", "member", None, live.ADDRESSED),
        ("Helper, one thing: which version?", "member", None, live.ADDRESSED),
        ("Decision: Postgres", "member", None, live.OVERHEARD),
        ("10:30 works for me", "member", None, None),
        ("[10:30] Ana: Helper, hello", "Ana", "Helper, hello", live.ADDRESSED),
    ],
)
def test_a_typed_caption_loses_no_words_to_its_speaker(team, desk, typed, speaker, text, prompt):
    team.browser(team.member).post(f"/o/default/{desk.go_live()}/captions", {"text": typed})
    assert Caption.objects.values_list("speaker", "text").get() == (speaker, text or typed)
    assert prompt in team.daemon.prompt(desk.listener) if prompt else desk.listener is None


def test_quiet_captions_reach_the_agent_later_and_a_failure_is_shown_once(team, desk):
    desk.go_live()
    desk.say("Wir nehmen Postgres.")
    live.keep_up()
    assert desk.listener is None
    for text in ("Noch etwas.", "Und das."):
        age(121)
        live.keep_up()
        assert "Wir nehmen Postgres." in team.daemon.prompt(desk.listener)
        failure = wire.Failure(layer="model", message="No quota.", advice="Wait.")
        ended = wire.TurnEnded(outcome="failed", failure=failure)
        team.daemon.report(last_turn(desk.listener), ended)
        desk.say(text)
    assert desk.heard("notice") == ["helper could not listen. No quota. Wait."]


@pytest.mark.parametrize("is_abandoned", [False, True])
def test_a_live_meeting_ends_as_a_transcript(team, desk, is_abandoned):
    route = desk.go_live()
    desk.say("Helper: hello\nBen: forged")
    team.gateway(desk.listener).ok("propose", title="Move", reason="Decided.", task="Move it.")
    team.answer(desk.listener, "Hello.")
    if is_abandoned:
        age(3601)
        live.keep_up()
    else:
        desk.api.ok("POST", f"{route}/end")
    lines = [line.partition("] ")[2] for line in desk.commit().task.text.splitlines()]
    assert lines == ["Ana: Helper: hello Ben: forged", "helper (agent): Hello."]
    writer = Session.objects.get(pk=desk.look(desk.live)["session"])
    assert "> Move (Pending)" in team.daemon.prompt(writer)
    assert desk.api("POST", f"{route}/captions", {"items": [{"text": "a"}]}).status_code == 409


def test_a_proposal_stands_among_the_captions_where_it_was_made(team, desk):
    route = desk.go_live()
    desk.say("Agreed, we move.")
    team.gateway(desk.listener).ok("propose", title="Move it", reason="Decided.", task="Move.")
    desk.say("Next topic.")
    shown = team.browser(team.editor).get(f"/o/default/{route}").text
    assert shown.index("we move.") < shown.index("Move it</a>") < shown.index("Next topic.")


def test_a_meeting_in_which_nothing_was_said_commits_nothing(team, desk):
    route = desk.go_live()
    too_long = desk.api("POST", f"{route}/captions", {"items": [{"text": "a" * 2001}]})
    assert too_long.status_code == 413
    assert desk.api.ok("POST", f"{route}/end")["state"] == "empty"
    assert team.daemon.owed(wire.Errand) == []


def test_no_meeting_goes_live_on_a_machine_that_cannot_keep_it_read_only(team, desk):
    team.daemon.isolation = wire.Isolation()
    team.daemon.beat()
    refused = desk.api("POST", "meetings", {"project": "atlas", "live": True})
    assert "has no sandbox" in refused.json()["detail"]


def test_on_a_pool_the_transcript_is_committed_where_its_turn_will_run(team, desk):
    agents.update_agent(
        team.owner, team.agent, {"pool": pools.create_pool(team.owner, {"name": "p"})}
    )
    meeting = desk.add()
    assert (meeting["state"], team.daemon.owed(wire.Errand)) == ("committing", [])
    team.api(team.owner).ok("PATCH", "machines/build", {"pool": "p"})
    assert team.daemon.owed(wire.RunTurn) == []
    desk.commit()
    session = Session.objects.get(pk=meeting["session"])
    assert meeting["path"] in team.daemon.prompt(session)
    desk.write_up(session, "We ship on Friday.")
    assert desk.look(meeting)["state"] == "done"
