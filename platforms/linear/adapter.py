import time
from collections.abc import Collection, Mapping, Sequence
from threading import Event as Flag
from typing import Any, NoReturn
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
    MarkupRefused,
    Person,
    PlatformError,
    Posted,
    Progress,
    RateLimited,
    RemoteFile,
    Said,
    Settings,
    Sink,
    Target,
    Text,
    Unreachable,
)
from platforms.linear import TRAITS, checks, deliveries, events, teams, wording
from platforms.linear.activities import Activities
from platforms.linear.client import BadInput, Client

SITE = "https://linear.app"
OVERLAP_SECONDS = 120  # For clocks that differ.
VIEWER = "query { viewer { id name displayName organization { id urlKey } } }"


def lacks(what: str) -> NoReturn:
    raise PlatformError(f"Linear's agents have no {what}.")


class Linear(Adapter):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.client = Client(settings)
        self.activities = Activities(settings, self.client)
        self.was_away = False
        self.site = SITE if settings.base_url == TRAITS.base_url else settings.base_url

    def hear(self, note: dict[str, Any]) -> None:
        self.activities.note_begun(note["issue"], note["session"])

    @property
    def bot(self) -> Bot:
        assert self.settings.bot
        return self.settings.bot

    def identify(self) -> Bot:
        app = self.client.ask(VIEWER)["viewer"]
        more = {"handle": app["displayName"], "url_key": app["organization"]["urlKey"]}
        return Bot(app["id"], app["name"], app["organization"]["id"], more)

    def check(self, chats: Sequence[Chat]) -> list[Check]:
        return checks.run(self.client, chats)

    def attach(self) -> None:
        """An admin enters the address in Linear, so this only tries the credentials."""
        self.identify()
        self.was_away = True

    def recover(self, sink: Sink, cursor: str) -> None:
        """Raises while Linear is out of reach. The cursor is when it last was not.

        What was `missed` is only heard. Stored as its webhook would be, it also gets an ending.
        """
        now, calls = time.time(), []
        self.identify()
        try:
            if self.was_away and cursor:
                calls = events.calls_since(self.client, self.bot, float(cursor) - OVERLAP_SECONDS)
        except (RateLimited, Unreachable):
            raise
        except PlatformError:
            pass  # Linear's own next try is still to come.
        sink.store([deliveries.call(session["id"], prompt) for session, prompt in calls], str(now))
        self.was_away = False

    def receive(self, headers: Mapping[str, str], body: bytes) -> tuple[list[Delivery], str]:
        event = deliveries.verified(self.settings.credentials["webhook_secret"], headers, body)
        return deliveries.wanted(self.bot, event), ""

    def read(self, payload: dict[str, Any]) -> list[Event]:
        return events.read(self.client, self.bot, self.activities, payload)

    def history(self, chat: str, thread: str, limit: int) -> list[Said]:
        return events.history(self.client, self.bot, thread, limit)

    def missed(self, chat: str, threads: Collection[str], since: float) -> list[Said]:
        return events.missed(self.client, self.bot, chat, since)

    def describe(self, chat: str) -> Chat:
        return teams.describe(self.client, chat)

    def chats(self) -> list[Chat]:
        return teams.every_team(self.client)

    def memberships(self, people: Collection[str], chats: Collection[str]) -> set[tuple[str, str]]:
        return teams.memberships(self.client, people, chats)

    def measure(self, markdown: str) -> int:
        return len(markdown)  # The size of a piece is our own choice, so escapes may exceed it.

    def post(self, target: Target, content: Text | Card, mark: str) -> Posted:
        tone = content.tone if isinstance(content, Text) else "answer"
        try:
            return self.activities.post(target, wording.written(content), tone, mark)
        except BadInput as error:
            raise MarkupRefused(str(error)) from None

    def find(self, target: Target, mark: str, since: float) -> Posted | None:
        return self.activities.find(target, mark)

    def show_progress(self, target: Target, progress: Progress) -> None:
        self.activities.show(target, progress)

    def show_working(self, target: Target, *, working: bool) -> None:
        """Linear tells that from a session's last activity."""

    def link(self, target: Target) -> str:
        issue, _, session = (target.thread or "").partition("/")
        anchor = f"#agent-session-{session[:8]}" if session else ""
        return f"{self.site}/{self.bot.more['url_key']}/issue/{issue}{anchor}" if issue else ""

    def sign_in_url(self, callback: str, state: str) -> str:
        asked = {"client_id": self.settings.credentials["client_id"], "redirect_uri": callback}
        # With the consent screen, someone who is in several workspaces can choose the right one.
        asked |= {"response_type": "code", "scope": "read", "prompt": "consent", "state": state}
        return f"{self.site}/oauth/authorize?{urlencode(asked)}"

    def signed_in(self, callback: str, code: str) -> Person:
        granted = self.client.grant(
            grant_type="authorization_code", code=code, redirect_uri=callback
        )
        user = self.client.as_holder(granted["access_token"], VIEWER)["viewer"]
        if user["organization"]["id"] != self.bot.workspace:
            raise PlatformError(f"Sign in to the workspace {self.bot.more['url_key']} instead.")
        if user["id"] == self.bot.id:
            raise PlatformError("That is the app's own account.")
        return Person(user["id"], user["name"])

    def listen(self, sink: Sink, cursor: str, stop: Flag) -> None:
        lacks("way to get events but a webhook")

    def direct_chat(self, person: str) -> str:
        lacks("direct messages")

    def edit(self, chat: str, message: str, content: Text | Card) -> None:
        lacks("way to change what they have said")

    def delete(self, chat: str, message: str) -> None:
        lacks("way to delete what they have said")

    def upload(self, target: Target, name: str, data: bytes) -> None:
        lacks("files")

    def download(self, file: RemoteFile, max_bytes: int) -> bytes:
        lacks("files")

    def answer_click(self, click: Clicked, text: str) -> None:
        lacks("buttons")
