"""The life of an agent's action: approved, in line, sent once, and shown in the transcript."""

import base64
from datetime import timedelta
from typing import Any

from django.core.files.base import ContentFile
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import TypeAdapter

from agents import machines
from computers import audiences, state
from computers.models import Computer, Step
from core import live, rows
from core.errors import Conflict, Refusal
from daemon import wire
from daemon.wire import desktops
from orgs import hints, secrets
from sessions import calls, files
from sessions.models import Call, File, Session, Turn
from sessions.transcript import Transcript, writing

ASKING, QUEUED, SENT, ENDED = Step.State
ACTION: TypeAdapter[desktops.Action] = TypeAdapter(desktops.Action)
UNKNOWN = (
    "The machine did not say what became of this, so it may or may not have been done. It is not "
    "sent again: look at the screen before you go on."
)


def describe(action: desktops.Action) -> str:
    match action:
        case desktops.Zoom():
            return f"Zoom into {action.width}x{action.height} at {action.x}, {action.y}"
        case desktops.Wait():
            return f"Wait {action.seconds:g} s"
        case desktops.Click():
            kind = ["double"] * action.double + [action.button] * (action.button != "left")
            return f"{' '.join([*kind, 'click']).capitalize()} at {action.x}, {action.y}"
        case desktops.Move():
            return f"Move to {action.x}, {action.y}"
        case desktops.Drag():
            return f"Drag from {action.x}, {action.y} to {action.to_x}, {action.to_y}"
        case desktops.Scroll():
            return f"Scroll {action.direction} by {action.amount} at {action.x}, {action.y}"
        case desktops.Type():
            return f"Type {len(action.text):,} character{'s' * (len(action.text) != 1)}"
        case desktops.Key():
            return f"Press {action.keys}" + (f", {action.repeat} times" * (action.repeat > 1))
        case desktops.Launch():
            return f"Launch {action.program} {action.url}".strip()
    return "Screenshot"


def points_of(action: desktops.Action) -> list[tuple[int, int]]:
    if isinstance(action, desktops.Zoom) or not isinstance(action, desktops.At):
        return []
    end = [(action.to_x, action.to_y)] if isinstance(action, desktops.Drag) else []
    return [(action.x, action.y), *end]


def action_of(step: Step) -> desktops.Action:
    return ACTION.validate_json(secrets.unseal(step.sealed_action)["action"])


def waiting(computer: Computer) -> QuerySet[Step]:
    unsent = Step.objects.filter(computer=computer.pk, state__in=(ASKING, QUEUED))
    return unsent.filter(call__state=Call.State.OPEN).order_by("created_at")


@rows.prepared
def queued(computer_id: str) -> QuerySet[Step]:
    in_line = waiting(Computer(pk=computer_id)).filter(state=QUEUED)
    return in_line.select_related("session__agent", "call")


def update(step: Step, **values: Any) -> None:
    Step.objects.filter(pk=step.pk).update(**values)
    vars(step).update(values)


def begin(transcript: Transcript, turn: Turn, computer: Computer, action: desktops.Action) -> Call:
    session, is_input = transcript.session, not isinstance(action, desktops.Look)
    audiences.check_agent(session, computer, is_input=is_input)
    audiences.check_reachable(computer)
    own = list(waiting(computer).filter(session=session))
    if twin := next((step for step in own if action_of(step) == action), None):
        return twin.call
    must_ask = is_input and not computer.steps.filter(session=session, was_approved=True).exists()
    if must_ask and (asking := next((step for step in own if step.state == ASKING), None)):
        raise Conflict(f"Your first input awaits approval. Call wait_for with {asking.call_id}.")
    step = Step.objects.create(
        computer=computer,
        session=session,
        call=calls.begin(turn, f"computer_{action.type}", {"computer": computer.name}),
        state=ASKING if must_ask else QUEUED,
        sealed_action=secrets.seal({"action": action.model_dump_json()}),
        is_input=is_input,
        title=describe(action),
        points=points_of(action),
    )
    if must_ask:
        operation = wire.Operation(
            title=f"Control the computer {computer.name}",
            tool=computer.name,
            tool_kind="computer",
            input=f"{step.title}\n\nAllowing this allows all of this session's input there.",
        )
        calls.ask_editors(transcript, step.call, operation)
    else:
        advance(computer)
    return step.call


