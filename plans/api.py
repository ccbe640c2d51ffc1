from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import Annotated, Any, Literal

from django.http import HttpRequest
from ninja import Query, Router
from ninja.decorators import decorate_view
from pydantic import BaseModel, Field

from core.api import Body, Page, Paging, paged
from core.errors import Invalid
from orgs.access import ApiRequest
from orgs.grants import Holders
from plans import content_api, plans
from plans.models import Plan

router = Router(tags=["Plans"])
router.add_router("", content_api.router)

Size = Annotated[int, Field(ge=0, le=2**40)]


class PlanChange(Body):
    name: str = ""
    files: dict[str, str] = Field({}, description="Each file's text, by its path within the plan.")
    sizes: dict[str, Size | None] | None = Field(
        None, description="With `files`: each target file's bytes. One left out is a new file."
    )
    repository: str = Field("", description="A name or a URL. Without `files`, it is read there.")
    branch: str = ""
    folder: str = Field("", description="Within the repository. Found if it holds only one plan.")
    machine: str = Field("", description="The one that fetches the repository.")
    see: Holders = Holders()
    edit: Holders = Holders()


class NewPlan(PlanChange):
    name: str


class PlanOut(BaseModel):
    name: str
    title: str
    kind: Plan.Kind
    state: Literal["ready", "broken", "cycle"]
    repository: str | None
    branch: str
    folder: str
    machine: str | None
    commit: str
    read_at: datetime
    has_sizes: bool = Field(description="If not, estimates take each target file to be new.")
    features: int
    stories: int
    tasks: int
    see: Holders
    edit: Holders


def describe(plan: Plan) -> PlanOut:
    edition = plan.current
    return PlanOut(
        **{name: getattr(plan, name) for name in ("name", "kind", "branch", "folder", "read_at")},
        **{name: edition.summary.get(name, 0) for name in ("features", "stories", "tasks")},
        **plans.access_of(plan),
        title=edition.summary.get("title", ""),
        state=edition.state,
        repository=plan.repository.name if plan.repository else None,
        machine=plan.machine.name if plan.machine else None,
        commit=edition.commit,
        has_sizes=edition.has_sizes,
    )


def split(body: PlanChange) -> tuple[dict[str, Any], plans.Texts | None]:
    values = body.given()
    files, sizes = values.pop("files", None), values.pop("sizes", None)
    if files is None and sizes is not None:
        raise Invalid("Sizes go with `files`.", "sizes")
    known = sizes and {path: size for path, size in sizes.items() if size is not None}
    return values, None if files is None else plans.Texts(files, known)


def roomy(view: Callable[..., Any]) -> Callable[..., Any]:
    """A large plan's files exceed what Django lets a JSON body hold."""

    @wraps(view)
    def with_body(request: HttpRequest, **path: str) -> Any:
        request._body = request.read()
        return view(request, **path)

    return with_body


@router.get("plans", response=Page[PlanOut])
def list_plans(request: ApiRequest, paging: Query[Paging]) -> Page[PlanOut]:
    return paged(plans.listed(request.auth), paging, describe)


@router.post("plans", response={201: PlanOut})
@decorate_view(roomy)
def add_plan(request: ApiRequest, body: NewPlan) -> PlanOut:
    """A broken plan is kept too: see `state`. It is private until you give `see` or `edit`."""
    return describe(plans.add(request.auth, *split(body)))


@router.get("plans/{name}", response=PlanOut)
def get_plan(request: ApiRequest, name: str) -> PlanOut:
    return describe(plans.access(request.auth, name))


@router.patch("plans/{name}", response=PlanOut)
@decorate_view(roomy)
def change_plan(request: ApiRequest, name: str, body: PlanChange) -> PlanOut:
    """`files` replaces them all. A run that has begun keeps those that it began with."""
    return describe(plans.change(request.auth, plans.access(request.auth, name), *split(body)))


@router.put("plans/{name}", response=PlanOut)
@decorate_view(roomy)
def put_plan(request: ApiRequest, name: str, body: PlanChange) -> PlanOut:
    """Adds it, or changes the one of this name."""
    values, texts = split(body)
    if plan := plans.listed(request.auth).filter(name=name).first():
        return describe(plans.change(request.auth, plan, values, texts))
    return describe(plans.add(request.auth, values | {"name": name}, texts))


@router.post("plans/{name}/archive", response=PlanOut)
def upload_plan(request: ApiRequest, name: str, folder: str = "") -> PlanOut:
    """Adds or replaces it from a zip or tar.gz: of the plan, or of the whole project.

    The archive is the body, or the multipart field `file`.
    """
    is_form = request.content_type == "multipart/form-data"
    if is_form and "file" not in request.FILES:
        raise Invalid("Send the archive in the field “file”.", "file")
    file: Any = request.FILES["file"] if is_form else request
    values = {"folder": folder} if folder else {}
    if plan := plans.listed(request.auth).filter(name=name).first():
        return describe(plans.change(request.auth, plan, values, file.read()))
    return describe(plans.add(request.auth, values | {"name": name}, file.read()))


@router.post("plans/{name}/refresh", response=PlanOut)
def refresh_plan(request: ApiRequest, name: str) -> PlanOut:
    """Reads it from its repository again, and answers when that is done."""
    plans.refresh(request.auth, plan := plans.access(request.auth, name))
    return describe(plan)


@router.delete("plans/{name}", response={204: None})
def remove_plan(request: ApiRequest, name: str) -> None:
    plans.remove(request.auth, plans.access(request.auth, name))
