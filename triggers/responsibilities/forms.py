from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import name_field
from agents.models import Agent
from core.pages import Form, text_area
from orgs.models import Member
from sessions import places, reach
from sessions.models import Place
from triggers import triggers
from triggers.forms import place_choices
from triggers.responsibilities.models import Responsibility
from triggers.responsibilities.presets import PRESETS
from triggers.schedules import forms as schedule_forms
from triggers.schedules.presets import to_controls


class LimitsForm(Form):
    per_day = forms.IntegerField(
        label="Proposals a day", help_text="Approved ones do not count. 0 switches proposals off."
    )
    expiry_hours = forms.IntegerField(label="Hours until one expires")


class ResponsibilityForm(Form, schedule_forms.Timing):
    name = name_field("stale-runbooks")
    prompt = text_area(
        "What to look for",
        8,
        "Say also what is worth a proposal, and what is not.",
        placeholder="Look for runbooks that name a service which no longer exists.",
    )
    is_timed = forms.BooleanField(label="Check at set times", required=False)
    after_merge = forms.BooleanField(label="Check after a pull request is merged", required=False)

    def __init__(
        self, request: HttpRequest, member: Member, agent: Agent, row: Responsibility | None
    ) -> None:
        inside = places.shared_places(member).exclude(kind=Place.Kind.EXTERNAL)
        audiences = [("", "Its editors"), *((p.name, f"{p} ({p.kind})") for p in inside)]
        others = [(r.name, r.name) for r in reach.of_agent(agent) if r != agent.repository]
        shown = row or first_draft(request.GET.get("preset", ""))
        values = vars(shown) | to_controls(shown.cron or schedule_forms.FIRST_CRON)
        values |= {"is_timed": bool(shown.cron), "after_merge": bool(shown.event)}
        values["repository"] = shown.repository and shown.repository.name
        values["place"] = triggers.place_name(member, shown)
        fields = {
            "repository": forms.ChoiceField(
                label="In the repository",
                choices=[("", f"Its own ({agent.repository or 'none yet'})"), *others],
                required=False,
                help_text="It must be on a GitHub connection.",
            ),
            "place": forms.ChoiceField(
                label="Readers",
                choices=place_choices(audiences, values["place"]),
                required=False,
                help_text="They can read its checks and the work that is approved. A check posts "
                "nothing; approved work answers in a place that you choose here.",
            ),
        }
        super().__init__(request, fields=fields, initial=values, editing=values if row else None)
        if not (row or self.is_bound):
            self.fields["timezone"].widget.attrs["data-own-zone"] = True


def first_draft(name: str) -> Responsibility:
    if preset := PRESETS.get(name):
        return Responsibility(name=name, prompt=preset.prompt, cron=preset.cron, event=preset.event)
    return Responsibility(cron=schedule_forms.FIRST_CRON)


def as_stored(values: dict[str, Any]) -> dict[str, Any]:
    kept = {name: values[name] for name in ("name", "prompt", "timezone", "repository", "place")}
    kept["cron"] = schedule_forms.as_stored(values)["cron"] if values["is_timed"] else ""
    return kept | {"event": Responsibility.Event.PULL_MERGED if values["after_merge"] else ""}
