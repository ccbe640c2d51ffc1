"""Proposals, with this test in the place of the runtime and the daemon."""

from datetime import timedelta

import pytest
from django.core import mail
from django.utils import timezone

from approvals import rules, tasks
from approvals.models import Notification, Proposal
from approvals.proposals import decisions
from approvals.proposals.likeness import Wording
from daemon import wire
from platforms import catalogue
from platforms.cards.proposal import draw
from sessions import conversations, outbox, places, prompts
from sessions.models import Session
from tests.team import last_turn, posted, state, woken

RETRIES = {
    "title": "Update the retry section of the design document",
    "reason": "The code now retries five times.",
    "task": "In docs/design.md, say that a delivery is retried five times.",
}


def propose(team, session, **changes):
    team.gateway(session).ok("propose", **RETRIES | changes)
    return Proposal.objects.latest("created_at")


def decide(team, proposal, decision, member=None, **more):
    body = {"decision": decision} | more
    return team.api(member or team.editor)("POST", f"approvals/{proposal.pk}/decision", body)


def briefing(session):
    return prompts.briefing(Session.objects.get(pk=session.pk))


def test_only_an_editors_approval_starts_the_task_and_only_once(team):
    for subject in ("tool", "request"):
        rules.set_rule(team.editor, team.agent, "allow", subject, "*")
    session = team.start()
    proposal = propose(team, session)
    team.answer(session)
    [listed] = team.api(team.editor).ok("GET", "approvals?state=pending")["items"]
    assert (listed["id"], listed["agent"]) == (proposal.pk, "helper")
    assert (listed["title"], listed["proposal"]["task"]) == (RETRIES["title"], RETRIES["task"])
    assert decide(team, proposal, "allow_once", team.member).status_code == 403
    assert decide(team, proposal, "allow_once", team.admin).status_code == 404
    assert decide(team, proposal, "allow_always").status_code == 422
    assert (state(proposal), Session.objects.count()) == ("pending", 1)

    work_id = decide(team, proposal, "allow_once").json()["proposal"]["work_session"]
    again = decide(team, proposal, "allow_once")
    assert again.status_code == 409
    assert "already approved by editor@example.com" in again.text
    [order] = team.daemon.owed(wire.RunTurn)
    assert (order.session.id, order.text) == (work_id, RETRIES["task"])
    assert Session.objects.visible_to(team.member).filter(pk=work_id).exists()
    assert not Session.objects.visible_to(team.editor).exists()


def test_work_proposed_in_a_room_is_answered_there_unless_outsiders_or_others_would_read(team):
    def approved_in(name, kind, then=None):
        room = team.add_room(name, kind, team.editor)
        session = woken(team.say(team.editor, room, "@helper hello"))
        proposal = propose(team, session, title=f"Tidy {name}", task=f"Tidy {name}.")
        team.answer(session)
        if then:
            places.change_kind(room, then)
        work = decisions.decide(team.editor, proposal.pk, "allow_once").work
        team.answer(work, "Tidied.")
        assert not Session.objects.visible_to(team.member).filter(pk=work.pk).exists()
        return posted(work.conversation)

    assert approved_in("ops", "private") == [("helper", "Tidied.")]
    assert approved_in("support", "external") == []
    assert approved_in("plans", "private", then="public") == []


def test_a_declined_one_is_not_raised_again_and_only_its_audience_learns_what_it_was(team):
    first = team.start()
    proposal = propose(team, first)
    assert "already open" in team.gateway(first).refusal("propose", **RETRIES)
    decide(team, proposal, "deny", reason="That document is frozen.")
    team.answer(first)
    conversations.delete_session(team.member, first.pk)

    reworded = RETRIES | {"title": "Refresh the design doc's section on retries"}
    own, other = team.start(), team.start(member=team.admin)
    assert "That document is frozen." in team.gateway(own).refusal("propose", **reworded)
    assert RETRIES["title"] in briefing(own)
    told = team.gateway(other).refusal("propose", **reworded) + briefing(other)
    assert "frozen" not in told
    assert RETRIES["title"] not in told
    assert Proposal.objects.count() == 1


@pytest.mark.parametrize(
    ("one", "other", "is_repeat"),
    [
        ("Update the README|Add the flag.", "update the readme!|Mention --fast in it.", True),
        ("Update the README|Add the flag.", "Docs are behind|Please add the flag", True),
        ("Document VPN set-up|Write a VPN page.", "Add docs on VPN set-up|Create a VPN page", True),
        ("更新设计文档|更新设计文档的重试部分", "请更新设计文档|更新重试部分", True),
        ("Update the design|Follow #12.", "Update the design|Follow #13.", False),
        ("Idea 1|Do it.", "Idea 2|Do it.", False),
        ("Move billing to Postgres|Move billing.", "Move search to Postgres|Move search.", False),
        ("Add the cache|Add the cache.", "Remove the cache|Remove the cache.", False),
        ("Fix the help page|Fix the help page.", "Fix the users page|Fix the users page.", False),
        ("Retry failed mail|Retry failed mail.", "Don't retry failed mail|Drop it.", False),
        ("Update the design|Follow x/pull/12.", "Update the design|Follow x/pull/13.", False),
        ("Revert a1b2|Revert it.", "Revert c1d2|Revert it.", False),
        ("Fix the cache|Keys lack the locale.", "Rewrite the cache|Move it to Redis.", False),
        ("Add tests|Cover the parser.", "Add billing tests|Assert on refunds.", False),
        (
            "Update the design doc's retry section|Say five times.",
            "Update the design doc's timeout section|Say ten seconds.",
            False,
        ),
        (
            "Document the VPN|Add a page under docs, link it, and open a pull request: tunnels.",
            "Document expenses|Add a page under docs, link it, and open a pull request: receipts.",
            False,
        ),
        ("Document the VPN|Write docs/vpn.md.", "Add VPN docs|Write a VPN guide in docs.", True),
    ],
)
def test_what_counts_as_the_same_proposal(one, other, is_repeat):
    assert Wording.of(*one.split("|")).repeats(Wording.of(*other.split("|"))) == is_repeat


