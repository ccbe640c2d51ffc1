"""Sessions, and what an agent does in one."""

from django.db import models
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from agents.models import Agent, Machine, Pool, Repository
from core.ids import new_id
from core.planning import mostly
from orgs.compiled import IsAmong, per_role
from orgs.models import Member, Organisation, User
from sessions.models.talk import (
    Conversation,
    Message,
    Revision,
    readable_conversations,
    session_audience,
)

UNINDEXED = Q(last_seq__gt=F("indexed_seq"))


def bound_for(machine_id: str, session: str = "session") -> Q:
    """Rows whose session, by the relation of that name, has this `next_machine`."""
    in_its_pool = {f"{session}__agent__pool": F(f"{session}__machine__pool")}
    is_resident = Q(**{f"{session}__machine": machine_id}, **in_its_pool)
    return Q(**{f"{session}__agent__machine": machine_id}) | is_resident


@per_role
def readable_sessions(member: Member) -> models.QuerySet["Session"]:
    agents = Agent.objects.edited_by(member)
    edited = Q(agent__in=agents, conversation__origin=None)
    edited |= Q(conversation__origin__agent__in=agents)
    is_upkeep = Q(conversation__place__seen_with__in=Agent.objects.visible_to(member))
    is_allowed = session_audience(member, edited) | is_upkeep
    return Session.objects.filter(is_allowed, mostly("org", member.org_id))


def may_read(member: Member, session: str = "session") -> Q:
    """Rows whose session is visible. `session__in` would have SQLite list all such sessions."""
    return Q(IsAmong(readable_sessions(member), session))


class SessionQuerySet(models.QuerySet["Session"]):
    def visible_to(self, member: Member) -> "SessionQuerySet":
        return self.filter(may_read(member, "pk"), mostly("org", member.org_id))

    def at_work(self) -> "SessionQuerySet":
        """Live, or waiting to be woken by the outcome of a call."""
        calling = Call.objects.filter(state=Call.State.OPEN).values("session")
        return self.filter(Q(state__in=Session.LIVE) | Q(pk__in=calling))


