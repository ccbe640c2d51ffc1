import re
from datetime import timedelta
from functools import cached_property
from typing import ClassVar
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from core.ids import new_id
from daemon import wire
from orgs import grants, secrets
from orgs.models import HasSecrets, Member, Organisation, User, between, check_name

SEE, EDIT, USE = "view_agent", "change_agent", "use_agent"
RUN_AGENTS = "use_machine"
USE_POOL, JOIN_POOL = "use_pool", "join_pool"
LABEL = re.compile(r"[a-z0-9][a-z0-9._=/-]{0,62}")
MAX_LABELS = 20
PATH_PREFIXES = ("/", "file:///")
SCRIPT_RUNTIME = "script"
PRESENCE = timedelta(seconds=4 * wire.HEARTBEAT_SECONDS)
MAX_TEXT = MaxLengthValidator(100_000)
# A command must fit on an approval card whole.
MAX_COMMAND = MaxLengthValidator(wire.MAX_INLINE_CHARS)


class Named(HasSecrets):
    """Removing one only hides it, since transcripts still name it. Its name is then free."""

    id = models.CharField(primary_key=True, max_length=16, default=new_id, editable=False)
    org = models.ForeignKey(Organisation, models.CASCADE)
    name = models.CharField(max_length=64, validators=[check_name])
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    removed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"], condition=Q(removed_at=None), name="one_%(class)s_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def is_managed_by(self, member: Member) -> bool:
        return member.is_admin or (member.may_act and self.created_by_id == member.user_id)


class Owned(Named):
    """`created_by` is its owner. With none, it is the organisation's, and its admins decide."""

    class Meta(Named.Meta):
        abstract = True

    def is_owned_by(self, member: Member) -> bool:
        if self.created_by_id is None or member.is_operator:
            return member.is_admin
        return member.may_act and self.created_by_id == member.user_id

    @property
    def owner_name(self) -> str:
        return str(self.created_by or "an admin")


class NamedQuerySet(models.QuerySet):  # type: ignore[type-arg]
    def visible_to(self, member: Member) -> "NamedQuerySet":
        return self.filter(org=member.org_id, removed_at=None)

    def managed_by(self, member: Member) -> "NamedQuerySet":
        rows = self.visible_to(member) if member.may_act else self.none()
        return rows if member.is_admin else rows.filter(created_by=member.user_id)


class HostQuerySet(NamedQuerySet):
    def granting(self, member: Member, permission: str) -> "HostQuerySet":
        if member.is_operator:
            return self.filter(org=member.org_id, removed_at=None)
        owned = Q(created_by=member.user_id) | (Q(created_by=None) if member.is_admin else Q())
        allowed = grants.held_by(member.user_id, self.model, permission)
        rows = self.filter(owned | allowed, org=member.org_id, removed_at=None)
        return rows if member.may_act else rows.none()

    def usable_by(self, member: Member) -> "HostQuerySet":
        """Those that the member may put an agent on."""
        rows = self.granting(member, self.model.USE)
        # What is put on a short-lived machine would go away with it.
        return rows.filter(enrolled_with=None) if self.model is Machine else rows


def check_labels(labels: object) -> None:
    if not isinstance(labels, list) or len(labels) > MAX_LABELS:
        raise ValidationError(f"Give a list of at most {MAX_LABELS} labels.")
    if not all(isinstance(label, str) and LABEL.fullmatch(label) for label in labels):
        raise ValidationError(
            "A label has up to 63 small letters, digits and . _ = / -, such as gpu or os=linux."
        )


class Host(Owned):
    """What an agent is put on: one machine, or a pool of them."""

    USE: ClassVar[str]  # The permission to do so.

    labels = models.JSONField(default=list, blank=True, validators=[check_labels])

    class Meta(Owned.Meta):
        abstract = True

    @property
    def kind(self) -> str:
        """Also the name of its page's route."""
        return type(self).__name__.lower()

    def runtimes(self) -> list[wire.RuntimeInfo]:
        raise NotImplementedError

    def runtime(self, name: str) -> wire.RuntimeInfo | None:
        return next((info for info in self.runtimes() if info.name == name), None)

    def title_of(self, runtime: str) -> str:
        info = self.runtime(runtime)
        return info.title if info else runtime


