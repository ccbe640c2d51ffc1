from django.db import models

from agents.models import Repository
from triggers.models import Run, Trigger
from triggers.schedules import times


class Responsibility(Trigger):
    """What an agent keeps an eye on. Each check is a run, in a read-only session."""

    class Event(models.TextChoices):
        PULL_MERGED = "pull_merged", "After a pull request is merged"

    cron = models.CharField(max_length=times.MAX_CRON_CHARS, blank=True)
    timezone = models.CharField(max_length=64, default="UTC")
    # None while it is paused, or has no times. Whichever server moves it on has claimed that check.
    next_at = models.DateTimeField(null=True, blank=True, db_index=True)
    event = models.CharField(max_length=16, choices=Event, blank=True)
    # Whose events count. With none, those of the agent's own.
    repository = models.ForeignKey(
        Repository, models.RESTRICT, null=True, blank=True, related_name="+"
    )

    class Meta:
        constraints = ()  # Not `Named`'s: its columns are in the parent's table.

    @property
    def watched(self) -> Repository | None:
        return self.repository or self.agent.repository

    @property
    def reading(self) -> str:
        ways = [f"{times.reading(self.cron)} ({self.timezone})"] if self.cron else []
        if self.event:
            ways.append(f"{self.get_event_display()} in {self.watched or 'its repository'}")
        return " · ".join(ways) or "Only when asked"


class Occasion(models.Model):
    """An event that has had its check, so that hearing of it again starts no other."""

    responsibility = models.ForeignKey(Responsibility, models.CASCADE, related_name="occasions")
    key = models.CharField(max_length=64)
    run = models.OneToOneField(Run, models.CASCADE, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["responsibility", "key"], name="one_check_per_event")
        ]
