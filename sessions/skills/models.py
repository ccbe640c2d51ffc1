from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from agents.models import Agent
from agents.skills.models import Kit, Library
from core.ids import new_id
from orgs.models import Member, User
from sessions.models import Place, Session
from sessions.models.work import may_read


class Dispatch(models.Model):
    """A task that an agent with skills was given, or looked up, and the skills that it led to."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="dispatches")
    turn = models.IntegerField()  # Its number.
    kit = models.ForeignKey(Kit, models.RESTRICT, related_name="+")
    is_lookup = models.BooleanField(default=False)
    text = models.TextField()
    author = models.CharField(max_length=300, blank=True)  # Empty if the turn had several.
    suggested = models.JSONField(default=list)  # By `resolve_skill`, if something fitted.
    opened = models.JSONField(default=list)
    named = models.JSONField(default=list)  # By hand, in the message.
    # What the resolver makes of the text, once learning has looked. Empty if nothing fits.
    ranked_first = models.CharField(max_length=64, null=True)  # noqa: DJ001
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(ranked_first=None), name="to_learn")]

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(self.named + self.opened))


def is_shareable() -> Q:
    """Asked each time, since a public place can turn private while a proposal waits."""
    talk = "source__session__conversation"
    is_public = {
        f"{talk}__place__kind": Place.Kind.PUBLIC,
        f"{talk}__era": F(f"{talk}__place__era"),
        f"{talk}__is_closed": False,
    }
    return Q(source=None) | Q(has_consent=True) | Q(**is_public)


class ProposalQuerySet(models.QuerySet["Proposal"]):
    def visible_to(self, member: Member) -> "ProposalQuerySet":
        return self.filter(is_shareable(), library__in=Library.objects.managed_by(member))

    def awaiting_consent(self, member: Member) -> "ProposalQuerySet":
        own = self.filter(source__author=member.user.email, state=Proposal.State.OPEN)
        readable = own.filter(may_read(member, "source__session"))
        shareable = Proposal.objects.filter(is_shareable())
        return readable.filter(library__removed_at=None).exclude(pk__in=shareable)


class Proposal(models.Model):
    """A phrase or a priority for a skill. Deleting the session that a phrase is from deletes it."""

    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        REJECTED = "rejected"
        DECLINED = "declined"  # By the author of its words.

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    library = models.ForeignKey(Library, models.CASCADE, related_name="proposals")
    skill = models.CharField(max_length=64)
    phrase = models.CharField(max_length=200, blank=True)
    priority = models.IntegerField(null=True)
    source = models.ForeignKey(Dispatch, models.CASCADE, null=True, related_name="proposals")
    words = models.CharField(max_length=64, blank=True)  # A digest of those first proposed.
    has_consent = models.BooleanField(default=False)
    evidence = models.TextField()
    seen = models.IntegerField(default=1)
    # The library's eval cases, and how many of them pass without it and with it.
    cases = models.IntegerField(default=0)
    passed_before = models.IntegerField(default=0)
    passed_after = models.IntegerField(default=0)
    measured_on = models.CharField(max_length=64, blank=True)  # A digest of what they rest on.
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    decided_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = ProposalQuerySet.as_manager()


class Trial(models.Model):
    """A library's eval cases, put to a real agent."""

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    library = models.ForeignKey(Library, models.CASCADE, related_name="trials")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    started_by = models.ForeignKey(User, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)


class TrialCase(models.Model):
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="cases")
    session = models.OneToOneField(Session, models.CASCADE, related_name="trial_case")
    case = models.JSONField()


class Draft(models.Model):
    """A session whose answer is to become a skill."""

    session = models.OneToOneField(Session, models.CASCADE, related_name="skill_draft")
    source = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="+")
