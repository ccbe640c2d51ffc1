"""The server's side of a run, with a machine whose every report the test chooses."""

import pytest
from django.utils import timezone

from agents import agents, repositories
from approvals import requests, rules
from approvals.models import Approval, Notification
from core.errors import Conflict
from daemon import wire
from daemon.wire.plans import Ran, Trial
from orgs.models import AuditEntry
from plans import plans
from plans.runs import progress, runs
from plans.runs.models import PlanRun
from sessions import conversations
from sessions.models import Turn
from tests.plans.runs import Feature, plan_of

COMMIT = "c" * 40
TWO = (Feature(test="make one"), Feature(test="make two", needs="F01"))


class Desk:
    def __init__(self, team):
        self.team, self.daemon, self.api = team, team.daemon, team.api(team.editor)
        self.daemon.abilities = (*self.daemon.abilities, wire.PLANS)
        self.daemon.connect()
        self.repository = repositories.find_or_add(team.owner, "https://example.com/shop.git")
        self.agent = team.add_agent("builder", repository=self.repository)
        self.plan = None

    def upload(self, *features):
        texts = plans.Texts(*plan_of(*features))
        if self.plan:
            self.plan = plans.change(self.team.editor, self.plan, {}, texts)
        else:
            self.plan = plans.add(self.team.editor, {"name": "parts"}, texts)

    def start(self, *features, approve=True, **settings):
        if features:
            self.upload(*features)
        self.id = self.api.ok("POST", "plans/parts/runs", {"agent": "builder"} | settings)["id"]
        if approve and self.now["card"]:
            self.decide()

    @property
    def now(self):
        return self.api.ok("GET", f"plan-runs/{self.id}")

    @property
    def standing(self):
        return self.now["state"], self.now["cause"]

    def post(self, verb, **body):
        return self.api("POST", f"plan-runs/{self.id}/{verb}", body or None)

    def decide(self, decision="allow_once"):
        self.api.ok("POST", f"approvals/{self.now['card']['id']}/decision", {"decision": decision})

    def turn(self):
        self.daemon.owed(wire.RunTurn)
        return Turn.objects.exclude(state="ended").earliest("created_at")

    def work(self, tokens=0):
        self.daemon.report(turn := self.turn(), wire.Usage(input_tokens=tokens))
        self.daemon.finish(turn)

    def check(self, test=0, gate=0):
        [errand] = self.daemon.owed(wire.Errand)
        statuses = {"test": test, "gate": gate}
        ran = [Ran(**dict(each), status=statuses[each.kind]) for each in errand.task.commands]
        self.daemon.end_errand(commit=COMMIT, trial=Trial(files=["a.py"], ran=ran))

    def land(self, tokens=0):
        self.work(tokens)
        self.check()
        return self.daemon.end_errand()


@pytest.fixture
def desk(team):
    return Desk(team)


def test_commands_are_approved_before_anything_runs_and_again_once_changed(desk, team):
    rules.set_rule(team.editor, desk.agent, "allow", "command", "make *")
    rules.set_rule(team.editor, desk.agent, "allow", "request", "*")
    desk.start(*TWO, approve=False)
    [card] = desk.api.ok("GET", "approvals?state=pending")["items"]
    assert all(f"$ make {word}" in card["operation"]["input"] for word in ("one", "two"))
    assert (card["suggested_rules"], desk.daemon.owed(wire.RunTurn)) == ([], [])
    assert (
        "Approve the commands"
        in team.browser(team.editor).get(f"/o/default/approvals/{card['id']}").text
    )
    assert desk.post("resume").status_code == 409

    desk.decide("deny")
    assert (desk.standing, desk.daemon.owed(wire.RunTurn)) == (("paused", "commands"), [])
    desk.post("resume")
    desk.decide()
    desk.upload(Feature(test="make other"), TWO[1])
    desk.work()
    assert desk.daemon.owed(wire.Errand)[0].task.commands[0].command == "make one"

    desk.post("stop")
    desk.start(approve=False)
    assert desk.now["card"]["operation"]["input"].split("\n\n")[1:] == ["$ make other"]


def test_a_deny_rule_beats_an_approval(desk, team):
    desk.start(*TWO)
    rule = rules.set_rule(team.editor, desk.agent, "deny", "command", "make *")
    desk.work()
    assert (desk.standing, desk.daemon.owed(wire.Errand)) == (("failed", "denied"), [])
    rules.remove_rule(team.editor, desk.agent, rule.pk)
    desk.post("retry")
    assert len(desk.daemon.owed(wire.Errand)) == 1


@pytest.mark.parametrize("ending", ["denied", "expired"])
def test_a_pause_that_nobody_allows_stays_a_pause_and_wakes_no_agent(desk, ending):
    desk.start(*TWO)
    push = desk.land()
    assert push.task.branch == desk.now["branch"] != push.session.branch
    if ending == "denied":
        desk.decide("deny")
    else:
        Approval.objects.pending().update(expires_at=timezone.now())
        requests.expire(Approval.objects.pending().get())
    assert (desk.standing, desk.daemon.owed(wire.RunTurn)) == (("paused", "handoff"), [])
    assert ending in desk.now["detail"]
    desk.post("resume")
    [order] = desk.daemon.owed(wire.RunTurn)
    assert order.session.revision.ref == f"refs/heads/{push.task.branch}"
    assert order.session.id != push.session.id


