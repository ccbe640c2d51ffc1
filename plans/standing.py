"""How far a plan has come, by the runs that the reader may see."""

from dataclasses import dataclass

from core.errors import Conflict, Invalid
from orgs.models import Member
from plans.engine.errors import Misuse, PlanError
from plans.engine.groups import Group
from plans.models import Plan
from plans.reading import read_whole
from plans.runs import runs
from plans.runs.models import PlanRun, RunGroup

Step = RunGroup.State
# What a story says, by the state of its group.
MARKS = {
    Step.WORKING: ("running", "Working"),
    Step.READY: ("running", "Merging"),
    Step.CHECKING: ("running", "Checking"),
    Step.PUSHING: ("running", "Pushing"),
    Step.REJECTED: ("waiting", "Not passed"),
    Step.CONFLICT: ("waiting", "Conflict"),
    Step.FAILED: ("bad", "Failed"),
    Step.DONE: ("good", "Done"),
}


@dataclass
class Slice:
    """A group, and its twin in a run."""

    group: Group
    ran: RunGroup | None


def last_run(member: Member, plan: Plan, **like: str) -> PlanRun | None:
    own = runs.listed(member).filter(plan=plan, **like).order_by("created_at")
    return own.filter(state__in=PlanRun.UNDER_WAY).last() or own.last()


def progress(run: PlanRun | None) -> dict[str, tuple[str, str]]:
    rows = run.groups.filter(state__in=MARKS).values_list("state", "sliced__stories") if run else ()
    return {story: MARKS[Step(state)] for state, stories in rows for story in stories}


def groups_of(plan: Plan, budget: str) -> list[Group]:
    try:
        return read_whole(plan.current).groups(budget)
    except Misuse as error:
        raise Invalid(str(error), "budget") from None
    except PlanError as error:
        raise Conflict(str(error), "budget") from None


def slices(member: Member, plan: Plan, budget: str) -> tuple[list[Slice], PlanRun | None]:
    """The plan may have changed since the run, so only a group of the same stories is a twin."""
    groups, run = groups_of(plan, budget), last_run(member, plan, budget=budget)
    twins = {}
    if run:
        stories = dict(run.groups.values_list("pk", "sliced__stories"))
        rows = run.groups.only("run", "number", "state", "tokens")
        twins = {frozenset(stories[row.pk]): row for row in rows}
    return [Slice(group, twins.get(frozenset(group.stories))) for group in groups], run
