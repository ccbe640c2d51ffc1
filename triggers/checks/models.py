from typing import Self

from django.db import models
from django.utils import timezone

from agents.models import MAX_COMMAND, Agent, Named
from core.ids import new_id
from orgs.models import Member, Organisation, between
from sessions.models import Session, Turn


class CheckQuerySet(models.QuerySet["Check"]):
    def visible_to(self, member: Member) -> Self:
        return self.filter(removed_at=None, agent__in=Agent.objects.visible_to(member))


class Check(Named):
    """It is one agent's, since its validator runs in that agent's sandbox."""

    class Confirm(models.TextChoices):
        ALWAYS = "always"
        DISPUTED = "disputed", "If it is in doubt"
        NEVER = "never"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="checks")
    schema = models.JSONField()
    validator = models.TextField(blank=True, validators=[MAX_COMMAND])
    validator_seconds = models.IntegerField(default=60, validators=between(1, 600))
    tries = models.IntegerField(default=3, validators=between(1, 10))
    keeps_script = models.BooleanField(default=False)

    second_agent = models.ForeignKey(
        Agent, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    confirm = models.CharField(max_length=16, choices=Confirm, default=Confirm.ALWAYS)
    # Where a result goes on to. The secret that signs it is among the sealed ones.
    outbound_url = models.CharField(max_length=1000, blank=True)
    next_agent = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="+")

    objects = CheckQuerySet.as_manager()

    def is_managed_by(self, member: Member) -> bool:
        return self.agent.is_managed_by(member)


class ResultQuerySet(models.QuerySet["Result"]):
    def visible_to(self, member: Member) -> Self:
        return self.filter(session__in=Session.objects.visible_to(member))


class Result(models.Model):
    """One demand for a result, and what was handed in."""

    class State(models.TextChoices):
        AWAITED = "awaited"
        PASSED = "passed"
        FAILED = "failed"

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE)
    session = models.ForeignKey(Session, models.CASCADE, related_name="results")
    turn = models.ForeignKey(Turn, models.CASCADE, null=True, related_name="+")  # It has the task.
    result_check = models.ForeignKey(Check, models.RESTRICT, null=True, related_name="results")
    schema = models.JSONField()  # As it was when the result was demanded.
    second_to = models.OneToOneField("self", models.CASCADE, null=True, related_name="second")
    state = models.CharField(max_length=16, choices=State, default=State.AWAITED, db_index=True)
    value = models.JSONField(null=True)
    # What is wrong in the person's own input: dicts of where and problem.
    input_faults = models.JSONField(default=list)
    by_script = models.BooleanField(default=False)
    tries = models.IntegerField(default=0)
    reason = models.TextField(blank=True)  # Why it failed.
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    objects = ResultQuerySet.as_manager()
