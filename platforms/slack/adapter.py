"""The contract, fulfilled with Slack's Web API."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from threading import Event as Flag
from typing import Any
from urllib.parse import urlencode

from platforms.contract import (
    Adapter,
    Bot,
    Card,
    Chat,
    Check,
    Clicked,
    Delivery,
    Event,
    Gone,
    PlatformError,
    Posted,
    RemoteFile,
    Said,
    Settings,
    Sink,
    Target,
    Text,
)
from platforms.slack import blocks, channels, checks, deliveries, events, history, socket_mode
from platforms.slack.client import Client, send
from platforms.slack.errors import Refused
from platforms.slack.people import People

WORKING_EMOJI = "eyes"


class Slack(Adapter):
    """It remembers people's names and who is a guest, so keep one for each connection."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.client = Client(settings.base_url, settings.credentials.get("bot_token", ""))
        self.app = Client(settings.base_url, settings.credentials.get("app_token", ""))
        self.people = People(self.client, settings.share)
        # For each chat whose catching up was cut short: since when, and the threads read so far.
        self.progress: dict[str, tuple[float, history.Threads]] = {}

    def hear(self, note: dict[str, Any]) -> None:
        self.people.hear(note["person"], note["is_outsider"])

    @cached_property
    def bot(self) -> Bot:
        return self.settings.bot or self.identify()

    def identify(self) -> Bot:
        me = self.client.auth_test()
        if not (me["user_id"] and (me["bot_id"] or str(self.client.token).startswith("xoxb-"))):
            raise PlatformError("That is not a bot token. Use the one that starts with xoxb-.")
        more = {name: me[name] or "" for name in ("bot_id", "team_id", "url", "app_id")}
        if me["bot_id"] and not me["app_id"]:
            # A missing scope is for `check` to report.
            with suppress(Refused, Gone):
                more["app_id"] = self.client.bots_info(bot=me["bot_id"])["bot"].get("app_id", "")
        return Bot(me["user_id"], me["user"], me["team"] or "", more)

    def check(self, chats: Sequence[Chat]) -> list[Check]:
        return checks.run(self.settings, self.client, self.app, chats)

    def listen(self, sink: Sink, cursor: str, stop: Flag) -> None:
        socket_mode.listen(self.app, self.settings.bot, sink, stop)

    def attach(self) -> None:
        """The address is in the app's manifest, which a bot token cannot change."""

    def receive(self, headers: Mapping[str, str], body: bytes) -> tuple[list[Delivery], str]:
        secret = self.settings.credentials.get("signing_secret", "")
        return deliveries.from_request(secret, self.settings.bot, headers, body)

    def read(self, payload: dict[str, Any]) -> list[Event]:
        return events.read(payload, self.bot, self.people)

    def describe(self, chat: str) -> Chat:
        return channels.describe(self.client, self.people, chat)

    def chats(self) -> list[Chat]:
        return channels.describe_all(self.client, self.people)

    def memberships(self, people: Collection[str], chats: Collection[str]) -> set[tuple[str, str]]:
        return channels.memberships(self.client, people, chats)

    def direct_chat(self, person: str) -> str:
        return str(self.client.conversations_open(users=person)["channel"]["id"])

    def measure(self, markdown: str) -> int:
        return blocks.measure(markdown)

    def post(self, target: Target, content: Text | Card, mark: str) -> Posted:
        answer = self.client.chat_postMessage(
            channel=target.chat,
            thread_ts=target.thread,
            metadata={"event_type": "agentconsole_post", "event_payload": {"mark": mark}},
            unfurl_links=False,
            unfurl_media=False,
            **blocks.arguments(content),
            **blocks.persona(content),
        )
        return Posted(answer["ts"], (answer["message"] or {}).get("thread_ts") or answer["ts"])

    def edit(self, chat: str, message: str, content: Text | Card) -> None:
        self.client.chat_update(channel=chat, ts=message, **blocks.arguments(content))

    def delete(self, chat: str, message: str) -> None:
        self.client.chat_delete(channel=chat, ts=message)

    def whisper(self, target: Target, person: str, text: Text) -> bool:
        content = blocks.arguments(text) | blocks.persona(text)
        try:
            self.client.chat_postEphemeral(
                channel=target.chat, user=person, thread_ts=target.thread, **content
            )
        except Gone:
            return False
        return True

    def answer_click(self, click: Clicked, text: str) -> None:
        if not text:
            return  # Acknowledging the delivery has already ended the button's spinner.
        answer = blocks.arguments(Text(text, plain=True))
        answer |= {"response_type": "ephemeral", "replace_original": False}
        if click.thread and click.thread != click.message:
            answer["thread_ts"] = click.thread
        send("the answer to a click", click.token, "application/json", json.dumps(answer).encode())

    def upload(self, target: Target, name: str, data: bytes) -> None:
        if not data:
            raise PlatformError(f"{name} is empty, and Slack takes no empty file.")
        self.client.files_upload_v2(
            channel=target.chat, thread_ts=target.thread, filename=name, file=data
        )

    def download(self, file: RemoteFile, max_bytes: int) -> bytes:
        if "://" not in file.handle:
            file = events.remote_file(self.client.files_info(file=file.handle)["file"])
        if file.size > max_bytes:
            raise PlatformError(f"{file.name} is larger than {max_bytes:,} bytes.")
        return self.client.download(file.handle, max_bytes)

    def show_working(self, target: Target, *, working: bool) -> None:
        # Refused unless the app is declared an agent, in a workspace that allows those.
        with suppress(Refused):
            if target.thread:
                status = "processing" if working else "active"
                self.client.agents_sessions_setStatus(
                    channel_id=target.chat, thread_ts=target.thread, status=status
                )
                return
        react = self.client.reactions_add if working else self.client.reactions_remove
        try:
            if message := target.reply_to or target.thread:
                react(channel=target.chat, timestamp=message, name=WORKING_EMOJI)
        except Refused as error:
            if error.code not in ("already_reacted", "no_reaction"):
                raise

    def find(self, target: Target, mark: str, since: float) -> Posted | None:
        return history.find(self.client, self.bot, target.chat, target.thread, mark, since)

    def history(self, chat: str, thread: str, limit: int) -> list[Said]:
        messages = history.thread(self.client, chat, thread, limit)
        return [events.said(chat, message, self.bot, self.people) for message in messages]

    def missed(self, chat: str, threads: Collection[str], since: float) -> list[Said]:
        # Starting afresh after each rate limit, a chat with many busy threads would never finish.
        began, read = self.progress.get(chat, (since, {}))
        self.progress[chat] = progress = since, read if began == since else {}
        found = [
            events.said(chat, message, self.bot, self.people)
            for message in history.missed(self.client, chat, threads, *progress)
            if not deliveries.is_ours(message, self.bot)
        ]
        self.progress.pop(chat, None)
        return found

    def link(self, target: Target) -> str:
        workspace = self.settings.bot.more.get("url", "") if self.settings.bot else ""
        message = f"/p{target.thread.replace('.', '')}" if target.thread else ""
        return f"{workspace.rstrip('/')}/archives/{target.chat}{message}" if workspace else ""

    def start_url(self, code: str) -> str:
        """A link cannot fill in a message, so the person types the code."""
        more = self.settings.bot.more if self.settings.bot else {}
        query = urlencode({"app": more.get("app_id"), "team": more.get("team_id")})
        return f"{self.client.origin}/app_redirect?{query}" if more.get("app_id") else ""
