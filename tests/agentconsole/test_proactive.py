"""Checks and proposals through the real server, daemon and sandbox, with a scripted agent.

They prove the wiring, and nothing of a model's judgement.
"""

import json

import pytest

from tests.office import open_office
from tests.product import Watched, until
from tests.programs import sandbox


@pytest.fixture
def office(tmp_path):
    """Its agent `writer` works on the private repository `office.chat`, and may do anything."""
    sandbox()
    with open_office(tmp_path, "github") as office:
        fake, owner = office.fake, office.owner
        office.person = fake.add_person("first")
        office.chat = fake.add_chat("shop", "private", office.person)
        fake.push(
            office.chat, fake.admin, {"design.md": "It retries 3 times.\n", "app.py": "N = 3\n"}
        )
        given = {"platform": "github", "name": "chat", "base_url": fake.url, "events": "webhook"}
        owner.post("connections", **given, credentials=fake.credentials)
        office.wait_until_connected()
        url = fake.clone_url(office.chat)
        set_up = "touch set-up-ran"
        owner.post("repositories", url=url, credential_kind="github_app", setup_command=set_up)
        owner.agent(name="writer", repository="shop", secrets={"DEPLOY_KEY": "can-deploy-anything"})
        owner.post("agents/writer/rules", effect="allow", subject="command", pattern="*")
        yield office


def adopt(owner, preset, *script):
    """The fake agent cannot follow the preset's prose, so its commands are added to that."""
    made = owner.post("responsibilities", name="watch", agent="writer", preset=preset)
    owner.call("PATCH", "responsibilities/watch", prompt="\n".join([made["prompt"], *script]))


def proposing(title, *task):
    """Escaped, so that the check does not run the task's commands itself."""
    arguments = json.dumps({"title": title, "reason": "It is behind.", "task": "\n".join(task)})
    return "!tool propose " + arguments.replace("!", "\\u0021")


def test_a_merge_is_checked_without_writing_and_its_proposal_runs_once_across_a_kill(
    office, tmp_path
):
    fake, chat, owner = office.fake, office.chat, office.owner
    owner.post("rooms", name="general", kind="public", agents=["writer"])
    shared, go = tmp_path / "shared.txt", tmp_path / "go"
    adopt(
        owner,
        "design-drift",
        "!run git log -1 --format=%s",
        "!run cat design.md app.py",
        "!sh ls; echo changed > design.md; git commit --allow-empty -m x",
        f"!sh touch {shared}; echo key=$DEPLOY_KEY.",
        "!edit design.md changed",
        "!run touch allowed-by-rule",
        "!tool push",
        '!tool post {"place": "general", "text": "Hello"}',
        '!tool open_pull_request {"title": "Unasked"}',
        proposing(
            "Update design.md after #1",
            f"!sh echo ran >> {shared}; echo It retries 5 times. > design.md",
            f"!wait {go}",
            "!tool push",
            '!tool open_pull_request {"title": "Say five"}',
        ),
    )
    number = fake.open_pull(chat, office.person, {"app.py": "N = 5\n"}, title="Retry more")
    fake.merge(chat, number, office.person)
    [run] = until(lambda: owner.get("responsibilities/watch/checks")["items"], "the check")
    check = Watched(owner, run["session"])
    told = check.next("message")["text"]
    assert all(part in told for part in ("Retry more", "+N = 5"))
    said = check.answer()
    assert "ran: Merge pull request #1" in said
    assert "It retries 3 times.\nN = 5" in said
    assert said.count("Read-only file system") >= 2
    assert ("key=." in said, "set-up-ran" in said, shared.exists()) == (True, False, False)
    assert said.count("refused: This session only looks") == 3
    asked = [event["state"] for event in check.events if event["kind"] == "approval"]
    assert asked == ["allowed", "allowed", "denied", "denied"]
    [worktree] = (office.server.data / "daemon" / "sessions" / check.id).glob("work-*")
    assert (worktree / "design.md").read_text() == "It retries 3 times.\n"
    assert (len(fake.repos[chat].pulls), fake.messages(chat)) == (1, [])

    [proposal] = owner.get("approvals?state=pending")["items"]
    decision = f"approvals/{proposal['id']}/decision"
    work = owner.post(decision, decision="allow_once")["proposal"]["work_session"]
    office.server.kill()
    office.restart()
    assert owner.http.post(decision, json={"decision": "allow_once"}).status_code == 409
    go.touch()
    assert "Opened pull request #2" in Watched(owner, work).answer()
    assert shared.read_text() == "ran\n"
    assert len(owner.get("sessions?agent=writer")["items"]) == 2


def test_a_question_asked_three_times_is_proposed_until_that_is_declined(office):
    owner = office.owner
    for name, kind in (("general", "public"), ("hiring", "private")):
        owner.post("rooms", name=name, kind=kind, agents=["writer"])
    asked = ["How do I get on the VPN?", "Where is the VPN profile?", "VPN set-up, anyone?"]
    for text in asked:
        owner.post("rooms/general/threads", text=text)
    owner.post("rooms/hiring/threads", text="Whom shall we hire?")
    idea = proposing("Document the VPN", "Write docs/vpn.md.")
    adopt(owner, "repeated-questions", "!tool read_questions", idea)

    said = Watched(owner, owner.post("responsibilities/watch/checks")["session"]).answer()
    assert all(text in said for text in asked)
    assert "hire" not in said
    [proposal] = owner.get("approvals?state=pending")["items"]
    owner.post(f"approvals/{proposal['id']}/decision", decision="deny", reason="IT has a page.")

    said = Watched(owner, owner.post("responsibilities/watch/checks")["session"]).answer()
    assert 'repeats "Document the VPN" (declined: "IT has a page.")' in said
    assert owner.get("approvals?state=pending")["items"] == []
