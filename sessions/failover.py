"""Taking a pool's sessions off a machine that is gone, which also fences it.

Whatever a machine may do for a session hangs on `Session.machine`: the gateway's token, errands,
files and repository tokens. Its turns have ended, so what it still reports is kept as late.
"""

from django.core.files.base import ContentFile
from django.db import transaction
from django.db.models import F, Q

from agents import machines
from agents.models import Machine, is_online
from core.errors import Conflict
from daemon.wire.pools import Unpushed
from orgs import audit, hints
from orgs.models import Member
from sessions import calls, conversations, files, leases, moving, prompts, queueing, turns
from sessions.models import Call, File, Loan, Session, Turn
from sessions.transcript import Transcript, writing

ADVICE = "Nothing was run again. Choose Continue or send a message, and it goes on elsewhere."


def note_unpushed(transcript: Transcript, turn: Turn, report: Unpushed) -> None:
    transcript.change(unpushed=report.text)


def evacuate(machine: Machine, cause: str) -> None:
    """Sessions at rest are only unbound. Each gets another machine when it next needs one."""
    assert machine.pool
    residents = Session.objects.filter(machine=machine.pk, agent__pool=machine.pool.pk)
    busy = Q(pk__in=residents.at_work()) | ~Q(terminal_command="")
    busy_ids = list(residents.filter(busy).values_list("pk", flat=True))
    Loan.objects.filter(session__in=residents).update(session=None)
    residents.update(machine=None, moved_from=machine.pk)
    for session_id in busy_ids:
        with writing(session_id) as transcript:
            cut_off(transcript, f"The machine {machine.name} {cause}")
    hints.changed(machine.org_id, "session")
    machines.stir(machine.pool)


def free_stranded() -> None:
    """For an agent that was put on the pool only after its own machine had been given up."""
    in_own_pool = queueing.waiting().filter(session__machine__pool=F("session__agent__pool"))
    stranded = in_own_pool.order_by()
    gone = Machine.objects.filter(is_given_up=True, pk__in=stranded.values("session__machine"))
    gone = gone.exclude(is_online() & Q(draining=False))  # Those are about to be welcomed back.
    if gone.exists():
        with transaction.atomic():
            for machine in gone:
                evacuate(machine, "was given up")


def cut_off(transcript: Transcript, what: str) -> None:
    """Ends what the session's machine was doing. None of it is run again."""
    session = transcript.session
    begun = list(moving.perhaps_begun().filter(session=session))
    for call in session.calls.filter(state=Call.State.OPEN).exclude(errand_key=""):
        unknown = f"{what} before it reported on this. Check whether it happened."
        calls.close(transcript, call, calls.FINISHED, unknown, failed=True)
    transcript.change(terminal_command="")
    for turn in begun:
        when = "during" if turn.state == Turn.State.RUNNING else "and may or may not have begun"
        leases.interrupt(turn, f"{what} {when} this turn.", ADVICE)
    if not begun and session.turn_count:
        turns.settle(transcript)
        calls.tell_if_idle(transcript)


def welcome_back(machine: Machine) -> None:
    """Sessions that have not gone on elsewhere meanwhile get their worktrees back."""
    if not (machine.is_given_up and machine.online) or machine.draining:
        return
    with transaction.atomic():
        back = Machine.objects.filter(pk=machine.pk, is_given_up=True, gone_at=machine.gone_at)
        if (
            back.filter(draining=False)
            .exclude(connection="")
            .update(is_given_up=False, absent_seconds=0)
        ):
            unmoved = Session.objects.filter(
                machine=None, moved_from=machine.pk, agent__pool=machine.pool_id
            )
            File.objects.filter(session__in=unmoved, daemon_id=moving.PATCH).update(daemon_id="")
            unmoved.update(machine=machine.pk, moved_from=None)
            hints.changed(machine.org_id, "machine")


def keep_patch(session: Session, patch: bytes) -> None:
    """For the agent to apply on its next machine. It may arrive twice."""
    masked = prompts.masked(session.agent, patch.decode(errors="surrogateescape"))
    content = ContentFile(masked.encode(errors="surrogateescape"))
    with writing(session.pk) as transcript:
        if session.files.filter(daemon_id=moving.PATCH).exists():
            return
        file = File(org_id=session.org_id, session=session, daemon_id=moving.PATCH)
        file.purpose = File.Purpose.ATTACHMENT
        files.store(file, f"unpushed-{session.stay}.patch", content)
        transcript.notice(f"{session.machine} is stopping, and has handed in the unpushed work.")
        transcript.add(session.turn_count, "file", files.describe(file))


def move(member: Member, session_id: str) -> None:
    """One session, without its unpushed work, by someone who will not wait for its machine."""
    with conversations.acting_in(member, session_id) as transcript:
        session, machine = transcript.session, transcript.session.next_machine
        conversations.check_may_drive(member, session)
        if not (machine and session.can_move):
            raise Conflict("Only a session on a pool's offline or draining machine can be moved.")
        transcript.change(machine_id=None, moved_from_id=machine.pk)
        session.loans.update(session=None)
        transcript.notice(f"{member.user} took this session off {machine.name}.")
        cut_off(transcript, f"The session was taken off {machine.name}")
        audit.record(member, "session.moved", session.pk, machine=machine.name)
        hints.changed(session.org_id, "session")
        turns.start_next(session)
