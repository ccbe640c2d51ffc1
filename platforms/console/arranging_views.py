"""Changing a chat's settings, and its agents."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from core.errors import Invalid
from core.pages import Form, done, form_view, page, picker, stay, text_area
from orgs import members
from orgs.access import check_admin, member_view
from orgs.models import Member
from platforms.console import arranging
from platforms.console.place_views import frame, overview
from platforms.models import Chat
from platforms.rooms import rooms
from sessions import places
from sessions.models import Place, Seat

ANSWERS = (
    (Seat.Answers.MENTIONS, "Mentions, and follow-ups in its threads"),
    (Seat.Answers.EVERYTHING, "Every message from a person"),
    (Seat.Answers.NOTHING, "Nothing: switched off"),
)


def switch(label: str, help_text: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


def chat_form(request: HttpRequest, member: Member, chat: Chat) -> Form:
    fields: dict[str, forms.Field] = {
        "wakes_a_minute": forms.IntegerField(
            label="Messages a minute from one sender that may wake an agent",
            help_text="Further ones are kept, and wake nobody.",
        )
    }
    if arranging.can_be_own(chat):
        fields["is_own"] = switch(
            "Only people of the organisation are here",
            f"{chat.connection.traits.title} cannot tell us. The place is then private: answers "
            "link to their sessions and name the cause of a failure. Untick it before an outsider "
            "joins.",
        )
    if chat.place.kind == Place.Kind.EXTERNAL:
        why = "They read its conversations and sessions without being in the chat."
        fields["staff"] = picker("Staff", members.as_choices(member), why)
        label = "The editors of each agent are staff for that agent's sessions"
        fields["editors_are_staff"] = switch(label)
    stored = vars(chat.place) | vars(chat) | {"staff": rooms.staff_emails(chat.place)}
    return Form(request, editing=stored, fields=fields)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        arranging.update_chat(member, id, values)
        return done(request, "Saved.", request.path)

    chat = arranging.access_chat(member, id)
    if request.method == "POST":
        check_admin(member, "change a chat's settings")
    form = chat_form(request, member, chat)
    return form.submit(save) or page(
        request,
        "platforms/places/settings.html",
        form=form,
        seats=places.seats_in(chat.place),
        **frame(request, member, chat),
    )


def seat_form(request: HttpRequest, chat: Chat, seat: Seat) -> Form:
    seen = {bot.remote_id: str(bot) for bot in arranging.bots_seen(chat)}
    fields: dict[str, forms.Field] = {
        "answers": forms.ChoiceField(label="It answers", choices=ANSWERS),
        "is_default": switch("The default here", "It answers when the bot is called with no name."),
        "open_to_all": switch(
            "Open to people with no console account",
            "Everyone in the chat can then give it work, whatever its Access tab says.",
        ),
    }
    if seen:
        fields["seen"] = picker("It answers these bots unasked", list(seen.items()))
    fields["bots"] = text_area(
        "And these" if seen else "It answers these bots unasked",
        2,
        "For alerts. One name or id a line. An id is safer, since any bot can take a name.",
    )
    stored = vars(seat) | {
        "seen": [bot for bot in seat.bots if bot in seen],
        "bots": "\n".join(bot for bot in seat.bots if bot not in seen),
    }
    return Form(request, editing=stored, fields=fields)


@member_view
@form_view
def edit_seat(request: HttpRequest, member: Member, id: int, agent: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        values["bots"] = values.pop("seen", []) + values["bots"].splitlines()
        arranging.set_seat(member, chat, agent, values)
        return done(request, "Saved.", member.org.url("place", id))

    chat = arranging.access_chat(member, id)
    seat = arranging.access_seat(chat, agent)
    arranging.check_may_seat(member, chat, seat.agent)
    form = seat_form(request, chat, seat)
    return form.submit(save) or overview(request, member, chat, form=form, editing=seat)


@member_view
@require_POST
def add_seat(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    chat, name = arranging.access_chat(member, id), request.POST.get("agent")
    if not name:
        raise Invalid("Choose an agent.")
    arranging.set_seat(member, chat, name, {})
    return stay(f"{name} is enabled here.")


@member_view
@require_POST
def remove_seat(request: HttpRequest, member: Member, id: int, agent: str) -> HttpResponse:
    arranging.remove_seat(member, arranging.access_chat(member, id), agent)
    # Editing that agent may have been all that let them see the place.
    if arranging.visible_chats(member).filter(place=id).exists():
        return stay(f"Removed {agent}.")
    return done(request, f"Removed {agent}.", member.org.url("places"))
