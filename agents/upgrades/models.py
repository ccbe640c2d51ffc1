from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models import Machine
from core.ids import new_id
from daemon.wire.upgrades import Order
from orgs.models import Member, Organisation, User, between


def label(version: str, build: str) -> str:
    return f"{version}+{build[:8]}" if build else version


class UpgradeQuerySet(models.QuerySet):  # type: ignore[type-arg]
    def visible_to(self, member: Member) -> "UpgradeQuerySet":
        return self.filter(org=member.org_id)


class Upgrade(models.Model):
    """Takes some machines to one package: one of them first, then the rest."""

    class State(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        HALTED = "halted"
        CANCELLED = "cancelled"

    id = models.CharField(primary_key=True, max_length=16, default=new_id, editable=False)
    org = models.ForeignKey(Organisation, models.CASCADE)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    # Once no machine is in it any more, which after a halt or a cancel may take a moment.
    ended_at = models.DateTimeField(null=True, blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING)
    reason = models.TextField(blank=True)

    version = models.CharField(max_length=100)
    build = models.CharField(max_length=64)
    sha256 = models.CharField(max_length=64)

    at_once = models.IntegerField(default=1, validators=between(1, 100))
    drain_seconds = models.IntegerField(default=1800, validators=between(10, 86_400))
    start_seconds = models.IntegerField(default=60, validators=between(20, 600))
    watch_seconds = models.IntegerField(default=30, validators=between(1, 600))

    objects = UpgradeQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["org"], condition=Q(ended_at=None), name="open_upgrades")]

    def __str__(self) -> str:
        return label(self.version, self.build)

    def is_managed_by(self, member: Member) -> bool:
        return member.is_admin or (member.may_act and self.created_by_id == member.user_id)

    @property
    def tone(self) -> str:
        return {"running": "running", "done": "good", "halted": "bad"}.get(self.state, "idle")


class Package(models.Model):
    """Kept until its upgrade ends, so that any server hands out the same, also after a restart."""

    upgrade = models.OneToOneField(Upgrade, models.CASCADE, primary_key=True)
    content = models.BinaryField()


class Step(models.Model):
    """One machine's part in an upgrade."""

    class State(models.TextChoices):
        WAITING = "waiting"
        DRAINING = "draining"
        SWITCHING = "switching", "Health check"
        UPGRADED = "upgraded"
        ROLLED_BACK = "rolled_back", "Rolled back"
        FAILED = "failed"
        SKIPPED = "skipped"

    UNDER_WAY = (State.DRAINING, State.SWITCHING)
    OPEN = (State.WAITING, *UNDER_WAY)
    FAILURES = (State.ROLLED_BACK, State.FAILED)

    id = models.CharField(primary_key=True, max_length=16, default=new_id, editable=False)
    upgrade = models.ForeignKey(Upgrade, models.CASCADE, related_name="steps")
    machine = models.ForeignKey(Machine, models.CASCADE, related_name="+")
    position = models.IntegerField()
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    previous = models.CharField(max_length=1100, blank=True)
    reason = models.TextField(blank=True)
    # The end of what the new version printed. Only for those who manage the machine.
    output = models.TextField(blank=True)
    # Only sweeps add to these, as to a lease, so a server that is down fails nothing.
    waited_seconds = models.IntegerField(default=0)
    offline_seconds = models.IntegerField(default=0)
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(
                fields=["machine"],
                condition=Q(state__in=["waiting", "draining", "switching"]),
                name="one_open_upgrade_per_machine",
            )
        ]

    @property
    def tone(self) -> str:
        if self.state in self.OPEN:
            return "queued" if self.state == self.State.WAITING else "running"
        return "bad" if self.state in self.FAILURES else "good" if not self.reason else "idle"

    def order(self) -> Order:
        return Order(
            id=self.pk,
            build=self.upgrade.build,
            sha256=self.upgrade.sha256,
            switch=self.state == self.State.SWITCHING,
            start_seconds=self.upgrade.start_seconds,
            watch_seconds=self.upgrade.watch_seconds,
        )
