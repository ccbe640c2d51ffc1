"""Which machine holds which turn, and what happens when it stops saying so."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import F

from agents.models import Machine
from core.ids import new_id
from daemon import wire
from sessions import turns
from sessions.models import Turn
from sessions.transcript import writing

ADVICE = "Nothing was run again. Check the machine, then choose Continue or send a message."


def turns_among(held: Collection[str]) -> dict[str, str]:
    """Their ids by those on the wire. An earlier attempt no longer stands for its turn."""
    named = Turn.objects.filter(pk__in=[Turn.id_in(run_id) for run_id in held]).only("attempt")
    return {turn.run_id: turn.pk for turn in named if turn.run_id in held}


def renew(machine_id: str, held: Collection[str]) -> None:
    if held:
        ids = turns_among(held).values()
        active = Turn.objects.filter(machine=machine_id, state__in=Turn.ACTIVE, pk__in=ids)
        active.exclude(unheard_seconds=0).update(unheard_seconds=0)


@transaction.atomic
def reconcile(machine: Machine, held: dict[str, int]) -> None:
    """Compares what a daemon holds, as it connects, with what we think it holds."""
    ours, ids = Turn.objects.filter(machine=machine.pk), turns_among(held).values()
    for turn in ours.filter(state=Turn.State.RUNNING).exclude(pk__in=ids):
        interrupt(turn, f"The daemon on {machine.name} came back without this turn.")
    # These were requeued because their acknowledgement never came, but they did start.
    for turn in ours.filter(state=Turn.State.QUEUED, pk__in=ids):
        with writing(turn.session_id) as transcript:
            turns.update(turn, state=Turn.State.CLAIMED, unheard_seconds=0)
            turns.settle(transcript)
    still_wanted = ours.filter(state__in=Turn.ACTIVE, pk__in=ids).only("attempt")
    for run_id in held.keys() - {turn.run_id for turn in still_wanted}:
        turns.command(machine.pk, wire.CancelTurn(id=new_id(), turn=run_id))
    renew(machine.pk, held)


@transaction.atomic
def age(seconds: int) -> None:
    """Takes back turns whose machine has been unheard for longer than the lease."""
    active = Turn.objects.filter(state__in=Turn.ACTIVE)
    if not active.update(unheard_seconds=F("unheard_seconds") + seconds):
        return
    for turn in active.filter(unheard_seconds__gt=F("session__org__lease_seconds")):
        if turn.state == Turn.State.CLAIMED and not turn.stopped_by:
            with writing(turn.session_id) as transcript:
                turns.update(turn, state=Turn.State.QUEUED)
                turns.settle(transcript)
        else:
            interrupt(turn, f"The machine {turn.machine} stopped answering during this turn.")


def interrupt(turn: Turn, message: str, advice: str = ADVICE) -> None:
    with writing(turn.session_id) as transcript:
        if turn.machine_id:
            turns.command(turn.machine_id, wire.CancelTurn(id=new_id(), turn=turn.run_id))
        failure = wire.Failure(layer="machine", message=message, advice=advice)
        turns.end(transcript, turn, "interrupted", failure)
