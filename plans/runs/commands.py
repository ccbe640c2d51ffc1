"""A plan's commands run only once an editor has read them, and never against a deny rule."""

from approvals import matching
from daemon import wire
from orgs import secrets
from plans.runs.models import ApprovedCommand, PlanRun, RunGroup
from plans.runs.records import Halt

MAX_CHARS = 8000  # Of one command, so that a card can always show it whole.
CARD_CHARS = wire.MAX_INLINE_CHARS - 2000


def unapproved(run: PlanRun, groups: list[RunGroup]) -> list[str]:
    approved = ApprovedCommand.objects.filter(plan=run.plan_id, agent=run.agent_id)
    known = set(approved.values_list("digest", flat=True))
    wanted = dict.fromkeys(each["command"] for group in groups for each in group.commands)
    return [command for command in wanted if secrets.digest(command) not in known]


def approve(run: PlanRun, commands: list[str]) -> None:
    owners = {"plan_id": run.plan_id, "agent_id": run.agent_id}
    rows = [ApprovedCommand(digest=secrets.digest(command), **owners) for command in commands]
    ApprovedCommand.objects.bulk_create(rows, ignore_conflicts=True)


def check_rules(group: RunGroup) -> None:
    run = group.run
    rules = list(run.agent.rules.filter(effect=matching.DENY))
    push = f"{run.repository} {run.branch}"
    operations = [
        wire.Operation(title="a command", tool_kind="execute", command=each["command"])
        for each in group.commands
    ]
    operations.append(wire.Operation(title=f"the push to {push}", tool=push, tool_kind="push"))
    for operation in operations if rules else ():
        verdict = matching.judge(operation, rules)
        if verdict.effect == matching.DENY:
            raise Halt(
                PlanRun.Cause.DENIED,
                f"In group {group.number}, {verdict.why} of {run.agent.name} denies "
                f"{operation.command or operation.title}. Change the rule and try again, or "
                "change the plan and start a new run.",
                group,
            )


def check(group: RunGroup) -> None:
    check_rules(group)
    if unapproved(group.run, [group]):
        detail = "The plan's commands wait for an editor's approval."
        raise Halt(PlanRun.Cause.COMMANDS, detail, group)
