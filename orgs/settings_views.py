"""An organisation's settings, and making another."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from core.pages import Form, done, form_view, page
from orgs import audit, domains, members, providers
from orgs.access import check_admin, member_view, reload_at
from orgs.models import Member, Role


class DurationField(forms.FloatField):
    """Shown in a unit that suits it, stored in seconds."""

    def __init__(self, label: str, unit: int, help_text: str) -> None:
        super().__init__(label=label, help_text=help_text, min_value=0, max_value=10**7)
        self.unit = unit

    def clean(self, value: Any) -> int:
        return round(float(super().clean(value)) * self.unit)

    def prepare_value(self, value: Any) -> Any:
        return f"{value / self.unit:.7g}" if isinstance(value, int) else value


class SettingsForm(Form):
    name = forms.CharField(label="Organisation name")
    approval_seconds = DurationField(
        "Approvals expire after (hours)", 3600, "Then they are denied."
    )
    reminder_seconds = DurationField(
        "Remind editors after (minutes)", 60, "Once for each approval. 0 sends no reminder."
    )
    silence_seconds = DurationField(
        "Stop a silent runtime after (minutes)", 60, "Waiting for an approval is not silence."
    )
    cancel_seconds = DurationField(
        "Force a stop after (seconds)", 1, "For a runtime that ignores the request to stop."
    )
    lease_seconds = DurationField(
        "Give up on a machine after (minutes)", 60, "Its running turns then end as interrupted."
    )
    idle_runtime_seconds = DurationField(
        "Close an idle runtime after (minutes)", 60, "The next message starts it again."
    )
    idle_worktree_seconds = DurationField(
        "Remove an idle worktree after (days)",
        86400,
        "Never one with uncommitted or unpushed work.",
    )
    max_hops = forms.IntegerField(
        label="Stop a chain of agents after (hops)",
        help_text="A chain of agents that wake each other stops after this many hops.",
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
