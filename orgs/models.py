from typing import Any, Literal

from django.conf import settings
from django.contrib.auth import models as auth
from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from orgs import secrets

MAX_RETENTION_DAYS = 36_500

check_name = RegexValidator(
    r"^[A-Za-z0-9][A-Za-z0-9._-]*\Z",
    "Use letters, digits, dots, dashes and underscores, and start with a letter or digit.",
)


def between(least: float, most: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=(username or "").strip().lower())


class User(AbstractBaseUser, PermissionsMixin):
    email = models.EmailField(unique=True)
    name = models.CharField(max_length=80, blank=True)
    is_active = models.BooleanField(default=True)
    # By a provider, a mail or the operator. An address that somebody only typed proves nothing.
    email_verified = models.BooleanField(default=False)
    sign_in_epoch = models.IntegerField(default=0)

    objects = UserManager()
    USERNAME_FIELD = "email"

    def __str__(self) -> str:
        # A name that reads like an address could pass for someone else's.
        return self.name if self.name and "@" not in self.name else self.email

    def get_session_auth_hash(self) -> str:
        """Django ends each sign-in that holds another value, so a new epoch ends them all."""
        return f"{super().get_session_auth_hash()}{self.sign_in_epoch or ''}"


class Organisation(models.Model):
    DEFAULT = "default"
    RETENTION = ("transcript_days", "file_days", "screenshot_days")

    slug = models.CharField(max_length=64, unique=True, validators=[check_name])
    name = models.CharField(max_length=80)
    approval_seconds = models.IntegerField(default=12 * 3600, validators=between(1, 30 * 86400))
    reminder_seconds = models.IntegerField(default=30 * 60, validators=between(0, 30 * 86400))
    silence_seconds = models.IntegerField(default=15 * 60, validators=between(1, 86400))
    cancel_seconds = models.IntegerField(default=10, validators=between(1, 600))
    lease_seconds = models.IntegerField(default=120, validators=between(15, 86400))
    idle_runtime_seconds = models.IntegerField(default=10 * 60, validators=between(1, 86400))
    idle_worktree_seconds = models.IntegerField(
        default=7 * 86400, validators=between(1, 365 * 86400)
    )
    # Where a chain of agents that wake each other is stopped.
    max_hops = models.IntegerField(default=20, validators=between(1, 1000))
    max_automatic_turns = models.IntegerField(default=8, validators=between(1, 1000))
    # Retention. 0 keeps them, and leaves screenshots to their computer's own setting.
    transcript_days = models.IntegerField(default=0, validators=between(0, MAX_RETENTION_DAYS))
    file_days = models.IntegerField(default=0, validators=between(0, MAX_RETENTION_DAYS))
    screenshot_days = models.IntegerField(default=0, validators=between(0, 365))

    def url(self, name: str, *args: object) -> str:
        return reverse(name, args=[self.slug, *args])

    def public_url(self, name: str, *args: object) -> str:
        return settings.PUBLIC_URL + self.url(name, *args)


class Role(models.TextChoices):
    OWNER = "owner"
    ADMIN = "admin"
    MEMBER = "member"
    VIEWER = "viewer"


RoleName = Literal["owner", "admin", "member", "viewer"]


class MemberQuerySet(models.QuerySet["Member"]):
    def active(self) -> "MemberQuerySet":
        return self.filter(user__is_active=True).select_related("user", "org")

    def visible_to(self, member: "Member") -> "MemberQuerySet":
        return self.active().filter(org=member.org_id)


class Member(models.Model):
    """A person in one organisation. Every action takes the member who acts."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role, default=Role.MEMBER)
    created_at = models.DateTimeField(default=timezone.now)

    objects = MemberQuerySet.as_manager()
    # Set only on the stand-in for whoever holds the data folder. See config/operator.py.
    is_operator = False

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "user"], name="one_membership")]

    @property
    def is_admin(self) -> bool:
        return self.role in (Role.OWNER, Role.ADMIN)

    @property
    def may_act(self) -> bool:
        return self.role != Role.VIEWER

    @property
    def may_create_orgs(self) -> bool:
        """The first organisation's owners speak for the server: its machine is theirs."""
        return self.role == Role.OWNER and self.org.slug == Organisation.DEFAULT

    @property
    def grantable_roles(self) -> list[Role]:
        roles = [role for role in Role if role != Role.OWNER or self.role == Role.OWNER]
        return roles if self.is_admin else []

    def memberships(self) -> MemberQuerySet:
        """This person in each of their organisations."""
        return Member.objects.active().filter(user=self.user_id).order_by("org__name", "pk")


