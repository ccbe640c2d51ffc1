from typing import ClassVar

from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from agents.models import Agent, Repository
from core.ids import new_id
from orgs import secrets
from orgs.models import Member, User, between
from sessions.models import Call, Place, Session
from sessions.models.talk import audience
from triggers.models import SECRET, Run, Trigger, TriggerQuerySet

KIND = "project"
MAX_TITLE_CHARS = 120
check_folder = RegexValidator(
    r"^\w[\w.-]*(/\w[\w.-]*)*\Z", "Give a folder in the repository, such as projects/atlas."
)


class Project(Trigger):
    """Where a project's meetings go, and who writes them up."""

    repository = models.ForeignKey(Repository, models.RESTRICT, related_name="+")
    folder = models.CharField(max_length=200, blank=True, validators=[check_folder])
    timezone = models.CharField(max_length=64, default="UTC")  # It decides a meeting's date.
    # What else the agent is called aloud, with commas between.
    spoken_names = models.CharField(max_length=200, blank=True)
    listen_seconds = models.IntegerField(default=120, validators=between(10, 3600))

    objects: ClassVar[TriggerQuerySet["Project"]]

    class Meta:
        constraints = ()  # Not `Named`'s: its columns are in the parent's table.

    @property
    def meetings_folder(self) -> str:
        return f"{self.folder or self.name}/meetings"

    @property
    def agent_names(self) -> list[str]:
        return [self.agent.name, *self.spoken_names.split(",")]

    @property
    def url(self) -> str:
        return settings.PUBLIC_URL + reverse("project-entrance", args=[self.pk])

    @property
    def secret(self) -> str:
        return secrets.unseal(self.sealed_secrets)[SECRET]


class MeetingQuerySet(models.QuerySet["Meeting"]):
    def visible_to(self, member: Member) -> "MeetingQuerySet":
        """As for a session that began there and then."""
        edited = Q(project__agent__in=Agent.objects.edited_by(member))
        rows = self.alias(open_to_org=Q(was_open=True, place__open_to_org=True))
        return rows.filter(audience(member, "", edited), place__org=member.org_id)


class Meeting(models.Model):
    class State(models.TextChoices):
        LIVE = "live"
        EMPTY = "empty", "Nothing was said"
        COMMITTING = "committing"
        WRITING = "writing", "Being written up"
        DONE = "done", "Written up"
        FAILED = "failed"

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    project = models.ForeignKey(Project, models.CASCADE, related_name="meetings")
    place = models.ForeignKey(Place, models.CASCADE, related_name="+")
    era = models.IntegerField()
    was_open = models.BooleanField()
    title = models.CharField(max_length=MAX_TITLE_CHARS)
    date = models.DateField()
    key = models.CharField(max_length=64, unique=True)  # The same one sent twice is one meeting.
    text = models.TextField(blank=True)  # A live one has it once it has ended.
    path = models.CharField(max_length=500, blank=True)  # In the repository.

    is_live = models.BooleanField(default=False, db_index=True)
    listener = models.ForeignKey(Session, models.SET_NULL, null=True, blank=True, related_name="+")
    size = models.IntegerField(default=0)  # Of its captions, in bytes.
    # The last caption that the listener has been given.
    heard_until = models.BigIntegerField(default=0)

    # The last attempt to commit it and write it up.
    session = models.ForeignKey(Session, models.SET_NULL, null=True, blank=True, related_name="+")
    push = models.ForeignKey(Call, models.SET_NULL, null=True, blank=True, related_name="+")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="+")

    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    objects = MeetingQuerySet.as_manager()

    @property
    def state(self) -> "Meeting.State":
        if self.is_live:
            return self.State.LIVE
        if not self.path:
            return self.State.EMPTY
        if self.lacks_summary:
            return self.State.FAILED
        if self.run is None:  # Old runs are forgotten.
            return self.State.DONE if self.is_committed else self.State.FAILED
        if self.run.state in Run.WORKED:
            return self.State.DONE
        if self.run.state != Run.State.OPEN:
            return self.State.FAILED
        is_pushing = self.push and self.push.state == Call.State.OPEN
        return self.State.COMMITTING if is_pushing else self.State.WRITING

    @property
    def is_committed(self) -> bool:
        return bool(self.push and self.push.state != Call.State.OPEN and not self.push.failed)

    @property
    def lacks_summary(self) -> bool:
        """A turn can end well with nothing done, and the transcript's is then the only push."""
        has_ended = self.run is None or self.run.state in Run.WORKED
        if not (has_ended and self.is_committed and self.session):
            return False
        calls = self.session.calls.all()
        return not any(c.tool == "push" and not c.failed and c.pk != self.push_id for c in calls)

    @property
    def summary_path(self) -> str:
        return self.path and f"{self.path.removesuffix('.txt')}.md"

    @property
    def problem(self) -> str:
        if self.state != self.State.FAILED:
            return ""
        if self.push and self.push.failed:
            return self.push.result
        if self.lacks_summary:
            return "The agent ended without pushing a summary. Its session may say why."
        return self.run.reason if self.run else "There is no longer a record of its commit."


class Caption(models.Model):
    class Kind(models.TextChoices):
        SPEECH = "speech"
        ANSWER = "answer"  # The agent's.
        NOTICE = "notice"

    meeting = models.ForeignKey(Meeting, models.CASCADE, related_name="captions")
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.SPEECH)
    speaker = models.CharField(max_length=100, blank=True)
    text = models.TextField()
    key = models.CharField(max_length=100, blank=True)  # Its sender's id for it.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["meeting", "key"], condition=~Q(key=""), name="captioned_once"
            )
        ]
