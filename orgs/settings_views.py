"""An organisation's settings, and making another."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from core.durations import DurationField
from core.pages import Form, done, form_view, page
from orgs import audit, domains, members, providers
from orgs.access import check_admin, member_view, reload_at
from orgs.models import Member, Organisation, Role


class SettingsForm(Form):
    name = forms.CharField(label="Organisation name")
    approval_seconds = DurationField(
        Organisation, "approval_seconds", "Approvals expire after", "hour", "Then they are denied."
    )
    reminder_seconds = DurationField(
        Organisation,
        "reminder_seconds",
        "Remind editors after",
        "minute",
        "Once for each approval. 0 sends no reminder.",
    )
    silence_seconds = DurationField(
        Organisation,
        "silence_seconds",
        "Stop a silent runtime after",
        "minute",
        "Waiting for an approval is not silence.",
    )
    cancel_seconds = DurationField(
        Organisation,
        "cancel_seconds",
        "Force a stop after",
        "second",
        "For a runtime that ignores the request to stop.",
    )
    lease_seconds = DurationField(
        Organisation,
        "lease_seconds",
        "Give up on a machine after",
        "minute",
        "Its running turns then end as interrupted.",
    )
    idle_runtime_seconds = DurationField(
        Organisation,
        "idle_runtime_seconds",
        "Close an idle runtime after",
        "minute",
        "The next message starts it again.",
    )
    idle_worktree_seconds = DurationField(
        Organisation,
        "idle_worktree_seconds",
        "Remove an idle worktree after",
        "day",
        "Never one with uncommitted or unpushed work.",
    )
    max_hops = forms.IntegerField(
        label="Stop a chain of agents after (hops)",
        help_text="A hop is one agent waking another.",
    )
    max_automatic_turns = forms.IntegerField(
        label="Automatic turns per minute",
        help_text="The most turns that agents may start in one conversation.",
    )


class DaysField(forms.IntegerField):
    """Empty on the page for what is stored as 0."""

    def __init__(self, label: str, otherwise: str, help_text: str) -> None:
        widget = forms.NumberInput({"placeholder": otherwise})
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)

    def clean(self, value: Any) -> int:
        return int(super().clean(value) or 0)

    def prepare_value(self, value: Any) -> Any:
        return value or None


class RetentionForm(Form):
    transcript_days = DaysField(
        "Remove transcripts after (days without activity)",
        "Never",
        "With their threads' messages, files, results, approvals and search entries, and the "
        "session's folder on its machine, except for unpushed work.",
    )
    file_days = DaysField(
        "Remove files after (days)",
        "Never",
        "Attachments, agents' outputs and the whole of long tool calls. Their names stay.",
    )
    screenshot_days = DaysField(
        "Remove screenshots after at most (days)",
        "As each computer says",
        "A computer's own setting holds where it is shorter.",
    )


class DomainForm(Form):
    name = forms.CharField(label="Domain", widget=forms.TextInput({"placeholder": "example.com"}))
    role = forms.ChoiceField(
        label="Joins as", choices=[(r.value, r.label) for r in domains.ROLES], initial=Role.MEMBER
    )


class OrgForm(Form):
    name = forms.CharField(widget=forms.TextInput({"autofocus": True, "placeholder": "Research"}))
    slug = forms.CharField(
        label="Short name",
        help_text="For links and the API. It cannot be changed.",
        widget=forms.TextInput({"placeholder": "research"}),
    )


@member_view
@form_view
def edit_settings(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        members.update_org(member, values)
        return done(request, "Saved.", request.path)

    check_admin(member, "change the settings")
    form = SettingsForm(request, editing=vars(member.org))
    return form.submit(save) or page(
        request, "orgs/settings.html", form=form, mail_server=settings.EMAIL_HOST
    )


@member_view
@form_view
def retention(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        members.update_org(member, values)
        return done(request, "Saved.", request.path)

    check_admin(member, "change the settings")
    form = RetentionForm(request, editing=vars(member.org))
    sweeps = audit.access_entries(member).filter(action="retention.swept").order_by("-pk")
    return form.submit(save) or page(request, "orgs/retention.html", form=form, sweeps=sweeps[:5])


@member_view
@form_view
def sign_in_settings(request: HttpRequest, member: Member) -> HttpResponse:
    def allow(values: dict[str, Any]) -> HttpResponse:
        domain = domains.allow(member, **values)
        return done(request, f"Allowed {domain.name}.", request.path)

    allowed, form = domains.access_domains(member).order_by("name"), DomainForm(request)
    return form.submit(allow) or page(
        request,
        "orgs/sign_in_settings.html",
        form=form,
        domains=allowed,
        providers=providers.overview(),
        has_provider=bool(providers.enabled()),
    )


@member_view
@require_POST
def remove_domain(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    domains.remove(member, name)
    return done(request, f"Removed {name}.", member.org.url("sign-in-settings"))


@member_view
@form_view
def create_org(request: HttpRequest, member: Member) -> HttpResponse:
    def create(values: dict[str, Any]) -> HttpResponse:
        return reload_at(request, members.create_org(member, **values).org.url("home"))

    members.check_may_create_orgs(member)
    form = OrgForm(request)
    return form.submit(create) or page(request, "orgs/new_organisation.html", form=form)
