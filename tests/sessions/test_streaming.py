"""Many answers at once: the short way stores and draws just what the long way would."""

import asyncio
import random
from collections import deque

import pytest
from channels.testing import WebsocketCommunicator
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from agents.models import Machine
from benchmarks.scale.streams import Load
from core import markdown
from daemon import wire
from sessions import blocks, intake, link, prose, reports, streaming
from sessions.models import Event, Session, Turn
from tests.product import PATIENCE
from tests.team import events, last_turn

PARTS = [
    *"*_`[]()<>&#\\!|~-:;.,'?%/\"=+1é字\t\n\r\0\xa0\u2003",
    "**",
    "  ",
    "\n\n",
    "&amp",
    "http://a",
]
PARTS += [" ", "word", "a b "] * 12


def test_a_growing_paragraph_is_drawn_as_the_parser_draws_it():
    dice = random.Random(0)
    for _ in range(600):
        text = dice.choice(["A ", "A ", ""])
        for part in dice.choices(PARTS, k=14):
            text += part
            assert prose.render(text) == markdown.render(text), repr(text)


def test_a_piece_of_plain_words_is_not_parsed(monkeypatch):
    parsed, render = [], markdown.render
    monkeypatch.setattr(markdown, "render", lambda text: parsed.append(text) or render(text))
    prose.opening.cache_clear()
    text = ""
    for piece in ["It is ", "in `main`, ", "and it's ", "well-made.\n\n"]:
        drawn = prose.render(text := text + piece)
    assert drawn == "<p>It is in <code>main</code>, and it's well-made.</p>\n"
    assert parsed == ["It is in `main`, ", "It is in `main`, x"]


def report(team, *pairs):
    daemon = team.daemon
    items = [
        wire.Report(number=number, session=turn.session_id, turn=turn.pk, body=body)
        for number, (turn, body) in enumerate(pairs, daemon.number + 1)
    ]
    daemon.number += len(items)
    with CaptureQueriesContext(connection) as queries:
        reports.store(daemon.machine.pk, daemon.connection, items, daemon.number)
    return len(queries)


def texts(turn):
    return list(turn.session.events.filter(kind="text").order_by("seq").values_list("data"))


def test_a_batch_takes_as_many_queries_for_four_sessions_as_for_one(team):
    turns = [last_turn(team.start()) for _ in range(4)]
    report(team, *((turn, wire.Accepted()) for turn in turns))
    alone = report(team, (turns[0], wire.Thought(text="Hm.")))
    pieces = [(turn, wire.Text(text=text)) for text in ("One", ".\n\nTwo") for turn in turns]
    assert report(team, *pieces) == alone
    report(team, *((turn, wire.Text(text=" more.")) for turn in turns))
    for turn in turns:
        drawn, _ = blocks.page(Session.objects.get(pk=turn.session_id))
        assert ["<p>One.</p>" in drawn[-2], "<p>Two more.</p>" in drawn[-1]] == [True, True]


def test_text_that_is_not_of_a_running_turn_of_this_machine_goes_the_long_way(team):
    ended, retried, foreign, ending = turns = [last_turn(team.start()) for _ in range(4)]
    report(team, *((turn, wire.Accepted()) for turn in turns))
    team.daemon.report(ended, wire.TurnEnded(outcome="done"))
    Turn.objects.filter(pk=retried.pk).update(attempt=1)
    Turn.objects.filter(pk=foreign.pk).update(machine=team.add_machine("other").machine)
    last = [(turn, wire.Text(text="Last")) for turn in turns]
    report(team, *last, (ending, wire.TurnEnded(outcome="done")))
    assert texts(ended) == texts(retried) == [({"text": "Last", "late": True},)]
    assert texts(foreign) == []
    assert Turn.objects.get(pk=ending.pk).answer == "Last"

    running = last_turn(team.start())
    report(team, (running, wire.Accepted()))
    report(team, (Turn(pk=running.pk, session_id=ended.session_id), wire.Text(text="Astray")))
    assert (events(running.session, "text"), len(texts(ended))) == ([], 1)


@pytest.fixture
def batches(team):
    """One from each of three machines, with a piece of a running turn."""
    found = []
    for name in ("a", "b", "c"):
        daemon = team.add_machine(name)
        turn = last_turn(team.start(agent=team.add_agent(name, machine=daemon.machine)))
        daemon.report(turn, wire.Accepted())
        item = wire.Report(
            number=2, session=turn.session_id, turn=turn.pk, body=wire.Text(text=name)
        )
        found.append(reports.Batch(daemon.machine.pk, daemon.connection, [item], 2))
    return found


