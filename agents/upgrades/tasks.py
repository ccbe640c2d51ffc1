from celery import shared_task

from agents.upgrades import steps
from agents.upgrades.models import Step

SWEEP_SECONDS = 10


@shared_task
def give_up_on_late_machines() -> None:
    rows = Step.objects.filter(upgrade__ended_at=None, state__in=Step.UNDER_WAY)
    for step_id in list(rows.values_list("pk", flat=True)):
        steps.age(step_id, SWEEP_SECONDS)


PERIODIC = [(give_up_on_late_machines, SWEEP_SECONDS)]
