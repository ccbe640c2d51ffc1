"""The way of a result that has passed: to a second agent, to a person, and on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from core.errors import Conflict, NotFound, Refusal
from daemon import wire
from orgs import audit, hints
from orgs.access import check_may_act
from orgs.models import Member
from sessions.transcript import Transcript, writing
from triggers.checks import scripts
from triggers.checks.models import Check, Result
from triggers.results import onward, opinions, results, telling
from triggers.results.models import Review

State = Review.State
PATIENCE_HOURS = 2


@contextmanager
def changing(result: Result) -> Iterator[tuple[Transcript, Review]]:
    """Its session's lock is the review's too, so whoever comes second sees what the first did."""
    with writing(result.session_id) as transcript:
        review = Review.objects.filter(result=result).select_related("result").first()
        if review is None:
            raise Conflict("No result has been handed in that passed its checks.")
        yield transcript, review
        hints.changed(result.org_id, "result")


def after_settling(result: Result) -> None:
    hints.changed(result.org_id, "result")
    if result.second_to:
        with changing(result.second_to) as (_, review):
            if review.state == State.COMPARING:
                opinions.weigh(review, result)
                proceed(review)
    elif result.state == Result.State.PASSED:
        begin(result)


def begin(result: Result) -> None:
    # The point of a kept script is that no model is asked.
    agent = None if result.by_script else result.result_check and result.result_check.second_agent
    name = agent.name if agent else ""
    review = Review.objects.create(result=result, state=State.COMPARING, opinion_by=name)
    if agent:
        try:
            opinions.ask(result, agent)
            return
        except Refusal as refusal:
            opinions.do_without(review, str(refusal))
    proceed(review)


def is_in_doubt(review: Review) -> bool:
    """A second opinion that was wanted and not had is no agreement."""
    return bool(review.result.input_faults) or review.opinion not in ("", Review.Opinion.AGREES)


def proceed(review: Review) -> None:
    confirm = review.rules.confirm if review.rules else Check.Confirm.NEVER
    if confirm == Check.Confirm.ALWAYS or (
        confirm == Check.Confirm.DISPUTED and is_in_doubt(review)
    ):
        review.state = State.WAITING
        review.save()
        telling.ask_to_confirm(review)
    else:
        conclude(review, State.ACCEPTED)


def conclude(review: Review, state: str) -> None:
    review.state = state
    review.save()
    if state == State.CONFIRMED or (state == State.ACCEPTED and not review.differences):
        scripts.keep(review.result)
    else:
        scripts.discard(review.result)
    if state in Review.FINAL:
        onward.send_on(review)


def stop_waiting(result: Result, why: str, by: str) -> None:
    with changing(result) as (_, review):
        if review.state != State.COMPARING:
            raise Conflict("This result is not waiting for a second opinion.")
        opinions.do_without(review, why)
        proceed(review)
        opinions.call_off(review, by)


def skip_opinion(member: Member, result_id: str) -> None:
    result = results.access(member, result_id)
    check_may_act(member, "decide on a result")
    with writing(result.session_id):
        stop_waiting(result, f"{member.user} chose not to wait for it.", str(member.user))
        audit.record(member, "result.opinion_skipped", result.pk, check=str(result.result_check))


def end_lost_opinions() -> None:
    """Those whose session was deleted, or whose machine stays away."""
    is_late = Q(created_at__lt=timezone.now() - timedelta(hours=PATIENCE_HOURS))
    for review in Review.objects.filter(is_late | Q(result__second=None), state=State.COMPARING):
        why = f"{review.opinion_by} had not answered after {PATIENCE_HOURS} hours."
        why = why if opinions.second_of(review) else "Its session was deleted."
        with suppress(Conflict, NotFound):  # It came, or went, just now.
            stop_waiting(review.result, why, wire.GATEWAY_NAME)
