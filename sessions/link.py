"""The socket that each daemon dials. It only carries frames; the database says what is owed."""

import asyncio
import json
import logging
from typing import Any

from django.db import OperationalError, transaction
from django.utils import timezone
from pydantic import ValidationError

from agents import draining, machines
from agents.models import Machine
from agents.upgrades import protocols, steps
from core import live, threads
from core.ids import new_id
from core.sockets import BusySocket
from daemon import wire
from orgs import hints, secrets
from sessions import calls, intake, leases, reports, seams, streaming, turns
from sessions.models import Command, Turn

log = logging.getLogger(__name__)

CLOSE_RETRY = 4000
NEWS = ("runtimes", "problems", "isolation", "desktops")


class MachineLink(BusySocket):
    def __init__(self) -> None:
        super().__init__()
        self.machine: Machine | None = None
        self.connection = ""  # Set by the hello.
        self.stored = 0
        self.is_closed = False
        # Keys of what this socket has carried. It cannot lose a frame and stay open.
        self.sent: set[str] = set()
        self.configuration = ""
        # By request: what its sender is told if the socket closes first, instead of waiting on.
        self.if_cut_off: dict[str, str] = {}
        self.syncs: set[asyncio.Task[None]] = set()
        self.syncing = asyncio.Lock()

    async def connect(self) -> None:
        token = self.header("authorization").removeprefix("Bearer ")
        self.machine = await threads.sockets.run(machines.machine_for_token, token)
        await self.accept()  # A refused handshake could not say why.
        if self.machine is None:
            await self.turn_away(wire.CLOSE_BAD_TOKEN)

    async def disconnect(self, code: int) -> None:
        if self.machine and self.connection:
            for request_id, text in self.if_cut_off.items():
                pass_on(self.machine, wire.Reply(id=request_id, ok=False, text=text))
            await threads.sockets.run(mark_gone, self.machine, self.connection)

    async def close(self, code: int | None = None, reason: str | None = None) -> None:
        # Frames may still wait. Storing one would count those before it, which were not stored.
        self.is_closed = True
        await super().close(code, reason)

    async def turn_away(self, code: int) -> None:
        if reason := REASONS.get(code):
            await self.refuse(reason)
        await self.close(code)

    async def refuse(self, reason: str) -> None:
        log.warning("Machine %s: %s", self.machine or "unknown", reason)
        await self.send(wire.Refused(reason=reason).model_dump_json())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.machine is None or self.is_closed:
            return
        try:
            await self.handle(self.machine, text_data or bytes_data or "")
        except reports.Superseded:
            await self.sync(self.machine)
        except OperationalError:
            log.exception("The database refused what machine %s sent", self.machine)
            await self.close(CLOSE_RETRY)

    async def handle(self, machine: Machine, text: str | bytes) -> None:
        try:
            frame = wire.TO_SERVER.validate_json(text)
        except ValidationError as error:
            await self.salvage(machine, text, error)
            return
        if isinstance(frame, wire.Hello) == bool(self.connection):
            await self.refuse("The first frame, and only the first, must be a hello.")
            return
        match frame:
            case wire.Reports():
                items = streaming.with_waiting(frame.items, self.unread)
                await self.store(machine, items, [item.number for item in items])
            case wire.Hello():
                await self.greet(machine, frame)
            case wire.Status():
                await threads.sockets.run(note_status, machine, self.connection, frame)
                await self.sync(machine)
            case wire.Received():
                owed = Command.objects.filter(machine=machine.pk, key=frame.id)
                await threads.sockets.run(owed.delete)
            case wire.Reply():
                self.if_cut_off.pop(frame.id, None)
                pass_on(machine, frame)

    async def greet(self, machine: Machine, hello: wire.Hello) -> None:
        if (protocol := protocols.agreed(hello)) is None:
            await self.refuse(await threads.sockets.run(protocols.turn_away, machine, hello))
            await self.close(wire.CLOSE_BAD_PROTOCOL)
            return
        self.connection = new_id()
        self.stored = await threads.sockets.run(admit, machine, self.connection, hello)
        welcome = wire.Welcome(machine=machine.name, stored=self.stored, protocol=protocol)
        await self.send(welcome.model_dump_json())
        await self.sync(machine)
        await self.listen(machines.topic(machine.pk), self.hear)
        await self.sync(machine)  # For whatever was announced before we listened.

    async def store(self, machine: Machine, items: list[wire.Report], numbers: list[int]) -> None:
        last = max([self.stored, *numbers])
        if last > self.stored:
            new = list({item.number: item for item in items if item.number > self.stored}.values())
            await intake.store(reports.Batch(machine.pk, self.connection, new, last))
            self.stored = last
        await self.send(wire.Stored(number=last).model_dump_json())

    async def salvage(self, machine: Machine, text: str | bytes, error: ValidationError) -> None:
        """One unreadable report must not cost the others in its frame, nor be sent for ever."""
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the frame"
        await self.refuse(f"Unreadable frame: {place}: {problem['msg']}"[:500])
        items, numbers = readable_reports(text)
        if numbers and self.connection:
            await self.store(machine, items, numbers)

    async def hear(self, hint: live.Hint) -> None:
        if "frames" in hint:
            await self.send_new(hint["frames"])
        elif "request" in hint:
            self.if_cut_off |= hint.get("if_cut_off", {})
            await self.send(hint["request"])
        elif self.machine:
            task = asyncio.create_task(self.sync(self.machine))
            self.syncs.add(task)
            task.add_done_callback(self.syncs.discard)

    async def send_new(self, frames: dict[str, str]) -> None:
        for key, frame in frames.items():
            if key not in self.sent:
                self.sent.add(key)
                await self.send(frame)

    async def sync(self, machine: Machine) -> None:
        """Sends whatever the machine is owed. Every heartbeat runs it, so no hint is needed."""
        async with self.syncing:
            now, configuration = await threads.sockets.run(configured, machine.pk)
            if now.removed_at or now.token_digest != machine.token_digest:
                await self.turn_away(wire.CLOSE_BAD_TOKEN)
            elif now.connection != self.connection:
                is_twin = now.spool != machine.spool
                await self.turn_away(wire.CLOSE_DUPLICATE if is_twin else CLOSE_RETRY)
            else:
                if configuration != self.configuration:
                    self.configuration = configuration
                    await self.send(configuration)
                sent_before = set(self.sent)
                frames = await threads.sockets.run(owed_frames, now)
                self.sent -= sent_before - frames.keys()
                await self.send_new(frames)


