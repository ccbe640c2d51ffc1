"""Counting. Each figure is added in the transaction that stores its fact, and so only once."""

from django.db import transaction
from django.db.models import Exists, F, OuterRef

from approvals.models import Approval
from daemon import wire
from orgs import hints
from sessions import turns
from sessions.models import Session, Turn
from sessions.transcript import Transcript
from triggers.usage import stopping
from triggers.usage.models import Cause, OpenWait, Tally, Terms


def note_report(session: Session, turn: Turn, report: wire.Usage | wire.Prompted) -> None:
    amounts: dict[str, float] = {}
    if isinstance(report, wire.Usage):
        amounts = {"tokens": report.input_tokens + report.output_tokens, "cost": report.cost}
    if turn.state == Turn.State.ENDED:  # Only now do we learn that it did reach a model.
        amounts["turns"] = count_once(turn)
    add(session, turn, amounts)


def after_turn(transcript: Transcript, turn: Turn, failure: wire.Failure | None) -> None:
    amounts: dict[str, float] = {
        "turns": count_once(turn),
        "failures": int(turn.outcome in Session.BROKEN and not turn.refusal),
        "refusals": int(bool(turn.refusal)),
    }
    asked = list(turn.approvals.filter(automatic=False).defer("operation"))
    OpenWait.objects.bulk_create(OpenWait(approval=one) for one in asked if not one.decided_at)
    add(transcript.session, turn, amounts | waited(asked))


def count_once(turn: Turn) -> int:
    """1 the first time that a turn is known to have reached its runtime."""
    if turn.is_counted or not (turn.prompts or turn.tokens or turn.cost or turn.answer):
        return 0
    turns.update(turn, is_counted=True)
    return 1


def waited(approvals: list[Approval]) -> dict[str, float]:
    waits = [one.decided_at - one.created_at for one in approvals if one.decided_at]
    return {"approvals": len(waits), "approval_seconds": sum(w.total_seconds() for w in waits)}


def count_ended_waits() -> None:
    # The few waits lead: through a join, SQLite would start from all approvals.
    decided = Approval.objects.filter(pk=OuterRef("approval")).exclude(decided_at=None)
    ended = OpenWait.objects.filter(Exists(decided))
    for wait in ended:
        with transaction.atomic():
            if OpenWait.objects.filter(pk=wait.pk).delete()[0]:
                add(wait.approval.session, wait.approval.turn, waited([wait.approval]))


def add(session: Session, turn: Turn, amounts: dict[str, float]) -> None:
    amounts = {name: amount for name, amount in amounts.items() if amount}
    if not amounts:
        return
    terms = Terms.of(session.org_id)
    runs_on = (turn.runtime, turn.model) if turn.runtime else session.runs_on
    key = {
        "org_id": session.org_id,
        "day": terms.today,
        "agent": session.agent_id,
        "trigger": turn.trigger or cause_of(session, turn),
        "model": "/".join(filter(None, runs_on)),
    }
    more = {name: F(name) + amount for name, amount in amounts.items()}
    if not Tally.objects.filter(**key).update(**more):
        # Another server may be making the same row.
        Tally.objects.bulk_create([Tally(**key)], ignore_conflicts=True)
        Tally.objects.filter(**key).update(**more)
    stopping.warn(session.agent, terms)
    hints.changed(session.org_id, "usage")


def cause_of(session: Session, turn: Turn) -> str:
    if session.conversation.is_backstage:
        return Cause.UPKEEP
    # The outcome of its own call is a hop too, but it only goes on with what a person asked.
    hops = (entry.get("hops") for entry in turn.inbox if entry["author"] != wire.GATEWAY_NAME)
    return Cause.AGENT if session.conversation.origin_id or any(hops) else Cause.PERSON