def approved(transcript: Transcript, call: Call) -> None:
    update(call.step, state=QUEUED, was_approved=True)
    advance(state.lock(call.step.computer_id))


def advance(computer: Computer) -> None:
    """Sends whatever may go, and fails whatever no longer may."""
    for step in queued(computer.pk):
        session = step.session
        try:
            audiences.check_agent(session, computer, is_input=step.is_input)
        except Refusal as refusal:
            end(step, desktops.Acted(problem=str(refusal)))
            continue
        is_free = computer.holder_id in (None, session.pk)
        is_busy = computer.steps.filter(session=session, state=SENT).exists()
        if is_busy or (step.is_input and not is_free) or not computer.machine.online:
            hints.changed(computer.org_id, "computer")
            continue
        if is_free and not computer.person_id and audiences.may_control(session, computer):
            state.occupy(computer, session)
        send(computer, step)


def why_outdated(computer: Computer, step: Step, action: desktops.Action) -> str:
    """An input that has waited must not land on a screen that its agent has never seen."""
    if step.call.turn.state == Turn.State.ENDED:
        return "Your turn had ended"
    has_looked = computer.steps.filter(session=step.session_id, expires_at__isnull=False).exists()
    is_blind = has_looked and computer.changed_hands_at > step.created_at
    is_aimed = not isinstance(action, desktops.Launch)
    return "Someone else has used the screen since you saw it" if is_blind and is_aimed else ""


def send(computer: Computer, step: Step) -> None:
    action, skipped = action_of(step), ""
    if step.is_input and (why := why_outdated(computer, step, action)):
        action = desktops.Screenshot()
        skipped = f"{why}, so nothing was done. You have control now: look, and act again."
    update(step, state=SENT, sealed_action="", unheard=0, skipped=skipped)
    order = desktops.Act(
        computer=computer.pk,
        generation=computer.generation,
        fence=computer.fence,
        step=step.pk,
        action=action,
    )
    live.announce(machines.topic(computer.machine_id), {"request": order.model_dump_json()})


def report(step: Step, acted: desktops.Acted) -> None:
    """The picture was taken after the step was allowed, and whose it is may have changed since."""
    computer = state.lock(step.computer_id)
    if not Step.objects.filter(pk=step.pk, state=SENT).exists():
        return
    try:
        audiences.check_agent(step.session, computer, is_input=False)
    except Refusal as refusal:
        outcome = acted.problem or ("This was done." if step.is_input else "")
        acted = desktops.Acted(problem=f"{outcome} {refusal}".strip()[:1000])
    if computer.holder_id == step.session_id:
        state.change(computer, used_at=timezone.now())
    end(step, acted)
    advance(computer)


def end(step: Step, acted: desktops.Acted) -> None:
    computer, problem = step.computer, acted.problem or step.skipped
    update(step, state=ENDED, sealed_action="")
    with writing(step.session_id) as transcript:
        shown: dict[str, Any] = {"computer": computer.name, "title": step.title, "reason": problem}
        text = problem or f"{step.title}: done."
        if acted.png:
            image = keep_screenshot(transcript.session, step, acted)
            shown |= image | {"points": [] if problem else step.points}
            text += f" The picture is {acted.width}x{acted.height}."
        transcript.add(step.call.turn.number, "screen", shown)
        calls.finish(transcript, step.call, text, failed=bool(problem))


def keep_screenshot(session: Session, step: Step, acted: desktops.Acted) -> dict[str, Any]:
    file = File(org_id=session.org_id, session=session, purpose=File.Purpose.SCREENSHOT)
    files.store(file, "screenshot.png", ContentFile(base64.b64decode(acted.png)))
    Call.objects.filter(pk=step.call_id).update(image=file)
    days = step.computer.screenshot_days
    expiry = timezone.now() + timedelta(days=min(days, session.org.screenshot_days or days))
    update(step, expires_at=expiry)
    size = {"width": acted.width, "height": acted.height}
    return {"file": file.pk, "expires_at": expiry.isoformat(timespec="seconds"), **size}
