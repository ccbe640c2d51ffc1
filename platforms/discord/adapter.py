"""The contract, fulfilled with Discord's REST API and Gateway."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from threading import Event as Flag
from typing import Any

from discord import MessageFlags

from platforms.contract import (
    Adapter,
    Bot,
    Card,
    Chat,
    Check,
    Clicked,
    Delivery,
    Event,
    Forged,
    PlatformError,
    Posted,
    RemoteFile,
    Said,
    Settings,
    Sink,
    Target,
    Text,
)
from platforms.discord import checks, content, events, gateway, history, ids, markup
from platforms.discord.client import Client
from platforms.discord.directory import Directory
from platforms.discord.posting import Poster
from platforms.discord.servers import FORUMS

WORKING_EMOJI = "👀"
MAX_ANSWER_SIZE = 900  # Of the answer to a click, which escapes may double.


class Discord(Adapter):
    """It remembers channels, threads and webhooks, so keep one for each connection."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.client = Client(settings.base_url, settings.credentials.get("token", ""))
        # For each chat whose catching up was cut short: since when, and what was read so far.
        self.progress: dict[str, tuple[float, dict[str, list[Said]]]] = {}

    @cached_property
    def directory(self) -> Directory:
        return Directory(self.client, self.settings.bot or self.identify(), self.settings.share)

    @cached_property
    def poster(self) -> Poster:
        return Poster(self.directory)

    def hear(self, note: dict[str, Any]) -> None:
        self.directory.hear_of_change(note["server"])

    def identify(self) -> Bot:
        me, app = self.client.call("GET", "/users/@me"), self.client.api.application_info()["id"]
        more = {
            "application": app,
            "invite_url": checks.invite_url(self.client.origin, app),
            "moderator_url": checks.invite_url(self.client.origin, app, *checks.TO_MODERATE),
        }
        return Bot(me["id"], me["username"], more=more)

    def check(self, chats: Sequence[Chat]) -> list[Check]:
        self.poster.refused_at.clear()  # Someone may just have granted Manage Webhooks.
        return checks.run(self.directory, chats)

    def listen(self, sink: Sink, cursor: str, stop: Flag) -> None:
        gateway.listen(self.directory, sink, cursor, stop)

    def attach(self) -> None:
        """Discord sends messages only through its Gateway."""

    def receive(self, headers: Mapping[str, str], body: bytes) -> tuple[list[Delivery], str]:
        raise Forged("Discord's events come only through its Gateway.")

    def read(self, payload: dict[str, Any]) -> list[Event]:
        return events.read(self.directory, payload["event"], payload["data"])

    def describe(self, chat: str) -> Chat:
        return self.directory.describe(chat)

    def chats(self) -> list[Chat]:
        return list(self.directory.chats())

    def memberships(self, people: Collection[str], chats: Collection[str]) -> set[tuple[str, str]]:
        return self.directory.memberships(people, chats)

    def direct_chat(self, person: str) -> str:
        return self.directory.learn(self.client.api.start_private_message(person)).id

    def measure(self, markdown: str) -> int:
        return content.measure(markdown)

    def post(self, target: Target, content: Text | Card, mark: str) -> Posted:
        return self.poster.post(target, content, mark)

    def edit(self, chat: str, message: str, content: Text | Card) -> None:
        self.poster.edit(*ids.split(chat, message), content)

    def delete(self, chat: str, message: str) -> None:
        self.poster.delete(*ids.split(chat, message))

    def upload(self, target: Target, name: str, data: bytes) -> None:
        self.poster.upload(target, name, data)

    def download(self, file: RemoteFile, max_bytes: int) -> bytes:
        if file.size > max_bytes:
            raise PlatformError(f"{file.name} is larger than {max_bytes:,} bytes.")
        return self.client.download(file.handle, max_bytes)

    def show_working(self, target: Target, *, working: bool) -> None:
        """By a reaction: Discord's typing indicator cannot be ended, and needs the thread first."""
        api = self.client.api
        if target.reply_to:
            react = api.add_reaction if working else api.remove_own_reaction
            react(*ids.split(target.chat, target.reply_to), WORKING_EMOJI)

    def answer_click(self, click: Clicked, text: str) -> None:
        if text:
            body = content.body(Text(markup.clip(text, MAX_ANSWER_SIZE), plain=True))
            body["flags"] |= MessageFlags(ephemeral=True).value
            app = self.directory.bot.more["application"]
            self.client.hooks.execute_webhook(
                app, click.token, session=None, payload=body, wait=True
            )

    def find(self, target: Target, mark: str, since: float) -> Posted | None:
        found = history.find(self.directory, target, mark, since)
        return self.poster.posted(target, found) if found else None

    def history(self, chat: str, thread: str, limit: int) -> list[Said]:
        return history.thread(self.directory, chat, thread, limit)

    def missed(self, chat: str, threads: Collection[str], since: float) -> list[Said]:
        """Discord tells which threads have moved, so it needs no list of them."""
        self.directory.home(chat)  # For `link`, which may make no call.
        # Reconnecting is routine here, and reading back takes three calls for each channel.
        if since >= self.directory.replayed_since:
            return []
        # Starting afresh after each rate limit, a chat with many busy threads would never finish.
        began, read = self.progress.get(chat, (since, {}))
        self.progress[chat] = progress = since, read if began == since else {}
        found = history.missed(self.directory, chat, *progress)
        self.progress.pop(chat, None)
        return found

    def link(self, target: Target) -> str:
        homes = self.directory.homes if self.settings.bot else {}
        if not (home := homes.get(target.chat)):
            return ""
        is_begun = target.thread in homes or (target.thread and home.type in FORUMS)
        path = target.thread if is_begun else f"{target.chat}/{target.thread or ''}"
        return f"{self.client.origin}/channels/{home.server or '@me'}/{path}".rstrip("/")

    def start_url(self, code: str) -> str:
        """The bot's profile. A link cannot fill in a message, so the person types the code."""
        return f"{self.client.origin}/users/{self.settings.bot.id}" if self.settings.bot else ""

    def mute(self, chat: str, person: str, seconds: int) -> None:
        self.time_out(chat, person, (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat())

    def unmute(self, chat: str, person: str) -> None:
        self.time_out(chat, person, None)

    def time_out(self, chat: str, person: str, until: str | None) -> None:
        """It holds in the whole server."""
        server = self.directory.home(chat).server
        self.client.api.edit_member(server, person, communication_disabled_until=until)
