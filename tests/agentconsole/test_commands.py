import signal
import socket
import stat
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from agentconsole.ask import follow
from tests import size
from tests.product import PATIENCE, declare_fake_runtime, until


def assert_fails(done, cause):
    assert done.returncode != 0
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_taken_port_is_named(own_server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_fails(own_server.run("serve", "--port", port), f"Port {port} is already in use")
    assert own_server.daemon is None


def test_a_second_server_on_one_folder_leaves_the_first_alone(shared_server, owner_api):
    assert_fails(shared_server.run("serve", "--port", 0, REDIS_URL=""), "already running")
    assert owner_api.get("machines/local")["online"]


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["serv"], {}, "No such command"),
        (["serve"], {"AGENTCONSOLE_PUBLIC_URL": "example.com"}, "must be like https://"),
        (["serve"], {"AGENTCONSOLE_PUBLIC_URL": "https://a.example/sub"}, "with no path"),
        (["serve", "--data", "/dev/null"], {}, "is a file"),
        (["add-user", "nonsense"], {}, "valid email"),
        (["add-user", "a@example.com", "--org", "a/b"], {}, "Use letters"),
        (["add-user", "a@example.com", "--role", "king"], {}, "king"),
        (["daemon"], {}, "--server"),
        (["ask", "a", "b"], {}, "AGENTCONSOLE_TOKEN"),
    ],
)
def test_a_wrong_command_names_its_cause(shared_server, arguments, variables, cause):
    assert_fails(shared_server.run(*arguments, **variables), cause)


@pytest.mark.size("single")
def test_a_database_without_its_key_is_not_given_a_new_one(own_server):
    (own_server.data / "db.sqlite3").touch()
    assert_fails(own_server.run("serve", "--port", 0), "secret.key is missing")


def test_keys_and_data_are_readable_by_their_owner_alone(shared_server):
    stored = [] if size.SCALED else ["db.sqlite3", "db.sqlite3-wal"]
    for name in ("secret.key", "daemon/enrolment.json", *stored):
        assert stat.S_IMODE((shared_server.data / name).stat().st_mode) == 0o600, name


def test_the_public_url_drives_every_link_and_allowed_host(own_server):
    own_server.env["AGENTCONSOLE_PUBLIC_URL"] = "https://Agents.example.com/"
    own_server.start()
    del own_server.env["AGENTCONSOLE_PUBLIC_URL"]
    assert own_server.owner_link.startswith("https://agents.example.com/link/")
    assert own_server.add_user("a@example.com").startswith("https://agents.example.com/link/")
    command = own_server.client().post("machines", name="remote")["command"]
    assert "--server https://agents.example.com " in command
    with httpx.Client(base_url=own_server.url, trust_env=False) as web:
        public = web.get("/sign-in", headers={"Host": "agents.example.com"})
        assert "Secure" in public.headers["Set-Cookie"]
        assert "AGENTCONSOLE_PUBLIC_URL" in web.get("/", headers={"Host": "other.example"}).text
        assert web.get("/healthz", headers={"Host": "other.example"}).status_code == 200


def ask(server, api, *arguments, **options):
    return server.run(
        "ask", *arguments, AGENTCONSOLE_URL=api.url, AGENTCONSOLE_TOKEN=api.token, **options
    )


def test_ask_prints_the_answer_alone_and_can_follow_up(shared_server, owner_api):
    agent = owner_api.agent()
    first = ask(shared_server, owner_api, agent, "-", stdin="!think Hm\n!say a\\u001b[2Jb")
    assert (first.returncode, first.stdout) == (0, "a[2Jb\n")
    session = first.stderr.split("/sessions/")[1].strip()
    assert ask(shared_server, owner_api, agent, "Again", "--session", session).stdout == "Again\n"


def test_ask_fails_when_the_turn_does(shared_server, owner_api):
    assert_fails(ask(shared_server, owner_api, "nobody", "Hi"), "no such agent")
    agent = owner_api.agent(runtime="script", command="no-such-program")
    assert_fails(ask(shared_server, owner_api, agent, "Hi"), "no-such-program")


def test_ask_says_once_why_it_waits(capsys):
    why = "Queued: no machine of the pool builders is online."
    events = [{"kind": "message"}, {"kind": "notice", "text": why}, {"kind": "turn_end"}]
    answer = {"waiting_because": why, "items": [{"seq": 1, "turn": "t"} | one for one in events]}
    follow(SimpleNamespace(url="", org="", call=lambda route: answer), "session", 0)
    assert capsys.readouterr().err.count(why) == 1


def test_ctrl_c_in_ask_stops_the_agent(shared_server, owner_api):
    agent = owner_api.agent()
    env = shared_server.env | {
        "AGENTCONSOLE_URL": owner_api.url,
        "AGENTCONSOLE_TOKEN": owner_api.token,
    }
    command = [*shared_server.command, "ask", agent, "!say Begun\\n\n!wait /never"]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as asking:
        assert asking.stdout.readline() == b"Begun\n"
        asking.send_signal(signal.SIGINT)
        assert asking.wait(PATIENCE) != 0
    until(lambda: owner_api.get(f"sessions?agent={agent}&state=cancelled")["items"])


def test_the_pasted_command_runs_a_machine_until_its_token_is_revoked(
    shared_server, owner_api, unique, tmp_path
):
    pasted = owner_api.post("machines", name=unique)["command"].split()[1:]
    session = owner_api.start(owner_api.agent(machine=unique), "From afar")
    assert "offline" in owner_api.get(session.route)["waiting_because"]
    declare_fake_runtime(tmp_path)

    def start(*arguments):
        command = [*shared_server.command, *arguments, "--data", tmp_path]
        return subprocess.Popen(command, env=shared_server.env, stderr=subprocess.PIPE, text=True)

    with start(*pasted) as first:
        try:
            assert session.answer() == "From afar"
        finally:
            first.terminate()
    with start("daemon") as second:
        try:
            assert "From afar" in session.send("!state").answer()
            owner_api.post(f"machines/{unique}/token")
            assert "revoked" in second.communicate(timeout=PATIENCE)[1]
            assert second.returncode != 0
        finally:
            second.kill()


def test_ask_does_not_wait_for_an_answer_to_a_command(shared_server, owner_api):
    session = owner_api.start(agent := owner_api.agent(), "Hello")
    session.answer()
    said = ask(shared_server, owner_api, agent, "new", "--session", session.id)
    assert (said.returncode, "no answer follows" in said.stderr) == (0, True)
    assert (
        ask(shared_server, owner_api, agent, "Again", "--session", session.id).stdout == "Again\n"
    )
