"""Claude Code and Codex themselves make a small change with no card. Their model is scripted."""

import pytest

from tests import runtimes
from tests.fakes.git_host import TOKEN, GitHost
from tests.fakes.model import Call, Say, Shell, Write
from tests.jobs.workplace import CLAUDES_COMMIT
from tests.product import until


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_generalists_job_needs_no_card(own_server, tmp_path, name):
    host = GitHost(tmp_path)
    host.commit({"cart.py": "total = 1\n", "check.sh": "cat cart.py > checked"})
    with runtimes.scripted(name, own_server.env) as model, host.over_http() as url:
        api = own_server.start().client()
        until(lambda: name in api.get("machines/local")["runtimes"], "the runtime")
        api.post("repositories", name="shop", url=url, credential_kind="token", credential=TOKEN)
        api.post("rooms", name="dev", kind="public")
        inputs = {"runtime": name, "repository": "shop", "channel": "dev", "checks": "sh check.sh"}
        api.post("templates/generalist/apply", inputs=inputs)

        def worktree():
            return next((own_server.data / "daemon").glob("sessions/*/work-*"))

        model.script(
            Shell('cat "$AGENTCONSOLE_SKILLS/small-change/SKILL.md"'),
            Shell("git status --short && git grep -n total | sed -n '1,20p'"),
            lambda _: Write(str(worktree() / "tax.py"), "rate = 2\n"),
            lambda _: Shell(f"cd {worktree()} && sh check.sh 2>&1 | wc -l"),
            Shell(CLAUDES_COMMIT),
            Call("push"),
            Say("Pushed."),
        )
        session = api.start("generalist", "Add the tax rate, and open a PR.")

        def has_ended():
            assert api.get("approvals?state=pending")["items"] == []
            return "Pushed." in api.http.get(f"{session.route}/events").text

        until(has_ended, "the answer")
    branch = api.get(session.route)["branch"]
    assert "Run the checks" in model.last
    assert host.git("log", "-1", "--format=%s", branch) == "Round once"
    assert host.git("show", f"{branch}:tax.py", f"{branch}:checked") == "rate = 2\ntotal = 1"
