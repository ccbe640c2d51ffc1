"""Where a meeting service or a script posts a transcript."""

import datetime

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods
from pydantic import BaseModel, ConfigDict, ValidationError

from core import signatures
from core.errors import Invalid, Refusal
from core.ids import new_key
from sessions.gateway import describe
from triggers.meetings import meetings, transcripts
from triggers.meetings.models import Project

# JSON may spell each character of a transcript with six bytes.
MAX_BODY_BYTES = 6 * transcripts.MAX_BYTES
FORM = "multipart/form-data"


class Sent(BaseModel):
    """A service sends more than we ask for, so other fields are no error."""

    model_config = ConfigDict(defer_build=True)

    text: str
    title: str = ""
    date: datetime.date | None = None


@csrf_exempt
@require_http_methods(["POST", "PUT"])
def receive(request: HttpRequest, id: str) -> HttpResponse:
    project = Project.objects.present().filter(pk=id).first()
    body = request.read(MAX_BODY_BYTES + 1)
    is_signed = signatures.is_signed(request, body, project.secret if project else new_key())
    if not (project and is_signed):
        return signatures.wrong_secret()
    try:
        sent, key = read(request, body), request.headers.get("Idempotency-Key", "")
        meeting, is_new = meetings.add(project, None, sent.text, sent.title, sent.date, key)
    except Refusal as refusal:
        field = f"{refusal.field}: " if refusal.field else ""
        return JsonResponse({"detail": f"{field}{refusal}"}, status=refusal.status)
    return JsonResponse({"id": meeting.pk, "duplicate": not is_new}, status=202 if is_new else 200)


def read(request: HttpRequest, body: bytes) -> Sent:
    if request.content_type == FORM:
        raise Invalid("Send the transcript as the body itself, or JSON with it as `text`.")
    try:
        if request.content_type == "application/json" and len(body) <= MAX_BODY_BYTES:
            return Sent.model_validate_json(body)
        given = {name: request.GET[name] for name in ("title", "date") if request.GET.get(name)}
        return Sent.model_validate(given | {"text": transcripts.decode(body, "The body")})
    except ValidationError as problem:
        raise Invalid(describe(problem)) from None
