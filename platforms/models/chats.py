"""Connections to chat platforms, and what we know of the people, chats and messages there."""

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from agents.models import Agent, PlaceKind
from core.ids import new_id
from core.lanes import Queued
from orgs.models import HasSecrets, Identity, Member, Organisation, between, check_name
from platforms import catalogue
from platforms.contract import Traits
from sessions.models import Conversation, Message, Place, Turn


class ConnectionQuerySet(models.QuerySet["Connection"]):
    def visible_to(self, member: Member) -> "ConnectionQuerySet":
        return self.filter(org=member.org_id) if member.is_admin else self.none()


class Connection(HasSecrets):
    """One bot on one platform."""

    class Events(models.TextChoices):
        SOCKET = "socket"  # We dial out, so the server needs no public address.
        WEBHOOK = "webhook"

    class Health(models.TextChoices):
        CONNECTING = "connecting"
        CONNECTED = "connected"
        DEGRADED = "degraded"
        PAUSED = "paused"

    id = models.CharField(primary_key=True, max_length=16, default=new_id, editable=False)
    org = models.ForeignKey(Organisation, models.CASCADE, related_name="connections")
    platform = models.CharField(max_length=32)
    name = models.CharField(max_length=64, validators=[check_name])
    # Never changed, or whoever changed it would be sent the credentials.
    base_url = models.CharField(max_length=500)
    events = models.CharField(max_length=16, choices=Events, default=Events.SOCKET)
    default_agent = models.ForeignKey(
        Agent, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    # Answers direct messages from people with no linked account.
    stranger_agent = models.ForeignKey(
        Agent, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    paused = models.BooleanField(default=False)
    revision = models.IntegerField(default=0)  # Goes up when it must connect afresh.
    bot = models.JSONField(default=dict, blank=True)  # A `contract.Bot`.
    checks = models.JSONField(default=list, blank=True)  # `contract.Check`s of the last test.
    checked_at = models.DateTimeField(null=True, blank=True)

    health = models.CharField(max_length=16, choices=Health, default=Health.CONNECTING)
    problem = models.TextField(blank=True)
    cursor = models.CharField(max_length=200, blank=True)
    heard_at = models.DateTimeField(default=timezone.now)  # When we last surely had every event.
    behind_since = models.DateTimeField(
        null=True, blank=True
    )  # For chats that we have yet to meet.
    last_event_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = ConnectionQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["org", "name"], name="one_connection_per_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def traits(self) -> Traits:
        return catalogue.platforms()[self.platform]

    @property
    def bot_name(self) -> str:
        """One that came from a file with no credentials does not know its bot yet."""
        return str(self.bot.get("name", self.name))

    @property
    def webhook_url(self) -> str:
        is_hooked = self.events == self.Events.WEBHOOK
        return settings.PUBLIC_URL + reverse("platform-hook", args=[self.pk]) if is_hooked else ""


class Unfollowed(models.Model):
    """While this row exists, the platform's new sessions are read by the whole organisation."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    platform = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "platform"], name="unfollowed_once")]


class Inbound(Queued):
    """A row of the inbox."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="inbox")
    key = models.CharField(max_length=200)
    lane = models.CharField(max_length=200)
    payload = models.JSONField()  # Emptied once it is handled.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "key"], name="received_once")]


class Note(models.Model):
    """What a connection's adapter in one process tells those in the others."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+")
    author = models.CharField(max_length=16)
    content = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)


class AccountQuerySet(models.QuerySet["Account"]):
    def linked(self) -> "AccountQuerySet":
        return self.filter(member__user__is_active=True)

    def messageable(self) -> "AccountQuerySet":
        names = catalogue.with_directs()
        return self.linked().filter(connection__paused=False, connection__platform__in=names)

    def visible_to(self, member: Member) -> "AccountQuerySet":
        return self.filter(member=member.pk)


class Account(models.Model):
    """A person or another bot, as one connection knows them."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="accounts")
    remote_id = models.CharField(max_length=100)
    name = models.CharField(max_length=80, blank=True)  # Their own choice, so it proves nothing.
    member = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="accounts")
    # Set if a sign-in is the proof. The link then lasts as long as that identity.
    identity = models.ForeignKey(Identity, models.CASCADE, null=True, related_name="+")
    nonce = models.CharField(max_length=16, default=new_id)  # In each offer to link it.
    is_preferred = models.BooleanField(default=False)  # For cards.
    dm_problem = models.TextField(blank=True)  # Why the last DM could not be sent.
    noted_at = models.DateTimeField(null=True)  # When we last told them why nothing happened.
    # When its member last used the console, and when we last asked which chats it is in.
    seen_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)
    check_problem = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = AccountQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["connection", "remote_id"], name="one_account")
        ]

    def __str__(self) -> str:
        return self.name or self.remote_id

    @property
    def person(self) -> Member | None:
        return self.member if self.member and self.member.user.is_active else None


class LinkCode(models.Model):
    member = models.ForeignKey(Member, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class Chat(models.Model):
    """The platform's side of a place."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="chats")
    place = models.OneToOneField(Place, models.CASCADE, related_name="chat")
    remote_id = models.CharField(max_length=100)
    former_id = models.CharField(max_length=100, blank=True)  # Before the platform upgraded it.
    title = models.CharField(max_length=200, blank=True)
    remote_kind = models.CharField(max_length=16, choices=PlaceKind)
    is_world_readable = models.BooleanField(default=False)
    is_own = models.BooleanField(default=False)  # An admin says that no outsider is in it.
    partner = models.ForeignKey(Account, models.SET_NULL, null=True, blank=True, related_name="+")
    is_gone = models.BooleanField(default=False)  # The bot is no longer in it.
    # Once its agents have been chosen, the connection's default one no longer comes by itself.
    is_arranged = models.BooleanField(default=False)
    wakes_a_minute = models.IntegerField(default=10, validators=between(1, 1000))  # Per sender.
    described_at = models.DateTimeField(default=timezone.now)
    behind_since = models.DateTimeField(null=True, blank=True)  # Messages may be missing from then.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "remote_id"], name="one_chat")]

    @property
    def is_direct(self) -> bool:
        return self.remote_kind == PlaceKind.DIRECT


class RemoteMessage(models.Model):
    """Ties a message on the platform to ours. One that is here is never taken again."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+", db_index=False)
    chat_id = models.CharField(max_length=100)  # As it was then: an upgrade starts the ids anew.
    remote_id = models.CharField(max_length=100)
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="remotes")
    sender = models.ForeignKey(Account, models.SET_NULL, null=True, related_name="said")
    woke = models.BooleanField(default=False)  # Or was a command. Both count against a limit.
    sent_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["connection", "chat_id", "remote_id"], name="taken_once"
            )
        ]
        indexes = [models.Index(fields=["sender", "sent_at"])]


class Draft(models.Model):
    """What a chat shows of a turn that is still running: the indicator, and its text so far."""

    turn = models.OneToOneField(Turn, models.CASCADE, related_name="+")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    reply_to = models.CharField(max_length=100, blank=True)
    working_at = models.DateTimeField(null=True)  # When the indicator was last set, while it shows.
    posted_at = models.DateTimeField(null=True)  # Set before the post, whose outcome may be lost.
    remote_id = models.CharField(max_length=100, blank=True)
    shown = models.TextField(blank=True)
    shown_seq = models.IntegerField(default=0)
    due_at = models.DateTimeField()  # No text before then.
