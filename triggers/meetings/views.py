from itertools import islice
from operator import attrgetter
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET, require_POST

from approvals.models import Proposal
from core.errors import Forbidden, NotFound
from core.pages import done, filtered, form_view, number, page, stay
from orgs.access import member_view
from orgs.models import Member
from sessions import posts, queueing
from sessions.models import Session
from sessions.transcript import Transcript
from triggers import triggers
from triggers.meetings import forms, live, meetings, projects, transcripts
from triggers.meetings.models import Meeting

PAGE_SIZE = 50
MAX_LINES, MAX_CAPTIONS = 2000, 200


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    chosen, skipped = request.GET.get("project", ""), number(request.GET.get("skip"))
    rows = meetings.listed(member).order_by("-is_live", "-date", "-created_at")
    rows = filtered(request, rows, "title")
    rows = rows.filter(project__name=chosen) if chosen else rows
    found = list(rows[skipped : skipped + PAGE_SIZE + 1])
    context |= {
        "rows": found[:PAGE_SIZE],
        "narrowed": chosen,
        "skipped": skipped,
        "older": skipped + PAGE_SIZE if len(found) > PAGE_SIZE else 0,
        "has_projects": projects.listed(member).exists(),
        "may_meet": meetings.may_add_any(member),
        "may_add": triggers.may_add(member),
    }
    return page(request, "meetings/list.html", **context)


def meeting_url(member: Member, meeting: Meeting) -> str:
    return member.org.url("meeting", meeting.pk)


@member_view
@require_GET
def meeting_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


def check_has_project(form: forms.MeetingForm) -> None:
    if not getattr(form.fields["project"], "choices", None):
        raise Forbidden("This takes a project whose agent you may use. Add one under Projects.")


@member_view
@form_view
def add(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        project = projects.access(member, values["project"])
        meeting, is_new = meetings.add(project, member, *forms.transcript_in(values))
        toast = "Added." if is_new else "This transcript was here already."
        return done(request, toast, meeting_url(member, meeting))

    check_has_project(form := forms.TranscriptForm(request, member))
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@form_view
def begin(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        meeting = live.begin(member, projects.access(member, values["project"]), values["title"])
        return done(request, "The meeting is live.", meeting_url(member, meeting))

    check_has_project(form := forms.MeetingForm(request, member))
    return form.submit(save) or list_page(request, member, form=form, is_for_live=True)


def last_answer(session: Session) -> str:
    turn = session.turns.filter(outcome="done").order_by("number").last()
    return posts.final_answer(Transcript(session), turn) if turn else ""


def meeting_page(
    request: HttpRequest, member: Member, meeting: Meeting, **context: Any
) -> HttpResponse:
    readable = meetings.readable_sessions(member, meeting)
    session, listener = (readable.get(pk or "") for pk in (meeting.session_id, meeting.listener_id))
    working = listener if meeting.is_live else session
    proposed = Proposal.objects.visible_to(member).filter(session=listener).order_by("created_at")
    proposals = list(proposed) if listener else []
    if meeting.is_live:
        said: list[Any] = list(meeting.captions.order_by("-pk")[: MAX_CAPTIONS + 1])
        # The pane follows its end, so a list of proposals there would hide the newest captions.
        stream = sorted([*said[:MAX_CAPTIONS][::-1], *proposals], key=attrgetter("created_at"))
        context |= {"stream": stream, "is_cut": len(said) > MAX_CAPTIONS}
    else:
        said = list(islice(transcripts.lines(meeting.text), MAX_LINES + 1))
        context |= {"lines": said[:MAX_LINES], "is_cut": len(said) > MAX_LINES}
        context["proposals"] = proposals
    return page(
        request,
        "meetings/meeting.html",
        meeting=meeting,
        project=meeting.project,
        writer=session,
        summary=session and last_answer(session),
        listener=listener,
        waiting=working and queueing.why_queued(working),
        may_drive=meetings.may_drive(member, meeting.project),
        may_delete=meetings.may_delete(member, meeting),
        sees_project=projects.listed(member).filter(pk=meeting.project_id).exists(),
        **context,
    )


@member_view
@require_GET
def detail(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    return meeting_page(request, member, meetings.access(member, id))


@member_view
@require_GET
def download(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    meeting = meetings.access(member, id)
    if not meeting.path:
        raise NotFound("This meeting has no transcript.")
    saved_as = content_disposition_header(True, meeting.path.rpartition("/")[2])
    headers = {"Content-Disposition": saved_as or "", "Cache-Control": "private, no-store"}
    return HttpResponse(meeting.text, "text/plain; charset=utf-8", headers=headers)


@member_view
@require_POST
def caption(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    """Each line is one, by the member unless it begins with somebody's name."""
    text, key = request.POST.get("text", ""), request.POST.get("key", "")[:80]
    own = member.user.name or member.user.email.partition("@")[0]
    project = meetings.access(member, id).project
    lines = [live.Said(text)] if "dictated" in request.POST else live.read_typed(project, text)
    batch = [
        live.Said(line.text, line.speaker or own, key and f"{key}.{index}")
        for index, line in enumerate(lines)
    ]
    live.add_captions(member, id, batch or [live.Said("")])
    return stay()


@member_view
@require_POST
def end(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    live.end(member, id)
    return done(request, "The meeting has ended.", member.org.url("meeting", id))


@member_view
@form_view
def retry(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        meetings.try_again(member, id, values["title"])
        return done(request, "Trying again.", meeting_url(member, meeting))

    meeting = meetings.access(member, id)
    meetings.check_may_add(member, meeting.project)
    form = forms.RetryForm(request, initial={"title": meeting.title})
    return form.submit(save) or meeting_page(request, member, meeting, form=form)


@member_view
@require_POST
def delete(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    meetings.delete(member, id)
    return done(request, "Deleted.", member.org.url("meetings"))
