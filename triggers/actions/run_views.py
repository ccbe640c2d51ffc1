"""A quick action's form, and what it asks of the server while it is filled in."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from core.errors import Refusal
from core.pages import form_view, number, stay
from orgs.access import member_view
from orgs.models import Member
from sessions import files, seams
from sessions.models import File, Message
from triggers.actions import actions, audio, records, running, targets, transcribers
from triggers.actions.models import Action
from triggers.actions.targets import Target


def offered(request: HttpRequest, member: Member, name: str) -> tuple[Action, Target]:
    session, room, thread = (request.GET.get(key, "") for key in ("session", "room", "thread"))
    return targets.offered(member, name, session, room, number(thread))


@member_view
@form_view
def run(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    """A refusal comes as JSON, so that the form stays as it is, with its files and recordings."""
    action, target = offered(request, member, name)
    if request.method == "GET":
        context = {
            "action": action,
            "query": urlencode(target.query),
            "audio_bytes": audio.MAX_BYTES,
        }
        context["can_transcribe"] = transcribers.of(member.org_id) is not None
        return render(request, "actions/form.html", context)
    values, uploads = {}, []
    try:
        for field in action.form:
            if field.kind != "file":
                values[field.name] = request.POST.get(f"value-{field.name}", "")
            elif chosen := request.FILES.get(f"value-{field.name}"):
                uploads += files.upload(member, [chosen])
                values[field.name] = uploads[-1].pk
        message = running.run(member, action, target, values, request.POST.get("key", ""))
    except Refusal as refusal:
        return JsonResponse({"detail": str(refusal), "field": refusal.field}, status=refusal.status)
    finally:
        files.delete(File.objects.filter(pk__in=[f.pk for f in uploads], session=None, thread=None))
    return follow(member, action, target, message)


def follow(member: Member, action: Action, target: Target, message: Message) -> HttpResponse:
    talk, session_id = message.conversation, running.session_of(message, action)
    if target.session or not talk.is_thread:
        is_elsewhere = session_id and session_id != (target.session and target.session.pk)
        return redirect(member.org.url("session", session_id)) if is_elsewhere else stay()
    link = seams.platforms[talk.place.platform].link
    return redirect(link(member.org, talk)) if link and talk != target.thread else stay()


@member_view
@require_GET
def record_list(request: HttpRequest, member: Member, name: str, field: str) -> HttpResponse:
    action, _ = offered(request, member, name)
    wanted = actions.record_field(action, field)
    context: dict[str, object] = {"field": wanted}
    try:
        found, count = records.search(action.agent, wanted, request.GET.get("q", ""))
        context |= {"records": found.items(), "more": count - len(found)}
    except Refusal as refusal:
        context["problem"] = str(refusal)
    return render(request, "actions/records.html", context)


@member_view
@require_POST
def transcribe(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    action, _ = offered(request, member, name)
    actions.check_takes_audio(action)
    return JsonResponse({"text": audio.transcribe(member, request.FILES.get("file"))})
