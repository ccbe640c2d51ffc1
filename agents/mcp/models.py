import shlex
from typing import Any

from django.core.validators import ProhibitNullCharactersValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from agents.models import Agent, Machine, Named, NamedQuerySet
from core.errors import Forbidden
from orgs import grants, secrets
from orgs.models import Member, User, between

SEE, ENABLE, MANAGE = "view_mcpserver", "enable_mcpserver", "change_mcpserver"
OFFERS_OAUTH = "It offers OAuth"
NO_NUL = [ProhibitNullCharactersValidator()]


class McpServerQuerySet(NamedQuerySet):
    def visible_to(self, member: Member) -> "McpServerQuerySet":
        """A machine's owner sees whatever runs on it."""
        held = grants.held_by(member.user_id, McpServer, SEE, ENABLE, MANAGE)
        given = Q() if member.is_admin else held | Q(machine__created_by=member.user_id)
        return self.filter(given, org=member.org_id, removed_at=None)

    def held_by(self, member: Member, *permissions: str) -> "McpServerQuerySet":
        held = Q() if member.is_admin else grants.held_by(member.user_id, McpServer, *permissions)
        rows = self.filter(held, org=member.org_id, removed_at=None)
        return rows if member.may_act else rows.none()

    def managed_by(self, member: Member) -> "McpServerQuerySet":
        return self.held_by(member, MANAGE)

    def enablable_by(self, member: Member) -> "McpServerQuerySet":
        return self.held_by(member, ENABLE, MANAGE)


class McpServer(Named):
    """Its secrets are headers or variables. `${NAME}` puts one into its address or arguments."""

    description = models.CharField(max_length=200, blank=True, validators=NO_NUL)
    timeout_seconds = models.IntegerField(default=120, validators=between(1, 3600))
    # Goes up with each new address, command or machine, which ends what was meant for the old.
    generation = models.IntegerField(default=0)

    url = models.CharField(max_length=2000, blank=True)
    oauth = models.BooleanField(default=False)
    client_id = models.CharField(max_length=500, blank=True, validators=NO_NUL)
    sealed_client_secret = models.TextField(blank=True, editable=False)
    scopes = models.CharField(max_length=1000, blank=True, validators=NO_NUL)

    machine = models.ForeignKey(
        Machine, models.RESTRICT, null=True, blank=True, related_name="mcp_servers"
    )
    command = models.CharField(max_length=1000, blank=True, validators=NO_NUL)
    args = models.JSONField(default=list, blank=True)
    # It runs for as long as this person may run things on the machine.
    placed_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")

    listed_at = models.DateTimeField(null=True, blank=True)
    tested_at = models.DateTimeField(null=True, blank=True)
    testing_until = models.DateTimeField(null=True, blank=True)  # At the latest.
    # Of the last test, never of a call: what a server says then may quote a private session.
    problem = models.TextField(blank=True)

    objects = McpServerQuerySet.as_manager()

    class Meta(Named.Meta):
        verbose_name = "MCP server"
        permissions = [(ENABLE, "Can enable MCP server")]

    @property
    def is_stdio(self) -> bool:
        return self.machine_id is not None

    @property
    def command_line(self) -> str:
        return shlex.join([self.command, *self.args]) if self.command else ""

    @property
    def client_secret(self) -> str:
        return secrets.unseal(self.sealed_client_secret).get("value", "")

    @property
    def state(self) -> str:
        if self.testing_until and self.testing_until > timezone.now():
            return "testing"
        if self.problem or (self.machine and self.machine.removed_at):
            return "failing"
        return "ready" if self.listed_at and self.tested_at else "untested"

    @property
    def offers_oauth(self) -> bool:
        return not self.oauth and OFFERS_OAUTH in self.problem

    def is_managed_by(self, member: Member) -> bool:
        return McpServer.objects.managed_by(member).filter(pk=self.pk).exists()

    def check_manager(self, member: Member) -> None:
        if not self.is_managed_by(member):
            raise Forbidden(f"Only its managers or an admin can change or test {self.name}.")

    def is_overseen_by(self, member: Member) -> bool:
        """They read its address or command, which may be half a credential, and can remove it."""
        return self.is_managed_by(member) or bool(self.machine and self.machine.is_owned_by(member))


class Effect(models.TextChoices):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class McpTool(models.Model):
    """As its server last listed it, so that listing it to an agent waits for nobody."""

    server = models.ForeignKey(McpServer, models.CASCADE, related_name="tools")
    name = models.CharField(max_length=200)
    alias = models.CharField(max_length=64, db_index=True)  # Its name in the gateway.
    description = models.TextField(blank=True)
    input_schema = models.JSONField()
    read_only = models.BooleanField()  # By the server's own word.

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["server", "name"], name="one_tool_per_name")]

    @property
    def default_effect(self) -> str:
        return Effect.ALLOW if self.read_only else Effect.ASK


class Enablement(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="enablements")
    server = models.ForeignKey(McpServer, models.CASCADE, related_name="enablements")
    enabled_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    # By a tool's name: its `effect`, whether it was `read_only` when that was chosen, and a
    # `grant`, which is new each time that the agent gains the tool.
    choices = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "server"], name="one_enablement")]


def effect_of(tool: McpTool, choices: dict[str, Any]) -> str:
    """Nothing that a server changes widens a choice. A tool that came later is denied."""
    choice = choices.get(tool.name)
    if choice is None:
        return Effect.DENY
    has_begun_to_write = choice["read_only"] and not tool.read_only
    is_outdated = has_begun_to_write and choice["effect"] == Effect.ALLOW
    return Effect.ASK if is_outdated else str(choice["effect"])


class Authorisation(models.Model):
    """A server's OAuth tokens. In a row of their own, so that no edit undoes a refresh."""

    server = models.OneToOneField(McpServer, models.CASCADE, related_name="authorisation")
    sealed = models.TextField()
    given_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")


class SignIn(models.Model):
    """Someone is on their way to a server's OAuth provider and back."""

    state_digest = models.CharField(max_length=64, primary_key=True)
    server = models.ForeignKey(McpServer, models.CASCADE, related_name="sign_ins")
    member = models.ForeignKey(Member, models.CASCADE, related_name="+")
    sealed = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)


class RemoteSession(models.Model):
    """What a server knows an agent's session by, when several processes may call it for that."""

    server = models.ForeignKey(McpServer, models.CASCADE, related_name="+")
    session = models.CharField(max_length=32)
    # Of the address and headers with which it was begun.
    fingerprint = models.CharField(max_length=64)
    remote_id = models.TextField(blank=True)
    version = models.TextField()
    used_until = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["server", "session"], name="one_remote_session")
        ]


class McpServerUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(McpServer, models.CASCADE)


class McpServerGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(McpServer, models.CASCADE)
