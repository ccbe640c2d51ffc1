"""The life of a turn: queued, claimed by a machine, running, ended."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agents import machines
from agents.models import SCRIPT_RUNTIME, Machine
from core import live, rows
from core.ids import new_id
from daemon import wire
from sessions import placing, prompts, reach, refusals, seams
from sessions.models import Command, Session, Turn
from sessions.queueing import Load, delay, queue_of, why_queued
from sessions.transcript import Transcript, writing

# A turn takes no more queued text than this, so that it always fits in a frame.
MAX_INBOX_CHARS = 400_000
# How long a session stays on the fallback when nobody knows when its own quota resets.
FALLBACK_STAY = timedelta(hours=1)


def open_turns(session: Session) -> list[Turn]:
    return list(session.turns.filter(state__in=Turn.OPEN).order_by("number"))


def update(turn: Turn, **values: Any) -> None:
    rows.update(Turn, {"id": turn.pk}, values)
    for name, value in values.items():
        setattr(turn, name, value)


def enqueue(transcript: Transcript, entries: list[dict[str, Any]]) -> Turn:
    """Puts messages in the session's next turn, and starts that turn if nothing is in its way."""
    session = transcript.session
    is_busy = session.is_live or bool(session.terminal_command)
    # A turn that was claimed once may be running somewhere, so its messages are fixed.
    unsent = {"number": session.turn_count, "state": Turn.State.QUEUED, "epoch": 0}
    queued = session.turns.filter(**unsent).first() if is_busy else None
    trigger = entries[0].get("trigger", "")
    turn = Turn(session=session, number=session.turn_count + 1, seq_before=session.last_seq)
    turn.inbox, turn.trigger = entries, trigger
    if any(demander.bind(transcript, turn) for demander in demanders(session)):
        turn.inbox = [entry | {"stands_alone": True} for entry in entries]
    if queued and may_join(queued.inbox, turn.inbox) and fits(queued.inbox + entries):
        update(queued, inbox=queued.inbox + entries, trigger=queued.trigger or trigger)
        return queued
    transcript.change(turn_count=turn.number)
    if not is_busy:
        transcript.change(state=Session.State.QUEUED)
        if session.agent.pool_id:
            claim_new_in_pool(transcript, turn)
        elif (machine := session.agent.machine) and Load(machine).admits(session.agent):
            claim_new(transcript, turn, machine)
    rows.insert([turn])
    return turn


def demanders(session: Session) -> list[seams.Demander]:
    return list(seams.demanders.values()) if session.has_demands else []


def may_join(*inboxes: list[dict[str, Any]]) -> bool:
    """A message that demands a result has a turn to itself, or the result would be for both."""
    return not any(entry.get("stands_alone") for inbox in inboxes for entry in inbox)


def claim_new_in_pool(transcript: Transcript, turn: Turn) -> None:
    session = transcript.session
    if machine := placing.Fleet.of(session).choose(session):
        placing.settle_on(transcript, machine)
        claim_new(transcript, turn, machine)
    else:  # After the commit, so that the notice follows the message.
        transaction.on_commit(lambda: tell_why_queued(session.pk), robust=True)


def tell_why_queued(session_id: str) -> None:
    with writing(session_id) as transcript:
        if why := why_queued(transcript.session):
            transcript.notice(why)


def claim_new(transcript: Transcript, turn: Turn, machine: Machine) -> None:
    """Born claimed: on the hot path that saves a write."""
    if objection(transcript.session, turn):
        # It is refused from the queue, once its message, run or call is there to hear of it.
        start_next(transcript.session)
        return
    if delay(transcript.session, turn):
        return
    leave_fallback_if_due(transcript, turn)
    for name, value in claimed(transcript.session, turn, machine).items():
        setattr(turn, name, value)
    send(transcript, turn, machine)


def objection(session: Session, turn: Turn) -> wire.Failure | None:
    answers = (hook(session, turn) for hook in seams.before_turn_hooks.values())
    return next(filter(None, answers), None)


def leave_fallback_if_due(transcript: Transcript, turn: Turn) -> None:
    session = transcript.session
    is_just_handed_over = turn.attempt and not turn.not_before
    if session.fell_back_at and not is_just_handed_over:
        due = session.quota_resets_at or session.fell_back_at + FALLBACK_STAY
        if due <= timezone.now():
            transcript.change(fell_back_at=None, quota_resets_at=None)
            text = f"The session returns from the fallback to {session.runs_on[0]}."
            transcript.add(turn.number, "notice", {"text": text, "level": "info"})


