"""Places, who is in them, and what is said there."""

from collections.abc import Collection
from typing import Any

from django.db import models
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from agents.models import Agent, PlaceKind
from core.ids import new_key
from core.lanes import Queued
from orgs.compiled import IsAmong, per_role
from orgs.models import Member, Organisation, User, check_name

ROOMS = "room"  # The platform of the console's own places.
UNNAMED = "A member of the team"


def memberships_of(member: Member) -> models.QuerySet["Membership"]:
    is_known = Q(valid_until=None) | Q(valid_until__gt=Now())
    return Membership.objects.filter(is_known, member=member.pk)


def audience(member: Member, conversation: str, edited: Q) -> Q:
    """The one rule for who reads. `conversation` is the lookup's prefix that leads to one.

    `edited` says whether the member edits the agent concerned, which makes them its staff.
    """
    place, era = f"{conversation}place", f"{conversation}era"
    joined = memberships_of(member).filter(place=OuterRef(place))
    named = Place.staff.through.objects.filter(member=member.pk, place=OuterRef(place))
    # The deeper part of each pair comes first. SQLite's parser has a stack of 100, and whatever
    # stands to the left of a subquery waits on it.
    is_staff = (edited & Q(**{f"{place}__editors_are_staff": True})) | Q(Exists(named))
    is_open = is_staff & Q(**{f"{place}__kind": PlaceKind.EXTERNAL})
    is_open |= Q(**{f"{place}__kind": PlaceKind.PUBLIC})
    is_open |= Q(**{f"{place}__editors_of__in": Agent.objects.edited_by(member)})
    is_current = Q(**{era: F(f"{place}__era")})
    is_for_all = Q(**{f"{conversation}open_to_org": True})
    return (is_open & is_current) | Q(Exists(joined.filter(era__lte=OuterRef(era)))) | is_for_all


def session_audience(member: Member, edited: Q) -> Q:
    """A transcript holds replies that were never let out, so a hold narrows it to confirmers."""
    confirms = edited | is_named_to_confirm(member, "conversation__place")
    is_for_them = Q(conversation__is_closed=False) | confirms
    return audience(member, "conversation__", edited) & is_for_them


def is_named_to_confirm(member: Member, place: str) -> Q:
    named = Place.confirmers.through.objects.filter(member=member.pk, place=OuterRef(place))
    return Q(Exists(named if member.may_act else named.none()))


def edits_a_seated_agent(member: Member, place: str) -> Q:
    seats = Seat.objects.filter(place=OuterRef(place), agent__in=Agent.objects.edited_by(member))
    return Q(Exists(seats))


class PlaceQuerySet(models.QuerySet["Place"]):
    def visible_to(self, member: Member) -> "PlaceQuerySet":
        """Seeing a place is not reading it: `audience` decides that for each conversation."""
        if member.is_operator:
            return self.filter(org=member.org_id)
        joined = memberships_of(member).values("place")
        named = Place.staff.through.objects.filter(member=member.pk).values("place")
        is_staff = Q(pk__in=named) | Q(edits_a_seated_agent(member, "pk"), editors_are_staff=True)
        if member.is_admin:  # Guests must not be left in a room that nobody can close.
            is_staff |= ~Q(Exists(Membership.objects.filter(place=OuterRef("pk"))))
        is_open = Q(kind=PlaceKind.PUBLIC) | Q(open_to_org=True)
        return self.filter(
            Q(pk__in=joined) | is_open | Q(is_staff, kind=PlaceKind.EXTERNAL), org=member.org_id
        )


class Place(models.Model):
    """Where talk happens. Its kind and members are the only list of who may read its sessions."""

    Kind = PlaceKind

    class Hold(models.TextChoices):
        """Which of the agents' replies wait for a person."""

        NONE = "none"
        MARKED = "marked"
        ALL = "all"

    org = models.ForeignKey(Organisation, models.CASCADE)
    # Empty for a person's direct conversations in the console, which are posted nowhere.
    platform = models.CharField(max_length=32, blank=True)
    kind = models.CharField(max_length=16, choices=PlaceKind)
    key = models.CharField(max_length=200, db_index=True)
    name = models.CharField(max_length=140, blank=True, validators=[check_name])
    topic = models.CharField(max_length=200, blank=True)
    # Goes up each time the place turns public or external. What was said in an earlier era stays
    # with those who were members then, so that opening a place opens none of its past.
    era = models.IntegerField(default=0)
    # The organisation has chosen not to follow this platform's membership.
    open_to_org = models.BooleanField(default=False)
    # For an agent's own upkeep: whoever can see that agent reads its sessions.
    seen_with = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="+")
    # For work that was given no place: whoever edits that agent now is a member.
    editors_of = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="+")
    # A rule judges what people say here, so all of it is heard.
    is_gated = models.BooleanField(default=False)
    # In an external place these read without being members.
    staff = models.ManyToManyField(Member, related_name="+", blank=True)
    editors_are_staff = models.BooleanField(default=True)
    hold = models.CharField(max_length=16, choices=Hold, default=Hold.NONE)
    what_to_mark = models.TextField(blank=True)  # Agents are told these words.
    confirmers = models.ManyToManyField(Member, related_name="+", blank=True)  # Beside editors.
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    objects = PlaceQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "key"], name="one_place_per_key")]

    def __str__(self) -> str:
        return f"#{self.name}" if self.name else "direct"

    def readers_now(self) -> dict[str, Any]:
        """What a conversation that begins now records of who may read it."""
        return {"era": self.era, "open_to_org": self.open_to_org}

    @property
    def holds_replies(self) -> bool:
        return self.hold != self.Hold.NONE


