"""A scaled-out installation as deploy/ describes it, used through TLS and watched from outside."""

import json
import re
import signal
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from daemon.wire import MASK
from tests.deploy.installation import DEPLOY, VISITOR, Installation
from tests.fakes import s3
from tests.product import PATIENCE, until

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="Needs a second loopback address"),
    pytest.mark.timeout(400),  # The first test waits for seven programs to start.
]
ALL_WELL = {"ready": True, "process": "ok", "database": "ok", "redis": "ok", "files": "ok"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("site"))
    try:
        yield installation.start()
    finally:
        installation.close()


@pytest.fixture(scope="module")
def browser(site):
    """Signed in by a link."""
    client = site.client(Origin=site.url)
    client.link = site.servers[0].add_user("ana@example.com")
    client.get(client.link)
    client.entered = post(client, client.link)
    return client


def post(client, path, headers=None, **form):
    token = {"csrfmiddlewaretoken": client.cookies["agentconsole_csrf"]}
    return client.post(path, data=form | token, headers=headers)


def scrape(site, service):
    token = site.dotenv["AGENTCONSOLE_METRICS_TOKEN"]
    text = service.get("/metrics", Authorization=f"Bearer {token}").text
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return {(s.name.removeprefix("agentconsole_"), *s.labels.values()): s.value for s in samples}


def test_a_browser_gets_secure_cookies_and_stays_on_https(site, browser):
    assert (browser.link.startswith(f"{site.url}/link/"), browser.entered.status_code) == (
        True,
        302,
    )
    assert {cookie.secure for cookie in browser.cookies.jar} == {True}
    home = browser.get("/", follow_redirects=True)
    assert str(home.url).startswith(f"{site.url}/o/default/")
    assert (home.status_code, home.headers["Strict-Transport-Security"]) == (200, "max-age=600")
    plain = site.client(url=f"http://localhost:{site.plain_port}").get("/sign-in?next=/")
    assert plain.headers["Location"] == "https://localhost/sign-in?next=/"
    assert site.client(Host="other.example").get("/sign-in").status_code == 400


def test_forms_and_sockets_take_only_the_consoles_own_origin(site, browser):
    def dial(origin):
        cookie = {"Cookie": f"agentconsole_session={browser.cookies['agentconsole_session']}"}
        url = f"wss://{site.host}/o/default/socket"
        return connect(url, ssl=site.tls, origin=origin, additional_headers=cookie, proxy=None)

    for origin in (f"http://{site.host}", "https://other.example"):
        assert post(browser, "/sign-out", {"Origin": origin}).status_code == 403
        with pytest.raises(InvalidStatus):
            dial(origin)
    with dial(site.url) as socket:

        def hears_of_a_change():
            site.agent()
            try:
                return socket.recv(0.5)
            except TimeoutError:  # It was not yet listening.
                return None

        until(hears_of_a_change, "a hint")
        assert sum(scrape(site, s).get(("sockets", "console"), 0) for s in site.servers) >= 1


def test_a_provider_sends_the_browser_back_to_the_public_address(site, browser):
    site.issuer.add("ana", email="ana@example.com", email_verified=True)
    stranger = site.client(Origin=site.url)
    stranger.get("/sign-in")
    for client, start in ((browser, "/o/default/profile/link"), (stranger, "/sign-in/provider")):
        url = post(client, start, provider="oidc").headers["Refresh"].partition("url=")[2]
        back = httpx.post(url, data={"sub": "ana"}, trust_env=False).headers["Location"]
        assert back.startswith(f"{site.url}/sign-in/oidc/callback?")
        assert client.get(back, follow_redirects=True).url.path.startswith("/o/default/")
    code = parse_qs(urlsplit(back).query)["code"][0]
    assert not any(code in server.log.read_text() for server in site.servers)


def test_forwarded_headers_are_believed_only_from_the_proxy(site):
    claims = {"X-Forwarded-For": "203.0.113.7", "X-Forwarded-Proto": "https"}
    claims["X-Request-ID"] = "chosen-by-the-client"
    through = site.client(**claims).get("/sign-in")
    around = site.client(url=f"http://127.0.0.1:{site.servers[0].port}", **claims).get("/sign-in")
    assert [site.entry_of(each)["client"] for each in (through, around)] == [VISITOR, VISITOR]
    assert "Strict-Transport-Security" not in around.headers
    assert around.headers["X-Request-ID"] != "chosen-by-the-client"
    until(lambda: through.headers["X-Request-ID"] in site.proxy_log.read_text(), "nginx's entry")


def test_a_daemon_works_through_a_private_ca_with_files_in_the_bucket(site):
    data = b"0123456789" * 300_000  # More than nginx takes by default.
    file = site.api.http.post("files", files={"file": ("notes.txt", data)}).json()["id"]
    task = "!sh wc -c .agentconsole/*/notes.txt\n!output report.txt made\n!tool list_agents {}"
    session = site.api.start(site.agent(), task, files=[file])
    made = session.next("file")
    answer = session.answer()
    assert ("3000000" in answer, "list_agents: " in answer) == (True, True), answer
    until(lambda: b"made" in b"".join(site.bucket.objects.values()), "the worker's transfer")
    assert {site.api.http.get(f"files/{made['id']}").text.strip() for _ in site.servers} == {"made"}
    assert site.client().get(f"/api/v1/orgs/default/files/{file}").status_code == 401