def with_unheard(last: Turn, inbox: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """If a turn failed before the agent was told anything, its messages join the next."""
    # A script would take them for one input.
    was_lost = last.outcome == "failed" and last.session.agent.runtime != SCRIPT_RUNTIME
    if not was_lost or last.prompts or not may_join(last.inbox, inbox):
        return inbox
    if last.refusal:
        both = refusals.as_context(last.inbox, inbox)
    else:
        # Or the precheck of the one that failed would decide whether the new ones are heard.
        own = ("precheck", "trigger")
        both = [{k: v for k, v in entry.items() if k not in own} for entry in last.inbox] + inbox
    return both if fits(both) else inbox


def fits(inbox: list[dict[str, Any]]) -> bool:
    return (
        sum(len(entry["text"]) + len(entry.get("earlier", "")) for entry in inbox)
        <= MAX_INBOX_CHARS
    )


def claimed(session: Session, turn: Turn, machine: Machine) -> dict[str, Any]:
    runtime, model = session.runs_on
    lease = {"machine": machine, "epoch": turn.epoch + 1, "unheard_seconds": 0}
    return {"state": Turn.State.CLAIMED, "runtime": runtime, "model": model} | lease


def send(transcript: Transcript, turn: Turn, machine: Machine) -> None:
    session = transcript.session
    if session.machine_id != machine.pk:
        if (left := session.machine or session.moved_from) and session.has_history:
            transcript.notice(
                f"The agent has moved to {machine.name}. Work that was not pushed stays on {left}.",
                "warning",
            )
        transcript.change(machine_id=machine.pk, moved_from_id=None)
    transcript.change(state=Session.State.RUNNING, unpushed=None)
    if session.revision_id:
        repository = reach.repository_for(session)
        transcript.change(repository_id=repository.pk if repository else None)
    frame = order(session, turn, machine).model_dump_json()
    live.rush(machines.topic(machine.pk), {"frames": {frame_key(turn): frame}})


def order(session: Session, turn: Turn, machine: Machine) -> wire.RunTurn:
    run = prompts.run_turn(session, turn, machine)
    for demander in demanders(session):
        demander.amend(session, turn, run)
    return run


def frame_key(turn: Turn) -> str:
    return f"{turn.pk}.{turn.epoch}"


def start_next(session: Session) -> None:
    """After the commit, starts what is queued where the session's agent runs."""
    if session.agent.machine_id:
        start_after_commit(session.agent.machine_id)
    else:
        machines.stir(session.agent.host)


def start_after_commit(machine_id: str) -> None:
    transaction.on_commit(lambda: start_queued(machine_id), robust=True)


@rows.prepared
def is_wanted(machine_id: str) -> QuerySet[Machine, str]:
    """One cheap query, since every heartbeat and every turn's end asks."""
    queued = Turn.objects.filter(state=Turn.State.QUEUED)
    is_for_it = Q(session__agent__machine=OuterRef("pk")) | Q(session__agent__pool=OuterRef("pool"))
    has_news = Q(Exists(queued.filter(is_for_it))) | Q(is_given_up=True)
    return Machine.objects.filter(has_news, pk=machine_id).values_list("pk", flat=True)


@rows.prepared
def in_a_pool(machine_id: str) -> QuerySet[Machine]:
    return Machine.objects.filter(pk=machine_id, pool__isnull=False).select_related("pool")


def start_queued(machine_id: str) -> None:
    """Whatever the machine has room for: first its own agents' turns, then its pool's."""
    if not is_wanted(machine_id):
        return
    if queue_of(machine_id).exists():
        start_own(machine_id)
    for machine in in_a_pool(machine_id):
        for hook in placing.offer_hooks.values():
            hook(machine)


def start_own(machine_id: str) -> None:
    with transaction.atomic():
        machine = Machine.objects.select_for_update().get(pk=machine_id)
        load, queue = Load(machine), queue_of(machine_id).select_related("session__agent")
        while turn := queue.first():
            agent = turn.session.agent
            if not load.admits(agent):
                queue = queue.exclude(session__agent=agent)
            elif claim(turn, machine):
                load = Load(machine)  # A refusal takes no place, but can wake its caller.
            else:  # One that has been sent before may be the very turn that this one waits for.
                queue = queue.exclude(session__agent=agent, epoch__lte=turn.epoch)


def claim(turn: Turn, machine: Machine) -> bool:
    """Starts the turn, or refuses it. False if it must wait, or has left the queue already."""
    with writing(turn.session_id) as transcript:
        session = transcript.session
        unclaimed = Turn.objects.filter(pk=turn.pk, state=Turn.State.QUEUED, epoch=turn.epoch)
        if not (current := unclaimed.first()):
            return False
        if session.agent.pool_id:
            placing.settle_on(transcript, machine)
        if failure := objection(session, current):
            refuse(transcript, current, failure)
            return True
        if delay(session, current):
            return False
        leave_fallback_if_due(transcript, current)
        if not unclaimed.update(**claimed(session, current, machine)):
            return False
        current.refresh_from_db()
        send(transcript, current, machine)
        return True


def refuse(transcript: Transcript, turn: Turn, failure: wire.Failure) -> None:
    if turn.machine_id:  # It was sent before, and may yet arrive.
        command(turn.machine_id, wire.CancelTurn(id=new_id(), turn=turn.run_id))
    is_repeat = refusals.was_just_told(transcript.session, turn)
    update(turn, refusal=Turn.Refusal.REPEATED if is_repeat else Turn.Refusal.TOLD)
    end(transcript, turn, "failed", failure)


def start(transcript: Transcript, turn: Turn) -> None:
    update(turn, state=Turn.State.RUNNING, started_at=turn.started_at or timezone.now())
    transcript.add(turn.number, "turn_start", {"agent": transcript.session.agent.name})


def command(
    machine_id: str, message: wire.CancelTurn | wire.Decide | wire.ForgetSession | wire.CancelErrand
) -> None:
    frame = message.model_dump_json()
    Command.objects.create(key=message.id, machine_id=machine_id, frame=frame)
    live.announce(machines.topic(machine_id), {"frames": {message.id: frame}})


def end(
    transcript: Transcript, turn: Turn, outcome: wire.Outcome, failure: wire.Failure | None = None
) -> None:
    session = transcript.session
    for hook in seams.turn_end_hooks.values():
        hook(transcript, turn)
    for demander in demanders(session):
        if outcome == "done" and not turn.stopped_by and demander.reminds(transcript, turn):
            run_again(transcript, turn)
            return
        if objected := demander.conclude(transcript, turn, outcome, failure):
            outcome, failure = "failed", objected
    stored = session.events.filter(seq__gt=turn.seq_before, turn=turn.number, kind="text")
    pieces = [data["text"] for data in stored.order_by("seq").values_list("data", flat=True)]
    pieces += [
        e.data["text"] for e in transcript.events if (e.kind, e.turn) == ("text", turn.number)
    ]
    update(turn, state=Turn.State.ENDED, outcome=outcome, answer="".join(pieces))
    seconds = (timezone.now() - turn.started_at).total_seconds() if turn.started_at else None
    data: dict[str, Any] = {
        "outcome": outcome,
        "seconds": seconds,
        "tokens": turn.tokens,
        "cost": turn.cost,
    }
    data |= {"stopped_by": turn.stopped_by} if outcome == "cancelled" else {}
    transcript.add(turn.number, "turn_end", data | (failure.model_dump() if failure else {}))
    if outcome == "failed":
        for following in session.turns.filter(number=turn.number + 1, epoch=0):
            update(following, inbox=with_unheard(turn, following.inbox))
    settle(transcript)
    for name, after in seams.after_turn_hooks.items():
        if not (name == "answer" and turn.refusal == Turn.Refusal.REPEATED):
            after(transcript, turn, failure)
    start_next(session)
    if (freed := turn.machine_id or session.machine_id) and freed != session.agent.machine_id:
        start_after_commit(freed)


def run_again(transcript: Transcript, turn: Turn) -> None:
    """It stays the same turn, so whoever awaits its end hears only of the last attempt."""
    update(turn, state=Turn.State.QUEUED, attempt=turn.attempt + 1)
    settle(transcript)
    start_next(transcript.session)


def settle(transcript: Transcript) -> None:
    """Derives the session's state from its turns."""
    session = transcript.session
    turns = open_turns(session)
    if turns and turns[0].state in Turn.ACTIVE:
        state = Session.State.WAITING if turns[0].awaits_approval else Session.State.RUNNING
    elif session.terminal_command:
        state = Session.State.TERMINAL
    elif turns:
        state = Session.State.QUEUED
    else:
        last = session.turns.filter(number=session.turn_count).values_list("outcome", flat=True)
        state = Session.State(last[0]) if last[0] != "done" else Session.State.IDLE
    transcript.change(state=state)


def stop(transcript: Transcript, turn: Turn, by: str) -> None:
    """A turn that is running ends when its machine says so; any other ends here and now."""
    update(turn, stopped_by=by)
    if turn.machine_id:
        command(turn.machine_id, wire.CancelTurn(id=new_id(), turn=turn.run_id))
    if turn.state == Turn.State.QUEUED or not (turn.machine and turn.machine.online):
        end(transcript, turn, "cancelled")


def is_idle(machine: Machine) -> bool:
    """It runs no turn, and none is on its way to it."""
    return not Turn.objects.filter(state__in=Turn.ACTIVE, machine=machine.pk).exists()
