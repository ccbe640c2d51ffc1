"""`agentconsole apply` and `export` as real processes."""

from pathlib import Path

EVERYTHING = Path(__file__).with_name("everything.yaml")


def test_a_folder_on_which_no_server_has_run_takes_a_file_and_then_serves_it(own_server, tmp_path):
    run, fresh = own_server.run, tmp_path / "fresh"
    alone = {"DATABASE_URL": "", "REDIS_URL": ""}  # Only SQLite's database can be yet to come.
    dry = run("apply", EVERYTHING, "--dry-run", "--data", fresh, **alone)
    assert ("+runtime: codex" in dry.stdout, fresh.exists()) == (True, False), dry.stderr
    assert "There is no database" in run("export", "--data", fresh, **alone).stderr

    text = (
        "agents:\n  - {name: first, machine: local, runtime: fake, secrets: {KEY: {env: MINE}}}\n"
    )
    wrong = run("apply", "-", stdin=text)
    assert (wrong.returncode, wrong.stdout) == (1, "")
    assert "standard input, line 2: agents.secrets.KEY" in wrong.stderr
    assert "1 change made" in run("apply", "-", stdin=text, MINE="a-dummy-value").stdout

    api = own_server.start().client()
    assert api.start("first", "!say Hello.").answer() == "Hello."
    assert api.get("agents/first/versions")["items"][0]["author"] == "command line"

    done = run("apply", EVERYTHING, "--org", "second")
    assert "The secret of the webhook alerts" in done.stdout, done.stderr
    assert run("export", "--org", "second").stdout == EVERYTHING.read_text()


def test_a_running_server_is_reached_by_its_folder_or_by_a_token(
    shared_server, owner_api, unique, tmp_path
):
    run, file = shared_server.run, tmp_path / "team.yaml"
    remote = {"AGENTCONSOLE_URL": owner_api.url, "AGENTCONSOLE_TOKEN": owner_api.token}
    entry = f"agents:\n- name: {unique}\n  machine: local\n  runtime: fake\n"
    file.write_text(f"{entry}  paused: true\n  secrets: {{KEY: {{env: MINE}}}}\n")
    done = run("apply", file, MINE="a-dummy-value", AGENTCONSOLE_DATA="/nowhere", **remote)
    assert done.stdout == f"add agent {unique}\n1 change made.\n", done.stderr
    assert owner_api.get(f"agents/{unique}")["secret_names"] == ["KEY"]
    assert f"name: {unique}" in run("export", **remote).stdout
    assert "not other" in run("export", "--org", "other", **remote).stderr

    session = owner_api.start(unique, "!say Awake.")
    file.write_text(f"{entry}  paused: false\n")
    remote["AGENTCONSOLE_TOKEN"] = "not-used"
    assert "-paused: true" in run("apply", file, "--data", shared_server.data, **remote).stdout
    assert session.answer() == "Awake."
