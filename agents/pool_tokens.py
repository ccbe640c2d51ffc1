"""Tokens with which any number of short-lived machines enrol in a pool by themselves."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.text import slugify

from agents import draining, machines, pools
from agents.models import Machine, Pool, PoolToken
from core.errors import Conflict, Forbidden, Invalid, check_fields, get_or_refuse
from daemon.wire.pools import TOKEN_PREFIX, Enrol
from orgs import audit, hints, secrets
from orgs.access import check_may_act
from orgs.models import Member

MAX_TOKENS = 100
MAX_MACHINES = 2000  # In one pool, so that a leaked token cannot fill the database at once.


def tokens_of(member: Member, pool: Pool) -> QuerySet[PoolToken]:
    """All of them for whoever manages the pool, and their own for anyone else."""
    present = pool.tokens.filter(revoked_at=None).select_related("created_by")
    return present if pool.is_managed_by(member) else present.filter(created_by=member.user_id)


@transaction.atomic
def create_token(member: Member, pool: Pool, values: dict[str, Any]) -> tuple[PoolToken, str]:
    machines.check_may_join(member, pool)
    secret = secrets.new_token(TOKEN_PREFIX)
    token = PoolToken(pool=pool, created_by=member.user, digest=secrets.digest(secret))
    changes = audit.assign(token, values)
    check_fields(token)
    present = pool.tokens.filter(revoked_at=None)
    if token.is_expired:
        raise Invalid("That time has passed.", "expires_at")
    if present.filter(name__iexact=token.name).exists():
        raise Conflict(f"The name {token.name} is taken by another token of this pool.", "name")
    if present.count() >= MAX_TOKENS:
        raise Conflict(f"A pool may have {MAX_TOKENS} tokens. Revoke one first.")
    token.save()
    expiry = token.expires_at.isoformat() if token.expires_at else None
    about = {"token": token.name, "labels": changes.get("labels"), "expires_at": expiry}
    audit.record(member, "pool.token_created", pool.name, **{k: v for k, v in about.items() if v})
    hints.changed(pool.org_id, "pool")
    return token, secret


@transaction.atomic
def revoke_token(member: Member, pool: Pool, name: str) -> None:
    """The machines that enrolled with it go too: whoever had the token may own any of them."""
    token = get_or_refuse(tokens_of(member, pool), name=name)
    check_may_act(member, "revoke a token")
    pools.revoke(token)
    audit.record(member, "pool.token_revoked", pool.name, token=token.name)


@transaction.atomic
def enrol(secret: str, wish: Enrol) -> bool:
    """Whether that added a machine or brought one back. A machine that is there stays so."""
    token = PoolToken.objects.filter(digest=secrets.digest(secret), revoked_at=None).first()
    if token is None:
        raise Forbidden("This token is unknown or revoked.")
    machine = Machine.objects.filter(token_digest=secrets.digest(wish.token)).first()
    if machine and machine.enrolled_with_id != token.pk:
        raise Forbidden("This machine did not enrol with this token.")
    if machine and machine.removed_at is None:
        draining.set_draining(machine, draining.LEAVING, draining=False)
        return False
    if machine is None and wish.is_return:
        raise Forbidden("This machine has been removed. If it is started again, it enrols anew.")
    check_is_open(token)
    machine = machine or new_machine(token, wish)
    if Machine.objects.filter(org=machine.org_id, name=machine.name, removed_at=None).exists():
        machine.name = f"{machine.name[:47]}-{machine.pk}"
    machine.removed_at, machine.absent_seconds = None, 0
    machine.save()
    draining.set_draining(machine, draining.LEAVING, draining=False)
    PoolToken.objects.filter(pk=token.pk).update(used_at=timezone.now())
    by = f"pool token {token.name}"
    audit.record_as(by, machine.org, "machine.enrolled", machine.name, pool=token.pool.name)
    hints.changed(machine.org_id, "machine")
    return True


def check_is_open(token: PoolToken) -> None:
    if token.is_expired:
        raise Forbidden("This token has expired. Make another on the pool's Tokens tab.")
    makers = Member.objects.filter(org=token.pool.org_id, user=token.created_by_id or 0)
    for maker in makers:  # They may have left the group that gave them the right.
        try:
            machines.check_may_join(maker, token.pool)
        except Forbidden:
            raise Forbidden("Whoever made this token may no longer add machines.") from None
    if token.pool.machines.filter(removed_at=None).count() >= MAX_MACHINES:
        raise Conflict(f"A pool may have {MAX_MACHINES:,} machines.")


def new_machine(token: PoolToken, wish: Enrol) -> Machine:
    pool = token.pool
    machine = Machine(
        org_id=pool.org_id,
        pool=pool,
        enrolled_with=token,
        created_by_id=pool.created_by_id,
        joined_by_id=token.created_by_id,
        token_digest=secrets.digest(wish.token),
        labels=token.labels,
        max_turns=pool.machine_max_turns,
    )
    host = slugify(wish.host.partition(".")[0])[:50].strip("-_") or pool.name[:50]
    machine.name = f"{host}-{machine.pk[:6]}"
    return machine