REASONS = {
    wire.CLOSE_BAD_TOKEN: "This token is unknown or revoked.",
    wire.CLOSE_DUPLICATE: "Another daemon has connected with this token. Give each its own.",
}


def pass_on(machine: Machine, reply: wire.Reply) -> None:
    live.publish(machines.reply_topic(machine.pk, reply.id), reply.model_dump())


def readable_reports(text: str | bytes) -> tuple[list[wire.Report], list[int]]:
    """The reports of a frame that can be read, and the numbers of all that have one."""
    try:
        frame = json.loads(text)
        items: list[Any] = list(frame["items"]) if frame["type"] == "reports" else []
    except (ValueError, TypeError, KeyError, RecursionError):
        return [], []
    readable, numbers = [], []
    for item in items:
        number = item.get("number") if isinstance(item, dict) else None
        if type(number) is int and 0 <= number <= 2**53:
            numbers.append(number)
            try:
                readable.append(wire.Report.model_validate_json(json.dumps(item)))
            except ValidationError:
                continue
    return readable, numbers


def current(machine_id: str) -> Machine:
    machine: Machine = Machine.objects.select_related("org").get(pk=machine_id)
    return machine


@transaction.atomic
def admit(machine: Machine, connection: str, hello: wire.Hello) -> int:
    """The newest socket wins: the older one may be dead without anyone knowing yet."""
    row = Machine.objects.filter(pk=machine.pk, token_digest=machine.token_digest)
    machine.spool = hello.spool
    row.exclude(spool=hello.spool).update(spool=hello.spool, stored=0)
    about = hello.model_dump(include={"version", "host", "platform", "abilities"})
    if not row.update(connection=connection, seen_at=timezone.now(), hello=about):
        raise reports.Superseded
    leases.reconcile(machine, hello.turns)
    machines.nudge(machine.pk)
    hints.changed(machine.org_id, "machine")
    return int(row.get().stored)


@transaction.atomic
def note_status(machine: Machine, connection: str, status: wire.Status) -> None:
    row = Machine.objects.filter(pk=machine.pk, connection=connection)
    new = status.model_dump(exclude={"turns"})
    if not row.update(seen_at=timezone.now(), status=new):
        raise reports.Superseded
    leases.renew(machine.pk, status.turns)
    is_news = any(machine.status.get(part) != new[part] for part in NEWS)
    hints.changed(machine.org_id, "machine" if is_news else "load")
    machine.status = new


def mark_gone(machine: Machine, connection: str) -> None:
    Machine.objects.filter(pk=machine.pk, connection=connection).update(connection="")
    hints.changed(machine.org_id, "machine")


def configured(machine_id: str) -> tuple[Machine, str]:
    machine = current(machine_id)
    limits = wire.Limits.model_validate(machine.org, from_attributes=True)
    configuration = wire.Configure(limits=limits, secrets=secrets.unseal(machine.sealed_secrets))
    if draining.UPGRADE in machine.drained_for:
        configuration.upgrade = steps.order_for(machine, turns.is_idle)
    for add in seams.configurers.values():
        add(machine, configuration)
    return machine, configuration.model_dump_json()


def owed_frames(machine: Machine) -> dict[str, str]:
    """Commands come first, so that a turn which was stopped on its way never starts."""
    turns.start_queued(machine.pk)
    commands = Command.objects.filter(machine=machine.pk).order_by("pk")
    frames = dict(commands.values_list("key", "frame"))
    unacknowledged = Turn.objects.filter(state=Turn.State.CLAIMED, machine=machine.pk)
    for turn in unacknowledged.select_related("session__agent"):
        run = turns.order(turn.session, turn, machine)
        frames[turns.frame_key(turn)] = run.model_dump_json()
    return frames | calls.owed_errands(machine)
