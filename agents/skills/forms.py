from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, HoldersField, name_field, optional
from agents.skills import libraries, tuning
from agents.skills.models import Enabled, Library
from agents.source_forms import GitSourceForm, stored
from core.pages import Form, TextField, picker, text_area
from orgs.models import Group, Member

SCHEDULES = {5: "Every 5 minutes", 15: "Every 15 minutes", 60: "Hourly", 1440: "Daily", 0: "Never"}
PRIORITIES = [(2, "Highest"), (1, "Higher"), (0, "Normal"), (-1, "Lower"), (-2, "Lowest")]


class LinesField(TextField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).split("\n") if line.strip()]


def lines(label: str, help_text: str) -> LinesField:
    widget = forms.Textarea({"rows": 4})
    return LinesField(label=label, help_text=help_text, required=False, widget=widget)


def archive_field() -> forms.FileField:
    widget = forms.FileInput({"accept": ".zip,.skill,.tar,.gz,.tgz"})
    limit = "A zip or tar.gz of up to 50 MB, with a SKILL.md for each skill."
    return forms.FileField(label="Archive", required=False, widget=widget, help_text=limit)


class SourceForm(GitSourceForm):
    name = name_field("runbooks")
    folder = optional("Folder", placeholder="All of it", **CODE)
    token = forms.CharField(
        label="Access token",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="For a private https URL. Without one, the machine's own credential is used.",
    )

    def __init__(self, request: HttpRequest, member: Member, **options: Any) -> None:
        super().__init__(request, member, **options)
        self.fields["see"] = HoldersField(
            member, "Who may see it", "They can enable its skills for the agents that they edit."
        )


class NewLibraryForm(SourceForm):
    kind = forms.ChoiceField(label="Source", choices=Library.Kind.choices)
    file = archive_field()

    def __init__(self, request: HttpRequest, member: Member) -> None:
        initial = {"see": [Group.EVERYONE], "kind": request.GET.get("kind")}
        super().__init__(request, member, files=request.FILES or None, initial=initial)


class SettingsForm(SourceForm):
    description = optional("Description")
    sync_minutes = forms.TypedChoiceField(label="Sync on a schedule", coerce=int)
    hold_worse = forms.BooleanField(
        label="Hold a new version that fails an eval case which the present one passes",
        required=False,
    )

    def __init__(self, request: HttpRequest, member: Member, library: Library) -> None:
        super().__init__(request, member, editing=stored(library) | libraries.access_of(library))
        self.fields["name"].widget.attrs.pop("autofocus")
        self.fields["edit"] = HoldersField(member, "Who may edit it", "Admins always may.")
        self.fields["token"].help_text = "Leave it empty to keep the repository's credential."
        self.fields["see"].help_text += " An agent keeps them until it is taken off the Skills tab."
        schedule: Any = self.fields["sync_minutes"]
        minutes = library.sync_minutes
        schedule.choices = SCHEDULES | {minutes: SCHEDULES.get(minutes, f"Every {minutes} minutes")}
        for name in libraries.ONLY_FOR_GIT if library.kind != Library.Kind.GIT else ():
            self.fields.pop(name, None)


class UploadForm(Form):
    file = archive_field()


class SkillForm(Form):
    name = name_field("rotate-certificates")
    description = text_area("Description", 2, "What it does, and when to use it.")
    triggers = lines("Triggers", "What people say to ask for it, one phrase a line.")
    body = text_area(
        "Procedure", 16, "In Markdown. An agent reads it when it opens the skill.", **CODE
    )


class FileForm(Form):
    path = forms.CharField(
        widget=forms.TextInput({"placeholder": "deploy/scripts/check.sh", **CODE})
    )
    text = TextField(
        label="Content", strip=False, required=False, widget=forms.Textarea({"rows": 24, **CODE})
    )


class TuningForm(Form):
    phrases = lines(
        "Added phrases", f"One a line, up to {tuning.MAX_PHRASES}. Agents are told them."
    )
    priority = forms.TypedChoiceField(
        choices=PRIORITIES, coerce=int, help_text="It decides close calls, and the table's order."
    )


def case_form(request: HttpRequest, library: Library, **options: Any) -> Form:
    names = [("", "No skill"), *((skill.name, skill.name) for skill in library.skills)]
    example = forms.TextInput({"placeholder": "What somebody would ask", "autocomplete": "off"})
    fields = {
        "intent": forms.CharField(label="Input", widget=example),
        "expected": forms.ChoiceField(choices=names, required=False),
    }
    return Form(request, fields=fields, **options)


def enabling_form(request: HttpRequest, library: Library, row: Enabled | None) -> Form:
    names = {skill.name for skill in library.skills} | set(row.names if row else ())
    fields = {
        "every_skill": forms.BooleanField(label="Every skill, later ones too", required=False),
        "names": picker("Only these", [(name, name) for name in sorted(names)]),
    }
    return Form(request, fields=fields, editing=vars(row) if row else None)
