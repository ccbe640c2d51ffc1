"""What must hold after a run. Each check yields what it finds wrong."""

from collections import Counter

from tests.proof.faults.agent import words_of_turn
from tests.proof.faults.record import WORD

UNDRAWN = ("usage", "plan")


def every_message_has_one_turn(record):
    turns = Counter(job for turn in record.turns for job in turn.jobs)
    for job in record.jobs:
        if job.number not in record.acknowledged:
            yield f"Message {job.number} ({job.route}) was never acknowledged."
        elif turns[job.number] != 1:
            yield f"Message {job.number} ({job.route}) has {turns[job.number]} turns."
    heard, done = Counter(record.heard), jobs_done(record)
    for job in sorted({*heard, *done}):
        if heard[job] != 1:
            yield f"The agent heard message {job} {heard[job]} times."


def every_turn_has_ended(record):
    for turn in record.turns:
        # Nothing but the death of its daemon may cost a turn its answer.
        is_cut_off = (turn.session, turn.number) in record.cut_off
        outcomes = ("done", "interrupted") if is_cut_off else ("done",)
        ends = [event.data for event in events_of(record, turn, "turn_end")]
        if turn.state != "ended" or turn.outcome not in outcomes or len(ends) != 1:
            yield f"{name(turn)} is {turn.state}, {turn.outcome or 'open'}, with the ends {ends}."


def transcripts_are_whole(record):
    for session, events in record.transcripts.items():
        if [event.seq for event in events] != list(range(1, len(events) + 1)):
            yield f"The events of session {session} are not numbered 1, 2, 3 and so on."
    for turn in record.turns:
        stored, wanted = words(events_of(record, turn, "text")), words_of_turn(turn.jobs)
        if stored != (wanted if turn.outcome == "done" else wanted[: len(stored)]):
            yield f"{name(turn)} has the words {' '.join(stored)}."


def viewers_saw_the_transcripts(record):
    for view in record.views:
        events, who = record.transcripts[view.session], f"A viewer of session {view.session}"
        if view.seqs != sorted(view.seqs) or view.seq != len(events):
            yield f"{who} went back, or stopped at event {view.seq} of {len(events)}."
        blocks = {event.block for event in events if event.kind not in UNDRAWN}
        if view.blocks != blocks:
            yield f"{who} differs from it in the blocks {sorted(view.blocks ^ blocks)}."
        for block, states in view.drawn.items():
            stored = words(event for event in events if event.block == block)
            shown = [WORD.findall(state) for state in states]
            if shown[-1] != stored or any(seen != stored[: len(seen)] for seen in shown):
                yield f"{who} was shown {states} as {block}."


def operations_ran_as_decided(record):
    ran, done = Counter(record.ran), jobs_done(record)
    allowed = {job for job, state in record.approvals if state == "allowed"}
    asked = Counter(job for job, _ in record.approvals)
    for job in record.jobs:
        number = job.number
        # The agent runs a command itself, but an MCP server is called whatever the turn does.
        is_cut_off = number in record.unknown_outcomes or (
            job.operation == "shell" and number not in done
        )
        if ran[number] > 1:
            yield f"Operation {number} ran {ran[number]} times."
        elif ran[number] and not (job.is_allowed and number in allowed):
            yield f"Operation {number} ran without being allowed."
        elif number in allowed and not ran[number] and not is_cut_off:
            yield f"Operation {number} was allowed and never ran."
        if asked[number] > 1:
            yield f"Operation {number} was asked for {asked[number]} times."


def answers_were_posted_once(record):
    posted = Counter(record.posted)
    for job in sorted(jobs_done(record)):
        if posted[job] != 1:
            yield f"The answer to message {job} was posted {posted[job]} times."


def nothing_is_stuck(record):
    for what, count in record.unfinished.items():
        yield f"Unfinished {what}: {count}."


def nothing_crashed(record):
    for traceback in record.tracebacks:
        yield f"A log has {traceback}"


CHECKS = (
    every_message_has_one_turn,
    every_turn_has_ended,
    transcripts_are_whole,
    viewers_saw_the_transcripts,
    operations_ran_as_decided,
    answers_were_posted_once,
    nothing_is_stuck,
    nothing_crashed,
)


def problems(record):
    return [problem for check in CHECKS for problem in check(record)]


def name(turn):
    return f"Turn {turn.number} of session {turn.session}"


def jobs_done(record):
    return {job for turn in record.turns if turn.outcome == "done" for job in turn.jobs}


def events_of(record, turn, kind):
    events = record.transcripts.get(turn.session, [])
    return [event for event in events if (event.turn, event.kind) == (turn.number, kind)]


def words(events):
    return "".join(event.data["text"] for event in events).split()
