from typing import Any

from celery import shared_task

from triggers.meetings import live


@shared_task
def keep_up() -> None:
    live.keep_up()


PERIODIC: list[tuple[Any, float]] = [(keep_up, 5)]