def test_a_pause_is_a_card_in_an_editors_direct_messages(desk, connect):
    chats = connect("telegram")
    desk.start(*TWO)
    desk.land()
    chats.settle()
    direct = chats.fake.dm(chats.editor)
    card = chats.fake.messages(direct)[-1]
    assert ("GROUP 1 COMPLETE" in card.text, card.buttons) == (True, ["Go on", "Deny"])
    chats.click(direct, card.id, chats.editor, "Go on")
    assert desk.standing == ("running", "")


def test_phase_only_pauses_at_the_end_of_a_phase(desk):
    desk.start(Feature(), Feature(), Feature(phase=2), hitl="phase-only")
    desk.land(tokens=70)
    assert desk.standing == ("running", "")
    desk.land()
    assert (desk.standing, desk.now["halted_at"]) == (("paused", "handoff"), 2)
    assert desk.now["state_file"]["phaseAcceptanceGates"]["phase-1"]["status"] == "PASS"
    desk.post("resume")
    assert not Approval.objects.pending().exists()
    desk.land()
    assert [group["tokens"] for group in desk.now["groups"]] == [70, 0, 0]
    assert Notification.objects.get().title == "The run of the plan parts has finished"
    assert AuditEntry.objects.filter(action="branch.pushed").count() == 3


@pytest.mark.parametrize(("statuses", "cause"), [({"test": 1}, "tests"), ({"gate": None}, "gate")])
def test_a_failure_names_what_failed_and_pushes_nothing(desk, statuses, cause):
    desk.start(*TWO, max_tries=1)
    desk.work()
    desk.check(**statuses)
    assert (desk.standing, desk.daemon.owed(wire.Errand)) == (("failed", cause), [])
    assert desk.post("resume").status_code == 409
    assert "has failed" in Notification.objects.get().title
    before = desk.now["sessions"]
    assert desk.post("retry", afresh=True).json()["sessions"] != before
    assert "# Group 1" in desk.daemon.owed(wire.RunTurn)[0].text


def test_a_failed_run_stops_the_groups_beside_the_one_that_failed(desk, team):
    desk.start(Feature(), Feature(), parallel=2, max_tries=1)
    desk.work()
    desk.daemon.report(other := desk.turn(), wire.Prompted(text="Go"), wire.Text(text="Begun"))
    desk.check(test=1)
    browser, path = team.browser(team.editor), f"/o/default/plan-runs/{desk.id}"
    shown = browser.get(path).text
    assert all(words in shown for words in ("stop-run", "Group 2 is still at work", "Delete run"))

    assert desk.post("stop").status_code == 200
    other.refresh_from_db()
    assert (other.stopped_by, desk.standing) == (str(team.editor.user), ("failed", "tests"))
    desk.daemon.report(other, wire.TurnEnded(outcome="cancelled"))
    assert ("stop-run" in browser.get(path).text, desk.post("stop").status_code) == (False, 409)
    desk.post("retry")
    assert [order.session.id for order in desk.daemon.owed(wire.RunTurn)] == [other.session_id]


@pytest.mark.parametrize("new_branch", [False, True])
def test_the_form_begins_part_of_the_way_in_on_the_last_branch_or_a_new_one(desk, team, new_branch):
    desk.start(*TWO)
    desk.land()
    desk.post("stop")
    browser, path = team.browser(team.editor), "/o/default/plans/parts/new-run"
    assert 'name="new_branch"' in browser.get(path).text
    form = {name: desk.now[name] for name in ("agent", "budget", "hitl", "testing", "parallel")}
    form |= {"max_tries": 3, "first_group": 2} | ({"new_branch": "on"} if new_branch else {})
    assert browser.post(path, form).status_code == 302
    run = PlanRun.objects.exclude(pk=desk.id).get()
    assert (run.branch != desk.now["branch"], run.commit == "") == (new_branch, new_branch)


def test_what_was_not_run_is_not_green(desk):
    desk.start(*TWO, max_tries=1)
    desk.work()
    desk.daemon.end_errand(commit=COMMIT, trial=Trial())
    assert (desk.now["state"], desk.now["groups"][0]["acceptance"]) == ("failed", "not run")

    desk.start(testing="implement-only", approve=False)
    desk.land()
    assert "Tests: not run" in desk.now["groups"][0]["handoff"]


def test_the_cap_on_tokens_pauses_until_it_is_raised(desk):
    desk.start(*TWO, hitl="phase-only", max_tokens=100)
    desk.land(tokens=100)
    desk.post("resume")
    assert (desk.standing, desk.daemon.owed(wire.RunTurn)) == (("paused", "budget"), [])
    desk.api.ok("PATCH", f"plan-runs/{desk.id}", {"max_tokens": None})
    desk.post("resume")
    desk.land()
    assert desk.standing == ("finished", "")


