from django.db import models
from django.db.models.functions import Now


class ProcessQuerySet(models.QuerySet["Process"]):
    def alive(self) -> "ProcessQuerySet":
        """By the database's clock, since the hosts' may differ."""
        return self.filter(expires_at__gt=Now())


class Process(models.Model):
    class Role(models.TextChoices):
        SERVER = "server"
        WORKER = "worker"

    id = models.CharField(primary_key=True, max_length=16)
    role = models.CharField(max_length=16, choices=Role)
    runs_jobs = models.BooleanField()
    host = models.TextField()
    pid = models.IntegerField()
    version = models.TextField()
    # Empty without Redis. Processes hear each other only if theirs are the same.
    redis_prefix = models.TextField(blank=True)
    hears_redis = models.BooleanField(default=False)
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    expires_at = models.DateTimeField()

    objects = ProcessQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.role} {self.pid} on {self.host}"


class Lease(models.Model):
    """It lasts until its process gives it up, or is taken for dead."""

    name = models.TextField(primary_key=True)
    # A process that was wrongly taken for dead has no row until its next heartbeat.
    process = models.ForeignKey(
        Process, models.DO_NOTHING, db_constraint=False, related_name="leases"
    )

    def __str__(self) -> str:
        return self.name
