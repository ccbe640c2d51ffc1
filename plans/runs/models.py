from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models import Agent, Repository
from approvals.models import Approval
from core.ids import new_id
from orgs.models import Member, Organisation, User
from plans.models import Edition, Plan
from sessions.models import Session


class PlanRunQuerySet(models.QuerySet["PlanRun"]):
    def visible_to(self, member: Member) -> "PlanRunQuerySet":
        """Those who read its sessions. Once its agent is deleted, whoever started it."""
        is_theirs = Q(agent__in=Agent.objects.edited_by(member))
        is_theirs |= Q(agent__removed_at__isnull=False, started_by=member.user_id)
        return self.filter(is_theirs, org=member.org_id, plan__removed_at=None)

    def under_way(self) -> "PlanRunQuerySet":
        return self.filter(state__in=PlanRun.UNDER_WAY)


class PlanRun(models.Model):
    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        FAILED = "failed"
        STOPPED = "stopped"
        FINISHED = "finished"

    class Cause(models.TextChoices):
        """Why it is paused, or has failed."""

        COMMANDS = "commands", "Commands to approve"
        HANDOFF = "handoff", "A group is complete"
        CONFLICT = "conflict", "A merge conflict"
        INTERRUPTED = "interrupted", "A session was cut off"
        BUDGET = "budget", "A budget is used up"
        GATE = "gate", "The gate failed"
        TESTS = "tests", "Tests failed"
        DENIED = "denied", "Denied by a rule"
        AGENT = "agent", "The agent could not work"
        MACHINE = "machine", "The machine could not go on"

    class Budget(models.TextChoices):
        CONSERVATIVE = "conservative"
        COMFORTABLE = "comfortable"
        AGGRESSIVE = "aggressive"

    class Hitl(models.TextChoices):
        HARD = "hard", "Hard: pause after each group"
        SOFT = "soft", "Soft: ask after each group"
        PHASE_ONLY = "phase-only", "Pause after each phase"

    class Testing(models.TextChoices):
        TESTS_AND_GATE = "tests+gate", "Tests and gate"
        IMPLEMENT_ONLY = "implement-only", "Implement only"
        GRANULAR = "granular", "Granular"

    UNDER_WAY = (State.RUNNING, State.PAUSED)

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    plan = models.ForeignKey(Plan, models.CASCADE, related_name="runs")
    edition = models.ForeignKey(Edition, models.RESTRICT, related_name="runs")
    agent = models.ForeignKey(Agent, models.RESTRICT, related_name="+")
    repository = models.ForeignKey(Repository, models.RESTRICT, related_name="+")
    branch = models.CharField(max_length=200)
    # What the branch starts from, if not the repository's base branch.
    base_branch = models.CharField(max_length=200, blank=True)
    commit = models.CharField(max_length=64, blank=True)  # The last that was pushed there.
    budget = models.CharField(max_length=16, choices=Budget, default=Budget.CONSERVATIVE)
    max_tokens = models.BigIntegerField(null=True, blank=True)
    hitl = models.CharField(max_length=16, choices=Hitl, default=Hitl.HARD)
    testing = models.CharField(max_length=16, choices=Testing, default=Testing.TESTS_AND_GATE)
    first_group = models.IntegerField(default=1)
    parallel = models.IntegerField(default=1)
    max_tries = models.IntegerField(default=3)
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING, db_index=True)
    cause = models.CharField(max_length=16, choices=Cause, blank=True)
    detail = models.TextField(blank=True)  # What happened, and the way on.
    halted_at = models.IntegerField(null=True, blank=True)  # The group that this is about.
    # Until its outcome has taken effect.
    card = models.OneToOneField(Approval, models.SET_NULL, null=True, blank=True, related_name="+")
    gates = models.JSONField(default=dict, blank=True)  # As in state.json.
    version = models.IntegerField(default=1)  # Goes up with each change, for long polls.
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    objects = PlanRunQuerySet.as_manager()

    class Meta:
        verbose_name = "run"

    @property
    def path(self) -> str:
        return self.org.url("plan-run", self.pk)

    @property
    def can_go_on(self) -> bool:
        return self.state in (self.State.PAUSED, self.State.STOPPED)

    @property
    def can_try_again(self) -> bool:
        return self.state == self.State.FAILED

    @property
    def is_under_way(self) -> bool:
        return self.state in self.UNDER_WAY

    @property
    def can_stop(self) -> bool:
        return self.is_under_way or (self.can_try_again and bool(self.groups_at_work))

    @property
    def groups_at_work(self) -> list[int]:
        """By number. One group's failure does not end the turns of those beside it."""
        begun = self.groups.filter(state=RunGroup.State.WORKING).select_related("session")
        return [g.number for g in begun.defer("sliced") if g.session and g.session.is_live]


