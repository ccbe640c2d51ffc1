from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST

from core.errors import Invalid
from core.pages import done, filtered, form_view, page, stay
from orgs.access import member_view
from orgs.models import Member
from triggers import pages, runs, triggers
from triggers.models import Run
from triggers.schedules import forms, presets, schedules
from triggers.schedules.models import Schedule
from triggers.schedules.schedules import access_schedule

SUBSETS = {"worked": Run.WORKED, "problems": (Run.State.FAILED, Run.State.MISSED)}


def standing(member: Member, schedule: Schedule) -> dict[str, Any]:
    last = schedules.last_run(schedule)
    return {
        "schedule": schedule,
        "place": triggers.place_label(member, schedule),
        "obstacle": runs.obstacle(schedule),
        "last": last,
        "waiting": runs.why_waiting(last),
    }


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    agent = request.GET.get("agent", "")
    found = filtered(request, schedules.listed(member, agent), "name").order_by("name")
    context |= {"rows": [standing(member, schedule) for schedule in found], "narrowed": agent}
    return page(request, "schedules/list.html", may_add=triggers.may_add(member), **context)


def tab_page(
    request: HttpRequest, member: Member, schedule: Schedule, tab: str, **context: Any
) -> HttpResponse:
    context |= standing(member, schedule) | {"manages": schedule.is_managed_by(member)}
    return page(request, f"schedules/{tab}.html", **context)


@member_view
@require_GET
def schedule_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        schedule = schedules.create_schedule(member, forms.as_stored(values))
        return done(request, f"Added {schedule.name}.", schedule.path)

    triggers.check_may_add(member, "schedule")
    form = forms.ScheduleForm(request, member, None)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@require_GET
def preview(request: HttpRequest, member: Member) -> HttpResponse:
    timing = forms.Timing(request.GET)
    timing.full_clean()
    try:
        cron = presets.to_cron(timing.cleaned_data)
        outlook = forms.outlook(cron, timing.cleaned_data.get("timezone", ""))
    except Invalid as problem:
        outlook = {"problem": str(problem)}
    return render(request, "schedules/outlook.html", {"outlook": outlook})


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    schedule, show = access_schedule(member, name), request.GET.get("show", "")
    history = schedules.history(schedule)
    history = history.filter(state__in=SUBSETS[show]) if show in SUBSETS else history
    context = pages.history(request, member, history)
    outlook = forms.outlook(schedule.cron, schedule.timezone)
    return tab_page(request, member, schedule, "schedule", outlook=outlook, show=show, **context)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        saved = schedules.save(member, access_schedule(member, name), forms.as_stored(values))
        return done(request, "Saved.", saved.path)

    schedule = triggers.access_managed(member, Schedule, name)
    form = forms.ScheduleForm(request, member, schedule)
    return form.submit(save) or tab_page(request, member, schedule, "settings", form=form)


@member_view
@require_POST
def act(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    schedule = access_schedule(member, name)
    match request.POST.get("do"):
        case "run":
            schedules.run_now(member, schedule)
            return stay(f"Started {name}.")
        case "pause" | "resume" as wish:
            schedules.save(member, schedule, {"paused": wish == "pause"})
            return stay()
    raise Invalid("There is no such action.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    triggers.remove(member, access_schedule(member, name))
    return done(request, f"Removed {name}.", member.org.url("schedules"))
