"""What the database does for a page or a sweep must not grow with the history."""

import random
from datetime import timedelta

import pytest
from celery import Task
from django.db import connection, transaction
from django.utils import timezone

from agentconsole.celery import app
from agents.models import Agent
from benchmarks.scale import organisation, pages
from benchmarks.scale.history import History
from benchmarks.scale.wording import RARE, TECHNICAL
from platforms.rooms import talk
from sessions import blocks, listing, places, search
from sessions.models import Conversation, Place, Session, Turn
from tests.team import Team

# Steps of SQLite's machine for each older session. To pass a table takes at least three a row.
FLAT = 1
# What is known to grow; docs/benchmarks.md says why.
GROWING = {"audit": 4, f"palette?q={RARE}": 8, f"search?q={TECHNICAL}": 30}
GROWING |= dict.fromkeys((f"search?q={RARE}", "search?q=xylophone"), 8)
GROWING |= {"platforms.tasks.tidy": 30}
# These lists are not full without the older sessions.
GROWING |= dict.fromkeys(("sessions?show=failed", "agents/agent-0", "search?q=deploy"), 8)
RECENT, OLDER = 600, 1500


def steps(work):
    tens = []
    connection.connection.set_progress_handler(lambda: tens.append(0), 10)
    try:
        work()
    finally:
        connection.connection.set_progress_handler(None, 0)
    return 10 * len(tens)


def visits(team, member, room):
    browser, api = team.browser(member), team.api(member)
    own = Session.objects.filter(conversation__place__key=f"direct:{member.pk}").first()

    def visit(path):
        if path.startswith(pages.API):
            return api.ok("GET", path.removeprefix(pages.API))
        response = browser.get("/o/default/" + path.format(session=own.pk, room=room))
        assert response.status_code in (200, 302), path

    paths = [path for path, _ in pages.PAGES.values() if member.is_admin or path != "audit"]
    return {path: lambda path=path: visit(path) for path in paths}


def converse(team, admin, cast):
    """With the busiest agent in the busiest room, from the first message to its deletion."""
    thread = team.say(admin, cast.rooms[0], "@agent-0 hello").conversation
    team.answer(session := thread.sessions.get())
    team.say(admin, thread, "@agent-0 and more")
    team.answer(session)
    talk.delete_thread(admin, thread)


@pytest.mark.size("single")
def test_pages_and_sweeps_do_not_pass_old_sessions(team: Team, monkeypatch):
    monkeypatch.setattr(Task, "apply_async", lambda *args, **options: None)
    monkeypatch.setattr(search, "FEW", 100)
    monkeypatch.setattr(search, "SAMPLE", 100)
    monkeypatch.setattr(listing, "FEW", 100)
    dice, now = random.Random(0), timezone.now()
    with transaction.atomic():
        cast = organisation.make(dice, people=12, rooms=6)
    history, (admin, *_, newcomer) = History(cast, dice), cast.people
    history.write(RECENT, now)
    Turn.objects.filter(session__agent=cast.agents[0]).update(state="ended")
    Agent.objects.filter(name="agent-0").update(machine=team.machine)
    places.seat(admin, cast.rooms[0], cast.agents[0])
    team.daemon.connect()
    works = {("admin", path): one for path, one in visits(team, admin, "room-0").items()}
    lonely = visits(team, newcomer, "")
    works |= {("newcomer", path): one for path, one in lonely.items() if "{room}" not in path}
    works |= {("sweep", name): app.tasks[name] for name in app.conf.beat_schedule}
    works["machine", "heartbeat"] = lambda: (team.daemon.beat(), team.daemon.owed(object))
    works["machine", "hello"] = team.daemon.connect
    works["admin", "a turn in a thread"] = lambda: converse(team, admin, cast)
    for key, work in works.items():
        if key[0] == "sweep":
            work()  # What is due once is not what each sweep costs.

    before = {key: steps(work) for key, work in works.items()}
    history.write(OLDER, now - timedelta(days=40), is_past=True)
    growth = {key: (steps(work) - before[key]) / OLDER for key, work in works.items()}
    assert {key: n for key, n in growth.items() if n > GROWING.get(key[1], FLAT)} == {}


