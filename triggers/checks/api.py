from datetime import datetime
from typing import Any, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from core.api import Body, Page, Paging, paged
from orgs.access import ApiRequest
from orgs.models import Member
from triggers.checks import checks, demands, scripts
from triggers.checks.models import DEFAULT_TRIES, Check, Script

router = Router(tags=["Checks"])


class CheckChange(Body):
    name: str = ""
    result_schema: dict[str, Any] = Field({}, description="A JSON Schema.")
    validator: str = Field("", description="A shell command. Exit 0 accepts, 1 sends back.")
    validator_seconds: int = Field(60, description="Also for each run of a script.")
    tries: int = DEFAULT_TRIES
    keeps_script: bool = False
    second_agent: str | None = Field(None, description="It does the same task, to compare with.")
    confirm: Literal["always", "disputed", "never"] = "always"
    outbound_url: str = Field("", description="A result goes on to it, signed.")
    next_agent: str | None = Field(None, description="A result goes on to it.")


class NewCheck(CheckChange):
    name: str
    agent: str
    result_schema: dict[str, Any] = Field(description="A JSON Schema.")


class CheckOut(BaseModel):
    """What may be null is so for those who do not manage its agent."""

    name: str
    agent: str
    result_schema: dict[str, Any]
    validator: str | None = None
    validator_seconds: int
    tries: int
    keeps_script: bool
    second_agent: str | None = None
    confirm: Check.Confirm
    outbound_url: str | None = None
    next_agent: str | None = None


class CheckWithSecret(CheckOut):
    secret: str = Field(description="It signs what goes to `outbound_url`. Shown only this once.")


class CheckTest(Body):
    result: Any


class CheckReading(BaseModel):
    fits: bool
    problems: list[str]


class ScriptChange(Body):
    is_shared: bool = Field(description="Whether it serves everyone, or only its asker.")


class ScriptOut(BaseModel):
    id: str
    text: str
    asker: str
    is_shared: bool
    runs: int
    failures: int = Field(description="Runs after which the agent had to take over.")
    ran_at: datetime | None
    created_at: datetime


def describe(member: Member, check: Check) -> dict[str, Any]:
    values = checks.settings_for(member, check)
    values["result_schema"] = values.pop("schema")
    return values


def save(member: Member, check: Check | None, values: dict[str, Any]) -> Check:
    """Takes a body's fields. Pydantic has a use of its own for the name `schema`."""
    if "result_schema" in values:
        demands.check_schema(values["result_schema"], "result_schema")
    values = {name.removeprefix("result_"): value for name, value in values.items()}
    return checks.change(member, check, values) if check else checks.create(member, values)


def show_script(script: Script) -> ScriptOut:
    return ScriptOut.model_validate(script, from_attributes=True)


@router.get("checks", response=Page[CheckOut])
def list_checks(request: ApiRequest, paging: Query[Paging], agent: str = "") -> Page[CheckOut]:
    rows = checks.listed(request.auth, agent)
    return paged(rows, paging, lambda check: CheckOut(**describe(request.auth, check)))


@router.post("checks", response={201: CheckWithSecret})
def create_check(request: ApiRequest, body: NewCheck) -> CheckWithSecret:
    check = save(request.auth, None, body.given())
    return CheckWithSecret(**describe(request.auth, check), secret=check.secret)


@router.get("checks/{name}", response=CheckOut)
def get_check(request: ApiRequest, name: str) -> CheckOut:
    return CheckOut(**describe(request.auth, checks.access(request.auth, name)))


@router.patch("checks/{name}", response=CheckOut)
def change_check(request: ApiRequest, name: str, body: CheckChange) -> CheckOut:
    check = save(request.auth, checks.access(request.auth, name), body.given())
    return CheckOut(**describe(request.auth, check))


@router.delete("checks/{name}", response={204: None})
def remove_check(request: ApiRequest, name: str) -> None:
    """With its kept scripts. Its results stay. 409 while anything demands it."""
    checks.remove(request.auth, checks.access(request.auth, name))


@router.post("checks/{name}/secret", response=CheckWithSecret)
def renew_check_secret(request: ApiRequest, name: str) -> CheckWithSecret:
    checks.renew_secret(request.auth, check := checks.access(request.auth, name))
    return CheckWithSecret(**describe(request.auth, check), secret=check.secret)


@router.post("checks/{name}/test", response=CheckReading)
def test_check(request: ApiRequest, name: str, body: CheckTest) -> CheckReading:
    """Holds a value against the schema. It runs no validator, and stores nothing."""
    problems = demands.problems(checks.access_managed(request.auth, name).schema, body.result)
    return CheckReading(fits=not problems, problems=problems)


@router.get("checks/{name}/scripts", response=Page[ScriptOut])
def list_scripts(request: ApiRequest, name: str, paging: Query[Paging]) -> Page[ScriptOut]:
    rows = scripts.listed(request.auth, checks.access(request.auth, name))
    return paged(rows, paging, show_script)


@router.get("checks/{name}/scripts/{id}", response=ScriptOut)
def get_script(request: ApiRequest, name: str, id: str) -> ScriptOut:
    return show_script(scripts.access(request.auth, checks.access(request.auth, name), id))


@router.patch("checks/{name}/scripts/{id}", response=ScriptOut)
def share_script(request: ApiRequest, name: str, id: str, body: ScriptChange) -> ScriptOut:
    check = checks.access(request.auth, name)
    return show_script(scripts.share(request.auth, check, id, is_shared=body.is_shared))


@router.delete("checks/{name}/scripts/{id}", response={204: None})
def forget_script(request: ApiRequest, name: str, id: str) -> None:
    scripts.forget(request.auth, checks.access(request.auth, name), id)
