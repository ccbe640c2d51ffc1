import json
import random

import pytest

from core import markdown
from daemon import wire
from sessions import blocks, conversations, export, transcript
from sessions.models import Session
from tests.team import events, last_turn

ANSWER = """# Report

First paragraph,
on two lines.

- one

  still one
- two

```python
def f():

    return 1
```

| a | b |
|---|---|
| 1 | 2 |

The end."""


def fresh(session):
    return Session.objects.get(pk=session.pk)


def cut(text, seed, longest):
    chance = random.Random(seed)
    while text:
        size = chance.randint(1, longest)
        yield wire.Text(text=text[:size])
        text = text[size:]


def drawn_texts(session):
    return [d.text for d in blocks.fold(blocks.stored(fresh(session))) if d.first.kind == "text"]


@pytest.fixture
def pushes(monkeypatch):
    hints = []
    monkeypatch.setattr("core.live.publish", lambda _, hint: "frame" in hint and hints.append(hint))
    monkeypatch.setattr("core.live.publish_all", lambda news: hints.extend(h for _, h in news))
    return hints


def apply(page, frames):
    for frame in frames:
        for patch in json.loads(frame)["patches"]:
            page[patch["id"]] = patch.get("html") or page[patch["id"]] + patch["append"]
    return page


@pytest.mark.parametrize("seed", range(5))
def test_however_an_answer_is_cut_it_is_stored_whole_and_drawn_alike(team, pushes, seed):
    session = team.start()
    for piece in cut(ANSWER, seed, 1 + 10 * seed):
        team.daemon.report(last_turn(session), piece)
    team.daemon.report(last_turn(session), wire.TurnEnded(outcome="done"))
    assert "".join(piece["text"] for piece in events(session, "text")) == ANSWER
    assert last_turn(session).answer == ANSWER
    assert "".join(map(markdown.render, drawn_texts(session))) == markdown.render(ANSWER)
    live_page = apply({}, [hint["frame"] for hint in pushes])
    assert list(live_page.values()) == blocks.page(fresh(session))[0]
    assert [hint["after"] for hint in pushes] == [0, *(hint["seq"] for hint in pushes[:-1])]


def test_a_viewer_who_left_at_any_point_catches_up_to_the_same_page(team, pushes):
    session = team.start()
    turn = last_turn(session)
    long_text = list(cut("word " * 500, 1, 700))
    for body in [*long_text, wire.Tool(id="t", title="ls"), wire.Text(text="Then")]:
        team.daemon.report(turn, body)
    team.daemon.report(turn, wire.Tool(id="t", title="ls", status="completed", output="a.py"))
    whole = blocks.page(fresh(session))[0]
    for seen in range(1, len(pushes)):
        page = apply({}, [hint["frame"] for hint in pushes[:seen]])
        apply(page, blocks.catch_up(fresh(session), pushes[seen - 1]["seq"]))
        assert list(page.values()) == whole


def test_a_long_code_block_costs_in_proportion_and_stays_code(team, pushes):
    session = team.start()
    code = "".join(f"# line {number}\n\n" for number in range(5000))
    for piece in cut(f"```\n{code}```\n", 0, 600):
        team.daemon.report(last_turn(session), piece)
    team.daemon.report(last_turn(session), wire.TurnEnded(outcome="done"))
    assert sum(len(hint["frame"]) for hint in pushes) < 5 * len(code)
    texts = drawn_texts(session)
    assert max(map(len, texts)) <= transcript.MAX_BLOCK_CHARS
    assert not any("<h1>" in markdown.render(text) for text in texts)
    assert f"```\n{code}```" in export.as_markdown(fresh(session))


def test_a_queued_message_is_drawn_below_the_answer_and_splits_no_sentence(team):
    session = team.start()
    turn = last_turn(session)
    team.daemon.report(turn, wire.Text(text="Half a "))
    conversations.send_message(team.member, session.pk, "Also this")
    team.daemon.finish(turn, "sentence.")
    drawings = blocks.fold(blocks.stored(fresh(session)))
    kinds = [drawing.first.kind for drawing in drawings]
    assert kinds == ["message", "turn_start", "text", "turn_end", "message"]
    assert drawings[2].text == "Half a sentence."


def test_older_parts_load_on_demand_with_no_gap(team):
    session = team.start()
    team.daemon.finish(last_turn(session), "".join(f"Part {n}.\n\n" for n in range(450)))
    pages, before = [], None
    while before or not pages:
        drawn, before = blocks.page(fresh(session), before)
        pages.insert(0, drawn)
    assert [len(drawn) for drawn in pages] == [53, 200, 200]
    assert all(f"Part {n}." in html for n, html in enumerate(sum(pages, [])[2:-1]))  # noqa: RUF017
    assert blocks.catch_up(fresh(session), 0) is None


def test_every_kind_of_block_escapes_what_it_is_given(team):
    evil = '"><img src=x hx-get=/ onerror=x>'
    session = team.start(evil)
    turn = last_turn(session)
    diff = wire.FileDiff(path=evil, patch=f"+{evil}")
    approval = team.daemon.ask(turn, evil, title=evil + "!", input=evil, paths=[evil], diffs=[diff])
    team.daemon.report(
        turn,
        wire.Prompted(briefing=evil, text=evil),
        wire.Text(text=evil),
        wire.Thought(text=evil),
        wire.Tool(id=evil, title=evil, tool_kind=evil, input=evil, output=evil, diffs=[diff]),
        wire.Plan(entries=[wire.PlanEntry(text=evil, status="pending")]),
        wire.Notice(text=evil),
        wire.FilePart(file="f", name=evil, purpose="output", data="", last=True),
        wire.TurnEnded(
            outcome="failed", failure={"layer": "tool", "message": evil, "advice": evil}
        ),
    )
    route, tool = f"sessions/{session.pk}", session.events.get(kind="tool")
    paths = [f"{route}?tab={tab}" for tab in ("details", "files", "context")]
    paths += [
        f"{route}/events/{tool.seq}",
        f"approvals/{approval.pk}",
        "agents/helper",
        "search?q=img",
    ]
    for path in paths:
        page = team.browser(team.member).get(f"/o/default/{path}").text
        assert "&lt;img src=x" in page, path
        assert "<img src=x" not in page, path


def test_the_export_has_the_whole_story_and_the_history_only_what_has_ended(team):
    session = team.start("Fix it")
    turn = last_turn(session)
    team.daemon.report(turn, wire.Tool(id="t", title="pytest", status="failed", output="1 failed"))
    team.daemon.finish(turn, "```\nleft open")
    conversations.send_message(team.member, session.pk, "Try again")
    text = team.api(team.member)("GET", f"sessions/{session.pk}/export").text
    html = markdown.render(text)
    assert "<code>1 failed\n</code>" in html
    assert "<p>Try again</p>" in html
    history = export.history(fresh(session))
    assert ("Fix it" in history, "left open" in history) == (True, True)
    assert ("Try again" in history, "1 failed" in history) == (False, False)
