"""Making a room, changing it, and changing who is in it."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from agents.forms import name_field, optional
from agents.models import Agent
from core.pages import Form, done, form_view, page, picker, stay
from orgs import members
from orgs.access import check_may_act, member_view
from orgs.models import Member
from platforms.rooms import guests, rooms
from platforms.rooms.views import list_pane
from sessions import places
from sessions.models import Place

KINDS = (
    (Place.Kind.PUBLIC, "Public: everyone in the organisation"),
    (Place.Kind.PRIVATE, "Private: only its members"),
    (Place.Kind.EXTERNAL, "External: its members, and guests from outside"),
)


class RoomForm(Form):
    name = name_field("incidents")
    topic = optional("Topic", placeholder="What it is for")
    kind = forms.ChoiceField(label="Who can read it", choices=KINDS)


class GuestForm(Form):
    name = forms.CharField(
        help_text="As others in the room see it.", widget=forms.TextInput({"autofocus": True})
    )


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        room = rooms.create_room(member, values)
        return done(request, f"Created {room}.", member.org.url("room", room.name))

    check_may_act(member, "make a room")
    form = RoomForm(request)
    if others := [
        choice for choice in members.as_choices(member) if choice[0] != member.user.email
    ]:
        form.fields["members"] = picker("People", others)
    if names := Agent.objects.visible_to(member).as_choices():
        form.fields["agents"] = picker("Agents", names)
    return form.submit(save) or page(
        request, "platforms/rooms/list.html", form=form, **list_pane(request, member)
    )


def settings_page(
    request: HttpRequest, member: Member, room: Place, **context: Any
) -> HttpResponse:
    context |= {"room": room, "guests": room.guests.order_by("name")} | list_pane(request, member)
    return page(request, "platforms/rooms/settings.html", **context)


def access_managed(member: Member, name: str) -> Place:
    room = places.access_room(member, name)
    rooms.check_manages(member, room)
    return room


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        saved = rooms.update_room(member, places.access_room(member, name), values)
        return done(request, "Saved.", member.org.url("room", saved.name))

    room = access_managed(member, name)
    form = RoomForm(request, editing=vars(room) | {"staff": rooms.staff_emails(room)})
    del form.fields["name"].widget.attrs["autofocus"]
    form.fields["kind"].help_text = (
        "Making it private narrows its past too. Making it public or external opens only what is "
        "said from then on. Any change ends its guests' links."
    )
    if room.kind == Place.Kind.EXTERNAL:
        why = "They read its threads and sessions without being members."
        form.fields["staff"] = picker("Staff", members.as_choices(member), why)
        label = "The editors of each agent are staff for that agent's sessions"
        form.fields["editors_are_staff"] = forms.BooleanField(label=label, required=False)
    return form.submit(save) or settings_page(request, member, room, form=form)


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    rooms.remove_room(member, places.access_room(member, name))
    return done(request, f"Deleted #{name}.", member.org.url("rooms"))


@member_view
@require_POST
def add(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    room = places.access_room(member, name)
    rooms.add_people(member, room, filter(None, request.POST.getlist("email")))
    rooms.add_agents(member, room, filter(None, request.POST.getlist("agent")))
    return stay()


@member_view
@require_POST
def remove_person(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    email = request.POST.get("email", "")
    rooms.remove_person(member, places.access_room(member, name), email)
    if email == member.user.email:
        return done(request, f"You have left #{name}.", member.org.url("rooms"))
    return stay(f"Removed {email}.")


@member_view
@require_POST
def remove_agent(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    rooms.remove_agent(member, places.access_room(member, name), request.POST.get("agent", ""))
    return stay("Removed.")


@member_view
@form_view
def invite_guest(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        guest, link = guests.invite(member, room, values["name"])
        return settings_page(request, member, room, invited=guest, link=link)

    room, form = access_managed(member, name), GuestForm(request)
    return form.submit(save) or settings_page(request, member, room, form=form, inviting=True)


@member_view
@require_POST
def remove_guest(request: HttpRequest, member: Member, name: str, id: int) -> HttpResponse:
    guests.remove(member, places.access_room(member, name), id)
    return done(request, "Their link no longer works.", member.org.url("room-settings", name))
