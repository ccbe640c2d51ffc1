import json
from typing import Any, Self

from django.db import models
from django.utils import timezone

from agents.models import MAX_COMMAND, Agent, Named
from core.ids import new_id
from orgs import secrets
from orgs.models import Member, Organisation, between
from sessions.models import Place, Session, Turn
from sessions.models.work import may_read

SECRET = "secret"
DEFAULT_TRIES = 3


class CheckQuerySet(models.QuerySet["Check"]):
    def visible_to(self, member: Member) -> Self:
        return self.filter(removed_at=None, agent__in=Agent.objects.visible_to(member))


class Check(Named):
    """It is one agent's, since its validator runs in that agent's sandbox."""

    class Confirm(models.TextChoices):
        ALWAYS = "always"
        DISPUTED = "disputed", "If it is in doubt"
        NEVER = "never"

    kind = "check"  # As a trigger has, for refusals and the audit log.

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="checks")
    schema = models.JSONField(blank=True)  # An empty one lets any value through.
    validator = models.TextField(blank=True, validators=[MAX_COMMAND])
    validator_seconds = models.IntegerField(default=60, validators=between(1, 600))
    tries = models.IntegerField(default=DEFAULT_TRIES, validators=between(1, 10))
    keeps_script = models.BooleanField(default=False)

    second_agent = models.ForeignKey(
        Agent, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    confirm = models.CharField(max_length=16, choices=Confirm, default=Confirm.ALWAYS)
    # Where a result goes on to. The secret that signs it is among the sealed ones.
    outbound_url = models.CharField(max_length=1000, blank=True)
    next_agent = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="+")

    objects = CheckQuerySet.as_manager()

    @property
    def path(self) -> str:
        return self.org.url("check", self.name)

    @property
    def secret(self) -> str:
        """It signs what is sent to `outbound_url`."""
        return secrets.unseal(self.sealed_secrets).get(SECRET, "")

    @property
    def is_gone(self) -> bool:
        return bool(self.removed_at or self.agent.removed_at)

    def is_managed_by(self, member: Member) -> bool:
        return self.agent.is_managed_by(member)


class Script(models.Model):
    """An agent wrote it, and a result that it reproduced was accepted."""

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    result_check = models.ForeignKey(Check, models.CASCADE, related_name="scripts")
    text = models.TextField()
    # Whom it was written for, and where. It serves nobody else until an editor shares it.
    asker = models.CharField(max_length=300)
    place = models.ForeignKey(Place, models.SET_NULL, null=True, related_name="+")
    era = models.IntegerField()
    is_shared = models.BooleanField(default=False)
    runs = models.IntegerField(default=0)
    failures = models.IntegerField(default=0)  # Runs after which the agent had to take over.
    ran_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)


class ResultQuerySet(models.QuerySet["Result"]):
    def visible_to(self, member: Member) -> Self:
        return self.filter(may_read(member))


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
    # Who asked, what they said with secrets masked, and their files as a message describes them.
    asker = models.CharField(max_length=300, blank=True)
    task = models.TextField(blank=True)
    inputs = models.JSONField(default=list)
    second_to = models.OneToOneField("self", models.CASCADE, null=True, related_name="second")
    state = models.CharField(max_length=16, choices=State, default=State.AWAITED, db_index=True)
    value = models.JSONField(null=True)
    # What is wrong in the person's own input: dicts of where and problem.
    input_faults = models.JSONField(default=list)
    by_script = models.BooleanField(default=False)
    script = models.TextField(blank=True)  # Handed in with it, and waiting for its acceptance.
    kept_script = models.ForeignKey(Script, models.SET_NULL, null=True, related_name="results")
    tries = models.IntegerField(default=0)
    # The numbers of the turns in which the agent was reminded, and that ended with its fate.
    reminded_in = models.IntegerField(null=True)
    concluded_by = models.IntegerField(null=True)
    is_broken = models.BooleanField(default=False)  # It failed through no fault of the agent's.
    reason = models.TextField(blank=True)  # Why it failed.
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    objects = ResultQuerySet.as_manager()

    @property
    def max_tries(self) -> int:
        return self.result_check.tries if self.result_check else DEFAULT_TRIES

    @property
    def own_check(self) -> Check | None:
        """The one whose validator and scripts apply. A second agent has only the schema to fit."""
        return None if self.second_to_id else self.result_check


class Recheck(models.Model):
    """A person's correction of a result, for as long as the validator has it."""

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    result = models.ForeignKey(Result, models.CASCADE, related_name="rechecks")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def value(self) -> Any:
        return json.loads(self.text)
