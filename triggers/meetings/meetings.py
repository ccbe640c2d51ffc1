"""Adding, finding and deleting meetings."""

from datetime import date
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from agents import permissions
from agents.models import Agent
from core.errors import Conflict, Forbidden, Invalid, Unavailable, check_fields, get_or_refuse
from core.ids import new_key
from orgs import audit, hints, secrets
from orgs.access import check_may_act
from orgs.compiled import per_role
from orgs.models import Member
from sessions import prompts
from sessions.models import Call, Session
from triggers import triggers
from triggers.meetings import filing, transcripts
from triggers.meetings.models import Meeting, Project
from triggers.models import Run

MAX_WAITING = 50
UNTITLED = "Meeting"


def listed(member: Member) -> QuerySet[Meeting]:
    related = ("project__agent", "project__repository", "project__org", "place", "run", "push")
    rows = Meeting.objects.visible_to(member).select_related(*related, "session")
    pushes = Call.objects.filter(tool="push").only("session", "tool", "failed")
    return rows.defer("text", "push__errand").prefetch_related(Prefetch("session__calls", pushes))


def access(member: Member, meeting_id: str) -> Meeting:
    return get_or_refuse(listed(member), pk=meeting_id)


def may_drive(member: Member, project: Project) -> bool:
    return member.may_act and permissions.may_use(member, project.agent)


def check_may_drive(member: Member, project: Project) -> None:
    check_may_act(member, "work on a meeting")
    if not may_drive(member, project):
        raise Forbidden(f"You may not use {project.agent.name}, which takes these meetings.")


def reads_meetings(member: Member, project: Project) -> bool:
    """An admin manages projects whose meetings they may not read."""
    is_editor = project.place is None and project.agent.is_edited_by(member)
    return is_editor or triggers.knows_place(member, project)


def may_add(member: Member, project: Project) -> bool:
    return may_drive(member, project) and reads_meetings(member, project)


@per_role
def drivable(member: Member) -> QuerySet[Project]:
    return Project.objects.visible_to(member).filter(agent__in=Agent.objects.usable_by(member))


def may_add_any(member: Member) -> bool:
    """The palette asks at every key, and most who have a project can add to their first."""
    known = Project.objects.filter(pk__in=drivable(member)).select_related("agent", "place")
    return member.may_act and any(reads_meetings(member, project) for project in known)


def check_may_add(member: Member, project: Project) -> None:
    check_may_drive(member, project)
    if not reads_meetings(member, project):
        raise Forbidden(f"Only those who read the meetings of {project.name} can add one.")


def readable_sessions(member: Member, meeting: Meeting) -> dict[str, Session]:
    wanted = [meeting.listener_id, meeting.session_id]
    return Session.objects.visible_to(member).filter(pk__in=wanted).in_bulk()


def one_line(project: Project, text: str) -> str:
    return " ".join(transcripts.CONTROLS.sub(" ", prompts.masked(project.agent, text)).split())


def build(project: Project, member: Member | None, title: str, day: date | None) -> Meeting:
    meeting = Meeting(project=project, created_by=member.user if member else None, key=new_key())
    meeting.title = one_line(project, title) or UNTITLED
    meeting.date = day or timezone.localdate(timezone=ZoneInfo(project.timezone))
    filing.put_in_place(meeting)
    check_fields(meeting)
    return meeting


def lock(project: Project) -> None:
    Project.objects.select_for_update().filter(pk=project.pk).values("pk").get()


def claim_key(meeting: Meeting, key: str) -> Meeting | None:
    """Returns the one that had it first, for the same readers. The project must be locked."""
    readers = f"{meeting.place_id} {meeting.era} {meeting.was_open}"
    meeting.key = secrets.digest(f"{meeting.project_id} {readers} {key}")
    return Meeting.objects.filter(key=meeting.key).first()


def note(meeting: Meeting, member: Member | None, verb: str) -> None:
    """Admins read the log, so it has no title."""
    project = meeting.project
    by = member.user.email if member else f"the webhook of {project.name}"
    audit.record_as(by, project.org, f"meeting.{verb}", meeting.pk, project=project.name)
    hints.changed(project.org_id, "meeting")


@transaction.atomic
def add(
    project: Project, member: Member | None, text: str, title: str, day: date | None, key: str = ""
) -> tuple[Meeting, bool]:
    """From a member, or else from its webhook. False with one that had been sent before."""
    if member:
        check_may_add(member, project)
    lock(project)
    text = prompts.masked(project.agent, transcripts.checked(text))
    meeting = build(project, member, title, day)
    if first := claim_key(meeting, key or str((title, day, text))):
        if first.text != text:
            raise Conflict("This idempotency key was used for another transcript.")
        return first, False
    if project.runs.filter(state=Run.State.OPEN).count() >= MAX_WAITING:
        raise Unavailable(f"{MAX_WAITING} meetings of {project.name} are waiting. Try again later.")
    meeting.text = text
    if member and (why := filing.obstacle(project)):  # A sender may not keep its copy.
        raise Conflict(f"No meeting of {project.name} can be added: {why}.")
    filing.start(meeting, member)
    note(meeting, member, "added")
    return meeting, True


@transaction.atomic
def try_again(member: Member, meeting_id: str, title: str = "") -> Meeting:
    """In the project's place as it is now, to which the member thereby shows it."""
    meeting = access(member, meeting_id)
    project = meeting.project
    check_may_add(member, project)
    lock(project)
    meeting.refresh_from_db()
    if meeting.state != Meeting.State.FAILED:
        raise Conflict("Only a meeting that failed can be tried again.")
    if why := filing.obstacle(project):
        raise Invalid(f"It still cannot start: {why}.")
    meeting.title = one_line(project, title) or meeting.title
    filing.put_in_place(meeting)
    check_fields(meeting)
    filing.start_again(meeting, member)
    note(meeting, member, "tried_again")
    return meeting


def may_delete(member: Member, meeting: Meeting) -> bool:
    is_theirs = meeting.created_by_id == member.user_id
    return member.may_act and (is_theirs or meeting.project.is_managed_by(member))


@transaction.atomic
def delete(member: Member, meeting_id: str) -> None:
    """What was pushed stays, and so do its sessions."""
    meeting = access(member, meeting_id)
    if not may_delete(member, meeting):
        raise Forbidden("Only whoever added it, the agent's editors or an admin can delete it.")
    if meeting.state in (Meeting.State.LIVE, Meeting.State.COMMITTING):
        raise Conflict(f"It is {meeting.state.label.lower()}. End or stop it first.")
    note(meeting, member, "deleted")
    meeting.delete()