class Session(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting", "Waiting for approval"
        TERMINAL = "terminal", "In a terminal"
        IDLE = "idle"
        CANCELLED = "cancelled", "Stopped"
        FAILED = "failed"
        INTERRUPTED = "interrupted"

    LIVE = (State.QUEUED, State.RUNNING, State.WAITING)
    BROKEN = (State.FAILED, State.INTERRUPTED)

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="sessions")
    agent = models.ForeignKey(Agent, models.RESTRICT, related_name="sessions")
    # Where the worktree is. The next turn goes to the agent's machine, which may be another.
    # On a pool it stays where it is placed, and has none while it waits for a place.
    machine = models.ForeignKey(Machine, models.RESTRICT, null=True, related_name="+")
    # The machine that it was taken off, until its first turn on another has been told so.
    moved_from = models.ForeignKey(Machine, models.RESTRICT, null=True, related_name="+")
    stay = models.IntegerField(default=1)  # Goes up each time that its pool moves it.
    # What only its worktree held when its last turn ended: "" for nothing, None if unknown.
    unpushed = models.TextField(null=True)  # noqa: DJ001
    repository = models.ForeignKey(Repository, models.RESTRICT, null=True, related_name="+")
    branch = models.CharField(max_length=200, blank=True)
    revision = models.ForeignKey(Revision, models.RESTRICT, null=True, related_name="+")
    # For its whole life it works on an outsider's code, without secrets; see reach.py.
    is_untrusted = models.BooleanField(default=False)
    # For its whole life it only looks: no secrets, and nothing written, posted or pushed.
    is_read_only = models.BooleanField(default=False)
    has_demands = models.BooleanField(default=False)  # False spares a query for checked results.
    has_borrowed = models.BooleanField(default=False)  # False spares a query for its loans.
    # A rule's choice. With no runtime here, it has its agent's and its model.
    runtime = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=200, blank=True)
    # Set while it is on its agent's fallback, with when its own quota resets if that is known.
    fell_back_at = models.DateTimeField(null=True)
    quota_resets_at = models.DateTimeField(null=True)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    state = models.CharField(max_length=16, choices=State, default=State.IDLE)
    # While set, the session is open in a terminal and no turn starts.
    terminal_command = models.TextField(blank=True)
    # After `new`, the agent's next turn in this conversation has a fresh session.
    retired = models.BooleanField(default=False)
    heard_until = models.BigIntegerField(default=0)  # The last message of its thread it was given.
    has_history = models.BooleanField(default=False)
    plan = models.JSONField(default=list)
    # What it is yet to be told, without being woken for it: dicts of text, and the first turn.
    news = models.JSONField(default=list)
    # Parts of its briefing that are costly to make, by name. Whoever outdates one clears it.
    briefed = models.JSONField(default=dict)
    turn_count = models.IntegerField(default=0)
    last_seq = models.IntegerField(default=0)
    indexed_seq = models.IntegerField(default=0)  # Search knows the events up to this one.
    # The block of streamed text that the next piece may extend, and its text so far.
    open_block = models.CharField(max_length=64, blank=True)
    open_text = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    objects = SessionQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["org", "updated_at"]),
            models.Index(fields=["org", "created_at"]),
            models.Index(fields=["state", "updated_at"]),
            models.Index(fields=["agent", "updated_at"]),
            models.Index(fields=["agent", "created_at"]),
            # Or SQLite would look for an agent's session in a thread among all of that agent's.
            models.Index(fields=["conversation", "agent", "created_at"]),
            models.Index(fields=["org"], condition=UNINDEXED, name="sessions_to_index"),
        ]

    @property
    def runs_on(self) -> tuple[str, str]:
        """Its runtime and model."""
        if self.fell_back_at and self.agent.fallback_runtime:
            return self.agent.fallback_runtime, self.agent.fallback_model
        chooser = self if self.runtime else self.agent
        return chooser.runtime, chooser.model

    @property
    def next_machine(self) -> Machine | None:
        """Where its next turn and its errands go. None while it waits for a place in a pool."""
        if not self.agent.pool_id:
            return self.agent.machine
        return self.machine if self.machine and self.machine.pool_id == self.agent.pool_id else None

    @property
    def is_in_place(self) -> bool:
        """Whether its worktree is where its next turn goes."""
        if self.agent.pool_id:
            return self.next_machine is not None
        return self.machine_id == self.agent.machine_id

    @property
    def can_move(self) -> bool:
        """Whether its pool keeps it on a machine that takes no turns."""
        machine = self.next_machine if self.agent.pool_id else None
        return bool(machine and (machine.draining or not machine.online))

    @property
    def host(self) -> Machine | Pool:
        return self.next_machine or self.agent.host

    @property
    def runtime_title(self) -> str:
        return self.host.title_of(self.runs_on[0])

    @property
    def is_live(self) -> bool:
        return self.state in self.LIVE

    @property
    def can_continue(self) -> bool:
        return self.state in (*self.BROKEN, self.State.CANCELLED)


class Turn(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        CLAIMED = "claimed"  # Sent to a machine, which has not yet acknowledged it.
        RUNNING = "running"
        ENDED = "ended"

    class Refusal(models.TextChoices):
        TOLD = "told"
        REPEATED = "repeated"  # Its thread had just heard the same, and was not told again.

    ACTIVE = (State.CLAIMED, State.RUNNING)
    OPEN = (State.QUEUED, *ACTIVE)

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns")
    number = models.IntegerField()
    seq_before = models.IntegerField(default=0)  # The events of its last attempt follow this one.
    # The messages that it answers: dicts of author, text, attachments and more; see prompts.py.
    inbox = models.JSONField(default=list)
    trigger = models.CharField(max_length=16, blank=True)  # The schedule or webhook that asked.
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED, db_index=True)
    machine = models.ForeignKey(
        Machine, models.RESTRICT, null=True, related_name="+", db_index=False
    )
    epoch = models.IntegerField(default=0)
    # What it was last given to.
    runtime = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=200, blank=True)
    # How often a quota has sent it back to the queue, how often to wait, and until when.
    attempt = models.IntegerField(default=0)
    waits = models.IntegerField(default=0)
    not_before = models.DateTimeField(null=True)
    so_far = models.TextField(blank=True)  # Its request and earlier steps, if it had taken any.
    refusal = models.CharField(max_length=8, choices=Refusal, blank=True)  # It was not let start.
    is_counted = models.BooleanField(default=False)  # In the usage figures.
    # Seconds since its machine last vouched for it. Only sweeps add to it, so time counts only
    # while the server is up.
    unheard_seconds = models.IntegerField(default=0)
    awaits_approval = models.BooleanField(default=False)
    stopped_by = models.CharField(max_length=254, blank=True)
    outcome = models.CharField(max_length=16, blank=True)
    briefing = models.TextField(blank=True)
    prompts = models.JSONField(default=list)
    answer = models.TextField(blank=True)
    tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(default=0)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    started_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="turns_in_order")]

    @property
    def run_id(self) -> str:
        """Its id on the wire. A daemon runs an id once, so each attempt has its own."""
        return f"{self.pk}-{self.attempt}" if self.attempt else self.pk

    @staticmethod
    def id_in(run_id: str) -> str:
        return run_id.partition("-")[0]

    @property
    def hops(self) -> int:
        """How many times an agent has woken another since a person spoke."""
        return int(max((entry.get("hops", 0) for entry in self.inbox), default=0))


