from typing import Any

from celery import shared_task

from triggers.checks import rechecks


@shared_task
def give_up_on_rechecks() -> None:
    rechecks.give_up_on_late()


PERIODIC: list[tuple[Any, float]] = [(give_up_on_rechecks, 60)]
