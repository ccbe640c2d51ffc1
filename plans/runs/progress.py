"""Takes a run's next step, judging by its rows alone, so that it is safe to call at any time."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q

from agents.models import Agent, Repository
from approvals import notifications, telling
from approvals.models import Approval
from daemon import wire
from orgs import audit
from orgs.models import Member
from plans.runs import cards, commands, landing, records, working
from plans.runs.models import PlanRun, RunGroup
from plans.runs.records import Halt
from sessions import queueing, reach
from sessions.models import Call, Turn
from sessions.transcript import Transcript

State, Cause, Step = PlanRun.State, PlanRun.Cause, RunGroup.State
TOO_LATE = (
    "This group has passed already, so the run takes nothing more from this session. To keep a "
    "change, have it pushed to {branch}."
)


def advance(run_id: str) -> None:
    with records.locked(run_id) as run:
        catch_up(run)


def advance_soon(run_id: str) -> None:
    """If the server dies before then, the sweep does it."""
    transaction.on_commit(lambda: advance(run_id), robust=True)


def catch_up(run: PlanRun) -> None:
    records.count_tokens(run)
    follow_card(run)
    if run.state == State.RUNNING:
        try:
            take_steps(run)
        except Halt as why:
            halt(run, why)
    elif run.state == State.PAUSED and run.agent.removed_at:
        halt(run, Halt(Cause.AGENT, obstacle(run.agent, run.repository)))


def obstacle(agent: Agent, repository: Repository) -> str:
    """Why the agent cannot run a plan until a person changes something, or ""."""
    machine = agent.machine
    if agent.removed_at:
        return (
            f"{agent.name} has been deleted. Start a run with another agent at the next group, "
            "and it goes on from this one's branch."
        )
    if agent.evicted:
        return f"The owner of {agent.host.name} does not allow {agent.name} to run there."
    if not reach.of_agent(agent).get(repository):
        return (
            f"{agent.name} may not push to {repository}. An editor grants that on its Access tab."
        )
    if machine and machine.hello and not landing.is_able(machine):
        return f"The daemon on {machine.name} is too old to run a plan. Upgrade it."
    return ""


def take_steps(run: PlanRun) -> None:
    if not (groups := records.unfinished(run)):
        records.update(run, state=State.FINISHED)
        announce(run, "has finished", f"Its work is on the branch {run.branch}.")
        return
    if why := obstacle(run.agent, run.repository):
        is_too_old = run.agent.machine and not landing.is_able(run.agent.machine)
        raise Halt(Cause.MACHINE if is_too_old else Cause.AGENT, why)
    if held := run.groups.filter(holds_run=True).first():
        raise Halt(Cause.HANDOFF, f"Group {held.number} is complete.", held)
    for group in groups:
        if group.state in (Step.WORKING, Step.READY):
            working.watch(group)
    room = run.parallel - sum(group.state != Step.WAITING for group in groups)
    numbers = {group.number for group in groups}
    free = [g for g in groups if g.state == Step.WAITING and numbers.isdisjoint(g.needs)]
    landing.take_step(groups[0])
    # The first always has room, since all the others wait for it to be merged.
    for group in free[: max(room, groups[0] in free)]:
        is_first = group is groups[0]
        try:
            commands.check(group)
            working.begin(group)
        except Halt:
            if is_first:  # A later group's obstacle can wait until what is under way has landed.
                raise


def halt(run: PlanRun, why: Halt) -> None:
    cards.withdraw(run, why.detail)
    for group in records.unfinished(run):
        landing.cancel(group)
    at = why.group.number if why.group else None
    records.update(run, state=why.state, cause=why.cause, detail=why.detail, halted_at=at)
    if why.group:
        cards.ask(run, why.group)
    if run.card is None:
        what = "has failed" if run.state == State.FAILED else "is paused"
        announce(run, what, f"{Cause(why.cause).label}. Its page says how to go on.")


def announce(run: PlanRun, what: str, text: str) -> None:
    about = {"run": run.pk} | ({"cause": run.cause} if run.cause else {})
    audit.record_as("system", run.org, f"plan.run_{run.state}", run.plan.name, **about)
    starter = Member.objects.active().filter(org=run.org_id, user=run.started_by_id or 0)
    readers = starter if run.agent.removed_at else telling.editors_of(run.agent)
    title, key = f"The run of the plan {run.plan.name} {what}", f"plan-run {run.pk} {run.version}"
    notifications.tell(readers, title, text, run.path, key=key, quiet=timedelta(days=1))


def follow_card(run: PlanRun) -> None:
    card = run.card
    if card is None or card.state == Approval.State.PENDING:
        return
    records.update(run, card=None)
    if card.state != Approval.State.ALLOWED:
        by = f" by {card.decided_by}" if card.decided_by else ""
        outcome = f"Its card was {card.state}{by}. {card.reason}".strip()
        records.update(run, detail=f"{run.detail} {outcome}")
        return
    if run.cause == Cause.COMMANDS and card.call:
        commands.approve(run, card.call.arguments["commands"])
    resume(run, agent_resolves=run.cause == Cause.CONFLICT)


def resume(run: PlanRun, *, agent_resolves: bool = False) -> None:
    # A group that landed after the run had halted still gets its own pause.
    for group in run.groups.filter(holds_run=True, number=run.halted_at or 0):
        records.update(group, holds_run=False)
    for group in records.unfinished(run):
        records.update(group, trouble="")
        if group.session is None:
            working.forget_session(group)
        elif group.state == Step.CONFLICT:
            records.update(group, state=Step.READY, tries=0, is_resolving=agent_resolves)
        elif group.state == Step.FAILED:
            # The commands run first: a person may have mended the work, or the machine.
            records.update(group, state=Step.READY, tries=0, handoff="", handoff_data=None)
        elif group.state == Step.WORKING and group.session.can_continue:
            records.update(group, state=Step.WAITING)
    records.update(run, state=State.RUNNING, cause="", detail="", halted_at=None)


def why_waiting(run: PlanRun) -> str:
    """Why a run that is running gets no further just now, or ""."""
    if run.state != State.RUNNING:
        return ""
    checked = run.groups.filter(state__in=(Step.CHECKING, Step.PUSHING)).defer("sliced")
    for host in [run.agent.host, *(group.session.host for group in checked if group.session)]:
        if not host.online:
            return f"The {host.kind} {host.name} is offline. The run goes on once it is back."
    for group in run.groups.filter(state=Step.WORKING).exclude(session=None).defer("sliced"):
        assert group.session
        if why := queueing.why_queued(group.session):
            return why
        if group.session.state in ("waiting", "terminal"):
            return f"Group {group.number} is {group.session.get_state_display().lower()}."
    return ""


def sweep() -> None:
    is_open = Q(state=State.RUNNING) | Q(state=State.PAUSED, agent__removed_at__isnull=False)
    is_open |= Q(state=State.PAUSED, card__isnull=False) & ~Q(card__state=Approval.State.PENDING)
    for run_id in PlanRun.objects.filter(is_open).values_list("pk", flat=True):
        advance_soon(run_id)  # At once, and one that breaks does not hold up the rest.


def after_turn(transcript: Transcript, turn: Turn, failure: wire.Failure | None) -> None:
    if transcript.session.revision_id:  # Every group's has one. It spares other sessions a query.
        groups = RunGroup.objects.filter(session=transcript.session.pk)
        for run_id, branch, step in groups.values_list("run", "run__branch", "state"):
            if step in (Step.PUSHING, Step.DONE):
                transcript.notice(TOO_LATE.format(branch=branch), "warning")
            advance_soon(run_id)


def card_closed(transcript: Transcript, call: Call) -> None:
    Call.objects.filter(pk=call.pk).update(state=Call.State.TOLD)
    advance_soon(call.arguments["run"])


def errand_ended(machine_id: str, report: wire.ErrandEnded) -> None:
    if run_id := landing.note_report(machine_id, report):
        advance_soon(run_id)
