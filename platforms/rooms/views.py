"""Reading and writing in rooms."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST

from agents.models import Agent
from core.pages import done, filtered, number, page, stay
from orgs.access import member_view
from orgs.models import Member
from platforms.rooms import rooms, talk
from sessions import places, search
from sessions.action_views import composed
from sessions.models import Conversation, Place, Session

PAGE = 100


def list_pane(request: HttpRequest, member: Member) -> dict[str, Any]:
    return {"rooms": filtered(request, places.rooms_of(member), "name", "topic", name="rooms")}


def roster(member: Member, room: Place) -> dict[str, Any]:
    """Who is in the room, for its inspector and for completing mentions."""
    everyone = Member.objects.visible_to(member).order_by("user__email")
    inside = set(room.memberships.values_list("member", flat=True))
    seats = list(places.seats_in(room))
    absent = Agent.objects.visible_to(member).exclude(seats__place=room).order_by("name")
    people = [person for person in everyone if person.pk in inside]
    return {
        "room": room,
        "people": people,
        "other_people": [person for person in everyone if person.pk not in inside],
        "mentionable": everyone if room.kind == Place.Kind.PUBLIC else people,
        "seats": seats,
        "other_agents": absent,
        "edited": set(Agent.objects.edited_by(member).values_list("pk", flat=True)),
        "guests": room.guests.order_by("name"),
        "manages": rooms.manages(member, room),
        "may_add": rooms.may_add(member, room),
    }


def latest_messages(request: HttpRequest, thread: Conversation) -> dict[str, Any]:
    messages = thread.messages.select_related("author").order_by("-pk")
    if before := number(request.GET.get("before")):
        messages = messages.filter(pk__lt=before)
    found = list(messages[: PAGE + 1])
    return {
        "said": found[:PAGE][::-1],
        "older": found[PAGE - 1].pk if len(found) > PAGE else None,
        "is_past": bool(before),
    }


def latest_threads(
    request: HttpRequest, shown: QuerySet[Conversation], size: int
) -> dict[str, Any]:
    skipped = number(request.GET.get("skip"))
    found = list(talk.summarised(shown).order_by("-updated_at")[skipped : skipped + size + 1])
    working = Session.objects.at_work()  # Few. Asked for one place's, SQLite would pass all it had.
    return {
        "threads": found[:size],
        "more": len(found) > size and skipped + size,
        "busy": set(working.values_list("conversation", flat=True)),
    }


def thread_for(request: HttpRequest, member: Member, thread: Conversation) -> dict[str, Any]:
    """Its latest messages, and which of their sessions and its own the member may open."""
    context = latest_messages(request, thread)
    named = {message.session_id for message in context["said"]}
    readable = Session.objects.visible_to(member)
    linked = readable.filter(pk__in=named) | readable.filter(conversation=thread)
    return context | {"thread": thread, "readable": set(linked.values_list("pk", flat=True))}


@member_view
@require_GET
def room_list(request: HttpRequest, member: Member) -> HttpResponse:
    return page(request, "platforms/rooms/list.html", **list_pane(request, member))


@member_view
@require_GET
def room_page(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    room = places.access_room(member, name)
    matching = search.threads_matching(talk.threads_in(member, room), request.GET.get("q", ""))
    return page(
        request,
        "platforms/rooms/room.html",
        **latest_threads(request, matching, PAGE),
        **roster(member, room),
        **list_pane(request, member),
    )


@member_view
@require_GET
def thread_page(request: HttpRequest, member: Member, name: str, id: int) -> HttpResponse:
    room = places.access_room(member, talk.room_name(member, name, id))
    thread = talk.access_thread(member, room, id)
    sessions = thread.sessions.select_related("agent").order_by("created_at")
    return page(
        request,
        "platforms/rooms/thread.html",
        sessions=sessions,
        at_work=sessions.at_work(),
        may_delete=talk.may_delete(member, thread),
        **thread_for(request, member, thread),
        **roster(member, room),
        **list_pane(request, member),
    )


@member_view
@require_POST
def say(request: HttpRequest, member: Member, name: str, id: int | None = None) -> HttpResponse:
    message = talk.say(member, talk.room_name(member, name, id), id, *composed(request, member))
    if message.conversation_id == id:
        return stay()
    return redirect(rooms.thread_link(member.org, message.conversation))


@member_view
@require_POST
def delete_thread(request: HttpRequest, member: Member, name: str, id: int) -> HttpResponse:
    talk.delete_thread(member, talk.access_thread(member, places.access_room(member, name), id))
    return done(request, "Deleted the thread.", member.org.url("room", name))
