from celery import shared_task
from django.utils import timezone

from approvals import requests, telling
from approvals.models import Approval, Proposal, Question
from approvals.proposals import decisions
from approvals.questions import rounds


@shared_task
def expire() -> None:
    for approval in Approval.objects.pending().filter(expires_at__lte=timezone.now()):
        requests.expire(approval)


@shared_task
def chase() -> None:
    now = timezone.now()
    for approval in Approval.objects.pending().filter(remind_at__lte=now, expires_at__gt=now):
        telling.remind(approval)
    for question in Question.objects.open().filter(due_at__lte=now):
        rounds.time_out(question)
    for proposal in Proposal.objects.pending().filter(expires_at__lte=now):
        decisions.expire(proposal)
