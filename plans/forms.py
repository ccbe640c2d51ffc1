from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, HoldersField, name_field, optional
from agents.models import Machine, Repository
from core.errors import Invalid
from core.pages import Form
from orgs.models import Member
from plans import plans
from plans.models import Plan


def archive_field() -> forms.FileField:
    return forms.FileField(
        label="Archive",
        required=False,
        widget=forms.FileInput({"accept": ".zip,.tar,.gz,.tgz"}),
        help_text="A zip or tar.gz of up to 50 MB. With the whole project in it, estimates count "
        "the files that the plan changes.",
    )


class PlanForm(Form):
    name = name_field("billing")
    kind = forms.ChoiceField(label="Source", choices=Plan.Kind.choices, required=False)
    repository = optional(
        "Repository", "A URL, or the name of one that is registered.", list="known", **CODE
    )
    branch = optional("Branch", placeholder="Default", **CODE)
    folder = optional("Folder", placeholder="Found, if there is one plan", **CODE)
    machine = forms.ChoiceField(label="Fetched by", required=False)

    def __init__(self, request: HttpRequest, member: Member, plan: Plan | None = None) -> None:
        editing = None
        if plan:
            rows = {name: str(getattr(plan, name) or "") for name in ("repository", "machine")}
            editing = vars(plan) | rows | plans.access_of(plan)
        super().__init__(
            request, editing=editing, fields={"files": archive_field()}, files=request.FILES or None
        )
        self.plan = plan
        self.initial.setdefault("kind", request.GET.get("kind"))
        usable = Machine.objects.usable_by(member).order_by("-is_local", "name")
        names = [*usable.values_list("name", flat=True), self.initial.get("machine")]
        machine: Any = self.fields["machine"]
        machine.choices = [(name, name) for name in dict.fromkeys(filter(None, names))]
        self.known = Repository.objects.managed_by(member).order_by("name")
        if plan:
            self.fields["name"].widget.attrs.pop("autofocus")
        if plan and plans.may_share(member, plan):
            self.fields["see"] = HoldersField(
                member, "Who may see it", "They read all its text, and can run it with an agent."
            )
            self.fields["edit"] = HoldersField(
                member, "Who may edit it", "They can also rename and remove it."
            )

    def split(self, values: dict[str, Any]) -> tuple[dict[str, Any], bytes | None]:
        """The plan's fields, and the upload if there is one."""
        kind, file = values.pop("kind"), values.pop("files")
        if (self.plan.kind if self.plan else kind) != Plan.Kind.UPLOAD:
            return values, None
        if not (file or self.plan):
            raise Invalid("Choose an archive or a folder.", "files")
        unused = ("machine", "branch", *(() if self.plan else ("repository",)))
        kept = {name: value for name, value in values.items() if name not in unused}
        return kept, file.read() if file else None
