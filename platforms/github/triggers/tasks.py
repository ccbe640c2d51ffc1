from typing import Any

from celery import shared_task

from platforms.github.tools import awaiting
from platforms.github.triggers import log, upstream


@shared_task
def poll_upstreams() -> None:
    upstream.poll_due()


@shared_task
def poll_awaited_releases() -> None:
    awaiting.look_at_all()


@shared_task
def tidy() -> None:
    log.forget_old()


# For beat: each task with its seconds.
PERIODIC: list[tuple[Any, float]] = [
    (poll_upstreams, 30),
    (poll_awaited_releases, 30),
    (tidy, 3600),
]