@pytest.mark.size("single")
def test_a_page_of_a_transcript_costs_the_same_however_long_it_is(team):
    dice = random.Random(0)
    with transaction.atomic():
        history = History(organisation.make(dice, people=4, rooms=1), dice)
    short, long = (Session.objects.get(pk=history.write_long_session(n)) for n in (90, 450))

    def read(session):
        blocks.page(session)
        blocks.page(session, before=session.last_seq // 2)
        assert blocks.catch_up(session, session.last_seq - 30)

    assert steps(lambda: read(long)) < 1.1 * steps(lambda: read(short))
    drawn, older = blocks.page(long)
    while older:
        earlier, older = blocks.page(long, older)
        drawn = earlier + drawn
    assert drawn == [blocks.draw(long, one) for one in blocks.fold(blocks.stored(long))]


def test_both_ways_to_a_list_give_what_is_visible(team, monkeypatch):
    everyone = (team.owner, team.admin, team.editor, team.member, team.viewer, team.outsider)
    kinds = Place.Kind
    varieties = [{"kind": kind} for kind in kinds] + [
        {"kind": kinds.PRIVATE, "open_to_org": True},
        {"kind": kinds.PRIVATE, "editors_of": team.agent},
        {"kind": kinds.PRIVATE, "seen_with": team.agent},
        {"kind": kinds.EXTERNAL, "editors_are_staff": False},
    ]
    for number, values in enumerate(varieties):
        place = Place.objects.create(org=team.org, platform="room", key=number, **values)
        places.join(place, team.member)
        place.staff.add(team.viewer)
        talk = Conversation.objects.create(place=place, title="Tidy up", **place.readers_now())
        Session.objects.create(org=team.org, conversation=talk, agent=team.agent)
    counts = []
    for member in everyone:
        sessions = set(Session.objects.visible_to(member))
        threads = set(Conversation.objects.visible_to(member))
        counts.append(len(sessions))
        for few in (0, 100):
            monkeypatch.setattr(listing, "FEW", few)
            assert set(listing.sessions_of(member)) == sessions
            assert set(listing.threads_of(member)) == threads
    assert counts == [3, 3, 5, 8, 5, 0]


def test_a_word_finds_the_same_whether_it_is_common_or_rare(team, monkeypatch):
    room = team.add_room("general", "public", team.member)
    texts = ["Deployed the café", "a redeploy, rolled back", "roll back 数据库", "back and roll"]
    for text in texts:
        team.answer(team.start(f"Do: {text[:6]}"), text)
        team.say(team.member, room, f"{'Hello ' * 30}{text}")
    team.answer(team.start("Hidden", member=team.editor), " ".join(texts))

    def found(query):
        both = search.find(team.member, query)
        return [[(hit.row.pk, hit.snippet) for hit in hits] for hits in both]

    queries = ["deploy", "cafe", '"roll back"', "roll back", "据库", "ello", "ede", "nothing"]
    as_rare = [found(query) for query in queries]
    assert [len(sessions) for sessions, _ in as_rare] == [1, 1, 1, 3, 1, 0, 1, 0]
    assert [len(threads) for _, threads in as_rare] == [1, 1, 1, 3, 1, 4, 0, 0]
    monkeypatch.setattr(search.Word, "is_common", True)
    monkeypatch.setattr(search.Word, "is_common_in_threads", True)
    assert [found(query) for query in queries] == as_rare


@pytest.mark.size("single")
def test_the_rule_for_readers_leaves_room_on_the_stack_of_sqlites_parser(team):
    """Other rules, such as that for verdicts, nest it about this deep."""
    for model, depth in ((Session, 34), (Conversation, 29)):
        sql, values = model.objects.visible_to(team.member).values("pk").query.sql_with_params()
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {'(' * depth}{sql}{')' * depth}", values)
            assert cursor.fetchall() == [(None,)]
