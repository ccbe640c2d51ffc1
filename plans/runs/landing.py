"""From a group's worktree to the run's branch: two errands, one to try the work and one to push."""

from django.db.models import QuerySet

from agents import machines, repositories
from agents.models import Machine
from core.ids import new_id
from daemon import wire
from daemon.wire.plans import OVERTAKEN
from orgs import audit
from plans.runs import commands, records, script, working
from plans.runs.models import PlanRun, RunGroup
from plans.runs.records import Halt
from sessions import prompts, turns
from sessions.models.work import bound_for
from sessions.transcript import writing

Cause, Step = PlanRun.Cause, RunGroup.State


def is_able(machine: Machine) -> bool:
    return wire.PLANS in machine.hello.get("abilities", [])


def nudge(group: RunGroup) -> None:
    if group.session and (machine := group.session.next_machine):
        machines.nudge(machine.pk)


def take_step(group: RunGroup) -> None:
    """For the first group that is not done. Later ones wait, so that they are merged in order."""
    if group.trouble:
        raise Halt(Cause.MACHINE, f"Group {group.number} could not go on. {group.trouble}", group)
    if group.state in (Step.CHECKING, Step.PUSHING):
        working.session_of(group)
        commands.check_rules(group)
    elif group.state == Step.READY:
        commands.check(group)
        records.update(group, state=Step.CHECKING, errand_key=new_id())
        records.update(group, turns_checked=working.session_of(group).turn_count)
        nudge(group)
    elif group.state == Step.REJECTED:
        hand_back(group)
    elif group.state == Step.CONFLICT:
        resolve(group)


def hand_back(group: RunGroup) -> None:
    if group.tries < group.run.max_tries:
        working.prompt(group, script.failure_prompt(group))
        return
    cause, what = Cause.TESTS, "its tests"
    if group.acceptance == "fail":
        cause, what = Cause.GATE, "its gate"
    elif group.tests != "fail":
        what = "the repository's set-up command"
    records.update(group, state=Step.FAILED)
    if problem := group.trial.get("problem"):
        raise Halt(Cause.AGENT, f"Group {group.number} cannot be committed. {problem}", group)
    conclude(group)
    tries = f"{group.tries} {'try' if group.tries == 1 else 'tries'}"
    detail = f"Group {group.number} failed {what} after {tries}. Nothing of it was pushed."
    raise Halt(cause, detail, group)


def resolve(group: RunGroup) -> None:
    run, session = group.run, working.session_of(group)
    if group.is_resolving and group.tries < run.max_tries:
        working.prompt(group, script.conflict_prompt(group))
        return
    raise Halt(
        Cause.CONFLICT,
        f"Group {group.number} conflicts with {run.branch}"
        f"{', and its agent has not resolved that' if group.is_resolving else ''}. Let the agent "
        f"resolve it; or merge {run.branch} into {session.branch}, push that, and go on.",
        group,
    )


def conclude(group: RunGroup) -> None:
    handoff, gates = script.conclusion(group)
    records.update(group, **handoff)
    records.update(group.run, gates=gates)


def sent_to(machine_id: str) -> QuerySet[RunGroup]:
    return RunGroup.objects.filter(errand_key__gt="", session__machine=machine_id)


def owed(machine: Machine) -> list[wire.Errand]:
    if not is_able(machine):
        return []
    may_run = {"run__agent__evicted": False, "run__agent__removed_at": None}
    groups = sent_to(machine.pk).filter(
        bound_for(machine.pk), run__state=PlanRun.State.RUNNING, **may_run
    )
    return [errand_for(group, machine) for group in groups.defer("sliced")]


def errand_for(group: RunGroup, machine: Machine) -> wire.Errand:
    run, task = group.run, task_for(group)
    assert group.session
    spec = prompts.session_spec(group.session, machine)
    # A trial pushes too: the group's own branch, after a conflict.
    repository = repositories.spec(run.repository, to_push=True)
    return wire.Errand(id=group.errand_key, session=spec, repository=repository, task=task)


