from django import template

from sessions.models import Session
from triggers.checks.models import Result
from triggers.results import results
from triggers.results.models import Review

register = template.Library()
TONES: dict[str, str] = {"waiting": "waiting", "rejected": "", "failed": "bad"} | dict.fromkeys(
    Review.FINAL, "good"
)


@register.filter
def standing(result: Result) -> dict[str, str]:
    state = results.state_of(result)
    return {"label": str(results.STATES[state]), "tone": TONES.get(state, "running")}


@register.filter
def latest_result(session: Session) -> Result | None:
    """Its own, or the one that it follows from. Those have the same readers."""
    if session.has_demands:
        own = results.in_brief(session.results.select_related("review", "result_check"))
        last = own.order_by("created_at").last()
        return last and (last.second_to or last)
    if session.conversation.origin_id:
        return Result.objects.filter(review__next_session=session).first()
    return None
