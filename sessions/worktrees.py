"""A session's worktree, reached through its machine: changes, push, and the terminal."""

from agents import machines, repositories
from agents.models import Machine
from core.errors import Conflict, Forbidden, Refusal
from daemon import wire
from daemon.wire import pools
from orgs import audit, hints
from orgs.access import check_may_act
from orgs.models import Member
from sessions import conversations, prompts, reach, turns
from sessions.models import Session
from sessions.transcript import Transcript, writing

# Holds the session while its machine is still being asked for the real command.
PREPARING = "# Preparing the command..."


def machine_of(session: Session) -> Machine:
    if session.machine is None:
        left = session.moved_from
        how = f"was on {left}, which was given up" if left else "is made once it has a machine"
        raise Conflict(f"This session's worktree {how}.")
    return session.machine


def spec(session: Session) -> wire.SessionSpec:
    machine = machine_of(session)
    if not session.is_in_place:
        # Its present secrets are not for a machine that the agent has left.
        raise Conflict(f"The agent has left {machine.name}, where this worktree is.")
    if session.agent.evicted:
        raise Conflict(f"The owner of {machine.name} no longer allows this agent there.")
    if reach.is_beyond(session, machine):
        raise Conflict(f"The daemon on {machine.name} is too old for this session.")
    return prompts.session_spec(session, machine)


def check_has_repository(session: Session) -> None:
    if session.repository is None:
        raise Conflict("This session has a scratch folder, not a repository.")


def changes(session: Session) -> wire.Changes:
    check_has_repository(session)
    reply = machines.ask(machine_of(session), wire.ShowChanges(session=spec(session)), 30)
    return reply.changes or wire.Changes()


def may_push(session: Session) -> bool:
    return bool(session.repository and reach.granted(session).get(session.repository))


def push(member: Member, session: Session, message: str = "") -> str:
    conversations.check_may_drive(member, session)
    check_has_repository(session)
    if session.state == Session.State.RUNNING:
        raise Conflict("The agent is still at work. Wait for it or stop it, then push.")
    assert session.repository
    if (session.revision_id or session.is_read_only) and not may_push(session):
        raise Forbidden(f"This session may not push to {session.repository}.")
    message = message.strip() or session.conversation.title
    question = wire.PushBranch(session=spec(session), message=message)
    question.session.repository = repositories.spec(session.repository, to_push=True)
    result = machines.ask(machine_of(session), question, 120).text
    with writing(session.pk) as transcript:
        transcript.notice(f"{member.user}: {result}")
        if held := transcript.session.unpushed:
            others = [line for line in held.split("\n") if line.startswith(pools.ADDED_CLONE)]
            transcript.change(unpushed="\n".join(others))
        elif held is None and not session.agent.checkouts.exists():
            transcript.change(unpushed="")
        turns.start_next(session)  # It may now be free to leave a machine that is draining.
        audit.record(member, "branch.pushed", str(session.repository), branch=session.branch)
        hints.changed(session.org_id, "session")
    return result


def open_terminal(member: Member, session: Session) -> str:
    """Returns the command to paste. No turn starts until the terminal is closed again."""
    conversations.check_may_drive(member, session)
    if session.is_read_only:
        raise Forbidden("A read-only session cannot be opened in a terminal.")
    question = wire.OpenTerminal(session=spec(session))
    with writing(session.pk) as transcript:
        held = transcript.session.terminal_command
        if held and held != PREPARING:
            return held
        if transcript.session.is_live:
            raise Conflict("The agent is at work. Wait for it or stop it, then open the terminal.")
        hold(transcript, PREPARING)
    try:
        command = machines.ask(machine_of(session), question).text
    except Refusal:
        with writing(session.pk) as transcript:
            hold(transcript, "")
        raise
    with writing(session.pk) as transcript:
        hold(transcript, command)
        transcript.notice(f"{member.user} took this session to a terminal.")
        audit.record(member, "terminal.opened", session.pk, machine=str(session.machine))
    return command


def close_terminal(member: Member, session: Session) -> None:
    check_may_act(member, "close a terminal")
    # An offline daemon still waits for the harness to exit before it runs a turn.
    if session.terminal_command and session.machine and session.machine.online:
        machines.ask(session.machine, wire.CloseTerminal(session_id=session.pk))
    with writing(session.pk) as transcript:
        release(transcript)


def release(transcript: Transcript) -> None:
    if transcript.session.terminal_command:
        hold(transcript, "")
        transcript.notice("Back from the terminal. What was said there is not in this transcript.")


def hold(transcript: Transcript, command: str) -> None:
    transcript.change(terminal_command=command, unpushed=None)
    turns.settle(transcript)
    machines.stir(transcript.session.agent.host)
