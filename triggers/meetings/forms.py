import contextlib
import re
from datetime import date
from pathlib import PurePath
from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, name_field, optional
from agents.models import Repository
from core.errors import Invalid
from core.pages import Form, text_area
from orgs.models import Member
from triggers.forms import pickers, stored, whole_number
from triggers.meetings import meetings, projects, transcripts
from triggers.meetings.models import MAX_TITLE_CHARS, Project
from triggers.schedules.forms import zone_choices

DATE = re.compile(r"(\d{4})[-_.](\d\d)[-_.](\d\d)")


def project_pickers(member: Member, place: str | None = None) -> dict[str, forms.Field]:
    names = Repository.objects.visible_to(member).order_by("name").values_list("name", flat=True)
    place_help = "Whoever reads this place reads the meetings, and can add one."
    fields = pickers(member, place, "Agent that writes them up", place_help)
    fields["repository"] = forms.ChoiceField(
        label="Documentation repository",
        choices=[("", "The agent's own"), *((name, name) for name in names)],
        required=False,
        help_text="Whoever reads it reads every transcript.",
    )
    return fields


class NewProjectForm(Form):
    name = name_field("atlas")


class ProjectForm(Form):
    name = forms.CharField()
    folder = optional("Folder", "It holds meetings/. By default the project's name.", **CODE)
    timezone = forms.ChoiceField(
        label="Time zone", choices=zone_choices, help_text="It decides a meeting's date."
    )
    prompt = text_area("More instructions for a write-up", 4, "Such as where the designs are.")
    spoken_names = optional("Also called", "What people call the agent aloud, with commas.")
    listen_seconds = whole_number(
        "Seconds that it may lag", "Unless it is addressed, or a decision is heard."
    )

    def __init__(self, request: HttpRequest, member: Member, project: Project) -> None:
        editing = stored(member, project) | {"repository": project.repository.name}
        super().__init__(request, editing=editing, fields=project_pickers(member, editing["place"]))


class MeetingForm(Form):
    title = optional("Title", "", placeholder="Weekly sync")

    def __init__(self, request: HttpRequest, member: Member) -> None:
        known = sorted(
            projects.listed(member), key=lambda row: (not meetings.may_add(member, row), row.name)
        )
        choices = [(row.name, row.name) for row in known if meetings.may_drive(member, row)]
        fields = {
            "project": forms.ChoiceField(choices=choices, widget=forms.Select({"autofocus": True}))
        }
        initial = {"project": request.GET.get("project")}
        super().__init__(request, fields=fields, initial=initial, files=request.FILES or None)
        self.order_fields(["project"])


class TranscriptForm(MeetingForm):
    field_order = ["file", "text"]
    file = forms.FileField(
        label="Transcript",
        required=False,
        widget=forms.FileInput({"accept": ".txt,.vtt,.srt,.md,text/*"}),
        help_text=f"Text, WebVTT or SRT, up to {transcripts.MAX_BYTES >> 20} MB. Its name gives "
        "the title and the date, unless you do.",
    )
    text = text_area("Or paste it", 4)
    date = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))


def transcript_in(values: dict[str, Any]) -> tuple[str, str, date | None]:
    """Its text, title and date."""
    file = values["file"]
    if bool(file) == bool(values["text"]):
        raise Invalid("Choose a file or paste the transcript, one of the two.", "file")
    if file is None:
        return values["text"], values["title"], values["date"]
    text = transcripts.decode(file.read(transcripts.MAX_BYTES + 1), file.name)
    title, day = read_name(file.name)
    return transcripts.checked(text, file.name), values["title"] or title, values["date"] or day


def read_name(name: str) -> tuple[str, date | None]:
    stem, day = PurePath(name).stem, None
    if found := DATE.search(stem):
        with contextlib.suppress(ValueError):
            day = date(*map(int, found.groups()))
            stem = stem.replace(found[0], " ")
    return re.sub(r"[\s_-]+", " ", stem).strip()[:MAX_TITLE_CHARS], day


class RetryForm(Form):
    title = forms.CharField(
        max_length=MAX_TITLE_CHARS,
        help_text="It names the file.",
        widget=forms.TextInput({"autofocus": True}),
    )
