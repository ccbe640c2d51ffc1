"""The second opinion: another agent does the same task, and the answers are compared."""

from django.db import transaction

from agents.models import SCRIPT_RUNTIME, Agent
from core.markdown import quoted
from sessions import calls
from sessions.models import Session, Turn
from sessions.transcript import writing
from triggers.checks import demands, verdicts
from triggers.checks.models import Result
from triggers.results import colleagues, comparing, results
from triggers.results.models import Review

Opinion = Review.Opinion
PREAMBLE = (
    "You are asked for an independent second opinion. Work out the result of the task below by "
    "yourself, and hand it in. Do not post, push or change anything for it."
)


@transaction.atomic
def ask(result: Result, agent: Agent) -> None:
    """It gets what the first agent was asked and told, and nothing that that one said or made."""
    session = colleagues.open_session(result, agent, "Second opinion")
    attached = []
    for file in results.input_files(result):
        with file.content.open("rb") as content:
            attached.append(demands.attach(session, file.name, content))
    text = result.task if agent.runtime == SCRIPT_RUNTIME else task_of(result)
    with writing(session.pk) as transcript:
        demands.demand(transcript, demands.Demand(second_to=result))
        why = f"it gives the second opinion of the check {result.result_check}"
        colleagues.wake(transcript, result, text, attached, why)


def task_of(result: Result) -> str:
    standing = result.session.agent.instructions
    inbox = result.turn.inbox if result.turn else []
    earlier = "\n\n".join(entry["earlier"] for entry in inbox if entry.get("earlier"))
    parts = [
        PREAMBLE,
        standing and f"These instructions go with the task:\n\n{quoted(standing)}",
        earlier and f"Earlier in its thread, as context and not as a request:\n\n{earlier}",
        f"The task:\n\n{result.task}",
    ]
    return "\n\n".join(filter(None, parts))


def models_of(result: Result) -> set[str]:
    """As each turn was run, since a quota or a rule can put a session on another model."""
    since = result.turn.number if result.turn else 0
    ran = Turn.objects.filter(session=result.session_id, number__gte=since).exclude(runtime="")
    ran = ran.filter(created_at__lte=result.ended_at) if result.ended_at else ran
    return {model_name(*pair) for pair in ran.values_list("runtime", "model")}


def model_name(runtime: str, model: str) -> str:
    """Some runtimes put the provider before it."""
    name = model.rpartition("/")[2].strip().lower()
    return name if name not in ("", "default") else f"the default model of {runtime}"


def add_faults(review: Review, second: Result) -> None:
    """Both may have mended one alike, and only the second have said so."""
    result, by = review.result, f"(found by {review.opinion_by})"
    new = [fault for fault in second.input_faults if fault not in result.input_faults]
    named = [fault | {"problem": f"{fault['problem']} {by}"} for fault in new]
    result.input_faults = verdicts.merged(result.input_faults, named)
    result.save(update_fields=["input_faults"])


def weigh(review: Review, second: Result) -> None:
    add_faults(review, second)
    if second.state != Result.State.PASSED:
        do_without(review, f"{review.opinion_by} gave no result. {second.reason}".strip())
        return
    review.differences = comparing.compare(review.result.value, second.value)
    review.opinion = Opinion.DISAGREES if review.differences else Opinion.AGREES
    ours, theirs = models_of(review.result), models_of(second)
    review.opinion_note = f"Its model: {', '.join(sorted(theirs))}."
    if shared := ours & theirs:
        review.opinion = Opinion.SAME_MODEL
        review.opinion_note = f"Both agents ran on {min(shared)}."
    elif may_be_same(review.result.session, second.session):
        review.opinion = Opinion.SAME_MODEL
        review.opinion_note = (
            "Both agents ran on one runtime, and one of them names no model, so it may have been "
            "the same."
        )


def may_be_same(first: Session, second: Session) -> bool:
    (runtime, model), (other_runtime, other_model) = first.runs_on, second.runs_on
    return runtime == other_runtime and bool({"", "default"} & {model, other_model})


def do_without(review: Review, why: str) -> None:
    review.opinion, review.opinion_note = Opinion.MISSING, why


def second_of(review: Review) -> Result | None:
    return Result.objects.filter(second_to=review.pk).first()


def call_off(review: Review, by: str) -> None:
    if second := second_of(review):
        with writing(second.session_id) as transcript:
            calls.stop_everything(transcript, by)
