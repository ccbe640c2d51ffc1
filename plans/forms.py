from typing import Any

from django import forms
from django.http import HttpRequest

from agents.forms import CODE, HoldersField, name_field, optional
from agents.source_forms import GitSourceForm, stored
from core.errors import Invalid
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


class PlanForm(GitSourceForm):
    name = name_field("billing")
    kind = forms.ChoiceField(label="Source", choices=Plan.Kind.choices, required=False)
    folder = optional("Folder", placeholder="Found, if there is one plan", **CODE)

    def __init__(self, request: HttpRequest, member: Member, plan: Plan | None = None) -> None:
        editing = stored(plan) | plans.access_of(plan) if plan else None
        upload = {"files": archive_field()}
        super().__init__(
            request, member, editing=editing, fields=upload, files=request.FILES or None
        )
        self.plan = plan
        self.initial.setdefault("kind", request.GET.get("kind"))
        if plan:
            self.fields["name"].widget.attrs.pop("autofocus")
        if plan and plan.kind == Plan.Kind.UPLOAD:
            self.fields["repository"].help_text += " Runs push to it, or else to their agent's own."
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
