from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from agentconsole.jobs import catalogue, plans, using, views
from agentconsole.jobs.inputs import Asking
from core.api import Body, Page
from orgs.access import ApiRequest

router = Router(tags=["Templates"])


class TemplateOut(BaseModel):
    name: str
    title: str
    summary: str


class InputOut(BaseModel):
    name: str
    kind: str
    label: str
    help: str
    default: str
    optional: bool
    choices: list[str] | None = Field(description="Those open to you. Null for one that is typed.")


class TemplateInFull(TemplateOut, plans.Plan):
    inputs: list[InputOut]


class Answers(Body):
    inputs: dict[str, str] = Field({}, description="By name. One left out gets its default.")


class Use(Answers):
    dry_run: bool = Field(False, description="Checks it all, and makes nothing.")


class Used(using.Made, plans.Plan):
    dry_run: bool


def brief(template: catalogue.Template) -> TemplateOut:
    return TemplateOut(name=template.key, title=template.title, summary=template.summary)


@router.get("templates", response=Page[TemplateOut])
def list_templates(request: ApiRequest) -> Page[TemplateOut]:
    return Page(items=[brief(template) for template in catalogue.every_template()], next=None)


@router.get("templates/{name}", response=TemplateInFull)
def read_template(request: ApiRequest, name: str) -> TemplateInFull:
    asking = Asking(request.auth, catalogue.access_template(name), {})
    inputs = [
        InputOut(
            **wanted.model_dump(include={"kind", "label", "help", "optional"}),
            name=key,
            default=asking.values[key],
            choices=list(asking.options[key]) if key in asking.options else None,
        )
        for key, wanted in asking.inputs.items()
    ]
    return TemplateInFull(**dict(brief(asking.template)), **dict(plans.plan(asking)), inputs=inputs)


@router.post("templates/{name}/apply", response=Used)
def apply_template(request: ApiRequest, name: str, body: Use) -> Used:
    """Makes all that the template describes, or nothing. It never changes what exists."""
    asking = Asking(request.auth, catalogue.access_template(name), body.inputs)
    made = using.use(asking, dry_run=body.dry_run)
    return Used(**dict(made), **dict(plans.plan(asking)), dry_run=body.dry_run)


@router.post("templates/{name}/file")
def download_template(request: ApiRequest, name: str, body: Answers) -> HttpResponse:
    """The filled-in YAML, for `agentconsole apply`. It makes nothing."""
    return views.download(Asking(request.auth, catalogue.access_template(name), body.inputs))
