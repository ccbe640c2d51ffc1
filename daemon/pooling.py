"""A short-lived machine: it enrols with a pool token, and hands its work over when it stops."""

import asyncio
import contextlib
import math
import os
import platform
import time
from collections.abc import Awaitable

from pydantic import ValidationError

from daemon import transfers
from daemon.enrolment import Enrolments
from daemon.errors import Failed, Fatal
from daemon.git import unpushed
from daemon.log import every_secret, log
from daemon.machine import Machine
from daemon.session import Session
from daemon.wire import pools

GRACE_VARIABLE = "AGENTCONSOLE_GRACE_SECONDS"
# With the steps below, it fits into the ten seconds that Docker gives a container.
DEFAULT_GRACE_SECONDS = 4
WORD_SECONDS = 1
PATCH_SECONDS = 3


def grace_seconds() -> float:
    given = os.environ.get(GRACE_VARIABLE) or str(DEFAULT_GRACE_SECONDS)
    with contextlib.suppress(ValueError):
        if 0 <= (seconds := float(given)) < math.inf:
            return seconds
    raise Fatal(f"{GRACE_VARIABLE} must be a number of seconds, not {given!r}.")


async def stay_connected(machine: Machine) -> None:
    """A machine that the server gave up while it was cut off enrols again."""
    if not machine.enrolments.pool_token:
        return await machine.link.run(machine)
    grace_seconds()  # A mistake in it must not wait until it is needed.
    await _enrol(machine.enrolments, is_return=False)
    while True:
        try:
            return await machine.link.run(machine)
        except Fatal:
            if not await _enrol(machine.enrolments, is_return=True):
                raise


async def _enrol(enrolments: Enrolments, *, is_return: bool) -> bool:
    server, own = enrolments.current.server, enrolments.current.token
    wish = pools.Enrol(token=own, host=platform.node()[:200], is_return=is_return)
    log.info("Enrolling at %s with a pool token.", server)
    try:
        body = wish.model_dump_json().encode()
        sent = await transfers.post_for_answer(enrolments.as_pool(), pools.ENROL_PATH, body)
        answer = pools.Enrolled.model_validate_json(sent)
    except (Failed, ValidationError):
        raise Fatal(f"{server} takes no pool token. Check the address and its version.") from None
    if answer.problem:
        raise Fatal(f'The server refused the pool token. It said: "{answer.problem}"')
    return answer.is_changed


async def finish_turns(machine: Machine, hurried: asyncio.Event) -> None:
    """Gives running turns a while to end. `hurried` is set by a second signal."""
    if not machine.enrolments.pool_token:
        return
    hurried.clear()
    deadline = time.monotonic() + grace_seconds()
    await _briefly(WORD_SECONDS, transfers.post(machine.enrolments, pools.LEAVING_PATH, b""))
    if machine.open_turns:
        log.info("Waiting up to %g s for running turns to end.", grace_seconds())
    while machine.open_turns and time.monotonic() < deadline and not hurried.is_set():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(hurried.wait(), 0.05)


async def leave(machine: Machine) -> None:
    """After the last report. Its sessions then go on elsewhere at once, not when it expires."""
    if machine.enrolments.pool_token:
        await _briefly(PATCH_SECONDS, _send_patches(machine))
        await _briefly(WORD_SECONDS, transfers.post(machine.enrolments, pools.LEFT_PATH, b""))


async def _send_patches(machine: Machine) -> None:
    """The latest work first, since time may run out."""
    roots = [path for path in (machine.data / "sessions").glob("*") if path.is_dir()]
    for root in sorted(roots, key=lambda path: path.stat().st_mtime, reverse=True):
        try:
            await _send_patch(machine, machine.session(root.name))
        except (Failed, OSError) as error:
            log.warning("The unpushed work of session %s was not saved: %s", root.name, error)


async def _send_patch(machine: Machine, session: Session) -> None:
    workspace = session.workspace
    if workspace.record.unpushed_in not in workspace.record.checkouts:
        return
    patch = await unpushed.as_patch(workspace, session.sandbox, workspace.record.unpushed_in)
    body = every_secret.data(session.masker.data(os.fsencode(patch)))
    if len(body) > pools.MAX_PATCH_BYTES:
        raise Failed("machine", f"It is over {pools.MAX_PATCH_BYTES >> 20} MiB.", "")
    if body:
        path = pools.PATCH_PATH + workspace.root.name
        await transfers.post(machine.enrolments, path, body, "text/x-diff")


async def _briefly(seconds: float, work: Awaitable[None]) -> None:
    try:
        await asyncio.wait_for(work, seconds)
    except (Failed, TimeoutError) as error:
        log.warning("A step of leaving the pool failed: %s", str(error) or "It took too long.")
