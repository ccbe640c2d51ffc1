"""A trigger's work: starting it in its place, and keeping the record of how it went."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from django.core.files.base import ContentFile
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone
from django.utils.text import Truncator

from core.errors import Conflict
from daemon import wire
from orgs import hints
from sessions import places, posts, prompts, queueing, threads, turns, waking
from sessions.models import Call, Conversation, Message, Place, Seat, Session, Turn
from sessions.transcript import Transcript, writing
from triggers import telling
from triggers.checks import demands, lifecycle
from triggers.checks.models import Result
from triggers.models import Run, Trigger

State = Run.State
KEPT = timedelta(days=90)


def place_of(trigger: Trigger) -> Place:
    return trigger.place or places.editors_place(trigger.agent)


def obstacle(trigger: Trigger) -> str:
    """Why it cannot work until a person changes something, or "". It names no place."""
    agent, place = trigger.agent, trigger.place
    if agent.repository and agent.repository.removed_at:
        return f"the repository of {agent.name} is gone"
    if trigger.place_era is None:
        return ""
    if place is None or not place.platform:
        return "its place is gone"
    if place.era != trigger.place_era:
        return "its place has been opened to others since it was chosen, and must be chosen again"
    seat = Seat.objects.filter(place=place, agent=agent).first()
    if seat is None or seat.answers == Seat.Answers.NOTHING:
        return f"{agent.name} is not in its place, or is switched off there"
    return places.why_not_here(agent, place, seat)


def is_under_way(trigger: Trigger) -> bool:
    return trigger.runs.filter(state=State.OPEN, session__in=Session.objects.at_work()).exists()


def check_none_under_way(trigger: Trigger) -> None:
    if is_under_way(trigger):
        raise Conflict(f"A run of {trigger.name} is still under way, and runs never overlap.")


def why_waiting(run: Run | None) -> str | None:
    session = run.session if run and run.state == State.OPEN else None
    return queueing.why_queued(session) if session else None


def briefing(session: Session) -> str:
    """An agent in a thread is told as much already."""
    if session.conversation.origin_id or session.conversation.place.editors_of_id is None:
        return ""
    return (
        "Nobody waits for this session. It is posted nowhere, and only your editors "
        f"can read it. If you have nothing to report, answer {prompts.DECLINE} and nothing else."
    )


@transaction.atomic
def start(
    run: Run,
    text: str,
    *,
    title: str,
    follows: Conversation | None = None,
    precheck: wire.Precheck | None = None,
    files: Sequence[tuple[str, bytes]] = (),
) -> Run:
    """Stores a new run, and queues its turn. With an obstacle, it is stored as failed.

    Only the transcript has the `text`. The place gets the answer: in the conversation that it
    `follows`, if that is still there, or else in a new one.
    """
    trigger, agent = run.trigger, run.trigger.agent
    if why := obstacle(trigger):
        return end(run, State.FAILED, f"It could not start: {why}.")
    place = place_of(trigger)
    if follows and follows.place_id == place.pk and follows.is_current:
        conversation = follows
    else:
        title = Truncator(prompts.masked(agent, " ".join(title.split()))).chars(80)
        conversation = Conversation(place=place, title=title, **place.readers_now())
        conversation.is_unposted = bool(place.platform)
    conversation.joined = list(dict.fromkeys([*conversation.joined, agent.pk]))
    conversation.save()
    posts.close_if_held(conversation)
    threads.check_text(text)
    author = waking.Author(Message.Kind.BOT, f"the {trigger.kind} {trigger.name}")
    session = conversation.sessions.filter(agent=agent, retired=False).first()
    run.session = session or waking.new_session(conversation, agent, author)
    said = Message(kind=author.kind, author_name=author.name, text=prompts.masked(agent, text))
    said.attachments = [demands.attach(run.session, n, ContentFile(data)) for n, data in files]
    why = f"{run.started_by} ran {author.name}" if run.started_by else f"{author.name} asked"
    more: dict[str, Any] = {"why": why, "signed": True, "trigger": trigger.pk}
    more |= {"precheck": precheck.model_dump()} if precheck else {}
    with writing(run.session.pk) as transcript:
        inbox = [prompts.inbox_entry(author.name, said.text, said.attachments, typed=text, **more)]
        if trigger.result_check:
            demands.demand(transcript, demands.Demand(trigger.result_check))
        run.turn = turns.enqueue(transcript, inbox)
        waking.show(transcript, run.turn.number, said)
        run.save()
    hints.changed(trigger.org_id, trigger.kind)
    return run


def reopen(last: Turn) -> Callable[[Turn], object]:
    """Continue takes up the runs that broke off with that turn, under the rules of any run."""
    since = last.started_at or last.created_at
    broken = Run.objects.filter(
        session=last.session_id, state__in=(State.FAILED, State.STOPPED), ended_at__gte=since
    )
    for trigger in Trigger.objects.filter(pk__in=broken.values("trigger")).select_for_update():
        if trigger.kind == Trigger.Kind.SCHEDULE:
            check_none_under_way(trigger)
        hints.changed(trigger.org_id, trigger.kind)
    afresh = {"state": State.OPEN, "reason": "", "ended_at": None, "is_late": False}
    return lambda turn: broken.update(turn=turn, **afresh)


def end(run: Run, state: str, reason: str = "") -> Run:
    """Also stores one that never began. All who see the trigger read the `reason`."""
    run.state, run.reason, run.ended_at = state, reason, timezone.now()
    run.save()
    trigger, same = run.trigger, Trigger.objects.filter(pk=run.trigger_id)
    if run.is_late and state in (State.SILENT, State.SKIPPED) and run.session:
        text = f"The {trigger.kind} {trigger.name} has now run, and had nothing to report."
        telling.tell_thread(run.session.conversation, text)
    if state in Run.WORKED or (state == State.SKIPPED and run.turn_id):
        same.update(failures=0)
    elif state == State.FAILED:
        same.update(failures=F("failures") + 1)
        telling.tell_of_failure(run, same.get().failures)
    hints.changed(trigger.org_id, trigger.kind)
    return run


def fold(run: Run) -> None:
    """Makes one entry of runs in a row that left no session and ended alike."""
    if run.session_id:
        return
    earlier = run.trigger.runs.filter(created_at__lt=run.created_at).order_by("created_at").last()
    alike = (run.state, run.reason, None)
    if earlier and (earlier.state, earlier.reason, earlier.session_id) == alike:
        run.times += earlier.times
        run.save(update_fields=["times"])
        earlier.delete()


def after_turn(transcript: Transcript, turn: Turn, failure: wire.Failure | None) -> None:
    session = transcript.session
    if not turn.trigger and turn.number == 1:
        return
    ending = list(
        Run.objects.filter(session=session, state=State.OPEN, turn__number__lte=turn.number)
    )
    if not ending or (turn.outcome == "done" and awaits_a_call(session)):
        return
    state, reason = outcome_of(transcript, turn, failure)
    trigger, talk = ending[0].trigger, session.conversation
    # One thread for a streak of failures, not one for each. The editors hear of the rest.
    is_first = state == State.FAILED and not trigger.failures
    if is_first and posts.is_unopened(talk) and telling.may_tell(talk):
        posts.post_failure(session, failure, f"the {trigger.kind} {trigger.name}")
    for run in ending:
        end(run, state, reason)


def awaits_a_call(session: Session) -> bool:
    """Such as an approval or another agent, whose outcome wakes it for more of the same work."""
    entries = (entry for turn in turns.open_turns(session) for entry in turn.inbox)
    is_woken = any(entry["author"] == wire.GATEWAY_NAME for entry in entries)
    return is_woken or session.calls.filter(state=Call.State.OPEN).exists()


def is_from_precheck(failure: wire.Failure | None) -> bool:
    return bool(failure and failure.layer == "tool" and failure.message.startswith("The precheck "))


def outcome_of(transcript: Transcript, turn: Turn, failure: wire.Failure | None) -> tuple[str, str]:
    if turn.outcome == "cancelled":
        return State.STOPPED, f"Stopped by {turn.stopped_by}." if turn.stopped_by else ""
    if failure and is_from_precheck(failure):
        return State.FAILED, failure.message.partition("\n")[0]  # Its output comes below that.
    result = demands.concluded_by(turn)
    if result and result.state == Result.State.PASSED:
        return State.DONE, ""  # It has gone on, whatever became of the turn afterwards.
    if result and failure and failure.advice in (lifecycle.ADVICE, lifecycle.BROKEN_ADVICE):
        return State.FAILED, failure.message.partition("\n")[0]  # What was wrong comes below that.
    if turn.outcome != "done":
        # Only the server's and the machine's words are sure to quote nothing from the session.
        is_ours = failure and (failure.layer == "server" or turn.outcome == "interrupted")
        where = f"It failed in the {failure.layer}. Its session says how." if failure else ""
        return State.FAILED, failure.message if failure and is_ours else where
    made = list(posts.events_of(transcript, turn, "file"))
    has_spoken = posts.says_something(posts.final_answer(transcript, turn), made)
    return State.DONE if has_spoken else State.SILENT, ""


def end_abandoned() -> None:
    """Those that were stopped between two turns, which no turn's end reports."""
    abandoned = Run.objects.filter(state=State.OPEN, turn__state=Turn.State.ENDED)
    abandoned |= Run.objects.filter(state=State.OPEN, session=None)
    abandoned = abandoned.exclude(session__in=Session.objects.at_work())
    if abandoned.exists():
        with transaction.atomic():
            for run in abandoned:
                end(run, State.STOPPED)


def forget_old() -> None:
    """But for each trigger's last that did work, since a precheck is told its time."""
    old = Run.objects.filter(created_at__lt=timezone.now() - KEPT).exclude(state=State.OPEN)
    worked = Run.objects.filter(trigger=OuterRef("trigger"), state__in=Run.WORKED)
    is_outdated = Exists(worked.filter(created_at__gt=OuterRef("created_at")))
    old.filter(~Q(state__in=Run.WORKED) | is_outdated).delete()
