"""Putting a person's correction through the validator, while the result's session is idle."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import machines
from agents.models import Machine
from core.errors import Conflict, Invalid, Unavailable
from daemon import wire
from daemon.wire import checks, schemas
from sessions import placing, prompts
from sessions.models.work import bound_for
from sessions.transcript import writing
from triggers.checks import lifecycle, seams, verdicts
from triggers.checks.models import Recheck, Result

PATIENCE = timedelta(minutes=15)


def is_needed(result: Result) -> bool:
    return bool(result.own_check and result.own_check.validator)


def begin(result: Result, value: Any) -> Recheck:
    """The outcome goes to `seams.rechecked`, also if the machine stays away."""
    agent = result.session.agent
    if agent.removed_at:
        raise Conflict(f"{agent.name} has been deleted, so no correction can be validated.")
    with writing(result.session_id) as transcript:
        machine = placing.machine_for_errand(transcript)
    if why := machine.hello and lifecycle.too_old(machine):
        raise Unavailable(f"{why} Upgrade it.")
    try:
        text = schemas.encoded(value)
    except schemas.Unfit as unfit:
        raise Invalid(f"The result {unfit}.") from None
    recheck = Recheck.objects.create(result=result, text=text)
    machines.nudge(machine.pk)
    return recheck


def on(machine_id: str) -> QuerySet[Recheck]:
    return Recheck.objects.filter(bound_for(machine_id, "result__session"))


def owed(machine: Machine) -> list[wire.Examination]:
    may_run = {"result__session__agent__evicted": False, "result__session__agent__removed_at": None}
    return [
        wire.Examination(
            id=recheck.pk,
            session=prompts.session_spec(recheck.result.session, machine),
            task=checks.Examine(standard=verdicts.standard(recheck.result), result=recheck.text),
        )
        for recheck in on(machine.pk).filter(**may_run)
    ]


def ended(machine_id: str, report: wire.ErrandEnded) -> None:
    for recheck in on(machine_id).filter(pk=report.errand):
        verdict = report.verdict or checks.Verdict(state="broken", problems=report.text)
        finish(recheck, verdict.state == "passed", verdict.problems)


@transaction.atomic
def finish(recheck: Recheck, has_passed: bool, why: str) -> None:
    if Recheck.objects.filter(pk=recheck.pk).delete()[0]:
        for hook in seams.rechecked.values():
            hook(recheck, has_passed, why)


def give_up_on_late() -> None:
    for recheck in Recheck.objects.filter(created_at__lt=timezone.now() - PATIENCE):
        host = recheck.result.session.host
        finish(recheck, False, f"The {host.kind} {host.name} did not run the validator in time.")
