"""Shell commands that the daemon runs itself: the script runtime, and a repository's set-up."""

import asyncio
import codecs
import hashlib
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from daemon import environment, processes, wire
from daemon.attachments import Saved
from daemon.errors import Failed
from daemon.gateway import Gateway
from daemon.masking import Masker
from daemon.sandbox import policy
from daemon.sandbox.guard import Sandbox
from daemon.tools import ToolCall
from daemon.turn import TAIL_CHARS, Turn
from daemon.workspace import Checkout, Workspace

NOT_FOUND = 127


def new_call(title: str, command: str) -> ToolCall:
    if "\0" in command:
        raise Failed("server", "The command holds a NUL character.", "Correct the command.")
    return ToolCall(secrets.token_hex(6), title, kind="execute", arguments={"command": command})


def decoded(turn: Turn, sink: Callable[[str], None]) -> processes.Sink:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(data: bytes) -> None:
        turn.heard()
        sink(decoder.decode(data))

    return feed


async def spawn(
    workspace: Workspace,
    sandbox: Sandbox,
    spec: wire.SessionSpec,
    command: str,
    folder: str,
    variables: dict[str, str],
    sinks: tuple[processes.Sink, processes.Sink],
    gateway: Gateway | None = None,
    arguments: Sequence[Path] = (),
) -> processes.Child:
    env = environment.build(workspace, spec) | environment.agent_variables(spec) | variables
    if gateway:
        env |= gateway.variables | gateway.past_proxies(env)
    return await processes.spawn(
        ["/bin/sh", "-c", "--", command, "/bin/sh", *map(str, arguments)],
        workspace.root / folder,
        env,
        on_output=sinks[0],
        on_errors=sinks[1],
        wrapper=await sandbox.wrapper(policy.for_session(workspace, spec)),
    )


async def _run(
    turn: Turn,
    workspace: Workspace,
    sandbox: Sandbox,
    call: ToolCall,
    variables: dict[str, str],
    *,
    answers: bool,
) -> int:
    """A command that `answers` reads the message, and its standard output is the answer."""

    def record(text: str) -> None:
        if len(call.output) < wire.MAX_FILE_BYTES:
            call.output += text
            turn.show(call)

    call.status = "in_progress"
    turn.show(call)
    sinks = decoded(turn, turn.say if answers else record), decoded(turn, record)
    command, folder = call.arguments["command"], workspace.worktree.name
    gateway = turn.gateway() if answers else None
    child = await spawn(workspace, sandbox, turn.spec, command, folder, variables, sinks, gateway)
    status = await child.finish(turn.order.text.encode() if answers else b"")
    call.status = "failed" if status else "completed"
    turn.show(call)
    return status


def failure(what: str, status: int, tail: str, advice: str) -> Failed:
    how = f"exited with status {status}"
    if status == NOT_FOUND:
        how = "was not found on this machine, or calls a program that was not"
        advice = (
            f"Install the program and put it on the daemon's PATH, or grant its folder. {advice}"
        )
    return Failed("tool", f"{what} {how}.\n{tail}".strip(), advice)


async def run_script(
    turn: Turn, workspace: Workspace, sandbox: Sandbox, attachments: list[Saved]
) -> None:
    command = turn.spec.command
    if not command.strip():
        message = "This agent uses the script runtime but has no command."
        raise Failed("server", message, "Give it one in its settings.")
    first_line, *more = command.strip().splitlines()
    call = new_call(first_line + (" …" if more else ""), command)
    if turn.spec.ask_first:
        # What a script does may well depend on these.
        call.arguments["standard input"] = turn.order.text
        call.arguments["attachments"] = [saved.path.name for saved in attachments] or None
        turn.show(call)
        decision = await turn.ask(call)
        if decision is None:
            return
        if not decision.allow:
            why = f": {decision.reason}" if decision.reason else "."
            turn.say(f"The command was not run, because it was denied{why}")
            return
    turn.report.prompted(turn.order.text)
    paths = {"AGENTCONSOLE_ATTACHMENTS": "\n".join(str(saved.path) for saved in attachments)}
    if status := await _run(turn, workspace, sandbox, call, paths, answers=True):
        raise failure("The command", status, turn.tail(call.output), "Check the agent's command.")
    if not turn.report.characters:
        turn.report.notice("The command succeeded without printing anything.")


async def set_up(turn: Turn, workspace: Workspace, sandbox: Sandbox, command: str) -> None:
    """Runs until it has succeeded once in this worktree, and again when it is changed."""
    checkout = workspace.record.checkouts.get(workspace.worktree.name)
    if checkout is None or _is_set_up(checkout, command):
        return
    call = new_call("Set up the repository", command)
    if status := await _run(turn, workspace, sandbox, call, {}, answers=False):
        advice = "Check the repository's set-up command; the next message runs it again."
        raise failure("The set-up command", status, turn.tail(call.output), advice)
    checkout.set_up_with = _digest(command)
    workspace.save()


def _digest(command: str) -> str:
    return hashlib.sha256(command.encode()).hexdigest()


def _is_set_up(checkout: Checkout, command: str) -> bool:
    return not command.strip() or checkout.set_up_with == _digest(command)


async def set_up_added(
    workspace: Workspace,
    sandbox: Sandbox,
    errand: wire.Errand,
    clone: str,
    masker: Masker,
    limits: wire.Limits,
) -> None:
    """With the session's own caches, since the agent's sandbox has no others."""
    checkout, command = workspace.record.checkouts[clone], errand.repository.setup_command
    if _is_set_up(checkout, command):
        return
    output, loop = bytearray(), asyncio.get_running_loop()
    advice = "You can work there without it; checking it out again runs the command again."

    def record(data: bytes) -> None:
        output.extend(data)
        del output[: -processes.TAIL_BYTES]
        if listening and not silence.expired():
            silence.reschedule(loop.time() + limits.silence_seconds)

    workspace.create()
    listening = True
    try:
        async with asyncio.timeout(limits.silence_seconds) as silence:
            child = await spawn(
                workspace, sandbox, errand.session, command, clone, {}, (record, record)
            )
            status = await child.finish()
    except TimeoutError:
        raise Failed("tool", "Its set-up command was silent for too long.", advice) from None
    finally:
        listening = False
    if status:
        tail = masker.text(output.decode(errors="replace")).strip()[-TAIL_CHARS:]
        raise failure("Its set-up command", status, tail, advice)
    checkout.set_up_with = _digest(command)
    workspace.save()
