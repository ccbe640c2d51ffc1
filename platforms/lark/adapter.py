"""The contract, fulfilled with the API of Feishu and Lark."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from threading import Event as Flag
from typing import Any
from urllib.parse import urlencode

from platforms import contract
from platforms.contract import Bot, Card, Chat, Clicked, Posted, Said, Target, Text
from platforms.lark import (
    FEISHU,
    LARK,
    cards,
    checks,
    deliveries,
    events,
    history,
    long_connection,
    posting,
    sdk,
)
from platforms.lark.chats import Chats
from platforms.lark.client import Client, Json
from platforms.lark.errors import NO_BOT, Refused
from platforms.lark.streams import Stream, Streams

WORKING_EMOJI = "Typing"
CLOCK_SLACK_SECONDS = 300
APP_LINKS = {FEISHU: "https://applink.feishu.cn", LARK: "https://applink.larksuite.com"}


class Lark(contract.Adapter):
    """It remembers its token, names and open drafts, so keep one for each connection."""

    def __init__(self, settings: contract.Settings) -> None:
        super().__init__(settings)
        self.client = Client(settings)
        self.known, self.streams = Chats(self.client), Streams(self.client)

    @cached_property
    def reader(self) -> events.Reader:
        return events.Reader(self.known, self.settings.bot or self.identify())

    def identify(self) -> Bot:
        about = checks.about_bot(self.client)
        if not about.get("open_id"):
            raise contract.PlatformError(f"The credentials are right, but {NO_BOT}.")
        return Bot(about["open_id"], about.get("app_name") or "bot")

    def check(self, chats: Sequence[Chat]) -> list[contract.Check]:
        return checks.run(self.settings, self.known, chats)

    def listen(self, sink: contract.Sink, cursor: str, stop: Flag) -> None:
        long_connection.listen(self.client, sink, stop)

    def attach(self) -> None:
        """An admin gives the address in the developer console."""

    def receive(
        self, headers: Mapping[str, str], body: bytes
    ) -> tuple[list[contract.Delivery], str]:
        key = self.settings.credentials.get("encrypt_key", "")
        return deliveries.from_request(key, headers, body)

    def read(self, payload: dict[str, Any]) -> list[contract.Event]:
        return self.reader.read(payload)

    def describe(self, chat: str) -> Chat:
        return self.known.describe(chat)

    def chats(self) -> list[Chat]:
        """Direct chats are not listed to a bot."""
        return self.known.groups()

    def memberships(self, people: Collection[str], chats: Collection[str]) -> set[tuple[str, str]]:
        return self.known.memberships(people, chats)

    def direct_chat(self, person: str) -> str:
        return self.known.directs.get(person, person)

    def measure(self, markdown: str) -> int:
        return cards.measure(markdown)

    def name_for(self, *marks: str) -> str:
        """Fits an element's id and a `uuid`, and is not that of another server's post."""
        return (
            "m" + hashlib.sha256(repr((self.settings.hook_secret, marks)).encode()).hexdigest()[:19]
        )

    def post(self, target: Target, content: Text | Card, mark: str) -> Posted:
        is_direct, card = self.known.is_direct(target.chat), cards.of(content, self.name_for(mark))
        card_id = self.streams.create(card) if isinstance(content, Text) and content.buttons else ""
        shown = {"type": "card", "data": {"card_id": card_id}} if card_id else card
        sent = posting.send(
            self.client, target, "interactive", shown, self.name_for(mark, target.chat)
        )
        if card_id:
            self.streams.keep(sent["message_id"], Stream(card_id, int(sent["create_time"]), card))
        return self.posted(target, sent, is_direct=is_direct)

    def posted(self, target: Target, message: Json, *, is_direct: bool) -> Posted:
        if moved_to := message["chat_id"] if target.chat.startswith("ou_") else "":
            self.known.note_direct(moved_to, target.chat)
        return Posted(
            message["message_id"], events.thread_of(message, is_direct=is_direct), moved_to
        )

    def find(self, target: Target, mark: str, since: float) -> Posted | None:
        """Where it cannot look, the `uuid` still keeps a second post from showing."""
        chat, name = self.direct_chat(target.chat), self.name_for(mark)
        root = "" if target.thread == chat else target.thread or target.reply_to
        with suppress(Refused):
            near = history.around(self.client, chat, root, since - CLOCK_SLACK_SECONDS)
            for message in () if chat.startswith("ou_") else near:
                if self.reader.is_ours(message) and name in message["body"]["content"]:
                    return self.posted(target, message, is_direct=self.known.is_direct(chat))
        return None

    def edit(self, chat: str, message: str, content: Text | Card) -> None:
        try:
            if isinstance(content, Card) or not self.streams.update(message, content):
                body = {"content": cards.dump(cards.of(content, "text"))}
                self.client.call("im.patch_message", body, message_id=message)
        except Refused as error:
            if isinstance(content, Card):
                raise
            # An answer that cannot take its draft's place is then posted, and not lost.
            raise contract.Gone(str(error)) from None

    def delete(self, chat: str, message: str) -> None:
        self.streams.open.pop(message, None)
        self.client.call("im.delete_message", message_id=message)

    def upload(self, target: Target, name: str, data: bytes) -> None:
        posting.send(self.client, target, *posting.upload(self.client, name, data), None)

    def download(self, file: contract.RemoteFile, max_bytes: int) -> bytes:
        where = dict(
            zip(("message_id", "type", "file_key"), file.handle.split(" ", 2), strict=True)
        )
        request = sdk.request("im.get_message_resource", None, **where)
        return self.client.authorised("the download", request, max_bytes)

    def show_working(self, target: Target, *, working: bool) -> None:
        if not target.reply_to:
            return
        on: Json = {"message_id": target.reply_to}
        if working:
            emoji = {"reaction_type": {"emoji_type": WORKING_EMOJI}}
            self.client.call("im.create_message_reaction", emoji, **on)
            return
        for sign in self.client.pages(
            "im.list_message_reaction", reaction_type=WORKING_EMOJI, **on
        ):
            if sign["operator"]["operator_id"] in self.reader.own_ids:
                self.client.call(
                    "im.delete_message_reaction", reaction_id=sign["reaction_id"], **on
                )
                return

    def whisper(self, target: Target, person: str, text: Text) -> bool:
        body = {"chat_id": target.chat, "open_id": person, "msg_type": "interactive"}
        request = sdk.unlisted(
            "POST", "/open-apis/ephemeral/v1/send", body | {"card": cards.of(text, "text")}
        )
        try:
            self.client.send("a private note", request)
        except (Refused, contract.MarkupRefused):  # As it is in every topic group.
            return False
        return True

    def answer_click(self, click: Clicked, text: str) -> None:
        """Not as a toast, which would have to go out before the click is acted on."""
        person, note = click.sender.id, Text(text, plain=True)
        if text and (
            self.known.is_direct(click.chat) or not self.whisper(Target(click.chat), person, note)
        ):
            posting.send(
                self.client, Target(person), "post", cards.note(text), self.name_for(click.token)
            )

    def history(self, chat: str, thread: str, limit: int) -> list[Said]:
        if thread == chat:  # What came before in a direct chat may have been another member's.
            return []
        return self.as_said(chat, history.thread(self.client, chat, thread, limit))

    def missed(self, chat: str, threads: Collection[str], since: float) -> list[Said]:
        found = history.missed(self.client, chat, threads, since)
        return self.as_said(chat, [each for each in found if not self.reader.is_ours(each)])

    def as_said(self, chat: str, messages: list[Json]) -> list[Said]:
        return [self.reader.said(each, is_direct=self.known.is_direct(chat)) for each in messages]

    def link(self, target: Target) -> str:
        return self.app_link("chat/open", openChatId=target.chat)

    def start_url(self, code: str) -> str:
        """A link cannot fill in a message, so the person pastes the code."""
        return self.app_link("bot/open", appId=self.client.app_id)

    def app_link(self, path: str, **query: str) -> str:
        origin = APP_LINKS.get(self.client.origin)
        return f"{origin}/client/{path}?{urlencode(query)}" if origin else ""
