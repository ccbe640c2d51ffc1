from typing import Any

from celery import shared_task

from triggers.results import reviews, sending


@shared_task
def send_results() -> None:
    sending.send_due()


@shared_task
def end_lost_opinions() -> None:
    reviews.end_lost_opinions()


PERIODIC: list[tuple[Any, float]] = [(send_results, 15), (end_lost_opinions, 60)]