def take_in(batches):
    async def at_once():
        return await asyncio.gather(*map(intake.store, batches), return_exceptions=True)

    errors = [type(error) if error else None for error in asyncio.run(at_once())]
    said = Event.objects.filter(kind="text").order_by("session__agent__name")
    stored = Machine.objects.filter(name__in="abc").order_by("name")
    return errors, "".join(event.data["text"] for event in said), [m.stored for m in stored]


def test_text_from_several_machines_shares_a_commit(batches, monkeypatch):
    saved, save = [], streaming.save
    monkeypatch.setattr(streaming, "save", lambda some: saved.append(len(some)) or save(some))
    assert (take_in(batches), saved) == (([None] * 3, "abc", [2, 2, 2]), [3])


def test_a_replaced_socket_costs_the_other_machines_nothing(batches):
    batches[1] = batches[1]._replace(connection="earlier")
    assert take_in(batches) == ([None, reports.Superseded, None], "ac", [2, 1, 2])


def test_a_machine_cannot_write_into_the_turn_of_one_that_shares_its_commit(batches):
    batches[1] = batches[1]._replace(reports=batches[0].reports)
    assert take_in(batches) == ([None] * 3, "ac", [2, 2, 2])


def test_a_shared_commit_whose_outcome_is_unknown_is_not_made_again(batches, monkeypatch):
    def lose_the_answer(some, store=reports.store_batches):
        store(some)
        raise OperationalError

    monkeypatch.setattr(reports, "store_batches", lose_the_answer)
    assert take_in(batches) == ([OperationalError] * 3, "abc", [2, 2, 2])


def test_nothing_is_stored_past_reports_that_the_database_refused(team, monkeypatch):
    turn, refusals, store = last_turn(team.start()), [OperationalError()], reports.store_batches

    def refuse_once(batches):
        if refusals:
            raise refusals.pop()
        store(batches)

    def frame(number):
        body = wire.Text(text="x")
        item = wire.Report(number=number, session=turn.session_id, turn=turn.pk, body=body)
        return wire.Reports(items=[item])

    async def send_ahead():
        headers = [(b"authorization", f"Bearer {team.daemon.token}".encode())]
        socket = WebsocketCommunicator(link.MachineLink.as_asgi(), wire.SOCKET_PATH, headers)
        await socket.connect(PATIENCE)
        hello = wire.Hello(version="1", host="host", platform="Linux", spool="spool")
        # The frame between them keeps the two from being stored together.
        for message in (hello, frame(1), wire.Received(id="none"), frame(2)):
            await socket.send_to(message.model_dump_json())
        while "text" in (answer := await socket.receive_output(PATIENCE)):
            pass
        await socket.disconnect(timeout=PATIENCE)
        return answer["code"]

    monkeypatch.setattr(reports, "store_batches", refuse_once)
    assert asyncio.run(send_ahead()) == link.CLOSE_RETRY
    assert (Machine.objects.get(pk=team.machine.pk).stored, texts(turn)) == (0, [])


def test_waiting_reports_are_gathered_up_to_the_first_other_frame():
    def frame(number):
        item = wire.Report(number=number, session="a", turn="b", body=wire.Text(text="x"))
        return {"text": wire.Reports(items=[item]).model_dump_json()}

    for other in ({"text": wire.Status().model_dump_json()}, {"text": "{"}, {"code": 1000}):
        unread = deque([frame(1), frame(2), other, frame(3)])
        assert [item.number for item in streaming.with_waiting([], unread)] == [1, 2]
        assert list(unread) == [other, frame(3)]
    unread = deque(map(frame, range(streaming.AT_ONCE + 1)))
    assert (len(streaming.with_waiting([], unread)), len(unread)) == (streaming.AT_ONCE, 1)


def test_every_viewer_gets_every_piece_in_order(own_server):
    async def run():
        load = Load(own_server.start())
        await load.prepare(machines=2, sessions=4, viewers=8)
        await load.stream(12)
        await load.check(12)
        await load.close()
        return [len(viewer.delays) for viewer in load.viewers]

    assert asyncio.run(run()) == [12] * 8
