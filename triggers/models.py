"""What schedules and webhooks share: an agent, a place, and a history of runs."""

from typing import Self, TypeVar

from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models import MAX_TEXT, Agent, Named
from core.ids import new_id
from orgs.compiled import per_role
from orgs.models import Member, User
from sessions.models import Place, Session, Turn

SECRET = "secret"  # Its name among the sealed ones, for a trigger that senders call.
T = TypeVar("T", bound="Trigger", covariant=True)


@per_role
def within_sight(member: Member) -> models.QuerySet["Trigger"]:
    is_near = Q(
        agent__in=Agent.objects.visible_to(member), place__in=Place.objects.visible_to(member)
    )
    is_theirs = Q(agent__in=Agent.objects.managed_by(member))
    return Trigger.objects.filter(is_theirs | is_near, org=member.org_id)


class TriggerQuerySet(models.QuerySet[T]):
    def present(self) -> Self:
        return self.filter(removed_at=None, agent__removed_at=None)

    def visible_to(self, member: Member) -> Self:
        """To those who manage its agent, and to those who see both that and its place."""
        return self.present().filter(pk__in=within_sight(member))


class Trigger(Named):
    class Kind(models.TextChoices):
        SCHEDULE = "schedule"
        WEBHOOK = "webhook"
        RESPONSIBILITY = "responsibility"

    kind = models.CharField(max_length=16, choices=Kind, editable=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="triggers")
    # With none, and no `place_era`, its sessions are for the agent's editors.
    place = models.ForeignKey(Place, models.SET_NULL, null=True, blank=True, related_name="+")
    # The place's when it was chosen. Nothing is posted to readers whom nobody has agreed to.
    place_era = models.IntegerField(null=True, blank=True)
    prompt = models.TextField(blank=True, validators=[MAX_TEXT])
    # Each run must hand in a result that passes it.
    result_check = models.ForeignKey(
        "checks.Check", models.RESTRICT, null=True, blank=True, related_name="triggers"
    )
    paused = models.BooleanField(default=False)
    failures = models.IntegerField(default=0)  # In a row.

    objects = TriggerQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "kind", "name"],
                condition=Q(removed_at=None),
                name="one_trigger_per_name",
            )
        ]

    @property
    def path(self) -> str:
        return self.org.url(self.kind, self.name)

    @property
    def check_name(self) -> str | None:
        return self.result_check.name if self.result_check else None

    def is_managed_by(self, member: Member) -> bool:
        return self.agent.is_managed_by(member)


class Run(models.Model):
    """One time that a trigger asked, or should have. It holds nothing of what was said."""

    class State(models.TextChoices):
        OPEN = "open", "Under way"
        DONE = "done"
        SILENT = "silent", "Nothing to say"
        SKIPPED = "skipped"
        MISSED = "missed"
        STOPPED = "stopped"
        FAILED = "failed"

    WORKED = (State.DONE, State.SILENT)

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    trigger = models.ForeignKey(Trigger, models.CASCADE, related_name="runs", db_index=False)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN, db_index=True)
    reason = models.TextField(blank=True)
    due_at = models.DateTimeField(null=True)  # For one that a schedule's own time brought.
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="+")
    turn = models.ForeignKey(Turn, models.SET_NULL, null=True, related_name="+")
    is_late = models.BooleanField(default=False)  # And people have been told so.
    times = models.IntegerField(default=1)  # More, once those alike before it are folded into it.
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trigger", "due_at"], name="fired_once")]
        indexes = [models.Index(fields=["trigger", "created_at"])]

    @property
    def seconds(self) -> float | None:
        """How long it worked, without the wait for its machine."""
        began = self.turn and self.turn.started_at
        return (self.ended_at - began).total_seconds() if began and self.ended_at else None
