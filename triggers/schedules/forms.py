from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils import timezone

from agents.forms import CODE, name_field, optional
from core.errors import Invalid
from core.pages import Form, picker, text_area
from orgs.models import Member
from sessions import prompts
from triggers.checks.forms import check_picker
from triggers.forms import pickers, stored
from triggers.schedules import presets, times
from triggers.schedules.models import Schedule

FIRST_CRON = "0 9 * * 1-5"


def zone_choices() -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ")) for name in times.zone_names().values()]


class Timing(forms.Form):
    """Only the controls of the chosen way to repeat are shown, and needed."""

    repeat = forms.ChoiceField(label="Runs", choices=presets.REPEATS)
    every = forms.ChoiceField(
        choices=[(step, f"{step} min") for step in presets.STEPS], required=False
    )
    minute = forms.IntegerField(label="At minute", required=False)
    time = forms.TimeField(
        label="At", required=False, widget=forms.TimeInput({"type": "time"}, "%H:%M")
    )
    days = picker("On", presets.WEEKDAYS)
    day = forms.ChoiceField(
        label="On day",
        choices=[*((str(day), str(day)) for day in range(1, 32)), ("L", "The last")],
        required=False,
        help_text="A month that lacks the day is skipped.",
    )
    cron = optional("Expression", "Minute, hour, day of month, month, day of week.", **CODE)
    timezone = forms.ChoiceField(label="Time zone", choices=zone_choices)


def outlook(cron: str, zone: str) -> dict[str, Any]:
    """The reading and the next runs, for schedules/outlook.html."""
    try:
        coming = times.preview(cron, zone, timezone.now())
    except Invalid as problem:
        return {"problem": str(problem)}
    labelled = [(moment, times.label(moment, zone)) for moment in coming]
    return {"reading": times.reading(times.checked_cron(cron)), "zone": zone, "coming": labelled}


class ScheduleForm(Form, Timing):
    name = name_field("morning-report")
    prompt = text_area(
        "Prompt",
        5,
        f"Each run is a new session. If the agent answers {prompts.DECLINE}, nothing is posted.",
        placeholder="Look through last night's failed builds, and report any that need a person.",
    )
    precheck = text_area(
        "Precheck command",
        2,
        "Runs first, in the agent's sandbox and worktree. Exit 0 goes on and gives the agent its "
        "output, 1 means nothing to do and calls no model, and anything else is a failure. "
        "$AGENTCONSOLE_LAST_RUN is when the last run that did work began.",
        **CODE,
    )
    precheck_seconds = forms.IntegerField(label="Seconds that the precheck may take")
    grace_minutes = forms.IntegerField(
        label="Minutes of grace", help_text="After downtime, how late a run may still start."
    )

    def __init__(self, request: HttpRequest, member: Member, schedule: Schedule | None) -> None:
        place = None
        if schedule:
            editing = stored(member, schedule) | presets.to_controls(schedule.cron)
            options, place = {"editing": editing}, editing["place"]
        else:
            first = vars(Schedule()) | presets.to_controls(FIRST_CRON)
            options = {"initial": first | {"agent": request.GET.get("agent")}}
        place_help = "Each answer opens a thread there. The agent is added if it is not in."
        fields = pickers(member, place, "Agent", place_help) | {"check": check_picker(member)}
        super().__init__(request, fields=fields, **options)
        if schedule:
            del self.fields["name"].widget.attrs["autofocus"]
        elif not self.is_bound:
            self.fields["timezone"].widget.attrs["data-own-zone"] = True


def as_stored(values: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in values.items() if name not in Timing.base_fields}
    return kept | {"cron": presets.to_cron(values), "timezone": values["timezone"]}
