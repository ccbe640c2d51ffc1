from datetime import datetime
from typing import Literal

from ninja import Query, Router
from pydantic import Field

from core.api import Body, Page, Paging, paged
from orgs.access import ApiRequest
from orgs.models import Member
from triggers import triggers
from triggers.models import Run
from triggers.responsibilities import checks, responsibilities
from triggers.responsibilities.models import Responsibility
from triggers.responsibilities.presets import PRESETS
from triggers.responsibilities.responsibilities import access_responsibility
from triggers.schedules import schedules
from triggers.schedules.api import ScheduleRun, show_run

router = Router(tags=["Responsibilities"])


class ResponsibilityChange(Body):
    name: str = ""
    agent: str = ""
    prompt: str = Field("", description="What to look for, and what is worth proposing.")
    cron: str = Field("", description="When it is checked. Empty for no set times.")
    timezone: str = "UTC"
    event: Literal["", "pull_merged"] = Field("", description="After which it is checked.")
    repository: str | None = Field(None, description="For the event. By default the agent's own.")
    place: str | None = Field(None, description="Whose audience it has. By default its editors.")
    paused: bool = False


class NewResponsibility(ResponsibilityChange):
    name: str
    agent: str
    preset: str = Field("", description=f"Fills in what is not given: {' or '.join(PRESETS)}.")


class ResponsibilityOut(ResponsibilityChange):
    id: str
    reading: str
    next_at: datetime | None
    problem: str = Field(description="Why it cannot be checked until someone changes something.")


class ResponsibilityCheck(ScheduleRun):
    proposals: list[str] = Field(description="The ids, among the approvals, of those it made.")


class CheckWanted(Body):
    event: str = Field("", max_length=50_000, description="What has happened. It is quoted.")


def show_check(member: Member, run: Run) -> ResponsibilityCheck:
    made = checks.proposals_of(member, [run]).values_list("pk", flat=True)
    return ResponsibilityCheck(**dict(show_run(member, run)), proposals=list(made))


def show(member: Member, row: Responsibility) -> ResponsibilityOut:
    values = {
        "agent": row.agent.name,
        "repository": row.repository and row.repository.name,
        "place": triggers.place_name(member, row),
        "problem": checks.obstacle(row),
    }
    plain = ResponsibilityOut.model_fields.keys() - values.keys()
    return ResponsibilityOut.model_validate(values | {name: getattr(row, name) for name in plain})


@router.get("responsibilities", response=Page[ResponsibilityOut])
def list_responsibilities(
    request: ApiRequest, paging: Query[Paging], agent: str = ""
) -> Page[ResponsibilityOut]:
    rows = responsibilities.listed(request.auth, agent)
    return paged(rows, paging, lambda row: show(request.auth, row))


@router.post("responsibilities", response={201: ResponsibilityOut})
def create_responsibility(request: ApiRequest, body: NewResponsibility) -> ResponsibilityOut:
    return show(request.auth, responsibilities.create_responsibility(request.auth, body.given()))


@router.get("responsibilities/{name}", response=ResponsibilityOut)
def get_responsibility(request: ApiRequest, name: str) -> ResponsibilityOut:
    return show(request.auth, access_responsibility(request.auth, name))


@router.patch("responsibilities/{name}", response=ResponsibilityOut)
def change_responsibility(
    request: ApiRequest, name: str, body: ResponsibilityChange
) -> ResponsibilityOut:
    row = access_responsibility(request.auth, name)
    return show(request.auth, responsibilities.save(request.auth, row, body.given()))


@router.delete("responsibilities/{name}", response={204: None})
def remove_responsibility(request: ApiRequest, name: str) -> None:
    triggers.remove(request.auth, access_responsibility(request.auth, name))


@router.get("responsibilities/{name}/checks", response=Page[ResponsibilityCheck])
def list_responsibility_checks(
    request: ApiRequest, name: str, paging: Query[Paging]
) -> Page[ResponsibilityCheck]:
    rows = schedules.history(access_responsibility(request.auth, name))
    return paged(rows, paging, lambda run: show_check(request.auth, run))


@router.post("responsibilities/{name}/checks", response={201: ResponsibilityCheck})
def check_responsibility_now(
    request: ApiRequest, name: str, body: CheckWanted | None = None
) -> ResponsibilityCheck:
    """Also the way to report an event of your own. Honours `Idempotency-Key`."""
    row, key = access_responsibility(request.auth, name), request.headers.get("Idempotency-Key", "")
    run = responsibilities.check_now(request.auth, row, body.event if body else "", key)
    return show_check(request.auth, run)
