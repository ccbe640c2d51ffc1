from datetime import date
from zoneinfo import ZoneInfo

from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models import Agent
from approvals.models import Approval
from orgs.models import Member, Organisation


class Cause(models.TextChoices):
    """What asks for a turn, when no trigger does."""

    PERSON = "person", "People"
    AGENT = "agent", "Other agents"
    UPKEEP = "upkeep", "Upkeep"
    REPOSITORY = "repository", "Events in repositories"
    PLAN = "plan", "Runs of plans"


class TallyQuerySet(models.QuerySet["Tally"]):
    def visible_to(self, member: Member) -> "TallyQuerySet":
        """Every member sees the figures. figures.py decides what is named."""
        return self.filter(org=member.org_id)


class Tally(models.Model):
    """A day's use by one agent, on one model, for one cause. It refers to no session."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()  # In the organisation's time zone, as it was then.
    # Plain ids, so that nothing can take a tally with it.
    agent = models.CharField(max_length=16)
    trigger = models.CharField(max_length=16)  # Or a `Cause`.
    model = models.CharField(max_length=301)  # "runtime/model", or the runtime for its default.

    tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(default=0)
    turns = models.IntegerField(default=0)
    failures = models.IntegerField(default=0)
    refusals = models.IntegerField(default=0)
    approvals = models.IntegerField(default=0)
    approval_seconds = models.FloatField(default=0)

    objects = TallyQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "day", "agent", "trigger", "model"], name="one_tally_a_day"
            )
        ]
        indexes = [models.Index(fields=["org", "model"])]


class OpenWait(models.Model):
    """An approval that has outlived its turn, and is counted once it is decided."""

    approval = models.OneToOneField(Approval, models.CASCADE, related_name="+")


class Terms(models.Model):
    """What holds for all of an organisation's budgets."""

    org = models.OneToOneField(Organisation, models.CASCADE, related_name="+")
    timezone = models.CharField(max_length=64, default="UTC")
    exempt = models.ManyToManyField(Agent, related_name="+")

    @classmethod
    def of(cls, org_id: int) -> "Terms":
        return cls.objects.filter(org=org_id).first() or cls(org_id=org_id)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def today(self) -> date:
        return timezone.localdate(timezone=self.zone)

    @property
    def exempt_ids(self) -> set[str]:
        return set(self.exempt.values_list("pk", flat=True)) if self.pk else set()


class BudgetQuerySet(models.QuerySet["Budget"]):
    def visible_to(self, member: Member) -> "BudgetQuerySet":
        seen = Q(agent=None) | Q(agent__in=Agent.objects.visible_to(member))
        return self.filter(seen, org=member.org_id)

    def over(self, agent: Agent) -> "BudgetQuerySet":
        """Those that its use counts against."""
        return self.filter(Q(agent=None) | Q(agent=agent), org=agent.org_id)


class Budget(models.Model):
    class Period(models.TextChoices):
        DAILY = "daily"
        MONTHLY = "monthly"

    class Unit(models.TextChoices):
        COST = "cost", "Money"
        TOKENS = "tokens"
        TURNS = "turns"

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    # With none, it is the organisation's.
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")
    period = models.CharField(max_length=8, choices=Period)
    unit = models.CharField(max_length=8, choices=Unit)
    limit = models.FloatField()

    objects = BudgetQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "period", "unit"], name="one_agent_budget"),
            models.UniqueConstraint(
                fields=["org", "period", "unit"], condition=Q(agent=None), name="one_org_budget"
            ),
        ]

    def __str__(self) -> str:
        what = {"cost": "spending", "tokens": "token", "turns": "turn"}[self.unit]
        return f"{self.period} {what} budget of {self.agent or 'the organisation'}"

    @property
    def key(self) -> str:
        """Its name in forms, the API and the audit log."""
        return f"{self.period}_{self.unit}"

    @property
    def path(self) -> str:
        agent = self.agent
        return self.org.url("agent-budget", agent.name) if agent else self.org.url("budgets")
