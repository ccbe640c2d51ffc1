"""A person confirms, corrects or rejects a result. The first decision wins."""

from typing import Any

from django.utils import timezone
from django.utils.text import Truncator

from core.errors import Conflict, Invalid
from orgs import audit
from orgs.access import check_may_act
from orgs.models import Member
from sessions import calls, prompts, seams
from sessions.transcript import Transcript
from triggers.checks import demands, rechecks
from triggers.checks.models import Recheck, Result
from triggers.results import comparing, results, reviews, telling
from triggers.results.controls import as_json
from triggers.results.models import Review

State = Review.State
MAX_NOTE_CHARS = 2000
MAX_TOLD_CHANGES = 20


def confirm(member: Member, result_id: str, note: str = "") -> None:
    with reviews.changing(decidable(member, result_id)) as (transcript, review):
        claim(member, review, note)
        conclude(transcript, member, review, State.CONFIRMED)


def reject(member: Member, result_id: str, note: str = "") -> None:
    with reviews.changing(decidable(member, result_id)) as (transcript, review):
        claim(member, review, note)
        conclude(transcript, member, review, State.REJECTED)


def correct(
    member: Member, result_id: str, value: Any, note: str = "", edits: dict[str, Any] | None = None
) -> None:
    """With a validator, it holds only once that has passed it. See `after_validation`."""
    result = decidable(member, result_id)
    if comparing.frozen(value) == comparing.frozen(result.value):
        confirm(member, result_id, note)
        return
    if faults := demands.problems(result.schema, value):
        raise Invalid("\n".join(["The correction does not fit the schema.", *faults]), "value")
    text = as_json(value) + as_json(edits)
    if prompts.masked(result.session.agent, text) != text:
        raise Invalid("The correction holds one of the agent's secrets. Take that out.", "value")
    with reviews.changing(result) as (transcript, review):
        claim(member, review, note)
        review.correction, review.edits = value, edits or {}
        if rechecks.is_needed(result):
            review.state = State.CHECKING
            review.save()
            rechecks.begin(result, value)
        else:
            conclude(transcript, member, review, State.CORRECTED)


def after_validation(recheck: Recheck, has_passed: bool, text: str) -> None:
    result = recheck.result
    with reviews.changing(result) as (transcript, review):
        if review.state != State.CHECKING:
            return
        members = Member.objects.active().filter(org=result.org_id)
        member = members.filter(user=review.decided_by_id or 0).first()
        if not (member and telling.may_decide(member, review)):
            has_passed, member, text = False, None, "Its author may no longer decide."
        if member and has_passed:
            conclude(transcript, member, review, State.CORRECTED)
            return
        review.state, review.problem = State.WAITING, text or "The validator said nothing."
        review.save()
        if member:
            telling.tell_of_refusal(review, member)


def decidable(member: Member, result_id: str) -> Result:
    result = results.access(member, result_id)
    check_may_act(member, "decide on a result")
    return result


def claim(member: Member, review: Review, note: str) -> None:
    if review.state == State.COMPARING:
        raise Conflict(f"{review.opinion_by} is still working on the second opinion.")
    if review.state != State.WAITING:
        raise Conflict(f"This result was decided already. {outcome(review)}")
    if len(note) > MAX_NOTE_CHARS or "\0" in note:
        raise Invalid(f"A note is text of at most {MAX_NOTE_CHARS:,} characters.", "note")
    review.decided_by, review.decided_at = member.user, timezone.now()
    review.note = prompts.masked(review.result.session.agent, note.strip())
    review.correction, review.edits, review.problem = None, {}, ""


def outcome(review: Review) -> str:
    who = review.decided_by or "someone who has left"
    if review.state == State.CHECKING:
        return f"A correction by {who} is being checked."
    if review.state == State.ACCEPTED:
        return "It needed no confirmation."
    return f"{review.get_state_display()} by {who}."


def conclude(transcript: Transcript, member: Member, review: Review, state: str) -> None:
    result, review.edits = review.result, {}
    reviews.conclude(review, state)
    telling.withdraw(review)
    transcript.notice(f"The result was {state} by {member.user}.")
    audit.record(
        member,
        f"result.{state}",
        result.pk,
        check=str(review.rules),
        agent=result.session.agent.name,
    )
    if state == State.REJECTED:
        calls.tell_later(transcript, f"A person rejected your result. {review.note}".strip())
    elif state == State.CORRECTED:
        text = lesson(review)
        calls.tell_later(transcript, f"A person corrected your result. They sent {text}")
        for hook in seams.correction_hooks.values():
            hook(seams.Correction(member, result.session, result.session.conversation, text))


def lesson(review: Review) -> str:
    """What was changed, in few enough words to remember."""
    changes = comparing.compare(review.result.value, review.correction)
    lines = [f"these changes to a result for the check {review.rules}."]
    lines += [f"Their reason: {review.note}"] if review.note else []
    # Under a hold, an agent's own words are not for all who read the place's memory.
    may_quote = not review.result.session.conversation.is_closed
    for change in changes[:MAX_TOLD_CHANGES]:
        now = brief(change["second"]) if "second" in change else "nothing"
        was = brief(change["first"]) if "first" in change else "nothing"
        where = comparing.pointer(change["path"]) or "The result"
        lines.append(f"- {where}: {now}{f' in place of {was}' if may_quote else ''}")
    if len(changes) > MAX_TOLD_CHANGES:
        lines.append(f"- And {len(changes) - MAX_TOLD_CHANGES} more.")
    return "\n".join(lines)


def brief(value: Any) -> str:
    return Truncator(as_json(value)[:200]).chars(120)