class Departure(models.Model):
    """Keeps someone who left or was removed from coming back by a domain or an earlier link."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="departures")
    user = models.ForeignKey(User, models.CASCADE, related_name="departures")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "user"], name="one_departure")]


class GroupQuerySet(models.QuerySet["Group"]):
    def visible_to(self, member: Member) -> "GroupQuerySet":
        return self.filter(org=member.org_id)


class Group(models.Model):
    """People who are granted things together. `everyone` always holds the whole organisation."""

    EVERYONE = "everyone"

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="groups")
    name = models.CharField(max_length=64, validators=[check_name])
    # Guardian grants to Django's groups, whose names all organisations share. It has the people.
    holder = models.OneToOneField(auth.Group, models.CASCADE, related_name="team", editable=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects = GroupQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "name"], name="one_group_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def is_everyone(self) -> bool:
        return self.name == self.EVERYONE


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def pending(self) -> "InvitationQuerySet":
        rows = self.filter(expires_at__gt=timezone.now(), inviter__user__is_active=True)
        return rows.select_related("org", "inviter__user")

    def visible_to(self, member: Member) -> "InvitationQuerySet":
        return self.pending().filter(org=member.org_id) if member.is_admin else self.none()


class Invitation(models.Model):
    """With an address it works once. Without, it is an open link for anyone until it expires."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="invitations")
    inviter = models.ForeignKey(Member, models.CASCADE, related_name="invitations")
    email = models.EmailField(blank=True)
    role = models.CharField(max_length=16, choices=Role, default=Role.MEMBER)
    groups = models.ManyToManyField(Group, related_name="invitations")
    digest = models.CharField(max_length=64, unique=True)
    uses = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    objects = InvitationQuerySet.as_manager()

    def __str__(self) -> str:
        return self.email or f"open link {self.pk}"


class Domain(models.Model):
    """Whoever proves an address here through a provider may join."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="domains")
    name = models.CharField(max_length=253, db_index=True)
    role = models.CharField(max_length=16, choices=Role, default=Role.MEMBER)
    allowed_by = models.EmailField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "name"], name="one_domain_per_name")]


class Identity(models.Model):
    """An account at a sign-in provider. Its address is for display; the subject identifies it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    provider = models.CharField(max_length=32)
    # A subject is unique only at its issuer, and the operator may point a provider at another.
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)
    email = models.EmailField(blank=True)
    email_verified = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_identity")]


class ApiToken(models.Model):
    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=80)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "token"


class SignInLink(models.Model):
    """Works once. With no member it creates the first owner."""

    org = models.ForeignKey(Organisation, models.CASCADE)
    member = models.ForeignKey(Member, models.CASCADE, null=True)
    # The admin who asked for it, unless the operator did.
    issuer = models.ForeignKey(Member, models.CASCADE, null=True, related_name="issued_links")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class PasswordReset(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="resets")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class Attempt(models.Model):
    """Counts against one limit until it expires."""

    key = models.CharField(max_length=64, db_index=True)
    expires_at = models.DateTimeField(db_index=True)


class HasSecrets(models.Model):
    sealed_secrets = models.TextField(blank=True, editable=False)

    class Meta:
        abstract = True

    @property
    def secret_names(self) -> list[str]:
        return sorted(secrets.unseal(self.sealed_secrets))


class AuditEntry(models.Model):
    org = models.ForeignKey(Organisation, models.CASCADE)
    # Text, so that an entry outlives what it names.
    actor = models.CharField(max_length=254)
    action = models.CharField(max_length=64)
    target = models.CharField(max_length=254)
    changes = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["org", name]) for name in ("created_at", "actor", "action")]

    @property
    def what(self) -> str:
        return describe_action(self.action)

    @property
    def summary(self) -> list[str]:
        return [f"{name}: {describe_change(change)}" for name, change in self.changes.items()]


def describe_action(action: str) -> str:
    """`mcp_server.access_changed` is "MCP server: access changed"."""
    words = action.replace("_", " ").replace(".", ": ").replace("mcp", "MCP")
    return words[:1].upper() + words[1:]


def describe_change(change: Any) -> str:
    if isinstance(change, list):
        return ", ".join(map(str, change))
    if not isinstance(change, dict):
        return str(change)
    if change.keys() != {"from", "to"}:
        return ", ".join(f"{name} {value}" for name, value in change.items())
    before, after = describe_change(change["from"]), describe_change(change["to"])
    return after if change["from"] in (None, "", [], {}) else f"{before} → {after or 'nothing'}"


class KeyInUse(models.Model):
    """A key that may have sealed something. A process that lacks one of these does not start."""

    fingerprint = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
