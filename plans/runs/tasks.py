from typing import Any

from celery import shared_task

from plans.runs import progress


@shared_task
def sweep() -> None:
    progress.sweep()


PERIODIC: list[tuple[Any, float]] = [(sweep, 5)]
