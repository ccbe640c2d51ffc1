"""Machines and pools."""

import re
from datetime import datetime
from functools import cached_property
from typing import ClassVar

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone

import agents.models
from agents.models.base import NamedQuerySet, Owned
from core.ids import new_id
from daemon import wire
from orgs import grants, secrets
from orgs.models import Member, User, between, check_name

RUN_AGENTS = "use_machine"
USE_POOL, JOIN_POOL = "use_pool", "join_pool"
LABEL = re.compile(r"[a-z0-9][a-z0-9._=/-]{0,62}")
MAX_LABELS = 20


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


def online_since() -> datetime:
    """A machine that has been silent since then is offline."""
    return timezone.now() - agents.models.PRESENCE


def is_online() -> Q:
    return Q(connection__gt="", seen_at__gt=online_since(), removed_at=None)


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
        return bool(self.connection and self.seen_at and self.seen_at > online_since())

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
