"""Agents, and the repositories that each may check out."""

from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q

from agents.models.base import MAX_COMMAND, MAX_TEXT, Named, NamedQuerySet
from agents.models.hosts import Machine, Pool, check_labels
from agents.models.repositories import Repository
from orgs import grants, secrets
from orgs.models import Member, User, between

SEE, EDIT, USE = "view_agent", "change_agent", "use_agent"
SCRIPT_RUNTIME = "script"


class PlaceKind(models.TextChoices):
    DIRECT = "direct"
    PRIVATE = "private"
    PUBLIC = "public"  # To the organisation.
    EXTERNAL = "external"  # People from outside it can read.


def inside_the_organisation() -> list[str]:
    return [kind for kind in PlaceKind.values if kind != PlaceKind.EXTERNAL]


class AgentQuerySet(NamedQuerySet):
    def present_in(self, org_id: int) -> "AgentQuerySet":
        return self.filter(org=org_id, removed_at=None)

    def visible_to(self, member: Member) -> "AgentQuerySet":
        held = Q() if member.is_admin else grants.held_by(member.user_id, Agent, SEE, EDIT, USE)
        return self.present_in(member.org_id).filter(held)

    def edited_by(self, member: Member) -> models.QuerySet["Agent"]:
        return grants.granted(member, EDIT, self).filter(org=member.org_id, removed_at=None)

    def managed_by(self, member: Member) -> "AgentQuerySet":
        edited = Q() if member.is_admin else Q(pk__in=self.edited_by(member))
        return self.present_in(member.org_id).filter(edited)

    def usable_by(self, member: Member) -> models.QuerySet["Agent"]:
        return grants.granted(member, USE, self.present_in(member.org_id))

    def without_editors(self, org_id: int) -> models.QuerySet["Agent"]:
        return self.present_in(org_id).exclude(grants.held_by_anyone(org_id, Agent, EDIT))

    def as_choices(self) -> list[tuple[str, str]]:
        """For a form that names an agent."""
        return list(self.order_by("name").values_list("name", "name"))


ICONS = ("robot_face", "owl", "fox_face", "octopus", "bee", "turtle", "whale", "penguin", "koala")
check_icon = RegexValidator(
    r"^(:[a-z0-9_+-]+:|https://[!-~]+)\Z", "Give an emoji's name, such as :owl:, or an https URL."
)


class Agent(Named):
    class QuotaWait(models.TextChoices):
        KNOWN = "known", "Wait if it resets within a day"
        ALWAYS = "always", "Wait and try again, even with no known reset"
        NEVER = "never", "Fail at once"

    icon = models.CharField(max_length=255, blank=True, validators=[check_icon])
    description = models.CharField(max_length=200, blank=True)
    instructions = models.TextField(blank=True, validators=[MAX_TEXT])
    # It has one of the two.
    machine = models.ForeignKey(
        Machine, models.RESTRICT, null=True, blank=True, related_name="agents"
    )
    pool = models.ForeignKey(Pool, models.RESTRICT, null=True, blank=True, related_name="agents")
    # What a machine of its pool must have to be given one of its sessions.
    labels = models.JSONField(default=list, blank=True, validators=[check_labels])
    runtime = models.CharField(max_length=100)
    model = models.CharField(max_length=200, blank=True)
    mode = models.CharField(max_length=200, blank=True)
    # When its runtime is out of quota. A turn waits only if the fallback cannot take it.
    fallback_runtime = models.CharField(max_length=100, blank=True)
    fallback_model = models.CharField(max_length=200, blank=True)
    quota_wait = models.CharField(max_length=8, choices=QuotaWait, default=QuotaWait.KNOWN)
    repository = models.ForeignKey(
        Repository, models.RESTRICT, null=True, blank=True, related_name="agents"
    )
    variables = models.JSONField(default=dict, blank=True)
    command = models.TextField(blank=True, validators=[MAX_COMMAND])
    ask_first = models.BooleanField(default=False)
    trust_settings = models.BooleanField(default=False)
    max_turns = models.IntegerField(default=4, validators=between(1, 1000))
    paused = models.BooleanField(default=False)
    tools_revision = models.IntegerField(default=0)  # Goes up when a grant brings or takes tools.
    skill_kit = models.CharField(max_length=32, blank=True)  # See skills/kits.py.
    # False once it is known that no budget concerns it, which spares each turn a query.
    may_have_budget = models.BooleanField(default=True)
    # False until it is granted a repository whose credential is an app, for the same reason.
    may_have_tokens = models.BooleanField(default=False)

    placed_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    evicted = models.BooleanField(default=False)  # By its machine's owner.
    # The kinds of place that it works in. An editor can allow single places beyond them.
    places = models.JSONField(default=inside_the_organisation, blank=True)
    # A call needs both: the caller lists the callee, and the callee lists the caller.
    callees = models.ManyToManyField("self", symmetrical=False, related_name="+", blank=True)
    callers = models.ManyToManyField("self", symmetrical=False, related_name="+", blank=True)
    any_callees = models.BooleanField(default=False)
    any_callers = models.BooleanField(default=False)

    objects = AgentQuerySet.as_manager()

    class Meta(Named.Meta):
        permissions = [(USE, "Can use agent")]

    @property
    def host(self) -> Machine | Pool:
        host = self.pool if self.pool_id else self.machine
        assert host
        return host

    def secret_values(self) -> list[str]:
        """All that one of its sessions may be given."""
        return [*secrets.unseal(self.sealed_secrets).values(), *self.host.secret_values()]

    @property
    def runtime_title(self) -> str:
        return self.host.title_of(self.runtime)

    @property
    def chat_icon(self) -> str:
        return self.icon or f":{ICONS[sum(self.pk.encode()) % len(ICONS)]}:"

    def editors(self) -> models.QuerySet[User]:
        return grants.holders(EDIT, self, self.org_id)

    def is_edited_by(self, member: Member) -> bool:
        return grants.has(member, EDIT, self)

    def is_managed_by(self, member: Member) -> bool:
        return member.is_admin or self.is_edited_by(member)


class Checkout(models.Model):
    """A repository that an agent may check out on demand, beside its own."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="checkouts")
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="checkouts")
    may_push = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "repository"], name="one_checkout")]
