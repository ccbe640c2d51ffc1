import datetime

from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from core.api import Body, Page, Paging, paged
from core.errors import Invalid
from core.http import LongPoll, answer_again_later
from orgs.access import ApiRequest
from orgs.models import Member
from sessions.api import MAX_WAIT_SECONDS
from triggers import triggers
from triggers.meetings import filing, live, meetings, projects
from triggers.meetings.models import Caption, Meeting, Project

router = Router(tags=["Meetings"])
MAX_CAPTIONS = 1000


class ProjectChange(Body):
    name: str = ""
    agent: str = ""
    repository: str = Field("", description="One that the agent may push to. By default its own.")
    folder: str = Field("", description="It holds `meetings/`. By default the project's name.")
    place: str | None = Field(None, description="With none, only the agent's editors read along.")
    prompt: str = Field("", description="Follows the standing instructions for a write-up.")
    timezone: str = Field("UTC", description="It decides a meeting's date.")
    spoken_names: str = Field("", description="What else the agent is called aloud, with commas.")
    listen_seconds: int = Field(120, description="How long a caption waits for the agent.")


class NewProject(ProjectChange):
    name: str
    agent: str


class ProjectOut(ProjectChange):
    url: str = Field(description="Its webhook.")
    problem: str = Field(description="Why no meeting can start until someone changes something.")


class ProjectWithSecret(ProjectOut):
    secret: str = Field(description="Shown only this once.")


class MeetingRetry(Body):
    title: str = ""


class NewMeeting(MeetingRetry):
    project: str
    text: str = Field("", description="The transcript: plain text, WebVTT or SRT.")
    date: datetime.date | None = Field(None, description="By default today.")
    live: bool = Field(False, description="Instead of a transcript. Captions follow.")


class MeetingOut(BaseModel):
    id: str
    project: str
    title: str
    date: datetime.date
    state: Meeting.State
    problem: str
    path: str = Field(description="Of the transcript, in the repository.")
    is_committed: bool
    created_at: datetime.datetime


class MeetingInFull(MeetingOut):
    text: str
    session: str | None = Field(description="The one that writes it up, if you may read it.")
    listener: str | None = Field(description="The one that followed it live.")
    branch: str | None


class NewCaption(Body):
    text: str
    speaker: str = Field("", max_length=100)
    id: str = Field("", max_length=100, description="One that is sent again is stored once.")


class NewCaptions(Body):
    items: list[NewCaption] = Field(min_length=1, max_length=live.MAX_AT_ONCE)


class CaptionsAdded(BaseModel):
    added: int


class CaptionOut(BaseModel):
    seq: int
    kind: Caption.Kind
    speaker: str
    text: str
    created_at: datetime.datetime


class CaptionQuery(Schema):
    after: int = Field(0, ge=0, le=2**62)
    cursor: int = Field(0, ge=0, le=2**62, description="The same as `after`.")
    wait: float = Field(0, ge=0, description=f"Seconds, of which {MAX_WAIT_SECONDS} count.")
    kind: Caption.Kind | None = None


def show_project(member: Member, project: Project) -> ProjectOut:
    values = {name: getattr(project, name) for name in (*ProjectChange.model_fields, "url")}
    values |= {"agent": project.agent.name, "repository": project.repository.name}
    values |= {"place": triggers.place_name(member, project), "problem": filing.obstacle(project)}
    return ProjectOut(**values)


def with_secret(member: Member, project: Project) -> ProjectWithSecret:
    return ProjectWithSecret(**vars(show_project(member, project)), secret=project.secret)


def show_meeting(meeting: Meeting) -> MeetingOut:
    values = {name: getattr(meeting, name) for name in MeetingOut.model_fields}
    return MeetingOut(**values | {"project": meeting.project.name})


def in_full(member: Member, meeting_id: str) -> MeetingInFull:
    meeting = meetings.access(member, meeting_id)
    readable = meetings.readable_sessions(member, meeting)
    session = readable.get(meeting.session_id or "")
    return MeetingInFull(
        **vars(show_meeting(meeting)),
        text=meeting.text,
        session=session.pk if session else None,
        branch=session.branch if session else None,
        listener=meeting.listener_id if meeting.listener_id in readable else None,
    )


@router.get("meeting-projects", response=Page[ProjectOut])
def list_projects(request: ApiRequest, paging: Query[Paging]) -> Page[ProjectOut]:
    return paged(projects.listed(request.auth), paging, lambda row: show_project(request.auth, row))