class RunGroup(models.Model):
    """A group as it was sliced when its run began, and what has become of it."""

    class State(models.TextChoices):
        SKIPPED = "skipped"  # It comes before the run's first.
        WAITING = "waiting"
        WORKING = "working"
        READY = "ready", "Waiting to be merged"
        CHECKING = "checking"
        REJECTED = "rejected", "Did not pass"
        CONFLICT = "conflict", "In conflict"
        PUSHING = "pushing"
        FAILED = "failed"
        DONE = "done"

    OVER = (State.SKIPPED, State.DONE)

    run = models.ForeignKey(PlanRun, models.CASCADE, related_name="groups")
    number = models.IntegerField()
    title = models.TextField()
    needs = models.JSONField(default=list)  # Numbers of groups.
    phase = models.TextField(blank=True)
    ends_phase = models.BooleanField(default=False)
    commands = models.JSONField(default=list)  # Dicts of kind and command.
    sliced = models.JSONField()  # All of it, with its agent's text, as the engine has it. Large.
    estimated_tokens = models.BigIntegerField(default=0)
    tokens = models.BigIntegerField(default=0)
    earlier_tokens = models.BigIntegerField(default=0)  # Of sessions that it no longer has.
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    session = models.OneToOneField(Session, models.SET_NULL, null=True, related_name="plan_group")
    tries = models.IntegerField(default=0)
    errand_key = models.CharField(max_length=16, blank=True, db_index=True)
    trouble = models.TextField(blank=True)  # Why its last errand failed.
    trial = models.JSONField(default=dict)  # The last, as the machine reported it.
    commit = models.CharField(max_length=64, blank=True)  # On which that ran.
    turns_checked = models.IntegerField(default=0)  # How many its session had had by then.
    is_resolving = models.BooleanField(default=False)
    handoff = models.TextField(blank=True)
    handoff_data = models.JSONField(null=True)
    holds_run = models.BooleanField(default=False)  # Until a person has let the run go on.

    class Meta:
        ordering = ["number"]
        verbose_name = "group"
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="groups_in_order")]

    @property
    def results(self) -> list[dict[str, Any]]:
        """Dicts of kind, command, status, output and seconds."""
        return list(self.trial.get("ran", []))

    @property
    def files(self) -> list[str]:
        return list(self.trial.get("files", [])) if self.state == self.State.DONE else []

    @property
    def conflicts(self) -> list[str]:
        return list(self.trial.get("conflicts", []))

    def verdict(self, kind: str) -> str:
        """`pass`, `fail`, `not run`, or `none` if it has no such command to run."""
        wanted = sum(command["kind"] == kind for command in self.commands)
        statuses = [ran["status"] for ran in self.results if ran["kind"] == kind]
        if any(status != 0 for status in statuses):
            return "fail"
        return "none" if not wanted else "pass" if len(statuses) == wanted else "not run"

    @property
    def tests(self) -> str:
        return self.verdict("test")

    @property
    def acceptance(self) -> str:
        return self.verdict("gate")


class ApprovedCommand(models.Model):
    """An editor has read it, and lets that agent's machine run it for that plan."""

    plan = models.ForeignKey(Plan, models.CASCADE, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["plan", "agent", "digest"], name="approved_once")
        ]
