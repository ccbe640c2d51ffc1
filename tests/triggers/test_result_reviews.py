"""From a result that has passed to a decision: the second opinion, and the person."""

import html
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from agents import agents
from approvals.models import Notification
from daemon import wire
from daemon.wire.checks import Verdict
from knowledge.memory.models import Entry
from orgs.models import AuditEntry
from sessions import conversations
from sessions.models import File, Session
from tests.team import events, last_turn, state
from tests.triggers.orders import SCHEMA, Orders, add_colleague, order
from triggers.checks import checks, rechecks
from triggers.checks.models import Recheck, Result
from triggers.results import reviews
from triggers.results.models import Review

FAULTS = [{"where": "row 2", "problem": "It has no price."}]


@pytest.fixture
def orders(team):
    return Orders(team)


@pytest.fixture
def doubled(team):
    agents.update_agent(team.owner, team.agent, {"model": "small", "instructions": "Use euros."})
    add_colleague(team, "auditor", model="large")
    return Orders(team, second_agent="auditor", confirm="disputed")


def waiting_for(member):
    return Review.objects.waiting_for(member).count()


def test_whoever_asked_is_told_and_the_first_decision_wins(team, orders):
    room = team.add_room("ops", "private", team.member, team.editor, team.viewer)
    result = orders.hand_in(orders.ask(place=room), order(10))
    [told] = Notification.objects.all()
    assert (told.member, told.path) == (team.member, f"/o/default/results/{result.pk}")
    assert (waiting_for(team.member), waiting_for(team.editor)) == (1, 0)
    assert orders.decide(result, "confirm", team.viewer).status_code == 403
    assert orders.decide(result, "confirm", team.owner).status_code == 404
    assert orders.decide(result, "confirm", team.editor).json()["state"] == "confirmed"
    late = orders.decide(result, "correct", value=order(11))
    assert late.status_code == 409
    assert "Confirmed by editor@example.com" in late.json()["detail"]
    assert orders.get(result)["value"] == order(10)
    assert AuditEntry.objects.get(action__startswith="result.").actor == "editor@example.com"
    assert not waiting_for(team.member)
    assert not Notification.objects.unread().exists()


def test_the_editors_are_told_when_whoever_asked_cannot_decide(team, orders):
    result = orders.ask(place=team.add_room("ops", "private", team.member, team.editor))
    Result.objects.update(asker="the schedule nightly")
    orders.hand_in(result, order(10))
    assert [told.member for told in Notification.objects.all()] == [team.editor]


@pytest.mark.parametrize(
    ("confirm", "faults", "expected"),
    [("never", FAULTS, "accepted"), ("disputed", [], "accepted"), ("disputed", FAULTS, "waiting")],
)
def test_the_check_says_when_a_person_is_asked(team, confirm, faults, expected):
    orders = Orders(team, confirm=confirm)
    assert orders.get(orders.passed(input_faults=faults))["state"] == expected


def test_a_bare_schema_needs_no_confirmation(team, orders):
    orders.api.ok("POST", "sessions", {"agent": "helper", "text": "Go", "result_schema": SCHEMA})
    assert orders.get(orders.hand_in(Result.objects.get(), order(1)))["state"] == "accepted"
    assert not Notification.objects.exists()


def test_a_correction_fits_the_schema_keeps_the_original_and_teaches_the_right_layer(team, orders):
    result = orders.passed()
    refused = orders.decide(result, "correct", value=order(-1))
    assert refused.status_code == 422
    assert "price" in refused.json()["detail"]
    shown = orders.decide(result, "correct", value=order(12), note="Prices include tax").json()
    assert (shown["state"], shown["value"], shown["original"]) == (
        "corrected",
        order(12),
        order(10),
    )
    download = orders.api("GET", f"results/{result.pk}/download?format=csv&table=/rows")
    assert download.content.decode("utf-8-sig").splitlines()[1] == '"A-1","12","kg",""'
    [offer] = orders.api.ok("GET", "memory-offers")["items"]
    orders.api.ok("POST", f"memory-offers/{offer['id']}", {})
    assert Entry.objects.get().layer.person == team.member
    recalled = team.gateway(team.start()).ok("recall", query="prices tax")
    assert "/rows/0/price: 12 in place of 10" in recalled
    assert "price" not in team.gateway(team.start(member=team.editor)).ok("recall", query="tax")


def test_a_correction_holds_only_once_the_validator_has_passed_it(team, orders):
    def validator_says(verdict):
        report = wire.ErrandEnded(errand=Recheck.objects.get().pk, ok=True, verdict=verdict)
        rechecks.ended(team.machine.pk, report)

    team.daemon.abilities = (wire.CHECKS,)
    team.daemon.connect()
    result, page = orders.passed(), team.browser(team.member)
    checks.change(team.editor, orders.check, {"validator": "./validate"})
    path, edits = f"/o/default/results/{result.pk}", {"typed": [[["rows", 0, "price"], "999"]]}
    assert page.post(f"{path}/confirm", {"edits": json.dumps(edits)}).status_code == 200
    assert (orders.get(result)["state"], orders.get(result)["value"]) == ("checking", order(10))
    assert orders.decide(result, "confirm").status_code == 409
    validator_says(Verdict(state="rejected", problems="The total is off."))
    assert "The total is off." in page.get(path).text
    assert json.dumps(edits["typed"]) in html.unescape(page.get(f"{path}/sheet").text)
    orders.decide(result, "correct", value=order(11))
    validator_says(Verdict(state="passed"))
    assert (orders.get(result)["state"], orders.get(result)["value"]) == ("corrected", order(11))


