"""Reading a chat's place and its conversations."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from agents.models import Agent
from core.errors import get_or_refuse
from core.pages import filtered, page
from orgs.access import member_view
from orgs.models import Member
from platforms import adapters, delivery
from platforms.console import arranging
from platforms.contract import Target
from platforms.models import Chat
from platforms.rooms import talk
from platforms.rooms.views import latest_threads, thread_for
from sessions import places
from sessions.models import Conversation, Place, Session

PAGE = 50
LISTED = 200
ORDER = ("is_gone", "is_dm", "place__name")


def list_pane(request: HttpRequest, member: Member) -> dict[str, Any]:
    matching = filtered(request, arranging.visible_chats(member), "place__name", "title")
    groups_first = matching.alias(is_dm=Q(remote_kind=Place.Kind.DIRECT)).order_by(*ORDER)
    return {"chats": list(groups_first[:LISTED]), "listed": LISTED}


def frame(request: HttpRequest, member: Member, chat: Chat) -> dict[str, Any]:
    link = adapters.link(chat.connection, Target(chat.remote_id))
    return {"chat": chat, "place": chat.place, "link": link} | list_pane(request, member)


def overview(request: HttpRequest, member: Member, chat: Chat, **context: Any) -> HttpResponse:
    managed = Agent.objects.none() if chat.is_direct else Agent.objects.managed_by(member)
    seats = list(places.seats_in(chat.place).select_related("place"))
    names = {bot.remote_id: str(bot) for bot in arranging.bots_seen(chat)}
    return page(
        request,
        "platforms/places/overview.html",
        seats=[(seat, [names.get(bot, bot) for bot in seat.bots]) for seat in seats],
        managed=set(managed.values_list("pk", flat=True)),
        other_agents=managed.exclude(seats__place=chat.place).order_by("name"),
        **latest_threads(request, talk.threads_in(member, chat.place), PAGE),
        **frame(request, member, chat),
        **context,
    )


@member_view
@require_GET
def place_list(request: HttpRequest, member: Member) -> HttpResponse:
    return page(request, "platforms/places/list.html", **list_pane(request, member))


@member_view
@require_GET
def place_page(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    return overview(request, member, arranging.access_chat(member, id))


@member_view
@require_GET
def conversation_page(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    """Also for one in the member's own direct chat, whose place has no page."""
    in_chats = Conversation.objects.visible_to(member).exclude(place__chat=None)
    thread = get_or_refuse(in_chats.select_related("place__chat__connection"), pk=id)
    own = Session.objects.visible_to(member).filter(conversation=thread)
    return page(
        request,
        "platforms/places/conversation.html",
        place=thread.place,
        chat=thread.place.chat,
        link=delivery.link(member.org, thread),
        sessions=own.select_related("agent").order_by("created_at"),
        **thread_for(request, member, thread),
        **list_pane(request, member),
    )