@router.post("meeting-projects", response={201: ProjectWithSecret})
def create_project(request: ApiRequest, body: NewProject) -> ProjectWithSecret:
    return with_secret(request.auth, projects.create(request.auth, body.given()))


@router.get("meeting-projects/{name}", response=ProjectOut)
def get_project(request: ApiRequest, name: str) -> ProjectOut:
    return show_project(request.auth, projects.access(request.auth, name))


@router.patch("meeting-projects/{name}", response=ProjectOut)
def change_project(request: ApiRequest, name: str, body: ProjectChange) -> ProjectOut:
    project = projects.change(request.auth, projects.access(request.auth, name), body.given())
    return show_project(request.auth, project)


@router.delete("meeting-projects/{name}", response={204: None})
def remove_project(request: ApiRequest, name: str) -> None:
    """Its meetings stay."""
    projects.remove(request.auth, projects.access(request.auth, name))


@router.post("meeting-projects/{name}/secret", response=ProjectWithSecret)
def renew_project_secret(request: ApiRequest, name: str) -> ProjectWithSecret:
    """The old one stops working at once."""
    projects.renew_secret(request.auth, project := projects.access(request.auth, name))
    return with_secret(request.auth, project)


@router.get("meetings", response=Page[MeetingOut])
def list_meetings(
    request: ApiRequest, paging: Query[Paging], project: str = ""
) -> Page[MeetingOut]:
    rows = meetings.listed(request.auth)
    return paged(rows.filter(project__name=project) if project else rows, paging, show_meeting)


@router.post("meetings", response={201: MeetingInFull})
def add_meeting(request: ApiRequest, body: NewMeeting) -> MeetingInFull:
    """The same transcript, or the same `Idempotency-Key`, gives the same meeting."""
    member, key = request.auth, request.headers.get("Idempotency-Key", "")
    project = projects.access(member, body.project)
    if not body.live:
        meeting, _ = meetings.add(project, member, body.text, body.title, body.date, key)
    elif body.text or body.date:
        raise Invalid("A live meeting takes no text and no date.", "live")
    else:
        meeting = live.begin(member, project, body.title, key)
    return in_full(member, meeting.pk)


@router.get("meetings/{id}", response=MeetingInFull)
def get_meeting(request: ApiRequest, id: str) -> MeetingInFull:
    return in_full(request.auth, id)


@router.delete("meetings/{id}", response={204: None})
def delete_meeting(request: ApiRequest, id: str) -> None:
    """What was pushed stays, and so do its sessions."""
    meetings.delete(request.auth, id)


@router.post("meetings/{id}/retry", response=MeetingInFull)
def retry_meeting(request: ApiRequest, id: str, body: MeetingRetry | None = None) -> MeetingInFull:
    """In the project's place as it is now. Another title gives the file another name."""
    meetings.try_again(request.auth, id, body.title if body else "")
    return in_full(request.auth, id)


@router.post("meetings/{id}/end", response=MeetingInFull)
def end_meeting(request: ApiRequest, id: str) -> MeetingInFull:
    """Its captions become a transcript, which is committed and written up."""
    live.end(request.auth, id)
    return in_full(request.auth, id)


@router.post("meetings/{id}/captions", response=CaptionsAdded)
def add_captions(request: ApiRequest, id: str, body: NewCaptions) -> CaptionsAdded:
    batch = [live.Said(item.text, item.speaker, item.id) for item in body.items]
    return CaptionsAdded(added=live.add_captions(request.auth, id, batch))


@router.get("meetings/{id}/captions", response=Page[CaptionOut])
def list_captions(request: ApiRequest, id: str, query: Query[CaptionQuery]) -> Page[CaptionOut]:
    """In order, with the agent's answers. While the meeting is live, it waits if there are none."""
    meeting = meetings.access(request.auth, id)
    rows = meeting.captions.filter(pk__gt=max(query.after, query.cursor)).order_by("pk")
    rows = rows.filter(kind=query.kind) if query.kind else rows
    items = [CaptionOut(seq=row.pk, **vars(row)) for row in rows[:MAX_CAPTIONS]]
    if not items and meeting.is_live and (seconds := min(query.wait, MAX_WAIT_SECONDS)):
        answer_again_later(request, LongPoll(live.topic(id), seconds, rows.exists))
    return Page(items=items, next=str(items[-1].seq) if len(items) == MAX_CAPTIONS else None)
