"""The outbound webhook, signed and retried as the Standard Webhooks specification says."""

import json
import random
import threading
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.utils import timezone

from core import lanes, outbound, signatures
from core.errors import Conflict, Invalid, Refusal
from core.ids import new_id
from orgs import audit, hints
from orgs.models import Member
from triggers.checks import checks
from triggers.checks.models import Check
from triggers.results import telling
from triggers.results.comparing import pointer
from triggers.results.models import Attempt, Review, Sending

TASK = "triggers.results.tasks.send_results"
MINUTE, HOUR = 60, 3600
PAUSES = (5, MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 24 * HOUR)
GONE = 410
# Receivers that do not answer must not take up all of Celery's threads.
senders = threading.BoundedSemaphore(3)


def send_due() -> None:
    if senders.acquire(blocking=False):
        try:
            lanes.work_off(Sending.objects.all(), ["review"], TASK, send, give_up)
        finally:
            senders.release()


def event_of(review: Review) -> dict[str, Any]:
    result = review.result
    data = {
        "id": result.pk,
        "url": f"{settings.PUBLIC_URL}{review.path}",
        "check": str(review.rules),
        "agent": result.session.agent.name,
        "session": result.session_id,
        "state": review.state,
        "decided_by": review.decided_by and review.decided_by.email,
        "value": review.value,
        "input_faults": result.input_faults,
        "second_opinion": review.opinion or None,
        "disputed": [pointer(difference["path"]) for difference in review.differences],
    }
    moment = review.decided_at or review.created_at
    return {"type": "result.accepted", "timestamp": moment.isoformat(), "data": data}


def host_of(check: Check) -> str:
    return urlsplit(check.outbound_url).netloc[:255]


def post(check: Check, message_id: str, event: dict[str, Any]) -> tuple[int, str]:
    """The answer's status and its Retry-After. Its body is never read."""
    if check.is_gone or not check.outbound_url:
        raise Invalid(f"The check {check.name} no longer has an outbound webhook.")
    body = json.dumps(event, separators=(",", ":")).encode()
    headers = {"Content-Type": "application/json", "User-Agent": "agentconsole"}
    headers |= signatures.standard_headers(check.secret, message_id, body)
    with outbound.opened("POST", check.outbound_url, headers, body) as response:
        return response.status, response.getheader("Retry-After", "")


def fault_in(status: int, host: str) -> str:
    advice = " Redirects are not followed: give the new address." if status // 100 == 3 else ""
    return "" if status // 100 == 2 else f"{host} answered {status}.{advice}"


def send(row: Sending) -> None:
    review, check = row.review, row.review.rules
    assert check
    attempt, retry_after = Attempt(sending=row, host=host_of(check)), ""
    try:
        attempt.status, retry_after = post(check, f"msg_{review.pk}", event_of(review))
        attempt.error, may_help = fault_in(attempt.status, attempt.host), attempt.status != GONE
    except Refusal as refusal:
        attempt.error, may_help = str(refusal), not isinstance(refusal, Invalid)
    attempt.save()
    if not attempt.error:  # Before the hint, so that the page that it brings says so.
        Sending.objects.filter(pk=row.pk).update(state=Sending.State.DONE)
    hints.changed(check.org_id, "result")
    if attempt.error:
        usual = PAUSES[min(row.attempts, len(PAUSES)) - 1] * random.uniform(1, 1.1)
        pause = max(usual, min(seconds_in(retry_after), PAUSES[-1]))
        raise lanes.Setback(attempt.error, retry=may_help, pause=pause)


def seconds_in(retry_after: str) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if retry_after.strip().isdecimal():
            return int(retry_after)
        return (parsedate_to_datetime(retry_after) - timezone.now()).total_seconds()
    return 0


def give_up(row: Sending, reason: str) -> None:
    telling.tell_of_loss(row.review, "its outbound webhook", reason)
    hints.changed(row.review.result.org_id, "result")


def try_out(member: Member, check: Check) -> str:
    """Sends an event that holds no result."""
    checks.check_manages(member, check)
    if not check.outbound_url:
        raise Conflict(f"The check {check.name} has no outbound webhook.")
    audit.record(member, "check.webhook_tested", check.name)
    event = {"type": "check.tested", "timestamp": timezone.now().isoformat()}
    status, _ = post(check, f"msg_{new_id()}", event | {"data": {"check": check.name}})
    if fault := fault_in(status, host_of(check)):
        raise Conflict(fault)
    return f"{host_of(check)} answered {status}."
