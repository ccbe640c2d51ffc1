from django.db import models
from django.utils import timezone

from agents.models import Agent
from core.ids import new_id
from orgs.models import Member, Organisation, User
from sessions.models import Call, Session, Turn
from sessions.models.work import may_read


class Rule(models.Model):
    class Effect(models.TextChoices):
        ALLOW = "allow"
        ASK = "ask"
        DENY = "deny"

    class Subject(models.TextChoices):
        COMMAND = "command", "Run"
        READ = "read", "Read"
        EDIT = "edit", "Edit"
        TOOL = "tool", "Use the tool"
        # What the gateway asks about. A rule for a runtime's tools never covers these.
        POST = "post", "Post from"
        PUSH = "push", "Push to"
        REQUEST = "request", "Ask approval for"
        COMPUTER = "computer", "Control the computer"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="rules")
    effect = models.CharField(max_length=8, choices=Effect)
    subject = models.CharField(max_length=8, choices=Subject)
    pattern = models.CharField(max_length=500)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "subject", "pattern"], name="one_effect")
        ]

    def __str__(self) -> str:
        return f"{self.effect} {self.subject} {self.pattern}"


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def decidable_by(self, member: Member) -> "ApprovalQuerySet":
        return self.filter(agent__in=Agent.objects.edited_by(member))

    def visible_to(self, member: Member) -> "ApprovalQuerySet":
        """Editors see what they decide; a session's readers see what it asked."""
        edited = models.Q(agent__in=Agent.objects.edited_by(member), automatic=False)
        return self.filter(edited | may_read(member))

    def pending(self) -> "ApprovalQuerySet":
        return self.filter(state=Approval.State.PENDING)


class Approval(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        ALLOWED = "allowed"
        DENIED = "denied"
        EXPIRED = "expired"
        WITHDRAWN = "withdrawn"

    class Decision(models.TextChoices):
        ALLOW_ONCE = "allow_once", "Allowed once"
        ALLOW_SESSION = "allow_session", "Allowed for this session"
        ALLOW_ALWAYS = "allow_always", "Always allowed"
        DENY = "deny", "Denied"

    class Told(models.IntegerChoices):
        """What the chat that it came from knows."""

        NOTHING = 0
        WAITING = 1
        IN_CONSOLE = 2

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="approvals")
    session = models.ForeignKey(Session, models.CASCADE, related_name="approvals")
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="approvals")
    request = models.CharField(max_length=64)  # The daemon's id for it, or the call's.
    # Set if the gateway asks. Such a request outlives its turn, and its answer goes to the call.
    call = models.OneToOneField(Call, models.CASCADE, null=True, related_name="approval")
    operation = models.JSONField()
    # Equal for two operations when allowing one for the session covers the other.
    fingerprint = models.CharField(max_length=64)
    # The rules that "Always allow" would add, as the card shows them.
    suggested_rules = models.JSONField(default=list)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING, db_index=True)
    automatic = models.BooleanField(default=False)  # No person was asked.
    decision = models.CharField(max_length=16, choices=Decision, blank=True)
    decided_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    decided_at = models.DateTimeField(null=True)
    remind_at = models.DateTimeField(null=True)  # Emptied by the one reminder.
    dms_hoped = models.IntegerField(default=0)  # Editors whose card has arrived, or still may.
    told = models.IntegerField(choices=Told, default=Told.NOTHING)

    objects = ApprovalQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["turn", "request"], name="one_per_request")]
        indexes = [models.Index(fields=["agent", "decided_at"])]

    @property
    def title(self) -> str:
        return str(self.operation["title"])

    @property
    def url(self) -> str:
        return self.org.public_url("approval", self.pk)

    @property
    def outcome(self) -> str:
        by_person = self.decision and not self.automatic
        return self.get_decision_display() if by_person else self.get_state_display()
