from typing import ClassVar

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.urls import reverse

from agents.models import Agent
from core.lanes import Queued
from orgs import secrets
from orgs.models import Member, User, between
from sessions.models import Conversation, Place
from sessions.models.talk import audience, is_named_to_confirm
from triggers.models import SECRET, Run, Trigger, TriggerQuerySet
from triggers.webhooks import conditions, templates
from triggers.webhooks.mappings import MAPPINGS, PLAIN

MAX_KB = 5 * 1024
KEPT_DAYS = 30


def mapping_choices() -> list[tuple[str, str]]:
    return [(name, mapping.label) for name, mapping in MAPPINGS.items()]


class Webhook(Trigger):
    mapping = models.CharField(max_length=16, choices=mapping_choices, default=PLAIN)
    filter = models.TextField(blank=True, validators=[conditions.check])
    headline = models.CharField(max_length=500, blank=True, validators=[templates.check])
    key = models.CharField(max_length=500, blank=True, validators=[templates.check])
    ends_when = models.TextField(blank=True, validators=[conditions.check])
    key_hours = models.IntegerField(default=7 * 24, validators=between(1, KEPT_DAYS * 24))
    repeat_minutes = models.IntegerField(default=0, validators=between(0, 7 * 24 * 60))
    max_kb = models.IntegerField(default=1024, validators=between(1, MAX_KB))
    per_minute = models.IntegerField(default=120, validators=between(1, 6000))

    objects: ClassVar[TriggerQuerySet["Webhook"]]

    class Meta:
        constraints = ()  # Not `Named`'s: its columns are in the parent's table.

    def clean_fields(self, exclude: object = None) -> None:
        super().clean_fields()
        try:
            templates.check(self.prompt)
        except ValidationError as error:
            raise ValidationError({"prompt": error}) from None

    @property
    def url(self) -> str:
        return settings.PUBLIC_URL + reverse("webhook-entrance", args=[self.pk])

    @property
    def secret(self) -> str:
        return secrets.unseal(self.sealed_secrets)[SECRET]

    def secrets_to_mask(self) -> list[str]:
        return [*secrets.unseal(self.sealed_secrets).values(), *self.agent.secret_values()]


class Topic(models.Model):
    """The conversation that deliveries with one key go into."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="topics", db_index=False)
    digest = models.CharField(max_length=64)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    heard_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["webhook", "digest"], name="topic_once")]


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def readable_by(self, member: Member) -> "DeliveryQuerySet":
        """Whose payloads the member may read: as for a session that began there and then."""
        edited = Q(agent__in=Agent.objects.edited_by(member))
        is_unheld = Q(was_held=False) & ~Q(run__session__conversation__is_closed=True)
        rows = self.alias(open_to_org=Q(was_open=True, place__open_to_org=True))
        return rows.filter(
            audience(member, "", edited),
            is_unheld | edited | is_named_to_confirm(member, "place"),
            place__org=member.org_id,
        )


class Delivery(Queued):
    """All who see its webhook see the row, so only `headline` and `payload` quote the sender."""

    class Outcome(models.TextChoices):
        WAITING = "waiting"
        STARTED = "started"
        FILTERED = "filtered", "Filtered out"
        DUPLICATE = "duplicate"
        PAUSED = "paused"
        REFUSED = "refused"
        FAILED = "failed"

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries", db_index=False)
    outcome = models.CharField(max_length=16, choices=Outcome, default=Outcome.WAITING)
    reason = models.TextField(blank=True)
    # Above 0, this row has no payload: it counts requests that were turned away for one reason.
    tally = models.IntegerField(default=0)
    # Digests of the sender's own id for it, of its key, and of what a repeat would share.
    sender_id = models.CharField(max_length=64, blank=True)
    topic = models.CharField(max_length=64, blank=True)
    gist = models.CharField(max_length=64, blank=True)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    replay_of = models.BigIntegerField(null=True)
    replayed_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    sent_at = models.DateTimeField()  # For a replay, when its payload first came.

    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="+")
    place = models.ForeignKey(Place, models.SET_NULL, null=True, related_name="+")
    era = models.IntegerField(default=0)
    was_open = models.BooleanField(default=False)
    was_held = models.BooleanField(default=False)

    size = models.IntegerField(default=0)
    headline = models.TextField(blank=True)
    has_payload = models.BooleanField(default=False)
    payload = models.TextField(blank=True)

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [
            models.UniqueConstraint(
                fields=["webhook", "sender_id"], condition=~Q(sender_id=""), name="delivered_once"
            )
        ]
        indexes = [
            models.Index(fields=["webhook", "created_at"]),
            models.Index(fields=["webhook", "topic"]),
        ]
