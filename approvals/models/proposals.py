from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from agents.models import Agent
from approvals.models.requests import Approval
from core.ids import new_id
from orgs.models import Member, Organisation, User, between
from sessions.models import Conversation, Place, Session
from sessions.models.work import may_read


class ProposedWorkQuerySet(models.QuerySet["Proposal"]):
    def decidable_by(self, member: Member) -> "ProposedWorkQuerySet":
        return self.filter(agent__in=Agent.objects.edited_by(member))

    def visible_to(self, member: Member) -> "ProposedWorkQuerySet":
        """Editors see what they decide; a session's readers see what it proposed."""
        edited = Q(agent__in=Agent.objects.edited_by(member))
        return self.filter(edited | may_read(member))

    def known_in(self, conversation: Conversation) -> "ProposedWorkQuerySet":
        """Those that all who read the conversation could read already."""
        place = conversation.place
        if place.editors_of_id:
            return self.filter(agent=place.editors_of_id)
        known = Q(place=place, era=conversation.era, origin=conversation.origin_id)
        known &= Q(open_to_org=True) if conversation.open_to_org else Q()
        if place.kind != Place.Kind.EXTERNAL:
            known |= Q(place__kind=Place.Kind.PUBLIC, era=F("place__era"), is_closed=False)
        return self.filter(known if conversation.is_closed else known & Q(is_closed=False))

    def pending(self) -> "ProposedWorkQuerySet":
        return self.filter(state=Approval.State.PENDING)


class Proposal(models.Model):
    State = Approval.State
    OUTCOMES = {"allowed": "Approved", "denied": "Declined"}

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="proposed_work")
    # It outlives the session that made it, or deleting that would undo a refusal.
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="proposed_work")
    title = models.CharField(max_length=200)
    reason = models.TextField()
    task = models.TextField()
    # That session's audience, in a conversation's terms. The work gets the same.
    place = models.ForeignKey(Place, models.CASCADE, related_name="+")
    era = models.IntegerField()
    open_to_org = models.BooleanField()
    is_closed = models.BooleanField()
    origin = models.ForeignKey(Session, models.CASCADE, null=True, related_name="+")
    is_posted = models.BooleanField()  # The work's answer opens a thread in the place.
    state = models.CharField(max_length=16, choices=State, default=State.PENDING, db_index=True)
    decided_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    comment = models.TextField(blank=True)  # Why it was declined.
    work = models.OneToOneField(Session, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    decided_at = models.DateTimeField(null=True)

    objects = ProposedWorkQuerySet.as_manager()

    @property
    def url(self) -> str:
        return self.org.public_url("approval", self.pk)

    @property
    def caution(self) -> str:
        """An editor may be unable to read the session, and must still know who could steer it."""
        is_outside = self.place.kind == Place.Kind.EXTERNAL
        return "It was proposed where people outside the organisation write." if is_outside else ""

    @property
    def outcome(self) -> str:
        return self.OUTCOMES.get(self.state) or self.get_state_display()


class ProposalLimits(models.Model):
    """An agent with no row has the defaults."""

    agent = models.OneToOneField(Agent, models.CASCADE, related_name="+")
    per_day = models.IntegerField(default=25, validators=between(0, 500))
    expiry_hours = models.IntegerField(default=7 * 24, validators=between(1, 60 * 24))
