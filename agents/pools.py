"""Pools: making and changing them, who may put machines in, and machines that stay away."""

from typing import Any

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from agents import machines, named, placement
from agents.models import JOIN_POOL, Machine, Pool, PoolToken, is_online
from core.errors import Conflict, Forbidden, Invalid, get_or_refuse
from orgs import audit, grants, hints
from orgs.access import check_may_act
from orgs.models import Member


def access_pool(member: Member, name: str) -> Pool:
    pool: Pool = get_or_refuse(Pool.objects.visible_to(member), name=name)
    return pool


@transaction.atomic
def create_pool(member: Member, values: dict[str, Any]) -> Pool:
    """An admin's pool is the organisation's, so that it outlasts them."""
    check_may_act(member, "create a pool")
    pool = Pool(org=member.org, created_by=None if member.is_admin else member.user)
    named.save(member, pool, audit.assign(pool, values))
    return pool


def find_or_create(member: Member, name: str) -> Pool:
    found: Pool | None = Pool.objects.visible_to(member).filter(name=name).first()
    try:
        return found or create_pool(member, {"name": name})
    except (Invalid, Conflict) as refusal:
        raise type(refusal)(str(refusal), "pool") from None


@transaction.atomic
def update_pool(member: Member, pool: Pool, values: dict[str, Any]) -> Pool:
    named.check_manages(member, pool)
    named.lock(pool)
    named.save(member, pool, audit.assign(pool, values))
    machines.stir(pool)
    return pool


@transaction.atomic
def remove_pool(member: Member, pool: Pool) -> None:
    """Its short-lived machines and its tokens go with it. The other machines stay, in no pool."""
    named.check_manages(member, pool)
    named.check_unused(member, pool, pool.agents)
    pool.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    for machine in pool.machines.filter(removed_at=None):
        expel(machine, "was taken out of the pool")
    named.remove(member, pool)


@transaction.atomic
def take_out(member: Member, pool: Pool, name: str) -> None:
    """For the pool's side. A machine's own managers do it in its settings too."""
    machine = get_or_refuse(pool.machines.filter(removed_at=None), name=name)
    if not (pool.is_managed_by(member) or machine.is_managed_by(member)):
        raise Forbidden(f"Only an admin, or whoever added {pool} or {machine}, can take it out.")
    audit.record(member, "pool.machine_removed", pool.name, machine=machine.name)
    expel(machine, "was taken out of the pool")


def expel(machine: Machine, cause: str) -> None:
    if machine.enrolled_with_id:
        retire(machine, cause)
        machines.revoke_token(machine)
        return
    machines.give_up(machine, cause)
    Machine.objects.filter(pk=machine.pk).update(pool=None, joined_by=None, is_given_up=False)


@transaction.atomic
def retire(machine: Machine, cause: str) -> None:
    """Removes a short-lived machine. With its token unchanged, it may enrol again as itself."""
    present = Machine.objects.filter(pk=machine.pk, removed_at=None)
    if present.update(removed_at=timezone.now(), connection="", sealed_secrets=""):
        audit.record_as(
            "system", machine.org, "machine.removed", machine.name, reason=f"It {cause}."
        )
        machines.give_up(machine, cause)
        machines.nudge(machine.pk)


def revoke(token: PoolToken) -> None:
    PoolToken.objects.filter(pk=token.pk).update(revoked_at=timezone.now())
    for machine in token.machines.filter(removed_at=None):
        expel(machine, "lost its pool token")
    hints.changed(token.pool.org_id, "pool")


def joiners(pool: Pool) -> grants.Holders:
    return grants.listed(Pool, [pool.pk])[pool.pk, JOIN_POOL]


@transaction.atomic
def allow_joining(member: Member, pool: Pool, wanted: grants.Holders) -> None:
    """Whoever loses the permission here also loses their machines' places and their tokens."""
    placement.check_owns(member, pool)
    before = set(grants.holders(JOIN_POOL, pool, pool.org_id))
    if change := grants.assign(member, JOIN_POOL, pool, wanted, "add_machines"):
        audit.record(member, "pool.access_changed", pool.name, add_machines=change)
        hints.changed(pool.org_id, "pool")
    lost = before - set(grants.holders(JOIN_POOL, pool, pool.org_id))
    for loser in Member.objects.visible_to(member).filter(user__in=lost):
        if not pool.is_owned_by(loser):
            tokens = pool.tokens.filter(created_by=loser.user, revoked_at=None)
            tokens.update(revoked_at=timezone.now())
            for machine in pool.machines.filter(joined_by=loser.user, removed_at=None):
                take_out(member, pool, machine.name)


def inherit_from(instance: Member, **signal: Any) -> None:
    """Someone who has left may still have a token that they made, so it is revoked."""
    Pool.objects.filter(org=instance.org_id, created_by=instance.user_id).update(created_by=None)
    theirs = PoolToken.objects.filter(pool__org=instance.org_id, created_by=instance.user_id)
    why = f"Its maker {instance.user.email} left."
    for token in theirs.filter(revoked_at=None).select_related("pool"):
        revoke(token)
        about = {"token": token.name, "reason": why}
        audit.record_as("system", instance.org, "pool.token_revoked", token.pool.name, **about)


def age_absent_machines(seconds: int) -> None:
    """Time counts only while the server is up, or its own outage would empty every pool."""
    pooled = Machine.objects.filter(removed_at=None, pool__isnull=False)
    # For these no time is running, so a sweep writes nothing.
    is_settled = Q(is_given_up=True) | Q(seen_at=None) | Q(pool__failover_seconds=None)
    is_back = is_online() & Q(absent_seconds__gt=0)
    absent = pooled.exclude(is_online()).exclude(is_settled, enrolled_with=None)
    if not pooled.filter(is_back | Q(pk__in=absent)).exists():
        return
    with transaction.atomic():
        pooled.filter(is_back).update(absent_seconds=0)
        absent.update(absent_seconds=F("absent_seconds") + seconds)
        expired = Q(enrolled_with__isnull=False, absent_seconds__gte=F("pool__expiry_seconds"))
        for machine in absent.filter(expired):
            retire(machine, "stayed offline")
        overdue = Q(absent_seconds__gte=F("pool__failover_seconds"))
        for machine in absent.filter(overdue, is_given_up=False):
            why = f"It was offline for {machine.absent_seconds:,} seconds."
            audit.record_as("system", machine.org, "machine.given_up", machine.name, reason=why)
            machines.give_up(machine, "stayed offline")
