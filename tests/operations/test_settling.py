"""What a restored server does with work that its backup shows as under way."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from agentconsole import joining
from agentconsole.operations import presence, settling, starting
from agentconsole.operations.archive import Contents
from agentconsole.operations.doctor import workings
from agentconsole.operations.restore import leave_mark
from agents.models import Machine
from core.processes.models import Lease, Process
from daemon import wire
from orgs.models import AuditEntry
from platforms import inbox
from platforms.models import Connection
from sessions import outbox
from sessions.models import Call, Outgoing, Turn
from tests.team import last_turn, woken
from triggers.models import Run
from triggers.schedules import firing
from triggers.schedules.models import Schedule


def restored(*, resume=False):
    contents = Contents(
        taken_at=timezone.now(), engine="sqlite", migrations=[], key_fingerprints=[]
    )
    with connection.cursor() as cursor:
        leave_mark(cursor, contents, resume=resume)


@pytest.fixture
def under_way(team):
    """An allowed operation, a call, a queued turn, an unsent answer and a schedule that is due."""
    api, session = team.api(team.editor), team.start()
    approval = team.daemon.ask(last_turn(session), "deploy")
    api.ok("POST", f"approvals/{approval.pk}/decision", {"decision": "allow_once"})
    team.let_call(team.agent, team.add_agent("second"))
    team.gateway(session).ok("call_agent", agent="second", text="Check it")
    team.api(team.member).ok("POST", f"sessions/{session.pk}/messages", {"text": "Then this"})
    in_room = woken(team.say(team.member, team.add_room("ops", "public", team.member), "@helper"))
    team.daemon.finish(last_turn(in_room), "Deployed.")
    schedule = {"name": "daily", "agent": "helper", "cron": "* * * * *", "prompt": "Report"}
    api.ok("POST", "schedules", schedule)
    Schedule.objects.update(next_at=timezone.now() - timedelta(minutes=1))
    return session


def test_nothing_that_may_have_been_done_is_done_again(team, under_way):
    held, unsent = under_way.turns.get(number=1), Outgoing.objects.get(content__text="Deployed.")
    restored()
    starting.after_migrating()
    assert starting.RESTORED not in connection.introspection.table_names()
    assert Run.objects.get().state == Run.State.MISSED
    assert Schedule.objects.get().next_at > Run.objects.get().due_at + timedelta(minutes=1)
    team.daemon.connect(held=[held])
    outbox.deliver_due()
    assert not team.daemon.owed(wire.RunTurn | wire.Decide)
    assert [order.turn for order in team.daemon.owed(wire.CancelTurn)] == [held.pk]
    assert [turn.outcome for turn in under_way.turns.all()] == ["interrupted"] * 2
    assert not Turn.objects.filter(state__in=Turn.OPEN).exists()
    assert Call.objects.get().state == Call.State.TOLD
    unsent.refresh_from_db()
    assert (unsent.state, unsent.error) == ("failed", settling.UNKNOWN)
    assert (
        AuditEntry.objects.get(action="backup.restored", org=team.org).changes["turns_interrupted"]
        == 3
    )

    # The daemon's spool is ahead of the database, and still heard.
    team.daemon.number += 500
    team.api(team.member).ok("POST", f"sessions/{under_way.pk}/continue")
    team.answer(under_way, "On again.")
    assert last_turn(under_way).answer == "On again."


def test_work_goes_on_if_the_operator_says_that_nothing_has_run_since(team, under_way):
    restored(resume=True)
    starting.after_migrating()
    team.daemon.connect(held=Turn.objects.filter(state__in=Turn.ACTIVE))
    assert team.daemon.owed(wire.Decide)
    assert Outgoing.objects.get(content__text="Deployed.").state == "pending"
    firing.fire_due()
    assert Run.objects.filter(state=Run.State.OPEN).exists()


def test_a_chat_is_caught_up_only_from_the_restore(team, connect):
    connect("slack")
    Connection.objects.update(heard_at=timezone.now() - timedelta(days=1), behind_since=None)
    Connection.objects.update(created_at=timezone.now() - timedelta(days=2))
    before = timezone.now()
    restored()
    starting.after_migrating()
    inbox.fall_behind(Connection.objects.get())
    assert Connection.objects.get().behind_since >= before


def test_the_server_that_was_backed_up_is_not_taken_for_a_running_one(team, monkeypatch):
    now = timezone.now()
    times = {"started_at": now, "seen_at": now, "expires_at": now + timedelta(hours=1)}
    old = Process.objects.create(pk="old", role="server", runs_jobs=True, pid=1, **times)
    Lease.objects.create(name="beat", process=old)
    joining.claim_local(old.pk, "")
    Machine.objects.filter(is_local=True).update(seen_at=now)
    restored()
    monkeypatch.setattr(presence, "others", list)
    assert [finding.message for finding in workings.processes()] == ["No server is running."]
    starting.after_migrating()
    assert joining.claim_local("new", "")
    assert not Lease.objects.exists()