class Pool(Host):
    USE = USE_POOL

    description = models.CharField(max_length=200, blank=True)
    # Turns at once on all its machines together. Without it, only their own limits count.
    capacity = models.IntegerField(null=True, blank=True, validators=between(1, 100_000))
    # What a machine that enrols with a pool token starts with.
    machine_max_turns = models.IntegerField(default=4, validators=between(1, 1000))
    # How long a machine may be offline before its sessions go on elsewhere. None waits for ever.
    failover_seconds = models.IntegerField(
        null=True, blank=True, default=1800, validators=between(30, 30 * 86_400)
    )
    # How long a short-lived machine may be offline before it is removed.
    expiry_seconds = models.IntegerField(default=300, validators=between(30, 30 * 86_400))

    objects = HostQuerySet.as_manager()

    class Meta(Host.Meta):
        permissions = [
            (USE_POOL, "Can run agents on pool"),
            (JOIN_POOL, "Can put machines into pool"),
        ]

    @cached_property
    def members(self) -> list["Machine"]:
        return list(self.machines.filter(removed_at=None).order_by("name"))

    @cached_property
    def online(self) -> bool:
        return self.machines.filter(is_online()).exists()

    @cached_property
    def without_sandbox(self) -> list["Machine"]:
        return [
            each for each in self.members if each.status and not each.report.isolation.sandboxed
        ]

    def secret_values(self) -> list[str]:
        held = self.machines.exclude(sealed_secrets="").values_list("sealed_secrets", flat=True)
        return [value for sealed in held for value in secrets.unseal(sealed).values()]

    def runtimes(self) -> list[wire.RuntimeInfo]:
        return self.offered

    @cached_property
    def offered(self) -> list[wire.RuntimeInfo]:
        """Each runtime that some machine has, as the one that is readiest for it reports it."""
        alike: dict[str, Machine] = {}  # Hundreds of containers report the same.
        for machine in sorted(self.members, key=lambda machine: not machine.online):
            alike.setdefault(f"{machine.status.get('runtimes')}{machine.sealed_secrets}", machine)
        found = [(machine, info) for machine in alike.values() for info in machine.runtimes()]
        found.sort(key=lambda pair: (not pair[0].online, not is_ready(pair[1])))
        best: dict[str, wire.RuntimeInfo] = {}
        for _, info in found:
            best.setdefault(info.name, info)
        return list(best.values())


def is_ready(info: wire.RuntimeInfo) -> bool:
    return info.state == "ready" and info.login != "signed_out"


def is_online() -> Q:
    return Q(connection__gt="", seen_at__gt=timezone.now() - PRESENCE, removed_at=None)


class PoolToken(models.Model):
    """Whoever has it can enrol any number of short-lived machines in the pool."""

    id = models.CharField(primary_key=True, max_length=16, default=new_id, editable=False)
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=64, validators=[check_name])
    digest = models.CharField(max_length=64, unique=True, editable=False)
    # For the machines that enrol with it.
    labels = models.JSONField(default=list, blank=True, validators=[check_labels])
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    @property
    def is_expired(self) -> bool:
        return bool(self.expires_at and self.expires_at <= timezone.now())


