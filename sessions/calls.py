"""The life of a gateway call that cannot be answered at once.

It is a row, so it outlives the runtime's timeout, its turn and the server. An outcome that the
agent has not collected when it is idle reaches it as a message.
"""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from agents import machines, repositories
from agents.models import SCRIPT_RUNTIME, Machine
from core import live, rows
from core.errors import Conflict, Refusal
from core.ids import new_id
from daemon import wire
from orgs import hints
from sessions import placing, posts, prompts, seams, turns
from sessions.models import Call, Place, Session, Turn
from sessions.models.talk import without_address
from sessions.models.work import bound_for
from sessions.transcript import Transcript, writing

MAX_OPEN = 20
MAX_NEWS = 20
OPEN, FINISHED, TOLD = Call.State


def topic(call_id: str) -> str:
    return f"call.{call_id}"


@rows.prepared
def open_calls(session_id: str) -> QuerySet[Call, Any]:
    """The MCP server that each waits for, if any."""
    waiting = Call.objects.filter(session=session_id, state=OPEN)
    return waiting.values_list("arguments__server", flat=True)


def begin(turn: Turn, tool: str, arguments: dict[str, Any], **fields: Any) -> Call:
    # Counted by server, so that a slow one costs only its own tools.
    if open_calls(turn.session_id).count(arguments.get("server")) >= MAX_OPEN:
        raise Conflict(f"{MAX_OPEN} calls of this session are still open. Wait for one first.")
    call = Call(session_id=turn.session_id, turn=turn, tool=tool, arguments=arguments, **fields)
    rows.insert([call])
    return call


def twin(turn: Turn, tool: str, arguments: dict[str, Any]) -> Call | None:
    """An agent that asks again for what is still open must not bring a second card."""
    same_tool = Call.objects.filter(session=turn.session_id, state=OPEN, tool=tool)
    return next((call for call in same_tool if call.arguments == arguments), None)


def ask_editors(transcript: Transcript, call: Call, operation: wire.Operation) -> None:
    seams.approvers[seams.EDITORS].ask(transcript, call, operation)


def decided(transcript: Transcript, call: Call, *, allowed: bool, by: str, reason: str) -> None:
    step = (seams.relays[call.relay] if call.relay else seams.tools[call.tool]).allowed
    if allowed and step:
        carry_on(transcript, call, lambda: step(transcript, call))
    else:
        if transcript.session.conversation.place.kind == Place.Kind.EXTERNAL:
            by = without_address(by, "an editor")
        text = f"{'Allowed' if allowed else 'Denied'} by {by}. {reason}" if by else reason
        finish(transcript, call, text.strip(), failed=not allowed)


def carry_on(transcript: Transcript, call: Call, step: Callable[[], None]) -> None:
    """Each step checks its permissions again: they may have changed during the wait."""
    try:
        step()
    except Refusal as refusal:
        finish(transcript, call, str(refusal), failed=True)


def send_errand(
    transcript: Transcript,
    call: Call,
    task: wire.Task | wire.Examine,
) -> None:
    session = transcript.session
    # One that is queued keeps its place in the line, and its errand goes once it has a machine.
    is_in_line = session.state == Session.State.QUEUED
    machine = session.next_machine if is_in_line else placing.machine_for_errand(transcript)
    call.errand, call.errand_key = task.model_dump(), new_id()
    call.save(update_fields=["errand", "errand_key"])
    if machine:
        machines.nudge(machine.pk)


def errands_of(machine_id: str) -> QuerySet[Call]:
    waiting = Call.objects.filter(state=OPEN).exclude(errand_key="")
    return waiting.filter(bound_for(machine_id))


def owed_errands(machine: Machine) -> dict[str, str]:
    """Built each time that they are sent, since a frame holds credentials."""
    frames, may_run = {}, {"session__agent__evicted": False, "session__agent__removed_at": None}
    for call in errands_of(machine.pk).filter(**may_run):
        frames[call.errand_key] = errand_for(call, machine).model_dump_json()
    for sender in seams.errand_senders.values():
        frames |= {errand.id: errand.model_dump_json() for errand in sender.owed(machine)}
    return frames


def errand_for(call: Call, machine: Machine) -> wire.Errand | wire.Examination:
    assert call.errand
    spec = prompts.session_spec(call.session, machine)
    if call.errand["type"] == "examine":
        return wire.Examination(id=call.errand_key, session=spec, task=call.errand)
    assert call.repository
    repository = repositories.spec(call.repository, to_push=call.errand["type"] == "push_commit")
    return wire.Errand(id=call.errand_key, session=spec, repository=repository, task=call.errand)


def errand_ended(machine_id: str, report: wire.ErrandEnded) -> None:
    call = errands_of(machine_id).filter(errand_key=report.errand).first()
    if call is None:
        for sender in seams.errand_senders.values():
            sender.ended(machine_id, report)
        return
    step = seams.tools[call.tool].errand_ended
    Call.objects.filter(pk=call.pk).update(errand_key="")
    with writing(call.session_id) as transcript:
        if report.ok and step:
            carry_on(transcript, call, lambda: step(transcript, call, report))
        else:
            finish(transcript, call, report.text, failed=not report.ok)


def finish(transcript: Transcript, call: Call, result: str, *, failed: bool = False) -> None:
    if close(transcript, call, FINISHED, result, failed=failed):
        tell_if_idle(transcript)


