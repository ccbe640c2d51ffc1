"""Drafts, as cards that CardKit types out while their text grows."""

import time
from contextlib import suppress
from dataclasses import dataclass

from platforms.contract import Gone, Text
from platforms.lark import cards, history
from platforms.lark.client import Client, Json
from platforms.lark.errors import NO_SCOPE, Refused

CLOCK_SLACK_MS = 3_600_000
MAX_OPEN = 1000


@dataclass
class Stream:
    card_id: str
    born_ms: int
    shown: Json | None = None  # Its card, if we know it.
    sequence: int = 0

    def next(self) -> int:
        """Each update needs a higher number than the last, even after a restart, and below 2**31.
        So it is the message's age in milliseconds: a card can be updated for 14 days."""
        age = time.time_ns() // 10**6 - self.born_ms + CLOCK_SLACK_MS
        self.sequence = min(max(self.sequence + 1, age), 2**31 - 1)
        return self.sequence


def settings(*, is_streaming: bool) -> Json:
    return {"streaming_mode": is_streaming} | (
        {"streaming_config": cards.PACE} if is_streaming else {}
    )


def as_data(card: Json, *, is_streaming: bool) -> Json:
    config = card["config"] | settings(is_streaming=is_streaming)
    return {"type": "card_json", "data": cards.dump(card | {"config": config})}


class Streams:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.open: dict[str, Stream | None] = {}  # By message. None for one that is only edited.

    def keep(self, message: str, stream: Stream) -> Stream:
        if len(self.open) >= MAX_OPEN:  # Another process may have ended them.
            self.open = dict(list(self.open.items())[-MAX_OPEN // 2 :])
        self.open[message] = stream
        return stream

    def create(self, card: Json) -> str:
        """The id of a card to send. Empty if the app may not stream: its drafts are then edited."""
        try:
            made = self.client.call("cardkit.create_card", as_data(card, is_streaming=True))
        except Refused:
            return ""
        return str(made["card_id"])

    def find(self, message: str) -> Stream | None:
        if message not in self.open:
            try:
                found = self.client.call("cardkit.id_convert_card", {"message_id": message})
            except Gone:
                raise
            except Refused:
                return None
            born = int(history.get(self.client, message)[0]["create_time"])
            return self.keep(message, Stream(found["card_id"], born))
        return self.open.get(message)

    def update(self, message: str, text: Text) -> bool:
        """False if the message is no streamed card. Text with no buttons ends the stream."""
        if stream := self.find(message):
            try:
                self.show(stream, text)
            except Refused as error:  # Any card has an id, also where the app may not stream.
                if error.code != NO_SCOPE:
                    raise
                stream = self.open[message] = None
        if not text.buttons:
            self.open.pop(message, None)
        return stream is not None

    def show(self, stream: Stream, text: Text) -> None:
        card = cards.of(text, first(stream.shown)["element_id"] if stream.shown else "text")
        if not self.extend(stream, card):
            self.replace(stream, card, is_streaming=bool(text.buttons))
        stream.shown = card

    def extend(self, stream: Stream, card: Json) -> bool:
        """If nothing but its text has changed."""
        if stream.shown and rest(stream.shown) == rest(card) and "content" in first(card):
            # Refused once the stream has closed by itself, which it does after ten minutes.
            with suppress(Refused):
                self.client.call(
                    "cardkit.content_card_element",
                    {"content": first(card)["content"], "sequence": stream.next()},
                    card_id=stream.card_id,
                    element_id=first(card)["element_id"],
                )
                return True
        return False

    def replace(self, stream: Stream, card: Json, *, is_streaming: bool) -> None:
        config = cards.dump({"config": settings(is_streaming=is_streaming)})
        for name, body in (
            ("cardkit.settings_card", {"settings": config}),
            ("cardkit.update_card", {"card": as_data(card, is_streaming=is_streaming)}),
        ):
            self.client.call(name, body | {"sequence": stream.next()}, card_id=stream.card_id)


def first(card: Json) -> Json:
    element: Json = card["body"]["elements"][0]
    return element


def rest(card: Json) -> list[object]:
    return [first(card)["tag"], *card["body"]["elements"][1:]]
