"""The `agentconsole` MCP server, over streamable HTTP.

It keeps no state and sends no request of its own, so each POST is one JSON-RPC message and its
answer. The `mcp` package would bring a second web framework into the server for that much.
"""

import base64
import hmac
import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import BaseModel, StrictInt, StrictStr, ValidationError

from core import rows
from core.errors import Conflict, Forbidden, Invalid, Refusal, Unavailable
from core.http import LongPoll, answer_again_later
from daemon import wire
from orgs import secrets
from sessions import calls, loans, prompts, seams, turns
from sessions.models import Call, File, Session, Turn
from sessions.tools import mcp
from sessions.transcript import Transcript, writing

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
# Codex gives a tool 60 seconds unless it is told otherwise.
WAIT_SECONDS = 50
PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
INSTRUCTIONS = (
    "Your way to the team's other agents, places, repositories, approvers and MCP servers. A call "
    "that takes long answers “pending”; it goes on, so do not repeat it."
)
ONLY_LOOKS = "This session only looks, and may not use this tool. To get work done, call propose."


class Rpc(BaseModel):
    id: StrictInt | StrictStr | None = None  # A notification has none.
    method: str
    params: dict[str, Any] | None = None


@rows.prepared
def with_agent(session_id: str) -> QuerySet[Session]:
    of_machine = ["machine__token_digest", "machine__sealed_secrets", "machine__pool"]
    of_agent = ["removed_at", "evicted", "sealed_secrets", "pool", *of_machine]
    read = ["org", "conversation", "is_untrusted", "is_read_only", "has_borrowed", "has_demands"]
    read += of_machine + [f"agent__{field}" for field in of_agent]
    found = Session.objects.filter(pk=session_id).select_related("agent__machine", "machine")
    return found.only(*read).annotate(is_backstage=F("conversation__is_backstage"))


def is_backstage(session: Session) -> bool:
    return bool(vars(session)["is_backstage"])


def has_few_tools(session: Session) -> bool:
    return is_backstage(session) or session.is_untrusted


def session_for(token: str) -> Session | None:
    session_id = token.removeprefix("acs_").partition("_")[0]
    session = next(iter(with_agent(session_id)), None)
    if session is None or session.agent.removed_at or session.agent.evicted:
        return None
    if (machine := session.next_machine) is None:
        return None
    # While the key is being changed, another process may have made it with the other one.
    made = (prompts.gateway_token(session.pk, machine.token_digest, k) for k in secrets.all_keys())
    return session if any(hmac.compare_digest(t.encode(), token.encode()) for t in made) else None


@csrf_exempt
@require_POST
def endpoint(request: HttpRequest) -> HttpResponse:
    if request.headers.get("Origin", settings.PUBLIC_URL) != settings.PUBLIC_URL:
        return error(None, INVALID_REQUEST, "The gateway is not for other sites' pages.", 403)
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    session = session_for(token)
    if session is None:
        return error(None, INVALID_REQUEST, "This is not the token of a session.", 401)
    try:
        rpc = Rpc.model_validate_json(request.body)
    except ValidationError as problem:
        is_json = problem.errors()[0]["type"] != "json_invalid"
        return error(None, INVALID_REQUEST if is_json else PARSE_ERROR, describe(problem), 400)
    if rpc.id is None:
        return HttpResponse(status=202)
    params = rpc.params or {}
    match rpc.method:
        case "initialize":
            result = greeting(params.get("protocolVersion"))
        case "ping":
            result = {}
        case "tools/list":
            own = [listing(name, seams.tools[name]) for name in offered(session)]
            result = {"tools": own + relayed(session)}
        case "tools/call" if "call" in request.META:
            # After a wait this view runs a second time, and must only look how the call stands.
            result = standing(request, request.META["call"])
        case "tools/call" if is_known(session, params.get("name")):
            result = call_tool(request, session, token, params["name"], params.get("arguments"))
        case "tools/call":
            names = offered(session) + [tool["name"] for tool in relayed(session)]
            return error(rpc.id, INVALID_PARAMS, f"The tools are: {', '.join(names)}.")
        case _:
            return error(rpc.id, NO_SUCH_METHOD, "This server has only tools.")
    return JsonResponse({"jsonrpc": "2.0", "id": rpc.id, "result": result})


def error(request_id: int | str | None, code: int, message: str, status: int = 200) -> JsonResponse:
    body = {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
    return JsonResponse(body, status=status)


def describe(problem: ValidationError) -> str:
    """Names fields and causes, never values."""
    causes = ((".".join(map(str, e["loc"])), e["msg"]) for e in problem.errors()[:10])
    return "; ".join(f"{field[:100]}: {cause}" if field else cause for field, cause in causes)


def greeting(wanted: object) -> dict[str, Any]:
    return {
        "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": wire.GATEWAY_NAME, "version": version("agentconsole")},
        "instructions": INSTRUCTIONS,
    }


def relayed(session: Session) -> list[dict[str, Any]]:
    listed = [] if has_few_tools(session) else mcp.listings(session)
    return [t for t in listed if t["annotations"]["readOnlyHint"] or not session.is_read_only]


