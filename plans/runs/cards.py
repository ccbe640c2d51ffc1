"""A run's pauses, as approvals. Each is a call in a group's session, unknown to its agent."""

from approvals import matching
from approvals.models import Approval
from daemon import wire
from plans.runs import commands, records, working
from plans.runs.models import PlanRun, RunGroup
from sessions import calls, prompts, seams
from sessions.models import Call
from sessions.transcript import Transcript, writing

RELAY = "plan"
Cause = PlanRun.Cause


def ask(run: PlanRun, group: RunGroup) -> None:
    """For a run that has just paused. Some causes have no card."""
    name, shown = run.plan.name, list[str]()
    if run.cause == Cause.COMMANDS:
        working.open_session(group)
        shown, text = listing(commands.unapproved(run, [group, *records.unfinished(run)]))
        button, title = "Approve the commands", f"Run the commands of the plan {name}"
    elif run.cause == Cause.HANDOFF:
        button, title = "Go on", f"Group {group.number} of the plan {name} is complete. Go on?"
        text = fitted(prompts.masked(run.agent, group.handoff))
    elif run.cause == Cause.CONFLICT:
        button, title = "Let the agent resolve it", f"Group {group.number} of {name} is in conflict"
        text = fitted("\n".join([run.detail, "", *group.conflicts]))
    else:
        return
    if group.session_id is None:
        return
    # For this kind of card, `tool` is what its button says.
    operation = wire.Operation(title=title, tool=button, tool_kind=matching.PLAN, input=text)
    with writing(group.session_id) as transcript:
        turn = transcript.session.turns.filter(state="ended").latest("number")
        call = calls.begin(turn, RELAY, {"run": run.pk, "commands": shown}, relay=RELAY)
        calls.ask_editors(transcript, call, operation)
    records.update(run, card=Approval.objects.get(call=call))


def listing(wanted: list[str]) -> tuple[list[str], str]:
    """As many as fit whole. The rest get a card of their own when their turn comes."""
    shown, text = [], "They run on the agent's machine, in a fresh clone of each group's work."
    for command in wanted:
        if len(text) + len(command) > commands.CARD_CHARS:
            break
        shown.append(command)
        text += f"\n\n$ {command}"
    return shown, text


def fitted(text: str) -> str:
    rest = "\n\nThe rest is on the run's page." if len(text) > commands.CARD_CHARS else ""
    return text[: commands.CARD_CHARS] + rest


def withdraw(run: PlanRun, why: str) -> None:
    if run.card and (call := run.card.call):
        with writing(call.session_id) as transcript:
            if calls.close(transcript, call, calls.TOLD, why, failed=True):
                seams.approvers[seams.EDITORS].withdraw(transcript, call)
        records.update(run, card=None)


def allowed(transcript: Transcript, call: Call) -> None:
    calls.close(transcript, call, calls.TOLD, "Allowed.", failed=False)
