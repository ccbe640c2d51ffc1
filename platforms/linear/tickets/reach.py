"""Which issues a session may read and change. The app itself can reach far more."""

from django.db.models import QuerySet

from core.errors import Forbidden
from platforms.linear import TRAITS
from platforms.linear.teams import is_synced
from platforms.models import Chat
from sessions.models import Conversation, Place, Session
from sessions.tools.talk import is_wider

# The same for one that does not exist, so that nobody learns what a private team holds.
OUT_OF_REACH = (
    "There is no such issue, or it is out of this conversation's reach. You reach your own team's "
    "issues and, away from outsiders, those of the public teams that you are enabled in."
)


def seated(session: Session) -> list[Chat]:
    """Where the agent is enabled."""
    seats = session.agent.seats.filter(place__platform=TRAITS.name).select_related("place", "agent")
    chats: QuerySet[Chat] = Chat.objects.filter(
        place__in=[seat.place_id for seat in seats if seat.is_allowed], is_gone=False
    )
    return list(chats.select_related("place", "connection").order_by("connection__name", "pk"))


def may_read(source: Conversation, place: Place) -> bool:
    """Whether all who read the conversation could read that place's issues themselves."""
    if place == source.place:
        return not source.open_to_org or place.open_to_org
    return place.kind == Place.Kind.PUBLIC and source.place.kind != Place.Kind.EXTERNAL


def readable(session: Session) -> list[Chat]:
    chats = (chat for chat in seated(session) if not is_synced(chat.remote_id))
    return [chat for chat in chats if may_read(session.conversation, chat.place)]


def is_offered(session: Session) -> bool:
    return bool(readable(session))


def own_issue(session: Session) -> str:
    root = session.conversation.root
    return (root.thread_key or "").partition("/")[0] if root.place.platform == TRAITS.name else ""


def workspace(session: Session) -> Chat:
    """A chat of the connection to ask: the session's own, or else the first that it reaches."""
    chats = readable(session)
    if not chats:
        raise Forbidden("You are enabled in no Linear team that this conversation may read.")
    return next((chat for chat in chats if chat.place == session.conversation.place), chats[0])


def team_named(session: Session, name: str) -> Chat:
    """By its name in Linear or in the console. With none, the conversation's or the only one."""
    connection, name = workspace(session).connection, name.strip().removeprefix("#").lower()
    teams = [c for c in readable(session) if c.connection == connection and "/" not in c.remote_id]
    if name:
        found = [chat for chat in teams if name in (chat.place.name.lower(), chat.title.lower())]
    else:
        found = [chat for chat in teams if chat.place == session.conversation.place] or teams
    if len(found) != 1:
        known = ", ".join(chat.place.name for chat in teams) or "none"
        raise Forbidden(f"Name a team that this conversation reaches. There are: {known}.", "team")
    return found[0]


def needs_approval(session: Session, place: Place) -> bool:
    """A change is seen by all who can read the issue, and must not go round a hold."""
    source = session.conversation
    return is_wider(place, source) or place.holds_replies or source.is_closed


def briefing(session: Session) -> str:
    if not own_issue(session):
        return ""
    if not is_offered(session):
        return (
            "This thread is on a Linear issue, of which you can read nothing more from here. For "
            "work on the issue itself, people can mention you in a new comment on it."
        )
    return (
        "This conversation is on a Linear issue. read_ticket shows it as it is now; update_ticket, "
        "link_ticket and close_ticket change it. Close it only once its work is done."
    )
