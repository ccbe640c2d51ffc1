from django import forms
from django.http import HttpRequest

from agents.forms import CODE, optional
from agents.models import Machine, Repository
from agents.skills.forms import lines
from core.pages import Form, TextField, picker
from knowledge.library import importing, pages
from knowledge.library.models import MAX_TITLE_CHARS, Audience, Page
from orgs.models import Member


def path_field(help_text: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": "runbooks/deploy", **CODE})
    return forms.CharField(widget=widget, help_text=help_text)


class WritingForm(Form):
    title = forms.CharField(max_length=MAX_TITLE_CHARS)
    text = TextField(
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 22, "class": "mono"}),
        help_text="Markdown. Link to a page with [[its name]] or [words](../folder/name.md).",
    )


class NewPageForm(WritingForm):
    path = path_field("Its folders and name, with / between them.")


class EditForm(WritingForm):
    revision = forms.IntegerField(widget=forms.HiddenInput)
    note = optional("What changed", "Kept with the version, if you publish now.")


def settings_form(request: HttpRequest, member: Member, page: Page) -> Form:
    people = Member.objects.visible_to(member).order_by("user__email")
    fields = {
        "path": path_field(
            "After a move, a [[wiki link]] by name or title still finds the page. Links that spell "
            "out its old path do not, and its own relative links start from the new folder."
        ),
        "audience": forms.ChoiceField(
            choices=Audience.choices,
            help_text="With “External too”, agents read its path, its present version and every "
            "later one where outsiders are present. Earlier versions stay inside.",
        ),
        "owners": picker(
            "Owners",
            [(person.user.email, str(person.user)) for person in people if person.may_act],
            "They publish, and decide on suggestions. Admins always may.",
        ),
    }
    return Form(request, fields=fields, editing=vars(page) | {"owners": pages.owner_emails(page)})


class RuleForm(Form):
    subject = forms.CharField(
        widget=forms.TextInput({"placeholder": "Incidents and outages", "autofocus": True}),
        help_text="In the words that such pages use.",
    )
    folder = forms.CharField(widget=forms.TextInput({"placeholder": "incidents", **CODE}))
    misfiled_in = lines("Known misfilings", "Folders where such pages wrongly end up, one a line.")
    external = forms.BooleanField(
        label="Agents in external places may know this subject and folder", required=False
    )


def import_options() -> dict[str, forms.Field]:
    return {
        "into": optional("Into the folder", placeholder="The top", **CODE),
        "keep_access": forms.BooleanField(
            label="Give new pages the audience and owners that their files name",
            help_text="Otherwise they are yours, and for the organisation only.",
            required=False,
        ),
    }


def upload_form(request: HttpRequest) -> Form:
    file = forms.FileField(
        widget=forms.FileInput({"accept": ".zip,.tar,.gz,.tgz,.md,.markdown"}),
        help_text=f"A zip or tar.gz of a folder, up to 50 MB and {importing.MAX_FILES:,} Markdown "
        "files, or one such file.",
    )
    return Form(request, fields={"file": file} | import_options(), files=request.FILES or None)


def git_form(request: HttpRequest, member: Member, more: dict[str, forms.Field]) -> Form:
    repositories = Repository.objects.managed_by(member).order_by("name")
    machines = Machine.objects.usable_by(member).order_by("-is_local", "name")
    fields: dict[str, forms.Field] = {
        "repository": forms.ModelChoiceField(repositories, empty_label=None),
        "machine": forms.ModelChoiceField(
            machines, empty_label=None, label="Machine that runs Git"
        ),
        "folder": forms.CharField(
            label="Folder in the repository",
            required=False,
            max_length=300,
            widget=forms.TextInput({"placeholder": "The top", **CODE}),
        ),
    }
    return Form(request, fields=fields | more)


def branch_field(*, new: bool) -> dict[str, forms.Field]:
    widget = forms.TextInput({"placeholder": "knowledge-export" if new else "Default", **CODE})
    label = "New branch" if new else "Branch"
    return {"branch": forms.CharField(label=label, required=new, max_length=200, widget=widget)}
