from django.db import models
from django.utils import timezone

from agents.models import Agent
from orgs.models import Organisation


class AwaitedSecrets(models.Model):
    """Those that a file has named with no value. `export` goes on naming them."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    section = models.CharField(max_length=32)
    holder = models.CharField(max_length=32)
    names = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["section", "holder"], name="awaited_once")]


class AgentVersion(models.Model):
    """An agent's whole entry as `export` would write it, with what some editors may not see."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="versions", db_index=False)
    number = models.IntegerField()
    content = models.JSONField()
    author = models.CharField(max_length=254)  # Text, as in the audit log.
    note = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = "version"
        constraints = [
            models.UniqueConstraint(fields=["agent", "number"], name="one_agent_version")
        ]