def close(transcript: Transcript, call: Call, state: str, result: str, *, failed: bool) -> bool:
    values = {"state": state, "result": posts.fit(result), "failed": failed}
    if not Call.objects.filter(pk=call.pk, state=OPEN).update(**values):
        return False
    call.refresh_from_db()
    if call.child_id:
        show(transcript, call)
    if call.relay:
        seams.relays[call.relay].closed(transcript, call)
    live.announce(topic(call.pk), {})
    hints.changed(transcript.session.org_id, "session")
    return True


def land(transcript: Transcript, call: Call, state: str, text: str, answer: dict[str, Any]) -> None:
    """Closes a relayed call. It is TOLD if the request that made it has waited for the answer."""
    values = {"state": state, "result": posts.fit(text), "failed": answer["isError"]}
    values |= {"answer": answer} if state == FINISHED else {}
    if rows.update(Call, {"id": call.pk, "state": OPEN}, values) and state == FINISHED:
        live.announce(topic(call.pk), {})
        hints.changed(transcript.session.org_id, "session")
        tell_if_idle(transcript)


def show(transcript: Transcript, call: Call) -> None:
    """Links the called session into its caller's transcript."""
    state = "open" if call.state == OPEN else "failed" if call.failed else "done"
    data = {"agent": call.arguments["agent"], "session": call.child_id, "state": state}
    data["title"] = call.child.conversation.title if call.child else ""
    transcript.add(call.turn.number, "call", data, f"call-{call.pk}")


def collect(call_id: str) -> Call:
    call = Call.objects.get(pk=call_id)
    if call.state == FINISHED:
        Call.objects.filter(pk=call_id).update(state=TOLD, answer=None)
        call.state = TOLD
    return call


def tell_if_idle(transcript: Transcript) -> None:
    session = transcript.session
    if session.state in (Session.State.RUNNING, Session.State.WAITING):
        return  # It may be waiting for just this. If not, its turn's end brings us back here.
    for call in session.calls.filter(state=FINISHED).order_by("created_at"):
        collect(call.pk)
        verb = "failed" if call.failed else "has finished"
        text = f"Your call {call.pk} ({call.tool}) {verb}:\n\n{call.result}"
        why = f"its call to {call.tool} {verb}"
        wake(transcript, text, why=why, hops=call.turn.hops + 1)


def wake(transcript: Transcript, text: str, **more: Any) -> None:
    """With a message from the gateway itself. `more` is as for `prompts.inbox_entry`."""
    posts.close_if_held(transcript.session.conversation)
    turn = turns.enqueue(transcript, [prompts.inbox_entry(wire.GATEWAY_NAME, text, [], **more)])
    shown = {"author": wire.GATEWAY_NAME, "author_name": wire.GATEWAY_NAME, "is_agent": True}
    transcript.add(turn.number, "message", shown | {"text": text, "attachments": []})


def tell_later(transcript: Transcript, text: str) -> None:
    """At the start of its next turn. A script is told nothing: it would take it for input."""
    session = transcript.session
    if session.agent.runtime != SCRIPT_RUNTIME:
        unsent = session.turns.filter(state=Turn.State.QUEUED, epoch=0).order_by("number").first()
        item = {"text": text, "turn": unsent.number if unsent else session.turn_count + 1}
        transcript.change(news=[*session.news, item][-MAX_NEWS:])


def forget_told_news(transcript: Transcript, turn: Turn) -> None:
    session = transcript.session
    if session.news and (turn.prompts or turn.outcome == "done"):
        told = prompts.news_for(session, turn)
        transcript.change(news=[item for item in session.news if item not in told])


def after_turn(transcript: Transcript, turn: Turn, failure: wire.Failure | None) -> None:
    session = transcript.session
    forget_told_news(transcript, turn)
    if turn.outcome == "cancelled":
        abandon(transcript, turn.stopped_by)
    tell_if_idle(transcript)
    if turn.outcome != "done":
        cause = f"{failure.message} {failure.advice}" if failure else "It was stopped."
        answer_caller(transcript, f"{session.agent.name} did not finish. {cause}", failed=True)
    elif session.conversation.origin_id and not session.calls.filter(state=OPEN).exists():
        answer = posts.final_answer(transcript, turn) or "(It said nothing.)"
        answer_caller(transcript, answer, failed=False)


def answer_caller(transcript: Transcript, result: str, *, failed: bool) -> None:
    if not transcript.session.is_live:
        for call in Call.objects.filter(child=transcript.session, state=OPEN):
            with writing(call.session_id) as callers:
                finish(callers, call, result, failed=failed)


def abandon(transcript: Transcript, by: str) -> None:
    """A stopped agent is woken by nothing that it had asked for, and its callees stop too."""
    session = transcript.session
    session.calls.filter(state=FINISHED).update(state=TOLD, answer=None)
    for call in session.calls.filter(state=OPEN):
        close(transcript, call, TOLD, "This session was stopped.", failed=True)
        seams.approvers[seams.EDITORS].withdraw(transcript, call)
        if call.child_id:
            with writing(call.child_id) as callees:
                stop_everything(callees, by)
    for hook in seams.stop_hooks.values():
        hook(transcript, by)


def stop_everything(transcript: Transcript, by: str) -> None:
    abandon(transcript, by)
    for turn in reversed(turns.open_turns(transcript.session)):
        turns.stop(transcript, turn, by)
    answer_caller(transcript, f"{transcript.session.agent.name} was stopped.", failed=True)