def test_metrics_need_the_token_agree_between_processes_and_name_nothing(site):
    token = site.dotenv["AGENTCONSOLE_METRICS_TOKEN"]
    everyone = [*site.servers, site.worker]
    assert {each.get("/metrics").status_code for each in everyone} == {401}
    assert site.worker.get("/metrics", Authorization=f"Bearer {token}x").status_code == 401
    assert site.client(Authorization=f"Bearer {token}").get("/metrics").status_code == 404
    before = scrape(site, site.worker)["recent_turns", "done"]
    session = site.api.start(site.agent(name="private-name"), "!run ls")
    approval = session.next("approval", state="pending")
    session.send("Queued behind it")
    expected = {("turns", "running"): 1, ("turns", "queued"): 1, ("approvals_pending",): 1}
    expected |= {
        ("machines", "online"): 1,
        ("processes", "server"): 2,
        ("queue_failed", "outbox"): 0,
    }
    for each in everyone:
        assert expected.items() <= scrape(site, each).items()
    site.api.post(f"approvals/{approval['id']}/decision", decision="deny")
    session.answer(), session.answer()
    for each in site.servers:
        each.get("/api/v1/private-name"), each.get("/private-name")
    found = [scrape(site, each) for each in everyone]
    assert {each["recent_turns", "done"] for each in found} == {before + 2}
    assert sum(each.get(("sockets", "daemon"), 0) for each in found) == 1
    assert found[0]["requests_total", "api", "404"] >= 1
    assert not re.search(f"private|default|builders|{site.machine}", str(found))
    task = ("tasks_total", "done", "sessions.tasks.sweep")
    until(lambda: scrape(site, site.worker).get(task), "a sweep")
    offered = {key[0] for each in everyone for key in scrape(site, each)}
    rules = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"][0]["rules"]
    assert set(re.findall(r"agentconsole_(\w+)", str(rules))) <= offered


def test_the_images_health_check_passes_on_servers_and_workers(site):
    check = json.loads(re.search(r'CMD (\["python".*)', (DEPLOY / "Dockerfile").read_text())[1])
    for each, status in ((site.servers[0].port, 0), (site.worker.port, 0), (site.plain_port, 1)):
        command = [sys.executable, *(word.replace("8000", str(each)) for word in check[1:])]
        assert subprocess.run(command, env={}, timeout=PATIENCE).returncode == status


def test_readiness_names_what_is_wrong_and_only_the_database_ends_it(site):
    def reports(**wrong):
        for each in (site.servers[0], site.worker):
            until(lambda e=each: e.get("/readyz").json() == ALL_WELL | wrong, f"{wrong}")
            assert each.get("/readyz").status_code == (503 if "ready" in wrong else 200)
            assert each.get("/livez", Host="10.0.0.1").text == "ok\n"

    reports()
    site.redis.kill()
    site.bucket.is_down = True
    reports(redis="failing", files="failing")
    site.bucket.is_down = False
    site.redis.start()
    site.postgres.stop()
    try:
        reports(ready=False, database="failing")
        assert site.servers[0].get("/healthz").status_code == 503
        assert scrape(site, site.worker)["up", "database"] == 0
    finally:
        site.postgres.start()
    reports()


def test_logs_are_json_lines_with_no_secret_even_when_requests_fail(site, browser):
    token = browser.link.rpartition("/")[2]
    forged = '%0A{"level":"critical","message":"forged"}'
    site.postgres.stop()
    try:
        failed = [browser.get(f"/link/{token}"), browser.get(f"/link/x{forged}?code=hunter22")]
    finally:
        site.postgres.start()
    until(lambda: all(each.get("/readyz").is_success for each in site.servers), "the database")
    assert {site.entry_of(each)["route"] for each in failed} == {"/link/<token>"}
    services = [*site.servers, site.worker, site.daemon]
    entries = [entry for each in services for entry in each.entries()]
    ours = [e for e in entries if e.get("request_id") == failed[0].headers["X-Request-ID"]]
    assert any(entry["message"].endswith(f"/link/{MASK}") for entry in ours), ours
    assert "forged" not in {entry["message"] for entry in entries}
    assert any("add-user EMAIL" in entry["message"] for entry in entries)
    written = "".join(each.log.read_text() for each in services) + site.proxy_log.read_text()
    hidden = [token, site.api.token, site.daemon_token, s3.SECRET, "hunter22"]
    hidden += [site.dotenv[f"AGENTCONSOLE_{name}"] for name in ("SECRET_KEY", "METRICS_TOKEN")]
    assert [each for each in [*hidden, *browser.cookies.values()] if each in written] == []


def test_the_console_goes_on_when_a_server_stops(site):
    assert site.servers[1].end(signal.SIGTERM) == 0
    assert "Stopped." in [entry["message"] for entry in site.servers[1].entries()]
    assert {site.client().get("/sign-in").status_code for _ in range(4)} == {200}
