"""Placing, queueing, draining and failover, with each machine's every word chosen by the test."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents import agents, draining, issuers, machines, pools
from agents.models import Machine, Repository
from core.errors import Forbidden
from daemon import wire
from daemon.wire.pools import Unpushed
from sessions import conversations, tasks, turns
from sessions.models import Call, Session
from tests.team import events, last_turn, state

URL = "https://git.example.com/team/shop.git"


class Fleet:
    def __init__(self, team):
        self.team, self.api = team, team.api(team.owner)
        self.pool = pools.create_pool(team.owner, {"name": "farm", "labels": ["linux"]})
        self.daemons = {}
        self.repository = Repository.objects.create(org=team.org, name="shop", url=URL)
        self.agent = team.add_agent(
            "worker", pool=self.pool, max_turns=50, repository=self.repository
        )

    def add(self, name, max_turns=1, **values):
        values |= {"pool": self.pool, "max_turns": max_turns}
        daemon = self.daemons[name] = self.team.add_machine(name, **values)
        daemon.owed(wire.RunTurn)  # As its first heartbeat does.
        return daemon

    def start(self, agent=None):
        return self.team.start(agent=agent or self.agent)

    def finish(self, session, unpushed=""):
        daemon, turn = (
            self.daemons[where(session)],
            session.turns.get(state__in=["claimed", "running"]),
        )
        daemon.report(turn, wire.Prompted(text="Hello"), Unpushed(text=unpushed))
        daemon.finish(turn)
        return session

    def send(self, session):
        self.team.api(self.team.member).ok(
            "POST", f"sessions/{session.pk}/messages", {"text": "More"}
        )


@pytest.fixture
def fleet(team):
    return Fleet(team)


def where(session):
    return Session.objects.values_list("machine__name", flat=True).get(pk=session.pk)


def why(session):
    return turns.why_queued(Session.objects.get(pk=session.pk))


def notices(session):
    return [event["text"] for event in events(session, "notice")]


def test_sessions_go_to_the_least_loaded_stay_there_and_queue_in_order(fleet, team):
    early = fleet.start()
    assert notices(early) == ["Queued: no machine of the pool farm is online."]
    fleet.add("small")
    fleet.add("large", max_turns=3)
    running = [early, fleet.start(), fleet.start(), fleet.start()]
    assert [where(each) for each in running] == ["small", "large", "large", "large"]

    first, second = fleet.start(), fleet.start()
    full = "all machines of the pool farm that can run it are full."
    shown = team.api(team.member).ok("GET", f"sessions/{second.pk}")
    assert (shown["machine"], shown["waiting_because"]) == (None, f"Queued behind 1 more: {full}")
    for path in ("pools/farm", f"sessions/{first.pk}"):
        assert full in team.browser(team.member).get(f"/o/default/{path}").text
    queue = team.api(team.member).ok("GET", "pools/farm/queue")["items"]
    assert [item["session"] for item in queue] == [first.pk, second.pk]
    assert team.api(team.viewer).ok("GET", "pools/farm/queue")["items"] == []
    assert first.pk not in team.browser(team.viewer).get("/o/default/pools/farm").text
    load = {"machines": 2, "online": 2, "room": 4, "running": 4, "queued": 2}
    assert fleet.api.ok("GET", "pools/farm")["load"] == load

    fleet.finish(early)
    assert (where(first), state(first), state(second)) == ("small", "running", "queued")
    fleet.send(early)
    fleet.finish(running[1])
    fleet.finish(running[2])
    assert (where(second), where(early)) == ("large", "small")
    assert why(early) == "Queued: the machine small is at its limit of 1."
    fleet.finish(first)
    assert state(early) == "running"


def test_a_machine_needs_the_labels_the_runtime_and_a_daemon_that_knows_pools(fleet, team):
    fleet.add("plain", max_turns=9)
    picky = fleet.start(team.add_agent("picky", pool=fleet.pool, labels=["linux", "gpu"]))
    exotic = fleet.start(team.add_agent("exotic", pool=fleet.pool, runtime="codex"))
    assert why(picky).endswith("has the labels linux, gpu.")
    assert why(exotic).endswith("has the runtime codex. They have: fake, script.")
    assert state(fleet.start()) == "running"  # They hold nobody up.

    old = fleet.add("old")
    old.abilities = (wire.REVISIONS,)
    old.connect()
    fleet.api.ok("PATCH", "machines/old", {"labels": ["gpu"]})
    assert old.owed(wire.RunTurn) == []
    assert why(picky).endswith("has a daemon that is new enough for pools.")
    fleet.add("strong", labels=["gpu"])
    assert where(picky) == "strong"


def test_the_limits_of_a_pool_and_of_an_agent_hold_across_machines(fleet):
    fleet.add("a", max_turns=9)
    fleet.add("b", max_turns=9)
    fleet.api.ok("PATCH", "pools/farm", {"capacity": 2})
    first, _, third, fourth = (fleet.start() for _ in range(4))
    assert why(third) == "Queued: the pool farm is at its capacity of 2."
    fleet.api.ok("PATCH", "agents/worker", {"max_turns": 3})
    fleet.api.ok("PATCH", "pools/farm", {"capacity": None})
    assert (state(third), why(fourth)) == ("running", "Queued: worker is at its limit of 3.")
    fleet.finish(first)
    assert state(fourth) == "running"


def test_placing_asks_as_much_of_the_database_with_300_machines_as_with_2(fleet):
    def queries():
        with CaptureQueriesContext(connection) as asked:
            assert state(fleet.start()) == "running"
        return len(asked)

    model = fleet.add("a").machine
    fleet.add("b")
    fleet.start()
    few = queries()
    alike = {name: getattr(model, name) for name in ("org", "pool", "hello", "status", "seen_at")}
    Machine.objects.bulk_create(
        Machine(name=f"m{n}", token_digest=str(n), connection="c", **alike) for n in range(300)
    )
    assert queries() == few


def test_a_drain_lets_turns_end_and_moves_only_sessions_that_lose_nothing(fleet, team):
    old = fleet.add("old", max_turns=3)
    clean, dirty = fleet.finish(fleet.start()), fleet.finish(fleet.start(), "2 commits")
    busy = fleet.start()
    fleet.add("new", max_turns=9)

    draining.set_draining(old.machine, draining.UPGRADE, draining=True)
    fleet.send(clean)
    assert why(clean) == "Queued: the machine old is draining."
    assert fleet.api.ok("POST", "machines/old/drain")["draining"]
    fleet.send(dirty)
    assert [where(each) for each in (clean, dirty, busy)] == ["new", "old", "old"]
    assert notices(clean)[-1].endswith("Everything had been pushed.")
    assert "not pushed. Push it, or move the session" in why(dirty)
    assert where(fleet.start()) == "new"
    assert not turns.is_idle(old.machine)
    fleet.finish(busy, "1 commit")
    assert turns.is_idle(old.machine)

    team.api(team.member).ok("POST", f"sessions/{dirty.pk}/move")
    assert (where(dirty), state(dirty)) == ("new", "running")
    assert "Not pushed, and left on old: 2 commits." in fleet.daemons["new"].prompt(dirty)

    fleet.send(busy)
    assert fleet.api.ok("POST", "machines/old/resume")["draining"]  # The upgrade still holds it.
    draining.set_draining(old.machine, draining.UPGRADE, draining=False)
    assert (where(busy), state(busy)) == ("old", "running")


def test_a_machine_that_is_given_up_decides_nothing_when_it_returns(fleet, team):
    lost = fleet.add("lost", max_turns=3)
    session, unheard, pushing = fleet.start(), fleet.start(), fleet.start()
    turn, gateway = last_turn(session), team.gateway(session)
    lost.report(turn, wire.Prompted(text="Hello"))
    approval = lost.ask(turn)
    team.gateway(pushing).ok("push", message="Save")
    ticket = issuers.ticket(fleet.repository, "push")
    [errand] = lost.owed(wire.Errand)
    spare = fleet.add("spare", max_turns=9)
    lost.disconnect()

    assert fleet.api.ok("POST", "machines/lost/give-up")["given_up"]
    assert [state(each) for each in (session, unheard)] == ["interrupted"] * 2
    assert "may or may not have begun" in events(unheard, "turn_end")[0]["message"]
    assert state(approval) != "pending"
    assert "Check whether it happened" in spare.prompt(pushing)
    assert [run.session.id for run in spare.owed(wire.RunTurn)] == [pushing.pk]
    conversations.continue_session(team.member, session.pk)
    assert "lost did not say what was unpushed" in notices(session)[-2]

    lost.connect([turn])
    assert lost.owed((wire.RunTurn, wire.Errand, wire.Decide)) == []
    assert turn.pk in [cancel.turn for cancel in lost.owed(wire.CancelTurn)]
    assert gateway.rpc("ping").status_code == 401
    assert team.gateway(session).rpc("ping").status_code == 200
    client, own = team.browser(team.viewer), {"Authorization": f"Bearer {lost.token}"}
    assert client.get(f"/daemon/files/history/{session.pk}", headers=own).status_code == 404
    with pytest.raises(Forbidden):
        issuers.redeem(lost.machine, ticket)
    lost.finish(turn, "From beyond")
    assert events(session, "text") == [{"text": "From beyond", "late": True}]
    assert [end["outcome"] for end in events(session, "turn_end")] == ["interrupted"]
    assert (where(session), state(session)) == ("spare", "running")
    assert Call.objects.get(errand_key=errand.id).failed
    assert where(fleet.start()) == "spare"


def test_sessions_move_after_the_stated_time_and_unmoved_ones_return_with_their_machine(fleet):
    fleet.api.ok("PATCH", "pools/farm", {"failover_seconds": 60})
    away = fleet.add("away", max_turns=2)
    asked, resting = (fleet.finish(fleet.start(), "1 commit") for _ in range(2))
    fleet.add("spare")
    away.disconnect()
    fleet.send(asked)
    assert why(asked).endswith("is offline. The session moves if that lasts for 60 seconds.")
    pools.age_absent_machines(50)
    tasks.sweep()
    assert state(asked) == "queued"
    tasks.sweep()
    assert (where(asked), state(asked), where(resting)) == ("spare", "running", None)
    assert fleet.daemons["spare"].owed(wire.RunTurn)[0].session.stay == 2

    away.connect().owed(wire.RunTurn)
    fleet.send(resting)
    assert (where(asked), where(resting), notices(resting)) == ("spare", "away", [])
    assert [run.session.stay for run in away.owed(wire.RunTurn)] == [1]


def test_an_agent_that_joins_the_pool_after_its_machine_was_given_up_goes_on(fleet, team):
    lost = fleet.add("lost")
    agent = team.add_agent("pinned", machine=lost.machine)
    session = fleet.finish(fleet.start(agent))
    fleet.add("spare")
    lost.disconnect()
    pools.age_absent_machines(fleet.pool.failover_seconds)
    fleet.send(session)
    tasks.sweep()
    assert (where(session), state(session)) == ("lost", "queued")

    fleet.api.ok("PATCH", "agents/pinned", {"pool": "farm"})
    tasks.sweep()
    assert (where(session), state(session)) == ("spare", "running")
    assert "moved from lost to spare" in notices(session)[-1]


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("DELETE", "machines/old", None),
        ("DELETE", "pools/farm/machines/old", None),
        ("PATCH", "machines/old", {"pool": None}),
    ],
)
def test_a_machine_that_leaves_its_pool_leaves_its_sessions(fleet, method, route, body):
    fleet.add("old")
    session = fleet.start()
    fleet.send(session)
    fleet.add("new")
    fleet.api.ok(method, route, body)
    assert [end["outcome"] for end in events(session, "turn_end")] == ["interrupted"]
    assert (where(session), state(session)) == ("new", "running")


def test_an_agent_goes_from_a_machine_to_a_pool_and_back_with_its_sessions(fleet, team):
    session = team.start()
    team.daemon.report(last_turn(session), wire.Prompted(text="Hello"))
    team.answer(session)
    member = fleet.add("member")
    machines.update_machine(team.owner, member.machine, {"secrets": {"KEY": "of-the-machine"}})
    agents.update_agent(team.owner, team.agent, {"pool": fleet.pool})
    fleet.send(session)
    assert notices(session)[0].endswith("Files in its scratch folder stay on build.")
    assert "of-the-machine" not in str(events(team.start("Use of-the-machine"), "message"))
    fleet.finish(session)
    agents.update_agent(team.owner, team.agent, {"machine": team.machine})
    fleet.send(session)
    assert (where(session), state(session)) == ("build", "running")
