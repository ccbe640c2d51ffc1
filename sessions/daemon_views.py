"""What a daemon fetches over HTTP, for sessions that are on its machine."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST
from pydantic import ValidationError

from agents import draining, issuers, machines, pool_tokens, pools
from agents.models import Machine
from core.errors import Forbidden, Invalid, Refusal, TooLarge, get_or_refuse
from daemon.wire import pools as pool_wire
from daemon.wire import tokens
from sessions import export, failover, files, loans
from sessions.models import File, Session


@require_GET
def attachment(request: HttpRequest, id: str) -> HttpResponseBase:
    own = Session.objects.filter(machine=machines.calling(request))
    rows = File.objects.filter(Q(session__in=own) | Q(thread__in=own.values("conversation")))
    return files.respond(get_or_refuse(rows, pk=id, purpose=File.Purpose.ATTACHMENT))


@require_GET
def history(request: HttpRequest, id: str) -> HttpResponse:
    session = get_or_refuse(Session.objects.filter(machine=machines.calling(request)), pk=id)
    return HttpResponse(export.history(session), content_type="text/markdown; charset=utf-8")


@csrf_exempt
@require_POST
def token(request: HttpRequest) -> HttpResponse:
    machine = machines.calling(request)
    try:
        wanted = tokens.Wanted.model_validate_json(request.body)
    except ValidationError:
        raise Invalid("This is no request for a token.") from None
    if not wanted.ticket:
        session = get_or_refuse(Session.objects.filter(machine=machine), pk=wanted.session)
    answer = tokens.Token()
    try:
        if wanted.ticket:
            answer.value = issuers.redeem(machine, wanted.ticket)
        else:
            answer.value = loans.lend(session, wanted.url, exactly=wanted.exactly)
    except Refusal as refusal:
        # Not as a status: at a 503 the daemon would wait for the server to come back.
        answer.problem = str(refusal)
    return JsonResponse(answer.model_dump(), headers={"Cache-Control": "no-store"})


@csrf_exempt
@require_POST
def enrol(request: HttpRequest) -> HttpResponse:
    given = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if not given.startswith(f"{pool_wire.TOKEN_PREFIX}_"):
        raise Forbidden("This is not a pool's token.")
    try:
        wish = pool_wire.Enrol.model_validate_json(request.body)
    except ValidationError:
        raise Invalid("This is no request to enrol.") from None
    answer = pool_wire.Enrolled()
    try:
        answer.is_changed = pool_tokens.enrol(given, wish)
    except Refusal as refusal:
        answer.problem = str(refusal)  # The daemon shows it, and reads no error's body.
    return JsonResponse(answer.model_dump())


def short_lived(request: HttpRequest) -> Machine:
    machine = machines.calling(request)
    if not machine.enrolled_with_id:
        raise Forbidden("Only a machine that enrolled with a pool token leaves by itself.")
    return machine


@csrf_exempt
@require_POST
def leaving(request: HttpRequest) -> HttpResponse:
    draining.set_draining(short_lived(request), draining.LEAVING, draining=True)
    return HttpResponse(status=204)


@csrf_exempt
@require_POST
def patch(request: HttpRequest, id: str) -> HttpResponse:
    session = get_or_refuse(Session.objects.filter(machine=short_lived(request)), pk=id)
    body = request.read(pool_wire.MAX_PATCH_BYTES + 1)
    if len(body) > pool_wire.MAX_PATCH_BYTES:
        raise TooLarge(f"A patch may have {pool_wire.MAX_PATCH_BYTES >> 20} MiB.")
    failover.keep_patch(session, body)
    return HttpResponse(status=204)


@csrf_exempt
@require_POST
def left(request: HttpRequest) -> HttpResponse:
    pools.retire(short_lived(request), "was stopped")
    return HttpResponse(status=204)


POOL_URLS = [
    path(pool_wire.ENROL_PATH.lstrip("/"), enrol),
    path(pool_wire.LEAVING_PATH.lstrip("/"), leaving),
    path(f"{pool_wire.PATCH_PATH.lstrip('/')}<id>", patch),
    path(pool_wire.LEFT_PATH.lstrip("/"), left),
]
