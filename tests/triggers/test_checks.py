"""Checks, and results that are demanded, with a machine whose every report the test chooses."""

import json
from datetime import timedelta

import pytest

from agentconsole.config import applying, exporting
from core.errors import Invalid
from daemon import wire
from daemon.wire.checks import Verdict
from orgs.models import AuditEntry
from sessions import conversations, reports
from sessions.models import Session
from tests.team import last_turn, posted, state
from tests.triggers.senders import Sender, session_of
from tests.triggers.timetable import add_schedule
from triggers.checks import checks, demands, rechecks, scripts, seams
from triggers.checks.models import Recheck, Result
from triggers.schedules import schedules

SCHEMA = {"type": "integer"}


@pytest.fixture
def team(team):
    team.daemon.abilities = (wire.CHECKS,)
    team.daemon.connect()
    return team


@pytest.fixture
def settled(monkeypatch):
    seen = []
    monkeypatch.setattr(seams, "settled", {"test": lambda result: seen.append(result.state)})
    return seen


def add_check(team, **values):
    return checks.create(
        team.editor, {"name": "sums", "agent": "helper", "schema": SCHEMA} | values
    )


def start(team, check, member=None, **more):
    member = member or team.member
    agent = type(team.agent).objects.get(pk=check.agent_id)
    return demands.start_session(member, agent, "Add", demands.Demand(check), **more)


def end_turn(team, session, text="Done."):
    [order] = [run for run in team.daemon.owed(wire.RunTurn) if run.session.id == session.pk] or [
        None
    ]
    for body in (wire.Text(text=text), wire.TurnEnded(outcome="done")):
        report(team, session, body, last_turn(session).run_id)
    return order


def report(team, session, body, turn=None):
    daemon = team.daemon
    daemon.number += 1
    item = wire.Report(number=daemon.number, session=session.pk, turn=turn, body=body)
    reports.store(daemon.machine.pk, daemon.connection, [item], daemon.number)


def give_verdict(team, session, **verdict):
    [order] = team.daemon.owed(wire.Examination)
    report(team, session, wire.ErrandEnded(errand=order.id, verdict=Verdict(**verdict)))
    return order


def nested(depth, wrap=lambda inner: [inner]):
    value = {}
    for _ in range(depth):
        value = wrap(value)
    return value


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "strng"}, "$.type"),
        ({"pattern": "("}, "is not a 'regex'"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "#/$defs/gone leads to nothing"),
        ({"items": {"$ref": "other.json"}}, "none is fetched"),
        ({"$ref": "#"}, "refers to itself"),
        ({"$schema": "draft-99"}, "no known draft"),
        ("object", "is a JSON object"),
        ({"description": "x" * 200_000}, "the limit is 102,400"),
        (nested(70, lambda inner: {"items": inner}), "nested more than 64"),
    ],
)
def test_a_bad_schema_is_refused_with_its_cause(team, schema, cause):
    body = {"agent": "helper", "text": "Add", "result_schema": schema}
    response = team.api(team.member)("POST", "sessions", body)
    assert response.status_code == 422 and cause in response.json()["detail"]
    assert not Session.objects.exists()


