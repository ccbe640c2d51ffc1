"""Being loud, in its place and to its agent's editors, when a trigger's work is late or fails."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals import notifications
from orgs import hints
from sessions import posts, queueing
from sessions.models import Conversation, Message, Outgoing, Place, Turn
from triggers.models import Run, Trigger

LATE = timedelta(minutes=5)
QUIET = timedelta(hours=6)


def may_tell(conversation: Conversation) -> bool:
    """No thread is opened before outsiders only to say that something is amiss."""
    is_outside = conversation.place.kind == Place.Kind.EXTERNAL
    return conversation.is_thread and not (is_outside and posts.is_unopened(conversation))


def tell_thread(conversation: Conversation, text: str, detail: str = "") -> None:
    if may_tell(conversation):
        posts.enqueue(conversation, Message.Kind.NOTICE, text, detail=detail)


def tell_editors(trigger: Trigger, what: str, text: str, matter: str) -> None:
    if trigger.removed_at is None:
        notifications.tell(
            notifications.responsible_for(trigger.agent),
            f"The {trigger.kind} {trigger.name} {what}",
            text,
            trigger.path,
            key=f"trigger {trigger.pk} {matter}",
            quiet=QUIET,
        )


def tell_of_failure(run: Run, in_a_row: int) -> None:
    # A run that cannot even start will do no better next time.
    if in_a_row > 1 or run.session is None:
        what = f"has failed {in_a_row} times in a row" if in_a_row > 1 else "has failed"
        tell_editors(run.trigger, what, run.reason, "failed")
    elif not may_tell(run.session.conversation):
        # A matter of its own, so that one slip does not silence the news of a streak.
        tell_editors(run.trigger, "has failed", run.reason, "failed once")


def post_lost(row: Outgoing, reason: str) -> None:
    """Editors hear of a platform's refusal anyway, but not of a post that we kept back."""
    if "is_void" in row.progress and row.content.get("turn"):
        for run in Run.objects.filter(turn=row.content["turn"]):
            why = "Its place was opened to others during the run, and must be chosen again."
            tell_editors(run.trigger, "could not post its answer", why, "failed")


def tell_of_delays() -> None:
    since = timezone.now() - LATE
    waiting = Run.objects.filter(
        state=Run.State.OPEN,
        is_late=False,
        turn__state=Turn.State.QUEUED,
        created_at__lte=since,
        turn__created_at__lte=since,  # One that was continued counts from then.
    )
    for run in waiting.select_related("trigger", "session"):
        with transaction.atomic():
            # Deliveries that wait in one turn are one piece of news.
            if run.session and waiting.filter(turn=run.turn_id).update(is_late=True):
                tell_of_delay(run)


def tell_of_delay(run: Run) -> None:
    assert run.session
    trigger, conversation = run.trigger, run.session.conversation
    why = queueing.why_queued(run.session) or "Its session is still busy with an earlier turn."
    step, what = "start", f"has not started in {LATE.seconds // 60} minutes"
    if run.turn and run.turn.started_at:
        step, what = "go on", "is held up"
    text = f"The {trigger.kind} {trigger.name} is still waiting for {trigger.agent.name} to {step}."
    tell_thread(conversation, text, why)
    posts.tell_agents(conversation, f"{text} {why}", "warning")
    tell_editors(trigger, what, why, "late")
    hints.changed(trigger.org_id, trigger.kind)
