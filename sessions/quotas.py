"""A turn whose runtime is out of quota: it goes on with the fallback, waits, or fails.

It stays the same turn, so whoever awaits its end (a thread, a caller, a trigger's run) gets the
outcome of its last attempt and of no other.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.utils import timezone

from agents.models import Agent
from core.markdown import quoted
from daemon import wire
from sessions import posts, queueing, seams, turns
from sessions.models import Call, Message, Place, Session, Turn
from sessions.transcript import Transcript, writing

Wait = Agent.QuotaWait
GO_ON = (
    "Your work on the last request was cut off by a quota, and can now go on. Do not start again: "
    "check what was already done, then finish what is left and give your answer."
)
MAX_WAITS = 8
FIRST_BACKOFF = timedelta(minutes=2)
# From the turn's start. A subscription's longest limit is a week.
LONGEST = {Wait.KNOWN.value: timedelta(days=1), Wait.ALWAYS.value: timedelta(days=8)}
# Runtimes give the time of a reset to the minute.
SLACK = timedelta(minutes=1)
MAX_STEP_CHARS = 2000
MAX_STEPS_CHARS = 50_000


def used_up(transcript: Transcript, turn: Turn, quota: wire.Quota, failure: wire.Failure) -> None:
    session, agent, now = transcript.session, transcript.session.agent, timezone.now()
    resets_at = datetime.fromtimestamp(quota.resets_at, UTC) if quota.resets_at else None
    fallback = agent.fallback_runtime, agent.fallback_model
    if agent.fallback_runtime and not session.fell_back_at and fallback != session.runs_on:
        transcript.change(fell_back_at=now, quota_resets_at=resets_at)
        requeue(transcript, turn, None)
        what = f"It goes on with {' · '.join(filter(None, fallback))}."
        tell(transcript, turn, failure, what, f"{agent.name} has switched to its fallback.")
    elif until := next_try(session, turn, resets_at, can_reset=quota.can_reset):
        requeue(transcript, turn, until)
        for hook in seams.turn_wait_hooks.values():
            hook(transcript, turn, None)
        news = f"{agent.name} will answer once it can." if turn.waits == 1 else ""
        tell(transcript, turn, failure, f"It tries again at {queueing.clock(until)}.", news)
    else:
        # Whoever continues it has perhaps added credit, so its own runtime is tried first.
        transcript.change(fell_back_at=None, quota_resets_at=None)
        if turn.waits:
            advice = f"It was tried {turn.attempt + 1} times. {failure.advice}"
            failure = failure.model_copy(update={"advice": advice})
        turns.end(transcript, turn, "failed", failure)


def next_try(
    session: Session, turn: Turn, resets_at: datetime | None, *, can_reset: bool
) -> datetime | None:
    """When the first of the session's runtimes may work again, if that is worth waiting for."""
    policy, now = session.agent.quota_wait, timezone.now()
    if policy == Wait.NEVER or turn.waits >= MAX_WAITS:
        return None
    backoff: datetime = now + FIRST_BACKOFF * 2**turn.waits
    if known := min(filter(None, [resets_at, session.quota_resets_at]), default=None):
        # A reset that has let it down once is not taken at its word.
        until = max(known + SLACK, backoff if turn.waits else now + SLACK)
    elif policy == Wait.ALWAYS and can_reset:
        until = backoff
    else:
        return None
    return until if until <= (turn.started_at or now) + LONGEST[policy] else None


def requeue(transcript: Transcript, turn: Turn, until: datetime | None) -> None:
    session = transcript.session
    for hook in seams.turn_end_hooks.values():
        hook(transcript, turn)
    made = list(posts.events_of(transcript, turn, "file"))
    turns.update(
        turn,
        **going_on(transcript, turn),
        state=Turn.State.QUEUED,
        attempt=turn.attempt + 1,
        waits=turn.waits + bool(until),
        not_before=until,
        seq_before=session.last_seq,  # The quota's words are no part of the answer.
    )
    for event in made:  # But these are. Each is drawn where it was.
        transcript.add(turn.number, "file", event.data, event.block)
    turns.settle(transcript)
    turns.start_next(session)


def cut_short(transcript: Transcript, why: str) -> bool:
    """Tries at once, on its own runtime first. False if the session was not waiting."""
    session = transcript.session
    if not (turn := queueing.awaiting_quota().filter(session=session).first()):
        return False
    turns.update(turn, not_before=timezone.now(), waits=turn.waits - 1)
    transcript.change(fell_back_at=None, quota_resets_at=None)
    transcript.add(turn.number, "notice", {"text": why, "level": "info"})
    turns.start_next(session)
    return True


def runtime_changed(agent: Agent) -> None:
    waiting = queueing.awaiting_quota().filter(session__agent=agent).order_by("created_at")
    for session_id in list(waiting.values_list("session", flat=True)):
        with writing(session_id) as transcript:
            cut_short(transcript, "Its runtime, model or fallback has changed, so it tries now.")


def going_on(transcript: Transcript, turn: Turn) -> dict[str, Any]:
    """Nothing, if the turn can safely be given its request again."""
    tools, said = {}, ""
    for event in posts.events_of(transcript, turn, "text", "tool"):
        if event.kind == "tool":
            tools[event.block] = event.data
        else:
            said = (said + event.data["text"])[-MAX_STEPS_CHARS:]
    # A precheck may remember what it has reported, and would then find nothing the second time.
    if not (turn.prompts and (tools or turn.inbox[0].get("precheck"))):
        return {}
    steps = "\n\n".join(
        f"Tool ({tool['status']}):\n" + quoted(f"{tool['title']}\n{tool['input']}"[:MAX_STEP_CHARS])
        for tool in tools.values()
    )
    request = turn.so_far or f"## The last request\n\n{quoted(turn.prompts[0])}\n\n"
    done = f"## Done before the quota\n\n{steps[-MAX_STEPS_CHARS:]}\n\nSaid:\n{quoted(said)}\n\n"
    # In the inbox itself, so that Continue cannot ask afresh either. Who asked, and why, stays.
    inbox = [
        {key: entry[key] for key in entry.keys() - {"typed", "earlier", "precheck"}}
        | {"text": GO_ON, "goes_on": True}
        for entry in turn.inbox
    ]
    return {"inbox": inbox, "so_far": request + done}


def tell(transcript: Transcript, turn: Turn, failure: wire.Failure, what: str, news: str) -> None:
    """The runtime's words stay in the transcript. With `news`, those who asked hear of it too."""
    session = transcript.session
    text = f"{failure.message.rstrip('. ')}. {what}"
    transcript.add(turn.number, "notice", {"text": text, "level": "warning"})
    if not news:
        return
    detail, thread = f"Its model's quota is used up. {what}", session.conversation.root
    for call in Call.objects.filter(child=session, state=Call.State.OPEN):
        with writing(call.session_id) as callers:
            callers.notice(f"{news} {detail}", "warning")
    # Outsiders are told that they must wait, and nothing of runtimes or of agents that are called.
    is_their_wait = turn.not_before and not session.conversation.origin_id
    is_heard = thread.is_thread and not posts.is_unopened(thread)  # A trigger tells of its own.
    if is_heard and (thread.place.kind != Place.Kind.EXTERNAL or is_their_wait):
        posts.enqueue(thread, Message.Kind.NOTICE, news, detail=detail)
