"""Moves an upgrade on, by what its machines report. Rows alone say how it stands."""

from collections.abc import Callable

from django.db import transaction
from django.utils import timezone

from agents import draining, machines
from agents.models import Machine
from agents.upgrades.models import Package, Step, Upgrade
from agents.upgrades.release import Installed
from daemon.wire.upgrades import Order, Progress, Sighting
from orgs import audit, hints
from orgs.models import Member

ACTOR = "the server"
ON_TRIAL = ("checking", "healthy", "unhealthy")
OFFLINE_SECONDS = 120
# Beyond what a health check may take: enough for a machine to restart in the middle of one.
SILENCE_SECONDS = 600


def under_way(machine: Machine) -> Step | None:
    rows = Step.objects.filter(machine=machine.pk, state__in=Step.UNDER_WAY)
    return rows.select_related("machine", "upgrade__org").first()


def progress_of(step: Step) -> Progress | None:
    progress = step.machine.report.code.progress
    return progress if progress and progress.order == step.pk else None


@transaction.atomic
def order_for(machine: Machine, is_idle: Callable[[Machine], bool]) -> Order | None:
    """After each heartbeat of a machine that is drained for an upgrade."""
    if (step := under_way(machine)) is None:
        return None
    progress, is_cancelled = progress_of(step), step.upgrade.state == Upgrade.State.CANCELLED
    state, detail = (progress.state, progress.detail) if progress else ("", "")
    if state == "upgraded" or (not state and step.machine.report.code.build == step.upgrade.build):
        finish(step, Step.State.UPGRADED)
    elif is_cancelled and state in ("", "refused", "rolled_back"):
        # Only now is it certain that no version on trial would be sent the turns that wait.
        finish(step, Step.State.SKIPPED, "Cancelled. It runs its previous version.")
    elif state == "rolled_back":
        reason, _, step.output = detail.partition("\n")
        finish(step, Step.State.ROLLED_BACK, reason)
    elif state == "refused":
        finish(step, Step.State.FAILED, f"Nothing was switched. {detail}")
    elif state == "ready" and step.state == Step.State.DRAINING and is_idle(step.machine):
        move(step, Step.State.SWITCHING)
    return step.order() if step.state in Step.UNDER_WAY and not is_cancelled else None


def sighting(machine: Machine, step_id: str) -> Sighting:
    step = under_way(machine)
    if not step or step.pk != step_id or step.upgrade.state == Upgrade.State.CANCELLED:
        return Sighting(is_wanted=False)
    machine, progress = step.machine, progress_of(step)
    if not (progress and progress.state in ON_TRIAL and machine.connection and machine.seen_at):
        return Sighting()
    return Sighting(
        connection=machine.connection,
        heard_at=machine.seen_at.timestamp(),
        is_healthy=progress.state == "healthy",
        problem=progress.detail,
    )


def move(step: Step, state: str, reason: str = "") -> None:
    step.state, step.reason, step.changed_at = state, reason, timezone.now()
    step.waited_seconds = step.offline_seconds = 0
    step.save()
    draining.set_draining(step.machine, draining.UPGRADE, draining=state in Step.UNDER_WAY)
    machines.nudge(step.machine_id)
    hints.changed(step.upgrade.org_id, "upgrade")


def finish(step: Step, state: str, reason: str = "") -> None:
    upgrade, name = step.upgrade, step.machine.name
    move(step, state, reason)
    change = {"version": {"from": step.previous, "to": str(upgrade)}}
    if state == Step.State.UPGRADED:
        audit.record_as(ACTOR, upgrade.org, "machine.upgraded", name, **change)
    elif state in Step.FAILURES:
        audit.record_as(ACTOR, upgrade.org, f"machine.upgrade_{state}", name, reason=reason)
        if upgrade.state == Upgrade.State.RUNNING:
            what = "was rolled back" if state == Step.State.ROLLED_BACK else "failed"
            stop(upgrade, Upgrade.State.HALTED, f"{name} {what}. {reason}")
    go_on(upgrade)


def stop(upgrade: Upgrade, state: str, reason: str) -> None:
    """Lets go of every machine that has not been told to switch."""
    upgrade.state, upgrade.reason = state, reason
    upgrade.save()
    for step in upgrade.steps.filter(state__in=[Step.State.WAITING, Step.State.DRAINING]):
        move(step, Step.State.SKIPPED, f"The upgrade was {state} before it switched.")


def go_on(upgrade: Upgrade) -> None:
    """Starts as many machines as may be under way. Until one has passed, that is one."""
    steps = upgrade.steps
    is_proven = steps.filter(state=Step.State.UPGRADED).exists()
    places = (upgrade.at_once if is_proven else 1) - steps.filter(state__in=Step.UNDER_WAY).count()
    while places > 0 and (step := steps.filter(state=Step.State.WAITING).first()):
        if why_not := obstacle(step):
            move(step, Step.State.SKIPPED, why_not)
        else:
            move(step, Step.State.DRAINING)
            places -= 1
    if not steps.filter(state__in=Step.OPEN).exists():
        if upgrade.state == Upgrade.State.RUNNING:
            upgrade.state = Upgrade.State.DONE if is_proven else Upgrade.State.HALTED
            upgrade.reason = "" if is_proven else "Every machine was skipped."
        upgrade.ended_at = timezone.now()
        upgrade.save()
        Package.objects.filter(upgrade=upgrade).delete()
    hints.changed(upgrade.org_id, "upgrade")


def obstacle(step: Step) -> str:
    """Asked again when its turn comes, which may be hours later."""
    members = Member.objects.active().filter(org=step.upgrade.org_id)
    starter = members.filter(user=step.upgrade.created_by_id).first()
    if step.machine.removed_at:
        return "The machine was removed."
    if starter is None:
        return "Whoever started this upgrade has left."
    return Installed(step.machine).obstacle_for(starter)


@transaction.atomic
def age(step_id: str, seconds: int) -> None:
    rows = Step.objects.filter(pk=step_id, state__in=Step.UNDER_WAY)
    if (step := rows.select_related("machine", "upgrade__org").first()) is None:
        return
    upgrade, machine = step.upgrade, step.machine
    step.waited_seconds += seconds
    step.offline_seconds = 0 if machine.online else step.offline_seconds + seconds
    step.save(update_fields=["waited_seconds", "offline_seconds"])
    if machine.removed_at:
        finish(step, Step.State.SKIPPED, "The machine was removed.")
    elif step.state == Step.State.SWITCHING:
        if step.waited_seconds > upgrade.start_seconds + upgrade.watch_seconds + SILENCE_SECONDS:
            silent = "It has not said how its health check ended. Look at its daemon."
            finish(step, Step.State.FAILED, silent)
    elif step.offline_seconds > OFFLINE_SECONDS:
        finish(step, Step.State.SKIPPED, "It went offline before it switched.")
    elif step.waited_seconds > upgrade.drain_seconds:
        finish(step, Step.State.SKIPPED, f"It was still busy after {upgrade.drain_seconds} s.")
