"""What a guest's link opens. No sign-in, no socket, and none of the console around it."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_GET

from core.errors import get_or_refuse
from core.ids import new_id
from core.pages import Form, TextField, form_view, page
from platforms.models import Guest
from platforms.rooms import guests, talk
from platforms.rooms.views import latest_messages
from sessions import files
from sessions.models import Conversation, File
from sessions.models.talk import without_address

MAX_THREADS = 100


class GuestForm(Form):
    text = TextField(label="Message", widget=forms.Textarea({"rows": 3}))
    to = forms.ChoiceField(required=False)
    key = forms.CharField(required=False, widget=forms.HiddenInput, initial=new_id)


@form_view
def room(request: HttpRequest, token: str, id: int | None = None) -> HttpResponse:
    def send(values: dict[str, Any]) -> HttpResponse:
        message = guests.say(guest, thread, values["text"], values.get("to", ""), values["key"])
        return redirect("guest-thread", token, message.conversation_id)

    guest = guests.access_guest(token)
    thread = None if id is None else get_or_refuse(guests.threads_for(guest), pk=id)
    form = GuestForm(request)
    if thread or not (agents := guests.agents_for(guest)):
        del form.fields["to"]
    else:
        choices = [*((agent.name, agent.name) for agent in agents), ("", "Only the people here")]
        form.fields["to"] = forms.ChoiceField(
            choices=choices, required=False, initial=choices[0][0]
        )
    return form.submit(send) or show(request, guest, thread, form=form, token=token)


def show(
    request: HttpRequest, guest: Guest, thread: Conversation | None, **context: Any
) -> HttpResponse:
    latest = guests.threads_for(guest).order_by("-updated_at")
    working = list(thread.sessions.at_work().select_related("agent")) if thread else []
    stamp = f"{latest.values_list('updated_at', flat=True).first()} {len(working)}"
    if request.headers.get("X-Stamp") == stamp:
        return HttpResponse(status=204)
    context |= {"guest": guest, "thread": thread, "working": working, "stamp": stamp}
    if thread:
        context |= latest_messages(request, thread)
    else:
        context["threads"] = list(talk.summarised(latest)[:MAX_THREADS])
        for row in context["threads"]:
            row.starter = without_address(row.starter or "", "")
    return page(request, "platforms/rooms/guest.html", **context)


@require_GET
def download(request: HttpRequest, token: str, id: str) -> HttpResponseBase:
    posted = File.objects.filter(thread__in=guests.threads_for(guests.access_guest(token)))
    return files.respond(get_or_refuse(posted, pk=id))
