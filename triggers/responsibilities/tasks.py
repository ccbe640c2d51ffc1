from typing import Any

from celery import shared_task

from triggers.responsibilities import checks


@shared_task
def start_due() -> None:
    checks.start_due()


# For beat: each task with its seconds.
PERIODIC: list[tuple[Any, float]] = [(start_due, 10)]
