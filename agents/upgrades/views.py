from typing import Any

from django import forms
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents.upgrades import release, upgrades
from agents.upgrades.models import Step, Upgrade
from core.durations import DurationField
from core.pages import Form, done, form_view, page, picker, stay
from orgs.access import check_may_act, member_view
from orgs.models import Member

LISTED = 20


class UpgradeForm(Form):
    at_once = forms.IntegerField(
        label="Machines at once", help_text="After the first has passed.", initial=1
    )
    drain_seconds = DurationField(
        Upgrade,
        "drain_seconds",
        "Wait for running turns",
        "minute",
        "A machine that is still busy is skipped.",
    )
    watch_seconds = DurationField(
        Upgrade, "watch_seconds", "Must stay healthy for", "second", "Or the machine goes back."
    )


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    fleet = upgrades.survey(member)
    recent = Upgrade.objects.visible_to(member).select_related("created_by")
    recent = recent.annotate(
        machines=Count("steps"), upgraded=Count("steps", Q(steps__state=Step.State.UPGRADED))
    )
    return page(
        request,
        "upgrades/list.html",
        release=release.name(),
        fleet=sorted(fleet, key=lambda pair: pair[0].standing == "current"),
        behind=sum(found.standing == "behind" for found, _ in fleet),
        can_start=any(not obstacle for _, obstacle in fleet),
        upgrades=recent.order_by("-created_at")[:LISTED],
        **context,
    )


@member_view
@require_GET
def upgrade_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


def new_form(request: HttpRequest, member: Member) -> Form:
    able = [found for found, obstacle in upgrades.survey(member) if not obstacle]
    choices = [(found.machine.name, f"{found.machine.name} ({found})") for found in able]
    fields: dict[str, forms.Field] = {
        "machine": picker("Machines", choices),
        "first": forms.ChoiceField(
            label="Try it first on",
            choices=[("", "The first of these"), *((name, name) for name, _ in choices)],
            required=False,
            help_text="If it fails there, that machine goes back and no other is touched.",
        ),
    }
    behind = [found.machine.name for found in able if found.standing == "behind"]
    initial = {"machine": request.GET.getlist("machine") or behind}
    return UpgradeForm(request, fields=fields, initial=initial)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        values["machines"] = list(filter(None, [values.pop("first"), *values.pop("machine")]))
        upgrade = upgrades.start(member, values)
        return done(request, "The upgrade has started.", member.org.url("upgrade", upgrade.pk))

    check_may_act(member, "upgrade a machine")
    form = new_form(request, member)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    upgrade = upgrades.access_upgrade(member, id)
    steps = upgrade.steps.select_related("machine")
    return page(
        request,
        "upgrades/upgrade.html",
        upgrade=upgrade,
        steps=[(step, step.machine.is_managed_by(member)) for step in steps],
        manages=upgrade.is_managed_by(member),
    )


@member_view
@require_POST
def cancel(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    upgrades.cancel(member, upgrades.access_upgrade(member, id))
    return stay("Cancelled.")


@member_view
@require_POST
def delete(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    upgrades.delete(member, upgrades.access_upgrade(member, id))
    return done(request, "Deleted.", member.org.url("upgrades"))
