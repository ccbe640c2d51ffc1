"""Meetings through the real server and daemon, into a real Git repository."""

import json

import httpx
import pytest

from tests.office import open_office
from tests.product import until
from tests.programs import sandbox

VTT = "WEBVTT\r\n\r\n00:01.000 --> 00:04.000\r\n<v Zoë>Carts expire after a week.\r\n"
STEM = "atlas/meetings/2026-03-09-cart-review"
WRITE_UP = f"""\
!sh git grep -hc week {STEM}.txt > {STEM}.md && echo "Carts expire after a week." >> design.md
!tool comment_on_issue {{"number": 1, "text": "Decided: a week."}}
!tool push
!tool open_pull_request {{"title": "Cart review"}}"""


@pytest.fixture
def office(tmp_path):
    with open_office(tmp_path, "github") as office:
        fake, owner = office.fake, office.owner
        office.chat = fake.add_chat("docs", "private")
        fake.push(office.chat, fake.admin, {"design.md": "# Carts\n"})
        fake.open_issue(office.chat, fake.admin, "When do carts expire?")
        given = {"platform": "github", "name": "chat", "base_url": fake.url, "events": "webhook"}
        owner.post("connections", **given, credentials=fake.credentials)
        office.wait_until_connected()
        owner.post("repositories", url=fake.clone_url(office.chat), credential_kind="github_app")
        owner.agent(name="scribe", repository="docs")
        owner.post("rooms", name="design", kind="public")
        given = {"name": "atlas", "agent": "scribe", "place": "design"}
        office.project = owner.post("meeting-projects", **given)
        yield office


def settled(office, meeting_id):
    def look():
        meeting = office.owner.get(f"meetings/{meeting_id}")
        return meeting["state"] in ("done", "failed") and meeting

    return until(look, "the write-up")


def test_a_transcript_is_committed_raw_and_written_up_even_across_a_kill(office):
    fake, chat, owner = office.fake, office.chat, office.owner
    owner.call("PATCH", "meeting-projects/atlas", prompt=WRITE_UP)

    def send(text):
        url = f"{office.project['url']}?title=Cart+review&date=2026-03-09"
        headers = {"Authorization": f"Bearer {office.project['secret']}"}
        sent = httpx.post(url, content=text.encode("utf-16"), headers=headers, trust_env=False)
        return sent.json()["id"]

    meeting_id = send(VTT)
    office.server.kill()
    office.restart()
    meeting = settled(office, meeting_id)
    assert (meeting["state"], meeting["problem"]) == ("done", "")

    branch = meeting["branch"]
    assert fake.pull(chat, 2)["head"]["ref"] == branch
    raw, written = fake.git(chat, "rev-list", "--reverse", f"main..{branch}").split()
    assert fake.git(chat, "diff", "--name-only", "main", raw).split() == [f"{STEM}.txt"]
    assert fake.git(chat, "show", f"{raw}:{STEM}.txt").strip() == VTT.replace("\r", "").strip()
    assert fake.git(chat, "show", f"{written}:{STEM}.md").strip() == "1"
    assert "expire" in fake.git(chat, "show", f"{written}:design.md")
    assert ["Decided: a week." in each["body"] for each in fake.comments(chat, 1)] == [True]
    assert owner.get("approvals")["items"] == []

    # The repository keeps a file that the console has forgotten.
    fake.merge(chat, 2, fake.admin)
    owner.call("DELETE", f"meetings/{meeting_id}")
    clash = settled(office, send("Another meeting."))
    assert f"has another {STEM}.txt already" in clash["problem"]


def test_a_live_meeting_is_answered_and_its_decision_is_only_proposed(office):
    sandbox()
    fake, chat, owner = office.fake, office.chat, office.owner
    route = "meetings/" + owner.post("meetings", project="atlas", title="Carts", live=True)["id"]

    def say(text):
        owner.post(f"{route}/captions", items=[{"speaker": "Ana", "text": text}])

    say("Scribe, what is the design? !sh git grep -h Carts; echo > new.md")
    [answer] = until(lambda: owner.get(f"{route}/captions?kind=answer&wait=5")["items"], "answer")
    assert "# Carts" in answer["text"] and "Read-only file system" in answer["text"]

    task = {"title": "Expire carts", "reason": "Decided.", "task": "Make carts expire."}
    say(f"Agreed. !tool propose {json.dumps(task)}")
    [card] = until(lambda: owner.get("approvals?state=pending")["items"], "the proposal")
    assert card["title"] == "Expire carts"
    assert fake.git(chat, "branch", "--format=%(refname:short)").split() == ["main"]

    meeting = owner.post(f"{route}/end")
    until(lambda: owner.get(route)["is_committed"], "the commit")
    committed = fake.git(chat, "show", f"{meeting['branch']}:{meeting['path']}")
    assert "Ana: Scribe, what is the design?" in committed
    assert "scribe (agent): # Carts" in committed