def may_call(session: Session, tool: seams.Tool) -> bool:
    return tool.read_only or tool.works_read_only or not session.is_read_only


def offered(session: Session) -> list[str]:
    if is_backstage(session):
        return [name for name, tool in seams.tools.items() if tool.works_backstage]
    tools = {n: t for n, t in seams.tools.items() if t.works_untrusted or not session.is_untrusted}
    tools = {name: tool for name, tool in tools.items() if may_call(session, tool)}
    conditions = {tool.is_offered for tool in tools.values()}
    met = {condition for condition in conditions if condition is None or condition(session)}
    return [name for name, tool in tools.items() if tool.is_offered in met]


def listing(name: str, tool: seams.Tool) -> dict[str, Any]:
    schema = tool.arguments.model_json_schema()
    schema.pop("description", None)
    return {
        "name": name,
        "description": tool.description,
        "inputSchema": schema,
        "annotations": {"readOnlyHint": tool.read_only},
        "_meta": {"anthropic/alwaysLoad": True},  # Else Claude Code must search for it first.
    }


def is_known(session: Session, name: object) -> bool:
    if has_few_tools(session):
        return name in offered(session)
    return isinstance(name, str) and (name in seams.tools or mcp.is_registered(session, name))


def call_tool(
    request: HttpRequest, session: Session, token: str, name: str, arguments: Any
) -> dict[str, Any]:
    arguments = without_secrets(session, token, arguments)
    try:
        outcome = (run if name in seams.tools else relay)(session, name, arguments)
    except Refusal as refusal:
        field = f"{refusal.field}: " if refusal.field else ""
        return answer(f"{field}{refusal}", failed=True)
    return standing(request, outcome.pk) if isinstance(outcome, Call) else outcome


def standing(request: HttpRequest, call_id: str) -> dict[str, Any]:
    request.META["call"] = call_id
    call = calls.collect(call_id)
    if call.state != Call.State.OPEN:
        return call.answer or answer(call.result, failed=call.failed, image=call.image)
    has_ended = Call.objects.filter(pk=call.pk).exclude(state=Call.State.OPEN).exists
    answer_again_later(request, LongPoll(calls.topic(call.pk), WAIT_SECONDS, has_ended))
    return answer(
        f"pending: this call goes on, so do not repeat it. Call wait_for with call={call.pk} to "
        "wait longer, or end your turn: the outcome then comes as a message."
    )


def without_secrets(session: Session, token: str, arguments: Any) -> Any:
    """Arguments come straight from the runtime, past the daemon that masks all else."""
    holders = (session.agent, session.host)
    known = [token, *(v for row in holders for v in secrets.unseal(row.sealed_secrets).values())]
    known += loans.tokens(session)

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {secrets.mask(key, known): masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(item) for item in value]
        return secrets.mask(value, known) if isinstance(value, str) else value

    return {} if arguments is None else masked(arguments)


@rows.prepared
def running_turns(session_id: str, machine_id: str) -> QuerySet[Turn]:
    running = Turn.objects.filter(state__in=Turn.ACTIVE, machine=machine_id, stopped_by="")
    return running.filter(session=session_id).defer("inbox", "answer", "briefing", "prompts")


@contextmanager
def during_turn(session: Session) -> Iterator[tuple[Transcript, Turn]]:
    with writing(session.pk) as transcript:
        turn = next(iter(running_turns(session.pk, session.host.pk)), None)
        if turn is None:
            raise Conflict("Tools work only during a turn, and this session has none running.")
        turn.session = transcript.session
        if turn.state == Turn.State.CLAIMED:
            turns.start(transcript, turn)  # The call has overtaken the daemon's own word of it.
        yield transcript, turn


def run(session: Session, name: str, arguments: Any) -> dict[str, Any] | Call:
    tool = seams.tools[name]
    if not may_call(session, tool):
        raise Forbidden(ONLY_LOOKS)
    try:
        checked = tool.arguments.model_validate_json(json.dumps(arguments))
    except ValidationError as problem:
        raise Invalid(describe(problem)) from None
    with during_turn(session) as (transcript, turn):
        outcome = tool.run(transcript, turn, checked)
    if isinstance(outcome, Call):
        return outcome
    return answer(outcome if isinstance(outcome, str) else outcome())


def relay(session: Session, name: str, arguments: Any) -> dict[str, Any] | Call:
    with during_turn(session) as (transcript, turn):
        if session.is_read_only and name not in (tool["name"] for tool in relayed(session)):
            raise Forbidden(ONLY_LOOKS)
        begun = mcp.begin(transcript, turn, name, arguments)
    return (begun.await_briefly() or begun.call) if isinstance(begun, mcp.Flight) else begun


def answer(text: str, *, failed: bool = False, image: File | None = None) -> dict[str, Any]:
    content = [{"type": "text", "text": text}]
    if image:
        try:
            with image.content.open("rb") as file:
                data = base64.b64encode(file.read()).decode()
        except Unavailable as outage:  # The outcome is told only once, so it goes without.
            return answer(f"{text} The picture cannot be shown. {outage}", failed=failed)
        content.append({"type": "image", "data": data, "mimeType": image.media_type})
    return {"content": content, "isError": failed}
