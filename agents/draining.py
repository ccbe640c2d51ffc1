"""Keeping new turns off a machine while those that it runs finish.

A person and an upgrade each hold a drain of their own, so that neither ends the other's.
`sessions.turns.is_idle` says when the last turn has ended.
"""

from django.db import transaction

from agents import machines, named
from agents.models import Machine
from core.errors import Conflict
from orgs import audit, hints
from orgs.models import Member

# Only a person's drain sends a pool's sessions elsewhere. An upgrade is soon over, so they wait.
BY_HAND, UPGRADE, LEAVING = "by hand", "upgrade", "leaving"


@transaction.atomic
def set_draining(machine: Machine, reason: str, *, draining: bool) -> bool:
    """Checks nothing and audits nothing. Returns whether anything changed."""
    machine.refresh_from_db(fields=["drained_for"])
    before = set(machine.drained_for)
    after = before | {reason} if draining else before - {reason}
    machine.drained_for, machine.draining = sorted(after), bool(after)
    if after != before:
        machine.save(update_fields=["drained_for", "draining"])
        hints.changed(machine.org_id, "machine")
        machines.nudge(machine.pk)
        if machine.pool:
            machines.stir(machine.pool)
    return after != before


@transaction.atomic
def drain(member: Member, machine: Machine) -> None:
    named.check_manages(member, machine)
    if set_draining(machine, BY_HAND, draining=True):
        audit.record(member, "machine.drained", machine.name)


@transaction.atomic
def resume(member: Member, machine: Machine) -> None:
    named.check_manages(member, machine)
    if set_draining(machine, BY_HAND, draining=False):
        audit.record(member, "machine.resumed", machine.name)


@transaction.atomic
def declare_gone(member: Member, machine: Machine) -> None:
    """It is drained too, so that it gets nothing if it returns, until someone resumes it."""
    named.check_manages(member, machine)
    named.lock(machine)
    if machine.pool is None:
        raise Conflict(
            f"{machine.name} is in no pool, so its sessions have nowhere to go. Give its agents "
            "another machine or a pool, and their sessions go on there."
        )
    set_draining(machine, BY_HAND, draining=True)
    audit.record(member, "machine.given_up", machine.name)
    machines.give_up(machine, f"was given up by {member.user}")
