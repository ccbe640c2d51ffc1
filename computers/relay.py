"""A live screen: one socket from the browser, joined to one that the daemon dials for it.

Binary frames are VNC, and bypass the channel layer unless the two sockets have reached different
servers. Text frames to the browser are JSON.
"""

import asyncio
import json
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

from django.conf import settings

from agents import machines
from computers import audiences, bridge, state, upkeep, viewer_input
from computers.models import Computer
from core import live, threads
from core.ids import new_id
from core.processes import leases
from core.sockets import Socket
from daemon import wire
from daemon.wire import desktops
from orgs import hints
from orgs.access import note_visit
from orgs.sockets import CLOSE_SIGNED_OUT, MemberSocket

CLOSE_AGAIN, CLOSE_MISBEHAVED, CLOSE_REFUSED, CLOSE_CROWDED = 4000, 4400, 4404, 4429
CHECK_SECONDS = 5
# What a tab has left to come back in, after a reload.
GRACE_SECONDS = 8
MARK_BYTES = desktops.WINDOW_BYTES // 4
MAX_INPUT_BYTES = 256 * 1024  # From one check to the next.
MAX_WATCHERS = 25
# How long a tunnel waits to hear that its watcher is on another server.
OFFER_SECONDS = 3

tickets: dict[str, "Watcher"] = {}  # Of this server's watchers.


def watchers(computer_id: str) -> list[str]:
    """The address of each, on any server. Each has a lease."""
    return [key.partition(" ")[2] for key in leases.keys(f"watcher {computer_id}")]


def watching(computer_id: str) -> list[str]:
    return sorted(set(watchers(computer_id)))


class Watcher(MemberSocket):
    def __init__(self) -> None:
        super().__init__()
        self.computer: Computer | None = None
        self.email, self.ticket = "", secrets.token_urlsafe(24)
        self.tunnel: Tunnel | bridge.End | None = None
        self.lease = ""
        self.carrier: asyncio.Task[None] | None = None
        self.filter = viewer_input.Filter()
        self.has_control = self.is_over = False
        # Nothing passes either way between a hint and the check that it calls for.
        self.checked, self.wake = asyncio.Event(), asyncio.Event()
        self.sent = self.taken = self.marked = self.heard = 0
        self.marks: dict[str, int] = {}
        self.keeper: asyncio.Task[None] | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            leases.end(self.lease)

    @property
    def tab(self) -> str:
        query: str = self.scope["query_string"].decode("latin-1")
        return parse_qs(query).get("tab", ["-"])[0]

    def look_up(self) -> tuple[Computer, bool] | int:
        """The computer and whether this tab controls it, or else a close code."""
        if (member := self.find_member()) is None:
            return CLOSE_SIGNED_OUT
        note_visit(member)
        name = self.scope["url_route"]["kwargs"]["name"]
        which = {"pk": self.computer.pk} if self.computer else {"name": name}
        rows = Computer.objects.filter(org=member.org_id, removed_at=None, **which)
        computer = rows.select_related("machine").first()
        if computer is None or not audiences.may_watch(member, computer):
            return CLOSE_REFUSED
        self.email, self.member = member.user.email, member
        is_ours = computer.person_id == member.pk and computer.tab in ("", self.tab)
        if is_ours and computer.tab_unheard:
            self.note_tab(computer, 0)
        return computer, is_ours and audiences.may_take_over(member, computer)

    def take_a_seat(self) -> Computer | int:
        if isinstance(found := self.look_up(), int):
            return found
        if len(watchers(found[0].pk)) >= MAX_WATCHERS:
            return CLOSE_CROWDED
        self.lease = f"watcher {found[0].pk} {new_id()} {self.email}"
        leases.begin(self.lease)
        return found[0]

    def note_tab(self, computer: Computer, unheard: int) -> None:
        ours = Computer.objects.filter(pk=computer.pk, person=self.member, tab=self.tab)
        ours.update(tab_unheard=unheard)

    async def connect(self) -> None:
        if not self.is_same_origin():
            await self.close()
            return
        computer = await threads.sockets.run(self.take_a_seat)
        await self.accept()
        if isinstance(computer, int):
            await self.end(computer)
            return
        self.computer = computer
        tickets[self.ticket] = self
        await self.listen(bridge.offers(self.ticket), self.hear_offer)
        await self.listen(state.topic(computer.pk), self.check_now)
        await self.listen(hints.user_topic(self.member.user_id), self.check_now)
        await self.listen(hints.org_topic(computer.org_id), self.hear_change)
        live.publish(hints.org_topic(computer.org_id), {"changed": "computer"})
        self.keeper = asyncio.create_task(self.keep_checking(computer))

    async def disconnect(self, code: int) -> None:
        if self.keeper:
            self.keeper.cancel()
        had_control = self.has_control
        await self.end(CLOSE_AGAIN)
        if self.computer and had_control:
            unheard = upkeep.TAB_SECONDS - GRACE_SECONDS
            await threads.sockets.run(self.note_tab, self.computer, unheard)
            live.publish(state.topic(self.computer.pk), {})  # Its next socket may be here already.

    async def end(self, code: int) -> None:
        if self.is_over:
            return
        self.is_over = True
        self.checked.set()
        tickets.pop(self.ticket, None)
        leases.end(self.lease)
        await self.pass_on(self.filter.let_go())
        if self.tunnel:
            await self.tunnel.close()
        await self.close(code)
        if self.computer:
            await threads.sockets.run(leases.give_up, self.lease)
            live.publish(hints.org_topic(self.computer.org_id), {"changed": "computer"})

    async def join(self, machine_id: str, tunnel: "Tunnel | bridge.End") -> bool:
        """A ticket works once, and only for the computer's machine."""
        if not (self.computer and self.computer.machine_id == machine_id):
            return False
        if tickets.pop(self.ticket, None) is None:
            return False
        self.tunnel = tunnel
        await self.send(bytes_data=viewer_input.GREETING)
        return True

    async def hear_offer(self, hint: live.Hint) -> None:
        end = bridge.End(hint["bridge"], bridge.WATCHER)
        if await self.join(hint["machine"], end):
            self.carrier = asyncio.create_task(self.carry_picture(end))
        else:
            await end.close()

    async def carry_picture(self, end: bridge.End) -> None:
        try:
            await end.open()
            await end.carry(lambda _, data: self.show(data or b""))
        finally:
            await self.end(CLOSE_AGAIN)

    async def check_now(self, hint: live.Hint) -> None:
        if not self.is_over:
            self.checked.clear()
            self.wake.set()

    async def hear_change(self, hint: live.Hint) -> None:
        if hint["changed"] == "access" or (hint["changed"] == "machine" and not self.tunnel):
            await self.check_now(hint)

    async def keep_checking(self, first: Computer) -> None:
        try:
            while not self.is_over:
                self.wake.clear()
                found = await threads.sockets.run(self.look_up)
                if isinstance(found, int) or found[0].generation != first.generation:
                    await self.end(found if isinstance(found, int) else CLOSE_AGAIN)
                elif not self.wake.is_set():
                    await self.carry_on(*found)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.wake.wait(), CHECK_SECONDS)
        finally:
            await self.end(CLOSE_AGAIN)

    async def carry_on(self, computer: Computer, has_control: bool) -> None:
        self.has_control, self.heard = has_control, 0
        if not has_control:
            await self.pass_on(self.filter.let_go())
        self.checked.set()
        await self.send(json.dumps({"control": has_control}))  # Also the keep-alive.
        if self.tunnel is None and computer.status.state == "ready":
            order = desktops.OpenScreen(
                computer=computer.pk, generation=computer.generation, ticket=self.ticket
            )
            live.publish(machines.topic(computer.machine_id), {"request": order.model_dump_json()})

    async def pass_on(self, data: bytes) -> None:
        if data and self.tunnel:
            await self.tunnel.send(bytes_data=data)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.tunnel is None:
            return
        if text_data in self.marks:
            self.taken = max(self.taken, self.marks.pop(text_data))
            await self.tunnel.send(str(self.taken))
        elif bytes_data:
            await self.checked.wait()
            self.heard += len(bytes_data)
            try:
                if self.heard > MAX_INPUT_BYTES:
                    raise viewer_input.Unacceptable
                if not self.is_over:
                    await self.pass_on(self.filter.feed(bytes_data, has_control=self.has_control))
            except viewer_input.Unacceptable:
                await self.end(CLOSE_MISBEHAVED)

    async def show(self, data: bytes) -> None:
        """Daphne would buffer without end. So the daemon sends more only once the browser has
        echoed a mark, which it cannot know without having read all that came before."""
        await self.checked.wait()
        self.sent += len(data)
        if self.sent - self.taken > desktops.WINDOW_BYTES:
            await self.end(CLOSE_AGAIN)
        if self.is_over:
            return
        await self.send(bytes_data=data)
        if self.sent - self.marked >= MARK_BYTES:
            mark = secrets.token_hex(8)
            self.marks[mark] = self.marked = self.sent
            await self.send(json.dumps({"mark": mark}))