class Membership(models.Model):
    place = models.ForeignKey(Place, models.CASCADE, related_name="memberships")
    member = models.ForeignKey(Member, models.CASCADE, related_name="+")
    era = models.IntegerField(default=0)  # The place's, when they joined.
    # What a platform told us holds only for a short while.
    valid_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["place", "member"], name="joined_once")]


class Seat(models.Model):
    """An agent in a place."""

    class Answers(models.TextChoices):
        MENTIONS = "mentions"
        EVERYTHING = "everything"
        NOTHING = "nothing"

    place = models.ForeignKey(Place, models.CASCADE, related_name="seats")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="seats")
    # What kind the place was when an editor allowed it by name. A change of kind voids that.
    allowed_as = models.CharField(max_length=16, choices=PlaceKind, blank=True)
    answers = models.CharField(max_length=16, choices=Answers, default=Answers.MENTIONS)
    bots = models.JSONField(default=list, blank=True)  # Names or ids of those it answers unasked.
    is_default = models.BooleanField(default=False)  # For whoever calls the bot and names no agent.
    open_to_all = models.BooleanField(default=False)  # In a chat, to people with no account too.
    powers = models.JSONField(default=list, blank=True)  # What it may do as a moderator.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["place", "agent"], name="seated_once")]

    @property
    def is_allowed(self) -> bool:
        return self.place.kind in (*self.agent.places, self.allowed_as)

    def listens_to(self, bot_names: Collection[str]) -> bool:
        """Whether it answers that bot without a mention; with no names, a person."""
        if bot_names:
            return bool({name.lower() for name in bot_names} & {bot.lower() for bot in self.bots})
        return self.answers == self.Answers.EVERYTHING


@per_role
def readable_conversations(member: Member) -> models.QuerySet["Conversation"]:
    readable = audience(member, "", edits_a_seated_agent(member, "place"))
    return Conversation.objects.threads().filter(readable, place__org=member.org_id)


class ConversationQuerySet(models.QuerySet["Conversation"]):
    def threads(self) -> "ConversationQuerySet":
        shown = self.filter(origin=None, is_backstage=False, is_quiet=False, is_unposted=False)
        return shown.exclude(place__platform="")

    def visible_to(self, member: Member) -> "ConversationQuerySet":
        """Threads only: any other conversation is read through its session."""
        return self.filter(IsAmong(readable_conversations(member)))