def test_an_agents_budget_pauses_it_and_the_group_is_told_again(desk):
    route = "agents/builder/budget"
    desk.api.ok("PATCH", route, {"daily_tokens": 50})
    desk.start(*TWO, hitl="phase-only")
    desk.land(tokens=60)
    desk.daemon.owed(wire.RunTurn)
    assert desk.standing == ("paused", "budget")
    desk.api.ok("PATCH", route, {"daily_tokens": None})
    desk.post("resume")
    assert "# Group 2" in desk.daemon.owed(wire.RunTurn)[0].text


def test_going_on_waits_for_the_turn_that_a_stop_is_ending(desk):
    desk.start(*TWO)
    desk.daemon.report(turn := desk.turn(), wire.Prompted(text="Go"), wire.Text(text="Begun"))
    desk.post("stop")
    desk.post("resume")
    desk.daemon.report(turn, wire.TurnEnded(outcome="cancelled"))
    [order] = desk.daemon.owed(wire.RunTurn)
    assert (order.session.id, desk.standing) == (turn.session_id, ("running", ""))
    assert conversations.CONTINUE in order.text


def test_a_push_that_was_overtaken_is_merged_and_checked_again(desk):
    desk.start(*TWO)
    desk.work()
    desk.check()
    desk.daemon.end_errand(ok=False, text="The branch has more, and pushes are never forced.")
    desk.check()
    desk.daemon.end_errand(ok=False, text="The host is down.")
    assert (desk.standing, desk.now["groups"][0]["files"]) == (("failed", "machine"), [])


def test_what_a_person_asks_for_is_checked_too_or_said_to_be_too_late(desk):
    desk.start(*TWO)
    desk.work()
    route = f"sessions/{desk.now['sessions'][0]}"
    desk.api.ok("POST", f"{route}/messages", {"text": "Rename it."})
    desk.check()
    assert desk.now["groups"][0]["state"] == "working"
    desk.land()
    assert desk.standing == ("paused", "handoff")

    desk.api.ok("POST", f"{route}/messages", {"text": "Rename it again."})
    desk.work()
    events = desk.api.ok("GET", f"{route}/events")["items"]
    [warning] = [event["text"] for event in events if event.get("level") == "warning"]
    assert f"pushed to {desk.now['branch']}" in warning


def test_a_deleted_session_is_begun_afresh(desk, team):
    desk.start(*TWO)
    desk.work(tokens=5)
    conversations.delete_session(team.editor, desk.now["sessions"][0])
    progress.sweep()
    assert desk.standing == ("failed", "agent")
    desk.post("retry")
    desk.land(tokens=7)
    assert (desk.standing, desk.now["tokens"]) == (("paused", "handoff"), 12)


def test_another_agent_goes_on_from_the_branch_of_one_that_was_deleted(desk, team):
    desk.start(*TWO)
    desk.land()
    agents.remove_agent(team.editor, desk.agent)
    progress.sweep()
    before = desk.now
    assert (desk.standing, desk.post("retry").status_code) == (("failed", "agent"), 409)
    team.add_agent("other", repository=desk.repository)
    desk.start(agent="other", first_group=2)
    [order] = desk.daemon.owed(wire.RunTurn)
    assert (desk.now["branch"], "GROUP 1 COMPLETE" in order.text) == (before["branch"], True)


def test_an_offline_machine_is_waited_for_and_an_old_daemon_is_refused(desk):
    desk.start(*TWO)
    desk.work()
    desk.daemon.disconnect()
    assert "offline" in desk.now["waiting"]
    desk.daemon.abilities = (wire.REVISIONS,)
    assert desk.daemon.connect().owed(wire.Errand) == []
    progress.sweep()
    assert (desk.standing, "too old" in desk.now["detail"]) == (("failed", "machine"), True)
    assert desk.api("POST", "plans/parts/runs", {"agent": "builder"}).status_code == 409


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"first_group": 3}, "1 to 2"),
        ({"parallel": 0}, "1 to 8"),
        ({"max_tokens": -1}, "from 1"),
        ({"hitl": "never"}, "hitl"),
        ({"agent": "helper"}, "no repository"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(desk, given, words):
    desk.upload(*TWO)
    answer = desk.api("POST", "plans/parts/runs", {"agent": "builder"} | given)
    assert (answer.status_code, words in answer.text) == (422, True), answer.text
    assert not PlanRun.objects.exists()


def test_a_run_under_way_is_not_doubled_or_deleted(desk, team):
    desk.start(*TWO, approve=False)
    assert desk.api("POST", "plans/parts/runs", {"agent": "builder"}).status_code == 409
    assert desk.api("DELETE", f"plan-runs/{desk.id}").status_code == 409
    with pytest.raises(Conflict):
        plans.remove(team.editor, desk.plan)
    desk.post("stop")
    assert not Approval.objects.pending().exists()
    desk.api.ok("DELETE", f"plan-runs/{desk.id}")
    assert not runs.listed(team.editor).exists()
