"""What people do with upgrades: start, change, cancel and delete one."""

from typing import Any

from django.db import transaction

from agents import machines
from agents.models import Machine
from agents.upgrades import release, steps
from agents.upgrades.models import Package, Step, Upgrade
from agents.upgrades.release import Installed
from core.errors import Conflict, Forbidden, Invalid, NotFound, check_fields, get_or_refuse
from orgs import audit, hints
from orgs.access import check_may_act
from orgs.models import Member

IN_AN_UPGRADE = "It is in an upgrade already."


def access_upgrade(member: Member, upgrade_id: str) -> Upgrade:
    upgrade: Upgrade = get_or_refuse(Upgrade.objects.visible_to(member), pk=upgrade_id)
    return upgrade


def survey(member: Member) -> list[tuple[Installed, str]]:
    """Every machine, with why this member cannot upgrade it now."""
    open_steps = Step.objects.filter(upgrade__org=member.org_id, state__in=Step.OPEN)
    taken = set(open_steps.values_list("machine", flat=True))
    rows = Machine.objects.visible_to(member).select_related("created_by").order_by("name")
    return [
        (found, IN_AN_UPGRADE if found.machine.pk in taken else found.obstacle_for(member))
        for found in map(Installed, rows)
    ]


def chosen(member: Member, names: list[str] | None) -> list[Machine]:
    surveyed = survey(member)
    if names is None:
        behind = [found.machine for found, no in surveyed if not no and found.standing == "behind"]
        if not behind:
            raise Conflict("No machine that you can upgrade is behind.")
        return behind
    if not names:
        raise Invalid("Choose at least one machine.", "machines")
    by_name = {found.machine.name: (found.machine, no) for found, no in surveyed}
    for name in names:
        if name not in by_name:
            raise NotFound(f"There is no machine {name[:64]}.")
        machine, obstacle = by_name[name]
        if not machine.is_owned_by(member):
            raise Forbidden(f"Only {machine.owner_name} can upgrade {name}.")
        if obstacle:
            raise Conflict(f"{name} cannot be upgraded. {obstacle}", "machines")
    return [by_name[name][0] for name in dict.fromkeys(names)]


def start(member: Member, values: dict[str, Any]) -> Upgrade:
    """`machines` are names, in their order. Without it, all that are behind and the member's."""
    check_may_act(member, "upgrade a machine")
    content, names = release.package(), values.pop("machines", None)
    upgrade = Upgrade(org=member.org, created_by=member.user, **values)
    upgrade.version, upgrade.build = release.manifest().version, release.build()
    upgrade.sha256 = release.checksum(content)
    check_fields(upgrade)
    with transaction.atomic():
        fleet = chosen(member, names)
        upgrade.save()
        Package.objects.create(upgrade=upgrade, content=content)
        Step.objects.bulk_create(
            Step(upgrade=upgrade, machine=machine, position=n, previous=str(Installed(machine)))
            for n, machine in enumerate(fleet)
        )
        names = [machine.name for machine in fleet]
        audit.record(member, "upgrade.started", str(upgrade), machines=names, sha256=upgrade.sha256)
        steps.go_on(upgrade)
    return upgrade


def check_manages(member: Member, upgrade: Upgrade) -> None:
    if not upgrade.is_managed_by(member):
        raise Forbidden("Only whoever started an upgrade, or an admin, can change it.")
    upgrade.refresh_from_db()


def check_running(upgrade: Upgrade) -> None:
    if upgrade.state != Upgrade.State.RUNNING:
        raise Conflict(f"This upgrade is {upgrade.state} already.")


@transaction.atomic
def change(member: Member, upgrade: Upgrade, values: dict[str, Any]) -> Upgrade:
    check_manages(member, upgrade)
    check_running(upgrade)
    if changes := audit.assign(upgrade, values):
        check_fields(upgrade)
        upgrade.save()
        audit.record(member, "upgrade.changed", str(upgrade), **changes)
        steps.go_on(upgrade)
    return upgrade


@transaction.atomic
def cancel(member: Member, upgrade: Upgrade) -> Upgrade:
    """A machine in its health check goes back. Those that are upgraded stay so."""
    check_manages(member, upgrade)
    check_running(upgrade)
    audit.record(member, "upgrade.cancelled", str(upgrade))
    steps.stop(upgrade, Upgrade.State.CANCELLED, f"Cancelled by {member.user.email}.")
    for machine_id in upgrade.steps.filter(state__in=Step.OPEN).values_list("machine", flat=True):
        machines.nudge(machine_id)
    steps.go_on(upgrade)
    return upgrade


@transaction.atomic
def delete(member: Member, upgrade: Upgrade) -> None:
    check_manages(member, upgrade)
    if not upgrade.ended_at:
        raise Conflict("This upgrade has not ended. Cancel it, or wait for its last machine.")
    audit.record(member, "upgrade.deleted", str(upgrade))
    upgrade.delete()
    hints.changed(member.org_id, "upgrade")