class Conversation(models.Model):
    class Halt(models.TextChoices):
        """Why agents may not wake each other."""

        STOPPED = "stopped"  # Until a person writes again.
        LOOP = "loop"  # Until a person resumes.
        PAUSED = "paused"  # Staff have taken over, and outsiders wake no agent either.

    place = models.ForeignKey(Place, models.CASCADE, related_name="conversations")
    era = models.IntegerField(default=0)
    open_to_org = models.BooleanField(default=False)  # It began while its place was.
    title = models.CharField(max_length=120)
    # For one that `call_agent` opened: the session at the top of the chain, whose audience it has.
    origin = models.ForeignKey(
        "Session", models.CASCADE, null=True, blank=True, related_name="called_conversations"
    )
    # Where it goes on after its place has entered a new era.
    successor = models.OneToOneField("self", models.SET_NULL, null=True, blank=True)
    # On a chat platform: its thread, if the chat has threads, and the message to answer under.
    thread_key = models.CharField(max_length=100, null=True, blank=True)  # noqa: DJ001
    reply_to = models.CharField(max_length=100, blank=True)
    joined = models.JSONField(default=list, blank=True)  # Ids of agents, the last to speak first.
    halted = models.CharField(max_length=16, choices=Halt, blank=True)
    # It has gone on under a hold. Never unset, or a discarded reply would come to light.
    is_closed = models.BooleanField(default=False)
    # Upkeep that has the audience of its place. Nothing of it is posted, and it has few tools.
    is_backstage = models.BooleanField(default=False)
    # Work that has the audience of its place and all its tools. Nothing of it is posted.
    is_quiet = models.BooleanField(default=False)
    # A trigger began it, and its place shows nothing of it until a first post opens the thread.
    is_unposted = models.BooleanField(default=False)
    # When agents last woke each other, in seconds since the epoch.
    automatic_turns = models.JSONField(default=list, blank=True)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    objects = ConversationQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["place", "thread_key"]),
            models.Index(fields=["place", "updated_at"]),
            models.Index(fields=["updated_at"]),
        ]

    @property
    def is_thread(self) -> bool:
        """Whether answers are posted to its place."""
        is_aside = self.is_backstage or self.is_quiet
        return bool(self.place.platform) and self.origin_id is None and not is_aside

    @property
    def is_current(self) -> bool:
        return self.era == self.place.era

    def with_earlier(self) -> list["Conversation"]:
        """Itself, and those that it goes on from. A turn may still be running in one of them."""
        before = Conversation.objects.filter(successor=self).first() if self.era else None
        return [self, *(before.with_earlier() if before else [])]

    @property
    def root(self) -> "Conversation":
        return self.origin.conversation if self.origin else self


class Revision(models.Model):
    """The code that a thread is about, such as a pull request's head. Its sessions work on that."""

    NO_REF = "HEAD"  # As for an issue: they start from the base branch, like any other.

    place = models.ForeignKey(Place, models.CASCADE, related_name="+")
    thread_key = models.CharField(max_length=100)
    # Its repository, which each agent may have been granted under another name.
    url = models.CharField(max_length=1000)
    remote_id = models.CharField(max_length=100, blank=True)
    ref = models.CharField(max_length=1000)
    commit = models.CharField(max_length=64, blank=True)
    base_branch = models.CharField(max_length=1000, blank=True)
    is_untrusted = models.BooleanField(default=False)  # It is an outsider's.
    trusted_agents = models.JSONField(default=list)  # Ids of those that keep their secrets anyway.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["place", "thread_key"], name="one_revision")]

    def distrusts(self, agent_id: str) -> bool:
        return self.is_untrusted and agent_id not in self.trusted_agents


def without_address(name: str, otherwise: str = UNNAMED) -> str:
    """A member who has given no name goes by their address, which is not for outsiders."""
    return otherwise if "@" in name[1:] else name


class Message(models.Model):
    class Kind(models.TextChoices):
        PERSON = "person"
        GUEST = "guest"  # A person from outside the organisation.
        AGENT = "agent"
        BOT = "bot"  # Someone else's.
        NOTICE = "notice"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.PERSON)
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    author_name = models.CharField(max_length=254, blank=True)
    # The session that said it, or that a notice is about.
    session = models.ForeignKey("Session", models.SET_NULL, null=True, related_name="+")
    text = models.TextField()
    detail = models.TextField(blank=True)  # Never for outsiders.
    attachments = models.JSONField(default=list)
    command = models.CharField(max_length=16, blank=True)
    # A spam rule stopped it. No agent is told of it but the one that it woke.
    is_screened = models.BooleanField(default=False)
    # Whom it woke or did not, and why: dicts of agent, woken, why and session.
    routing = models.JSONField(default=list)
    delivery_key = models.CharField(max_length=64, unique=True, default=new_key)
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def shape(self) -> str:
        return "agent" if self.kind == self.Kind.AGENT else "person"

    @property
    def woke(self) -> list[str]:
        return [decision["agent"] for decision in self.routing if decision["woken"]]

    @property
    def speaker(self) -> str:
        """A name that people choose for themselves could pass for another's."""
        if self.kind == self.Kind.PERSON and self.author:
            return self.author.email
        return f"the {self.kind} {self.author_name}"

    def speaker_in(self, place: Place) -> str:
        """For agents, which could repeat a member's address to outsiders."""
        if self.kind == self.Kind.PERSON and place.kind == Place.Kind.EXTERNAL:
            name = self.name_for_outsiders
            return name.lower() if name == UNNAMED else f"the team member {name}"
        return self.speaker

    @property
    def name_for_outsiders(self) -> str:
        is_member = self.kind == self.Kind.PERSON
        return without_address(self.author_name) if is_member else self.author_name


class Outgoing(Queued):
    """A row of the outbox."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+")
    platform = models.CharField(max_length=32)
    address = models.CharField(max_length=254)
    content = models.JSONField()
    progress = models.JSONField(default=dict)  # The platform's own note of how far it has got.
