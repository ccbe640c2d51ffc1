"""Whole sessions through the real server and daemon."""

import json
import shlex
import subprocess

import pytest

from tests import runtimes
from tests.fakes.model import Model, Say, Shell, Write
from tests.product import PATIENCE, Server, until

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def origin(tmp_path):
    git("init", "-b", "main", tmp_path / "seed")
    git("-C", tmp_path / "seed", "commit", "--allow-empty", "-m", "Begin")
    git("clone", "--bare", tmp_path / "seed", tmp_path / "api.git")
    return tmp_path / "api.git"


def upload(api, name, data):
    return api.http.post("files", files={"file": (name, data)}).json()["id"]


def test_files_go_in_and_come_out(owner_api):
    ids = [upload(owner_api, "shot.png", PNG), upload(owner_api, "notes.txt", b"From a person")]
    session = owner_api.start(owner_api.agent(), "!prompt", files=ids)
    blocks = json.loads(session.answer())
    assert [block["mimeType"] for block in blocks if block["type"] == "image"] == ["image/png"]
    assert "attachments/notes.txt" in json.dumps(blocks)
    session.send("!sh cat .agentconsole/attachments/notes.txt\n!output report.md From the agent")
    file = session.next("file", name="report.md")
    assert "From a person" in session.answer()
    assert owner_api.http.get(f"files/{file['id']}").content == b"From the agent"


def test_a_request_past_the_size_limit_is_refused_and_the_server_goes_on(owner_api):
    response = owner_api.http.post("files", files={"file": ("big", bytes(65 * 2**20))})
    assert (response.status_code, "64 MB" in response.json()["detail"]) == (413, True)
    assert owner_api.get("machines/local")["online"]


def test_a_huge_tool_result_is_a_file_that_is_fetched_on_demand(owner_api):
    session = owner_api.start(owner_api.agent(), "!big 5000000\n!say Done")
    tool = session.next("tool", status="completed")
    assert len(json.dumps(tool)) < 100_000
    assert len(owner_api.http.get(f"files/{tool['file']}").content) >= 5_000_000
    assert session.answer() == "Done"


def test_a_printed_secret_is_in_no_event_export_log_or_stored_file(shared_server, owner_api):
    secret = "sk-0123456789-only-for-this-test"
    agent = owner_api.agent(secrets={"KEY": secret})
    session = owner_api.start(agent, f"{secret}\n!env KEY\n!run printf %s {secret} | wc -c")
    session.decide("allow_once")
    assert f"ran: {len(secret)}" in session.answer()
    for route in ("", "/events", "/export"):
        assert secret not in owner_api.http.get(session.route + route).text
    for path in [
        shared_server.log,
        *shared_server.data.glob("*"),
        *shared_server.data.glob("daemon/*"),
    ]:
        assert path.is_dir() or secret.encode() not in path.read_bytes(), path


def test_the_worktrees_changes_are_shown_and_pushed_to_its_own_branch(owner_api, origin):
    session = owner_api.start(owner_api.agent(repository=str(origin)), "!edit a.py x = 1")
    session.answer()
    [diff] = owner_api.get(f"{session.route}/changes")["files"]
    assert (diff["path"], "+x = 1" in diff["patch"]) == ("a.py", True)
    owner_api.post(f"{session.route}/push", message="Add a")
    branch = owner_api.get(session.route)["branch"]
    assert git("-C", origin, "log", "--format=%s", branch) == "Add a\nBegin\n"
    assert git("-C", origin, "log", "--format=%s", "main") == "Begin\n"


def test_a_repository_that_cannot_be_cloned_fails_clearly_and_loses_no_message(owner_api, origin):
    moved = origin.rename(origin.with_name("away"))
    session = owner_api.start(owner_api.agent(repository=str(origin)), "Still wanted")
    end = session.next("turn_end", outcome="failed")
    assert (end["layer"], "api.git" in end["message"], bool(end["advice"])) == (
        "machine",
        True,
        True,
    )
    moved.rename(origin)
    owner_api.post(f"{session.route}/continue")
    assert session.answer() == "Still wanted"


def test_deleting_a_session_clears_its_machine_of_all_but_unpushed_work(
    shared_server, owner_api, origin
):
    scratch = owner_api.start(owner_api.agent(), "!output report.md Private")
    working = owner_api.start(owner_api.agent(repository=str(origin)), "!edit a.py x = 1")
    for session in (scratch, working):
        session.answer()
        owner_api.call("DELETE", session.route)
    gone, kept = (shared_server.data / "daemon" / "sessions" / s.id for s in (scratch, working))
    until(lambda: not gone.exists() and not list(kept.glob("*/.agentconsole")))
    until(lambda: not (kept / "home").exists())
    assert [path.read_text().strip() for path in kept.glob("*/a.py")] == ["x = 1"]


def test_a_terminal_holds_our_side_off_until_it_exits(shared_server, owner_api):
    session = owner_api.start(owner_api.agent(), "!edit note.txt From the agent")
    session.answer()
    command = shlex.split(owner_api.post(f"{session.route}/terminal")["command"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=shared_server.env, **pipes) as terminal:
        print("cat note.txt; echo", file=terminal.stdin, flush=True)
        until(lambda: "From the agent" in terminal.stdout.readline())
        assert session.send("!sh cat note.txt").state == "terminal"
        assert owner_api.http.delete(f"{session.route}/terminal").status_code == 409
        terminal.communicate("echo From the terminal > note.txt", timeout=PATIENCE)
    assert session.answer().strip() == "From the terminal"


def test_a_script_runs_after_its_approval_with_the_message_on_standard_input(owner_api):
    agent = owner_api.agent(runtime="script", command="tr a-z A-Z", ask_first=True)
    session = owner_api.start(agent, "quiet; $(words)")
    assert session.decide("allow_once")["operation"]["command"] == "tr a-z A-Z"
    assert session.answer() == "QUIET; $(WORDS)"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_runtime_edits_unasked_and_runs_a_command_once_allowed(name, tmp_path, origin):
    server = Server(tmp_path)
    with Model() as model:
        server.env |= runtimes.set_up(name, server.env["HOME"], model.url, server.env["PATH"])
        try:
            api = server.start().client()
            session = api.start(api.agent(runtime=name, repository=str(origin)), "Hello")
            session.answer()
            [worktree] = (server.data / "daemon" / "sessions" / session.id).glob("work-*")
            steps = Write(str(worktree / "a.txt"), "a\n"), Shell("touch b"), Shell("touch c")
            model.script(*steps, Say("Finished."))
            session.send("Make the files")
            assert session.decide("allow_once")["operation"]["command"] == "touch b"
            session.decide("deny", reason="Two are enough")
            session.answer()
            assert "Two are enough" in model.last
            changed = api.get(f"{session.route}/changes")["files"]
            assert [diff["path"] for diff in changed] == ["a.txt", "b"]
            assert api.get(session.route)["tokens"] > 0
        finally:
            server.close()
