"""The REST API: every app's routes under one organisation, and one shape for errors."""

import json
from importlib.metadata import version
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.parser import Parser

import agents.api
import agents.mcp.api
import agents.pool_api
import agents.skills.api
import agents.upgrades.api
import approvals.api
import computers.api
import knowledge.library.api
import knowledge.memory.api
import orgs.api
import plans.api
import plans.runs.api
import platforms.rooms.api
import sessions.api
import sessions.pool_api
import sessions.skills.api
import triggers.actions.api
import triggers.checks.api
import triggers.gates.api
import triggers.judgements.api
import triggers.meetings.api
import triggers.responsibilities.api
import triggers.results.api
import triggers.schedules.api
import triggers.usage.api
import triggers.webhooks.api
from agentconsole import agent_access, call_graph
from agentconsole.config import api as config_api
from agentconsole.jobs import api as jobs_api
from agentconsole.overview import api as overview_api
from core import pages
from core.errors import Refusal
from orgs.access import ApiRequest
from platforms.console import account_api, connection_api, place_api
from platforms.github.triggers import api as repository_trigger_api
from platforms.handoffs import links as handoff_api
from platforms.holds import api as hold_api
from platforms.moderation import api as moderation_api

ORG = {"in": "path", "name": "org", "required": True, "example": "default"}


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """No view takes `org`, because the token check does; the description still needs it."""
        schema = super().get_openapi_schema(**options)
        for route, operations in schema["paths"].items():
            for operation in operations.values() if "{org}" in route else ():
                operation["parameters"].insert(0, ORG | {"schema": {"type": "string"}})
        return schema


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        body = json.loads(request.body)
        # JSON can spell half of a surrogate pair, which is not text and cannot be stored.
        json.dumps(body, ensure_ascii=False).encode()
        return body


api = Api(
    title="agentconsole",
    version=version("agentconsole"),
    description="Make a token on your profile page, or with `agentconsole add-user --token`.",
    urls_namespace="api",
    auth=orgs.api.TokenAuth(),
    parser=StrictParser(),
)
for app in (
    sessions.api,
    sessions.pool_api,
    platforms.rooms.api,
    connection_api,
    place_api,
    account_api,
    approvals.api,
    repository_trigger_api,
    hold_api,
    handoff_api,
    moderation_api,
    computers.api,
    knowledge.memory.api,
    agents.api,
    agents.mcp.api,
    agents.pool_api,
    agents.skills.api,
    agents.upgrades.api,
    sessions.skills.api,
    knowledge.library.api,
    triggers.schedules.api,
    triggers.webhooks.api,
    triggers.judgements.api,
    triggers.gates.api,
    triggers.usage.api,
    triggers.checks.api,
    triggers.results.api,
    triggers.actions.api,
    triggers.responsibilities.api,
    triggers.meetings.api,
    plans.api,
    plans.runs.api,
    config_api,
    jobs_api,
    agent_access,
    call_graph,
    overview_api,
    orgs.api,
):
    api.add_router("orgs/{org}/", app.router)


@api.get("me", response=orgs.api.MemberOut, tags=["Organisation"])
def whose_token(request: ApiRequest) -> orgs.api.MemberOut:
    return orgs.api.show_member(request.auth)


def error(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    return api.create_response(request, {"detail": detail}, status=status)


@api.exception_handler(Refusal)
def refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    field = f"{refusal.field}: " if refusal.field else ""
    return error(request, refusal.status, f"{field}{refusal}")


@api.exception_handler(AuthenticationError)
def unknown_token(request: HttpRequest, exception: Exception) -> HttpResponse:
    response = error(request, 401, "Send a valid API token as `Authorization: Bearer TOKEN`.")
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, problems: ValidationError) -> HttpResponse:
    """Names fields and causes, never values: one of them may be a secret."""
    lines = [f"{field_name(problem['loc'])}: {problem['msg']}" for problem in problems.errors[:10]]
    return error(request, 422, "; ".join(lines))


def field_name(location: tuple[str | int, ...]) -> str:
    return ".".join(str(part) for part in location[1:] if part != "body") or "body"


@api.exception_handler(HttpError)
def unreadable(request: HttpRequest, problem: HttpError) -> HttpResponse:
    cause = problem.__cause__
    if isinstance(cause, RequestDataTooBig):
        return pages.unreadable(request, cause)
    if isinstance(cause, json.JSONDecodeError):
        return error(request, 400, f"The body is not JSON: {cause}.")
    if isinstance(cause, UnicodeError):
        return error(request, 400, "The body is not valid UTF-8 text.")
    return error(request, problem.status_code, str(problem))
