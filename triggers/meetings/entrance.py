"""Where a meeting service or a script posts a transcript."""

import codecs
import datetime
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods
from pydantic import BaseModel, ConfigDict, ValidationError

from core import signatures
from core.errors import Invalid, Refusal
from core.ids import new_key
from sessions.gateway import describe
from triggers.meetings import meetings, transcripts
from triggers.meetings.models import MAX_TITLE_CHARS, Project

# JSON may spell each character of a transcript with six bytes.
MAX_BODY_BYTES = 6 * transcripts.MAX_BYTES
FORM = "multipart/form-data"


class Sent(BaseModel):
    """A service sends more than we ask for, so other fields are no error."""

    model_config = ConfigDict(defer_build=True)

    text: str
    title: str | None = None
    date: str | None = None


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
        title, date = (
            getattr(sent, name) or request.GET.get(name, "") for name in ("title", "date")
        )
        # Nobody is there to shorten it, and a refusal could lose the transcript.
        title = meetings.one_line(project, title)[:MAX_TITLE_CHARS]
        meeting, is_new = meetings.add(project, None, sent.text, title, day_of(project, date), key)
    except Refusal as refusal:
        field = f"{refusal.field}: " if refusal.field else ""
        return JsonResponse({"detail": f"{field}{refusal}"}, status=refusal.status)
    return JsonResponse({"id": meeting.pk, "duplicate": not is_new}, status=202 if is_new else 200)


def read(request: HttpRequest, body: bytes) -> Sent:
    if request.content_type == FORM:
        raise Invalid("Send the transcript as the body itself, or JSON with it as `text`.")
    if request.content_type != "application/json" or len(body) > MAX_BODY_BYTES:
        return Sent(text=transcripts.decode(body, "The body"))
    try:
        return Sent.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as problem:
        raise Invalid(describe(problem)) from None


def day_of(project: Project, date: str) -> datetime.date | None:
    """A service often gives the moment at which the meeting began."""
    if not date:
        return None
    try:
        moment = datetime.datetime.fromisoformat(date.strip())
        return (moment.astimezone(ZoneInfo(project.timezone)) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        raise Invalid("Give it as 2026-03-09, or as 2026-03-09T10:00:00Z.", "date") from None