@pytest.mark.parametrize(
    ("decision", "more", "kept"),
    [("confirm", {}, 1), ("correct", {"value": order(11)}, 0), ("reject", {}, 0)],
)
def test_a_script_is_kept_only_if_its_result_is_confirmed_unchanged(team, decision, more, kept):
    orders = Orders(team, keeps_script=False)
    result = orders.passed()
    checks.change(team.editor, orders.check, {"keeps_script": True})
    Result.objects.update(script="#!/bin/sh")
    assert orders.decide(result, decision, **more).status_code == 200
    assert orders.check.scripts.count() == kept


def test_the_second_agent_gets_the_task_and_the_files_but_not_the_answer(team, doubled):
    room = team.add_room("ops", "private", team.member, team.viewer)
    result = doubled.hand_in(doubled.ask(place=room), order(10, 20, customer="Zanzibar"))
    second = result.second.session
    [run] = team.daemon.owed(wire.RunTurn)
    assert "Convert this" in run.text
    assert "Use euros." in run.text
    assert "Zanzibar" not in run.model_dump_json() + team.gateway(second).ok("read_history")
    copy = File.objects.get(pk=run.attachments[0].id, session=second)
    assert (copy.name, copy.content.read()) == ("orders.csv", b"sku;price\nA-1;10")
    for member, reads in ((team.viewer, True), (team.editor, False)):
        assert Session.objects.visible_to(member).filter(pk=second.pk).exists() == reads
    assert doubled.decide(result, "confirm").status_code == 409

    doubled.hand_in(result.second, order(10, 25, customer="Zanzibar"))
    shown = doubled.get(result)
    assert (shown["state"], shown["second_opinion"]["outcome"]) == ("waiting", "disagrees")
    disagreement = {"where": "/rows/1/price", "first": 20, "second": 25}
    assert shown["second_opinion"]["disagreements"] == [disagreement]
    assert [row["id"] for row in doubled.api.ok("GET", "results")["items"]] == [result.pk]


@pytest.mark.parametrize(
    ("model", "outcome", "expected"),
    [
        ("large", "agrees", "accepted"),
        ("vendor/Small", "same_model", "waiting"),
        ("", "same_model", "waiting"),
    ],
)
def test_agreement_counts_only_from_another_model(team, doubled, model, outcome, expected):
    agents.update_agent(team.owner, doubled.check.second_agent, {"model": model})
    result = doubled.passed()
    doubled.hand_in(result.second, order(10))
    shown = doubled.get(result)
    assert (shown["second_opinion"]["outcome"], shown["state"]) == (outcome, expected)


def test_a_fault_that_only_the_second_agent_reports_puts_an_agreed_result_in_doubt(doubled):
    result = doubled.passed()
    doubled.hand_in(result.second, order(10), input_faults=FAULTS)
    shown = doubled.get(result)
    assert (shown["second_opinion"]["outcome"], shown["state"]) == ("agrees", "waiting")
    assert shown["input_faults"][0]["problem"] == "It has no price. (found by auditor)"


@pytest.mark.parametrize("how", ["fails", "is barred", "is late", "is skipped", "is deleted"])
def test_a_second_opinion_that_is_not_had_is_said_to_be_missing(team, doubled, how):
    if how == "is barred":
        team.grant(doubled.check.second_agent, callers={})
    result = doubled.passed()
    if how == "fails":
        team.answer(result.second.session, outcome="failed")
    elif how == "is late":
        Review.objects.update(created_at=timezone.now() - timedelta(hours=3))
    elif how == "is skipped":
        doubled.api.ok("DELETE", f"results/{result.pk}/second-opinion")
        assert last_turn(result.second.session).stopped_by == "member@example.com"
    elif how == "is deleted":
        Session.objects.filter(pk=result.second.session_id).delete()
    reviews.end_lost_opinions()
    shown = doubled.get(result)
    assert (shown["state"], shown["second_opinion"]["outcome"]) == ("waiting", "missing")
    page = team.browser(team.member).get(f"/o/default/results/{result.pk}")
    assert "There is no second opinion" in page.text


def test_a_rejection_reaches_the_agent_and_the_result_goes_with_its_session(team, orders):
    result = orders.passed()
    orders.decide(result, "reject", note="Wrong file")
    assert state(result.review) == "rejected"
    assert "rejected by" in events(result.session, "notice")[-1]["text"]
    conversations.send_message(team.member, result.session_id, "Again")
    assert "Wrong file" in team.daemon.prompt(result.session)
    orders.hand_in(result, order(11))
    again = Result.objects.get(review__state="waiting")
    assert (again.value, again.inputs, again.asker) == (order(11), result.inputs, result.asker)
    conversations.delete_session(team.member, result.session_id)
    assert not Review.objects.exists()


def test_the_list_is_filtered_by_title(team, orders):
    orders.ask("Convert March")
    april = orders.ask("Convert April")
    listed = team.browser(team.member).get("/o/default/results?q=april")
    assert listed.context["results"] == [april]
