"""Two real servers and a worker on PostgreSQL and Redis, behind one address."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests import desktops
from tests.cluster import Cluster
from tests.fakes.chat import start_fake
from tests.fakes.mcp_server import McpServer
from tests.mcp_servers.real import Caller, register
from tests.office import Office
from tests.product import PATIENCE, Api, Watched, until

pytestmark = pytest.mark.size("single")  # They bring their own services, so one run is enough.


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    cluster = Cluster(
        tmp_path_factory.mktemp("cluster"), flags=(), AGENTCONSOLE_ALLOWED_NETWORKS="127.0.0.1"
    )
    cluster.servers[1].arguments += ("--no-worker",)
    try:
        cluster.start()
        cluster.api, cluster.cookie = cluster.client(), cluster.servers[0].sign_in()
        cluster.api.call("PATCH", "machines/local", max_turns=100)
        cluster.api.post("machines", name="silent")
        # The daemon of the machine `local` dials only the server beside it.
        cluster.near, cluster.far = sorted(cluster.servers, key=lambda s: s.daemon is None)
        for server in cluster.servers:
            server.api = Api(server.url, cluster.api.token)
        yield cluster
    finally:
        cluster.close()
    assert "Traceback" not in cluster.logs(), cluster.logs()


@pytest.fixture
def cluster(running):
    """Whole again, whatever the last test has killed."""
    for node in [node.launch() for node in running.nodes if node.process.poll() is not None]:
        node.ready()
    running.balancer.ports = [server.port for server in running.servers]
    return running


def holder(cluster, lease):
    sql = "SELECT pid FROM processes_process p JOIN processes_lease ON process_id = p.id"
    pids = [pid for (pid,) in cluster.query(f"{sql} WHERE name LIKE %s", [lease])]
    return next((node for node in cluster.nodes if node.pid in pids), None)


class Viewer:
    """Follows a session through the balancer as a browser does, taking up where it was cut off."""

    def __init__(self, cluster, session, sockets):
        self.cluster, self.session, self.sockets = cluster, session, sockets
        self.seq, self.blocks, self.dials = 0, {}, 0
        self.dial()

    def dial(self):
        url = f"ws://127.0.0.1:{self.cluster.balancer.port}/o/default/socket"
        headers = {"Cookie": self.cluster.cookie, "Origin": self.cluster.url}
        socket = connect(url, additional_headers=headers, proxy=None, max_queue=None)
        self.socket, self.dials = self.sockets.enter_context(socket), self.dials + 1
        self.socket.send(json.dumps({"watch": self.session.id, "after": self.seq}))

    def pieces_until(self, words):
        """The numbers in the answer, once it has those words."""
        while words not in (shown := self.answer()):
            try:
                frame = json.loads(self.socket.recv(PATIENCE))
            except ConnectionClosed:
                self.dial()
                continue
            self.seq = frame.get("seq", self.seq)
            for patch in frame.get("patches", ()):
                self.blocks[patch["id"]] = patch["html"]
        return re.match(r"begun;([\d\s]*)", shown)[1].split()

    def answer(self):
        texts = (re.sub("<.*?>", " ", html, flags=re.S).strip() for html in self.blocks.values())
        return next((text for text in texts if text.startswith("begun;")), "")


@contextmanager
def pinned(cluster, server):
    """New connections go to this server."""
    before, cluster.balancer.ports = cluster.balancer.ports, [server.port]
    try:
        yield
    finally:
        cluster.balancer.ports = before


def test_the_machine_local_and_beat_are_each_with_one_process(cluster):
    assert (bool(cluster.near.daemon), cluster.far.daemon) == (True, None)
    assert "runs beside another server" in cluster.far.log.read_text()
    listed = cluster.query("SELECT pid, role, runs_jobs FROM processes_process")
    facts = [("server", True), ("server", False), ("worker", True)]
    assert set(listed) == {(n.pid, *fact) for n, fact in zip(cluster.nodes, facts, strict=True)}
    assert until(lambda: holder(cluster, "beat")) is not cluster.servers[1]


def test_an_approval_and_a_gateway_call_cross_servers(cluster):
    near, far = cluster.near.api, cluster.far.api
    session = far.start(far.agent(), "!run echo worked")
    Watched(near, session.id).decide("allow_once")
    assert session.answer().strip() == "ran: worked"

    caller = Caller(near, near.agent(runtime="script", command=Caller.COMMAND))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(caller.ok, "ask_approval", operation="go")
        Watched(far, caller.session.id).decide("allow_once")
        assert waiting.result() == "Allowed by owner@example.com."
    far.post("machines/local/probe")  # A question to a machine that is on the other server.
    far.post(f"{caller.session.route}/cancel")
    caller.session.next("turn_end")


def test_an_mcp_server_sees_one_session_and_a_slow_call_outlasts_the_others_sweeps(cluster):
    api, fake = cluster.api, McpServer()
    agent = api.agent(runtime="script", command=Caller.COMMAND)
    register(api, "wiki", agent, url=fake.url)
    caller = Caller(api, agent)
    for server in cluster.servers:
        caller.http.base_url = server.url
        assert caller.ok("wiki_look") == "Did look."
    with ThreadPoolExecutor() as pool:  # Through the server that never sweeps.
        slow = pool.submit(caller.ok, "wiki_look", wait=True)
        until(lambda: len(fake.calls) == 3)
        for _ in range(2):
            until_a_sweep(cluster)
        fake.release.set()
        assert slow.result() == "Did look."
    assert len({session for session, *_ in fake.calls}) == 1
    api.post(f"{caller.session.route}/cancel")
    fake.close()


def until_a_sweep(cluster):
    """One clears the socket of a machine that has long been silent."""
    update = "UPDATE agents_machine SET connection = 'x', seen_at = '2000-01-01'"
    cluster.query(f"{update} WHERE name = 'silent'")
    until(lambda: not cluster.query("SELECT 1 FROM agents_machine WHERE connection = 'x'"))


def test_a_screen_is_watched_and_controlled_from_the_other_server(cluster):
    near, far, typed = cluster.near, cluster.far, cluster.near.folder / "typed"
    desktops.install(near, "Xtigervnc", "openbox")
    desktops.allow(near.api, agent := desktops.Hands.agent(near, near.api))
    programs = {"terminal": desktops.typed_into(near.folder)}
    desktops.add_computer(far.api, agents=[agent], programs=programs)
    hands = desktops.Hands(near, far.api, agent)
    hands.ok("launch", program="terminal")
    until(typed.exists, "the terminal")
    until(lambda: hands.ok("click", x=600, y=400).getpixel((900, 700)) == (255, 255, 255))
    with pinned(cluster, far), desktops.viewing(cluster.balancer, cluster.cookie) as viewer:
        viewer.begin().socket.send(desktops.key(ord("x")) + desktops.ask_for_picture(*viewer.size))
        viewer.take_update()  # Several windows' worth.
        assert near.api.get("computers/kiosk")["watching"] == ["owner@example.com"]
        near.api.post("computers/kiosk/control")
        viewer.until_control(True)
        viewer.socket.send(desktops.key(ord("y")))
        assert until(typed.read_text) == "y"
    until(lambda: near.api.get("computers/kiosk")["watching"] == [], "the watcher to leave")
    hands.end()
    near.api.call("DELETE", "computers/kiosk")


@pytest.fixture(scope="module")
def office(running):
    fake = start_fake("slack")
    office = Office(running.near, fake)
    office.connect("asker")
    yield office
    fake.close()
    assert fake.violations == []


def is_answered_once(office, words):
    dm = office.fake.dm(office.people["asker"])
    office.fake.say(dm, office.people["asker"], f"!say {words}")
    office.wait_for(dm, words)
    return sum(words in message.text for message in office.fake.messages(dm)) == 1


def test_work_goes_on_while_redis_is_away_and_hints_return_with_it(office, cluster):
    far, hearing = cluster.far.api, "SELECT 1 FROM processes_process WHERE hears_redis"
    cluster.redis.kill()
    until(lambda: not cluster.query(hearing), "all to notice")
    session = far.start(far.agent(), "!say carried")
    refusal = far.http.post("machines/local/probe")
    assert (refusal.status_code, "Redis" in refusal.text) == (503, True)
    assert is_answered_once(office, "without Redis")
    assert session.answer() == "carried"

    cluster.redis.start()
    until(lambda: len(cluster.query(hearing)) == 3, "all to subscribe again")
    cluster.redis.client().flushall()
    far.post("machines/local/probe")
    assert is_answered_once(office, "with Redis again")


def test_a_platforms_socket_and_beat_each_pass_to_one_other_process(office, cluster):
    def until_another_socket(link):
        until(lambda: link not in fake.links and fake.links, "another socket, and only that")

    fake = office.fake
    [link] = fake.links
    # As if its holder had been taken for dead.
    cluster.query("DELETE FROM processes_lease WHERE name LIKE %s", ["connection %"])
    until_another_socket(link)

    [link], killed = fake.links, until(lambda: holder(cluster, "connection %"))
    killed.kill()
    until_another_socket(link)
    assert len(fake.links) == 1
    assert holder(cluster, "connection %") not in (None, killed)
    assert is_answered_once(office, "after the failover")

    killed.start()
    leaving = until(lambda: holder(cluster, "beat"))
    assert leaving.end(signal.SIGTERM) == 0
    assert not cluster.query("SELECT 1 FROM processes_process WHERE pid = %s", [leaving.pid])
    assert until(lambda: holder(cluster, "beat")) is not leaving
    until_a_sweep(cluster)


def test_a_commands_last_hints_reach_a_redis_that_has_a_host_name(cluster):
    by_name = cluster.near.env["REDIS_URL"].replace("127.0.0.1", "localhost")
    done = cluster.near.run("add-user", "late@example.com", REDIS_URL=by_name)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_server_without_redis_is_refused_beside_others(cluster):
    lone = cluster.node("lone", "serve")
    done = lone.run("serve", "--port", "0", REDIS_URL="")
    assert (done.returncode, "this one has no REDIS_URL" in done.stderr) == (1, True), done.stderr
    for command in (["worker"], ["serve", "--no-worker"]):
        assert "needs REDIS_URL" in lone.run(*command, REDIS_URL="").stderr


def test_two_servers_serve_one_live_session_to_viewers_on_both_while_one_is_killed(cluster):
    api, doomed = cluster.near.api, cluster.far
    with pinned(cluster, doomed):
        cluster.add_machine(api, "box")
    first, second = (cluster.folder / "box" / name for name in ("first", "second"))
    steps = ["say begun;", f"wait {first}", "stream 40 0.01", f"wait {second}", "stream 60 0.01"]
    session = api.start(api.agent(machine="box"), "\n".join(f"!{step}" for step in steps))
    numbers = [str(n) for n in (*range(1, 41), *range(1, 61))]
    with ExitStack() as sockets:
        viewers = []
        for server in (cluster.near, doomed):
            with pinned(cluster, server):
                viewers.append(Viewer(cluster, session, sockets))
        assert [viewer.pieces_until("begun;") for viewer in viewers] == [[], []]
        first.touch()
        assert [viewer.pieces_until("39 40") for viewer in viewers] == [numbers[:40]] * 2
        doomed.kill()
        second.touch()
        assert [viewer.pieces_until("59 60") for viewer in viewers] == [numbers] * 2
        assert [viewer.dials for viewer in viewers] == [1, 2]
    assert session.answer().removeprefix("begun;").split() == numbers
    assert [event["seq"] for event in session.events] == list(range(1, len(session.events) + 1))