def task_for(group: RunGroup) -> wire.Task:
    if group.state == Step.PUSHING:
        return wire.PushCommit(commit=group.commit, branch=group.run.branch)
    return wire.TryGroup(
        message=f"{group.title[:200]}\n\nGroup {group.number} of the plan {group.run.plan.name}.",
        branch=group.run.branch,
        landed=group.run.commit,
        commands=group.commands,
        is_resolving=group.is_resolving,
        conflicts=group.conflicts,
    )


def cancel(group: RunGroup) -> None:
    """A push may have happened already, so that errand is kept, and heard out."""
    if group.state == Step.CHECKING:
        machine = group.session.machine if group.session else None
        if group.session and machine and group.errand_key and is_able(machine):
            order = wire.CancelErrand(
                id=new_id(), session=group.session.pk, errand=group.errand_key
            )
            turns.command(machine.pk, order)
        records.update(group, state=Step.READY, errand_key="")


def note_report(machine_id: str, report: wire.ErrandEnded) -> str | None:
    """The id of the run whose errand it was, if any."""
    found = sent_to(machine_id).filter(errand_key=report.errand).values_list("run", flat=True)
    if (run_id := found.first()) is None:
        return None
    with records.locked(run_id) as run:
        for group in run.groups.filter(errand_key=report.errand):
            records.update(group, errand_key="")
            if group.state == Step.PUSHING and report.ok:
                land(group)
            elif report.ok and report.trial:
                judge(group, report.commit, report.trial.model_dump())
            else:
                is_overtaken = group.state == Step.PUSHING and OVERTAKEN in report.text
                trouble = "" if is_overtaken else report.text or "Its machine reported nothing."
                records.update(group, state=Step.READY, trouble=trouble)
    return str(run_id)


def judge(group: RunGroup, commit: str, trial: dict[str, object]) -> None:
    records.update(group, commit=commit, trial=trial)
    show_trial(group)
    if group.conflicts:
        records.update(group, state=Step.CONFLICT)
    elif group.session and group.session.turn_count > group.turns_checked:
        # Someone has written to its agent meanwhile, and that work is not in this commit.
        records.update(group, state=Step.WORKING, is_resolving=False)
    elif commit and {group.tests, group.acceptance} <= {"pass", "none"}:
        records.update(group, state=Step.PUSHING, errand_key=new_id(), is_resolving=False)
        nudge(group)
    else:
        records.update(group, state=Step.REJECTED, is_resolving=False)


def show_trial(group: RunGroup) -> None:
    assert group.session_id
    with writing(group.session_id) as transcript:
        if group.conflicts:
            files = ", ".join(group.conflicts[:20])
            transcript.notice(f"The work conflicts with {group.run.branch} in {files}.", "warning")
        elif group.results:
            transcript.notice(f"The plan's commands ran on the commit {group.commit[:10]}.")
        for ran in group.results:
            tool = wire.Tool(
                id=new_id(),
                title=f"{ran['kind'].capitalize()}: {ran['command']}"[:200],
                tool_kind="execute",
                status="completed" if ran["status"] == 0 else "failed",
                input=ran["command"][: wire.MAX_INLINE_CHARS],
                output=ran["output"],
                seconds=ran["seconds"],
            )
            transcript.add(transcript.session.turn_count, "tool", tool.model_dump(exclude={"kind"}))


def land(group: RunGroup) -> None:
    run = group.run
    is_pause = run.hitl != PlanRun.Hitl.PHASE_ONLY or group.ends_phase
    is_last = not run.groups.filter(number__gt=group.number).exists()
    records.update(run, commit=group.commit)
    records.update(group, state=Step.DONE, holds_run=is_pause and not is_last)
    conclude(group)
    pushed = {"branch": run.branch, "commit": group.commit}
    audit.record_as(
        f"plan {run.plan.name}", run.org, "branch.pushed", str(run.repository), **pushed
    )
    assert group.session_id
    with writing(group.session_id) as transcript:
        transcript.notice(f"Group {group.number} is on {run.branch}, as {group.commit[:10]}.")
