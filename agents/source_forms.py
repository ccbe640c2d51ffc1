"""What the forms of skill libraries and plans share: a folder that a machine fetches from Git."""

from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, optional
from agents.models import Machine, Repository
from core.pages import Form
from orgs.models import Member


class GitSourceForm(Form):
    repository = optional(
        "Repository", "A URL, or the name of one that is registered.", list="known", **CODE
    )
    branch = optional("Branch", placeholder="Default", **CODE)
    machine = forms.ChoiceField(label="Fetched by", required=False)

    def __init__(self, request: HttpRequest, member: Member, **options: Any) -> None:
        super().__init__(request, **options)
        usable = Machine.objects.usable_by(member).order_by("-is_local", "name")
        names = [*usable.values_list("name", flat=True), self.initial.get("machine")]
        machine: Any = self.fields["machine"]
        machine.choices = [(name, name) for name in dict.fromkeys(filter(None, names))]
        self.known = Repository.objects.managed_by(member).order_by("name")


def stored(row: object) -> dict[str, Any]:
    """A library's or a plan's values, with its repository and its machine by name."""
    return vars(row) | {name: str(getattr(row, name) or "") for name in ("repository", "machine")}
