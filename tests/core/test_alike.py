"""What would differ between SQLite and a stock PostgreSQL. Both sizes run these."""

import random

import pytest
from django.db import IntegrityError, transaction
from django.db.models import F
from django.utils import timezone

from agents.skills.models import EvalCase, Library
from daemon import wire
from orgs.models import AuditEntry, Organisation, User
from sessions import search, word_index
from sessions.models import Event, Passage, Session
from tests.team import events, last_turn

ODD = "nul\0 \ufdd0\ufdd1 \ufdd0\ufdd2\0 back\\u0000 '%s' 🙂"


def entry(team, **values):
    return AuditEntry.objects.create(org=team.org, **{"actor": "a", "action": "made"} | values)


def test_text_comes_back_as_it_was_whatever_its_length_and_characters(team):
    long = entry(team, actor=ODD * 100)
    entry(team, actor=ODD.replace("\0", "") * 100)
    assert AuditEntry.objects.get(actor=ODD * 100) == long
    assert AuditEntry.objects.get(actor__icontains="NUL\0").actor == ODD * 100


def test_json_keeps_its_order_and_numbers_and_can_be_looked_into(team):
    changes = {"zz": 1e100, "a": [1.0, 2**70], "odd": ODD, "half": "\ud83d", "face": "🙂", "n": 3}
    row = entry(team, changes=changes)
    row.refresh_from_db()
    assert repr(row.changes) == repr(changes)
    assert AuditEntry.objects.get(changes__face="🙂", changes__has_key="half") == row
    assert list(AuditEntry.objects.filter(changes__n=3).values_list("changes__n")) == [(3,)]
    assert AuditEntry.objects.filter(changes__n__in=[3]).update(target="seen") == 1
    assert AuditEntry.objects.filter(changes=changes).delete()[0] == 1


def test_integers_have_64_bits(team):
    session = team.start()
    session.turns.update(tokens=2**62)
    assert session.turns.get(tokens__gt=2**40, tokens__lt=2**80).tokens == 2**62


def test_order_is_by_code_point_with_null_first_and_else_by_age(team):
    rows = [entry(team, action="sorted", actor=name) for name in ("b", "É", "a", "B", "_")]
    theirs = AuditEntry.objects.filter(action="sorted")
    theirs.filter(pk=rows[0].pk).update(target="moved in the table")
    assert list(theirs) == rows
    assert [row.actor for row in theirs.order_by("actor")] == ["B", "_", "a", "b", "É"]
    assert theirs.filter(actor__iexact="B").count() == 2
    assert not theirs.filter(actor__iexact="é").exists()
    assert theirs.get(actor__iexact="É") == rows[1]
    sessions = [team.start() for _ in range(6)]
    Session.objects.update(updated_at=timezone.now())
    assert list(Session.objects.all()) == list(Session.objects.order_by("updated_at")) == sessions
    seen, unseen = team.owner.user, team.admin.user
    both = User.objects.filter(pk__in=[seen.pk, unseen.pk])
    both.filter(pk=seen.pk).update(last_login=timezone.now())
    assert list(both.order_by("last_login")) == [unseen, seen]
    assert list(both.order_by(F("last_login").desc())) == [seen, unseen]


def test_a_transaction_may_lock_through_an_outer_join_and_outlive_a_refused_part(team):
    session = team.start()
    with transaction.atomic():
        assert (
            Session.objects.select_related("agent__repository").select_for_update().get() == session
        )
        with pytest.raises(IntegrityError), transaction.atomic():
            Organisation.objects.create(slug="default")
        Organisation.objects.create(slug="third")
    assert Organisation.objects.count() == 3


def test_the_longest_eval_case_is_stored_once(team):
    library = Library.objects.create(org=team.org, name="mine")
    intent = "".join(map(chr, random.Random(1).sample(range(0x20000, 0x2A000), 1000)))
    EvalCase.objects.create(library=library, intent=intent)
    with pytest.raises(IntegrityError):
        EvalCase.objects.create(library=library, intent=intent)


def test_nul_in_a_report_or_a_query_string_is_only_text(team):
    session = team.start()
    tool = wire.Tool(id="t\0", title="cat\0", output="ELF\0\0binary")
    team.daemon.report(last_turn(session), tool, wire.Text(text="one\0"))
    team.answer(session, "two")
    assert "".join(event["text"] for event in events(session, "text")) == "one\0two"
    assert Event.objects.get(data__output__isnull=False).data["output"] == "ELF\0\0binary"
    api = team.api(team.member)
    assert len(api.ok("GET", "sessions?q=elf%00binary")["items"]) == 1
    assert api("GET", "agents/hel%00per").status_code == 404


def test_search_finds_phrases_anywhere_in_a_long_text_and_very_long_words(team):
    session, long = team.start(), "x" * 3000
    edge = word_index.STRETCH + word_index.OVERLAP
    text = " ".join(["go"] * (edge - 1) + ["over", "edge"] + ["go"] * 20_000 + ["home", long])
    search.store(Passage(session=session, block="long", text=text))
    hits = ['"over edge"', '"go hom"', long[:400], '"home xxx"']
    misses = ['"edge over"', '"hom xxx"', long[:400] + "y"]
    assert [query for query in hits + misses if search.find(team.member, query)[0]] == hits
