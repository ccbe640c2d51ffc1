"""The bot's servers, channels and threads: which chat each belongs to, and who is in it.

A channel is a chat, with its public threads. A private thread has fewer readers than its channel,
so it is a chat of its own.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from discord import Member

from platforms.contract import Bot, Chat, Gone, Person
from platforms.discord.client import Client, Json
from platforms.discord.servers import DIRECT, PRIVATE_THREAD, PUBLIC_THREADS, Server

# Long enough for one event to have all of a server's channels described with one look.
SERVER_SECONDS = 5
OWNER_SECONDS = 300
SERVERS_A_PAGE = 200
MAX_HOMES = 50_000
ACCEPTED = 2  # Of an invitation to a developer team.


@dataclass(frozen=True)
class Home:
    """What never changes about a channel or thread."""

    id: str
    type: int
    server: str
    channel: str  # Itself, or the one that a thread is in.

    @property
    def chat(self) -> str:
        return self.channel if self.type in PUBLIC_THREADS else self.id


def person(user: Json) -> Person:
    return Person(user["id"], user.get("global_name") or user["username"], bool(user.get("bot")))


class Directory:
    def __init__(self, client: Client, bot: Bot, share: Callable[[Json], None]) -> None:
        self.client, self.bot, self.share = client, bot, share
        self.homes: dict[str, Home] = {}
        self.servers: dict[str, Server] = {}
        self.changed_at: dict[str, float] = {}  # A look that began before then is out of date.
        self.managed: dict[str, tuple[float, bool]] = {}
        self.replayed_since = math.inf  # While a resumed session lasts: when it began.

    def learn(self, data: Json, server: str = "") -> Home:
        if len(self.homes) >= MAX_HOMES:
            self.homes.clear()
        is_thread = data["type"] in (*PUBLIC_THREADS, PRIVATE_THREAD)
        channel = data["parent_id"] if is_thread else data["id"]
        home = Home(data["id"], data["type"], data.get("guild_id") or server, channel)
        self.homes[home.id] = home
        return home

    def home(self, channel: str) -> Home:
        return self.homes.get(channel) or self.learn(self.client.api.get_channel(channel))

    def server(self, id: str, max_age: float = SERVER_SECONDS) -> Server:
        known = self.servers.get(id)
        oldest = max(time.monotonic() - max_age, self.changed_at.get(id, 0))
        if known is None or known.asked_at <= oldest:
            known = self.servers[id] = Server(self.client, id, self.bot.id)
            for data in known.channels.values():
                self.learn(data, id)
        return known

    def note_change(self, server: str) -> None:
        self.changed_at[server] = time.monotonic()
        self.share({"server": server})

    def hear_of_change(self, server: str) -> None:
        self.changed_at[server] = time.monotonic()
        self.managed.pop(server, None)

    def look_again(self, id: str) -> set[str]:
        """After a change. Returns the server's chats, with those that the bot has just lost."""
        chats = {home.chat for home in list(self.homes.values()) if home.server == id}
        self.note_change(id)
        self.managed.pop(id, None)
        with suppress(Gone):
            chats |= self.server(id).channels.keys()
        return chats

    def all_servers(self) -> Iterator[Server]:
        after = None
        while page := self.client.api.get_guilds(SERVERS_A_PAGE, after=after, with_counts=False):
            for listed in page:
                with suppress(Gone):
                    yield self.server(listed["id"], max_age=0)
            if len(page) < SERVERS_A_PAGE:
                return
            after = page[-1]["id"]

    def is_managed(self, server: Server) -> bool:
        """By one of the app's owners. Anyone may add a public bot to a server of their own."""
        asked_at, answer = self.managed.get(server.id, (0, None))
        if answer is None or time.monotonic() - asked_at > OWNER_SECONDS:
            app = self.client.api.application_info()
            team = (app.get("team") or {}).get("members", [])
            owners = {m["user"]["id"] for m in team if m["membership_state"] == ACCEPTED}
            answer = server.is_managed_by(owners or {app["owner"]["id"]})
            self.managed[server.id] = time.monotonic(), answer
        return answer

    def describe_channel(self, server: Server, channel: str) -> Chat:
        if channel not in server.channels:
            raise Gone("The bot is not in that channel.")
        is_ours = not server.is_community and self.is_managed(server)
        return server.describe(channel, is_ours=is_ours)

    def describe_thread(self, server: Server, thread: Json) -> Chat:
        parent = self.describe_channel(server, thread["parent_id"])
        title = f"{parent.title} {thread['name']}"
        return Chat(thread["id"], title, "external" if parent.kind == "external" else "private")

    def describe(self, chat: str) -> Chat:
        home = self.home(chat)
        if home.type == DIRECT:
            partner = person(self.client.api.get_channel(chat)["recipients"][0])
            return Chat(chat, partner.name, "direct", partner)
        server = self.server(home.server)
        if home.type == PRIVATE_THREAD:
            return self.describe_thread(server, self.client.api.get_channel(chat))
        return self.describe_channel(server, chat)

    def chats(self) -> Iterator[Chat]:
        """Discord does not list a bot's direct chats."""
        for server in self.all_servers():
            yield from (self.describe_channel(server, channel) for channel in server.channels)
            for thread in self.client.api.get_active_threads(server.id)["threads"]:
                home = self.learn(thread, server.id)
                if home.type == PRIVATE_THREAD and home.channel in server.channels:
                    yield self.describe_thread(server, thread)

    def memberships(self, people: Collection[str], chats: Collection[str]) -> set[tuple[str, str]]:
        by_server: dict[str, list[Home]] = defaultdict(list)
        for chat in chats:
            with suppress(Gone):
                by_server[(home := self.home(chat)).server].append(home)
        by_server.pop("", None)
        inside: set[tuple[str, str]] = set()
        for id, homes in by_server.items():
            with suppress(Gone), ThreadPoolExecutor(4, "discord-threads") as pool:
                server = self.server(id, max_age=0)
                members = server.members(set(people))
                asked = {
                    home.id: pool.submit(self.readers, server, home, members) for home in homes
                }
                inside |= {(who, chat) for chat, found in asked.items() for who in found.result()}
        return inside

    def readers(self, server: Server, home: Home, members: dict[str, Member]) -> set[str]:
        if home.channel not in server.channels:
            return set()
        found = {id for id, member in members.items() if server.reads(home.channel, member)}
        if home.type != PRIVATE_THREAD or not found:
            return found
        try:
            invited = {member["user_id"] for member in self.client.api.get_thread_members(home.id)}
        except Gone:
            return set()
        moderators = {id for id in found if server.rights(home.channel, members[id]).manage_threads}
        return (found & invited) | moderators
