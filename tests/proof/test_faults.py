"""The short fault run, and proof that each of its checks can fail."""

import os

import pytest

from tests import size
from tests.proof.faults import checks, run
from tests.proof.faults.agent import words_of_turn
from tests.proof.faults.plan import Job
from tests.proof.faults.record import Event, Record, Turn, View

SEED = int(os.environ.get("AGENTCONSOLE_TEST_SEED", 1))


@pytest.mark.timeout(900)
def test_nothing_is_lost_repeated_or_stuck_after_every_kind_of_fault(tmp_path):
    record = run.run(tmp_path, size.SIZE, SEED, messages=36, faults=0)
    print(run.summary(record))
    assert checks.problems(record) == []
    assert record.ran and "denied" in dict(record.approvals).values()


def sound_record():
    """One turn, with an operation that was allowed and one that was denied."""
    jobs = [Job(n, "room", 0, "shell", n == 0, False, False) for n in (0, 1)]
    words = [f"{word} " for word in words_of_turn([0, 1])]
    events = [Event(n, 1, "text", "text-1", {"text": word}) for n, word in enumerate(words, 1)]
    events.append(Event(len(events) + 1, 1, "turn_end", "end", {"outcome": "done"}))
    drawn = {"text-1": ["".join(words[:3]), "".join(words)]}
    return Record(
        jobs=jobs,
        acknowledged={0, 1},
        turns=[Turn("s", 1, [0, 1], "ended", "done")],
        transcripts={"s": events},
        approvals=[(0, "allowed"), (1, "denied")],
        unfinished={},
        views=[View("s", [3, len(events)], {"text-1", "end"}, drawn)],
        heard=[0, 1],
        ran=[0],
        posted=[0, 1],
        unknown_outcomes=set(),
        cut_off=set(),
        tracebacks=[],
    )


def piece(record, number):
    return record.transcripts["s"][number].data


DAMAGE = {
    "never acknowledged": lambda r: r.acknowledged.remove(1),
    "has 0 turns": lambda r: r.turns[0].jobs.pop(),
    "has 2 turns": lambda r: r.turns.append(Turn("s", 2, [1], "ended", "done")),
    "heard message 1 2 times": lambda r: r.heard.append(1),
    "heard message 1 0 times": lambda r: r.heard.pop(),
    "is running": lambda r: vars(r.turns[0]).update(state="running"),
    "is ended, interrupted": lambda r: vars(r.turns[0]).update(outcome="interrupted"),
    "with the ends []": lambda r: r.transcripts["s"].pop(),
    "not numbered": lambda r: vars(r.transcripts["s"][2]).update(seq=2),
    "has the words w0x1 w0x3": lambda r: piece(r, 1).update(text=""),
    "has the words w0x1 w0x1": lambda r: piece(r, 0).update(text="w0x1 w0x1 "),
    "went back": lambda r: r.views[0].seqs.insert(1, 2),
    "stopped at event 3": lambda r: r.views[0].seqs.pop(),
    "in the blocks ['end']": lambda r: r.views[0].blocks.remove("end"),
    "was shown ['w0x1 w0x3 '": lambda r: r.views[0].drawn["text-1"].insert(0, "w0x1 w0x3 "),
    "was shown ['w0x1 w0x2 w0x3 ']": lambda r: r.views[0].drawn["text-1"].pop(),
    "0 ran 2 times": lambda r: r.ran.append(0),
    "1 ran without being allowed": lambda r: r.ran.append(1),
    "allowed and never ran": lambda r: r.ran.clear(),
    "asked for 2 times": lambda r: r.approvals.append((1, "denied")),
    "posted 0 times": lambda r: r.posted.pop(),
    "posted 2 times": lambda r: r.posted.append(0),
    "Unfinished outbox rows": lambda r: r.unfinished.update({"outbox rows": 1}),
    "A log has": lambda r: r.tracebacks.append("Traceback"),
}


@pytest.mark.parametrize("complaint", DAMAGE)
def test_damage_to_a_record_is_found(complaint):
    record = sound_record()
    assert checks.problems(record) == []
    DAMAGE[complaint](record)
    assert any(complaint in problem for problem in checks.problems(record))
