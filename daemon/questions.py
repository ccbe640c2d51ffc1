"""Answers the server's requests, each for a person who is waiting."""

import functools
from typing import TYPE_CHECKING

from daemon import transfers, wire
from daemon.errors import Failed, as_failure
from daemon.git import changes, exports, libraries, remotes
from daemon.log import every_secret, log
from daemon.masking import Masker
from daemon.runtimes import launch
from daemon.skills import delivery
from daemon.wire import desktops

if TYPE_CHECKING:
    from daemon.machine import Machine
    from daemon.session import Session

STILL_OPEN = Failed("machine", "The session is open in a terminal.", "Exit it there first.")


async def answer(machine: "Machine", request: wire.Request) -> wire.Reply:
    question, reply = request.question, wire.Reply(id=request.id)
    masker = Masker()
    try:
        match question:
            case wire.ShowChanges(session=spec):
                session = machine.session_for(spec)
                masker = session.masker
                reply.changes = await changes.show(session.workspace, machine.sandbox, spec, masker)
            case wire.PushBranch(session=spec):
                masker = machine.session_for(spec).masker
                session = _idle_session(machine, spec)
                async with (
                    session.lock,
                    session.clone_locks[spec.repository.id if spec.repository else ""],
                ):
                    reply.text = await changes.push(
                        session.workspace, machine.sandbox, spec, question.message
                    )
            case wire.CheckRepository(repository=repository):
                _learn_credential(masker, repository)
                reply.text = await remotes.check(machine.data, repository)
            case wire.FetchLibrary(repository=repository):
                _learn_credential(masker, repository)
                commit = await libraries.send(machine.data, machine.enrolments, question)
                return wire.Reply(id=request.id, text=commit)
            case wire.PushFiles(repository=repository):
                _learn_credential(masker, repository)
                return wire.Reply(id=request.id, text=await exports.push(machine.data, question))
            case wire.InstallRuntime():
                reply.text = machine.inventory.install(question.runtime)
            case wire.ProbeRuntimes():
                machine.sandbox.look_again()
                machine.inventory.probe_again()
                reply.text = "Looking for runtimes."
            case wire.OpenTerminal(session=spec):
                masker = machine.session_for(spec).masker
                # Not masked: it holds no secret, and must work as it is.
                return wire.Reply(id=request.id, text=await _open_terminal(machine, spec))
            case wire.CloseTerminal():
                if not machine.terminals.withdraw(question.session_id):
                    raise STILL_OPEN
            case desktops.Order():
                reply.text = await machine.desktops.answer(question)
    except Exception as error:
        if not isinstance(error, Failed | OSError):
            log.exception("Could not answer %s.", question.type)
        reply.ok, reply.text = False, str(as_failure(error))
    reply.text = masker.text(reply.text)
    return reply


def _learn_credential(masker: Masker, repository: wire.RepositorySpec) -> None:
    for learner in (masker, every_secret):
        learner.learn(remotes.secrets_of(repository))


def _idle_session(machine: "Machine", spec: wire.SessionSpec) -> "Session":
    """For a push or a terminal."""
    if spec.is_read_only:
        raise Failed("machine", "This session is read-only.", "Start an ordinary one.")
    if machine.is_busy(spec.id):
        raise Failed("machine", "The agent is still working.", "Wait for it, or stop it first.")
    return machine.session(spec.id)


async def _open_terminal(machine: "Machine", spec: wire.SessionSpec) -> str:
    session = _idle_session(machine, spec)
    async with session.lock:
        if not machine.terminals.withdraw(spec.id):
            raise STILL_OPEN
        runtime = machine.inventory.find(spec.runtime)
        await session.stop_runtime()
        session.workspace.use(spec.repository)
        await session.prepare(session.workspace, spec)
        await machine.desk.admit(session, spec)
        download = functools.partial(transfers.download, machine.enrolments)
        await delivery.deliver(session.workspace, spec, runtime, download)
        offer = await launch.for_terminal(runtime, spec, session.workspace, machine.sandbox)
        return machine.terminals.offer(spec.id, offer)