class Event(models.Model):
    """A numbered entry in a transcript. It never changes once it is stored."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="events", db_index=False)
    seq = models.IntegerField()
    turn = models.IntegerField()  # Its number.
    kind = models.CharField(max_length=16)
    # Events with one block are drawn as one thing: a paragraph's pieces, a tool's updates.
    block = models.CharField(max_length=64)
    data = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "seq"], name="events_in_order")]
        indexes = [models.Index(fields=["session", "block", "seq"])]


class FileQuerySet(models.QuerySet["File"]):
    def visible_to(self, member: Member) -> "FileQuerySet":
        in_thread = Session.objects.visible_to(member).filter(conversation=OuterRef("thread"))
        is_read = IsAmong(readable_conversations(member), "thread")
        return self.filter(may_read(member) | Q(is_read) | Q(Exists(in_thread)))


class File(models.Model):
    class Purpose(models.TextChoices):
        ATTACHMENT = "attachment"
        OUTPUT = "output"
        CONTENT = "content"  # The whole of a tool call or operation that was too large to show.
        SCREENSHOT = "screenshot"

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE)
    # An upload has neither until a message carries it. In a thread, it is for every agent there.
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="files")
    thread = models.ForeignKey(Conversation, models.SET_NULL, null=True, related_name="files")
    uploaded_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    purpose = models.CharField(max_length=16, choices=Purpose)
    daemon_id = models.CharField(max_length=64, blank=True)
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=100)
    size = models.BigIntegerField()
    content = models.FileField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    objects = FileQuerySet.as_manager()


class FilePart(models.Model):
    """A file on its way from a daemon. In rows, so that it is stored with its acknowledgement."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    daemon_id = models.CharField(max_length=64)
    data = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now)


class Command(models.Model):
    """A cancel, a decision or a deletion, kept and resent until its machine has it."""

    key = models.CharField(max_length=16, unique=True)
    machine = models.ForeignKey(Machine, models.CASCADE, related_name="+")
    frame = models.TextField()


class Call(models.Model):
    """A gateway call whose outcome comes later: from a person, another agent or the machine."""

    class State(models.TextChoices):
        OPEN = "open"
        FINISHED = "finished"
        TOLD = "told"  # The agent has the outcome, or was stopped and is owed none.

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    session = models.ForeignKey(Session, models.CASCADE, related_name="calls")
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="calls")
    tool = models.CharField(max_length=64)
    arguments = models.JSONField()
    state = models.CharField(max_length=16, choices=State, default=State.OPEN, db_index=True)
    child = models.OneToOneField(Session, models.SET_NULL, null=True, related_name="called_by")
    repository = models.ForeignKey(Repository, models.RESTRICT, null=True, related_name="+")
    # What the machine is to do for it now, and under which id.
    errand = models.JSONField(null=True)
    errand_key = models.CharField(max_length=16, blank=True)
    result = models.TextField(blank=True)
    image = models.ForeignKey(
        File, models.SET_NULL, null=True, related_name="+"
    )  # With the result.
    failed = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # For a tool that is not the gateway's own: who passes it on, and whether it has gone out.
    relay = models.CharField(max_length=16, blank=True)
    is_sent = models.BooleanField(default=False)
    answer = models.JSONField(null=True)  # Its whole MCP result, until the agent has had it.


class Loan(models.Model):
    """A token that reads repositories, as it was given to a session's sandbox."""

    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="loans")
    kind = models.CharField(max_length=16)  # Of credential.
    scopes = models.JSONField()  # Each repository, as its connection and the host's id for it.
    sealed = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)


class Passage(models.Model):
    """What search finds: a block of a transcript, or a message in a thread."""

    session = models.ForeignKey(Session, models.CASCADE, null=True, related_name="+")
    block = models.CharField(max_length=64, blank=True)
    message = models.OneToOneField(Message, models.CASCADE, null=True, related_name="+")
    text = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["session", "block"])]
