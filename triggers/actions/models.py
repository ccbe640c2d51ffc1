from functools import cached_property
from typing import Self

from django.core.validators import MaxLengthValidator, RegexValidator
from django.db import models

from agents.mcp.models import NO_NUL
from agents.models import Agent, Named
from orgs import secrets
from orgs.models import HasSecrets, Member, Organisation
from triggers.actions.fields import Field, Kind
from triggers.checks.models import Check

KEY = "KEY"
MAX_PROMPT_CHARS = 10_000
check_language = RegexValidator(r"^[a-z]{2,3}\Z", "Give a language's code, such as en or zh.")


class ActionQuerySet(models.QuerySet["Action"]):
    def visible_to(self, member: Member) -> Self:
        return self.filter(removed_at=None, agent__in=Agent.objects.visible_to(member))


class Action(Named):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="actions")
    label = models.CharField(max_length=60, validators=NO_NUL)
    prompt = models.TextField(validators=[MaxLengthValidator(MAX_PROMPT_CHARS), *NO_NUL])
    fields = models.JSONField(default=list, blank=True)
    result_check = models.ForeignKey(
        Check, models.RESTRICT, null=True, blank=True, related_name="actions"
    )

    objects = ActionQuerySet.as_manager()

    class Meta(Named.Meta):
        verbose_name = "quick action"

    @cached_property
    def form(self) -> list[Field]:
        return [Field.model_validate(field) for field in self.fields]

    def has(self, kind: Kind) -> bool:
        return any(field.kind == kind for field in self.form)

    def is_managed_by(self, member: Member) -> bool:
        return self.agent.is_managed_by(member)


class Transcriber(HasSecrets):
    """The service that turns an organisation's audio into text."""

    org = models.OneToOneField(Organisation, models.CASCADE, related_name="+")
    url = models.CharField(max_length=1000)
    model = models.CharField(max_length=200, validators=NO_NUL)
    language = models.CharField(max_length=3, blank=True, validators=[check_language])

    @property
    def key(self) -> str:
        return secrets.unseal(self.sealed_secrets).get(KEY, "")
