"""The server's side. tests/daemon/test_prechecks.py has the machine's."""

import pytest

from daemon import wire
from sessions import outbox
from sessions.models import Conversation, Session
from tests import size
from tests.product import Watched, until
from tests.team import last_turn, posted
from tests.triggers.timetable import add_schedule, fake_clock, last_run, states  # noqa: F401
from triggers.schedules import schedules

NOTHING = wire.NothingToDo(), wire.TurnEnded(outcome="done")
FAILURE = wire.Failure(
    layer="tool", message="The precheck exited with status 2.\nsecret", advice=""
)
BROKEN = (wire.TurnEnded(outcome="failed", failure=FAILURE),)


def precheck_says(team, schedule, reports):
    [order] = team.daemon.owed(wire.RunTurn)
    team.daemon.report(last_turn(last_run(schedule).session), *reports)
    outbox.deliver_due()
    return order


def test_a_precheck_that_finds_nothing_every_minute_piles_nothing_up(team, clock):
    team.add_room("ops", "public", team.editor)
    schedule, orders = add_schedule(team, cron="* * * * *", place="ops", precheck="false"), []
    for _ in range(4):
        clock.beat(minutes=1)
        orders.append(precheck_says(team, schedule, NOTHING))
    [entry] = schedules.history(schedule)
    assert (entry.state, entry.times, entry.due_at.minute) == ("skipped", 4, 34)
    assert (Session.objects.count(), Conversation.objects.count()) == (0, 0)
    forgotten = [order.session for order in team.daemon.owed(wire.ForgetSession)]
    assert forgotten == [order.session.id for order in orders]


def test_a_precheck_is_told_when_the_last_run_that_did_work_began(team, clock):
    schedule, given = add_schedule(team, cron="* * * * *", precheck="check"), []
    worked = wire.Prompted(text="Report."), wire.TurnEnded(outcome="done")
    for reports in (worked, NOTHING, BROKEN, NOTHING):
        clock.beat(minutes=1)
        given.append(precheck_says(team, schedule, reports).precheck.variables)
    assert [each["AGENTCONSOLE_LAST_RUN"] for each in given] == ["", *["2040-01-02T08:31:00Z"] * 3]
    assert states(schedule) == ["silent", "skipped", "failed", "skipped"]
    assert schedule.runs.get(state="failed").reason == "The precheck exited with status 2."


def test_after_run_now_the_session_stays_to_show_what_the_precheck_printed(team):
    schedule = add_schedule(team, precheck="check")
    session = schedules.run_now(team.editor, schedule).session
    precheck_says(team, schedule, NOTHING)
    assert (states(schedule), last_run(schedule).session) == (["skipped"], session)


@pytest.mark.parametrize("reports", [NOTHING, BROKEN], ids=["nothing", "broken"])
def test_a_precheck_does_not_swallow_what_a_person_wrote_while_the_run_waited(team, clock, reports):
    team.add_room("ops", "public", team.editor)
    schedule = add_schedule(team, place="ops", precheck="check")
    team.daemon.disconnect()
    clock.beat("2040-01-02T09:00Z")
    clock.beat(minutes=6)
    session = last_run(schedule).session
    team.say(team.member, session.conversation, "Are you there?")
    team.daemon.connect()
    precheck_says(team, schedule, reports)
    [order] = team.daemon.owed(wire.RunTurn)
    assert (order.precheck, order.text) == (None, "From member@example.com:\nAre you there?")
    team.answer(session, "Yes.")
    assert posted(session.conversation)[-1] == ("helper", "Yes.")


def test_the_real_server_fires_a_schedule_and_its_daemon_runs_the_precheck(own_server):
    api = own_server.start().client()
    agent = api.agent()
    api.post("rooms", name="ops", kind="public")
    for name, precheck in (("busy", "echo 3 tickets"), ("idle", "touch litter; exit 1")):
        values = {"agent": agent, "place": "ops", "prompt": "Report.", "precheck": precheck}
        api.post("schedules", name=name, cron="@yearly", **values)
    # Their time has come, without a wait for the next full minute.
    size.query(own_server, "UPDATE schedules_schedule SET next_at = CURRENT_TIMESTAMP")

    def ended(name):
        run = api.get(f"schedules/{name}")["last_run"]
        return run and run["ended_at"] and run

    busy, idle = (until(lambda name=name: ended(name)) for name in ("busy", "idle"))
    assert (busy["state"], idle["state"]) == ("done", "skipped")
    assert Watched(api, busy["session"]).answer().endswith("in them.\n> 3 tickets")
    until(lambda: [row["id"] for row in api.get("sessions")["items"]] == [busy["session"]])
    [thread] = until(lambda: api.get("rooms/ops/threads")["items"])
    assert thread["title"] == "busy"
    folders = own_server.data / "daemon" / "sessions"
    until(lambda: [folder.name for folder in folders.iterdir()] == [busy["session"]])
    assert "Traceback" not in own_server.log.read_text()