def test_the_cap_counts_a_days_proposals_that_were_not_approved(team):
    api, session = team.api(team.editor), team.start()
    assert api("PATCH", "agents/helper/proposal-limits", {"per_day": -1}).status_code == 422
    assert api.ok("PATCH", "agents/helper/proposal-limits", {"per_day": 2})["expiry_hours"] == 168
    first, _ = (propose(team, session, title=f"Idea {number}") for number in (1, 2))
    third = RETRIES | {"title": "Idea 3"}
    assert "limit of 2 proposals a day" in team.gateway(session).refusal("propose", **third)
    decide(team, first, "allow_once")
    propose(team, session, **third)
    Proposal.objects.update(created_at=timezone.now() - timedelta(hours=25))
    propose(team, session, title="Idea 4")


def test_an_expired_one_starts_nothing_and_may_be_raised_again(team):
    session = team.start()
    clicked, swept = (propose(team, session, title=f"Idea {number}") for number in (1, 2))
    Proposal.objects.update(expires_at=timezone.now())
    assert decide(team, clicked, "allow_once").status_code == 409
    tasks.chase()
    assert (state(clicked), state(swept), Session.objects.count()) == ("expired", "expired", 1)
    propose(team, session, title="Idea 1")


def test_requests_and_proposals_share_one_paged_list(team):
    session, api = team.start(), team.api(team.editor)
    made = [propose(team, session, title="Idea 1"), team.daemon.ask(last_turn(session))]
    made.append(propose(team, session, title="Idea 2"))
    first = api.ok("GET", "approvals?limit=2")
    rest = api.ok("GET", f"approvals?limit=2&cursor={first['next']}")
    assert [item["id"] for item in first["items"] + rest["items"]] == [r.pk for r in made[::-1]]
    assert rest["next"] is None


def test_an_editor_is_mailed_and_decides_on_the_page(team, settings):
    settings.EMAIL_HOST = "mail.test"
    proposal = propose(team, team.start(), task="Delete <b>it</b>\u202e")
    outbox.deliver_due()
    assert all(proposal.url in sent.body for sent in mail.outbox)
    assert ["editor@example.com"] in [sent.to for sent in mail.outbox]
    browser, path = team.browser(team.editor), f"/o/default/approvals/{proposal.pk}"
    assert "Delete &lt;b&gt;it&lt;/b&gt;\\u202e" in browser.get(path).text
    browser.post(f"{path}/decision", {"decision": "allow_once"})
    assert "Started, in a session that you cannot read" in browser.get(path).text


def test_empty_words_are_refused(team):
    assert "task: It must be" in team.gateway(team.start()).refusal(
        "propose", **RETRIES | {"task": " "}
    )


def test_allow_session_approves_that_one_proposal(team):
    session = team.start()
    assert decide(team, propose(team, session), "allow_session").json()["state"] == "allowed"
    assert state(propose(team, session, title="Tidy up", task="Sweep.")) == "pending"


@pytest.mark.parametrize("outcome", ["done", "failed", "interrupted"])
def test_editors_hear_of_approved_work_that_did_not_finish(team, outcome):
    proposal = propose(team, session := team.start())
    team.answer(session)
    team.answer(decisions.decide(team.editor, proposal.pk, "allow_once").work, outcome=outcome)
    told = [row.path for row in Notification.objects.filter(member=team.editor)]
    assert told == ([] if outcome == "done" else [f"/o/default/approvals/{proposal.pk}"])
    assert team.daemon.owed(wire.RunTurn) == []


@pytest.mark.parametrize("kind", ["external", "private"])
def test_editors_are_cautioned_about_what_was_proposed_before_outsiders(team, settings, kind):
    settings.EMAIL_HOST = "mail.test"
    room = team.add_room("shop", kind, team.editor)
    proposal = propose(team, woken(team.say(team.editor, room, "@helper hello")))
    outbox.deliver_due()
    page = team.browser(team.editor).get(f"/o/default/approvals/{proposal.pk}").text
    card = draw(proposal.pk, team.editor, catalogue.platforms()["slack"])
    for text in (page, card.note, mail.outbox[0].body):
        assert ("people outside the organisation write" in text) == (kind == "external")
