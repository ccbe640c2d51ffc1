"""A read-only session on the real daemon, also with the real runtimes and a scripted model."""

import pytest

from daemon import wire
from tests import runtimes
from tests.daemon.harness import repository, script, spec, write
from tests.fakes.model import Say, Shell, Write
from tests.programs import sandbox


def test_without_a_sandbox_it_is_refused(server, unstarted, tmp_path):
    (unstarted.data / "runtimes.toml").unlink()
    write(unstarted.data / "isolation.toml", "sandbox = false\n")
    unstarted.start()
    agent = script(f"touch {tmp_path}/ran", is_read_only=True)
    assert "A read-only session runs only in a sandbox" in server.run(agent, "Go").failure.message
    assert not (tmp_path / "ran").exists()
    for question in (wire.OpenTerminal(session=agent), wire.PushBranch(session=agent, message="a")):
        assert "read-only" in server.ask(question).text


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_runtime_looks_unasked_and_cannot_write_even_if_allowed(
    server, unstarted, host, name
):
    sandbox()
    (unstarted.data / "runtimes.toml").unlink()
    unstarted.grant()
    with runtimes.scripted(name, unstarted.env) as model:
        unstarted.start()
        agent = spec(runtime=name, repository=repository(host.path), is_read_only=True)
        looks = ["git log --stat", "git diff HEAD", "grep -rn print src"]
        model.script(*(Shell(command, escalate=False) for command in looks), Say("Seen."))
        turn = server.run(agent, "Look")
        assert (turn.answer, turn.all(wire.PermissionAsked)) == ("Seen.", [])
        assert "3 files changed" in model.last
        assert "src/app.py:1:print(1)" in model.last

        readme = unstarted.worktree() / "README"
        model.script(Shell("echo two > README"), Write(str(readme.with_name("new")), "two\n"))
        assert server.begin(agent, "Write").decide(True).decide(True, count=2).answer == "Done."
        assert (readme.read_text(), readme.with_name("new").exists()) == ("one\n", False)