class Machine(Host):
    USE = RUN_AGENTS

    is_local = models.BooleanField(default=False)
    token_digest = models.CharField(max_length=64, unique=True, editable=False)
    max_turns = models.IntegerField(default=4, validators=between(1, 1000))

    pool = models.ForeignKey(Pool, models.RESTRICT, null=True, blank=True, related_name="machines")
    joined_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    # Set for a short-lived machine, which is removed once it has been away for a while.
    enrolled_with = models.ForeignKey(
        PoolToken, models.RESTRICT, null=True, blank=True, related_name="machines"
    )
    # No turn starts on it while anything is in `drained_for`; see draining.py.
    draining = models.BooleanField(default=False)
    drained_for = models.JSONField(default=list, blank=True)
    # Seconds that a pool's machine has been offline. Only sweeps add to it, as to a lease.
    absent_seconds = models.IntegerField(default=0)
    # Whether its pool's sessions have been taken off it, and when that last happened.
    is_given_up = models.BooleanField(default=False)
    gone_at = models.DateTimeField(null=True, blank=True)
    placed_at = models.DateTimeField(null=True, blank=True)  # When it last got a pool's session.

    # The socket that now speaks for this machine; empty while there is none.
    connection = models.CharField(max_length=16, blank=True)
    seen_at = models.DateTimeField(null=True, blank=True)
    hello = models.JSONField(default=dict, blank=True)
    status = models.JSONField(default=dict, blank=True)
    # The number of the last report stored from the daemon's spool.
    spool = models.CharField(max_length=64, blank=True)
    stored = models.BigIntegerField(default=0)

    objects = HostQuerySet.as_manager()

    class Meta(Host.Meta):
        permissions = [(RUN_AGENTS, "Can run agents on machine")]

    @property
    def online(self) -> bool:
        return bool(self.connection and self.seen_at and timezone.now() - self.seen_at < PRESENCE)

    def secret_values(self) -> list[str]:
        return list(secrets.unseal(self.sealed_secrets).values())

    @cached_property
    def report(self) -> wire.Status:
        return wire.Status.model_validate(self.status)

    def runtimes(self) -> list[wire.RuntimeInfo]:
        """As reported, except that a key stored for the machine counts at once."""
        keys = set(self.secret_names)
        return [
            info.model_copy(update={"login": "key"}) if keys & set(info.key_variables) else info
            for info in self.report.runtimes
        ]


def check_git_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.password or (parts.username and parts.scheme in ("http", "https")):
        raise ValidationError("Leave the credential out of the URL; it is stored apart, encrypted.")
    has_scheme = parts.scheme in ("https", "http", "ssh", "git") and parts.hostname
    is_path = url.startswith(PATH_PREFIXES)
    is_scp_like = "://" not in url and re.fullmatch(r"(\w[\w.-]*@)?\w[\w.-]*:[^:\s-]\S*", url)
    if not (has_scheme or is_path or is_scp_like) or not url.isprintable():
        raise ValidationError(
            "Give an https:// or ssh:// URL, one like git@host:team/name.git, or an absolute path."
        )


check_branch = RegexValidator(
    r"^[-/.]|\.\.|@\{|[\x00-\x20~^:?*\[\\]|[/.]$", "Git allows no such name.", inverse_match=True
)
check_one_line = RegexValidator(
    r"[\x00-\x1f<>]", "Use one line without < or >.", inverse_match=True
)


class Repository(Named):
    class Credential(models.TextChoices):
        MACHINE = "machine", "The machine's own"
        TOKEN = "token", "Access token"
        DEPLOY_KEY = "deploy_key", "Deploy key"
        GITHUB_APP = "github_app", "The GitHub App"

    url = models.CharField(max_length=1000, validators=[check_git_url])
    base_branch = models.CharField(max_length=200, blank=True, validators=[check_branch])
    author_name = models.CharField(max_length=200, blank=True, validators=[check_one_line])
    author_email = models.CharField(max_length=254, blank=True, validators=[check_one_line])
    credential_kind = models.CharField(max_length=16, choices=Credential, default="machine")
    username = models.CharField(max_length=200, blank=True, validators=[check_one_line])
    setup_command = models.TextField(blank=True, validators=[MAX_COMMAND])
    # Where an app is its credential: that connection, and the host's own id for the repository.
    connection = models.CharField(max_length=16, blank=True)
    remote_id = models.CharField(max_length=100, blank=True)
    # Under which it was renamed or transferred on its host. Earlier worktrees still have those.
    former_urls = models.JSONField(default=list, blank=True)

    objects = NamedQuerySet.as_manager()

    @property
    def is_path(self) -> bool:
        return self.url.startswith(PATH_PREFIXES)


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


# Direct foreign keys, because guardian's generic grants would outlive their object.
class AgentUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Agent, models.CASCADE)


class AgentGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Agent, models.CASCADE)


class MachineUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Machine, models.CASCADE)


class MachineGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Machine, models.CASCADE)


class PoolUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Pool, models.CASCADE)


class PoolGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Pool, models.CASCADE)
