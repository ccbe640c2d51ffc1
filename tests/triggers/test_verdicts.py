"""Who reads a verdict, and what becomes of one."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents import agents
from sessions import places
from tests.triggers.judgements_scene import taught, verdict_on
from triggers.judgements import judgements, judging, tasks, thresholds, verdicts
from triggers.judgements.models import Example, Lesson, Verdict

PAGE, WORDS = "/o/default/judgements/junk", "win free crypto prize, merger"


@pytest.fixture
def junk(team):
    return taught(team.member)


@pytest.fixture
def room(team):
    return team.add_room("ops", "private", team.member, team.viewer)


def readers(team, row):
    cast = ("viewer", "member", "editor", "owner", "outsider")
    visible = type(row).objects.filter(pk=row.pk).visible_to
    return [name for name in cast if visible(getattr(team, name)).exists()]


@pytest.mark.parametrize("has_message", [True, False])
def test_a_verdict_and_its_example_follow_the_readers_of_their_place(team, junk, room, has_message):
    def judged():
        more = {} if has_message else {"message": None}
        verdict = verdict_on(junk, team.say(team.member, room, WORDS), **more)
        return verdict, verdicts.correct(team.member, junk, verdict.pk, "no")

    def both(rows):
        assert readers(team, rows[0]) == readers(team, rows[1])
        return readers(team, rows[0])

    early, everyone = judged(), ["viewer", "member", "editor", "owner"]
    places.open_to_org(room, is_open=True)
    opened = judged()
    assert (both(early), both(opened)) == (["viewer", "member"], everyone)
    places.open_to_org(room, is_open=False)
    assert both(opened) == ["viewer", "member"]
    places.change_kind(room, "public")
    places.join(room, team.editor)
    public = judged()
    assert (both(early), both(public)) == (["viewer", "member"], everyone)
    places.leave(room, team.viewer)
    places.change_kind(room, "private")
    assert (both(early), both(public)) == (["member"], ["member", "editor"])


def test_a_direct_conversations_verdict_is_hidden_even_from_owners(team, junk):
    message = team.start(WORDS).conversation.messages.get()
    assert readers(team, verdict_on(junk, message)) == ["member"]


def test_private_words_teach_the_model_and_show_nowhere_else(team, junk, room):
    verdict = verdict_on(junk, team.say(team.member, room, WORDS))
    team.browser(team.member).post(f"{PAGE}/verdicts/{verdict.pk}", {"label": "no"})
    tasks.learn()
    assert len(Lesson.objects.get().held_out) == 11
    for member, reads in ((team.viewer, True), (team.owner, False)):
        browser, api = team.browser(member), team.api(member)
        for tab in ("verdicts", "examples", "export", "scores", "threshold"):
            assert ("merger" in browser.get(f"{PAGE}/{tab}").text) == reads, tab
        for route in ("verdicts", "examples?q=merger", "export"):
            assert ("merger" in api("GET", f"judgements/junk/{route}").text) == reads, route
        assert browser.get("/o/default/judgements").context["rows"][0][2:] == (10 + reads, reads)
        assert browser.get(f"{PAGE}/verdicts").context["verdict_log"]["total"] == reads
    owner = team.api(team.owner)
    assert owner.ok("POST", "judgements/junk/import", f'text,label\n"{WORDS}",no')["added"] == 1
    team.browser(team.owner).post(f"{PAGE}/change-examples", {"delete": "1"})
    assert [example.verdict for example in junk.examples.all()] == [verdict]


def test_no_warning_quotes_private_words(team, junk, room):
    for label in ("yes", "no"):
        verdict = verdict_on(junk, team.say(team.member, room, WORDS))
        verdicts.correct(team.member, junk, verdict.pk, label)
    tasks.learn()
    warnings = " ".join(team.api(team.owner).ok("GET", "judgements/junk/scores")["warnings"])
    assert "different labels" in warnings
    assert "merger" not in warnings


def test_an_example_outlasts_its_verdict_but_not_its_message(team, junk, room):
    message = team.say(team.member, room, WORDS)
    old = verdict_on(junk, message, created_at=timezone.now() - timedelta(days=91))
    recent = verdict_on(junk, message, created_at=timezone.now() - timedelta(days=89))
    verdicts.correct(team.member, junk, old.pk, "yes")
    example = verdicts.correct(team.member, junk, old.pk, "no")
    tasks.tidy()
    tasks.learn()
    assert list(Verdict.objects.all()) == [recent]
    assert (example.label, readers(team, example)) == ("no", ["viewer", "member"])
    message.conversation.delete()
    tasks.learn()
    assert (Example.objects.count(), len(Lesson.objects.get().held_out)) == (10, 10)


def test_a_removed_judgements_verdicts_are_hidden_and_then_deleted(team, junk, room):
    verdict = verdict_on(junk, team.say(team.member, room, WORDS))
    judgements.remove_judgement(team.member, junk)
    assert readers(team, verdict) == []
    tasks.tidy()
    assert not Verdict.objects.exists()


def test_secrets_are_masked_before_a_verdict_is_stored(team, junk, room):
    thread = team.say(team.member, room, "Hello").conversation
    agents.update_agent(team.owner, team.agent, {"secrets": {"TOKEN": "hunter2-token"}})
    answer = judging.Answer("no", {"yes": 0, "no": 1}, "It quotes hunter2-token.")
    verdict = judging.log(junk, "Use hunter2-token\0", answer, thread)
    assert (verdict.text[:4], "hunter2" in verdict.text + verdict.reason) == ("Use ", False)


def test_the_log_is_paged_and_filtered_in_few_queries(
    team, junk, room, django_assert_max_num_queries
):
    message = team.say(team.member, room, "<b>Hello</b>")
    made = [verdict_on(junk, message, n / 60, acted=True, outcome="Held") for n in range(60)]
    judging.log(junk, "Hi", judging.CannotAnswer("It timed out."), message.conversation)
    browser = team.browser(team.member)

    def listed(**query):
        page = browser.get(f"{PAGE}/verdicts", query)
        return page.text, page.context["verdict_log"]

    with django_assert_max_num_queries(30):
        text, log = listed()
    assert all(part in text for part in ("&lt;b&gt;Hello", "Acted", "Held", "It timed out."))
    assert [row[0] for row in listed(cursor=log["next"])[1]["rows"]] == made[10::-1]
    assert [len(listed(answer=value)[1]["rows"]) for value, *_ in log["answers"]] == [30, 30, 1]
    slider = thresholds.context(team.member, junk, "yes", 0.75, Verdict.objects.all())["slider"]
    assert (slider["over"], slider["under"]) == (15, 45)
    for odd in ("nan", "inf", "-3", "x"):
        assert browser.get(f"{PAGE}/threshold", {"threshold": odd, "label": odd}).status_code == 200


def test_the_list_of_judgements_is_filtered_by_name(team, junk):
    browser = team.browser(team.editor)
    found = [browser.get(f"/o/default/judgements?q={q}").context["rows"] for q in ("UNK", "x")]
    assert [len(rows) for rows in found] == [1, 0]
