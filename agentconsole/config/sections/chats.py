"""The chats, and GitHub's repositories, that have settings or that the rest of the file names."""

from datetime import timedelta
from typing import Literal

from django.db.models import QuerySet

from agentconsole.config.section import PLACES, Applying, Section, Values, fields_of, referring
from agentconsole.config.sections.people import Emails
from core.api import Body
from core.errors import Conflict, Invalid, check_fields
from orgs import audit
from orgs.models import Member
from platforms import adapters, chats, connections, contract
from platforms.console import arranging
from platforms.console.place_api import PlaceChange
from platforms.models import Chat
from platforms.rooms import rooms
from sessions.models import Place


class Remote(Body):
    """What the platform says of a chat. It only serves to make one that is not known yet."""

    name: str
    connection: str
    remote_id: str
    title: str
    kind: Literal["public", "private", "external"]
    is_world_readable: bool = False


class ChatEntry(PlaceChange, Remote):
    staff: Emails = []


def rows(member: Member) -> QuerySet[Chat]:
    return arranging.visible_chats(member).filter(partner=None, is_gone=False)


def show(member: Member, chat: Chat) -> Values:
    return fields_of(
        chat,
        ChatEntry,
        name=chat.place.name,
        connection=chat.connection.name,
        kind=chat.remote_kind,
        staff=rooms.staff_emails(chat.place),
        editors_are_staff=chat.place.editors_are_staff,
    )


def save(applying: Applying, chat: Chat | None, values: Values) -> Chat:
    settings = {key: values.pop(key) for key in values.keys() & PlaceChange.model_fields.keys()}
    chat = chat or add(applying, Remote(**values))
    if settings:
        arranging.update_chat(applying.member, chat.place_id, settings)
    chat.refresh_from_db()
    return chat


def add(applying: Applying, remote: Remote) -> Chat:
    member = applying.member
    with referring("connection", remote.connection):
        connection = connections.access_connection(member, remote.connection)
    if known := chats.find(connection, remote.remote_id):
        state = "the bot has left it" if known.is_gone else f"it is {known.place} now"
        raise Conflict(f"This chat is known, but {state}.", "remote_id")
    if "/" not in remote.name or Place.objects.filter(org=member.org, name=remote.name).exists():
        raise Invalid(f"Give a name of its own, such as {connection.name}/general.", "name")
    described = contract.Chat(
        remote.remote_id, remote.title, remote.kind, None, remote.is_world_readable
    )

    def describe() -> contract.Chat:
        with adapters.refusals("remote_id"):
            return adapters.of(connection).describe(remote.remote_id)

    if connection.checked_at:
        described = applying.ask(("chat", remote.name), describe, described)
    chat = chats.record(connection, described)
    check_fields(chat)
    Place.objects.filter(pk=chat.place_id).update(name=remote.name[:140])
    # The file's word on who reads it is stale, so the platform is asked before anything is said.
    Chat.objects.filter(pk=chat.pk).update(described_at=chat.described_at - timedelta(days=1))
    audit.record(member, "place.added", f"#{remote.name}", connection=connection.name)
    return chat


def is_needed(chat: Values, named: set[str]) -> bool:
    """A repository that has the app's access needs the chat that stands for it."""
    endings = (f"/{chat['title']}", f"/{chat['title']}.git")
    is_repository = any(text.startswith("http") and text.endswith(endings) for text in named)
    return is_repository or chat["name"] in named or bool(chat.keys() & PlaceChange.model_fields)


SECTIONS = [
    Section(
        key="chats",
        noun="chat",
        order=PLACES + 20,
        entry=ChatEntry,
        rows=rows,
        show=show,
        save=save,
        is_needed=is_needed,
    )
]