class Tunnel(Socket):
    watcher: Watcher | None = None
    far: bridge.End | None = None

    async def connect(self) -> None:
        token = self.header("authorization").removeprefix("Bearer ")
        machine = await threads.sockets.run(machines.machine_for_token, token)
        ticket = self.scope["url_route"]["kwargs"]["ticket"]
        await self.accept()
        watcher = tickets.get(ticket)
        if machine is None:
            await self.close(wire.CLOSE_BAD_TOKEN)
        elif watcher and await watcher.join(machine.pk, self):
            self.watcher = watcher
        elif watcher or not (settings.REDIS_URL and await self.offer(machine.pk, ticket)):
            await self.close(CLOSE_REFUSED)

    async def offer(self, machine_id: str, ticket: str) -> bool:
        """Whether another server has the ticket's watcher. Its first pulse says so."""
        end = bridge.End(bridge_id := new_id(), bridge.TUNNEL)
        await end.open()
        live.publish(bridge.offers(ticket), {"machine": machine_id, "bridge": bridge_id})
        if await end.next(OFFER_SECONDS) is None:
            await end.close()
            return False
        self.far, self.carrier = end, asyncio.create_task(self.carry_input(end))
        return True

    async def carry_input(self, end: bridge.End) -> None:
        await end.carry(self.send)
        await self.close()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.watcher and bytes_data:
            await self.watcher.show(bytes_data)
        elif self.far and bytes_data:
            await self.far.send(bytes_data=bytes_data)

    async def disconnect(self, code: int) -> None:
        if self.watcher:
            await self.watcher.end(CLOSE_AGAIN)
        elif self.far:
            await self.far.close()
