"""What a session, its readers and its agent are told when its pool gives it another machine."""

from django.db.models import F, Q, QuerySet

from agents.models import SCRIPT_RUNTIME, Machine
from orgs import hints
from sessions import files
from sessions.models import File, Session, Turn
from sessions.transcript import Transcript

# The `daemon_id` of the patch that a machine handed in as it stopped, until it is passed on.
PATCH = "unpushed work"


def perhaps_begun() -> QuerySet[Turn]:
    """Open turns that a machine has been sent, whether or not it has said that it got them."""
    # Each attempt is sent once, unless its acknowledgement never came.
    is_requeued = Q(state=Turn.State.QUEUED, epoch__gt=F("attempt"))
    return Turn.objects.filter(Q(state__in=Turn.ACTIVE) | is_requeued)


def arrive(transcript: Transcript, machine: Machine) -> None:
    session = transcript.session
    left = session.machine or session.moved_from
    if left and left != machine:
        if session.has_history:
            tell(transcript, left, machine)
        session.loans.update(session=None)  # The sweep then revokes what the old machine holds.
        transcript.change(stay=session.stay + 1, unpushed="")
    if left:
        session.files.filter(daemon_id=PATCH).update(daemon_id="")
    transcript.change(machine_id=machine.pk, moved_from_id=None)
    session.machine = machine
    hints.changed(session.org_id, "session")


def tell(transcript: Transcript, left: Machine, machine: Machine) -> None:
    session = transcript.session
    patch = session.files.filter(daemon_id=PATCH).first()
    start = "the stored transcript"
    if session.repository_id:
        start += f" and what was pushed to {session.branch}"
    text = f"The session has moved from {left} to {machine}, and goes on from {start}."
    text += f" {what_was_left(session, left, patch)}"
    is_whole = bool(session.repository_id) and session.unpushed == ""
    transcript.notice(text, "info" if is_whole else "warning")
    if session.agent.runtime != SCRIPT_RUNTIME:  # It would take the news for input.
        advice = "Apply it with `git apply` before you go on. " if patch else ""
        news = {
            "text": f"{text} {advice}Check the state of your folder before you rely on it.",
            "attachments": [files.describe(patch)] if patch else [],
            "turn": 0,
        }
        transcript.change(news=[*session.news, news])


def what_was_left(session: Session, left: Machine, patch: File | None) -> str:
    listed = "; ".join((session.unpushed or "").splitlines())
    if patch:
        return f"Not pushed: {listed or 'some work'}. Its worktree's changes are in {patch.name}."
    if listed:
        return f"Not pushed, and left on {left}: {listed}."
    if not session.repository_id:
        return f"Files in its scratch folder stay on {left}."
    if session.unpushed is None:
        return f"{left} did not say what was unpushed at the end. Any such work stays there."
    return "Everything had been pushed."
