"""Reading back what people said in a chat to no agent, of which we keep nothing."""

from datetime import datetime

from core.errors import Unavailable
from platforms import adapters, backfill, chats
from platforms.contract import PlatformError
from platforms.models import Chat
from sessions.models import Place
from sessions.seams import Remark


def since(place: Place, moment: datetime) -> list[Remark]:
    """Oldest first. Nothing, if the chat turns out to have other readers by now."""
    known = Chat.objects.filter(place=place).select_related("connection").first()
    if known is None or known.connection.paused:
        raise Unavailable(f"{place} is not connected at present.")
    adapter = adapters.of(known.connection)
    try:
        chat = chats.current(known.connection, known.remote_id)
        if chat is None or (chat.place.kind, chat.place.era) != (place.kind, place.era):
            return []
        found = adapter.missed(chat.remote_id, [], moment.timestamp())
    except PlatformError as error:
        raise Unavailable(f"The history of {place} cannot be read now: {error}") from None
    stored = backfill.known(chat, chat.remote_id).filter(sent_at__gte=moment)
    heard = set(stored.values_list("remote_id", flat=True))
    return [
        Remark(said.thread or said.id, said.sender.name, said.text, said.moment)
        for said in found
        if not (said.sender.is_bot or said.id in heard)
    ]
