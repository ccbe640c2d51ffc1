from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents.models import Agent
from core.errors import Forbidden, NotFound
from core.pages import done, form_view, number, page, stay
from orgs.access import member_view
from orgs.models import Member
from platforms.console.place_views import frame
from platforms.github.triggers import forms, log, showing, triggers, upstream, waiting
from platforms.github.triggers.models import Entry, Event, RepositoryTrigger

PAGE = 50


def edit_page(request: HttpRequest, member: Member, trigger: RepositoryTrigger) -> HttpResponse:
    def save(cleaned: dict[str, Any]) -> HttpResponse:
        event = {"event": trigger.event} if is_new else {}
        triggers.save(member, trigger, forms.values_of(cleaned) | event)
        return done(request, "Saved.", member.org.url("place", trigger.chat.place_id))

    form, is_new = forms.trigger_form(request, member, trigger), trigger._state.adding
    context = frame(request, member, trigger.chat) | {"trigger": trigger, "is_new": is_new}
    return form.submit(save) or page(request, "github/triggers/edit.html", form=form, **context)


@member_view
@form_view
def create(request: HttpRequest, member: Member, place: int, event: str) -> HttpResponse:
    chat = triggers.access_repository(member, place)
    if event not in Event.values:
        raise NotFound("There is no such event.")
    if not Agent.objects.managed_by(member).exists():
        raise Forbidden("A trigger takes an agent that you edit.")
    return edit_page(request, member, RepositoryTrigger(chat=chat, event=event))


@member_view
@form_view
def edit(request: HttpRequest, member: Member, place: int, id: str) -> HttpResponse:
    trigger = triggers.access(member, place, id)
    triggers.check_manages(member, trigger)
    return edit_page(request, member, trigger)


@member_view
@require_POST
def pause(request: HttpRequest, member: Member, place: int, id: str) -> HttpResponse:
    paused = request.POST.get("paused") == "true"
    triggers.save(member, triggers.access(member, place, id), {"paused": paused})
    return stay("Paused." if paused else "Resumed.")


@member_view
@require_POST
def look(request: HttpRequest, member: Member, place: int, id: str) -> HttpResponse:
    found = upstream.look_now(member, triggers.access(member, place, id))
    return stay(f"New releases: {found}." if found else "There is no new release.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, place: int, id: str) -> HttpResponse:
    triggers.remove(member, triggers.access(member, place, id))
    return done(request, "Removed the trigger.", member.org.url("place", place))


@member_view
@require_GET
def events(request: HttpRequest, member: Member, place: int) -> HttpResponse:
    chat, outcome = triggers.access_repository(member, place), request.GET.get("outcome", "")
    entries, skipped = log.readable(member, chat), number(request.GET.get("skip"))
    entries = entries.filter(outcome=outcome) if outcome in Entry.Outcome.values else entries
    found = list(entries[skipped : skipped + PAGE + 1])
    return page(
        request,
        "github/triggers/events.html",
        entries=showing.entry_rows(member, found[:PAGE]),
        more=len(found) > PAGE and skipped + PAGE,
        outcome=outcome,
        outcomes=Entry.Outcome.choices,
        kept_days=log.KEPT.days,
        **frame(request, member, chat),
    )


@member_view
@require_POST
def allow(request: HttpRequest, member: Member, place: int, id: int) -> HttpResponse:
    entry = waiting.allow_in_console(member, triggers.access_repository(member, place), id)
    return stay(entry.reason)