def test_a_reference_to_a_file_is_never_read(tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    [problem] = demands.problems({"$ref": other.as_uri()}, 1)
    assert "Unresolvable" in problem


def test_formats_are_checked():
    samples = {
        "date": ("2024-02-29", "2023-02-29"),
        "date-time": ("2024-02-29T10:00:00.5+01:00", "2024-02-30T10:00:00Z"),
        "time": ("23:59:00Z", "24:00:00Z"),
        "email": ("a.b+c@example.com", "a b@example.com"),
        "hostname": ("a-b.example.com", "-a.example.com"),
        "uri": ("https://example.com/a?b=%20", "example.com/a"),
        "uuid": ("123e4567-e89b-12d3-a456-426614174000", "123"),
        "duration": ("P1DT2H", "PT"),
    }
    schema = {"properties": {name: {"items": {"format": name}} for name in samples}}
    found = demands.problems(schema, {name: list(pair) for name, pair in samples.items()})
    assert [
        f"[1]: {bad!r} is not a" in said
        for (_, bad), said in zip(samples.values(), found, strict=True)
    ] == [True] * 8


def test_an_amount_of_money_is_a_multiple_of_a_cent():
    found = demands.problems({"items": {"multipleOf": 0.01}}, [19.99, 0.07, 1e22, "x", 19.995])
    assert found == ["$[4]: 19.995 is not a multiple of 0.01"]


def test_hostile_values_are_problems_and_hang_nothing(monkeypatch):
    assert "nested more than" in demands.problems({}, nested(100))[0]
    assert "NaN" in demands.problems({}, [float("nan")])[0]
    assert "NUL" in demands.problems({}, {"a\0": 1})[0]
    assert demands.problems({"items": SCHEMA}, ["x" * 5000] * 100)[-1] == "There are more."
    monkeypatch.setattr(demands.schemas, "CPU_SECONDS", 1)
    assert "could not be checked" in demands.problems({"pattern": "^(a+)+$"}, "a" * 64 + "!")[0]


def test_a_repeated_key_demands_once_and_a_result_settles_once(team, settled):
    check = add_check(team)
    result = start(team, check, key="once")
    assert start(team, check, key="once") == result == Result.objects.get()
    gateway = team.gateway(result.session)
    assert "either the result" in gateway.refusal("submit")
    gateway.ok("submit", result=0)
    gateway.refusal("submit", result=1)
    end_turn(team, result.session)
    assert (settled, state(result.session)) == (["passed"], "idle")
    assert team.api(team.member).ok("GET", f"sessions/{result.session_id}")["result"] == 0


def test_an_object_inside_a_string_and_null_for_no_argument_are_taken_as_meant(team):
    result = start(team, add_check(team, schema={"type": ["object", "null"]}))
    assert "is not of type" in team.gateway(result.session).refusal("submit", result="total: 1")
    team.gateway(result.session).ok("submit", result='{"total": 1}', path=None, input_faults=None)
    assert Result.objects.get().value == {"total": 1}


def test_a_message_that_wakes_nobody_cannot_demand(team):
    session = team.start()
    body = {"text": "stop", "result_schema": SCHEMA}
    assert team.api(team.member)("POST", f"sessions/{session.pk}/messages", body).status_code == 409
    assert not Result.objects.exists()


def test_an_older_daemon_is_refused_a_validator_but_serves_for_a_schema(team):
    team.daemon.abilities = ()
    team.daemon.connect()
    refused = start(team, add_check(team, validator="true"))
    assert "too old" in Result.objects.get(pk=refused.pk).reason
    plain = start(team, add_check(team, name="plain"))
    assert "too old" in team.gateway(plain.session).refusal("submit", path="a.json")
    team.gateway(plain.session).ok("submit", result=1)


def test_a_turn_that_ends_before_its_verdict_posts_nothing_and_its_run_stays_open(team, settled):
    room = team.add_room("ops", "public", team.editor)
    add_check(team, validator="true")
    run = schedules.run_now(team.editor, add_schedule(team, check="sums", place=room.name))
    assert team.gateway(run.session).ok("submit", result=1).startswith("pending")
    team.answer(run.session, "Still waiting.")
    assert (state(run), settled, posted(run.session.conversation)) == ("open", [], [])
    give_verdict(team, run.session, state="passed", result="1")
    team.answer(run.session, "It is 1.")
    assert (state(run), settled) == ("done", ["passed"])
    assert posted(run.session.conversation) == [("helper", "It is 1.")]


def test_stopping_a_session_that_waits_for_its_verdict_fails_the_result(team, settled):
    session = start(team, add_check(team, validator="true")).session
    team.gateway(session).ok("submit", result=1)
    team.answer(session)
    conversations.stop_session(team.member, session.pk)
    assert (settled, team.daemon.owed(wire.Examination)) == (["failed"], [])


def test_a_thread_hears_of_the_faults_that_kept_a_result_from_passing(team):
    room = team.add_room("ops", "public", team.member)
    session = start(team, add_check(team, tries=1), place=room).session
    faults = [{"where": "row 2", "problem": "no amount"}]
    team.gateway(session).refusal("submit", result=None, input_faults=faults)
    team.answer(session)
    assert "row 2: no amount" in session.conversation.messages.get(kind="notice").detail


def test_a_reply_to_a_failed_result_lets_the_agent_hand_in_another_but_does_not_demand_it(team):
    session = start(team, add_check(team, tries=1)).session
    team.gateway(session).refusal("submit", result="unknown")
    team.answer(session)

    conversations.send_message(team.member, session.pk, "Why not?")
    assert "hand in a new one" in team.daemon.prompt(session)
    team.gateway(session).ok("check_draft", result=1)
    team.answer(session, "An amount is missing.")
    assert (state(session), Result.objects.count()) == ("idle", 1)

    conversations.send_message(team.member, session.pk, "It is 4")
    team.gateway(session).refusal("submit", result="4")
    assert "No more tries" in team.gateway(session).refusal("submit", result=4)
    team.answer(session)

    conversations.send_message(team.member, session.pk, "As a number")
    team.gateway(session).ok("submit", result=4)
    team.answer(session)
    passed = Result.objects.get(state="passed")
    assert passed.task.startswith("Add\n\nIt is 4") and passed.task.endswith("As a number")
    assert passed.review.state == "waiting"

    conversations.send_message(team.member, session.pk, "Thanks")
    assert "No result is demanded" in team.gateway(session).refusal("submit", result=5)


def test_a_webhooks_run_ends_with_its_results_fate(team):
    add_check(team)
    sender = Sender(team, check="sums")
    entry = sender.send({"n": 1})
    session = session_of(entry)
    assert '"type": "integer"' in end_turn(team, session).text
    assert sender.settled(entry["id"])["run"] == "open"
    assert "only reminder" in end_turn(team, session).text
    entry = sender.settled(entry["id"])
    assert entry["run"] == "failed" and "without handing in a result" in entry["reason"]

    entry = sender.send({"n": 2})
    team.gateway(session_of(entry)).ok("submit", result=2)
    end_turn(team, session_of(entry), "NO_REPLY")
    assert sender.settled(entry["id"])["run"] == "done"


def test_a_payload_is_not_attached_if_the_prompt_picks_from_it(team):
    add_check(team, validator="true")
    Sender(team, check="sums", prompt="Add {{ payload.n }}").send({"n": 1, "private": 2})
    assert Result.objects.get().inputs == []


def test_a_precheck_that_finds_nothing_owes_no_result(team, settled):
    add_check(team)
    run = schedules.run_now(team.editor, add_schedule(team, check="sums", precheck="false"))
    team.daemon.report(run.turn, wire.NothingToDo(), wire.TurnEnded(outcome="done"))
    assert (state(run), state(run.session), settled) == ("skipped", "idle", [])


def test_a_trigger_takes_only_its_agents_check_which_then_cannot_be_deleted(team):
    api = team.api(team.editor)
    add_check(team), team.add_agent("other"), add_schedule(team, check="sums")
    assert (
        "other has no check"
        in api("PATCH", "schedules/report", {"agent": "other"}).json()["detail"]
    )
    assert "the schedule report" in api("DELETE", "checks/sums").json()["detail"]
    assert api.ok("PATCH", "schedules/report", {"paused": True})["check"] == "sums"
    assert api.ok("PATCH", "schedules/report", {"check": None})["check"] is None
    api.ok("DELETE", "checks/sums")


def test_a_script_serves_its_asker_once_accepted_and_others_once_an_editor_shares_it(team, settled):
    def runs_for(member, **more):
        session = start(team, check, member, **more).session
        [order] = team.daemon.owed(wire.RunTurn)
        team.daemon.finish(last_turn(session), outcome="cancelled")
        return bool(order.kept_script)

    check = add_check(team, keeps_script=True)
    result = start(team, check)
    team.gateway(result.session).ok("submit", result=1, script="sum.sh")
    give_verdict(team, result.session, state="passed", result="1", script="#!/bin/sh")
    team.answer(result.session)
    assert not runs_for(team.member)
    scripts.keep(result)
    room = team.add_room("ops", "public", team.member)
    assert runs_for(team.member)
    assert not runs_for(team.admin) and not runs_for(team.member, place=room)
    scripts.share(team.editor, check, check.scripts.get().pk, is_shared=True)
    assert runs_for(team.admin)
    assert AuditEntry.objects.filter(action="check.script_shared").count() == 1

    by_script = start(team, check)
    ran = wire.ScriptRan(verdict=Verdict(state="passed", result="2"))
    team.daemon.report(last_turn(by_script.session), ran, wire.TurnEnded(outcome="done"))
    scripts.discard(Result.objects.get(pk=by_script.pk))
    assert not runs_for(team.member)


def test_a_correction_is_validated_once_or_given_up_on(team, monkeypatch):
    heard = []
    monkeypatch.setattr(seams, "rechecked", {"test": lambda r, *how: heard.append((r.value, *how))})
    result = start(team, add_check(team, validator="true"))
    rechecks.begin(result, 5)
    order = give_verdict(team, result.session, state="rejected", problems="Odd")
    assert (order.task.result, heard) == ("5", [(5, False, "Odd")])
    late = rechecks.begin(result, 6)
    Recheck.objects.update(created_at=late.created_at - rechecks.PATIENCE - timedelta(seconds=1))
    rechecks.give_up_on_late()
    assert heard[1][:2] == (6, False) and not team.daemon.owed(wire.Examination)


def test_another_agent_needs_the_right_to_call_and_only_managers_see_commands_and_addresses(team):
    api, other = team.api(team.editor), team.add_agent("other")
    body = {"name": "sums", "agent": "helper", "result_schema": SCHEMA, "next_agent": "other"}
    body |= {"validator": "check --marzipan", "outbound_url": "https://example.com/marzipan"}
    assert "may not call" in api("POST", "checks", body).json()["detail"]
    team.let_call(team.agent, other)
    secret = api.ok("POST", "checks", body)["secret"]
    assert secret.startswith("whsec_") and api.ok("POST", "checks/sums/secret")["secret"] != secret
    assert body.items() <= api.ok("GET", "checks/sums").items()
    seen = json.dumps(team.api(team.member).ok("GET", "checks/sums"))
    seen += team.browser(team.member).get("/o/default/checks/sums").text
    seen += str(list(AuditEntry.objects.values()))
    assert "marzipan" not in seen and "whsec_" not in seen
    assert api("PATCH", "checks/sums", {"outbound_url": "ftp://example.com"}).status_code == 422
    assert api("PATCH", "checks/sums", {"tries": 0}).status_code == 422


FILE = """
checks:
  - name: sums
    agent: helper
    result_schema: {type: integer, default: null}
    outbound_url: https://example.com/in
schedules:
  - {name: report, agent: helper, cron: "@daily", prompt: Add, check: sums}
webhooks:
  - {name: alerts, agent: helper, check: sums}
"""


def test_checks_are_applied_and_exported_without_their_secret(team):
    with pytest.raises(Invalid, match=r"line 5.*no valid JSON Schema"):
        applying.apply(team.owner, FILE.replace("integer", "whole"), dry_run=True)
    outcome = applying.apply(team.owner, FILE)
    check, text = checks.access(team.owner, "sums"), exporting.export(team.owner)
    assert check.secret in [made.value for made in outcome.secrets] and check.secret not in text
    assert (check.triggers.count(), text.count("check: sums")) == (2, 2)
    assert applying.apply(team.owner, text).changes == []
