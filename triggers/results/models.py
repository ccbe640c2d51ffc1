from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from core.lanes import Queued
from orgs.models import Member, User
from sessions.models import Session
from sessions.models.work import may_read
from triggers.checks.models import Check, Result


class ReviewQuerySet(models.QuerySet["Review"]):
    def waiting_for(self, member: Member) -> Self:
        """Any reader may decide, but one counts only for those who were told, if any were."""
        waiting = self.filter(Q(told=member.pk) | Q(told=None), state=Review.State.WAITING)
        readable = waiting.filter(may_read(member, "result__session"))
        return readable if member.may_act else self.none()


class Review(models.Model):
    """What became of a result that has passed. The result itself never changes."""

    class State(models.TextChoices):
        COMPARING = "comparing", "Awaiting a second opinion"
        WAITING = "waiting", "To be confirmed"
        CHECKING = "checking", "Checking a correction"
        ACCEPTED = "accepted"  # It needed no person.
        CONFIRMED = "confirmed"
        CORRECTED = "corrected"
        REJECTED = "rejected"

    class Opinion(models.TextChoices):
        AGREES = "agrees"
        DISAGREES = "disagrees"
        SAME_MODEL = "same_model"
        MISSING = "missing"

    FINAL = (State.ACCEPTED, State.CONFIRMED, State.CORRECTED)

    result = models.OneToOneField(Result, models.CASCADE, primary_key=True, related_name="review")
    state = models.CharField(max_length=16, choices=State, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    opinion = models.CharField(max_length=16, choices=Opinion, blank=True)
    opinion_by = models.CharField(max_length=64, blank=True)
    opinion_note = models.TextField(blank=True)
    differences = models.JSONField(default=list)  # See comparing.py.

    told = models.ManyToManyField(Member, related_name="+")
    # While it waits again after a refused correction, these are that correction's.
    decided_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)
    correction = models.JSONField(null=True)
    edits = models.JSONField(default=dict)  # So that the form can be taken up again.
    problem = models.TextField(blank=True)  # What the validator held against the correction.

    next_session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="+")
    next_problem = models.TextField(blank=True)

    objects = ReviewQuerySet.as_manager()

    @property
    def value(self) -> Any:
        return self.correction if self.state == self.State.CORRECTED else self.result.value

    @property
    def rules(self) -> Check | None:
        return self.result.result_check

    @property
    def path(self) -> str:
        return self.result.org.url("result", self.pk)


class Sending(Queued):
    """A result on its way to its check's outbound webhook."""

    review = models.OneToOneField(Review, models.CASCADE, related_name="sending")


class Attempt(models.Model):
    sending = models.ForeignKey(Sending, models.CASCADE, related_name="log")
    host = models.CharField(max_length=255)  # The rest of an address may be a secret.
    status = models.IntegerField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
