"""Who hears that a result waits, or did not get through. The words hold nothing of it."""

from datetime import timedelta

from approvals import notifications
from approvals.models import Notification
from orgs import hints
from orgs.models import Member
from triggers.checks.models import Result
from triggers.results.models import Review
from triggers.telling import tell_thread

QUIET = timedelta(hours=6)


def may_decide(member: Member, review: Review) -> bool:
    return member.may_act and Result.objects.visible_to(member).filter(pk=review.pk).exists()


def key_of(review: Review) -> str:
    return f"result {review.pk}"


def ask_to_confirm(review: Review) -> None:
    """Whoever asked, or else the agent's editors, or else its thread."""
    session = review.result.session
    askers = Member.objects.active().filter(org=session.org_id, user__email=review.result.asker)
    told = [member for member in askers if may_decide(member, review)]
    told = told or [
        m for m in notifications.responsible_for(session.agent) if may_decide(m, review)
    ]
    review.told.set(told)
    title = f"A result from {session.agent.name} waits to be confirmed"
    text = f"It has passed the check {review.rules}, and goes no further until a person decides."
    notifications.tell(told, title, text, review.path, key=key_of(review), quiet=QUIET)
    if not told:
        tell_thread(session.conversation, f"{title} in the console.")


def withdraw(review: Review) -> None:
    if Notification.objects.unread().filter(key=key_of(review)).update(is_read=True):
        hints.changed(review.result.org_id, "approval")


def tell_of_refusal(review: Review, member: Member) -> None:
    """They may have left the page while the validator ran."""
    title, text = "Your correction was not accepted", "The result waits to be confirmed again."
    notifications.tell([member], title, text, review.path, key=key_of(review), quiet=timedelta())


def tell_of_loss(review: Review, where: str, reason: str) -> None:
    """An editor who cannot read the result is led to its check, which they can mend."""
    result, check = review.result, review.rules
    assert check
    decider = Member.objects.active().filter(org=result.org_id, user=review.decided_by_id or 0)
    title = f"A result of the check {check.name} did not reach {where}"
    for member in dict.fromkeys([*notifications.responsible_for(check.agent), *decider]):
        path = review.path if may_decide(member, review) else check.path
        notifications.tell([member], title, reason, path, key=f"lost {path} {where}", quiet=QUIET)
